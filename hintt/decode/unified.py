"""A transcriber for any model that writes speakers, times and words in one stream of text."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from hintt import store
from hintt.decode.continuation import Answer, Reading, Window, read_all
from hintt.decode.loops import find_loop, has_loop
from hintt.decode.recovery import TEMPERATURES, decode
from hintt.decode.search import Decoding
from hintt.device import halving
from hintt.interfaces import Progress, Recording, Transcriber
from hintt.settings import Options, Precision
from hintt.transcript import Segment, Transcript, speaker_names

_EVENT = re.compile(r"\[[^\[\]]*\]")


class WindowOptions(Options):
    window: Annotated[float, Field(ge=10, le=5400)] = 60
    """Seconds heard at once."""
    overlap: Annotated[float, Field(ge=0)] = 40
    """Seconds of settled speech that the next window starts with."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """Windows decoded at once; by default chosen for the device."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""

    @model_validator(mode="after")
    def _advances(self) -> Self:
        if self.overlap > self.window - 5:
            raise ValueError("the overlap has to be at least 5 s shorter than the window")
        return self


class Unified(Transcriber):
    """A model supplies `begin` and `parse`. Speakers in its segments are numbers from 0."""

    uses_turns = False
    temperatures: ClassVar[Sequence[float]] = TEMPERATURES
    options: WindowOptions
    batch_size: int

    @abstractmethod
    def begin(
        self, windows: Sequence[Window], seeds: Sequence[int], vocabulary: Sequence[str]
    ) -> Decoding: ...

    @staticmethod
    @abstractmethod
    def parse(text: str) -> Answer: ...

    def transcribe(
        self, recordings: Sequence[Recording], vocabulary: tuple[str, ...], progress: Progress
    ) -> list[Transcript]:
        def answer(windows: Sequence[Window]) -> list[Answer]:
            seeds = [store.seed(w.recording.audio.digest, w.start, len(w.prefix)) for w in windows]
            results = decode(
                lambda batch, fresh: self.begin(batch, fresh, vocabulary),
                windows,
                seeds,
                temperatures=self.temperatures,
                loops=self._loops,
            )
            return [self._answer(result.hypotheses[0].text, result.flags) for result in results]

        readings = [Reading(r, self.options.window, self.options.overlap) for r in recordings]
        read_all(readings, halving(answer), self.batch_size, progress)
        return list(map(_transcript, readings))

    def _loops(self, text: str) -> bool:
        """Times that advance would hide a repeated segment from a test of the raw text."""
        return has_loop(text) or has_loop(_words(self.parse(text).segments))

    def _answer(self, text: str, flags: Sequence[str]) -> Answer:
        segments = (answer := self.parse(text)).segments
        if loop := find_loop(_words(segments)):
            ends = accumulate(len(segment.text) + 1 for segment in segments)
            looping = {s.text for s, end in zip(segments, ends, strict=True) if end > loop[0]}
            segments = [*takewhile(lambda segment: segment.text not in looping, segments)]
        if "loop" in flags and segments:
            segments = [*segments[:-1], replace(segments[-1], flags=("loop",))]
        return Answer(segments, answer.closed and not flags)


def _words(segments: Sequence[Segment]) -> str:
    return " ".join(segment.text for segment in segments)


def _transcript(reading: Reading) -> Transcript:
    said = [(s, " ".join(_EVENT.sub(" ", s.text).split())) for s in reading.settled]
    names = speaker_names(segment.speaker for segment, text in said if text)
    language = spoken.code if (spoken := reading.recording.language) else None
    segments = (
        replace(s, speaker=names[s.speaker], text=text, language=language)
        for s, text in said
        if text
    )
    return Transcript(reading.recording.id, tuple(segments), gaps=reading.gaps())
