"""`hintt transcribe` and the Python API, with Whisper tiny."""

import json
from importlib.metadata import distribution
from itertools import pairwise

import meeteval
import numpy as np
import pytest
import soundfile

import hintt as api
from hintt.data.labels import read_transcripts
from hintt.data.sources import array_audio
from hintt.interfaces import Recording
from tests.helpers import (
    MINI,
    QUICK,
    RATE,
    SAMPLE,
    TINY,
    encode,
    rows,
    said,
    save,
    speech,
    utterance,
)


@pytest.fixture(scope="module")
def system():
    return api.load(asr=TINY)


def test_sample_in_every_format(hintt, tmp_path):
    formats = "json,txt,srt,vtt,stm,rttm"
    assert not hintt(
        "transcribe", SAMPLE, "--asr", TINY, "--out", tmp_path, "--format", formats
    ).out
    found = rows(tmp_path / "sample.json")
    assert [row["speaker"] for row in found] == ["S1", "S2", "S3", "S2", "S3", "S1", "S2"]
    assert {row["language"] for row in found} == {"en"}
    for kind in "json", "stm":
        hyp = tmp_path / f"sample.{kind}"
        score = json.loads(
            hintt("score", "--ref", SAMPLE.with_suffix(".txt"), "--hyp", hyp, "--json").out
        )
        assert score["tcpwer"] < 10
        assert score["der"] < 10
        assert len(meeteval.io.load(hyp)) == 7
    for kind in "txt", "srt", "vtt":
        assert "S2: Did he say how much it would cost?" in (tmp_path / f"sample.{kind}").read_text()


def test_real_call(hintt, tmp_path):
    folder = distribution("pyannote.audio").locate_file("pyannote/audio/sample")
    hintt("transcribe", folder / "sample.wav", *QUICK, "--num-speakers", 2, "--out", tmp_path)
    score = json.loads(
        hintt("score", "--ref", folder / "sample.stm", "--hyp", tmp_path, "--json").out
    )
    assert score["tcpwer"] < 50


def test_prints_a_readable_transcript(hintt, tmp_path):
    out, err = hintt("transcribe", save(tmp_path / "a.wav", speech(3)), *QUICK)
    assert out.startswith("[00:00:00.0 - ")
    assert out.endswith("S1: Did he say how much it would cost?\n")
    assert "100%" in err


def test_words_are_timed_where_they_are_said(system):
    silence = np.zeros(20 * RATE, np.float32)
    transcript = system(np.concatenate([silence, speech(3), silence, speech(6)]), RATE)
    second_start = 40 + len(speech(3)) / RATE
    for segment, start, line in zip(transcript.segments, (20, second_start), (3, 6), strict=True):
        assert [segment.text[w.first : w.stop] for w in segment.words] == segment.text.split()
        assert all(a.start <= a.end <= b.start for a, b in pairwise(segment.words))
        assert segment.words[0].start == pytest.approx(start, abs=0.3)
        assert segment.words[-1].end == pytest.approx(
            start + len(utterance(line)[0]) / RATE, abs=0.4
        )


def test_quick_exchange_is_split_at_the_change(system):
    first, second = system(speech(5, 6, pause=0), RATE, num_speakers=2).segments
    assert first.text.endswith("today.")
    assert second.text.startswith("That is fine")
    assert first.end == pytest.approx(len(utterance(5)[0]) / RATE, abs=0.3)


@pytest.mark.parametrize(("lines", "asked"), [((0, 1, 2, 3, 4), 2), ((1, 3, 6), 4), ((0, 1), 1)])
def test_never_more_speakers_than_asked(system, lines, asked):
    transcript = system(speech(*lines), RATE, language="en", num_speakers=asked)
    assert 1 <= len(transcript.speakers) <= asked
    assert all(turn.end > turn.start for turn in transcript.turns)


def test_sentences_played_again_are_not_speakers(system):
    once, _ = soundfile.read(path := MINI / "dev/English/American/0004_001.opus", dtype="float32")
    (labels,) = read_transcripts(path.with_suffix(".txt"))
    random, parts = np.random.default_rng(0), []
    for index in random.integers(len(labels.segments), size=90):
        start, end = (
            int(RATE * x) for x in (labels.segments[index].start, labels.segments[index].end)
        )
        parts += [once[start:end], np.zeros(random.integers(RATE // 5, RATE), np.float32)]
    turns = system.diarizer.plugin.diarize(Recording("a", array_audio(np.concatenate(parts), RATE)))
    assert len({turn.speaker for turn in turns}) == 2


def test_long_turn_loses_nothing(system):
    transcript = system(speech(*[*range(7)] * 5, pause=0.05), RATE, num_speakers=1)
    text = " ".join(segment.text for segment in transcript.segments)
    assert [text.count(word) for word in ("morning", "kitchen", "cost", "gate")] == [5] * 4


@pytest.mark.parametrize("seconds", [0.01, 0.4])
def test_very_short_audio(system, seconds):
    transcript = system(speech(6)[: int(seconds * RATE)], RATE, language="en")
    assert all(item.end <= seconds for item in (*transcript.segments, *transcript.turns))
    assert transcript.speakers == (["S1"] if seconds > 0.1 else [])


@pytest.mark.parametrize("level", [0, 0.1])
def test_no_speech_gives_an_empty_transcript(hintt, tmp_path, level):
    noise = level * np.random.default_rng(0).normal(size=10 * RATE).astype(np.float32)
    hintt("transcribe", save(tmp_path / "sample.wav", noise), *QUICK, "--out", tmp_path / "out")
    assert rows(tmp_path / "out" / "sample.json") == []
    out, _ = hintt(
        "score", "--ref", SAMPLE.with_suffix(".txt"), "--hyp", tmp_path / "out", "--json"
    )
    assert (json.loads(out)["tcpwer"], json.loads(out)["miss"]) == (100, 100)


def test_containers_channels_and_levels_agree(hintt, tmp_path):
    wave, folder = speech(0, 1, 5, 6), tmp_path / "in"
    left = np.concatenate([speech(0), 0 * speech(1), speech(5), 0 * speech(6)])
    save(folder / "plain.wav", wave)
    save(folder / "ulaw.wav", wave, 8000, subtype="ULAW")
    save(folder / "deep.WAV", wave, 96000, subtype="PCM_24")
    save(folder / "quiet.flac", wave / 32)
    save(folder / "split.wav", np.stack([left, wave - left], 1))
    save(folder / "cancelling.wav", np.stack([wave, -wave], 1))
    encode(folder / "headless.mp3", wave, "mp3", 44100, write_xing="0")
    encode(folder / "web.webm", wave, "libopus")
    encode(folder / "video.mp4", wave, "aac", video=True)
    hintt("transcribe", folder, *QUICK, "--out", tmp_path / "out")
    expected = [row["start_time"] for row in rows(tmp_path / "out" / "plain.json")]
    for file in folder.iterdir():
        found = rows(result := tmp_path / "out" / f"{file.stem}.json")
        assert [row["speaker"] for row in found] == ["S1", "S2", "S1", "S2"], file
        assert [row["start_time"] for row in found] == pytest.approx(expected, abs=0.15), file
        assert all(word in said(result) for word in ("morning", "kitchen", "answer", "apple")), file


def test_bad_files_are_named_and_the_others_finish(hintt, tmp_path):
    good = save(tmp_path / "good.wav", speech(3))
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not sound")
    encode(tmp_path / "mute.mp4", None, None, video=True)
    save(tmp_path / "nan.wav", np.full(RATE, np.nan, np.float32), subtype="FLOAT")
    causes = {
        "missing.wav": "no such file",
        "empty.wav": "the file is empty",
        "text.wav": "it cannot be decoded",
        "mute.mp4": "it has no sound track",
        "nan.wav": "it holds samples that are not finite",
    }
    bad = [tmp_path / name for name in causes]
    _, err = hintt("transcribe", *bad, good, *QUICK, "--out", tmp_path / "out", status=1)
    assert all(f"{name}: {cause}" in err for name, cause in causes.items()), err
    assert [path.name for path in (tmp_path / "out").glob("*.json")] == ["good.json"]


def test_given_turns_keep_their_names(hintt, tmp_path):
    turns = tmp_path / "turns.rttm"
    turns.write_text("SPEAKER sample 1 12.6 2.3 <NA> <NA> guest <NA> <NA>\n")
    out, _ = hintt("transcribe", SAMPLE, *QUICK, "--diarizer", f"rttm:{turns}")
    assert out == "[00:00:12.6 - 00:00:14.9] guest: Did he say how much it would cost?\n"
    other = save(tmp_path / "other.wav", speech(3))
    assert (
        "no turns for other"
        in hintt("transcribe", other, *QUICK, "--diarizer", f"rttm:{turns}", status=1).err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--language", "klingonese"], "unknown language"),
        (["--asr", "nothing"], "no plugin 'nothing'"),
        (["--set", "asr.baem=5"], "unknown key 'baem'"),
        (["--set", "langauge=en"], "unknown key 'langauge'"),
        (["--min-speakers", "3", "--max-speakers", "2"], "above the maximum"),
        (["--num-speakers", "0"], "greater than or equal to 1"),
        (["--format", "doc"], "expected some of"),
        (["--preset", "desktop"], "neither a file nor a preset"),
        (["--asr", "whisper:/no/such/folder"], "no such file or folder"),
    ],
)
def test_wrong_usage(hintt, arguments, message):
    assert message in hintt("transcribe", SAMPLE, *arguments, status=2).err


def test_known_voices_are_named_and_a_stranger_is_not(hintt, tmp_path):
    save(tmp_path / "people" / "The Chair.wav", speech(0))
    for line in 1, 3:
        save(tmp_path / "people" / "Treasurer" / f"{line}.flac", speech(line))
    command = "transcribe", save(tmp_path / "a.wav", speech(2, 5, 4, 6)), *QUICK, "--out", tmp_path
    hintt(*command)
    assert "already" in hintt(*command, "--speakers", tmp_path / "people").err
    assert [row["speaker"] for row in rows(tmp_path / "a.json")] == [
        "S1",
        "The Chair",
        "S1",
        "Treasurer",
    ]
    save(tmp_path / "people" / "Nobody.wav", np.zeros(RATE))
    assert (
        "Nobody.wav: no speech" in hintt(*command, "--speakers", tmp_path / "people", status=2).err
    )


def test_relinking_mends_any_diarizers_turns(hintt, tmp_path):
    audio, first = save(tmp_path / "a.wav", speech(0, 1, 5, 6)), len(speech(0, 1)) / RATE
    lines = f"0 {first} <NA> <NA> x", f"{first} 3.7 <NA> <NA> y", f"{first + 4.1} 3.9 <NA> <NA> x"
    (turns := tmp_path / "a.rttm").write_text("".join(f"SPEAKER a 1 {line}\n" for line in lines))
    options = "--diarizer", f"rttm:{turns}", "--set", "relink=true", "--out", tmp_path
    hintt("transcribe", audio, *QUICK, *options)
    found = [(row["speaker"], row["words"].split()[0]) for row in rows(tmp_path / "a.json")]
    assert found == [("S1", "Good"), ("S2", "The"), ("S1", "Then"), ("S2", "That")]
