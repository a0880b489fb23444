"""Fine-tuning the segmenter with the permutation-invariant powerset loss."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import ConfigDict, Field
from torch import Tensor
from torch.nn import functional

from hintt.diarize.windows import FIRST_FRAME, FRAME
from hintt.models import wavlm
from hintt.models.diarizen_files import Layout
from hintt.models.pyannote import import_pyannote
from hintt.models.segmenter import Architecture, Segmenter
from hintt.train.task import Example, Task, Training

_RATE = 16000
_EXTRACTOR_GRADIENT = 0.1


class Scratch(Architecture):
    model_config = ConfigDict(extra="forbid")

    def sizes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True) | {"wavlm_src": self.wavlm_src}


class SegmenterTraining(Training):
    epochs: Annotated[int, Field(ge=1)] = 30
    rate: Annotated[float, Field(gt=0)] = 1e-4
    wavlm_rate: Annotated[float, Field(gt=0)] = 1e-5
    batch_size: Annotated[int, Field(ge=1)] = 16
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Annotated[float, Field(ge=0)] = 0
    clip: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    patience: Annotated[int, Field(ge=1)] | None = 5
    average: Annotated[int, Field(ge=1)] = 3
    chunk: Annotated[float, Field(ge=1, le=600)] = 64
    shift: Annotated[float, Field(ge=0.1)] = 48
    scratch: Scratch | None = None
    """Start from random weights, with these `[model.args]`."""


class SegmenterTask(Task):
    module: Segmenter

    def __init__(self, layout: Layout, settings: SegmenterTraining) -> None:
        self.layout, self.settings = layout, settings
        self.module = Segmenter(layout.args, layout.shape) if settings.scratch else layout.load()
        self.module.wavlm_model.recompute = settings.activation_checkpointing
        if not settings.scratch:
            self.module.wavlm_model.feature_extractor.register_forward_hook(_damp_gradient)
        self.slots, self.at_once = (
            layout.args.max_speakers_per_chunk,
            layout.args.max_speakers_per_frame,
        )
        self._powerset = import_pyannote("utils.powerset").Powerset(self.slots, self.at_once)
        self._permute = import_pyannote("utils.permutation").permutate

    def examples(self, recording: Example, training: bool) -> Iterator[Example]:
        """A recording shorter than a chunk is padded with silence."""
        chunk = self.settings.chunk
        shift = self.settings.shift if training else chunk
        for start in np.arange(0, max(recording.end - chunk, 0) + 1e-6, shift).tolist():
            yield recording.part(start, start + chunk)

    def collate(self, examples: Sequence[Example], seeds: Sequence[int]) -> dict[str, Tensor]:
        waves = np.stack([example.wave(_RATE) for example in examples])
        frames = (waves.shape[1] - wavlm.FIELD) // wavlm.HOP + 1
        labels = np.stack([self._activity(example, frames) for example in examples])
        return {"waves": torch.from_numpy(waves), "labels": torch.from_numpy(labels)}

    def _activity(self, example: Example, frames: int) -> np.ndarray:
        tracks = {segment.speaker: np.zeros(frames, np.float32) for segment in example.segments}
        for segment in example.segments:
            times = segment.start, segment.end
            first, last = (round((time - example.start - FIRST_FRAME) / FRAME) for time in times)
            tracks[segment.speaker][max(first, 0) : max(last + 1, 0)] = 1
        talkative = sorted(tracks.values(), key=lambda track: -track.sum())
        return np.stack([*talkative, *[np.zeros(frames, np.float32)] * self.slots][: self.slots], 1)

    @torch.no_grad()
    def classes(self, scores: Tensor, activity: Tensor) -> Tensor:
        """The labels, with their speakers in the order that suits the prediction best."""
        with torch.autocast(scores.device.type, enabled=False):
            powerset = self._powerset.to(scores.device)
            target, _ = self._permute(powerset.to_multilabel(scores), activity)
            return powerset.to_powerset(target.float()).argmax(-1)

    def loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        scores = self.module(batch["waves"])
        classes = self.classes(scores, batch["labels"])
        return functional.nll_loss(scores.mT, classes, reduction="sum") * self.slots

    def groups(self) -> list[dict[str, Any]]:
        front = {*self.module.wavlm_model.parameters()}
        trained = [weight for weight in self.module.parameters() if weight.requires_grad]
        return [
            {"params": [w for w in trained if w not in front]},
            {"params": [w for w in trained if w in front], "lr": self.settings.wavlm_rate},
        ]

    def save(self, folder: Path) -> None:
        self.layout.write(folder, self.module, self.settings.chunk)


def _damp_gradient(module: object, inputs: object, features: Tensor) -> None:
    if features.requires_grad:
        features.register_hook(lambda gradient: gradient * _EXTRACTOR_GRADIENT)
