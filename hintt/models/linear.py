"""Linear layers in the layout and precision that a processor multiplies quickest."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn
from torch.nn import functional

from hintt.device import has_avx2, has_cpu_bfloat16, release_freed_memory

# Without VNNI, products are added in pairs within 16 bits, which leaves seven for a weight.
_LARGEST_WEIGHT = 63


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


class Half(nn.Module):
    """Float32 products with float16 weights. For a few rows, reading the weights is the work."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        bias = None if plain.bias is None else plain.bias.detach().float()
        self.packed = torch.ops.quantized.linear_prepack_fp16(plain.weight.detach().float(), bias)

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        y = torch.ops.quantized.linear_dynamic_fp16.default(x, self.packed)
        return functional.gelu(y) if gelu else y


class Int8(nn.Module):
    """Each row of the weights and of the input has its own scale."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        weight = plain.weight.detach().float()
        self.scales = _peaks(weight)[:, 0] / _LARGEST_WEIGHT
        whole = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self.zeros = torch.zeros(len(whole), dtype=torch.int64)
        self.offsets = -128 * whole.sum(1, dtype=torch.int32) * self.scales  # Inputs are unsigned.
        self.bias = torch.zeros(()) if plain.bias is None else plain.bias.detach().float()

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        step = _peaks(x) / 127
        whole = (x * step.reciprocal()).add_(128.5).to(torch.uint8)
        weights = self.packed, self.scales, self.zeros, self.offsets
        y = torch.ops.onednn.qlinear_pointwise.default(
            whole, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self.bias, y, step, out=y)
        return torch.ops.aten.gelu_(y) if gelu else y


def _peaks(rows: Tensor) -> Tensor:
    return rows.amax(-1, keepdim=True).maximum(-rows.amin(-1, keepdim=True)).add_(1e-9)


def replace_linears(
    network: nn.Module, names: str, faster: Callable[[nn.Linear], nn.Module]
) -> None:
    """For inference only. The plain weights are let go one layer at a time."""

    def replace(name: str) -> None:
        network.set_submodule(name, faster(plain := layers[name]))
        del plain.weight

    found = (x for x in network.named_modules() if re.fullmatch(names, x[0]))
    layers = {name: module for name, module in found if isinstance(module, nn.Linear)}
    with ThreadPoolExecutor(min(torch.get_num_threads(), 2)) as pool:  # Packing is not parallel.
        list(pool.map(replace, sorted(layers, key=lambda name: -layers[name].out_features)))
    release_freed_memory()


def pack_linears(network: nn.Module, names: str = ".*") -> None:
    """Where that is quicker, for the few rows of a decoder's step."""
    like = next(network.parameters())
    if in_cpu_bfloat16(like) or (like.dtype == torch.float32 and has_avx2(like.device)):
        replace_linears(network, names, Packed)
