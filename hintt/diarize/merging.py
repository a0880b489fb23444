"""Finding the speakers among cells: split too finely, smooth over time, and merge what is alike."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward

from hintt.diarize.cells import Cells
from hintt.interfaces import Thresholds
from hintt.settings import Speakers

type Labels = NDArray[np.int64]
type Matrix = NDArray[np.float64]

_MOST_LINKED = 2000  # Linkage is quadratic, and only has to start the search.
_SECONDS_PER_GROUP = 4
_MOST_GROUPS = 24
SWITCH = 0.1
PAUSE = 0.25
TAU = 0.2


def find_speakers(cells: Cells, thresholds: Thresholds, bounds: Speakers) -> Labels:
    labels = _smooth(cells, _split(cells, bounds), bounds.min)
    while labels.max() >= bounds.min:
        means, seconds = group_means(cells, labels)
        distances = np.square(means[:, None] - means).sum(2)
        excess = distances / (thresholds.floor + thresholds.noise * (1 / seconds[:, None] + 1 / seconds))
        np.fill_diagonal(excess, np.inf)
        kept, merged = divmod(int(excess.argmin()), len(means))
        if excess[kept, merged] > 1 and len(means) <= bounds.max:
            break
        labels = _smooth(cells, _renumber(np.where(labels == merged, kept, labels)), bounds.min)
    return labels


def group_means(cells: Cells, labels: Labels) -> tuple[Matrix, Matrix]:
    """Each group's mean vector, and its seconds."""
    weights = (labels == np.arange(labels.max() + 1)[:, None]) * cells.seconds
    seconds = weights.sum(1)
    return weights @ cells.vectors / seconds[:, None], seconds


def _renumber(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _split(cells: Cells, bounds: Speakers) -> Labels:
    sample = cells.vectors[:: -(-len(cells.vectors) // _MOST_LINKED)]
    if len(sample) < 2:
        return np.zeros(len(cells.vectors), np.int64)
    groups = max(min(int(cells.seconds.sum() / _SECONDS_PER_GROUP) + 2, _MOST_GROUPS), bounds.min)
    labels = fcluster(ward(sample), groups, "maxclust")
    means = np.stack([sample[labels == label].mean(0) for label in np.unique(labels)])
    return _renumber((cells.vectors @ means.T - np.square(means).sum(1) / 2).argmax(1))


def _smooth(cells: Cells, labels: Labels, fewest: int) -> Labels:
    """Move cells to the nearest group, where changing group costs less at a pause."""
    means, _ = group_means(cells, labels)
    fits = 2 * cells.vectors @ means.T - np.square(means).sum(1)
    costs = SWITCH * (PAUSE + (1 - PAUSE) * np.exp(-cells.pauses / TAU))
    smoothed = _renumber(best_path(fits * cells.seconds[:, None], costs))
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
