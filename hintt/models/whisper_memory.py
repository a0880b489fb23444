"""The encoded audio, as Whisper's decoder attends to it at each step."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from hintt.models.layers import attend, in_cpu_bfloat16, keep_rows, packed, times_packed


class Memory(Protocol):
    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Over (B, heads, length, width)."""

    def select(self, rows: Sequence[int]) -> None: ...


def is_shared(like: Tensor, width: int) -> bool:
    """Sharing takes ten times the arithmetic, which only one beam in bfloat16 has to spare."""
    return width == 1 and in_cpu_bfloat16(like)


def remember(attentions: Sequence[Any], encoded: Tensor, width: int) -> Memory:
    return (_Shared if is_shared(encoded, width) else _Projected)(attentions, encoded)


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

    That is a twelfth of the memory for Whisper small, so many more windows share each step.
    """

    def __init__(self, attentions: Sequence[Any], encoded: Tensor) -> None:
        self.attentions, heads = attentions, attentions[0].heads
        self.rows = [(packed(x, heads), packed(x.T.contiguous(), heads)) for x in encoded]

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        attention, (rows, heads, length, width) = self.attentions[layer], queries.shape
        to_keys, to_values = (
            p.weight.view(heads, width, -1) for p in (attention.k_proj, attention.v_proj)
        )
        asked = (queries.transpose(0, 1).flatten(1, 2) * width**-0.5) @ to_keys
        asked = asked.view(heads, rows, -1).transpose(0, 1).reshape(rows, heads * length, -1)
        own = zip(asked, self.rows, strict=True)
        weights = torch.stack([times_packed(q, frames) for q, (frames, _) in own]).softmax(-1)
        own = zip(weights, self.rows, strict=True)
        heard = torch.stack(
            [times_packed(w, across).view(heads, length, -1) for w, (_, across) in own], 1
        )
        heard = heard.flatten(1, 2) @ to_values.mT + attention.v_proj.bias.view(heads, 1, width)
        return heard.view(heads, rows, length, width).transpose(0, 1)

    def select(self, rows: Sequence[int]) -> None:
        self.rows = [self.rows[row] for row in rows]
