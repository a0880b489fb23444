"""Which processor runs a model, and in what precision."""

import torch

from hintt.errors import UsageError
from hintt.settings import Precision


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"device {name} was asked for, but torch sees no such GPU")
    return device


def pick_dtype(device: torch.device, precision: Precision = "auto") -> torch.dtype:
    """Half precision where the hardware computes in it; emulating it is slower than float32."""
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    allowed = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # ONEDNN_MAX_CPU_ISA
    return torch.bfloat16 if allowed else torch.float32
