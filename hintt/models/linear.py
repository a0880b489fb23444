"""Linear layers in the layout and precision that a processor multiplies quickest."""

import math
import re
from collections.abc import Callable
from functools import cache

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn import functional

from hintt.device import has_avx2, has_cpu_bfloat16

# Without VNNI, products are added in pairs within 16 bits, which leaves seven for a weight.
_LARGEST_WEIGHT = 63
_ROTATED_TOGETHER = 64


def in_cpu_bfloat16(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.bfloat16 and has_cpu_bfloat16()


def packed(weight: Tensor, rows: int | None = None) -> Tensor:
    """In oneDNN's layout, for about so many rows of input."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), rows)


def times_packed(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False
) -> Tensor:
    after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, *after)


class Linear(nn.Linear):
    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        return functional.gelu(super().forward(x)) if gelu else super().forward(x)


class Packed(nn.Module):
    """The same products, with the weights in oneDNN's layout."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.packed, self.bias = packed(plain.weight), plain.bias

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        return times_packed(x, self.packed, self.bias, gelu)


class Int8(nn.Module):
    """Each row of the weights and of the input has its own scale."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        weight = self.rotated(plain.weight.detach().float())
        self.scales = _peaks(weight)[:, 0] / _LARGEST_WEIGHT
        whole = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self.zeros = torch.zeros(len(whole), dtype=torch.int64)
        self.offsets = -128 * whole.sum(1, dtype=torch.int32) * self.scales  # Inputs are unsigned.
        self.middle = torch.tensor(128.5)
        self.bias = torch.zeros(()) if plain.bias is None else plain.bias.detach().float()

    def rotated(self, rows: Tensor) -> Tensor:
        return rows

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        step = _peaks(x := self.rotated(x)) / 127
        whole = self.middle.addcdiv(x, step).to(torch.uint8)
        weights = self.packed, self.scales, self.zeros, self.offsets
        y = torch.ops.onednn.qlinear_pointwise.default(
            whole, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self.bias, y, step, out=y)
        return torch.ops.aten.gelu_(y) if gelu else y


class RotatedInt8(Int8):
    """Rotating both sides keeps the product, and spreads out the few channels that are huge."""

    def rotated(self, rows: Tensor) -> Tensor:
        size = math.gcd(rows.shape[-1], _ROTATED_TOGETHER)
        return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)


def _peaks(rows: Tensor) -> Tensor:
    return rows.amax(-1, keepdim=True).maximum(-rows.amin(-1, keepdim=True)).add_(1e-9)


def replace_linears(
    network: nn.Module, names: str, faster: Callable[[nn.Linear], nn.Module]
) -> None:
    """For inference only. The plain weights are let go one layer at a time."""
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear) and re.fullmatch(names, name):
            network.set_submodule(name, faster(module))
            del module.weight


def pack_linears(network: nn.Module, names: str = ".*") -> None:
    """Where that is quicker, for the few rows of a decoder's step."""
    like = next(network.parameters())
    if in_cpu_bfloat16(like) or (like.dtype == torch.float32 and has_avx2(like.device)):
        replace_linears(network, names, Packed)
