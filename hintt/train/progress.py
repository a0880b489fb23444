"""What a run leaves in its folder: points to resume from, each epoch's weights, and its losses."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn

from hintt import store

log = logging.getLogger(__name__)

type Curves = Mapping[str, Sequence[tuple[float, float]]]


def _sizes(checkpoint: Path) -> str:
    files = (path for path in checkpoint.rglob("*") if path.is_file() and path.name != "sizes.json")
    return json.dumps({str(f.relative_to(checkpoint)): f.stat().st_size for f in sorted(files)})


def seal(checkpoint: Path) -> None:
    store.write(checkpoint / "sizes.json", _sizes(checkpoint))


def newest_whole(folder: Path) -> Path | None:
    for path in sorted(folder.glob("checkpoint-*"), key=lambda p: -int(p.name.split("-")[1])):
        if (sealed := path / "sizes.json").is_file() and sealed.read_text() == _sizes(path):
            log.info("resuming from %s", path)
            return path
        log.warning("%s is incomplete; trying the one before", path)
    return None


def weights_file(folder: Path, epoch: int) -> Path:
    return folder / f"epoch-{epoch}.safetensors"


def load_average(module: nn.Module, folder: Path, epochs: Sequence[int]) -> None:
    sums: dict[str, Tensor | float] = defaultdict(float)
    for epoch in epochs:
        for name, tensor in load_file(weights_file(folder, epoch)).items():
            sums[name] = sums[name] + tensor
    module.load_state_dict({name: x / len(epochs) for name, x in sums.items()}, strict=False)


def development_losses(history: Sequence[Mapping[str, float]]) -> dict[int, float]:
    """By epoch; 0 is before training."""
    return {-int(-row["epoch"] // 1): row["eval_loss"] for row in history if "eval_loss" in row}


def plot(path: Path, curves: Curves, label: str) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure(layout="constrained")).subplots()
    lines = [
        axes.plot(*zip(*points, strict=True), marker="o" if len(points) < 50 else "")[0]
        for points in curves.values()
    ]
    axes.set(xlabel="Epoch", ylabel=label)
    axes.legend(lines, list(curves))
    with store.whole(path) as draft:
        figure.savefig(draft)
