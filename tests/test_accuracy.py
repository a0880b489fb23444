"""The default system on real speech. The bounds catch a regression; the docs have figures."""

import json

import pytest

from tests.helpers import TINY, rows

pytestmark = pytest.mark.corpus


@pytest.mark.parametrize(
    ("folder", "options", "tcpwer", "der"),
    [
        ("mlcslm-mini/dev", ["--num-speakers", 2, "--asr", TINY], 42, 5),
        ("real/calls", ["--language", "en"], 24, 20),
        ("real/meetings", ["--language", "en"], 42, 30),
    ],
)
def test_default_preset(hintt, corpus, tmp_path, folder, options, tcpwer, der):
    hintt("transcribe", corpus / folder, *options, "--out", tmp_path)
    found = json.loads(hintt("score", "--ref", corpus / folder, "--hyp", tmp_path, "--json").out)
    assert found["tcpwer"] < tcpwer
    assert found["der"] < der


def test_each_turn_is_heard_in_its_own_language(hintt, corpus, tmp_path):
    header, *lines = (corpus / "utterances" / "index.tsv").read_text().splitlines()
    spanish = [line for line in lines if line.startswith("es/cv")]
    english = [line for line in lines if line.startswith("en/ls")][:8]
    clips = [f"{corpus}/utterances/{line}" for line in spanish + english]
    (table := tmp_path / "clips.tsv").write_text("\n".join([header, *clips]))
    hintt("simulate", table, "--out", tmp_path / "in", "--count", 1, "--overlap", 0)
    options = (
        "--language",
        "en,es",
        "--asr",
        "whisper:openai/whisper-base",
        "--out",
        tmp_path / "out",
    )
    hintt("transcribe", tmp_path / "in", *options)
    found = rows(tmp_path / "out" / "00000.json")
    assert sorted(language for _, language in {(x["speaker"], x["language"]) for x in found}) == [
        "en",
        "es",
    ]
    out, _ = hintt("score", "--ref", tmp_path / "in", "--hyp", tmp_path / "out", "--json")
    assert json.loads(out)["tcpwer"] < 25
