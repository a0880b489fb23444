"""What a trainable plugin gives the training loop, and the settings that every one shares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from pydantic import Field

from hintt.interfaces import Audio, Floats
from hintt.language import Language
from hintt.settings import Precision, Settings
from hintt.transcript import Segment

if TYPE_CHECKING:
    from torch import Tensor, nn

IGNORED = -100


class Training(Settings):
    epochs: Annotated[int, Field(ge=1)] = 1
    steps: Annotated[int, Field(ge=1)] | None = None
    """Replaces `epochs`."""
    rate: Annotated[float, Field(gt=0)] = 5e-5
    batch_size: Annotated[int, Field(ge=1)] = 128
    """Examples in one update, however many processes share them."""
    weight_decay: Annotated[float, Field(ge=0)] = 0
    schedule: Literal["constant", "linear", "cosine"] = "linear"
    warmup: Annotated[float, Field(ge=0)] = 0.02
    """Steps, or below 1 their share."""
    clip: Annotated[float, Field(gt=0)] | Literal["auto"] = 1.0
    """The largest gradient norm; auto is the 90th percentile of the last thousand."""
    patience: Annotated[int, Field(ge=1)] | None = None
    """Stop after this many epochs without a lower development loss."""
    average: Annotated[int, Field(ge=1)] = 1
    """How many of the best epochs are averaged, for a diarizer."""
    precision: Precision = "auto"
    """Of the arithmetic. Trained weights are held in float32."""
    seed: int = 0
    micro_batch: Annotated[int, Field(ge=1, exclude=True)] = 4
    """The most examples that a process holds at once."""
    activation_checkpointing: Annotated[bool, Field(exclude=True)] = False
    fsdp: Annotated[bool, Field(exclude=True)] = False
    """Share the weights out among the GPUs."""
    processes: Annotated[int | None, Field(ge=1, exclude=True)] = None
    """On each node. By default one for each GPU."""
    save_steps: Annotated[int, Field(ge=1, exclude=True)] = 500
    """Updates between points to resume from."""


@dataclass(frozen=True, slots=True)
class Example:
    """A stretch of a recording, with its labels in the recording's own time."""

    id: str
    audio: Audio
    start: float
    end: float
    segments: tuple[Segment, ...]
    language: Language
    speaker: str | None = None
    """The one to listen to, for a model that hears one at a time."""
    exchange: tuple[str, str] | None = None
    """A question and its answer, to learn in place of the words."""

    def part(self, start: float, end: float) -> Example:
        inside = tuple(s for s in self.segments if s.start < end and s.end > start)
        return replace(self, start=start, end=end, segments=inside)

    def wave(self, rate: int) -> Floats:
        return self.audio.read(self.start, self.end, rate)


class Task(Protocol):
    module: nn.Module

    def examples(self, recording: Example, training: bool) -> Iterable[Example]: ...

    def collate(self, examples: Sequence[Example], seeds: Sequence[int]) -> dict[str, Tensor]:
        """A batch with `labels` in it. Each example has a seed if it is to be augmented."""

    def loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Summed over the labels that are not `IGNORED`."""

    def groups(self) -> list[dict[str, Any]]:
        """For the optimiser. By default, biases and norms do not decay."""
        trained = [weight for weight in self.module.parameters() if weight.requires_grad]
        return [
            {"params": [weight for weight in trained if weight.ndim > 1]},
            {"params": [weight for weight in trained if weight.ndim < 2], "weight_decay": 0},
        ]

    def save(self, folder: Path) -> None:
        """Write the module as a folder that loads as `NAME:folder`."""
