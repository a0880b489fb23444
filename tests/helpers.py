import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr

import hintt

ROOT = Path(__file__).parents[1]
GOLDEN = ROOT / "tests" / "golden"
MINI = ROOT / "egs" / "mini" / "corpus"
SAMPLE = ROOT / "egs" / "mini" / "sample.opus"
TINY = "whisper:openai/whisper-tiny"
QUICK = ("--asr", TINY, "--language", "en")
RATE = 16000


class Result(NamedTuple):
    out: str
    err: str


@cache
def utterance(number):
    """A line of the sample, and its text. Lines 0 and 5 are one voice, and 1, 3 and 6 another."""
    start, end, _, text = SAMPLE.with_suffix(".txt").read_text().splitlines()[number].split("\t")
    wave, _ = soundfile.read(SAMPLE, dtype="float32")
    return wave[int(float(start) * RATE) : int(float(end) * RATE)], text


def speech(*numbers, pause=0.5):
    gap = np.zeros(int(pause * RATE), np.float32)
    return np.concatenate([part for number in numbers for part in (utterance(number)[0], gap)])


def save(path, wave, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, soxr.resample(wave, RATE, rate), rate, **options)
    return path


def encode(path, wave, codec, rate=48000, video=False, **options):
    """Through FFmpeg. Without a codec there is no sound track."""
    with av.open(path, "w", options=options) as container:
        sound = codec and container.add_stream(codec, rate, layout="mono")
        if video:
            picture = container.add_stream("mpeg4", 1, width=32, height=32)
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux([*picture.encode(black), *picture.encode()])
        if sound:
            frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            frame.sample_rate = RATE
            container.mux([*sound.encode(frame), *sound.encode()])
    return path


def rows(path):
    return [row for row in json.loads(path.read_text(encoding="utf-8")) if row["words"]]


def said(path):
    return " ".join(row["words"] for row in rows(path)).lower()


def recipe(name, *arguments, status=0, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [ROOT / "egs" / name / "run.sh", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path} | environment,
        check=False,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return Result(done.stdout, done.stderr)


def install_plugin(folder, group, name, code):
    """Lay out a package as an installer would. Put `folder` on the path to use it."""
    module = f"plugin_{name.replace('-', '_')}"
    (folder / f"{module}.py").write_text(code)
    (info := folder / f"{module}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[hintt.{group}]\n{name} = {module}:Plugin\n")


def scores(folder, split="dev"):
    return json.loads((folder / "scores.json").read_text())[split]


def trained(work):
    """The folder of the one model that has been trained."""
    (folder,) = (work / "exp" / "models").iterdir()
    return folder


def built(role, **parts):
    """A plugin as a system builds it, on a processor."""
    return hintt.load(device="cpu", **parts).role(role).plugin
