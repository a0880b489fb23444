"""Which of an LLM's changes are let through. Only a segment's text can change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from hintt.correct.prompt import Change, texts
from hintt.transcript import Segment

_ONE_SYLLABLE = 2  # Edits allowed however short the segment is.


@dataclass(frozen=True, slots=True)
class Verdict:
    index: int | None
    before: str | None
    after: str | None
    rejected: str | None = None
    """Why, if it was."""


def review(
    changes: Iterable[Change], segments: Sequence[Segment], indices: range, max_edit: float
) -> Iterator[Verdict]:
    seen = set()
    for change in changes:
        if not 1 <= change.segment <= len(indices):
            yield Verdict(None, None, change.text, f"there is no segment {change.segment}")
            continue
        segment = segments[index := indices[change.segment - 1]]
        heard = texts(segment)
        chosen = heard[change.hypothesis - 1] if 1 <= change.hypothesis <= len(heard) else None
        text = chosen if change.text is None else " ".join(change.text.split())
        fault = None
        if index in seen:
            fault = "the segment is named twice"
        elif chosen is None or text is None:
            fault = f"there is no hypothesis {change.hypothesis}"
        elif not any(map(str.isalnum, text)):
            fault = "it would drop the segment"
        elif not any(_is_near(text, other, max_edit) for other in heard):
            fault = "it is far from every hypothesis"
        seen.add(index)
        if text != segment.text:
            yield Verdict(index, segment.text, text, fault)


def _is_near(text: str, other: str, max_edit: float) -> bool:
    allowed = max(_ONE_SYLLABLE * (max_edit > 0), int(max_edit * len(other)))
    return Levenshtein.distance(text.casefold(), other.casefold(), score_cutoff=allowed) <= allowed
