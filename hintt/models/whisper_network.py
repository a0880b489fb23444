"""Whisper for inference, with the tensor names of transformers' checkpoints.

Importing transformers' own class takes longer than transcribing a short file, and it keeps one
copy of the audio's keys and values for every beam.
"""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from hintt.models.attention import Cache, attend
from hintt.models.linear import Half, Int8, Linear, in_cpu_bfloat16, pack_linears, replace_linears
from hintt.models.whisper_memory import Memory

type Shape = Mapping[str, Any]
"""A checkpoint's config.json."""


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.v_proj, self.out_proj = (Linear(width, width) for _ in range(3))
        self.k_proj = Linear(width, width, bias=False)

    def queries(self, x: Tensor) -> Tensor:
        return self._split(self.q_proj(x))

    def keys_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self.k_proj(x)), self._split(self.v_proj(x))

    def merge(self, heads: Tensor) -> Tensor:
        return self.out_proj(heads.transpose(1, 2).flatten(2))

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        return self.merge(attend(self.queries(x), *self.keys_values(source)))

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class _Layer(nn.Module):
    recompute = False

    def __call__(self, *inputs: Any, **_: Any) -> Any:
        """Keywords are those of transformers' encoder layers, which are called the same way."""
        if self.recompute and self.training:
            return checkpoint(super().__call__, *inputs, use_reentrant=False)
        return super().__call__(*inputs)

    def __init__(self, shape: Shape, side: str) -> None:
        super().__init__()
        width, hidden = shape["d_model"], shape[f"{side}_ffn_dim"]
        self.self_attn = Attention(width, shape[f"{side}_attention_heads"])
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = Linear(width, hidden), Linear(hidden, width)

    def feed_forward(self, x: Tensor) -> Tensor:
        return x + self.fc2(self.fc1(self.final_layer_norm(x), gelu=True))


class _EncoderLayer(_Layer):
    def forward(self, x: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(x)
        return self.feed_forward(x + self.self_attn(normed, normed))


class _DecoderLayer(_Layer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, "decoder")
        self.encoder_attn = Attention(shape["d_model"], self.self_attn.heads)
        self.encoder_attn_layer_norm = nn.LayerNorm(shape["d_model"])

    def forward(self, x: Tensor, encoded: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(x)
        own = self.self_attn.queries(normed), *self.self_attn.keys_values(normed)
        x = x + self.self_attn.merge(functional.scaled_dot_product_attention(*own, is_causal=True))
        return self.feed_forward(x + self.encoder_attn(self.encoder_attn_layer_norm(x), encoded))

    def step(
        self, x: Tensor, index: int, cache: Cache, memory: Memory, mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        normed = self.self_attn_layer_norm(x)
        own = (
            self.self_attn.queries(normed),
            *cache.update(*self.self_attn.keys_values(normed), index),
        )
        x = x + self.self_attn.merge(functional.scaled_dot_product_attention(*own, mask))
        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(x))
        x = x + self.encoder_attn.merge(memory.attend(index, queries))
        return self.feed_forward(x), queries


def _table(rows: int, width: int, freeze: bool = False) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.empty(rows, width), freeze)  # Spares an import.


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape["d_model"]
        self.conv1 = nn.Conv1d(shape["num_mel_bins"], width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = _table(shape["max_source_positions"], width, freeze=True)
        self.layers = nn.ModuleList(
            _EncoderLayer(shape, "encoder") for _ in range(shape["encoder_layers"])
        )
        self.layer_norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(features))))
        x = x.mT.contiguous() + self.embed_positions.weight
        for layer in self.layers:
            x = layer(x)
        return self.layer_norm(x)


class Decoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embed_tokens = _table(shape["vocab_size"], shape["d_model"])
        self.embed_positions = _table(shape["max_target_positions"], shape["d_model"])
        self.layers: Any = nn.ModuleList(
            _DecoderLayer(shape) for _ in range(shape["decoder_layers"])
        )
        self.layer_norm = nn.LayerNorm(shape["d_model"])

    def follow(self, tokens: Tensor, encoded: Tensor) -> Tensor:
        """The state after each of some given tokens, without a cache."""
        x = self.embed_tokens(tokens) + self.embed_positions.weight[: tokens.shape[1]]
        for layer in self.layers:
            x = layer(x, encoded)
        return self.layer_norm(x)

    def forward(
        self, tokens: Tensor, places: slice, cache: Cache, memory: Memory, mask: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """The last states, and each layer's queries to the audio."""
        x = self.embed_tokens(tokens) + self.embed_positions.weight[places]
        queries = []
        for index, layer in enumerate(self.layers):
            x, asked = layer.step(x, index, cache, memory, mask)
            queries.append(asked)
        cache.filled += tokens.shape[1]
        return self.layer_norm(x), queries


class Network(nn.Module):
    _no_split_modules = ("_EncoderLayer", "_DecoderLayer")

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(shape), Decoder(shape)
        self.proj_out = Linear(shape["d_model"], shape["vocab_size"], bias=False)

    def for_search(self, int8: bool = False) -> Self:
        steps = r"proj_out|(?!.*encoder_attn\.[kv]_proj)decoder.*"
        if int8:
            replace_linears(self, f"(?!{steps}).*", Int8)  # First, since it frees memory.
            replace_linears(self, steps, Half)
            for name, weights in self.named_parameters():
                if "embed_tokens" not in name:  # It is large, and only looked up.
                    weights.data = weights.float()
            return self
        if in_cpu_bfloat16(self.proj_out.weight):
            pack_linears(self.encoder)
        pack_linears(self, steps)  # `Memory` reads the other projections' weights.
        return self

    def recompute(self, enabled: bool) -> None:
        """Activation checkpointing."""
        for module in self.modules():
            if isinstance(module, _Layer):
                module.recompute = enabled
