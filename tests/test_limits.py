"""Past a stated limit hintt refuses quickly, and no damaged file gives a traceback."""

import gzip
import re
import resource
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hintt.cli import main
from tests.helpers import SAMPLE, TINY, save


def too_long(folder):
    soundfile.write(folder / "a.wav", np.zeros(49 * 3600, "int16"), 1)
    return "transcribe", folder / "a.wav", "--asr", TINY


def too_many_speakers(folder):
    return "transcribe", SAMPLE, "--num-speakers", "21"


def too_wide(folder):
    (path := folder / "a.stm.gz").write_bytes(gzip.compress(b"a" * (1 << 20)) * 4000)
    return "score", "--ref", path, "--hyp", path


def too_deep(folder):
    (folder / "a.yaml").write_text("asr: " + "[" * 10**6)
    return "transcribe", SAMPLE, "--preset", folder / "a.yaml"


@pytest.mark.parametrize(
    ("case", "named"),
    [
        (too_long, "48 hours"),
        (too_many_speakers, "equal to 20"),
        (too_wide, "64 MB"),
        (too_deep, "32 deep"),
    ],
)
def test_refused_within_a_gigabyte(tmp_path, case, named):
    done = subprocess.run(
        [sys.executable, "-m", "hintt", *case(tmp_path)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
    )
    assert done.returncode in (1, 2)
    assert named in done.stderr
    assert "Traceback" not in done.stderr


CLEAN = {
    "a.txt": "0\t0.5\tO1\tone two\n0.5\t1\tO2\tthree\n",
    "a.stm": "a 1 O1 0 0.5 one two\na 1 O2 0.5 1 three\n",
    "a.rttm": "SPEAKER a 1 0 0.5 <NA> <NA> O1 <NA> <NA>\n",
    "a.json": '[{"session_id": "a", "speaker": "O1", "start_time": 0, "end_time": 1, '
    '"words": "one", "language": "de", "word_times": [[0, 3, 0, 1]], "flags": ["loop"], '
    '"hintt": {"format_version": 1, "duration": 1, "locale": "de", "turns": [[0, 1, "O1"]]}}]',
    "a.jsonl": '{"id": "s", "recording_id": "a", "start": 0, "duration": 1, "speaker": "O1", '
    '"text": "one"}',
    "a.yaml": "extends: laptop\nspeakers: {min: 1}\nroutes: {de: whisper}\nasr:\n  beam: 2\n",
    "dev/German/segments": "u a 0 0.5\nv a 0.5 1\n",
    "dev/German/utt2spk": "u O1\nv O2\n",
    "dev/German/wav.scp": "a a.wav\n",
}
PIECES = [
    "",
    " ",
    "\n",
    "-1",
    "nan",
    "1e999",
    "1e300",
    "null",
    "[]",
    "{}",
    "7",
    '"x"',
    "\0",
    "ü",
    ":",
    "true",
]


@pytest.mark.parametrize("name", CLEAN)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(data=st.data())
def test_a_damaged_file_gives_a_result_or_a_message(tmp_path, monkeypatch, name, data):
    monkeypatch.chdir(tmp_path)
    fields = re.split(r'("[^"]*"|[\w.]+)', CLEAN[name])
    for _ in range(data.draw(st.integers(1, 2))):
        fields[data.draw(st.integers(0, len(fields) - 1))] = data.draw(st.sampled_from(PIECES))
    save(tmp_path / "a.wav", np.zeros(16000))
    (tmp_path / "dev" / "German").mkdir(parents=True, exist_ok=True)
    for each, text in (CLEAN | {name: "".join(fields)}).items():
        (tmp_path / each).write_text(text)
    commands = [["score", "--ref", name, "--hyp", name], ["export", name, "--format", "srt"]]
    if name.startswith("dev"):
        commands = [["prepare", ".", "--work-dir", ".work"]]
    elif name == "a.yaml":
        commands = [["check", "--config", name, "--stages", "2", "2"]]
    assert all(main(command) in (0, 1, 2) for command in commands)
