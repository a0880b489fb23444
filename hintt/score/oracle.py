"""The best that choosing among the hypotheses could do."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from hintt.transcript import Segment, Transcript


def oracle(reference: Transcript, heard: Transcript, tokens: Callable[[str], str]) -> Transcript:
    """Each segment takes the hypothesis nearest to the reference's words during it."""
    timed = sorted(
        (segment.start + (segment.end - segment.start) * (place + 0.5) / len(words), word)
        for segment in reference.segments
        for words in [tokens(segment.text).split()]
        for place, word in enumerate(words)
    )
    times = np.array([time for time, _ in timed])

    def best(segment: Segment) -> Segment:
        first, stop = times.searchsorted([segment.start, segment.end])
        said = [word for _, word in timed[first:stop]]
        texts = [hypothesis.text for hypothesis in segment.hypotheses if hypothesis.text]
        text = min(texts, key=lambda x: Levenshtein.distance(tokens(x).split(), said), default="")
        return replace(segment, text=text or segment.text, words=())

    return replace(heard, segments=tuple(map(best, heard.segments)))
