"""Finding the speakers among cells: split too finely, smooth over time, and merge what is alike."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward

from hintt.diarize.cells import Cells, unit
from hintt.interfaces import Thresholds
from hintt.settings import Speakers

type Labels = NDArray[np.int64]
type Matrix = NDArray[np.float64]

_MOST_LINKED = 2000  # Linkage is quadratic, and only has to start the search.
_SECONDS_PER_GROUP, _MOST_GROUPS = 2.5, 24
_SHORTEST_SEED = 1.0  # The vectors of brief sounds resemble each other, whoever made them.
_COST_IN_SPEECH, _COST_AT_PAUSE, _PAUSE = 0.1, 0.025, 0.2


def find_speakers(cells: Cells, thresholds: Thresholds, bounds: Speakers) -> Labels:
    labels = _smooth(cells, _split(cells, bounds), bounds.min)
    while labels.max() >= bounds.min:
        centres, seconds = group_centres(cells, labels)
        allowed = thresholds.floor + thresholds.noise * (1 / seconds[:, None] + 1 / seconds)
        excess = (2 - 2 * centres @ centres.T) / allowed
        np.fill_diagonal(excess, np.inf)
        kept, merged = divmod(int(excess.argmin()), len(centres))
        if excess[kept, merged] > 1 and len(centres) <= bounds.max:
            break
        labels = _smooth(cells, _renumber(np.where(labels == merged, kept, labels)), bounds.min)
    return _smooth(cells, labels, bounds.min)


def group_centres(cells: Cells, labels: Labels) -> tuple[Matrix, Matrix]:
    """Each group's mean direction, and its seconds."""
    weights = (labels == np.arange(labels.max() + 1)[:, None]) * cells.seconds
    return unit(weights.astype(np.float32) @ cells.vectors), weights.sum(1)


def _renumber(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _split(cells: Cells, bounds: Speakers) -> Labels:
    regions = np.cumsum(cells.pauses > 1e-6)
    seeds = cells.vectors[np.bincount(regions, cells.seconds)[regions] >= _SHORTEST_SEED]
    if len(seeds) < max(4, 2 * bounds.min):
        seeds = cells.vectors
    if len(seeds := seeds[:: -(-len(seeds) // _MOST_LINKED)]) < 2:
        return np.zeros(len(cells.vectors), np.int64)
    groups = max(min(int(cells.seconds.sum() / _SECONDS_PER_GROUP) + 2, _MOST_GROUPS), bounds.min)
    labels = fcluster(ward(seeds), groups, "maxclust")
    means = np.stack([seeds[labels == label].mean(0) for label in np.unique(labels)])
    return _renumber((cells.vectors @ means.T - np.square(means).sum(1) / 2).argmax(1))


def _smooth(cells: Cells, labels: Labels, fewest: int) -> Labels:
    """Move cells to the nearest group, where changing group costs less at a pause."""
    centres, _ = group_centres(cells, labels)
    fits = 2 * (cells.vectors @ centres.T) * cells.seconds[:, None]
    costs = _COST_AT_PAUSE + (_COST_IN_SPEECH - _COST_AT_PAUSE) * np.exp(-cells.pauses / _PAUSE)
    smoothed = _renumber(best_path(fits, costs))
    return smoothed if smoothed.max() + 1 >= fewest else labels


def best_path(fits: Matrix, costs: Matrix) -> Labels:
    """Viterbi's path through (steps, states), paying `costs[t]` to change state before step t."""
    totals = np.empty_like(fits)
    best = np.zeros(fits.shape[1])
    for step, cost in enumerate(costs):
        totals[step] = best = np.maximum(best, best.max() - cost) + fits[step]
    leaders, peaks = totals.argmax(1), totals.max(1)
    path = leaders.copy()
    for step in range(len(fits) - 2, -1, -1):
        if totals[step, path[step + 1]] >= peaks[step] - costs[step + 1]:
            path[step] = path[step + 1]
    return path
