"""The one entrance for sound.

Compressed formats cannot be entered at an exact sample, so a source is decoded once into a
temporary file, and every read comes from there. Memory does not follow the recording's length.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr

from hintt.errors import InputError
from hintt.interfaces import Audio, Floats

RATE = 16000
MAX_HOURS = 48
_LEVEL = 0.1  # What the loud twentieth of a recording is scaled to: -20 dBFS.
_MAX_GAIN = 1000.0
_PROBE = 0.02

type Block = tuple[Floats, int]
"""Samples (channels, N) and their rate."""


class _Spool:
    """A source's samples at one rate, on disk, with the weights that make one channel of them."""

    def __init__(self, blocks: Iterable[Floats], rate: int) -> None:
        self.file = tempfile.TemporaryFile(prefix="hintt-")  # noqa: SIM115
        self.length = 0
        moments: list[np.ndarray] = []
        for block in blocks:
            if not block.size:
                continue
            if not np.isfinite(block).all():
                raise InputError("it holds samples that are not finite numbers")
            if moments and len(block) != moments[0].shape[-1]:
                block = np.tile(block.mean(0), (moments[0].shape[-1], 1))
            self.length += block.shape[1]
            check_length(self.length / rate)
            self.file.write(block.T.tobytes())
            moments.append(block_moments(block, rate))
        if not self.length:
            raise InputError("it holds no sound")
        self.file.flush()
        self.weights = mixing_weights(np.concatenate(moments))

    def read(self, first: int, count: int) -> Floats:
        wave = np.zeros(count, np.float32)
        low, high = max(first, 0), min(first + count, self.length)
        if low < high:
            width = self.weights.nbytes
            raw = os.pread(self.file.fileno(), (high - low) * width, low * width)
            channels = np.frombuffer(raw, np.float32).reshape(high - low, -1)
            wave[low - first : high - first] = (channels * self.weights).sum(1)
        return wave


def block_moments(block: np.ndarray, rate: int) -> Floats:
    """The covariance of the channels in each tenth of a second."""
    count = max(1, 10 * block.shape[1] // rate)
    tenths = (
        block[:, : block.shape[1] // count * count].reshape(len(block), count, -1).astype(float)
    )
    tenths -= tenths.mean(2, keepdims=True)
    return np.asarray(np.einsum("atn,btn->tab", tenths, tenths) / tenths.shape[2], np.float32)


def mixing_weights(moments: np.ndarray) -> Floats:
    """Add the channels, flipping any that would cancel the loudest, and set a standard level."""
    total = moments.sum(0)
    signs = np.where(total[total.diagonal().argmax()] < 0, -1.0, 1.0)
    powers = np.einsum("a,tab,b->t", signs, moments, signs)
    powers = powers[powers > powers.max() * 1e-4]  # Long silences must not set the level.
    level = np.sqrt(np.percentile(powers, 95)) if len(powers) else _LEVEL
    return np.asarray(signs * min(_LEVEL / level, _MAX_GAIN), np.float32)


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(f"it is longer than the limit of {MAX_HOURS} hours; split it")


class SpooledAudio:
    """`interfaces.Audio` over any source of sample blocks."""

    def __init__(
        self,
        blocks: Callable[[], Iterable[Block]],
        estimate: Callable[[], float],
        digest: Callable[[], str],
        path: Path | None = None,
    ) -> None:
        self.path = path
        """The file, if it is the whole of one."""
        self._blocks, self._estimate, self._digest = blocks, estimate, digest
        self._spools: dict[int, _Spool] = {}

    @cached_property
    def duration(self) -> float:
        return self._spool(RATE).length / RATE

    @cached_property
    def estimated_duration(self) -> float:
        return self._estimate()

    @cached_property
    def digest(self) -> str:
        return self._digest()

    def read(self, start: float, end: float, rate: int) -> Floats:
        return self._spool(rate).read(round(start * rate), max(0, round((end - start) * rate)))

    def close(self) -> None:
        while self._spools:
            self._spools.popitem()[1].file.close()

    def _spool(self, rate: int) -> _Spool:
        if rate not in self._spools:
            self._spools[rate] = _Spool(_resample(self._blocks(), rate), rate)
        return self._spools[rate]


def _resample(blocks: Iterable[Block], rate: int) -> Iterator[Floats]:
    """One stream at `rate`, though the source's rate or channels may change on the way."""
    for (channels, source_rate), run in groupby(blocks, lambda block: (len(block[0]), block[1])):
        stream = soxr.ResampleStream(source_rate, rate, channels)
        for samples, _ in run:
            yield stream.resample_chunk(np.ascontiguousarray(samples.T)).T
        yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True).T


def quietest(audio: Audio, start: float, end: float, length: float = 0.2) -> float:
    """The middle of the quietest `length` seconds between two times."""
    frames = max(1, int((end - start) / _PROBE))
    powers = np.square(audio.read(start, start + frames * _PROBE, RATE).reshape(frames, -1)).mean(1)
    width = min(frames, round(length / _PROBE))
    first = int(np.convolve(powers, np.ones(width), "valid").argmin())
    return round(start + (first + width / 2) * _PROBE, 3)
