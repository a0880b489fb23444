"""Groups of cells, and moving each cell to the group that suits it and its neighbours in time."""

import numpy as np
from numpy.typing import NDArray

from hintt.diarize.cells import Cells, unit

type Labels = NDArray[np.int64]
type Matrix = NDArray[np.float64]

_COST_IN_SPEECH, _COST_AT_PAUSE, _PAUSE = 0.1, 0.025, 0.2


def group_centres(cells: Cells, labels: Labels) -> tuple[Matrix, Matrix]:
    """Each group's mean direction, and its seconds."""
    weights = (labels == np.arange(labels.max() + 1)[:, None]) * cells.seconds
    return unit(weights.astype(np.float32) @ cells.vectors), weights.sum(1)


def renumber(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def smooth(cells: Cells, labels: Labels, fewest: int) -> Labels:
    """Move cells to the nearest group, where changing group costs less at a pause."""
    centres, _ = group_centres(cells, labels)
    fits = 2 * (cells.vectors @ centres.T) * cells.seconds[:, None]
    costs = _COST_AT_PAUSE + (_COST_IN_SPEECH - _COST_AT_PAUSE) * np.exp(-cells.pauses / _PAUSE)
    smoothed = renumber(best_path(fits, costs))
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
