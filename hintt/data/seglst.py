"""Transcripts as MeetEval's SegLST, with hintt's own fields beside the standard five."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, astuple
from typing import Any

from hintt.errors import InputError
from hintt.transcript import Hypothesis, Segment, Transcript, Turn, Word

FORMAT_VERSION = 1


def dumps(transcripts: Iterable[Transcript]) -> str:
    lines = (json.dumps(row, ensure_ascii=False) for t in transcripts for row in _rows(t))
    return "[\n" + ",\n".join(lines) + "\n]\n"


def _rows(transcript: Transcript) -> list[dict[str, Any]]:
    rows = []
    # MeetEval takes a recording without rows for one that was never decoded.
    for segment in transcript.segments or [Segment("", 0, 0, "")]:
        extras = {
            "language": segment.language,
            "word_times": [astuple(word) for word in segment.words],
            "hypotheses": [asdict(hypothesis) for hypothesis in segment.hypotheses],
            "flags": segment.flags,
        }
        rows.append(
            {
                "session_id": transcript.id,
                "speaker": segment.speaker,
                "start_time": segment.start,
                "end_time": segment.end,
                "words": segment.text,
            }
            | {name: value for name, value in extras.items() if value}
        )
    rows[0]["hintt"] = {
        "format_version": FORMAT_VERSION,
        "duration": transcript.duration,
        "locale": transcript.locale,
        "turns": [astuple(turn) for turn in transcript.turns],
        "gaps": transcript.gaps,
    }
    return rows


def loads(content: str | bytes, name: object) -> list[Transcript]:
    try:
        rows = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON ({error})") from None
    if not isinstance(rows, list):
        raise InputError(f"{name}: not SegLST, which is a list of segments")
    segments: dict[str, list[Segment]] = defaultdict(list)
    headers: dict[str, dict[str, Any]] = defaultdict(dict)
    for number, row in enumerate(rows, 1):
        try:
            session, segment = str(row["session_id"]), _segment(row)
            segments[session] += [segment] if segment.text or segment.end > segment.start else []
            if "hintt" in row:
                headers[session] = _header(row["hintt"])
        except KeyError as error:
            raise InputError(f"{name}: segment {number} has no {error}") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{name}: segment {number}: {error}") from None
    return [Transcript(id, tuple(found), **headers[id]) for id, found in segments.items()]


def check_times(start: str | float, end: str | float) -> tuple[float, float]:
    try:
        times = float(start), float(end)
    except ValueError:
        raise ValueError(f"{start!r} and {end!r} are not both seconds, such as 1.5") from None
    if not 0 <= times[0] <= times[1] < math.inf:
        raise ValueError(f"the times {start} to {end} are not a stretch of a recording")
    return times


def _segment(row: Any) -> Segment:
    if not isinstance(row["words"], str):
        raise TypeError("'words' is not text")
    return Segment(
        str(row["speaker"]),
        *check_times(row["start_time"], row["end_time"]),
        row["words"],
        row.get("language"),
        tuple(Word(int(a), int(b), *check_times(c, d)) for a, b, c, d in row.get("word_times", ())),
        tuple(Hypothesis(**hypothesis) for hypothesis in row.get("hypotheses", ())),
        tuple(row.get("flags", ())),
    )


def _header(header: Any) -> dict[str, Any]:
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError(f"format {header['format_version']} needs a newer hintt")
    turns = tuple(Turn(*check_times(a, b), str(speaker)) for a, b, speaker in header["turns"])
    gaps = tuple(check_times(*gap) for gap in header.get("gaps", ()))
    return {
        "turns": turns,
        "gaps": gaps,
        "duration": header["duration"],
        "locale": header["locale"],
    }
