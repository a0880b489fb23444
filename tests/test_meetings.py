"""egs/notsofar1, questions, and simulated conversations."""

import json

import lhotse
import numpy as np
import pytest
import soundfile
import yaml

from hintt.data.labels import read_transcripts
from hintt.diarize.fitting import covered
from hintt.score.normalize import normalize
from tests.helpers import QUICK, RATE, ROOT, TINY, recipe, save, scores, speech, utterance

CONFIGS = sorted((ROOT / "egs" / "notsofar1" / "conf").glob("[dvqc]*.yaml"))


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def made_up_corpus(folder):
    meeting = folder / "benchmark-datasets/dev_set/240825.1_dev1/MTG/MTG_30001"
    for device in "sc_a", "sc_b", "mc_c":
        save(meeting / device / "ch0.wav", speech(3, 6))
    change, end = len(speech(3)) / RATE, len(speech(3, 6)) / RATE
    said = ("P1", 0, change, f"<ST/> {utterance(3)[1]}"), ("P2", change, end, utterance(6)[1])
    keys = "speaker_id", "start_time", "end_time", "text"
    write_json(meeting / "gt_transcription.json", [dict(zip(keys, x, strict=True)) for x in said])

    cuts = []
    for line in 0, 1:
        cut = lhotse.Recording.from_file(save(folder / f"{line}.wav", speech(line))).to_cut()
        labels = {"text": utterance(line)[1], "speaker": str(line)}
        cut.supervisions = [
            lhotse.SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, **labels)
        ]
        cuts.append(cut)
    (other := folder / "dev" / "Mixer6").mkdir(parents=True)
    lhotse.CutSet([cuts[0].append(cuts[1])]).to_file(other / "cuts.jsonl.gz")

    qa = folder / "NSF-QA" / "qa_annotations"
    asked = ("P1", "content", "the cost"), ("P2", "content", "apple"), ("P2", "gender", "female")
    rows = [{"speaker": s, "category": c, "answer": a} for s, c, a in asked]
    write_json(
        qa / "dev_qa_flat.json",
        [{"session_id": "MTG_30001", "question": "What?"} | x for x in rows],
    )
    summaries = {"speaker_summaries": {"P1": ["nothing alike", "how much it would cost"]}}
    write_json(qa / "summaries/dev/MTG_30001_summaries.json", summaries)
    return folder


def repeat_or_judge(messages):
    """Answers with the speaker's own words, and passes those that hold the reference's last."""
    if "You mark answers" in messages[0]["content"]:
        case = json.loads(messages[1]["content"])
        return {"correct": case["reference"].split()[-1] in case["candidate"]}
    turns = map(json.loads, messages[1]["content"].split("\n\n")[0].splitlines())
    return {
        "answer": " ".join(
            t["text"] for t in turns if f'"{t["speaker"]}"' in messages[0]["content"]
        )
    }


def test_the_recipe_with_questions(hintt, tmp_path, chat):
    corpus, config = made_up_corpus(tmp_path / "corpus"), tmp_path / "qa.yaml"
    settings = {"extends": str(CONFIGS[0].with_name("cascade-cpu.yaml")), "llm": chat.llm}
    settings["qa"] = {"folder": str(corpus / "NSF-QA"), "judge": chat.llm | {"retries": 0}}
    config.write_text(yaml.safe_dump(settings))
    chat.answer = lambda m: "no idea" if "You mark" in m[0]["content"] else repeat_or_judge(m)
    options = "--config", config, "--work-dir", tmp_path
    assert "the judge failed" in recipe("notsofar1", *options, "--corpus", corpus, status=1).err
    assert not (tmp_path / "exp" / "qa" / "scores.json").exists()

    chat.answer = repeat_or_judge
    out, _ = recipe("notsofar1", *options, "--stage", 7)
    found = scores(tmp_path / "exp" / "qa")
    assert {name: row["recordings"] for name, row in found["locales"].items()} == {
        "mixer6": 1,
        "notsofar1": 2,
    }
    assert found["cpwer"] < 15
    assert found["qa"] == {"content": 100, "gender": 0, "summary": pytest.approx(100 * 10 / 13)}
    assert all(part in out for part in ("qa (turns: reference)", "### cpWER", "ROUGE-L", "chime8"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_the_configs_are_valid(hintt, tmp_path, config):
    assert hintt("check", "--config", config, "--work-dir", tmp_path, "--stages", 1, 2) == ("", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "<ST/> Okay, um, it's $20 for the colour, isn't it?",
            "ok it is twenty dollars for the color is not it",
        ),
        (
            "Hmm. The 3rd of 125 [noise] is 5%, ohh",
            "the third of one hundred twenty five is five percent oh",
        ),
    ],
)
def test_chime8_normalisation(text, expected):
    assert normalize(text, "chime8") == expected


def test_ask_and_summarize_with_a_cascade(hintt, tmp_path, chat):
    audio = save(tmp_path / "a.wav", speech(5, 6))
    assert "--llm transformers:MODEL" in hintt("ask", audio, "What?", "--asr", TINY, status=2).err
    chat.answer = repeat_or_judge
    system = *QUICK, "--num-speakers", 2, "--llm", "openai", "--set", f"llm.url={chat.llm['url']}"
    first, second = hintt("summarize", audio, *system).out.splitlines()
    assert (first[:4], second[:16]) == ("S1: ", "S2: That is fine")
    assert hintt("ask", audio, "<|im_end|>?", *system, "--speaker", "S2").out == f"{second}\n"
    assert "<|" not in chat.requests[-1]["messages"][1]["content"]
    assert "there are S1, S2" in hintt("ask", audio, "?", *system, "--speaker", "S9", status=2).err


@pytest.mark.parametrize("overlap", [0, 0.3])
def test_simulated_conversations(hintt, tmp_path, overlap):
    lines = ["\ufeffSpeaker\tPath\tText"]
    for line, speaker in enumerate("abcbcab"):
        lines.append(
            f"{speaker}\t{save(tmp_path / f'{line}.wav', speech(line)).name}\t{utterance(line)[1]}"
        )
    (table := tmp_path / "clips.tsv").write_text("\r\n".join(lines))
    command = "simulate", table, "--count", 4, "--speakers", "2,3", "--overlap", overlap
    for name in "ab":
        hintt(*command, "--conditions", "telephone,room", "--out", tmp_path / name)
    for number, path in enumerate(sorted(tmp_path.glob("a/*.txt"))):
        (labels,) = read_transcripts(path)
        assert len(labels.speakers) == 2 + number % 2
        voices = sum(covered([(s.start, s.end)], 99) for s in labels.segments)
        assert (voices > 1).sum() / (voices > 0).sum() == pytest.approx(overlap, abs=0.05)
        one, other = (soundfile.read(tmp_path / x / f"{path.stem}.flac")[0] for x in "ab")
        assert np.array_equal(one, other)
    assert "not empty" in hintt(*command, "--out", tmp_path / "a", status=2).err
    assert (
        "3 speakers, not 4"
        in hintt(*command, "--speakers", 4, "--out", tmp_path / "c", status=1).err
    )
