"""SpecAugment as the HINTT paper sets it, and the mask noise of DiCoW and Dixtral."""

from itertools import pairwise

import numpy as np
from torch import Tensor

from hintt.interfaces import Floats

_MASKS, _MOST_FRAMES, _MOST_BINS = 2, 40, 12


def spec_augment(features: Tensor, frames: int, seed: int) -> None:
    """Zero stretches of log-mel `features` (bins, time) in place, within the first `frames`."""
    random = np.random.default_rng(seed)
    speech = features[:, :frames]
    for rows, widest in [(speech.T, _MOST_FRAMES), (speech, _MOST_BINS)] * _MASKS:
        width = int(random.integers(min(widest, len(rows)) + 1))
        first = int(random.integers(len(rows) - width + 1))
        rows[first : first + width] = 0


def noisy_mask(masks: Floats, seed: int) -> Floats:
    """STNO masks (windows, 4, frames) as an unsure and sometimes wrong diarizer would give them."""
    random, masks = np.random.default_rng(seed), masks.copy()
    for mask in masks if random.random() < 0.3 else ():
        edges = np.cumsum([0, *random.integers(5, 51, mask.shape[1] // 5)])
        for span in (mask[:, a:b] for a, b in pairwise(edges) if random.random() < 0.1):
            wrong = np.eye(4)[(span.sum(1).argmax() + random.integers(1, 4)) % 4]
            span += random.random() * (wrong[:, None] - span)
    if random.random() < 0.75:
        masks += random.normal(0, 0.2**0.5, masks.shape)
        masks -= masks.min(1, keepdims=True).clip(max=0)
        masks /= masks.sum(1, keepdims=True)
    return masks
