"""DiCoW: Whisper that hears one speaker at a time, even through overlapped speech."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from hintt import store
from hintt.decode.loops import has_loop
from hintt.decode.recovery import decode
from hintt.decode.target import TIME, Stream, speaker_spans
from hintt.device import halving
from hintt.diarize.stno import WINDOW, enrolment_start, stno_of_turns
from hintt.errors import HinttError
from hintt.interfaces import Audio, Progress, Recording, Transcriber
from hintt.language import find_language
from hintt.models import fddt
from hintt.models.checkpoints import TRANSFORMERS_FILES
from hintt.models.dicow_training import DicowTask
from hintt.models.fddt import ConditionedTraining
from hintt.models.whisper import WhisperModel
from hintt.models.whisper_network import Network
from hintt.models.whisper_timed import TimedDecoding
from hintt.settings import Options, Precision
from hintt.transcript import Segment, Transcript, Turn

type Turns = Sequence[Turn | Segment]


class DicowOptions(Options):
    model: str = "BUT-FIT/DiCoW_v3_3"
    """A DiCoW or SE-DiCoW checkpoint, or a plain Whisper for stage 4 to start from."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """Windows decoded at once; by default chosen for the device."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


class Dicow(WhisperModel, Transcriber):
    """Whisper conditioned on the diarizer's turns, for overlapped speech."""

    Options = DicowOptions
    Training = ConditionedTraining
    needs = ("device",)
    files = TRANSFORMERS_FILES
    uses_turns = True

    def __init__(self, options: DicowOptions, device: torch.device) -> None:
        super().__init__(options.model, device, options.precision, "DiCoW", "whisper")
        self.batch_size = options.batch_size or self.rows(1)
        self.is_plain = self.shape["model_type"] == "whisper"
        self.enrols = bool(self.shape.get("use_enrollments"))

    def _build(self) -> Network:
        network = Network(self.shape)
        if not self.is_plain:
            fddt.attach(network.encoder, self.shape)
        return network

    @cached_property
    def network(self) -> Network:
        if self.is_plain:
            raise HinttError(f"{self.folder} is a plain Whisper; stage 4 can condition it")
        return self.load_for_search(self._build, fddt.CTC_NAMES)

    def task(self, settings: ConditionedTraining) -> DicowTask:
        network = self.load(self._build, torch.device("cpu"), torch.float32, fddt.CTC_NAMES)
        if self.is_plain:
            fddt.attach(network.encoder, fddt.FRESH)
        return DicowTask(self, network, settings)

    def inputs(
        self, places: Sequence[tuple[Audio, Turns, str, float]], device: torch.device
    ) -> list[Tensor]:
        """Features and masks of the windows that start at these places."""
        waves = [audio.read(start, start + WINDOW, self.rate) for audio, _, _, start in places]
        masks = [
            stno_of_turns(turns, who, start, start + WINDOW) for _, turns, who, start in places
        ]
        return [self.features(waves, device), torch.from_numpy(np.concatenate(masks)).to(device)]

    def _encode(self, streams: Sequence[Stream], voices: Mapping[int, float]) -> Tensor:
        people = [(s.recording.audio, s.recording.turns, s.speaker) for s in streams]
        starts = [[s.start for s in streams], [voices.get(id(s), 0) for s in streams]]
        inputs = [
            tensor
            for times in starts[: 1 + self.enrols]
            for tensor in self.inputs(
                [(*p, t) for p, t in zip(people, times, strict=True)], self.device
            )
        ]
        return self.in_parts(lambda *x: fddt.encode(self.network.encoder, *x), *inputs)

    @torch.inference_mode()
    def transcribe(
        self, recordings: Sequence[Recording], vocabulary: tuple[str, ...], progress: Progress
    ) -> list[Transcript]:
        streams = [[Stream(r, *own) for own in speaker_spans(r.turns).items()] for r in recordings]
        pending = [stream for own in streams for stream in own if stream.move_to(0)]
        voices = {
            id(s): enrolment_start(s.recording.turns, s.speaker, s.recording.audio.duration)
            for s in pending
            if self.enrols
        }
        for own in (own for own in streams if own and not own[0].recording.language):
            talker = max(own, key=lambda stream: sum(b - a for a, b in stream.spans))
            chances = self.languages(self.network, self._encode([talker], voices))
            language = find_language(max(chances, key=chances.__getitem__))
            for stream in own:
                stream.recording = replace(stream.recording, language=language)

        def begin(batch: list[Stream], _: list[int]) -> TimedDecoding:
            languages = (s.recording.language for s in batch if s.recording.language)
            prompts = [self.vocabulary.prompt(x, vocabulary)[:-1] for x in languages]
            encoded = self._encode(batch, voices)
            return TimedDecoding(self.network, self.vocabulary, encoded, prompts, [])

        def advance(batch: Sequence[Stream]) -> list[bool]:
            seeds = [store.seed(s.recording.audio.digest, s.speaker, s.start) for s in batch]
            results = decode(begin, batch, seeds, loops=lambda text: has_loop(TIME.sub(" ", text)))
            return [
                s.take(r.hypotheses[0].text, r.flags) for s, r in zip(batch, results, strict=True)
            ]

        share = len(recordings) / max(len(pending), 1)
        while pending:
            batches, pending = batched(pending, self.batch_size, strict=False), []
            for batch in batches:
                pending += [
                    s for s, more in zip(batch, halving(advance)(batch), strict=True) if more
                ]
                progress(len(batch) * WINDOW * share)
        return [
            Transcript(
                r.id, tuple(sorted((x for s in own for x in s.segments), key=lambda x: x.start))
            )
            for r, own in zip(recordings, streams, strict=True)
        ]
