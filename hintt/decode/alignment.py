"""Word times from a decoder's attention over the audio frames."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hintt.interfaces import Floats
from hintt.transcript import Word, word_spans


def token_starts(affinity: Floats) -> NDArray[np.int64]:
    """The first frame of each token on the best monotonic path through (tokens, frames)."""
    tokens, frames = affinity.shape
    sums = affinity.astype(float).cumsum(1)
    entries = np.zeros((tokens, frames), np.int64)
    best = sums[0]
    for token in range(1, tokens):
        # Entering at frame e and staying until f earns sums[f] - sums[e - 1].
        previous = np.maximum(best, np.r_[-np.inf, best[:-1]])
        gains = previous - np.r_[0, sums[token, :-1]]
        peaks = np.maximum.accumulate(gains)
        entries[token] = np.maximum.accumulate(np.where(gains == peaks, np.arange(frames), 0))
        step_back = np.r_[False, best[:-1] >= best[1:]]
        entries[token] = 2 * entries[token] + step_back[entries[token]]
        best = peaks + sums[token]
    starts = np.zeros(tokens, np.int64)
    frame = frames - 1
    for token in range(tokens - 1, 0, -1):
        starts[token], back = divmod(entries[token, frame], 2)
        frame = starts[token] - back
    return starts


def timed_words(text: str, stops: Sequence[int], times: Sequence[float]) -> tuple[Word, ...]:
    """Token i completes `text[:stops[i]]`, and lasts from `times[i]` to `times[i + 1]`."""
    words = []
    for first, stop in word_spans(text):
        # Punctuation's time is the pause after the word, so it is left out.
        letters = [index for index in range(first, stop) if text[index].isalnum()] or [first]
        opening, closing = (bisect_right(stops, letters[place]) for place in (0, -1))
        opening = min(opening, bisect_left(stops, letters[0]) + 1) if letters[0] else 0
        last = min(closing + 1, len(times) - 1)
        words.append(Word(first, stop, times[min(opening, last)], times[last]))
    return tuple(words)
