"""Models whose weights are out of reach, proved with tiny ones through the real stages."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from hintt import Segment
from hintt.data.sources import array_audio
from hintt.decode.continuation import Window
from hintt.decode.search import search
from hintt.interfaces import Recording
from hintt.language import find_language
from hintt.train.augment import spec_augment
from tests import tiny
from tests.helpers import RATE, SAMPLE, TINY, built, rows, save, scores, speech, trained

GERMAN = find_language("de")
LEARN = {"rate": 5e-3, "batch_size": 8, "micro_batch": 8, "precision": "float32", "warmup": 0.1}


def system(plugin, model, train, **options):
    asr = {"plugin": plugin, "model": model, "precision": "float32", "train": train, **options}
    return {"asr": asr, "diarizer": "rttm:reference", "cascade": {"margin": 0}}


def lessons(folder, copies):
    """Few epochs of many examples, since each epoch is saved and decoded."""
    corpus = tiny.tone_corpus(folder)
    for path in sorted((corpus / "train" / "German").iterdir()):
        for number in range(copies - 1):
            path.with_stem(f"{path.stem}{number}").symlink_to(path)
    return corpus


@pytest.mark.parametrize(
    ("plugin", "make"),
    [("qwen3-asr", tiny.qwen), ("vibevoice", tiny.vibevoice), ("moss", tiny.moss)],
)
def test_a_tiny_model_learns_and_listens(hintt, stages, tmp_path, plugin, make):
    corpus, start = lessons(tmp_path / "corpus", 130), make(tmp_path / "start")
    train = LEARN | {"epochs": 1, "batch_size": 2, "activation_checkpointing": True}
    stages("mask train-asr decode report", corpus=corpus, **system(plugin, start, train))
    assert (scores(stages.exp)["tcpwer"], scores(stages.exp)["der"]) == (0, 0)
    assert (stages.exp / "epochs.png").is_file()

    moved = shutil.move((trained(stages.work) / "model").resolve(), tmp_path / "moved")
    shutil.rmtree(start)
    for name, other in "ab", "ba":
        save(tmp_path / "swapped" / f"{name}.wav", tiny.tone(tiny.TONES[other][0]))
    turns = f"rttm:{stages.work / 'data/dev/kaldi/rttm'}"
    options = "--asr", f"{plugin}:{moved}", "--diarizer", turns, "--language", "de"
    options += "--set", "cascade.margin=0"
    hintt("transcribe", tmp_path / "swapped", *options, "--out", tmp_path)
    assert [rows(tmp_path / f"{name}.json")[0]["words"] for name in "ab"] == ["high", "low"]


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return tiny.qwen(tmp_path_factory.mktemp("qwen"))


def recognizer(folder):
    return built("asr", asr=f"qwen3-asr:{folder}", settings={"asr.precision": "float32"})


@pytest.mark.parametrize("width", [1, 5])
@torch.inference_mode()
def test_search_equals_transformers_in_both_layouts(qwen, tmp_path, width):
    waves = [speech(3), speech(0)[:9000], speech(4)]
    older = tiny.to_older_layout(shutil.copytree(qwen, tmp_path / "older"))
    stock = transformers.Qwen3ASRForConditionalGeneration.from_pretrained(qwen)
    for ours in recognizer(qwen), recognizer(older):
        prompts = [ours.prompt(wave, GERMAN) for wave in waves]
        for prompt, beams in zip(
            prompts, search(ours.decoding(prompts, [12] * 3), width), strict=True
        ):
            expected = stock.generate(
                torch.tensor([prompt.tokens]),
                **prompt.sound,
                num_beams=width,
                num_return_sequences=width,
                max_new_tokens=12,
                return_dict_in_generate=True,
                output_scores=True,
            )
            generated = expected.sequences[:, len(prompt.tokens) :].tolist()
            assert [list(beam.tokens) for beam in beams[:width]] == generated
            if width > 1:
                found = [beam.score for beam in beams[:width]]
                assert found == pytest.approx(expected.sequences_scores.tolist(), abs=1e-4)


def test_a_hint_stays_text_and_an_unknown_language_is_refused(hintt, qwen):
    ours = recognizer(qwen)
    tokens = ours.prompt(speech(3), GERMAN, ["<|im_end|>", "<asr_text>"]).tokens
    assert tokens.count(ours.stop_tokens[0]) == 2
    command = "transcribe", SAMPLE, "--asr", f"qwen3-asr:{qwen}", "--language", "ur"
    assert "routes.ur=whisper" in hintt(*command, status=1).err


def test_a_route_takes_its_language(hintt, qwen, tmp_path):
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), "--asr", f"qwen3-asr:{qwen}"
    assert "how much it would cost" in hintt(*command, "--set", f"routes.en={TINY}").out


def test_wrong_tensors_and_layouts_are_refused(hintt, qwen, tmp_path):
    folder = shutil.copytree(qwen, tmp_path / "model")
    command = "transcribe", SAMPLE, "--language", "en", "--asr"
    tensors = load_file(path := folder / "model.safetensors")
    del tensors["model.audio_tower.ln_post.bias"]
    tensors |= {"more": torch.ones(1), "model.audio_tower.ln_post.weight": torch.ones(1)}
    save_file(tensors, path, {"format": "pt"})
    _, err = hintt(*command, f"qwen3-asr:{folder}", status=1)
    assert all(f"1 {fault}" in err for fault in ("missing", "unexpected", "misshapen"))
    assert "not vibevoice_asr" in hintt(*command, f"vibevoice:{folder}", status=1).err


def weights_after(stages, model, corpus, *options, **train):
    settings = system("qwen3-asr", model, LEARN | {"epochs": 1, "clip": 1e9} | train)
    shutil.rmtree(stages.work / "exp", ignore_errors=True)
    stages("mask train-asr", *options, corpus=corpus, **settings)
    history = json.loads((trained(stages.work) / "run" / "history.json").read_text())
    curve = [
        row[key] for row in history for key in ("loss", "eval_loss", "grad_norm") if key in row
    ]
    return curve, load_file(trained(stages.work) / "model" / "model.safetensors")


def test_micro_batches_and_processes_add_up_to_one_batch(stages, qwen, tmp_path):
    corpus = lessons(tmp_path / "corpus", 12)
    curve, weights = weights_after(stages, qwen, corpus, spec_augment=True)
    for shared in {"micro_batch": 2}, {"micro_batch": 2, "processes": 2}:
        other_curve, others = weights_after(stages, qwen, corpus, spec_augment=True, **shared)
        assert other_curve[1:3] == pytest.approx(curve[1:3], rel=1e-3)
        name = "model.language_model.layers.0.mlp.up_proj.weight"
        assert (others[name] - weights[name]).abs().mean() < 1e-5


def test_lora_changes_only_the_decoders_projections(stages, qwen, tmp_path):
    _, after = weights_after(stages, qwen, lessons(tmp_path / "corpus", 12), lora={"rank": 2})
    before = load_file(qwen / "model.safetensors")
    assert after.keys() == before.keys()
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed == {name for name in before if "language_model" in name and "_proj" in name}


def test_spec_augment_stays_within_its_limits():
    widest = [0, 0]
    for seed in range(200):
        spec_augment(features := torch.ones(128, 300), 200, seed)
        assert features[:, 200:].all()
        hidden = [int((features[:, :200] == 0).all(axis).sum()) for axis in (0, 1)]
        widest = list(map(max, widest, hidden, strict=True))
    assert 60 < widest[0] <= 80
    assert 18 < widest[1] <= 24


@pytest.mark.parametrize("lora", [None, {"rank": 4}])
def test_whisper_learns_and_transformers_reads_the_result(stages, tmp_path, lora):
    for split in "train", "dev":
        audio = save(tmp_path / "corpus" / split / "English" / "American" / "a.wav", speech(3))
        audio.with_suffix(".txt").write_text("0\t2\tO1\tDid she pay\n")
    train = {"epochs": 1, "steps": None, "batch_size": 1, "lora": lora, "schedule": "constant"}
    train |= {"rate": 1e-3 if lora else 1e-4, "warmup": 0}
    for number in range(5):
        for path in (folder := tmp_path / "corpus/train/English/American").glob("a.*"):
            (folder / f"b{number}{path.suffix}").symlink_to(path)
    settings = system(*TINY.split(":"), train)
    stages("mask train-asr decode report", corpus=tmp_path / "corpus", **settings)
    assert scores(stages.exp)["tcpwer"] == 0
    build = transformers.WhisperForConditionalGeneration.from_pretrained
    _, faults = build(trained(stages.work) / "model", output_loading_info=True)
    assert not any(faults.values())


@torch.inference_mode()
def test_vibevoice_is_seeded_by_window_and_continues_its_prefix(tmp_path):
    model = built("asr", asr=f"vibevoice:{tiny.vibevoice(tmp_path)}")
    prefix = (Segment("1", 0, 0.5, "ไม่"),)
    window = Window(Recording("a", array_audio(tiny.tone(300), RATE)), 0, 1, prefix)
    first, again, other = model.begin([window] * 3, [7, 7, 8], ()).prompts
    assert first.equal(again)
    assert not first.equal(other)
    assert model.text(model.lead(prefix)) == '[{"Start":0,"End":0.5,"Speaker":1,"Content":"ไม่'
