"""Diarization without a segmentation network: find speech, embed it, and cluster it."""

from typing import Annotated

from pydantic import Field

from hintt.diarize.cells import Cells, cell_turns, embed_cells, speech_regions
from hintt.diarize.counting import find_speakers
from hintt.diarize.turns import join_turns
from hintt.interfaces import Audio, Diarizer, Embedder, Recording, Thresholds
from hintt.models import silero
from hintt.settings import Options
from hintt.transcript import Turn

type Fraction = Annotated[float, Field(gt=0, lt=1)]
type Amount = Annotated[float, Field(ge=0, le=10)]


class VadClusterOptions(Options):
    onset: Fraction = 0.5
    """Speech must somewhere pass this probability."""
    offset: Fraction = 0.2
    """It lasts while the probability stays above this."""
    pad: Amount = 0.1
    """Seconds added on each side of speech."""
    gap: Amount = 0.8
    """A speaker's pauses up to this many seconds stay within the turn."""
    window: Annotated[float, Field(ge=0.2, le=10)] = 1.6
    """Seconds of speech for each speaker vector."""
    step: Annotated[float, Field(ge=0.2, le=10)] = 0.4
    """Seconds between speaker vectors."""
    floor: Annotated[float, Field(gt=0)] | None = None
    """Replaces the embedder's threshold for long groups; higher finds fewer speakers."""
    noise: Amount | None = None
    """Replaces the embedder's further allowance for short groups."""


class VadCluster(Diarizer):
    """Silero VAD, then clustering with any embedder. One speaker at a time."""

    Options = VadClusterOptions
    needs = ("embedder",)

    def __init__(self, options: VadClusterOptions, embedder: Embedder) -> None:
        self.options, self.embedder = options, embedder

    def diarize(self, recording: Recording) -> list[Turn]:
        options, own = self.options, self.embedder.thresholds
        if (cells := self.cells(recording.audio)) is None:
            return []
        noise = own.noise if options.noise is None else options.noise
        thresholds = Thresholds(options.floor or own.floor, noise)
        labels = find_speakers(cells, thresholds, recording.speakers).tolist()
        return join_turns(
            cell_turns(cells, labels, recording.audio, options.pad), options.gap + 1e-6
        )

    def cells(self, audio: Audio) -> Cells | None:
        options, chances = self.options, silero.speech_probabilities(audio)
        if regions := speech_regions(chances, silero.FRAME, options.onset, options.offset):
            return embed_cells(regions, audio, self.embedder, options.window, options.step)
        return None
