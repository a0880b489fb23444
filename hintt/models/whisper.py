"""OpenAI's Whisper, from any checkpoint in transformers' layout."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hintt import hub
from hintt.decode.recovery import SearchOptions, recognize
from hintt.device import batch_size, has_avx2, pick_dtype
from hintt.errors import HinttError
from hintt.interfaces import Clip, Floats, Recognition, Recognizer
from hintt.models import mel
from hintt.models.checkpoints import TRANSFORMERS_FILES, load_strictly, read_safetensors
from hintt.models.whisper_decoding import Vocabulary, WhisperDecoding
from hintt.models.whisper_memory import frame_bytes
from hintt.models.whisper_network import Network
from hintt.models.whisper_training import WhisperTask, WhisperTraining
from hintt.settings import Precision

_SAMPLES = 480_000
_USUAL_TOKENS = 150


class WhisperModel:
    """A checkpoint, and what every plugin that is built on Whisper does with one."""

    rate = mel.RATE
    longest = 30.0

    def __init__(self, model: str, device: torch.device, precision: Precision, *types: str) -> None:
        self.device, self.folder = device, Path(model)
        self.dtype = pick_dtype(device, precision)
        self.int8 = precision == "auto" and self.dtype == torch.float32 and has_avx2(device)
        self.shape = hub.read_json(self.folder, "config.json")
        if (kind := self.shape.get("model_type")) not in types:
            raise HinttError(f"{self.folder} holds a model of type {kind}, not {types[0]}")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.folder)

    def check(self) -> None:
        _ = self.vocabulary

    def load(
        self,
        build: Callable[[], Network],
        device: torch.device,
        dtype: torch.dtype,
        unused: str = "",
    ) -> Network:
        tensors = read_safetensors(
            self.folder, device, dtype, lambda n: not re.match(unused or "$", n)
        )
        tensors = {name.removeprefix("model."): tensors.pop(name) for name in list(tensors)}
        tied = "proj_out.weight" not in tensors and "decoder.embed_tokens.weight" in tensors
        if tied:
            tensors["proj_out.weight"] = tensors["decoder.embed_tokens.weight"]
        network = load_strictly(build, tensors, self.folder)
        if tied:
            network.proj_out.weight = network.decoder.embed_tokens.weight
        return network

    def load_for_search(self, build: Callable[[], Network], unused: str = "") -> Network:
        read_as = torch.float16 if self.int8 else self.dtype  # That halves the peak of memory.
        return self.load(build, self.device, read_as, unused).for_search(self.int8)

    def features(self, waves: Sequence[Floats], device: torch.device | None = None) -> Tensor:
        """(B, bins, 3000)."""
        padded = (np.pad(w, (0, max(0, _SAMPLES - len(w))))[None, :_SAMPLES] for w in waves)
        samples = (torch.from_numpy(wave).to(device or self.device) for wave in padded)
        return torch.cat([mel.log_mel(wave, self.shape["num_mel_bins"]) for wave in samples])

    def in_parts(self, encode: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """On a processor, one window at a time stays within the cache."""
        parts = (x.split(1 if x.is_cpu else len(x)) for x in inputs)
        return torch.cat([encode(*(x.to(self.dtype) for x in p)) for p in zip(*parts, strict=True)])

    def languages(self, network: Network, encoded: Tensor) -> dict[str, float]:
        if not (languages := self.vocabulary.languages):
            return {"en": 1}
        start = torch.tensor([[self.vocabulary.start]], device=self.device)
        logits = network.proj_out(network.decoder.follow(start, encoded))
        chances = logits[0, 0, list(languages.values())].float().softmax(0)
        return dict(zip(languages, chances.tolist(), strict=True))

    def rows(self, beam: int) -> int:
        """How many windows to decode at once."""
        layers, frames = self.shape["decoder_layers"], self.shape["max_source_positions"]
        heard = frames * frame_bytes(self.device, self.dtype, self.int8, beam, layers)
        said = 2 * layers * beam * _USUAL_TOKENS * self.dtype.itemsize
        return batch_size(self.device, (heard + said) * self.shape["d_model"])


class WhisperOptions(SearchOptions):
    model: str = "openai/whisper-small"
    """A hub id or a folder."""


class Whisper(WhisperModel, Recognizer):
    """Whisper, in 99 languages, with word times."""

    Options = WhisperOptions
    Training = WhisperTraining
    needs = ("device",)
    files = TRANSFORMERS_FILES

    def __init__(self, options: WhisperOptions, device: torch.device) -> None:
        super().__init__(options.model, device, options.precision, "whisper")
        self.options, self.packs = options, options.beam == 1
        self.batch_size = options.batch_size or self.rows(options.beam)

    @cached_property
    def network(self) -> Network:
        return self.load_for_search(lambda: Network(self.shape))

    def task(self, settings: WhisperTraining) -> WhisperTask:
        network = self.load(lambda: Network(self.shape), torch.device("cpu"), torch.float32)
        return WhisperTask(self, network, settings)

    def _encode(self, waves: Sequence[Floats]) -> Tensor:
        return self.in_parts(self.network.encoder, self.features(waves))

    @torch.inference_mode()
    def detect_language(self, wave: Floats) -> dict[str, float]:
        return self.languages(self.network, self._encode([wave]))

    @torch.inference_mode()
    def recognize(self, clips: Sequence[Clip]) -> list[Recognition]:
        return recognize(self.begin, clips, self.options.beam)

    def begin(self, clips: Sequence[Clip]) -> WhisperDecoding:
        prompts = [self.vocabulary.prompt(clip.language, clip.vocabulary) for clip in clips]
        encoded = self._encode([clip.wave for clip in clips])
        seconds = [len(clip.wave) / self.rate for clip in clips]
        return WhisperDecoding(self.network, self.vocabulary, encoded, prompts, seconds)
