"""With the published weights: `pytest -m published`, where the hub is in reach and a GPU helps."""

import json

import pytest

from tests.helpers import QUICK, SAMPLE

SYSTEMS = {
    "diarizen": ("--preset", "dicow", *QUICK[:2]),
    "wespeaker": ("--embedder", "wespeaker", *QUICK[:2]),
    "pyannote": ("--diarizer", "pyannote", *QUICK[:2]),
    "qwen3-asr": ("--asr", "qwen3-asr:Qwen/Qwen3-ASR-0.6B-hf"),
    "qwen3-asr, older layout": ("--asr", "qwen3-asr:Qwen/Qwen3-ASR-0.6B"),
    "vibevoice": ("--preset", "vibevoice"),
    "moss": ("--preset", "moss"),
    "dicow": ("--asr", "dicow"),
    "se-dicow": ("--asr", "dicow:BUT-FIT/SE-DiCoW"),
    "dixtral": ("--asr", "dixtral"),
}


@pytest.mark.published
@pytest.mark.parametrize("name", SYSTEMS)
def test_the_sample(hintt, tmp_path, name):
    hintt("transcribe", SAMPLE, *SYSTEMS[name], "--out", tmp_path)
    out, _ = hintt("score", "--ref", SAMPLE.with_suffix(".txt"), "--hyp", tmp_path, "--json")
    assert json.loads(out)["cpwer"] < 30
