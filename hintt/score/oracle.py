"""The best that choosing among the hypotheses, or among the speakers, could do."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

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


def rightly_attributed(reference: Transcript, heard: Transcript) -> Transcript:
    """Each word goes to whoever the reference has speaking nearest to it."""
    if not reference.segments:
        return heard
    starts, ends = np.array([(s.start, s.end) for s in reference.segments]).T
    segments = []
    for segment in heard.segments:
        words = segment.timed_words()
        middles = np.array([(word.start + word.end) / 2 for word in words])[:, None]
        nearest = np.maximum(starts - middles, middles - ends).argmin(1).tolist()
        for index, run in groupby(zip(nearest, words, strict=True), lambda both: both[0]):
            own = [word for _, word in run]
            said = segment.text[own[0].first : own[-1].stop]
            segments.append(
                Segment(reference.segments[index].speaker, own[0].start, own[-1].end, said)
            )
    return replace(heard, segments=tuple(segments))
