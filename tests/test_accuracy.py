"""The default system on real speech. The bounds catch a regression; the docs have figures."""

import json

import pytest

pytestmark = pytest.mark.corpus


@pytest.mark.parametrize(
    ("folder", "options", "tcpwer", "der"),
    [
        ("mlcslm-mini/dev", ["--num-speakers", 2], 15.5, 5),
        ("real/calls", ["--language", "en"], 19.4, 27.3),
        ("real/meetings", ["--language", "en"], 42, 40),
    ],
)
def test_default_preset(hintt, corpus, tmp_path, folder, options, tcpwer, der):
    hintt("transcribe", corpus / folder, *options, "--out", tmp_path)
    found = json.loads(hintt("score", "--ref", corpus / folder, "--hyp", tmp_path, "--json").out)
    assert found["tcpwer"] < tcpwer
    assert found["der"] < der
