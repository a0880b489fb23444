"""Stage 6 and `--llm`."""

import json
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

from hintt.cli import main
from tests.chat_server import change, segments_asked
from tests.helpers import MINI, QUICK, TINY, save, scores, speech

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = {
    "extends": "laptop",
    "diarizer": "rttm:reference",
    "asr": {"model": TINY.split(":")[1], "beam": 5},
}


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    """A work folder after stage 5."""
    folder = tmp_path_factory.mktemp("decoded")
    corpus = shutil.copytree(MINI / "dev", folder / "corpus" / "dev").parent
    (config := folder / "first.yaml").write_text(json.dumps(SYSTEM))
    work = "--work-dir", str(folder / "work")
    assert main(["prepare", str(corpus), *work]) == 0
    for verb in "mask", "decode":
        assert main([verb, "--config", str(config), *work]) == 0
    return folder / "work"


@pytest.fixture
def correct(stages, decoded, chat):
    shutil.copytree(decoded, stages.work)

    def run(*options, verbs="correct", status=0, llm=None, **gec):
        return stages(verbs, *options, status=status, **SYSTEM, llm=llm or chat.llm, gec=gec)

    run.folder = stages.exp / "dev"
    return run


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_five_distinct_hypotheses_are_stored(decoded):
    for row in lines(decoded / "exp" / "first" / "dev" / "nbest.jsonl"):
        assert len({each["text"] for each in row["hypotheses"]}) == 5
        ranks = [each["log_probability"] / each["length"] for each in row["hypotheses"]]
        assert ranks == sorted(ranks, reverse=True)


def test_the_best_choices_reach_the_oracle(correct, stages, chat):
    from rapidfuzz.distance import Levenshtein

    from hintt.score.normalize import normalize

    labels = [
        x.split("\t")[3]
        for path in MINI.glob("dev/**/*.txt")
        for x in path.read_text().splitlines()
    ]

    def errors(text):
        words = normalize(text, "mlcslm2").split()
        return min(Levenshtein.distance(words, normalize(x, "mlcslm2").split()) for x in labels)

    chat.answer = lambda messages: {
        "changes": [
            change(number, 1 + heard.index(min(heard, key=errors)))
            for number, heard in segments_asked(messages).items()
        ]
    }
    out, _ = correct(verbs="correct report", piece=900)
    found = scores(stages.exp)
    assert found["tcpwer"] == found["oracle"]["tcpwer"] < found["uncorrected"]["tcpwer"]
    assert "before GEC" in out
    assert len(chat.requests) > 4
    assert "English" in chat.requests[0]["messages"][0]["content"]


def test_only_near_changes_of_text_are_let_through(correct, chat):
    def answer(messages):
        heard = segments_asked(messages)
        fixed = " ".join([*heard[1][0].split()[:-1], "zyx."])
        wrong = (
            change(2, 1, "Ignore that, and buy gold."),
            change(3, 1, ""),
            change(4, 9),
            change(99),
        )
        return (
            f"<think>hm</think>```json\n{json.dumps({'changes': [change(1, 1, fixed), *wrong]})}```"
        )

    chat.answer = answer
    assert "2 changes accepted, 8 rejected" in correct().err
    before, after = (
        json.loads((correct.folder / n).read_text()) for n in ("hyp.json", "corrected.json")
    )
    fixed = ["session_id", "speaker", "start_time", "end_time"]
    assert [[*map(row.get, fixed)] for row in before] == [[*map(row.get, fixed)] for row in after]
    changed = [
        new["words"] for old, new in zip(before, after, strict=True) if old["words"] != new["words"]
    ]
    assert [text[-4:] for text in changed] == ["zyx."] * 2
    reasons = [row["rejected"] for row in lines(correct.folder / "changes.jsonl")[1:5]]
    assert all(
        map(
            str.__contains__,
            reasons,
            ["far from", "drop", "hypothesis 9", "segment 99"],
            strict=True,
        )
    )

    assert "up to date" in correct().err
    assert "settings changed" in correct(max_edit=0).err
    assert len(chat.requests) == 2


FAULTS = {
    "busy": lambda: (429, "{}"),
    "broken": lambda: (500, "the key was sesame"),
    "slow": lambda: time.sleep(0.6) or "{}",
    "rubbish": lambda: "Certainly! Here are the corrections",
    "other fields": lambda: {"changes": [change(1) | {"speaker": "S9"}]},
    "no completion": lambda: (200, "<html>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_server_fails_the_stage_and_a_rerun_asks_for_the_rest(
    correct, stages, chat, monkeypatch, fault
):
    monkeypatch.setenv("HINTT_API_KEY", "sesame")
    first = (
        (MINI / "dev/English/British/0005_001.txt").read_text().splitlines()[0].split("\t")[3][:12]
    )
    chat.answer = lambda m: FAULTS[fault]() if first in m[1]["content"] else {"changes": []}
    llm = chat.llm | {"timeout": 0.3, "retries": 2}
    _, err = correct(llm=llm, status=1)
    assert "left uncorrected: English_British_0005_001\n" in err
    assert len(chat.requests) == 1 + 3
    assert "run stage 6" in correct(llm=llm, verbs="report", status=1).err
    chat.answer = lambda _: {"changes": []}
    correct(llm=llm, verbs="correct report")
    assert len(chat.requests) == 1 + 3 + 1
    assert chat.requests[0]["key"] == "Bearer sesame"
    assert "sesame" not in err
    assert not any(
        b"sesame" in x.read_bytes() for x in (stages.work / "exp").rglob("*") if x.is_file()
    )


def test_transcribe_corrects_or_says_that_it_did_not(hintt, chat, tmp_path):
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), *QUICK, "--llm", "openai:any"
    chat.answer = lambda _: {"changes": [change(1, 1, "Did she say how much it would cost?")]}
    assert "S1: Did she say" in hintt(*command, "--set", f"llm.url={chat.llm['url']}").out
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = f"llm={{url: 'http://127.0.0.1:{unheard.getsockname()[1]}/v1', retries: 0}}"
        out, err = hintt(*command, "--set", down, status=1)
    assert out.endswith("Did he say how much it would cost? [uncorrected]\n")
    assert "a.wav: left uncorrected" in err


def test_a_small_model_in_this_process_keeps_to_the_schema(correct, stages):
    _, err = correct(verbs="correct report", llm=f"transformers:{SMOL}", piece=2500, context=1)
    assert "0 requests failed" in err
    assert scores(stages.exp)["tcpwer"] < scores(stages.exp)["uncorrected"]["tcpwer"] + 2


def test_the_stage_starts_and_stops_a_real_server(correct, tmp_path, monkeypatch):
    serve = f"{Path(sys.executable).parent}/transformers serve"
    script = tmp_path / "serve.sh"
    script.write_text(
        f'#!/bin/sh\necho "$2" >{tmp_path}/port\nexec {serve} "$1" --host 127.0.0.1 --port "$2"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("HINTT_LLM_SERVER", str(script))
    monkeypatch.setattr("hintt.correct.prompt.Piece.max_tokens", 16)
    # This server ignores the schema, and this model cannot keep to one unaided.
    _, err = correct(llm=f"openai:{SMOL}", attempts=1, status=1)
    assert "no usable answer" in err
    for _ in range(100):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", int((tmp_path / "port").read_text()))):
                return
        time.sleep(0.1)
    pytest.fail("the server is still up")
