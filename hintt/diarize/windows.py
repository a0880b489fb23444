"""Overlapping windows of per-slot activity, and turns from them once slots have speakers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hintt.diarize.turns import runs
from hintt.transcript import Turn, speaker_names

FRAME, FIRST_FRAME = 0.02, 0.0125
_MEDIAN_FRAMES = 11
_CLEAN_SHARE = 0.1

type Tracks = NDArray[np.uint8]
"""Ones where a slot speaks: (windows, frames, slots)."""


def window_starts(duration: float, window: float, step: float) -> list[float]:
    """The last window may reach past the end."""
    return [n * step for n in range(1 + max(0, int(np.ceil((duration - window) / step - 1e-9))))]


def median_filtered(tracks: Tracks) -> Tracks:
    from scipy.ndimage import convolve1d

    votes = convolve1d(tracks, np.ones(_MEDIAN_FRAMES), axis=1, mode="reflect")
    return np.asarray(votes > _MEDIAN_FRAMES // 2, np.uint8)


@dataclass(frozen=True)
class Windows:
    tracks: Tracks
    window: float
    step: float

    @cached_property
    def solo(self) -> Tracks:
        return self.tracks * (self.tracks.sum(2, np.uint8, keepdims=True) < 2)

    @cached_property
    def active(self) -> NDArray[np.bool_]:
        return np.asarray(self.tracks.any(1))

    def masks(self, index: list[int], shortest: float) -> NDArray[np.float32]:
        """What to embed (windows, slots, frames): a slot's solo speech, if there is enough."""
        solo, fewest = self.solo[index], np.ceil(self.tracks.shape[1] * shortest / self.window)
        chosen = np.where(solo.sum(1, keepdims=True) > fewest, solo, self.tracks[index])
        return chosen.transpose(0, 2, 1).astype(np.float32)

    def reliable(self, embeddings: NDArray[np.float32]) -> NDArray[np.bool_]:
        """The slots that clusters are made from."""
        usable = self.active & ~np.isnan(embeddings).any(2)
        clean = usable & (self.solo.sum(1) >= round(_CLEAN_SHARE * self.tracks.shape[1]))
        return np.asarray(clean if clean.sum() >= 2 else usable)

    def _timeline(self, columns: int) -> tuple[NDArray[np.int32], list[slice]]:
        windows, frames, _ = self.tracks.shape
        total = round(((windows - 1) * self.step + self.window) / FRAME) + 1
        firsts = (round(index * self.step / FRAME) for index in range(windows))
        return np.zeros((total, columns), np.int32), [slice(i, i + frames) for i in firsts]

    def count(self, most: int) -> NDArray[np.int64]:
        """How many speak in each frame of the recording."""
        sums, places = self._timeline(2)
        for place, tracks in zip(places, self.tracks, strict=True):
            sums[place, 0] += tracks.sum(1, np.int32)
            sums[place, 1] += 1
        return np.minimum(np.rint(sums[:, 0] / np.maximum(sums[:, 1], 1)).astype(np.int64), most)

    def votes(self, speakers: NDArray[np.int64]) -> NDArray[np.int32]:
        """How many windows hear each speaker in each frame. A negative speaker is nobody."""
        sums, places = self._timeline(max(int(speakers.max()) + 1, 1))
        for index, slot in np.argwhere(speakers >= 0):
            sums[places[index], speakers[index, slot]] += self.tracks[index, :, slot]
        return sums


def speaking(votes: NDArray[np.int32], count: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The `count` most voted for in each frame; the lowest number wins a tie."""
    return np.asarray((-votes).argsort(1, stable=True).argsort(1) < count[:, None])


def frame_turns(active: NDArray[np.bool_]) -> list[Turn]:
    found = sorted(
        (first, min(stop, len(active) - 1), speaker)
        for speaker, column in enumerate(active.T)
        for first, stop in runs(column)
    )
    names = speaker_names(speaker for _, _, speaker in found)
    return [Turn(FIRST_FRAME + a * FRAME, FIRST_FRAME + b * FRAME, names[s]) for a, b, s in found]
