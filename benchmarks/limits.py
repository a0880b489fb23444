"""hintt at the size of real corpora, on made-up data. The figures are in docs/limits.md."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
from process import measure

from hintt.transcript import Segment

ROOT = Path(__file__).parents[1]
HINTT = sys.executable, "-m", "hintt"
RATE = 16000
RANDOM = random.Random(0)
WORDS = [f"w{number}" for number in range(3000)]


def report(what: str, seconds: float, megabytes: float) -> None:
    print(f"{what}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


def made_up_corpus(folder: Path, recordings: int, loudness: float) -> Path:
    """Twenty minutes and 250 labels each, all linked to one sound file."""
    noise = np.random.default_rng(0).normal(0, loudness, 1200 * RATE)
    soundfile.write(sound := folder / "sound.wav", noise, RATE)
    (dev := folder / "corpus" / "dev" / "German").mkdir(parents=True)
    for number in range(recordings):
        (dev / f"{number}.wav").symlink_to(sound)
        lines = (
            f"{4.8 * n:.2f}\t{4.8 * n + 4:.2f}\tO{n % 2 + 1}\t"
            f"{' '.join(RANDOM.choices(WORDS, k=12))}\n"
            for n in range(250)
        )
        (dev / f"{number}.txt").write_text("".join(lines))
    return folder / "corpus"


def prepare(work: Path) -> None:
    command = *HINTT, "prepare", made_up_corpus(work, 6000, 0), "--work-dir", work
    report("stage 1, 6,000 recordings and 1.5 million labels", *measure(command))


def mask(work: Path) -> None:
    measure([*HINTT, "prepare", made_up_corpus(work, 12, 0.05), "--work-dir", work])
    seconds, megabytes = measure([*HINTT, "mask", "--config", "laptop", "--work-dir", work])
    report(f"stage 2, four hours, {4 * 3600 / seconds:.0f} times real time", seconds, megabytes)


def long(work: Path) -> None:
    """Two speakers' utterances, drawn again and again."""
    wave, _ = soundfile.read(ARGS.conversation, dtype="float32")
    rows = [
        line.split("\t") for line in ARGS.conversation.with_suffix(".txt").read_text().splitlines()
    ]
    for minutes in 24, 240:
        with soundfile.SoundFile(audio := work / f"{minutes}.flac", "w", RATE, 1) as file:
            labels = []
            while (now := file.frames / RATE) < 60 * minutes:
                start, end, speaker, text = RANDOM.choice(rows)
                file.write(wave[int(float(start) * RATE) : int(float(end) * RATE)])
                labels.append(f"{now}\t{file.frames / RATE}\t{speaker}\t{text}\n")
                file.write(np.zeros(int(RANDOM.uniform(0.2, 1) * RATE)))
        audio.with_suffix(".txt").write_text("".join(labels))
        command = *HINTT, "transcribe", audio, "--asr", "whisper:openai/whisper-tiny"
        report(f"{minutes} minutes in one file", *measure([*command, "--out", work / "out"]))
        sides = "--ref", audio.with_suffix(".txt"), "--hyp", work / "out" / f"{minutes}.json"
        scores = json.loads(subprocess.check_output([*HINTT, "score", "--json", *sides]))
        speakers = {row["speaker"] for row in json.loads(sides[3].read_bytes())}
        print(f"  {len(speakers)} speakers, confusion {scores['confusion']:.2f}%")


def windows(work: Path) -> None:
    from dataclasses import replace
    from types import SimpleNamespace

    sys.path.insert(0, str(ROOT))
    from hintt.interfaces import Recording
    from tests.scripted import Scripted, ScriptedOptions

    model, costs = Scripted(ScriptedOptions()), []
    for minutes in 5, 5, 60:
        segment = Segment("a", 0, 0, "")
        turns = (
            replace(segment, start=n, end=n + 4, text=f"word {n}")
            for n in range(0, 60 * minutes, 5)
        )
        Scripted.labels["a"] = list(turns)
        audio, started = SimpleNamespace(duration=60 * minutes, digest=""), time.perf_counter()
        model.transcribe([Recording("a", audio, source="a")], (), lambda _: None)
        costs.append((time.perf_counter() - started) / minutes)
    print(f"continuation, time per minute at 60 minutes over that at 5: {costs[2] / costs[1]:.2f}")


def conditioned(work: Path) -> None:
    """DiCoW on Whisper tiny, with every speaker talking throughout."""
    sys.path.insert(0, str(ROOT))
    import hintt
    from tests.test_conditioning import published_dicow

    model = published_dicow(work / "model")
    wave, _ = soundfile.read(ARGS.conversation, dtype="float32")
    cases = {"warm-up": (1, 1), "a": (2, 2), "b": (2, 8), "c": (8, 2)}
    turns = (
        f"SPEAKER {name} 1 0 {60 * minutes} <NA> <NA> {speaker}\n"
        for name, (speakers, minutes) in cases.items()
        for speaker in range(speakers)
    )
    (work / "turns.rttm").write_text("".join(turns))
    system = hintt.load(asr=f"dicow:{model}", diarizer=f"rttm:{work}/turns.rttm", language="en")
    for name, (speakers, minutes) in cases.items():
        soundfile.write(audio := work / f"{name}.wav", np.resize(wave, 60 * minutes * RATE), RATE)
        started = time.perf_counter()
        system(audio)
        print(f"DiCoW, {speakers} speakers, {minutes} min: {time.perf_counter() - started:.1f} s")


def waiting(work: Path) -> None:
    """The share of Whisper tiny's training that goes on reading and preparing batches."""
    from transformers import Trainer

    from hintt.cli import main

    seconds: Counter[str] = Counter()

    def time_calls(name: str) -> None:
        def timed(*args: object, **more: object) -> object:
            started, result = time.perf_counter(), plain(*args, **more)
            seconds[name] += time.perf_counter() - started
            return result

        plain = getattr(Trainer, name)
        setattr(Trainer, name, timed)

    time_calls("get_batch_samples")
    time_calls("training_step")
    options = "--config", ROOT / "egs/mini/conf/all-stages.yaml", "--work-dir", work
    measure([ROOT / "egs/mini/run.sh", *options, "--stop-stage", 3])
    main(["train-asr", *map(str, options)])
    print(f"waiting for data: {seconds['get_batch_samples'] / seconds.total():.1%} of a step")


def kill(work: Path) -> None:
    log = work / "log"

    def start(folder: Path) -> subprocess.Popen:
        command = ROOT / "egs/mini/run.sh", "--config", "conf/all-stages.yaml", "--work-dir", folder
        with log.open("w") as file:
            return subprocess.Popen(command, stdout=file, stderr=file, process_group=0)

    def reach(process: subprocess.Popen, stage: int) -> float:
        while f"Stage {stage}:" not in log.read_text():
            assert process.poll() is None, log.read_text()[-2000:]
            time.sleep(0.02)
        return time.perf_counter()

    def finish(process: subprocess.Popen, folder: Path) -> list[bytes]:
        assert process.wait() == 0, log.read_text()[-2000:]
        names = "scores.json", "dev/corrected.json", "eval/corrected.json", "dev/nbest.jsonl"
        return [(folder / "exp" / "all-stages" / name).read_bytes() for name in names]

    process = start(work / "calm")
    starts = [reach(process, stage) for stage in range(1, 8)]
    expected = finish(process, work / "calm")
    seconds, stages = np.diff([*starts, time.perf_counter()]), []
    for stage in 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7, 7:
        reach(process := start(work / "killed"), stage)
        moment = time.perf_counter() + RANDOM.uniform(0, 0.5 * seconds[stage - 1])
        while time.perf_counter() < moment and f"Stage {stage + 1}:" not in log.read_text():
            time.sleep(0.02)  # A stage that is already done must not let the later ones finish.
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            stages.append(log.read_text().rpartition("Stage ")[2][0])
        process.wait()
    same = finish(start(work / "killed"), work / "killed") == expected
    print(f"{len(stages)} kills, in stages {' '.join(stages)}; results equal: {same}")


if __name__ == "__main__":
    ALL = prepare, mask, windows, conditioned, waiting, long, kill
    CASES = {case.__name__: case for case in ALL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    default = ROOT / "egs/mini/corpus/dev/English/American/0004_001.opus"
    parser.add_argument("--conversation", type=Path, default=default, help="of two, at 16 kHz")
    ARGS = parser.parse_args()
    for name in ARGS.cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))
