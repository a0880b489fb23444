"""Agglomerative clustering of window embeddings, and handing its clusters to the windows' slots."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from hintt.diarize.cells import unit
from hintt.diarize.smoothing import Labels, Matrix
from hintt.interfaces import Floats
from hintt.settings import Speakers

MOST_LINKED = 4000
"""Linkage is quadratic, and overlapping windows repeat each other, so more are sampled."""


def sample(vectors: Floats) -> Floats:
    if len(vectors) <= MOST_LINKED:
        return vectors
    return vectors[np.sort(np.random.default_rng(0).choice(len(vectors), MOST_LINKED, False))]


def means(vectors: Floats, labels: Labels) -> Floats:
    return np.stack([vectors[labels == label].mean(0) for label in np.unique(labels)])


def merges(vectors: Floats) -> Matrix:
    units = unit(vectors.astype(float))
    distances = squareform(2 - 2 * units @ units.T, checks=False)
    return linkage(np.sqrt(distances.clip(0)), "centroid")


def agglomerate(vectors: Floats, threshold: float, smallest: int, bounds: Speakers) -> Floats:
    """The speakers' centroids. Clusters of fewer than `smallest` join their nearest."""
    total, vectors = len(vectors), sample(vectors)
    if min(bounds.max, total) == 1:
        return vectors.mean(0, keepdims=True)
    smallest = max(1, min(round(smallest * len(vectors) / total), round(0.1 * len(vectors))))
    tree = merges(vectors)
    labels = fcluster(tree, threshold, "distance") - 1
    found = int((np.bincount(labels) >= smallest).sum())
    if found != (wanted := min(max(found, bounds.min), bounds.max, len(vectors))):
        labels = _cut_into(tree, wanted, threshold, smallest)
    large = np.flatnonzero(np.bincount(labels) >= smallest)
    if not len(large):
        return vectors.mean(0, keepdims=True)
    centres = unit(means(unit(vectors), labels))
    return means(vectors, (centres @ centres[large].T).argmax(1)[labels])


def _cut_into(tree: Matrix, wanted: int, threshold: float, smallest: int) -> Labels:
    """The cut nearest the threshold, among those that come nearest `wanted` large clusters."""
    leaves = len(tree) + 1
    large = np.r_[np.ones(leaves), tree[:, 3]] >= smallest
    counts = large[:leaves].sum() + np.cumsum(
        large[leaves:] - large[tree[:, :2].astype(int)].sum(1)
    )
    misses = np.where(large[leaves:], abs(counts - wanted), leaves)
    best = np.lexsort((abs(tree[:, 2] - threshold), misses))[0]
    by_order = tree.copy()  # Centroid heights can fall, so the cut goes by the order of merging.
    by_order[:, 2] = np.arange(len(tree))
    return np.asarray(fcluster(by_order, best, "distance") - 1)


def assign(embeddings: Floats, active: NDArray[np.bool_], centroids: Floats) -> Labels:
    """Each slot's speaker, or -2. No two slots of a window share one, and silent ones get none."""
    likeness = unit(embeddings) @ unit(centroids).T
    likeness = np.nan_to_num(likeness, nan=np.nanmin(likeness))
    speakers = np.full(active.shape, -2)
    for index, slots in enumerate(map(np.flatnonzero, active)):
        rows, columns = linear_sum_assignment(likeness[index, slots], maximize=True)
        speakers[index, slots[rows]] = columns
    return speakers
