"""Diarization without a segmentation network: find speech, embed it, and cluster it."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from hintt import hub, store
from hintt.diarize.cells import Cells, cell_turns, confusion, embed_cells, speech_regions
from hintt.diarize.counting import find_speakers
from hintt.diarize.fitting import covered, descend
from hintt.diarize.turns import join_turns
from hintt.interfaces import Audio, Diarizer, Embedder, Floats, Recording, Thresholds
from hintt.models import silero
from hintt.settings import Options, Settings, Speakers
from hintt.train.task import Example
from hintt.transcript import Turn

log = logging.getLogger(__name__)

type Fraction = Annotated[float, Field(gt=0, lt=1)]
type Amount = Annotated[float, Field(ge=0, le=10)]

_FITTED = "thresholds.json"
_DETECTION = {
    "offset": (0.05, 0.1, 0.2, 0.35, 0.5),
    "onset": (0.3, 0.5, 0.7),
    "pad": (0, 0.05, 0.1, 0.15, 0.2, 0.3),
    "gap": (0, 0.2, 0.4, 0.6, 0.8, 1.2),
}


class VadClusterOptions(Options):
    model: str | None = None
    """A folder from stage 3, whose thresholds replace the defaults below."""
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


class Fitting(Settings):
    hours: Annotated[float, Field(gt=0)] = 3
    """About how much of the training set to use, taken evenly from all of it."""


class VadCluster(Diarizer):
    """Silero VAD, then clustering with any embedder. One speaker at a time."""

    Options = VadClusterOptions
    Training = Fitting
    needs = ("embedder",)
    files = (_FITTED,)

    def __init__(self, options: VadClusterOptions, embedder: Embedder) -> None:
        self.given = options.model_dump(exclude_unset=True, exclude={"model"})
        fitted = hub.read_json(Path(options.model), _FITTED) if options.model else {}
        own = {"floor": embedder.thresholds.floor, "noise": embedder.thresholds.noise}
        self.options = VadClusterOptions.parse(own | fitted | self.given, options.model)
        self.embedder = embedder

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.options.floor or 0, self.options.noise or 0)

    def diarize(self, recording: Recording) -> list[Turn]:
        audio = recording.audio
        if (cells := self.cells(audio, silero.speech_probabilities(audio))) is None:
            return []
        labels = find_speakers(cells, self.thresholds, recording.speakers).tolist()
        turns = cell_turns(cells, labels, audio, self.options.pad)
        return join_turns(turns, self.options.gap + 1e-6)

    def cells(self, audio: Audio, chances: Floats) -> Cells | None:
        options = self.options
        if regions := speech_regions(chances, silero.FRAME, options.onset, options.offset):
            return embed_cells(regions, audio, self.embedder, options.window, options.step)
        return None

    def fit(self, settings: Fitting, recordings: Sequence[Example], folder: Path) -> None:
        """First where speech is, then how far apart speakers are. What the user set stays."""
        stride = max(1, round(sum(r.end for r in recordings) / 3600 / settings.hours))
        heard = [(r, silero.speech_probabilities(r.audio)) for r in recordings[::stride]]
        fitted = self._choose(_DETECTION, lambda x: sum(_misses(x, *both) for both in heard))
        found = [(r, cells) for r, chances in heard if (cells := self.cells(r.audio, chances))]

        def confused(values: Mapping[str, float]) -> float:
            thresholds = Thresholds(values["floor"], values["noise"])
            return sum(
                confusion(cells, find_speakers(cells, thresholds, Speakers()), _turns(recording))
                for recording, cells in found
            )

        scales, own = (0.5, 0.7, 1.4, 2), self.thresholds
        choices = {
            "floor": [own.floor * x for x in scales],
            "noise": [own.noise * x for x in scales],
        }
        fitted |= self._choose(choices, confused)
        log.info("fitted %s", ", ".join(f"{name} {value:g}" for name, value in fitted.items()))
        store.write(folder / _FITTED, json.dumps(fitted))

    def _choose(
        self, choices: Mapping[str, Sequence[float]], error: Callable[[Mapping[str, float]], float]
    ) -> dict[str, float]:
        free = {name: values for name, values in choices.items() if name not in self.given}
        chosen = descend(self.options.model_dump(include=set(choices)), free, error)
        self.options = self.options.model_copy(update=chosen)
        return chosen


def _turns(recording: Example) -> list[Turn]:
    return [Turn(s.start, s.end, s.speaker) for s in recording.segments]


def _misses(values: Mapping[str, float], recording: Example, chances: Floats) -> int:
    """Frames missed or falsely found, supposing that each stretch is given to the right speaker."""
    truth, pad = _turns(recording), values["pad"]
    middles = [(turn.start + turn.end) / 2 for turn in truth]
    turns = [
        Turn(a - pad, b + pad, truth[abs(np.subtract(middles, (a + b) / 2)).argmin()].speaker)
        for a, b in speech_regions(chances, silero.FRAME, values["onset"], values["offset"])
    ]
    sides = (truth, join_turns(turns, values["gap"]))
    said, found = (covered(((t.start, t.end) for t in side), recording.end) for side in sides)
    return int((said != found).sum())
