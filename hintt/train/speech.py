"""What tuning any speech model involves: its examples, and full or LoRA updates."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from hintt.settings import Settings
from hintt.train.task import Example, Training
from hintt.transcript import Segment

log = logging.getLogger(__name__)


class Lora(Settings):
    rank: Annotated[int, Field(ge=1)] = 16
    alpha: Annotated[int, Field(ge=1)] = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05


class SpeechTraining(Training):
    lora: Lora | None = None
    """Train low-rank updates, which are merged into the saved model. `{}` takes the defaults."""


class RecognizerTraining(SpeechTraining):
    spec_augment: bool = False


def add_lora(module: nn.Module, lora: Lora | None, layers: str) -> None:
    """Freeze `module`, and adapt the linear layers whose full names match `layers`."""
    if lora:
        from peft import LoraConfig, inject_adapter_in_model

        sizes = {"r": lora.rank, "lora_alpha": lora.alpha, "lora_dropout": lora.dropout}
        inject_adapter_in_model(LoraConfig(target_modules=layers, **sizes), module)


def merged_state(module: nn.Module) -> dict[str, Tensor]:
    """The tensors under their own names, with any LoRA update added. The module is unchanged."""
    state = {
        name.replace(".base_layer.", "."): tensor
        for name, tensor in module.state_dict().items()
        if ".lora_" not in name
    }
    for name, layer in module.named_modules():
        if hasattr(layer, "lora_A"):
            update = layer.get_delta_weight("default").detach()
            state[f"{name}.weight"] = state[f"{name}.weight"].float() + update
    return state


def utterances(recording: Example, longest: float) -> Iterator[Example]:
    for segment in recording.segments:
        if segment.end - segment.start > longest:
            log.warning("left out: an utterance of over %g s, %r...", longest, segment.text[:30])
        elif segment.text:
            yield replace(recording, start=segment.start, end=segment.end, segments=(segment,))


def chunks(recording: Example, seconds: float) -> Iterator[Example]:
    """About `seconds` each, cut between utterances and never within one."""
    start, reached = 0.0, 0.0
    held: list[Segment] = []
    for segment in recording.segments:
        if held and segment.start >= reached and segment.end - start > seconds:
            end = min((reached + segment.start) / 2, max(reached, start + seconds))
            yield replace(recording, start=start, end=end, segments=tuple(held))
            start, held = end, []
        if not held:
            start = max(start, min(segment.start, segment.end - seconds))
        held.append(segment)
        reached = max(reached, segment.end)
    if held:
        end = min(recording.end, max(reached, start + seconds))
        yield replace(recording, start=start, end=end, segments=tuple(held))


def padded(rows: Sequence[Sequence[int]], filler: int) -> Tensor:

    longest = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (longest - len(row))] for row in rows])
