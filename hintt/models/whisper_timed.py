"""Whisper writing times: each stretch of text lies between an opening and a closing time."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from hintt.decode.search import Beam
from hintt.models.whisper_decoding import FRAME, WhisperDecoding
from hintt.transcript import Word


class TimedDecoding(WhisperDecoding):
    """For one beam. Speech may start anywhere in the window, or not at all."""

    def start(self, width: int) -> Tensor:
        self.zero, rows = self.vocabulary.zero_time, len(self.prompts)
        self.bans[self.zero :] = 0
        self.tokens = torch.arange(len(self.bans), device=self.bans.device)
        self.earliest = self.tokens.new_full((rows, 1, 1), self.zero)
        self.within = torch.zeros_like(self.earliest, dtype=torch.bool)
        first = self._prefill(width)[:, None]
        return self._ruled(first, ~self.within)[:, 0]

    def step(self, tokens: Tensor, ancestors: Tensor | None) -> Tensor:
        timed = tokens[..., None] >= self.zero
        self.within = self.within ^ timed
        self.earliest = torch.where(timed, tokens[..., None] + self.within, self.earliest)
        return self._ruled(super().step(tokens, ancestors), timed)

    def _ruled(self, scores: Tensor, after_time: Tensor) -> Tensor:
        is_time, is_text = self.tokens >= self.zero, self.tokens < self.vocabulary.end
        wrong_time = is_time & ((self.tokens < self.earliest) | (self.within & after_time))
        scores = scores.masked_fill(wrong_time | (is_text & ~self.within), -torch.inf)
        times, others = scores[..., self.zero :], scores[..., : self.zero]
        others.masked_fill_(times.logsumexp(-1, True) > others.amax(-1, True), -torch.inf)
        return scores

    def select(self, rows: Sequence[int]) -> None:
        super().select(rows)
        self.within, self.earliest = self.within[list(rows)], self.earliest[list(rows)]

    def text(self, tokens: Sequence[int]) -> str:
        return "".join(
            "".join(f"<|{(token - self.zero) * FRAME:.2f}|>" for token in run)
            if timed
            else self.vocabulary.text(list(run)).replace("<|", "< |")
            for timed, run in groupby(tokens, lambda token: token >= self.zero)
        )

    def words(self, item: int, beam: Beam) -> tuple[Word, ...]:
        return ()
