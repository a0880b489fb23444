"""Transcripts, their stored form, and `hintt export`."""

import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from hintt import Hypothesis, Segment, Transcript, Turn, Word
from hintt.data import seglst

texts = st.text("ab cไม่は。<>&\n", max_size=40)


def stored(folder, *segments):
    (path := folder / "talk.json").write_text(seglst.dumps([Transcript("talk", segments)]))
    return path


@given(texts, texts)
def test_edited_text_has_ordered_times_within_the_segment(old, new):
    plain = Segment("S1", 1, 9, old)
    words = Segment("S1", 1, 9, old, words=plain.timed_words()).with_text(new).timed_words()
    assert "".join(new[w.first : w.stop] for w in words) == "".join(new.split())
    times = [1, *(time for w in words for time in (w.start, w.end)), 9]
    assert all(a <= b for a, b in pairwise(times))


def test_editing_keeps_the_times_of_matching_words():
    words = Word(0, 3, 0, 1), Word(4, 7, 2, 3), Word(8, 11, 5, 6)
    edited = Segment("S1", 0, 6, "one too six", words=words).with_text("one two and six")
    assert [(w.start, w.end) for w in edited.words[::3]] == [(0, 1), (5, 6)]
    assert (edited.words[1].start, edited.words[2].end) == (2, 3)


@given(texts.filter(str.strip), st.floats(0, 1e5))
def test_stored_transcripts_come_back_whole(text, start):
    words, hypotheses = (Word(0, 1, start, start + 1),), (Hypothesis(text, -1.5, 3),)
    segment = Segment("a b", start, start + 1, text, "th", words, hypotheses, ("loop",))
    both = [Transcript("x", (segment,), (Turn(0, 1, "a b"),), 2e5, "th"), Transcript("silent")]
    assert seglst.loads(seglst.dumps(both), "") == both


def test_a_newer_format_is_refused(hintt, tmp_path):
    path = stored(tmp_path, Segment("S1", 0, 1, "hello"))
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    assert "newer hintt" in hintt("export", path, status=1).err


def test_subtitles_are_short_and_carry_the_speaker(hintt, tmp_path):
    text = " ".join(f"word{number}" for number in range(120))
    path = stored(tmp_path, Segment("S1", 0, 60, text))
    cues = hintt("export", path, "--format", "srt", "--rename", "S1=Host").out.strip().split("\n\n")
    bodies = [cue.splitlines()[2:] for cue in cues]
    assert all(len(body) <= 2 and max(map(len, body)) <= 42 for body in bodies)
    assert " ".join(" ".join(body).removeprefix("Host: ") for body in bodies) == text
    assert all(body[0].startswith("Host: ") for body in bodies)


def test_text_stays_text(hintt, tmp_path):
    path = stored(tmp_path, Segment("S1", 0, 2, "<b>a</b>\n\n1 --> 2"))
    name = "--rename", "S1=Chair <i>"
    for format in "srt", "vtt":
        out = hintt("export", path, "--format", format, *name).out
        assert out.count("-->") == 1
        assert not re.search("</?[bi]>", out)
    assert hintt("export", path, "--format", "stm", *name).out.split()[2:4] == [
        "Chair_<i>",
        "0.000",
    ]


def test_renaming_an_unknown_speaker_lists_the_known(hintt, tmp_path):
    path = stored(tmp_path, Segment("S1", 0, 1, "hello"))
    assert "there are S1" in hintt("export", path, "--rename", "S9=x", status=2).err
