"""The encoded audio, as Whisper's decoder attends to it at each step."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hintt.models.attention import attend, keep_rows
from hintt.models.linear import Int8, in_cpu_bfloat16, packed, times_packed


class Memory(Protocol):
    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Over (B, heads, length, width)."""

    def select(self, rows: Sequence[int]) -> None: ...


def frame_bytes(
    device: torch.device, dtype: torch.dtype, int8: bool, width: int, layers: int
) -> int:
    """What `remember` holds for each number that the encoder gives."""
    if width > 1 or device.type != "cpu":
        return 2 * layers * dtype.itemsize
    return 2 * layers if int8 else 4 * dtype.itemsize


def remember(attentions: Sequence[Any], encoded: Tensor, width: int) -> Memory:
    """It takes `encoded` over, and may reorder its rows in place."""
    if width > 1 or not encoded.is_cpu:
        return _Projected(attentions, encoded)
    if isinstance(attentions[0].k_proj, Int8):
        return _Bytes(attentions, encoded)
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


class _Bytes(Memory):
    """Keys and values in eight bits, since one beam's step does little but read them.

    A product with one query is a weighted sum of a table's rows, which is what an embedding bag
    computes. The keys' rows are channels, and the values' are frames.
    """

    def __init__(self, attentions: Sequence[Any], encoded: Tensor) -> None:
        def tables(attention: Any, row: Tensor) -> list[Tensor]:
            keys, values = attention.keys_values(row)
            pack = torch.ops.quantized.embedding_bag_byte_prepack
            return [pack(x.contiguous()) for x in (keys.mT, values)]

        self.layers = [
            [*map(torch.cat, zip(*(tables(attention, x) for x in encoded.split(1)), strict=True))]
            for attention in attentions
        ]

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        keys, values = self.layers[layer]
        scaled = (queries * queries.shape[-1] ** -0.5).unbind(2)
        return torch.stack([_sums(values, _sums(keys, q).softmax(-1)) for q in scaled], 2)

    def select(self, rows: Sequence[int]) -> None:
        self.layers = [[keep_rows(table, rows) for table in both] for both in self.layers]


def _sums(table: Tensor, weights: Tensor) -> Tensor:
    """`weights @ table`, for (B, heads, rows) and a packed (B, heads, rows, columns)."""
    rows = torch.arange(weights.numel(), dtype=torch.int32)
    starts = rows[:: weights.shape[-1]].contiguous()
    sums = torch.ops.quantized.embedding_bag_byte_rowwise_offsets.default(
        table.flatten(0, 2), rows, starts, per_sample_weights=weights.flatten()
    )
    return sums.unflatten(0, weights.shape[:2])


class _Shared(Memory):
    """The encoder's output itself, for all layers: each projects its queries and results instead.

    That takes ten times the arithmetic and a small part of the memory, so many more windows
    share each step.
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
