"""The encoded audio, as Whisper's decoder attends to it at each step."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hintt.models.attention import attend, keep_rows
from hintt.models.linear import in_cpu_bfloat16, packed, times_packed


class Memory(Protocol):
    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Over (B, heads, length, width)."""

    def select(self, rows: Sequence[int]) -> None: ...


def is_shared(like: Tensor, width: int) -> bool:
    """Sharing takes ten times the arithmetic, which only one beam on a processor can spare."""
    return width == 1 and like.is_cpu


def remember(attentions: Sequence[Any], encoded: Tensor, width: int) -> Memory:
    """It takes `encoded` over, and may reorder its rows in place."""
    if not is_shared(encoded, width):
        return _Projected(attentions, encoded)
    return (_SharedPacked if in_cpu_bfloat16(encoded) else _Shared)(attentions, encoded)


class _Projected(Memory):
    """Keys and values for every layer."""

    def __init__(self, attentions: Sequence[Any], encoded: Tensor) -> None:
        self.layers = []
        for keys, values in (attention.keys_values(encoded) for attention in attentions):
            # A processor multiplies quickest by keys that are stored transposed.
            keys = keys.mT.contiguous().mT if keys.is_cpu else keys.contiguous()
            self.layers.append((keys, values.contiguous()))

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        return attend(queries, *self.layers[layer])

    def select(self, rows: Sequence[int]) -> None:
        self.layers = [(keep_rows(k, rows), keep_rows(v, rows)) for k, v in self.layers]


class _Shared(Memory):
    """The encoder's output itself, for all layers: each projects its queries and results instead.

    That is a small part of the memory, so many more windows share each step.
    """

    def __init__(self, attentions: Sequence[Any], encoded: Tensor) -> None:
        self.attentions, self.frames = attentions, encoded[:, None]

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        attention, (rows, heads, length, width) = self.attentions[layer], queries.shape
        to_keys, to_values = (
            p.weight.view(heads, width, -1) for p in (attention.k_proj, attention.v_proj)
        )
        asked = (queries.transpose(0, 1).flatten(1, 2) * width**-0.5) @ to_keys
        asked = asked.view(heads, rows, -1).transpose(0, 1).reshape(rows, heads * length, -1)
        heard = self._weigh(asked).view(rows, heads, length, -1).transpose(0, 1)
        heard = heard.flatten(1, 2) @ to_values.mT + attention.v_proj.bias.view(heads, 1, width)
        return heard.view(heads, rows, length, width).transpose(0, 1)

    def _weigh(self, asked: Tensor) -> Tensor:
        return scaled_dot_product_attention(asked[:, None], self.frames, self.frames, scale=1)

    def select(self, rows: Sequence[int]) -> None:
        self.frames = keep_rows(self.frames, rows)


class _SharedPacked(_Shared):
    """In bfloat16, packed products are quicker than the fused kernel."""

    def __init__(self, attentions: Sequence[Any], encoded: Tensor) -> None:
        self.attentions, heads = attentions, attentions[0].heads
        self.rows = [(packed(x, heads), packed(x.T.contiguous(), heads)) for x in encoded]

    def _weigh(self, asked: Tensor) -> Tensor:
        own = zip(asked, self.rows, strict=True)
        weights = torch.stack([times_packed(q, frames) for q, (frames, _) in own]).softmax(-1)
        own = zip(weights, self.rows, strict=True)
        return torch.stack([times_packed(w, across) for w, (_, across) in own])

    def select(self, rows: Sequence[int]) -> None:
        self.rows = [self.rows[row] for row in rows]
