"""The mel power spectrogram that Whisper and GE2E share: 25 ms frames every 10 ms at 16 kHz."""

from functools import cache

import torch
from torch import Tensor
from torchaudio.functional import melscale_fbanks

RATE, HOP, _FRAME = 16000, 160, 400


@cache
def _filters(bins: int, device: torch.device) -> Tensor:
    filters: Tensor = melscale_fbanks(_FRAME // 2 + 1, 0, RATE / 2, bins, RATE, "slaney", "slaney")
    return filters.to(device)


def mel_power(waves: Tensor, bins: int) -> Tensor:
    """(B, N) gives (B, N // HOP, bins)."""
    window = torch.hann_window(_FRAME, device=waves.device)
    spectrum = torch.stft(waves, _FRAME, HOP, window=window, return_complex=True)[..., :-1].mT
    return (spectrum.real.square() + spectrum.imag.square()) @ _filters(bins, waves.device)


def log_mel(waves: Tensor, bins: int) -> Tensor:
    """Whisper's features: (B, N) gives (B, bins, N // HOP)."""
    logs = mel_power(waves, bins).mT.clamp_min(1e-10).log10()
    return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4
