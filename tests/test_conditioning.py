"""STNO masks, FDDT, DiCoW and Dixtral."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.torch import load_file, save_file

from hintt import Turn
from hintt.data.sources import array_audio
from hintt.decode.spreading import cut_at_silences, spread
from hintt.diarize.stno import enrolment_start, stno, stno_of_turns
from hintt.language import find_language
from hintt.models import fddt
from hintt.models.dicow import Dicow
from hintt.models.dixtral import Dixtral
from hintt.train.augment import noisy_mask
from hintt.train.task import Example
from tests import tiny
from tests.helpers import MINI, RATE, TINY, built, rows, save, speech, trained

EXACT = {"asr.precision": "float32"}


@given(arrays("f", st.tuples(st.integers(1, 5), st.just(9)), elements=st.floats(0, 1, width=32)))
def test_stno_sums_to_one(activity):
    masks = stno(activity, 0)
    for each in masks, noisy_mask(masks[None], 1)[0]:
        assert each.min() >= 0
        np.testing.assert_allclose(each.sum(0), 1, atol=1e-5)


def test_masks_and_enrolment_follow_the_turns():
    turns = [Turn(1, 3, "a"), Turn(2, 4, "b"), Turn(50, 85, "a"), Turn(50, 55, "b")]
    (mask,) = stno_of_turns(turns, "a", 0, 3.5)
    assert mask.argmax(0)[[25, 75, 125, 160, 190]].tolist() == [0, 1, 3, 2, 0]
    assert enrolment_start(turns, "a", 100) == 55


@torch.no_grad()
def test_fresh_fddt_passes_the_target_unchanged():
    config = transformers.VoxtralEncoderConfig(**tiny.whisper_style_encoder())
    whisper = built("asr", asr=TINY, settings=EXACT).network.encoder
    for encoder in whisper, transformers.VoxtralEncoder(config).eval():
        before = encoder(features := torch.randn(1, encoder.conv1.in_channels, 3000))
        fddt.attach(encoder, fddt.FRESH)
        target, other = (
            fddt.encode(encoder, features, torch.eye(4)[None, :, [n] * 1500]) for n in (1, 2)
        )
        torch.testing.assert_close(
            target, getattr(before, "last_hidden_state", before), atol=1e-4, rtol=0
        )
        assert not torch.allclose(target, other, atol=1e-2)


def published_dicow(folder, **more):
    """Whisper tiny with the further tensors and settings of a published checkpoint."""
    shutil.copytree(built("asr", asr=TINY).folder, folder)
    config = json.loads((folder / "config.json").read_text()) | fddt.FRESH | more
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "DiCoW"}))
    added = {"lm_head.weight": torch.ones(9, 384), "subsample_conv1.weight": torch.ones(1)}
    for owner in "initial_fddt", *(f"fddts.{n}" for n in range(4)):
        for kind in "silence", "target", "non_target", "overlap":
            added[f"{owner}.{kind}_linear.weight"] = torch.ones(384)
            added[f"{owner}.{kind}_linear.bias"] = torch.zeros(384)
    for layer in range(more.get("scb_layers", 0)):
        sizes = {f"cross_attn.{x}_proj": (384, 384) for x in ("q", "k", "v", "out")}
        for name, size in (sizes | {"ffn.0": (1536, 768), "ffn.3": (384, 1536)}).items():
            added[f"ca_enrolls.{layer}.cae.{name}.weight"] = torch.randn(size) / 50
            added |= (
                {}
                if "k_proj" in name
                else {f"ca_enrolls.{layer}.cae.{name}.bias": torch.zeros(size[0])}
            )
        added[f"ca_enrolls.{layer}.cae.cross_gate.gate"] = torch.full([1], 0.01)
    tensors = load_file(path := folder / "model.safetensors")
    save_file(tensors | {f"model.encoder.{name}": x for name, x in added.items()}, path)
    return folder


@pytest.mark.parametrize("more", [{}, {"use_enrollments": True, "scb_layers": 2}])
def test_dicow_covers_a_long_recording_and_skips_silence(hintt, tmp_path, monkeypatch, more):
    talk = speech(*[1, 3, 6] * 4)
    seconds, windows, inputs = len(talk) / RATE, [], Dicow.inputs
    audio = save(tmp_path / "a.wav", np.concatenate([talk, np.zeros(300 * RATE), speech(0)]))
    lines = f"0 {seconds} <NA> <NA> x", f"{seconds + 300} 4 <NA> <NA> y"
    (turns := tmp_path / "a.rttm").write_text("".join(f"SPEAKER a 1 {line}\n" for line in lines))
    monkeypatch.setattr(Dicow, "inputs", lambda *a: windows.extend(a[1]) or inputs(*a))
    model = f"dicow:{published_dicow(tmp_path / 'model', **more)}"
    hintt("transcribe", audio, "--asr", model, "--diarizer", f"rttm:{turns}", "--out", tmp_path)
    *first, last = rows(tmp_path / "a.json")
    text = " ".join(row["words"] for row in first)
    assert [text.count(word) for word in ("kitchen", "cost", "gate")] == [4, 4, 4]
    assert (last["speaker"], last["language"], last["words"][:12]) == ("y", "en", "Good morning")
    assert last["start_time"] == pytest.approx(seconds + 300, abs=0.6)
    assert len(windows) <= 5 * (1 + bool(more))


def test_fddt_tensors_are_never_dropped(hintt, tmp_path):
    folder = published_dicow(tmp_path / "model", apply_fddt_to_n_layers=2)
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), "--asr"
    assert "16 unexpected (encoder.fddts.2" in hintt(*command, f"dicow:{folder}", status=1).err
    assert "type DiCoW, not whisper" in hintt(*command, f"whisper:{folder}", status=1).err
    assert "stage 4" in hintt(*command, TINY.replace("whisper:", "dicow:"), status=1).err


def assert_only_the_encoders_layers_moved(start, result):
    before, after = (load_file(folder / "model.safetensors") for folder in (start, result))
    for name, tensor in before.items():
        moves = "encoder.layers" in name or "audio_tower.layers" in name
        assert tensor.equal(after[name].cpu()) != moves, name
    assert all("fddt" in name for name in after.keys() - before.keys())


def test_conditioning_whisper_freezes_the_rest(stages):
    asr = {"plugin": "dicow", "model": TINY.split(":")[1]}
    asr["train"] = {"steps": 2, "batch_size": 1, "warmup": 0, "activation_checkpointing": True}
    options = "--train-locales", "en-GB"
    stages("mask train-asr", *options, corpus=MINI, asr=asr, diarizer="rttm:reference", mask=False)
    assert_only_the_encoders_layers_moved(
        built("asr", asr=TINY).folder, trained(stages.work) / "model"
    )


@pytest.fixture(scope="module")
def voxtral(tmp_path_factory):
    return tiny.voxtral(tmp_path_factory.mktemp("voxtral"))


def test_dixtral_prompts_as_voxtrals_processor_does(voxtral):
    model, wave = built("asr", asr=f"dixtral:{voxtral}"), np.tile(speech(3), 12)
    audio = array_audio(wave, RATE)
    example = Example("a", audio, 0, audio.duration, (), find_language("en"), "x")
    prompt = model.prompt(model.sound(example), "en")
    processor = transformers.VoxtralProcessor(
        transformers.WhisperFeatureExtractor(128), model.tokenizer
    )
    expected = processor.apply_transcription_request(
        audio=[example.wave(RATE)], model_id="x", language="en", sampling_rate=RATE, format=["WAV"]
    )
    assert prompt.tokens == expected["input_ids"][0].tolist()
    # The processor rounds the samples to 16 bits on the way.
    assert (prompt.sound["features"] - expected["input_features"]).abs().mean() < 2e-3


def test_dixtral_is_assembled_from_voxtral_and_dicow(hintt, voxtral, tmp_path):
    (donor := tmp_path / "dicow").mkdir()
    encoder = transformers.VoxtralEncoder(
        transformers.VoxtralEncoderConfig(**tiny.whisper_style_encoder())
    )
    fddt.attach(encoder, fddt.FRESH)
    tensors = {f"model.encoder.{n}": torch.randn_like(x) for n, x in encoder.state_dict().items()}
    save_file(tensors, donor / "model.safetensors")
    (donor / "config.json").write_text(json.dumps(fddt.FRESH))
    for whole in False, True:
        settings = EXACT | {"asr.dicow": str(donor), "asr.dicow_encoder": whole}
        found = built("asr", asr=f"dixtral:{voxtral}", settings=settings).network.model.audio_tower
        for name, tensor in found.state_dict().items():
            assert tensor.equal(tensors[f"model.encoder.{name}"]) == (whole or "fddt" in name)
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), "--asr", f"dixtral:{voxtral}"
    assert "has no FDDT tensors" in hintt(*command, status=1).err
    (donor / "config.json").write_text("{}")
    assert (
        "8 unexpected (initial_fddt" in hintt(*command, "--set", f"asr.dicow={donor}", status=1).err
    )


def test_only_the_mask_decides_whose_words_and_answers_come_out(
    hintt, stages, tmp_path, monkeypatch
):
    """A frozen random decoder can say nothing, so this one first learns to obey any sound."""
    start, corpus = tiny.voxtral(tmp_path / "start"), tmp_path / "corpus"
    tiny.teach_to_obey(start, {None: ("low", "high"), "Who?": ("bass", "flute")})
    mixture = (
        np.r_[tiny.tone(250, 20), np.zeros(10 * RATE)]
        + np.r_[np.zeros(10 * RATE), tiny.tone(3000, 20)]
    )
    for split, copies in ("train", 25), ("dev", 1):
        for number in range(copies):
            audio = save(corpus / split / "English/American" / f"MTG_1_{number}.flac", mixture)
            audio.with_suffix(".txt").write_text("0\t20\tO1\tlow\n10\t30\tO2\thigh\n")
    common = {"session_id": "MTG_1", "question": "Who?", "category": "content"}
    asked = [common | {"speaker": s, "answer": a} for s, a in (("O1", "bass"), ("O2", "flute"))]
    (tmp_path / "train_qa_flat.json").write_text(json.dumps(asked))
    train = {"steps": 50, "batch_size": 2, "rate": 3e-3, "fddt_rate": 0.1, "warmup": 3}
    train |= {"questions": tmp_path, "precision": "float32", "mask_noise": False}
    asr = {"plugin": "dixtral", "model": start, "train": train}
    stages("mask train-asr", corpus=corpus, asr=asr, diarizer="rttm:reference", mask=False)
    assert_only_the_encoders_layers_moved(start, result := trained(stages.work) / "model")

    encodings, hear = [], Dixtral.hear_one
    monkeypatch.setattr(Dixtral, "hear_one", lambda *a: encodings.append(1) or hear(*a))
    for first, second in "xy", "yx":
        lines = f"0 20 <NA> <NA> {first}", f"10 20 <NA> <NA> {second}"
        (turns := tmp_path / "t.rttm").write_text(
            "".join(f"SPEAKER MTG_1_0 1 {x}\n" for x in lines)
        )
        system = "--asr", f"dixtral:{result}", "--diarizer", f"rttm:{turns}"
        assert hintt("transcribe", audio, *system).out == (
            f"[00:00:00.0 - 00:00:20.0] {first}: low [approximate]\n"
            f"[00:00:10.0 - 00:00:30.0] {second}: high [approximate]\n"
        )
        encodings.clear()
        out, _ = hintt("ask", audio, "Who?", "Who?", *system, "--speaker", "x")
        assert out == f"x, Who? {'bass' if first == 'x' else 'flute'}\n" * 2
        assert len(encodings) == 1


@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(1, 70)), max_size=9),
    st.text("ab ไ", max_size=30),
)
def test_cutting_and_spreading_lose_nothing(places, text):
    turns = [Turn(start, start + length, "a") for start, length in places]
    spans = list(cut_at_silences(turns, array_audio(np.zeros(9), RATE), 30))
    assert all(0 < end - start <= 30 for start, end in spans)
    for turn in turns:
        heard = sum(max(0, min(turn.end, b) - max(turn.start, a)) for a, b in spans)
        assert heard == pytest.approx(turn.end - turn.start)
    found = list(spread(text, "a", spans or [(0, 1)], "en"))
    assert "".join(segment.text for segment in found).replace(" ", "") == text.replace(" ", "")
