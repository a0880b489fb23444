"""Our Whisper and our search, with transformers as the oracle."""

import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import GenerationMixin, WhisperForConditionalGeneration, WhisperProcessor

import hintt as api
from hintt.decode.search import search
from hintt.device import has_avx2
from hintt.interfaces import Clip
from hintt.language import find_language
from hintt.models.linear import Half, Int8
from hintt.models.whisper_training import WhisperTraining
from hintt.train.task import Example
from hintt.transcript import Segment
from tests.helpers import RATE, SAMPLE, TINY, speech

ENGLISH = find_language("en")


@pytest.fixture(scope="module")
def whisper():
    system = api.load(asr=TINY, device="cpu", settings={"asr.precision": "float32"})
    return system.part(system.config.asr, "recognizers").plugin


@pytest.mark.parametrize("width", [1, 5])
@torch.inference_mode()
def test_search_equals_transformers(whisper, width):
    waves = [speech(3), speech(0, 1), speech(4)[:20000]]
    found = search(whisper.begin([Clip(wave, ENGLISH) for wave in waves]), width)

    model = WhisperForConditionalGeneration.from_pretrained(whisper.folder)
    processor = WhisperProcessor.from_pretrained(whisper.folder)
    features = processor(waves, sampling_rate=RATE, return_tensors="pt").input_features
    torch.testing.assert_close(whisper.features(waves), features, atol=1e-3, rtol=0)
    words = whisper.vocabulary
    expected = GenerationMixin.generate(
        model,
        features,
        decoder_input_ids=torch.tensor([words.prompt(ENGLISH)] * 3),
        num_beams=width,
        num_return_sequences=width,
        suppress_tokens=[*words.banned, *range(words.end + 1, model.config.vocab_size)],
        return_dict_in_generate=True,
        output_scores=True,
    )
    beams = [beam for row in found for beam in row[:width]]
    texts = processor.batch_decode(expected.sequences, skip_special_tokens=True)
    assert [words.text(beam.tokens) for beam in beams] == [text.strip() for text in texts]
    if width > 1:
        scores = expected.sequences_scores.tolist()
        assert [beam.score for beam in beams] == pytest.approx(scores, abs=1e-3)


@torch.inference_mode()
def test_this_machines_precision_stays_near_float32(whisper):
    system = api.load(asr=TINY, device="cpu")
    quick = system.part(system.config.asr, "recognizers").plugin
    clips = [Clip(wave, ENGLISH) for wave in (speech(3), speech(0, 1))]
    exact, near = (model.recognize(clips) for model in (whisper, quick))
    for (one,), (other,) in zip(*([x.hypotheses for x in y] for y in (exact, near)), strict=True):
        assert re.findall(r"\w+", one.text.lower()) == re.findall(r"\w+", other.text.lower())
        assert one.log_probability == pytest.approx(other.log_probability, abs=1)


@pytest.mark.skipif(not has_avx2(torch.device("cpu")), reason="int8 is used on x86 only")
@pytest.mark.parametrize(("layer", "allowed"), [(Int8, 0.04), (Half, 0.001)])
@torch.inference_mode()
def test_quick_products(layer, allowed):
    torch.manual_seed(0)
    plain, x = torch.nn.Linear(192, 50), torch.randn(2, 9, 192) * torch.logspace(-3, 3, 9)[:, None]
    x[0, 0] = 0
    errors = (layer(plain)(x) - plain(x)).norm(dim=-1) / plain(x).norm(dim=-1)
    assert errors.max() < allowed


@pytest.mark.parametrize(("pack", "held"), [(True, [2, 2, 1, 1, 1]), (False, [1] * 5)])
def test_training_windows_fit_in_time_and_in_tokens(whisper, pack, held):
    spans = (0, 9, "a"), (10, 20, "b"), (21, 31, "c"), (60, 65, "d " * 300), (66, 70, "e " * 300)
    segments = tuple(Segment("O1", *span) for span in spans)
    task = whisper.task(WhisperTraining(pack=pack))
    found = list(task.examples(Example("a", None, 0, 80, segments, ENGLISH), True))
    assert [len(example.segments) for example in found] == held
    for example, first in zip(found, segments, strict=True):
        assert (example.start, example.end) == (first.start, example.segments[-1].end)
    assert whisper.vocabulary.text(task.lesson(found[0])[1]) == ("a b" if pack else "a")


def test_a_damaged_checkpoint_is_refused(hintt, whisper, tmp_path):
    folder = shutil.copytree(whisper.folder, tmp_path / "model")
    command = "transcribe", SAMPLE, "--asr", f"whisper:{folder}"
    tensors = load_file(folder / "model.safetensors")
    del tensors["model.encoder.conv1.bias"]
    save_file(tensors, folder / "model.safetensors")
    assert "1 missing (encoder.conv1.bias)" in hintt(*command, status=1).err
    shutil.copy(whisper.folder / "model.safetensors", folder)
    (folder / "tokenizer.json").unlink()
    assert "tokenizer.json is missing" in hintt(*command, status=1).err
