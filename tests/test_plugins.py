import os
import subprocess
import sys

import pytest

from hintt import plugins
from tests.helpers import QUICK, SAMPLE, install_plugin

HALVES = """
from hintt import Turn
from hintt.interfaces import Diarizer

class Plugin(Diarizer):
    "Gives each half to one speaker."
    def __init__(self, options): pass
    def diarize(self, recording):
        return [Turn(-1, 15, "early"), Turn(15, 999, "late")]
"""


@pytest.fixture
def third_party(tmp_path, monkeypatch):
    install_plugin(tmp_path, "diarizers", "halves", HALVES)
    install_plugin(tmp_path, "diarizers", "faulty", "import no_such_module")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.installed.cache_clear()
    yield
    plugins.installed.cache_clear()


def test_listing_shows_options_and_what_is_broken(hintt, third_party):
    out = hintt("plugins").out
    assert "faulty [broken]" in out
    assert "no_such_module" in out
    assert "halves [usable]: Gives each half" in out
    assert "beam = 1" in out


def test_a_third_party_diarizer_is_held_to_the_bounds(hintt, third_party):
    command = "transcribe", SAMPLE, *QUICK, "--diarizer", "halves"
    lines = hintt(*command, "--format", "rttm").out.splitlines()
    assert [line.split()[3] for line in lines] == ["0.000", "15.000"]
    assert float(lines[1].split()[4]) < 14
    assert "at most 1" in hintt(*command, "--num-speakers", 1, status=1).err


def test_download_then_offline(hintt):
    assert "whisper-tiny" in hintt("download", "laptop", *QUICK[:2]).out
    done = subprocess.run(
        [sys.executable, "-m", "hintt", "transcribe", SAMPLE, *QUICK],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "apple trees" in done.stdout


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hintt", "transcribe", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not any(f" {name}\n" in imports for name in ("torch", "numpy", "pydantic"))
