"""WavLM, whole or structurally pruned, with the tensor names of DiariZen's checkpoints."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

type Shape = Mapping[str, Any]
"""DiariZen's `wavlm_config`."""

HOP, FIELD = 320, 400
"""Samples between frames, and samples heard by one."""
_FRAMES_AT_ONCE = 256


def preset(name: str) -> Shape | None:
    own = yaml.safe_load(Path(__file__).with_name("wavlm_shapes.yaml").read_bytes()).get(name)
    if own is None:
        return None
    layers, large = len(own["hidden"]), own["large"]
    kept = own.get("kept_heads", [list(range(own["heads"]))] * layers)
    convolutions = zip(own["channels"], (10, 3, 3, 3, 3, 2, 2), (5, *[2] * 6), strict=True)
    return {
        "extractor_mode": "layer_norm" if large else "group_norm",
        "extractor_conv_layer_config": list(map(list, convolutions)),
        "extractor_conv_bias": False,
        "encoder_embed_dim": own["width"],
        "encoder_pos_conv_kernel": own.get("position_kernel", 128),
        "encoder_pos_conv_groups": 16,
        "encoder_num_layers": layers,
        "encoder_use_attention": list(map(bool, kept)),
        "encoder_use_feed_forward": [True] * layers,
        "encoder_total_num_heads": [own["heads"]] * layers,
        "encoder_remaining_heads": kept,
        "encoder_num_buckets": 320,
        "encoder_max_distance": 800,
        "encoder_ff_interm_features": own["hidden"],
        "encoder_layer_norm_first": large,
        "normalize_waveform": large,
        "encoder_ff_interm_dropout": 0.0,
        "encoder_layer_drop": 0.1 if large else 0.05,
        "aux_num_out": None,
    } | {f"encoder_{part}dropout": 0.1 for part in ("", "projection_", "attention_")}


class _Convolution(nn.Module):
    def __init__(self, before: int, size: list[int], norm: nn.Module | None) -> None:
        super().__init__()
        width, kernel, stride = size
        self.conv, self.layer_norm = nn.Conv1d(before, width, kernel, stride, bias=False), norm

    def forward(self, x: Tensor) -> Tensor:
        """Over (B, T, C), which spares the norms a transposition."""
        weight, stride = self.conv.weight[:, :, None], (1, self.conv.stride[0])
        x = functional.conv2d(x[:, None].permute(0, 3, 1, 2), weight, stride=stride)[:, :, 0]
        if isinstance(self.layer_norm, nn.LayerNorm):
            return functional.gelu(self.layer_norm(x.mT))
        return functional.gelu(self.layer_norm(x) if self.layer_norm else x).mT


class _Extractor(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.local = shape["extractor_mode"] == "layer_norm"
        self.conv_layers, before = nn.Sequential(), 1
        for index, size in enumerate(shape["extractor_conv_layer_config"]):
            whole = None if index else nn.GroupNorm(size[0], size[0])
            norm = nn.LayerNorm(size[0]) if self.local else whole
            self.conv_layers.append(_Convolution(before, size, norm))
            before = size[0]
        self.dummy_weight = nn.Parameter(torch.ones(before), requires_grad=False)

    def forward(self, waves: Tensor) -> Tensor:
        # The first layer's output is 400 MB for a minute. Pieces give the same frames.
        step = _FRAMES_AT_ONCE * HOP if self.local and waves.is_cpu else waves.shape[1]
        starts = range(0, waves.shape[1] - FIELD + 1, step)
        pieces = (waves[:, start : start + step + FIELD - HOP, None] for start in starts)
        return torch.cat([self.conv_layers(piece) for piece in pieces], 1) * self.dummy_weight


class _Attention(nn.Module):
    def __init__(self, shape: Shape, index: int) -> None:
        super().__init__()
        width, total = shape["encoder_embed_dim"], shape["encoder_total_num_heads"][index]
        self.heads, self.size = list(shape["encoder_remaining_heads"][index]), width // total
        self.dropout = shape["encoder_attention_dropout"]
        inner = len(self.heads) * self.size
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(width, inner) for _ in range(3))
        self.out_proj = nn.Linear(inner, width)
        self.gru_rel_pos_linear = nn.Linear(self.size, 8)
        self.gru_rel_pos_const = nn.Parameter(torch.ones(1, total, 1, 1))
        if index == 0:
            self.rel_attn_embed = nn.Embedding(shape["encoder_num_buckets"], total)

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        def split(y: Tensor) -> Tensor:
            return y.unflatten(2, (-1, self.size)).transpose(1, 2)

        gates = self.gru_rel_pos_linear(split(x)[:, self.heads]).unflatten(3, (2, 4))
        a, b = gates.sum(4).sigmoid().chunk(2, 3)
        gates = a * (b * self.gru_rel_pos_const[:, self.heads] - 1) + 2
        # With the keys reversed, the bias of every pair is a sliding view of one row.
        backwards, length = x.flip(1), x.shape[1]
        keys, values = split(self.k_proj(backwards)), split(self.v_proj(backwards))
        queries = split(self.q_proj(x))
        gates, row = gates.to(queries.dtype), offsets[self.heads].to(queries.dtype)
        block = _FRAMES_AT_ONCE if x.is_cpu else length
        parts = [
            functional.scaled_dot_product_attention(
                q, keys, values, gate * bias, self.dropout * self.training
            )
            for q, gate, bias in zip(
                queries.split(block, 2),
                gates.split(block, 2),
                row.unfold(1, length, 1).split(block, 1),
                strict=True,
            )
        ]
        return self.out_proj(torch.cat(parts, 2).transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, shape: Shape, index: int) -> None:
        super().__init__()
        width, hidden = shape["encoder_embed_dim"], shape["encoder_ff_interm_features"][index]
        self.norm_first = shape["encoder_layer_norm_first"]
        self.attention = _Attention(shape, index) if shape["encoder_use_attention"][index] else None
        self.feed_forward = None
        if shape["encoder_use_feed_forward"][index]:
            self.feed_forward = nn.Sequential()
            self.feed_forward.intermediate_dense = nn.Linear(width, hidden)
            self.feed_forward.activation = nn.GELU()
            self.feed_forward.output_dense = nn.Linear(hidden, width)
        self.layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(shape["encoder_dropout"])

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        for branch, norm, more in (
            (self.attention, self.layer_norm, (offsets,)),
            (self.feed_forward, self.final_layer_norm, ()),
        ):
            if branch is not None:
                x = x + self.dropout(branch(norm(x) if self.norm_first else x, *more))
            x = x if self.norm_first else norm(x)
        return x


class WavLm(nn.Module):
    recompute = False
    """Activation checkpointing."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape["encoder_embed_dim"]
        channels, kernel = (
            shape["extractor_conv_layer_config"][-1][0],
            shape["encoder_pos_conv_kernel"],
        )
        self.feature_extractor = _Extractor(shape)
        projection = nn.Sequential()
        projection.layer_norm = nn.LayerNorm(channels)
        projection.projection = nn.Linear(channels, width)
        projection.dropout = nn.Dropout(shape["encoder_projection_dropout"])
        groups = shape["encoder_pos_conv_groups"]
        positions = nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=groups)
        positions = nn.utils.parametrizations.weight_norm(positions, dim=2)
        transformer = {
            "pos_conv_embed": nn.ModuleDict({"conv": positions}),
            "layer_norm": nn.LayerNorm(width),
            "layers": nn.ModuleList(_Layer(shape, i) for i in range(shape["encoder_num_layers"])),
        }
        self.encoder: Any = nn.ModuleDict(
            {"feature_projection": projection, "transformer": nn.ModuleDict(transformer)}
        )

    def states(self, waves: Tensor) -> Iterator[Tensor]:
        """The input of the first layer, then the output of each."""
        transformer = self.encoder.transformer
        if self.shape["normalize_waveform"]:
            waves = functional.layer_norm(waves, waves.shape[1:])
        x = self._run(self.feature_extractor, waves)
        x = self.encoder.feature_projection(x)
        x = x + functional.gelu(transformer.pos_conv_embed.conv(x.mT)[..., : x.shape[1]]).mT
        if not self.shape["encoder_layer_norm_first"]:
            x = transformer.layer_norm(x)
        yield (x := functional.dropout(x, self.shape["encoder_dropout"], self.training))
        offsets = transformer.layers[0].attention.rel_attn_embed(self._buckets(x)).T
        for layer in transformer.layers:
            yield (x := self._run(layer, x, offsets))

    def _run(self, module: nn.Module, *inputs: Tensor) -> Tensor:
        if self.recompute and self.training:
            return checkpoint(module, *inputs, use_reentrant=False)
        return module(*inputs)

    def _buckets(self, x: Tensor) -> Tensor:
        """For each offset of a key from its query, latest first."""
        offsets = torch.arange(x.shape[1] - 1, -x.shape[1], -1, device=x.device)
        side = self.shape["encoder_num_buckets"] // 2
        exact, far = side // 2, offsets.abs()
        scale = math.log(self.shape["encoder_max_distance"] / exact)
        coarse = exact + ((far.clamp_min(1) / exact).log() / scale * (side - exact)).long()
        return side * (offsets > 0) + torch.where(far < exact, far, coarse.clamp_max(side - 1))
