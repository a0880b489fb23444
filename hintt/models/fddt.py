"""Conditioning a Whisper-style encoder on diarization, with DiCoW's tensor names."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hintt.models.whisper_network import Attention
from hintt.train.task import Training

NAMES = r".*\.(initial_fddt|fddts|ca_enrolls)\."
CTC_NAMES = (
    r".*(encoder|audio_tower)\."
    r"(additional_layer|additional_self_attention_layer|subsample_conv\d|lm_head)\."
)
"""A branch that only helps training."""
FRESH = {"use_fddt": True, "use_pre_pos_fddt": True, "fddt_is_diagonal": True}
_CLASSES = ("silence", "target", "non_target", "overlap")


class Fddt(nn.Module):
    """A scale and a shift for each class of frame, mixed by the mask."""

    def __init__(self, width: int, without_target: float = 1) -> None:
        super().__init__()
        for name, scale in zip(_CLASSES, (without_target, 1) * 2, strict=True):
            linear = {"weight": torch.full([width], float(scale)), "bias": torch.zeros(width)}
            self.add_module(f"{name}_linear", nn.ParameterDict(linear))

    def forward(self, x: Tensor, masks: Tensor) -> Tensor:
        scales, shifts = (
            masks.mT.to(x.dtype)
            @ torch.stack([getattr(each, part) for each in self.children()]).to(x.dtype)
            for part in ("weight", "bias")
        )
        return torch.addcmul(shifts, x, scales)


class _Enrolment(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.cross_attn = Attention(width, heads)
        linears = nn.Linear(2 * width, hidden), nn.Linear(hidden, width)
        self.ffn = nn.Sequential(linears[0], nn.GELU(), nn.Identity(), linears[1])
        self.cross_gate = nn.ParameterDict({"gate": torch.zeros(1)})

    def forward(self, x: Tensor, voice: Tensor) -> Tensor:
        update = self.ffn(torch.cat([self.cross_attn(x, voice), x], 2))
        return x + self.cross_gate["gate"].tanh() * update


def attach(encoder: Any, config: Mapping[str, Any]) -> None:
    """Add the modules that a DiCoW config describes. They start out passing the target through."""
    width, count = encoder.conv2.out_channels, config.get("apply_fddt_to_n_layers", -1)
    encoder.initial_fddt = Fddt(width, 0.5) if config.get("use_pre_pos_fddt") else None
    encoder.fddts = nn.ModuleList(
        Fddt(width) for _ in encoder.layers[: None if count < 0 else count]
    )
    encoder.ca_enrolls = nn.ModuleList(
        nn.ModuleDict(
            {"cae": _Enrolment(width, config["encoder_attention_heads"], config["encoder_ffn_dim"])}
        )
        for _ in range(config["scb_layers"] if config.get("use_enrollments") else 0)
    )


def encode(encoder: Any, features: Tensor, masks: Tensor, *enrolment: Tensor) -> Tensor:
    """`enrolment` is the features and masks of a window with each row's voice, if it takes one."""
    rows = len(features)
    if enrolment:
        features, masks = torch.cat([features, enrolment[0]]), torch.cat([masks, enrolment[1]])
    x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(features)))).mT.contiguous()
    if encoder.initial_fddt:
        x = encoder.initial_fddt(x, masks)
    x = x + encoder.embed_positions.weight.to(x.dtype)
    for index, layer in enumerate(encoder.layers):
        if index < len(encoder.fddts):
            x = encoder.fddts[index](x, masks[: len(x)])
        if index < len(encoder.ca_enrolls):
            mixed = encoder.ca_enrolls[index].cae(x[:rows], x[rows:])
            x = torch.cat([mixed, x[rows:]]) if index + 1 < len(encoder.ca_enrolls) else mixed
        x = layer(x, attention_mask=None)
    return encoder.layer_norm(x)


class ConditionedTraining(Training):
    """Only the encoder's layers and the conditioning move. The defaults are Dixtral's."""

    steps: Annotated[int, Field(ge=1)] | None = 20000
    rate: Annotated[float, Field(gt=0)] = 6e-5
    fddt_rate: Annotated[float, Field(gt=0)] | None = None
    batch_size: Annotated[int, Field(ge=1)] = 32
    schedule: Literal["constant", "linear", "cosine"] = "cosine"
    warmup: Annotated[float, Field(ge=0)] = 5000
    mask_noise: bool = True
    micro_batch: Annotated[int, Field(ge=1, exclude=True)] = 1


def trained_groups(network: nn.Module, settings: ConditionedTraining) -> list[dict[str, Any]]:
    """Freezes the rest."""
    layers, conditioning = [], []
    for name, weight in network.requires_grad_(False).named_parameters():
        if re.match(NAMES, name):
            conditioning.append(weight.requires_grad_())
        elif re.match(r".*(encoder|audio_tower)\.layers\.", name):
            layers.append(weight.requires_grad_())
    return [{"params": layers}, {"params": conditioning, "lr": settings.fddt_rate or settings.rate}]
