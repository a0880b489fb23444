"""Finding the speakers among cells: propose partitions of every size, and keep the likeliest.

No one distance tells speakers apart, since two people in one studio can be nearer than one person
on two days. So a partition is also judged by its graph, and by how weak the next split would be.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hintt.diarize.cells import Cells
from hintt.diarize.graph import Graph
from hintt.diarize.smoothing import Labels, Matrix, group_centres, renumber, smooth
from hintt.interfaces import Thresholds
from hintt.settings import Speakers

# What benchmarks/fit_counting.py finds, in the order of `_evidence`.
WEIGHTS = (7.11, 0.5, -0.44, 9.56, 4.8, 2.2, -2.44)
_SECONDS_PER_GROUP, _MOST_GROUPS, _MOST_SPECTRAL = 2.5, 24, 8
_SETTLED_SECONDS = 30  # More speech than this says no more about a voice.


@dataclass(frozen=True, slots=True)
class Partition:
    labels: Labels
    size: int
    modularity: float
    closest: tuple[int, int] = (0, 0)
    separation: float = 0
    """The log of the closest pair's distance over what one speaker is allowed."""
    linkage: float = 0
    """That pair's links, over what chance would give."""


def find_speakers(cells: Cells, thresholds: Thresholds, bounds: Speakers) -> Labels:
    """Where much is played again, each sentence would look like a speaker, so it counts once."""
    new = cells.without_replays()
    if not 2 * bounds.min <= len(new.starts) < 0.8 * len(cells.starts):
        new = cells
    partitions, evidence = propose(new, thresholds, bounds)
    labels = partitions[int((evidence @ WEIGHTS).argmax())].labels
    if new is cells:
        return labels
    nearest = (cells.vectors @ group_centres(new, labels)[0].T).argmax(1)
    return smooth(cells, renumber(nearest), bounds.min)


def propose(
    cells: Cells, thresholds: Thresholds, bounds: Speakers
) -> tuple[list[Partition], Matrix]:
    """Partitions within the bounds, or as near as there is speech for, with a row of evidence."""
    graph = Graph(cells, bounds.min)
    merged = list(_merging(graph, thresholds, bounds.min))
    found = [p for p in (*merged, *_spectral(graph, thresholds, bounds)) if p.size <= bounds.max]
    fewest = min(bounds.min, max(p.size for p in found))
    found = [partition for partition in found if partition.size >= fewest]
    finer = {partition.size - 1: partition.separation for partition in merged}
    return found, np.array([_evidence(p, finer.get(p.size, -1)) for p in found])


def _evidence(p: Partition, finer: float) -> tuple[float, ...]:
    return p.size == 1, p.size == 2, p.size, p.modularity, p.separation, p.linkage, finer


def _merging(graph: Graph, thresholds: Thresholds, fewest: int) -> Iterator[Partition]:
    """Split too finely, then merge the closest pair again and again. Good at rare speakers."""
    groups = min(int(graph.cells.seconds.sum() / _SECONDS_PER_GROUP) + 2, _MOST_GROUPS)
    labels = smooth(graph.cells, graph.split(graph.vectors, max(groups, fewest)), fewest)
    while True:
        yield (last := _describe(graph, labels, thresholds))
        if last.size <= fewest:
            return
        labels = renumber(np.where(labels == last.closest[1], last.closest[0], labels))
        labels = smooth(graph.cells, labels, max(fewest, min(last.size - 1, _MOST_SPECTRAL)))


def _spectral(graph: Graph, thresholds: Thresholds, bounds: Speakers) -> Iterator[Partition]:
    """Good at voices that are close."""
    points = graph.coordinates(min(bounds.max, _MOST_SPECTRAL))
    for size in range(max(2, bounds.min), points.shape[1] + 1):
        labels = smooth(graph.cells, graph.split(points[:, :size], size), size)
        yield _describe(graph, smooth(graph.cells, labels, size), thresholds)


def _describe(graph: Graph, labels: Labels, thresholds: Thresholds) -> Partition:
    centres, seconds = group_centres(graph.cells, labels)
    if len(centres) == 1:
        return Partition(labels, 1, 0)
    doubt = 1 / np.minimum(seconds, _SETTLED_SECONDS)
    distances = np.log(np.maximum(2 - 2 * centres @ centres.T, 1e-4))
    separations = distances - np.log(thresholds.floor + thresholds.noise * (doubt[:, None] + doubt))
    links = graph.between(labels)
    chance = np.outer(links.sum(1), links.sum(1))
    linkages = np.minimum((links + 1e-9) / (chance + 1e-9), 2)
    remoteness = separations + 0.8 * distances - 0.3 * linkages
    np.fill_diagonal(remoteness, np.inf)
    pair = divmod(int(remoteness.argmin()), len(centres))
    modularity = float(np.trace(links - chance))
    return Partition(labels, len(centres), modularity, pair, separations[pair], linkages[pair])
