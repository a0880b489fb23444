"""Masks that say, frame by frame: silence, the target alone, only others, or an overlap."""

import math
from collections.abc import Iterable

import numpy as np

from hintt.interfaces import Floats
from hintt.transcript import Segment, Turn

FRAMES_PER_SECOND, WINDOW = 50, 30
_FRAMES = FRAMES_PER_SECOND * WINDOW


def stno(activity: Floats, target: int) -> Floats:
    """Probabilities of speaking (speakers, frames) give (4, frames)."""
    own, nobody_else = activity[target], np.delete(1 - activity, target, 0).prod(0)
    return np.stack(
        [side * company for company in (nobody_else, 1 - nobody_else) for side in (1 - own, own)]
    )


def stno_of_turns(
    turns: Iterable[Turn | Segment], speaker: str, start: float, end: float
) -> Floats:
    """(windows, 4, frames) from `start`, in whole windows. After `end` there is silence."""
    windows = max(1, math.ceil((end - start) / WINDOW - 1e-6))
    activity = np.zeros((2, windows * _FRAMES), np.float32)
    for turn in turns:
        if turn.end > start and turn.start < end:
            first = math.floor((turn.start - start) * FRAMES_PER_SECOND + 1e-6)
            stop = math.ceil((min(turn.end, end) - start) * FRAMES_PER_SECOND - 1e-6)
            activity[int(turn.speaker != speaker), max(first, 0) : stop] = 1
    return stno(activity, 0).reshape(4, windows, _FRAMES).swapaxes(0, 1).copy()


def enrolment_start(turns: Iterable[Turn | Segment], speaker: str, duration: float) -> float:
    """The window with most of the speaker alone, or failing that most of the speaker."""
    _, alone, _, overlapped = np.hstack([*stno_of_turns(turns, speaker, 0, duration)])
    sums = np.r_[0, (alone if alone.any() else overlapped).cumsum()]
    return float((sums[_FRAMES:] - sums[:-_FRAMES])[::5].argmax() * 5 / FRAMES_PER_SECOND)
