"""SpecAugment, as the HINTT paper sets it."""

import numpy as np
from torch import Tensor

_MASKS, _MOST_FRAMES, _MOST_BINS = 2, 40, 12


def spec_augment(features: Tensor, frames: int, seed: int) -> None:
    """Zero stretches of log-mel `features` (bins, time) in place, within the first `frames`."""
    random = np.random.default_rng(seed)
    speech = features[:, :frames]
    for rows, widest in [(speech.T, _MOST_FRAMES), (speech, _MOST_BINS)] * _MASKS:
        width = int(random.integers(min(widest, len(rows)) + 1))
        first = int(random.integers(len(rows) - width + 1))
        rows[first : first + width] = 0
