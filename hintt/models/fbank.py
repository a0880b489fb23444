"""Kaldi filterbanks as WeSpeaker's networks hear them, and masking by leaving frames out."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torchaudio.compliance import kaldi

from hintt.interfaces import Floats, Thresholds

RATE = 16000
# Chosen with CAM++, for networks trained with an angular margin. Stage 3 fits them to others.
THRESHOLDS = Thresholds(floor=0.2, noise=1.0)


def fbank(wave: Tensor) -> Tensor:
    return kaldi.fbank(wave[None] * 32768, num_mel_bins=80, window_type="hamming", dither=0)


def features(waves: Floats, device: torch.device) -> Tensor:
    """(B, frames, 80), less each bin's mean."""
    banks = torch.stack([fbank(wave) for wave in torch.from_numpy(waves).to(device)])
    return banks - banks.mean(1, keepdim=True)


def resized(masks: Floats, frames: int) -> Tensor:
    return torch.nn.functional.interpolate(torch.from_numpy(masks).float(), frames, mode="nearest")


def embed_chosen_frames(
    network: Callable[[Tensor], Tensor], banks: Tensor, masks: Floats | None, fewest: int
) -> Floats:
    """For networks that take no mask. Selections of equal length go through together."""
    chosen = resized(
        np.ones((len(banks), 1, 1), np.float32) if masks is None else masks, len(banks[0])
    )
    slots = defaultdict(list)
    for slot, length in np.ndenumerate((chosen > 0.5).sum(2).numpy()):
        if length >= fewest:
            slots[length].append(slot)
    found: dict[tuple[int, ...], Floats] = {}
    for alike in slots.values():
        inputs = torch.stack([banks[item][chosen[item, slot] > 0.5] for item, slot in alike])
        found |= dict(zip(alike, network(inputs).float().cpu().numpy(), strict=True))
    width = len(next(iter(found.values()))) if found else network(banks[:1, :200]).shape[1]
    vectors = np.full((*chosen.shape[:2], width), np.nan, np.float32)
    for slot, vector in found.items():
        vectors[slot] = vector
    return vectors
