"""Telling speakers apart again over a whole recording, after any diarizer or unified model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hintt.decode.packing import divide
from hintt.diarize.cells import embed_cells
from hintt.diarize.counting import find_speakers
from hintt.diarize.smoothing import Labels, group_centres
from hintt.diarize.turns import join_turns, runs
from hintt.interfaces import Audio, Embedder
from hintt.settings import Speakers
from hintt.transcript import Segment, Transcript, Turn, Word, speaker_names

_WINDOW, _STEP = 1.6, 0.4
_NEAR = 15.0  # Within this many seconds, a model has both voices in view.
_TRUST = 0.05
_SURELY_SOMEONE = 2.0


def relink(
    transcript: Transcript, audio: Audio, embedder: Embedder, bounds: Speakers
) -> Transcript:
    if not (segments := sorted(transcript.segments, key=lambda segment: segment.start)):
        return transcript
    spans = [(segment.start, max(segment.end, segment.start + 0.1)) for segment in segments]
    cells = embed_cells(spans, audio, embedder, _WINDOW, _STEP)
    starts = np.array([segment.start for segment in segments])
    nearby = [slice(*starts.searchsorted([start - _NEAR, start + _NEAR])) for start in starts]
    fewest = min(max(bounds.min, *(_voices(segments[near]) for near in nearby)), bounds.max)
    labels = find_speakers(cells, embedder.thresholds, Speakers(min=fewest, max=bounds.max))

    likeness = cells.vectors @ group_centres(cells, labels)[0].T * cells.seconds[:, None]
    counts = [max(1, round((end - start) / _STEP)) for start, end in spans]
    fits = np.add.reduceat(likeness, np.cumsum([0, *counts[:-1]]))
    claims = np.eye(fits.shape[1])[fits.argmax(1)] * np.diff(spans)
    chosen = []
    for segment, fit, near in zip(segments, fits, nearby, strict=True):
        # A brief sound says little about its voice, so it follows what the model took it for.
        votes = claims[near][[other.speaker == segment.speaker for other in segments[near]]].sum(0)
        chosen.append(int((fit + _TRUST * votes / votes.sum()).argmax()))
    own = np.split(labels, np.cumsum(counts[:-1]))
    parts = [part for each in zip(segments, chosen, own, strict=True) for part in _split(*each)]
    return replace(transcript, segments=tuple(parts)).renamed(
        speaker_names(s.speaker for s in parts)
    )


def _split(segment: Segment, label: int, cells: Labels) -> list[Segment]:
    """Between words, wherever another voice goes on for long enough to be sure of."""
    edges, sure = np.linspace(segment.start, segment.end, len(cells) + 1).round(3), cells.copy()
    for first, stop in runs(cells != label):
        if edges[stop] - edges[first] < _SURELY_SOMEONE:
            sure[first:stop] = label
    if not segment.words or (sure == label).all():
        return [replace(segment, speaker=str(label))]
    cells_turns = map(Turn, edges[:-1].tolist(), edges[1:].tolist(), map(str, sure), strict=True)
    turns = join_turns(cells_turns, 0)
    shares: list[list[Word]] = [[] for _ in turns]
    for word in segment.words:
        shares[sum(word.start + word.end > 2 * turn.start for turn in turns[1:])].append(word)
    return [part for part in divide(segment, turns, shares) if part.text]


def _speech(segments: Sequence[Segment]) -> Counter[str]:
    milliseconds: Counter[str] = Counter()
    for segment in segments:
        milliseconds[segment.speaker] += round(1000 * (segment.end - segment.start))
    return milliseconds


def _voices(segments: Sequence[Segment]) -> int:
    return sum(spoken >= 1000 * _SURELY_SOMEONE for spoken in _speech(segments).values())


def at_most(transcript: Transcript, most: int) -> Transcript:
    """Without listening again: a label too many goes to whoever has been silent the longest."""
    speech = _speech(transcript.segments)
    if len(speech) <= most:
        return transcript
    names = {speaker: speaker for speaker, _ in speech.most_common(most)}
    last_heard = dict.fromkeys(names, -1.0)
    for segment in transcript.segments:
        name = names.setdefault(segment.speaker, min(last_heard, key=last_heard.__getitem__))
        last_heard[name] = segment.end
    merged = transcript.renamed(names)
    return merged.renamed(speaker_names(merged.speakers))
