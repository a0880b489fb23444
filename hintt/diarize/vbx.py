"""VBx without its HMM: a Bayesian mixture of speakers in a PLDA's space."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.cluster.hierarchy import fcluster
from scipy.special import logsumexp, softmax

from hintt.diarize.cells import unit
from hintt.diarize.clustering import merges, sample
from hintt.diarize.smoothing import Matrix
from hintt.errors import HinttError
from hintt.interfaces import Floats


@dataclass(frozen=True, slots=True)
class Vbx:
    folder: Path
    """Holds xvec_transform.npz and plda.npz."""
    dimensions: int = 128
    acoustic_scale: float = 0.07
    speaker_scale: float = 0.8
    iterations: int = 20

    def project(self, vectors: Floats) -> tuple[Matrix, Matrix]:
        """The vectors where one speaker's variance is 1, and the variance between speakers."""
        try:
            first, second = (np.load(self.folder / f"{n}.npz") for n in ("xvec_transform", "plda"))
            with first, second:
                lda, before, after = first["lda"], first["mean1"], first["mean2"]
                mean, transform, between = second["mu"], second["tr"], second["psi"]
        except (KeyError, ValueError, BadZipFile) as error:
            raise HinttError(f"{self.folder}: not a PLDA ({error})") from None
        if len(lda) != vectors.shape[1]:
            raise HinttError(
                f"{self.folder} was made for another embedder, with {len(lda)} dimensions and "
                f"not {vectors.shape[1]}; use --set diarizer.clustering=ahc"
            )
        reduced = unit(len(lda) ** 0.5 * unit(vectors - before) @ lda - after) * len(after) ** 0.5
        strongest = np.argsort(-between)[: self.dimensions]
        return (reduced - mean) @ transform[strongest].T, between[strongest]

    def centroids(self, vectors: Floats, threshold: float) -> Floats:
        vectors = sample(vectors)
        points, between = self.project(vectors)
        if len(vectors) == 1:
            return vectors
        labels = fcluster(merges(vectors), threshold, "distance") - 1
        shares = softmax(7.0 * (labels[:, None] == np.arange(labels.max() + 1)), 1)
        priors = np.full(shares.shape[1], 1 / shares.shape[1])
        scaled, ratio = points * np.sqrt(between), self.acoustic_scale / self.speaker_scale
        reached = -np.inf
        for _ in range(self.iterations):
            doubts = 1 / (1 + ratio * shares.sum(0)[:, None] * between)
            voices = ratio * doubts * (shares.T @ scaled)
            fits = scaled @ voices.T - (doubts + voices**2) @ between / 2
            fits = self.acoustic_scale * fits + np.log(priors + 1e-8)
            shares = softmax(fits, 1)
            priors = shares.mean(0)
            cost = self.speaker_scale / 2 * (np.log(doubts) - doubts - voices**2 + 1).sum()
            before, reached = reached, logsumexp(fits, 1).sum() + cost
            if reached - before < 1e-4:
                break
        return np.asarray(shares[:, priors > 1e-7].T @ vectors)
