"""Error counts for one recording: words through MeetEval, time through pyannote.metrics."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from hintt.config import Scoring
from hintt.errors import InputError
from hintt.settings import MAX_SPEAKERS
from hintt.transcript import Transcript, Turn

type Counts = Counter[str]
"""Seconds are counted in milliseconds, so that every count adds up exactly."""

RATES = {
    "tcpwer": ("tcp_errors", "length"),
    "cpwer": ("cp_errors", "length"),
    "der": ("time_errors", "speech"),
    "miss": ("missed", "speech"),
    "false_alarm": ("false_alarms", "speech"),
    "confusion": ("confused", "speech"),
}


def rates(counts: Counts) -> dict[str, float | None]:
    """In percent; None where there was nothing to get wrong."""
    return {
        name: 100 * counts[errors] / counts[total] if counts[total] and errors in counts else None
        for name, (errors, total) in RATES.items()
    }


def seglst(transcript: Transcript, tokens: Callable[[str], str]) -> Any:
    from meeteval.io import SegLST

    if len({s.speaker for s in transcript.segments}) > MAX_SPEAKERS:
        raise InputError(f"{transcript.id}: more than the limit of {MAX_SPEAKERS} speakers")
    return SegLST(
        [
            {"session_id": transcript.id, "speaker": s.speaker, "words": words}
            | {"start_time": s.start, "end_time": s.end}
            for s in transcript.segments
            if (words := tokens(s.text))
        ]
    )


def timed_errors(
    reference: Transcript, hypothesis: Transcript, tokens: Callable[[str], str], settings: Scoring
) -> Any:
    from meeteval.wer.wer.time_constrained import tcp_word_error_rate

    sides = seglst(reference, tokens), seglst(replace(hypothesis, id=reference.id), tokens)
    logging.disable(logging.WARNING)  # MeetEval warns of a speaker who overlaps their own words.
    try:
        return tcp_word_error_rate(*sides, collar=settings.collar)
    finally:
        logging.disable(logging.NOTSET)


def word_counts(
    reference: Transcript, hypothesis: Transcript, tokens: Callable[[str], str], settings: Scoring
) -> dict[str, int]:
    from meeteval.wer.wer.cp import cp_word_error_rate

    timed = timed_errors(reference, hypothesis, tokens, settings)
    sides = seglst(reference, tokens), seglst(replace(hypothesis, id=reference.id), tokens)
    errors = {"tcp_errors": timed.errors, "cp_errors": cp_word_error_rate(*sides).errors}
    return {"length": timed.length, **errors}


def time_counts(reference: Transcript, hypothesis: Transcript, settings: Scoring) -> dict[str, int]:
    """As md-eval scores: overlap counts, and only within the extent of the reference."""
    sides = (tuple(side.speaker_turns()) for side in (reference, hypothesis))
    return dict(_time_counts(*sides, settings.der_collar))


@lru_cache(1024)  # Stage 7 scores the same turns with other words.
def _time_counts(said: Sequence[Turn], heard: Sequence[Turn], collar: float) -> dict[str, int]:
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    def annotation(turns: Iterable[Turn]) -> Any:
        spans = defaultdict(list)
        for turn in turns:
            spans[turn.speaker].append(Segment(turn.start, turn.end))
        joined = ((s, who, who) for who, own in spans.items() for s in Timeline(own).support())
        return Annotation.from_records(joined)

    truth = annotation(said)
    found = DiarizationErrorRate(collar=2 * collar)(
        truth,
        annotation(heard),
        uem=Timeline([truth.get_timeline().extent()]),
        detailed=True,
    )
    names = {"missed": "missed detection", "false_alarms": "false alarm", "confused": "confusion"}
    errors = {name: round(1000 * found[theirs]) for name, theirs in names.items()}
    return errors | {"time_errors": sum(errors.values()), "speech": round(1000 * found["total"])}
