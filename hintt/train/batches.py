"""The order of examples. It depends on the seed and the epoch, and not on the hardware."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from hintt import store
from hintt.train.task import Example, Task

_BATCHES_SORTED_TOGETHER = 50

type Draw = tuple[int, int]
"""An example's index, and the seed of its augmentation."""


@dataclass(frozen=True)
class Order:
    """Shuffled batches of like length. The last is filled with examples drawn twice."""

    lengths: Sequence[float]
    batch_size: int
    seed: int
    epoch: Callable[[], int]

    def __len__(self) -> int:
        return -(-len(self.lengths) // self.batch_size) * self.batch_size

    def __iter__(self) -> Iterator[Draw]:
        random = np.random.default_rng(store.seed(self.seed, self.epoch()))
        order = np.resize(random.permutation(len(self.lengths)), len(self))
        pools = np.arange(len(order)) // (self.batch_size * _BATCHES_SORTED_TOGETHER)
        lengths = np.asarray(self.lengths)[order] * random.uniform(0.97, 1.03, len(order))
        batches = order[np.lexsort((lengths, pools))].reshape(-1, self.batch_size)
        order = random.permutation(batches).ravel()
        return zip(order.tolist(), random.integers(1 << 60, size=len(order)).tolist(), strict=True)


@dataclass(frozen=True)
class Examples:
    """A dataset for torch. Audio is read only when a batch is made."""

    items: Sequence[Example]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, draw: Draw | int) -> tuple[Example, int | None]:
        index, seed = (draw, None) if isinstance(draw, int) else draw
        return self.items[index], seed


def collate(task: Task, drawn: Sequence[tuple[Example, int | None]]) -> dict[str, Tensor]:
    seeds = [seed for _, seed in drawn if seed is not None]
    return task.collate([example for example, _ in drawn], seeds)
