"""DiariZen's segmentation network: WavLM, a Conformer, and one class for each set of speakers."""

from collections import OrderedDict
from itertools import combinations
from typing import Literal

import torch
from pydantic import ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from hintt.models.wavlm import Shape, WavLm
from hintt.settings import Settings


class Architecture(Settings):
    """`[model.args]` of config.toml, with upstream's defaults."""

    model_config = ConfigDict(extra="ignore")
    wavlm_src: str = "wavlm_base"
    attention_in: int = 256
    ffn_hidden: int = 1024
    num_head: int = 4
    num_layer: int = 4
    kernel_size: int = 31
    dropout: float = 0.1
    use_posi: Literal[False] = False
    output_activate_function: Literal[False] = False
    max_speakers_per_chunk: int = 4
    max_speakers_per_frame: int = 2
    sample_rate: Literal[16000] = 16000

    def classes(self) -> Tensor:
        """Who speaks in each class: (classes, slots)."""
        slots = range(self.max_speakers_per_chunk)
        sizes = range(self.max_speakers_per_frame + 1)
        sets = (members for size in sizes for members in combinations(slots, size))
        return torch.tensor([[slot in members for slot in slots] for members in sets])


def _chain(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


class _Transpose(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mT


class _SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.linearQ, self.linearK, self.linearV, self.linearO = (
            nn.Linear(width, width) for _ in range(4)
        )

    def forward(self, x: Tensor) -> Tensor:
        projections = self.linearQ, self.linearK, self.linearV
        q, k, v = (p(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for p in projections)
        heard = functional.scaled_dot_product_attention(q, k, v, None, self.dropout * self.training)
        return self.linearO(heard.transpose(1, 2).flatten(2))


class _ConformerBlock(nn.Module):
    def __init__(self, args: Architecture) -> None:
        super().__init__()
        width, kernel = args.attention_in, args.kernel_size

        def branch(**modules: nn.Module) -> nn.Sequential:
            return _chain(ln_norm=nn.LayerNorm(width), **modules, dropout=nn.Dropout(args.dropout))

        self.ffn1, self.ffn2 = (
            branch(
                w_1=nn.Linear(width, args.ffn_hidden),
                activation=nn.SiLU(),
                inner_dropout=nn.Dropout(args.dropout),
                w_2=nn.Linear(args.ffn_hidden, width),
            )
            for _ in range(2)
        )
        self.mha = branch(mha=_SelfAttention(width, args.num_head, args.dropout))
        self.conv = branch(
            to_channels=_Transpose(),
            pointwise_conv1=nn.Conv1d(width, 2 * width, 1),
            gate=nn.GLU(1),
            depthwise_conv=nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width),
            bn_norm=nn.BatchNorm1d(width),
            activation=nn.SiLU(),
            pointwise_conv2=nn.Conv1d(width, width, 1),
            to_frames=_Transpose(),
        )
        self.ln_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.ffn1(x) / 2
        x = x + self.mha(x)
        x = x + self.conv(x)
        return self.ln_norm(x + self.ffn2(x) / 2)


class Segmenter(nn.Module):
    def __init__(self, args: Architecture, shape: Shape) -> None:
        super().__init__()
        self.wavlm_model = WavLm(shape)
        self.weight_sum = nn.Linear(shape["encoder_num_layers"] + 1, 1, bias=False)
        self.proj = nn.Linear(shape["encoder_embed_dim"], args.attention_in)
        self.lnorm = nn.LayerNorm(args.attention_in)
        blocks = (_ConformerBlock(args) for _ in range(args.num_layer))
        self.conformer = _chain(conformer_layer=nn.Sequential(*blocks))
        self.classifier = nn.Linear(args.attention_in, len(args.classes()))

    def forward(self, waves: Tensor) -> Tensor:
        """Waves (B, N) give log-probabilities (B, frames, classes)."""
        states = zip(self.weight_sum.weight[0], self.wavlm_model.states(waves), strict=True)
        mixed = sum(weight * state for weight, state in states)
        return self.classifier(self.conformer(self.lnorm(self.proj(mixed)))).float().log_softmax(-1)
