"""Which processor runs a model, and in what precision."""

import ctypes
import logging
import platform
from collections.abc import Callable, Sequence
from functools import cache

import torch

from hintt.errors import HinttError, UsageError
from hintt.settings import Precision

log = logging.getLogger(__name__)

_CPU_CACHE_BYTES = 400e6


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
    return torch.bfloat16 if has_cpu_bfloat16() else torch.float32


@cache
def has_cpu_bfloat16() -> bool:
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return bool(native and torch.ops.mkldnn._is_mkldnn_bf16_supported())  # ONEDNN_MAX_CPU_ISA


def has_avx2(device: torch.device) -> bool:
    native = torch.cpu.get_capabilities().get("avx2", False)
    return bool(device.type == "cpu" and native and torch.backends.mkldnn.is_available())


def batch_size(device: torch.device, row_bytes: float) -> int:
    """How many rows to decode at once. It follows the kind of GPU, not what else runs on it."""
    if device.type == "cpu":
        return int(min(max(_CPU_CACHE_BYTES // row_bytes, 4 * (row_bytes < 1e9), 1), 24))
    memory = torch.cuda.get_device_properties(device).total_memory
    return int(min(max(memory / 4 // row_bytes, 1), 256))


def halving[Item, Result](
    work: Callable[[Sequence[Item]], Sequence[Result]],
) -> Callable[[Sequence[Item]], list[Result]]:
    """`work`, done in halves whenever a GPU runs out of memory."""

    def attempt(items: Sequence[Item]) -> list[Result]:
        try:
            return list(work(items))
        except torch.OutOfMemoryError:
            if len(items) == 1:
                raise HinttError(
                    "the GPU is out of memory even for one item; free it, or use --device cpu"
                ) from None
        log.warning("the GPU is out of memory; halving a batch of %d", len(items))
        return attempt(items[: len(items) // 2]) + attempt(items[len(items) // 2 :])

    return attempt


def release_freed_memory() -> None:
    """glibc would keep the holes that converting a model's weights leaves in the heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_freed_memory() -> None:
    """glibc would give large buffers back at once, and fault them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        mmap_max, trim_threshold = -4, -1
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
