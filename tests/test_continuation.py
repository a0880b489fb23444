import json
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hintt as api
from hintt import Segment
from hintt.data.labels import read_transcripts
from hintt.decode.continuation import Answer, Reading
from hintt.interfaces import Recording
from hintt.models.moss import Moss
from hintt.models.vibevoice import VibeVoice
from hintt.train.speech import chunks
from hintt.train.task import Example
from hintt.transcript import speaker_names
from tests.helpers import MINI
from tests.scripted import Scripted

shared_fixture = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


class Silence:
    digest = ""

    def __init__(self, seconds):
        self.duration = self.estimated_duration = seconds

    def close(self):
        pass


@pytest.fixture(autouse=True)
def scripted(plugin):
    plugin("transcribers", "scripted", Scripted)
    Scripted.labels.clear()
    Scripted.batches.clear()


def timeline(turns):
    segments, now = [], 0
    for number, (pause, length, speaker) in enumerate(turns):
        start, now = now + pause, now + pause + length
        segments.append(Segment(speaker, start / 10, now / 10, f'words "{number}" here'))
    return segments


def timelines(pauses, longest):
    turn = st.tuples(st.sampled_from(pauses), st.integers(1, longest), st.sampled_from("ab"))
    return st.lists(turn, max_size=40).map(timeline)


def read(segments, tail=1, **options):
    Scripted.labels["a"] = segments
    recording = Recording("a", Silence((segments[-1].end if segments else 0) + tail), source="a")
    ((_, transcript),) = api.load(asr={"plugin": "scripted", **options}).run([recording])
    return transcript


def plain(segments, speakers=True):
    names = speaker_names(segment.speaker for segment in segments)
    return [
        (speakers and names[s.speaker], pytest.approx((s.start, s.end), abs=0.011), s.text)
        for s in segments
    ]


def same(found, wanted, speakers=True):
    return [(speakers and s.speaker, (s.start, s.end), s.text) for s in found] == plain(
        wanted, speakers
    )


@shared_fixture
@given(timelines([0, 1, 5, 30], 180), st.sampled_from([0, 1, 200]).map(lambda x: x + 0.1))
def test_a_conversation_comes_back_exactly(segments, tail):
    assert same(read(segments, tail).segments, segments)


@shared_fixture
@given(timelines([0, 5, 190, 450, 590, 3000], 500))
def test_long_silences_and_turns_lose_and_double_nothing(segments):
    transcript = read(segments)
    assert same(transcript.segments, segments, speakers=False)
    assert not transcript.gaps


TALK = timeline([(3, 20 + 13 * i % 70, "abb"[i % 3]) for i in range(60)])


def test_it_takes_the_prefix_to_succeed():
    assert same(read(TALK).segments, TALK)
    assert not same(read(TALK, reads_prefix=False).segments, TALK)


FAULTS = {
    "loop": lambda text: text[: len(text) // 2] + "well so " * 200,
    "loop of segments": lambda text: "".join(
        f'{{"Start":{50 + i / 10},"End":{50.1 + i / 10},"Speaker":0,"Content":"no"}},'
        for i in range(99)
    ),
    "cut off": lambda text: text[: len(text) * 3 // 4],
    "bad JSON": lambda text: text.replace('"End":', "End ", 1),
    "nothing": lambda text: "",
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("chance", [0.4, 1])
def test_faults_end_and_what_they_cost_is_reported(monkeypatch, fault, chance):
    def damage(text, seed):
        return FAULTS[fault](text) if random.Random(seed).random() < chance else text

    monkeypatch.setattr(Scripted, "damage", staticmethod(damage))
    transcript = read(TALK)
    texts = [s.text for s in transcript.segments if s.text != "no"]
    assert len(texts) == len(set(texts))
    for lost in (segment for segment in TALK if segment.text not in texts):
        assert any(start < lost.end and lost.start < end for start, end in transcript.gaps)
    if "loop" in fault and chance < 1:
        assert same(transcript.segments, TALK)


times = st.floats(-10, 90)
wild = st.builds(Segment, st.sampled_from("01"), times, times, st.sampled_from(["a", "b"]))


@given(
    st.lists(st.builds(Answer, st.lists(wild, max_size=4), st.booleans()), min_size=1, max_size=4)
)
def test_any_times_still_advance(answers):
    reading = Reading(Recording("a", Silence(200)), 60, 40)
    for step in range(10000):
        reading.take(answers[step % len(answers)])
        if reading.done:
            break
    assert reading.done
    assert all(0 <= s.start <= s.end <= 200 for s in reading.settled)
    assert all(a.start <= b.start for a, b in pairwise(reading.settled))


@pytest.mark.parametrize("model", [VibeVoice, Moss])
def test_cut_off_text_keeps_its_whole_segments(model):
    segments = [Segment(str(i % 2), i, i + 0.5, f"a [b] {{c}} {i}") for i in range(3)]
    text = model.render(segments) + model.closing
    assert model.parse(text) == Answer(segments, True)
    assert model.parse(text[:-9]) == Answer(segments[:2], False)


@pytest.mark.parametrize("model", [VibeVoice, Moss])
@settings(max_examples=300)
@given(data=st.data())
def test_damaged_text_never_raises(model, data):
    text = model.render([Segment("0", 1, 2, "a"), Segment("1", 2, 3, "b")])
    first, stop = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    parts = st.sampled_from([*'[]{}",:', "NaN", "1e999", "9" * 5000, "null", "\\ud800", "[" * 5000])
    found = model.parse(
        text[:first] + "".join(data.draw(st.lists(parts, max_size=3))) + text[stop:]
    )
    assert all(np.isfinite([s.start, s.end]).all() for s in found.segments)


def test_events_are_not_words(monkeypatch):
    rows = [{"Start time": 0, "End time": 1, "Content": "[Silence]"}]
    rows += [{"Start": 1, "End": 2, "Speaker ID": 4, "Content": "so [Laughter] yes"}]
    monkeypatch.setattr(Scripted, "damage", staticmethod(lambda *_: json.dumps(rows)))
    assert read([], 5).segments == (Segment("S1", 1, 2, "so yes"),)


@given(timelines([0, 5, 190, 3000], 700), st.sampled_from([10, 60, 5400]))
def test_chunks_hold_every_utterance_whole(segments, seconds):
    whole = Example("a", None, 0, segments[-1].end if segments else 1, tuple(segments), None)
    found = list(chunks(whole, seconds))
    assert [segment for chunk in found for segment in chunk.segments] == segments
    for chunk in found:
        assert chunk.start <= chunk.segments[0].start
        assert chunk.segments[-1].end <= chunk.end
        assert chunk.end - chunk.start <= seconds + 1e-6 or len(chunk.segments) == 1


def der(hintt, folder, out, *options):
    hintt("transcribe", folder, "--asr", "scripted", *options, "--out", out)
    return json.loads(hintt("score", "--ref", folder, "--hyp", out, "--json").out)["der"]


def test_relinking_and_bounds(hintt, tmp_path):
    afresh = "--set", "asr={numbers_afresh: true, window: 12, overlap: 6}"
    assert der(hintt, MINI / "train", tmp_path / "a", *afresh) > 10
    assert max(Scripted.batches) == 3
    assert der(hintt, MINI / "train", tmp_path / "b", *afresh, "--set", "relink=true") < 1
    der(hintt, MINI / "train", tmp_path / "c", "--max-speakers", 1)
    assert {tuple(read_transcripts(p)[0].speakers) for p in tmp_path.glob("c/*.json")} == {("S1",)}


@pytest.mark.corpus
def test_real_conversations(hintt, corpus, tmp_path):
    dev = corpus / "mlcslm-mini" / "dev"
    for audio in dev.rglob("*.opus"):
        (labels,) = read_transcripts(audio.with_suffix(".txt"))
        assert same(api.load(asr="scripted")(audio).segments, labels.segments)
    afresh = "--set", "asr.numbers_afresh=true", "--set", "relink=true", "--num-speakers", 2
    assert der(hintt, dev, tmp_path / "out", *afresh) < 3
