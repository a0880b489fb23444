"""Choosing a few settings on labelled recordings."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hintt.diarize.turns import Span


def descend(
    start: Mapping[str, float],
    choices: Mapping[str, Sequence[float]],
    error: Callable[[Mapping[str, float]], float],
) -> dict[str, float]:
    """Try each setting's choices in turn, twice over. A tie keeps the earlier value."""
    best = dict(start)
    errors: dict[tuple[float, ...], float] = {}

    def known(values: dict[str, float]) -> float:
        if (key := tuple(values.values())) not in errors:
            errors[key] = error(values)
        return errors[key]

    for name, values in [*choices.items()] * 2:
        best = min((best, *(best | {name: value} for value in values)), key=known)
    return best


def covered(spans: Iterable[Span], duration: float) -> NDArray[np.bool_]:
    """Which hundredths of a second the spans cover."""
    frames = np.zeros(round(duration * 100), bool)
    for start, end in spans:
        frames[max(0, round(start * 100)) : round(end * 100)] = True
    return frames
