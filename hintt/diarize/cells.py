"""Speech cut into short cells, each with the speaker vector of the sound around it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hintt.data.audio import quietest
from hintt.diarize.turns import Span, bridge, runs
from hintt.interfaces import Audio, Embedder, Floats
from hintt.transcript import Turn, speaker_names

_BATCH = 64
_PIECE = 1.6
_SHORTEST_SPEECH = 0.12
_SHORTEST_PAUSE = 0.07
_REMEMBERED, _LONG_AGO = 4096, 4.0


@dataclass(frozen=True, slots=True)
class Cells:
    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    vectors: Floats
    """Of unit length."""

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.ends - self.starts

    @property
    def pauses(self) -> NDArray[np.float64]:
        """The silence before each cell."""
        return self.starts - np.r_[-np.inf, self.ends[:-1]]

    def without_replays(self) -> Self:
        """A sound played again is nearer to its first playing than a cell is to the next."""
        steps = 1 - (self.vectors[1:] * self.vectors[:-1]).sum(1)
        if not len(steps := steps[(self.pauses[1:] < 1e-6) & (steps > 1e-5)]):
            return self
        known, when = self.vectors[:_REMEMBERED].T, self.starts[:_REMEMBERED] + _LONG_AGO
        parts = (slice(first, first + 1024) for first in range(0, len(self.starts), 1024))
        likeness = np.concatenate(
            [(self.vectors[x] @ known * (when < self.starts[x, None])).max(1) for x in parts]
        )
        new = 1 - likeness >= np.median(steps) / 2
        return type(self)(self.starts[new], self.ends[new], self.vectors[new])


def speech_regions(chances: Floats, frame: float, onset: float, offset: float) -> list[Span]:
    """Stretches that stay above `offset` and somewhere pass `onset`."""
    found = (
        (first * frame, stop * frame)
        for first, stop in runs(chances > offset)
        if chances[first:stop].max() > onset
    )
    return [(a, b) for a, b in bridge(found, _SHORTEST_PAUSE) if b - a >= _SHORTEST_SPEECH]


def embed_cells(
    regions: Sequence[Span], audio: Audio, embedder: Embedder, window: float, step: float
) -> Cells:
    """A window never crosses a pause, where the speaker is most likely to change."""
    spans: list[Span] = []
    heard: list[Span] = []
    for start, end in regions:
        for a, b in pairwise(np.linspace(start, end, 1 + max(1, round((end - start) / step)))):
            first = max(start, min((a + b - window) / 2, end - window))
            spans.append((a, b))
            heard.append((first, min(first + window, end)))
    distinct = {span: index for index, span in enumerate(dict.fromkeys(heard))}
    vectors = np.concatenate([*embed_spans(distinct, audio, embedder, window)])
    starts, ends = np.array(spans).T
    return Cells(starts, ends, vectors[[distinct[span] for span in heard]])


def embed_spans(
    spans: Iterable[Span], audio: Audio, embedder: Embedder, window: float
) -> Iterator[Floats]:
    """Unit vectors, batch by batch. A span shorter than the window is repeated to fill it."""
    samples = round(max(window, embedder.shortest) * embedder.rate)
    for batch in batched(spans, _BATCH, strict=False):
        waves = np.stack([np.resize(audio.read(*span, embedder.rate), samples) for span in batch])
        yield unit(np.nan_to_num(embedder.embed(waves)[:, 0]))


def embed_turns(turns: Sequence[Turn], audio: Audio, embedder: Embedder) -> Floats:
    """A unit vector for each turn: the mean of its pieces'."""
    pieces = [
        list(pairwise(np.linspace(t.start, t.end, 1 + max(1, round((t.end - t.start) / _PIECE)))))
        for t in turns
    ]
    if not pieces:
        return np.zeros((0, 0), np.float32)
    vectors = np.concatenate([*embed_spans(chain(*pieces), audio, embedder, _PIECE)])
    return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])])))


def unit[Vectors: np.ndarray](vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cell_turns(cells: Cells, labels: Sequence[int], audio: Audio, pad: float) -> list[Turn]:
    """A change of speaker within speech moves to the quietest moment near it."""
    names = speaker_names(labels)
    starts, ends = cells.starts.copy(), cells.ends.copy()
    for index, pause in enumerate(cells.pauses[1:], 1):
        if pause > 1e-6:
            starts[index] -= min(pad, pause / 2)
            ends[index - 1] += min(pad, pause / 2)
        elif labels[index] != labels[index - 1]:
            near = starts[index - 1] + _SHORTEST_PAUSE, ends[index] - _SHORTEST_PAUSE
            starts[index] = ends[index - 1] = quietest(audio, *near, 0.1)
    starts[0], ends[-1] = starts[0] - pad, ends[-1] + pad
    rows = zip(starts.tolist(), ends.tolist(), labels, strict=True)
    return [Turn(start, end, names[label]) for start, end, label in rows]


def confusion(cells: Cells, labels: NDArray[np.int64], truth: Sequence[Turn]) -> float:
    """The share of the labelled speech that the best naming of the groups gets wrong."""
    from scipy.optimize import linear_sum_assignment

    spoken = {turn.speaker: np.zeros(len(labels)) for turn in truth}
    for turn in truth:
        shared = np.minimum(cells.ends, turn.end) - np.maximum(cells.starts, turn.start)
        spoken[turn.speaker] += shared.clip(0)
    if not (total := np.max([*spoken.values(), 0 * labels], 0).sum()):
        return 0
    table = np.stack([np.bincount(labels, seconds) for seconds in spoken.values()])
    return float(1 - table[linear_sum_assignment(-table)].sum() / total)
