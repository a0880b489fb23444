"""Stretches of time: finding them in frame scores, and joining them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hintt.transcript import Turn

type Span = tuple[float, float]


def runs(active: NDArray[np.bool_]) -> list[list[int]]:
    """The first and the stop index of each run of true values."""
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False))
    return edges.reshape(-1, 2).tolist()


def bridge(spans: Iterable[Span], gap: float = 0) -> list[Span]:
    """Join spans that overlap or lie within `gap` of each other."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def join_turns(turns: Iterable[Turn], gap: float) -> list[Turn]:
    """Join a speaker's turns across pauses in which nobody else starts."""
    joined: list[Turn] = []
    for turn in sorted(turns):
        if joined and (last := joined[-1]).speaker == turn.speaker and turn.start - last.end <= gap:
            joined[-1] = Turn(last.start, max(last.end, turn.end), turn.speaker)
        else:
            joined.append(turn)
    return joined
