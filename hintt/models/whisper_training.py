"""Fine-tuning Whisper. The result is a folder in transformers' layout."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from hintt.models import mel
from hintt.models.whisper_network import Network
from hintt.train.augment import spec_augment
from hintt.train.speech import RecognizerTraining, add_lora, merged_state, padded, utterances
from hintt.train.task import IGNORED, Example, Task
from hintt.transcript import Segment

if TYPE_CHECKING:
    from hintt.models.whisper import WhisperModel

log = logging.getLogger(__name__)


class WhisperTraining(RecognizerTraining):
    pack: bool = True
    """Fill each utterance's window with those that follow it, as greedy decoding does."""


class WhisperTask(Task):
    module: Network

    def __init__(self, model: WhisperModel, module: Network, settings: WhisperTraining) -> None:
        self.model, self.module, self.settings = model, module, settings
        self.room = model.shape["max_target_positions"]
        self._encode = lru_cache(256)(model.vocabulary.encode)  # Packed windows overlap.
        module.recompute(settings.activation_checkpointing)
        add_lora(module, settings.lora, r".*layers.*\.(q|k|v|out)_proj")

    def examples(self, recording: Example, training: bool) -> Iterator[Example]:
        for example in self.stretches(recording, training):
            if self._fits(example):
                yield example
            else:
                log.warning("left out: an example of more than %d tokens", self.room)

    def stretches(self, recording: Example, training: bool) -> Iterator[Example]:
        alone = list(utterances(recording, self.model.longest))
        for place, example in enumerate(alone):
            for following in range(place + 1, len(alone) if self.settings.pack else 0):
                end, (segment,) = max(example.end, alone[following].end), alone[following].segments
                longer = replace(example, end=end, segments=(*example.segments, segment))
                if end - example.start > self.model.longest or not self._fits(longer):
                    break
                example = longer
            yield example

    def _fits(self, example: Example) -> bool:
        return sum(map(len, self.lesson(example))) <= self.room

    def spelled(self, segment: Segment) -> list[int]:
        """Whisper has hardly any tokens for whole sentences in capitals, as some corpora have."""
        shouted = segment.text.isupper() and " " in segment.text
        return self._encode(segment.text.capitalize() if shouted else segment.text)

    def lesson(self, example: Example) -> tuple[list[int], list[int]]:
        """The prompt, and the tokens to learn after it."""
        words = self.model.vocabulary
        said = (token for segment in example.segments for token in self.spelled(segment))
        return words.prompt(example.language), [*said, words.end]

    def collate(self, examples: Sequence[Example], seeds: Sequence[int]) -> dict[str, Tensor]:
        waves = [example.wave(mel.RATE) for example in examples]
        features = self.model.features(waves, torch.device("cpu"))
        if self.settings.spec_augment:
            for each, wave, seed in zip(features, waves, seeds, strict=False):
                spec_augment(each, len(wave) // mel.HOP, seed)
        lessons = list(map(self.lesson, examples))
        return {
            "features": features,
            "tokens": padded([[*prompt, *answer[:-1]] for prompt, answer in lessons], 0),
            "labels": padded([[IGNORED] * (len(p) - 1) + answer for p, answer in lessons], IGNORED),
        }

    def encode(self, batch: Mapping[str, Tensor]) -> Tensor:
        return self.module.encoder(batch["features"])

    def loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        states = self.module.decoder.follow(batch["tokens"], self.encode(batch))
        scored = batch["labels"] != IGNORED
        logits = self.module.proj_out(states[scored]).float()
        return functional.cross_entropy(logits, batch["labels"][scored], reduction="sum")

    def config(self) -> Mapping[str, Any]:
        return self.model.shape

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for file in self.model.folder.glob("*.json"):
            if not file.name.endswith(".index.json"):
                shutil.copyfile(file, folder / file.name)
        config = {k: v for k, v in self.config().items() if k not in ("torch_dtype", "auto_map")}
        (folder / "config.json").write_text(json.dumps(config | {"dtype": "float32"}, indent=1))
        state = merged_state(self.module)
        output = state.pop("proj_out.weight")
        tensors = {f"model.{name}": tensor.contiguous() for name, tensor in state.items()}
        if self.module.proj_out.weight is not self.module.decoder.embed_tokens.weight:
            tensors["proj_out.weight"] = output
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
