"""What a plugin is given and what it must offer. docs/plugins.md has a worked example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from hintt.language import Language
from hintt.settings import Options, Speakers
from hintt.transcript import Hypothesis, Transcript, Turn, Word

type Floats = NDArray[np.float32]
type Progress = Callable[[float], object]
"""Told how many more seconds of audio are finished."""


class Audio(Protocol):
    """One channel of sound, read piece by piece."""

    @property
    def duration(self) -> float:
        """Seconds, from the decoded samples."""

    @property
    def estimated_duration(self) -> float:
        """Seconds, from the header: quick, and sometimes wrong."""

    @property
    def digest(self) -> str:
        """Equal for equal content."""

    def read(self, start: float, end: float, rate: int) -> Floats:
        """The samples between two times, with zeros outside the recording."""

    def close(self) -> None:
        """Free what reading took. Reading again is allowed."""


@dataclass(frozen=True, slots=True)
class Recording:
    id: str
    audio: Audio
    language: Language | None = None
    speakers: Speakers = field(default_factory=Speakers)
    locale: str | None = None
    source: str = ""
    """Where it came from, for messages."""
    turns: tuple[Turn, ...] = ()
    """Filled in by the diarizer for the steps after it."""
    mixture: tuple[Language, ...] = ()
    """In place of `language`: each turn is in one of these."""


@dataclass(frozen=True, slots=True)
class Clip:
    """Speech that a recognizer takes in one go."""

    wave: Floats
    language: Language
    seed: int = 0
    vocabulary: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Recognition:
    hypotheses: tuple[Hypothesis, ...]
    """Best first; never empty."""
    words: tuple[Word, ...] = ()
    """Of the best hypothesis, timed from the start of the clip."""
    flags: tuple[str, ...] = ()


class Plugin(Protocol):
    """Built as `Plugin(options, **needs)`. Keep that quick: load weights on first use."""

    Options: ClassVar[type[Options]] = Options
    needs: ClassVar[tuple[str, ...]] = ()
    """Any of `device`, `store`, `embedder` and `recognizers`."""
    files: ClassVar[tuple[str, ...]] = ()
    """Patterns of a model's files. If given, `options.model` arrives as a local path."""


@dataclass(frozen=True, slots=True)
class Thresholds:
    """How far apart two groups of one speaker's unit vectors may lie.

    For groups of `a` and `b` seconds, a squared distance between their mean directions above
    `floor + noise * (1/a + 1/b)` counts as evidence of two speakers.
    """

    floor: float
    noise: float
    linkage: float | None = None
    """Where agglomerative clustering stops, if a diarizer's own distance does not suit."""


class Embedder(Plugin, Protocol):
    rate: int
    shortest: float
    """The fewest seconds that give a vector."""
    thresholds: Thresholds
    kind: str = ""
    """Its architecture, for diarizers with parts that were made for one embedder."""

    def embed(self, waves: Floats, masks: Floats | None = None) -> Floats:
        """Waves (B, N) and masks (B, S, T) give vectors (B, S, D); without masks, S is 1.

        A mask's T frames span the wave evenly. A mask with too little in it gives NaN.
        """


class Diarizer(Plugin, Protocol):
    def diarize(self, recording: Recording) -> Sequence[Turn]: ...


class Recognizer(Plugin, Protocol):
    rate: int
    longest: float
    """The most seconds in a clip."""
    batch_size: int
    packs: bool
    """It pays for `longest` seconds whatever the clip, times words, and gives one hypothesis."""

    def detect_language(self, wave: Floats) -> Mapping[str, float]:
        """The probability of each language code."""

    def recognize(self, clips: Sequence[Clip]) -> Sequence[Recognition]: ...


class Transcriber(Plugin, Protocol):
    uses_turns: ClassVar[bool]

    def transcribe(
        self, recordings: Sequence[Recording], vocabulary: tuple[str, ...], progress: Progress
    ) -> Sequence[Transcript]: ...


class Llm(Plugin, Protocol):
    parallel: int
    """How many requests may be under way at once."""

    def reply(
        self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any], max_tokens: int
    ) -> str:
        """Answer a chat, following a JSON schema if able. Raises `HinttError` on failure."""
