"""The one search: greedy, beam and sampling, for every model.

Beams are never copied. Each step appends one cache entry per beam, and a mask tells every beam
which entries are its ancestors, so an input's audio and prompt are held once.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

import torch
from torch import Tensor

from hintt.transcript import Word

TOP_P = 0.95
_LOOP_CHECK_STEPS, _LOOP_CHECK_TOKENS = 8, 1024
_GPU_STEPS_PER_SYNC = 8


@dataclass(frozen=True, slots=True)
class Beam:
    tokens: tuple[int, ...] = ()
    slots: tuple[int, ...] = ()
    """For each token, which of the step's beams predicted it."""
    log_probability: float = 0
    ending: Literal["open", "stop", "truncated", "loop"] = "open"

    @property
    def score(self) -> float:
        return self.log_probability / len(self.tokens)


class Decoding(Protocol):
    """A model's state for one batch of B inputs. It encodes once and owns its cache."""

    stop_tokens: Sequence[int]
    limits: Sequence[int]
    """The most tokens to generate for each input."""

    def start(self, width: int) -> Tensor:
        """Log-probabilities (B, V) of the first token."""

    def step(self, tokens: Tensor, ancestors: Tensor | None) -> Tensor:
        """Log-probabilities (B, K, V) after `tokens` (B, K).

        `ancestors` (B, K, steps * K) marks the generated entries that each beam may attend to,
        this step's included. It is None when K is 1.
        """

    def select(self, rows: Sequence[int]) -> None:
        """Keep these rows, in this order. A row that moves takes the place of a dropped one."""

    def text(self, tokens: Sequence[int]) -> str: ...

    def words(self, item: int, beam: Beam) -> tuple[Word, ...]:
        """Word times for a result of input number `item`, if the model has them."""
        return ()


@dataclass(slots=True)
class _Row:
    """One input's bookkeeping, which follows transformers' beam search with its defaults."""

    item: int
    width: int
    limit: int
    stop_tokens: Sequence[int]
    open: list[Beam] = field(default_factory=lambda: [Beam()])
    ended: list[Beam] = field(default_factory=list)
    done: bool = False

    def advance(self, totals: list[float], parents: list[int], tokens: list[int]) -> None:
        grown: list[Beam] = []
        for rank, (total, slot, token) in enumerate(zip(totals, parents, tokens, strict=True)):
            if total == -math.inf or (rank >= self.width and len(grown) == self.width):
                break
            parent = self.open[slot]
            path = (*parent.tokens, token), (*parent.slots, slot), total
            stops = token in self.stop_tokens
            if not stops and len(path[0]) < self.limit:
                grown.append(Beam(*path))
            elif rank < self.width:
                self.ended.append(Beam(*path, "stop" if stops else "truncated"))
        self.open = grown
        self.ended.sort(key=lambda beam: -beam.score)
        enough = len(self.ended) >= self.width
        self.done = not grown or (enough and grown[0].score <= self.ended[self.width - 1].score)

    def stop_if(self, loops: Callable[[Sequence[int]], bool]) -> None:
        if self.done or len(self.open[0].tokens) % _LOOP_CHECK_STEPS:
            return
        if loops((best := self.open[0]).tokens[-_LOOP_CHECK_TOKENS:]):
            self.ended.append(Beam(best.tokens, best.slots, best.log_probability, "loop"))
            self.ended.sort(key=lambda beam: -beam.score)
            self.done = True


@torch.inference_mode()
def search(
    model: Decoding,
    width: int = 1,
    *,
    temperature: float = 0,
    seeds: Sequence[int] = (),
    loops: Callable[[str], bool] = lambda _: False,
) -> list[list[Beam]]:
    """Each input's ended beams, best first. With a temperature, one beam is sampled per seed."""
    width = 1 if temperature else width
    predictions = model.start(width)[:, None]
    device, size = predictions.device, predictions.shape[-1]
    everyone = [_Row(i, width, limit, model.stop_tokens) for i, limit in enumerate(model.limits)]
    rows = everyone
    generators = [torch.Generator(device).manual_seed(seed) for seed in seeds if temperature]
    stop_tokens = torch.tensor(model.stop_tokens, device=device)
    candidates = 1 if width == 1 else width * (1 + len(stop_tokens))
    scores = predictions.new_zeros(len(rows), 1)
    itself = torch.eye(width, dtype=torch.bool, device=device)
    ancestors = itself.new_zeros(len(rows), 1, 0)
    unread: list[Tensor] = []
    steps_per_sync = 1 if device.type == "cpu" else _GPU_STEPS_PER_SYNC

    for length in count(1):
        totals = (scores[..., None] + predictions).flatten(1)
        if temperature:
            picks = _sample(predictions[:, 0], temperature, [generators[r.item] for r in rows])
        else:
            picks = totals.argmax(1, keepdim=True) if width == 1 else totals.topk(candidates)[1]
        scores, parents, tokens = totals.gather(1, picks), picks // size, picks % size
        unread.append(torch.stack([scores.double(), parents.double(), tokens.double()], 1))
        if width > 1:
            stopped = (tokens[..., None] == stop_tokens).any(-1)
            chosen = stopped.byte().argsort(dim=1, stable=True)[:, :width]
            scores, parents, tokens = (x.gather(1, chosen) for x in (scores, parents, tokens))
            inherited = ancestors.take_along_dim(parents[..., None], 1)
            ancestors = torch.cat([inherited, itself.expand(len(rows), -1, -1)], 2)

        if length % steps_per_sync == 0 or any(length == row.limit for row in rows):
            _read(rows, unread, lambda tokens: loops(model.text(tokens)))
            kept = _survivors(rows)
            if not kept:
                break
            if len(kept) < len(rows):
                model.select(kept)
                rows = [rows[index] for index in kept]
                scores, tokens, ancestors = scores[kept], tokens[kept], ancestors[kept]
        predictions = model.step(tokens, ancestors if width > 1 else None)
    return [row.ended for row in everyone]


def _read(rows: list[_Row], unread: list[Tensor], loops: Callable[[Sequence[int]], bool]) -> None:
    for step in torch.stack(unread).tolist():
        for row, (totals, parents, tokens) in zip(rows, step, strict=True):
            if not row.done:
                row.advance(totals, list(map(int, parents)), list(map(int, tokens)))
                row.stop_if(loops)
    unread.clear()


def _survivors(rows: list[_Row]) -> list[int]:
    """The unfinished rows, ordered so that as few as possible move."""
    alive = [index for index, row in enumerate(rows) if not row.done]
    return [alive.pop() if rows[index].done else index for index in range(len(alive))]


def _sample(predictions: Tensor, temperature: float, generators: list[torch.Generator]) -> Tensor:
    chances, order = (predictions / temperature).softmax(-1).sort(descending=True)
    chances = chances.masked_fill(chances.cumsum(-1) - chances >= TOP_P, 0)
    draws = [row.multinomial(1, generator=g) for row, g in zip(chances, generators, strict=True)]
    return order.gather(1, torch.stack(draws))
