"""Which cells sound most alike. Ranks, unlike distances, mean the same for every embedder."""

import numpy as np
from numpy.typing import NDArray

from hintt.diarize.cells import Cells, unit
from hintt.diarize.smoothing import Labels, Matrix, renumber

_MOST_NODES = 1200  # The work is cubic, and only has to start the search.
_SHARES = (0.05, 0.1, 0.2, 0.3)
_SAME_BREATH = 4.0  # Cells this near within one stretch of speech are alike whoever speaks.
_SHORTEST_SEED = 0.9  # The vectors of brief sounds resemble each other, whoever made them.


class Graph:
    """Links from a sample of the cells to their nearest neighbours."""

    def __init__(self, cells: Cells, fewest: int) -> None:
        self.cells = cells
        regions = np.cumsum(cells.pauses > 1e-6)
        nodes = np.flatnonzero(np.bincount(regions, cells.seconds)[regions] >= _SHORTEST_SEED)
        if len(nodes) < max(8, 2 * fewest):
            nodes = np.arange(len(regions))
        self.nodes = nodes = nodes[:: -(-len(nodes) // _MOST_NODES)]
        self.vectors = cells.vectors[nodes]
        times, regions = cells.starts[nodes], regions[nodes]
        apart = (abs(times[:, None] - times) >= _SAME_BREATH) | (regions[:, None] != regions)
        ranks = np.where(apart, -self.vectors @ self.vectors.T, 2).argsort(1).argsort(1)
        counts = (max(3, share * len(nodes)) for share in _SHARES)
        links = apart * np.mean([(ranks < count) / count for count in counts], 0)
        self.links: Matrix = links + links.T + 1e-7

    def between(self, labels: Labels) -> Matrix:
        """The share of all links that joins each pair of groups."""
        members = np.eye(labels.max() + 1)[labels[self.nodes]]
        return np.asarray(members.T @ self.links @ members / self.links.sum())

    def coordinates(self, count: int) -> Matrix:
        """The nodes along the graph's slowest modes."""
        scale = self.links.sum(1) ** -0.5
        return np.linalg.eigh(self.links * scale * scale[:, None])[1][:, ::-1][:, :count]

    def split(self, points: NDArray[np.floating], groups: int) -> Labels:
        """Cluster one point for each node, and give every cell to the nearest cluster."""
        from scipy.cluster.hierarchy import fcluster, ward

        if len(points) < 2:
            return np.zeros(len(self.cells.vectors), np.int64)
        labels = fcluster(ward(unit(points)), groups, "maxclust")
        means = unit(np.stack([self.vectors[labels == x].mean(0) for x in np.unique(labels)]))
        return renumber((self.cells.vectors @ means.T).argmax(1))
