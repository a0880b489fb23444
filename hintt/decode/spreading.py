"""For a model that writes no times: where to cut a recording, and when its words were said."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hintt.data.audio import quietest
from hintt.diarize.turns import Span, bridge
from hintt.interfaces import Audio
from hintt.transcript import Segment, Turn, word_spans


def cut_at_silences(
    turns: Sequence[Turn | Segment], audio: Audio, longest: float
) -> Iterator[Span]:
    """Stretches of at most `longest` seconds that hold all the speech."""
    start = reached = None
    for first, last in bridge((turn.start, turn.end) for turn in turns):
        if start is not None and reached is not None and last - start > longest:
            yield start, reached
            start = None
        start, reached = first if start is None else start, last
        while reached - start > longest:
            yield start, (start := quietest(audio, start + 0.8 * longest, start + longest))
    if start is not None and reached is not None:
        yield start, reached


def spread(text: str, speaker: str, spans: Sequence[Span], language: str) -> Iterator[Segment]:
    """Share the words out among the speaker's turns, by the turns' lengths."""
    words = word_spans(text)
    spoken = np.cumsum([0, *(end - start for start, end in spans)])
    middles = np.array([(first + stop) / 2 for first, stop in words]) / max(len(text), 1)
    edges = middles.searchsorted(spoken / spoken[-1]).tolist()
    for span, (first, stop) in zip(spans, pairwise(edges), strict=True):
        if first < stop:
            said = text[words[first][0] : words[stop - 1][1]]
            yield Segment(speaker, *span, said, language, flags=("approximate",))
