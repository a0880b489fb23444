"""Inference layers that take the quickest route on each processor."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _in_cpu_bfloat16(tensor: Tensor) -> bool:
    on_cpu = tensor.device.type == "cpu" and tensor.dtype == torch.bfloat16
    return on_cpu and torch.backends.mkldnn.is_available()


class Linear(nn.Linear):
    """After `pack`, a processor keeps the weights in oneDNN's layout and fuses the GELU."""

    packed: Tensor | None = None

    def pack(self) -> None:
        if _in_cpu_bfloat16(self.weight):
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), None)
            del self.weight

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        if self.packed is None:
            return functional.gelu(super().forward(x)) if gelu else super().forward(x)
        after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, *after)


def pack_linears[Module: nn.Module](network: Module, only: str = "") -> Module:
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear) and name == (only or name):
            faster = Linear(module.in_features, module.out_features, device="meta")
            faster.weight, faster.bias = module.weight, module.bias
            del module.weight
            faster.pack()
            network.set_submodule(name, faster)
    return network


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Unmasked attention over (B, heads, length, width)."""
    if not _in_cpu_bfloat16(queries):
        return functional.scaled_dot_product_attention(queries, keys, values)
    # Plain products are twice as quick as torch's fused kernel in this precision.
    queries = queries * queries.shape[-1] ** -0.5
    if queries.shape[2] < 256:
        return (queries @ keys.mT).softmax(-1) @ values
    heads = zip(*(x.flatten(0, 1) for x in (queries, keys, values)), strict=True)
    return torch.stack([(q @ k.mT).softmax(-1) @ v for q, k, v in heads]).view(queries.shape)


def keep_rows(tensor: Tensor, rows: list[int]) -> Tensor:
    """`tensor[rows]` in place, for `Decoding.select`: only the rows that move are copied."""
    for place, row in enumerate(rows):
        if place != row:
            tensor[place] = tensor[row]
    return tensor[: len(rows)]
