"""OpenAI's Whisper, from any checkpoint in transformers' layout."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hintt import hub
from hintt.decode.recovery import SearchOptions, recognize
from hintt.device import pick_dtype
from hintt.errors import HinttError
from hintt.interfaces import Clip, Floats, Recognition, Recognizer
from hintt.models import mel
from hintt.models.checkpoints import TRANSFORMERS_FILES, load_strictly, read_safetensors
from hintt.models.layers import pack_linears
from hintt.models.whisper_decoding import Vocabulary, WhisperDecoding
from hintt.models.whisper_network import Network


class WhisperOptions(SearchOptions):
    model: str = "openai/whisper-small"
    """A hub id or a folder."""


class Whisper(Recognizer):
    """Whisper, in 99 languages, with word times."""

    Options = WhisperOptions
    needs = ("device",)
    files = TRANSFORMERS_FILES
    rate = mel.RATE
    longest = 30.0

    def __init__(self, options: WhisperOptions, device: torch.device) -> None:
        self.options, self.device, self.folder = options, device, Path(options.model)
        self.dtype = pick_dtype(device, options.precision)
        self.packs = options.beam == 1
        self.shape = hub.read_json(self.folder, "config.json")
        if (kind := self.shape.get("model_type")) != "whisper":
            raise HinttError(f"{self.folder} holds a model of type {kind}, not whisper")
        self.batch_size = options.batch_size or (12 if device.type == "cpu" else 32)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.folder)

    @cached_property
    def network(self) -> Network:
        tensors = read_safetensors(self.folder, self.device, self.dtype)
        tensors = {name.removeprefix("model."): tensors.pop(name) for name in list(tensors)}
        if (tied := tensors.get("decoder.embed_tokens.weight")) is not None:
            tensors.setdefault("proj_out.weight", tied)
        network = load_strictly(lambda: Network(self.shape), tensors, self.folder)
        tensors.clear()
        pack_linears(network)
        return network

    def features(self, waves: Sequence[Floats]) -> Tensor:
        """Log-mel features (B, bins, 3000), as transformers computes them."""
        padded = np.stack([np.pad(w, (0, max(0, 480_000 - len(w))))[:480_000] for w in waves])
        power = mel.mel_power(torch.from_numpy(padded).to(self.device), self.shape["num_mel_bins"])
        logs = power.mT.clamp_min(1e-10).log10()
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def _encode(self, waves: Sequence[Floats]) -> Tensor:
        # One window at a time stays within a processor's cache.
        batches = [[wave] for wave in waves] if self.device.type == "cpu" else [waves]
        return torch.cat([self.network.encoder(self.features(b).to(self.dtype)) for b in batches])

    @torch.inference_mode()
    def detect_language(self, wave: Floats) -> dict[str, float]:
        if not (languages := self.vocabulary.languages):
            return {"en": 1}
        caches = self.network.decoder.listen(self._encode([wave]), 1)
        start = torch.tensor([[self.vocabulary.start]], device=self.device)
        states, _ = self.network.decoder(start, slice(1), caches, 0, None)
        chances = self.network.proj_out(states)[0, 0, list(languages.values())].float().softmax(0)
        return dict(zip(languages, chances.tolist(), strict=True))

    @torch.inference_mode()
    def recognize(self, clips: Sequence[Clip]) -> list[Recognition]:
        return recognize(self.begin, clips, self.options.beam)

    def begin(self, clips: Sequence[Clip]) -> WhisperDecoding:
        prompts = [self.vocabulary.prompt(clip.language, clip.vocabulary) for clip in clips]
        encoded = self._encode([clip.wave for clip in clips])
        seconds = [len(clip.wave) / self.rate for clip in clips]
        return WhisperDecoding(self.network, self.vocabulary, encoded, prompts, seconds)
