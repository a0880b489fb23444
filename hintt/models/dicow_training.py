"""Teaching Whisper's encoder to follow a mask, with the decoder frozen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from hintt.decode.target import LEAD, speaker_spans
from hintt.diarize.stno import WINDOW, enrolment_start, stno_of_turns
from hintt.models import fddt
from hintt.models.fddt import ConditionedTraining
from hintt.models.whisper_decoding import FRAME
from hintt.models.whisper_network import Network
from hintt.models.whisper_training import WhisperTask, WhisperTraining
from hintt.train.augment import noisy_mask
from hintt.train.task import Example

if TYPE_CHECKING:
    from hintt.models.dicow import Dicow


class DicowTask(WhisperTask):
    model: Dicow

    def __init__(self, model: Dicow, module: Network, settings: ConditionedTraining) -> None:
        recompute = settings.activation_checkpointing
        super().__init__(model, module, WhisperTraining(activation_checkpointing=recompute))
        self.mask_noise, self._groups = settings.mask_noise, fddt.trained_groups(module, settings)
        self._voices: dict[tuple[str, str], Example] = {}

    def groups(self) -> list[dict[str, Any]]:
        return self._groups

    def stretches(self, recording: Example, training: bool) -> Iterator[Example]:
        """The windows that decoding would take, if it wrote the labels."""
        for speaker in speaker_spans(recording.segments):
            if self.model.enrols:
                start = enrolment_start(recording.segments, speaker, recording.end)
                self._voices[recording.id, speaker] = recording.part(start, start + WINDOW)
            reached = window_end = 0.0
            for segment in (s for s in recording.segments if s.speaker == speaker):
                if segment.end > window_end and segment.end - segment.start <= WINDOW - LEAD:
                    start = max(segment.start - LEAD, min(reached, segment.start))
                    window_end = start + WINDOW
                    yield replace(recording.part(start, window_end), speaker=speaker)
                reached = segment.end

    def lesson(self, example: Example) -> tuple[list[int], list[int]]:
        words, answer = self.model.vocabulary, []

        def token(time: float) -> int:
            return words.zero_time + round((max(time, example.start) - example.start) / FRAME)

        for segment in (s for s in example.segments if s.speaker == example.speaker and s.text):
            answer.append(token(segment.start))
            if segment.end > example.end:
                break
            answer += [*self.spelled(segment), token(segment.end)]
        return words.prompt(example.language)[:-1], [*answer, words.end]

    def collate(self, examples: Sequence[Example], seeds: Sequence[int]) -> dict[str, Any]:
        batch: dict[str, Any] = super().collate(examples, seeds)
        masks = []
        for example, seed in zip_longest(examples, seeds):
            mask = stno_of_turns(example.segments, str(example.speaker), example.start, example.end)
            masks.append(noisy_mask(mask, seed) if self.mask_noise and seed is not None else mask)
        batch["masks"], batch["voices"] = torch.from_numpy(np.concatenate(masks)), []
        if self.model.enrols:
            voices = ((self._voices[e.id, str(e.speaker)], str(e.speaker)) for e in examples)
            places = [(v.audio, v.segments, speaker, v.start) for v, speaker in voices]
            batch["voices"] = self.model.inputs(places, torch.device("cpu"))
        return batch

    def encode(self, batch: Mapping[str, Tensor]) -> Tensor:
        return fddt.encode(self.module.encoder, batch["features"], batch["masks"], *batch["voices"])

    def config(self) -> Mapping[str, Any]:
        added = fddt.FRESH if self.model.is_plain else {}
        return dict(self.model.shape) | added | {"model_type": "DiCoW", "ctc_weight": 0}
