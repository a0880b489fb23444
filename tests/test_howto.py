"""The commands in the how-to pages, run as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hintt.data.labels import read_transcripts
from tests.helpers import MINI, ROOT, scores


def follow(page, folder, **variables):
    script = "\n".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HINTT": str(ROOT)} | variables
    done = subprocess.run(
        ["bash", "-euc", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_adding_a_corpus(tmp_path):
    (folder := tmp_path / "calls").mkdir()
    audio = MINI / "dev" / "English" / "American" / "0004_001.opus"
    segments = dict(enumerate(read_transcripts(audio.with_suffix(".txt"))[0].segments))
    (folder / "wav.scp").write_text(f"call {audio}\n")
    for name, row in {
        "segments": "call {0.start} {0.end}",
        "text": "{0.text}",
        "utt2spk": "{0.speaker}",
    }.items():
        (folder / name).write_text("".join(f"u{n} {row.format(s)}\n" for n, s in segments.items()))
    follow("new-corpus.md", tmp_path)
    assert scores(tmp_path / "work" / "exp" / "mini")["tcpwer"] < 15
    assert scores(tmp_path / "calls-recipe" / "exp" / "mini") == scores(
        tmp_path / "work" / "exp" / "mini"
    )


@pytest.mark.corpus
def test_adding_czech(tmp_path, corpus):
    header, *rows = (corpus / "utterances" / "index.tsv").read_text().splitlines()
    czech = [f"{corpus}/utterances/{row}" for row in rows if row.startswith("cs/")]
    for name, own in ("train", czech[::2]), ("dev", czech[1::2]):
        (tmp_path / f"{name}.tsv").write_text("\n".join([header, *own]))
    follow("new-locale.md", tmp_path)
    found = scores(folder := tmp_path / "work" / "exp" / "all-stages")
    assert list(found["locales"]) == ["cs"]
    assert found["der"] < 20
    assert found["tcpwer"] < 100
    assert {
        row["language"] for row in json.loads((folder / "dev" / "corrected.json").read_text())
    } == {"cs"}
