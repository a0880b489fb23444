"""Attention and its cache, by the quickest route on each processor."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hintt.models.linear import in_cpu_bfloat16

_QUERIES_AT_ONCE = 500  # Their scores stay within a processor's cache.
_ROOM = 64


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Unmasked attention over (B, heads, length, width)."""
    if not in_cpu_bfloat16(queries):
        return functional.scaled_dot_product_attention(queries, keys, values)
    # Plain products are twice as quick as torch's fused kernel in this precision.
    queries = queries * queries.shape[-1] ** -0.5
    if queries.shape[2] < _QUERIES_AT_ONCE:
        return (queries @ keys.mT).softmax(-1) @ values
    heads = zip(*(x.flatten(0, 1) for x in (queries, keys, values)), strict=True)
    if (
        not torch.is_grad_enabled()
        and (heard := _attend_in_one_pass(queries, keys, values)).sum().isfinite()
    ):
        return heard
    return torch.stack([(q @ k.mT).softmax(-1) @ v for q, k, v in heads]).view(queries.shape)


def _attend_in_one_pass(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """A softmax without its passes for the maximum and the sum. An overflow gives NaN.

    Centred keys put each query's mean score at zero, and a column of ones adds up the weights.
    """
    keys = (keys - keys.mean(2, keepdim=True)).mT.contiguous()
    values = functional.pad(values, (0, 1), value=1)
    sums = values.new_empty(*queries.shape[:3], values.shape[3])
    for q, k, v, out in zip(*(x.flatten(0, 1) for x in (queries, keys, values, sums)), strict=True):
        for part, into in zip(q.split(_QUERIES_AT_ONCE), out.split(_QUERIES_AT_ONCE), strict=True):
            torch.mm((part @ k).exp_(), v, out=into)
    return sums[..., :-1] / sums[..., -1:].nan_to_num(torch.nan, torch.nan)


def keep_rows(tensor: Tensor, rows: Sequence[int]) -> Tensor:
    """`tensor[rows]` in place, for `Decoding.select`: only the rows that move are copied."""
    for place, row in enumerate(rows):
        if place != row:
            tensor[place] = tensor[row]
    return tensor[: len(rows)]


class Cache:
    """A decoder's keys and values, with room to grow. Its owner advances `filled`."""

    def __init__(self) -> None:
        self.layers: dict[int, Tensor] = {}
        """Each (B, 2, heads, room, width)."""
        self.filled = 0

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, Tensor]:
        stop, old = self.filled + keys.shape[2], self.layers.get(layer)
        if old is None or old.shape[3] < stop:
            room = stop + max(_ROOM, stop // 4)
            self.layers[layer] = keys.new_empty(len(keys), 2, keys.shape[1], room, keys.shape[3])
            if old is not None:
                self.layers[layer][:, :, :, : self.filled] = old[:, :, :, : self.filled]
        both = self.layers[layer][:, :, :, :stop]
        both[:, 0, :, self.filled :], both[:, 1, :, self.filled :] = keys, values
        return both[:, 0], both[:, 1]

    def select(self, rows: Sequence[int]) -> None:
        for layer, both in self.layers.items():
            keep_rows(both[:, :, :, : self.filled], rows)
            self.layers[layer] = both[: len(rows)]
