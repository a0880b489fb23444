"""Cutting turns to a recognizer's length, and packing them into full windows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from hintt.data.audio import quietest
from hintt.interfaces import Audio, Floats, Recognition
from hintt.transcript import SENTENCE_ENDS, Segment, Turn, Word

_ROUGHLY = 0.8  # Seconds: half of what a speaker vector hears.


@dataclass(frozen=True, slots=True)
class Piece:
    """A turn, and the slightly longer stretch of the recording that is heard for it."""

    turn: Turn
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


type Window = Sequence[Piece]


def without_overlap(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Overlapped speech is heard once, as part of the turn that began first."""
    covered = 0.0
    for turn in sorted(turns, key=lambda turn: (turn.start, -turn.end)):
        if turn.end > covered:
            yield replace(turn, start=max(turn.start, covered))
            covered = turn.end


def cut(turn: Turn, audio: Audio, longest: float) -> Iterator[Turn]:
    while turn.end - turn.start > longest:
        latest = min(turn.start + longest, turn.end - longest / 8)
        pause = quietest(audio, turn.start + longest * 0.6, latest)
        yield replace(turn, end=pause)
        turn = replace(turn, start=pause)
    yield turn


def with_margins(turns: Sequence[Turn], margin: float) -> Iterator[Piece]:
    """Margins take at most half of a pause, so that no sound belongs to two pieces."""
    for index, turn in enumerate(turns):
        before = (turn.start - turns[index - 1].end) / 2 if index else margin
        after = (turns[index + 1].start - turn.end) / 2 if index + 1 < len(turns) else margin
        before, after = (min(max(room, 0), margin) for room in (before, after))
        yield Piece(turn, turn.start - before, turn.end + after)


def pack(pieces: Iterable[Piece], longest: float) -> list[Window]:
    windows: list[list[Piece]] = []
    room = 0.0
    for piece in pieces:
        if piece.seconds > room:
            windows.append([])
            room = longest
        windows[-1].append(piece)
        room -= piece.seconds
    return list(windows)


def halves(window: Window, audio: Audio) -> list[Window]:
    if len(window) > 1:
        return [window[: len(window) // 2], window[len(window) // 2 :]]
    (piece,) = window
    third = (piece.turn.end - piece.turn.start) / 3
    pause = quietest(audio, piece.turn.start + third, piece.turn.end - third)
    return [
        [Piece(replace(piece.turn, end=pause), piece.start, pause)],
        [Piece(replace(piece.turn, start=pause), pause, piece.end)],
    ]


def listen(window: Window, audio: Audio, rate: int) -> Floats:
    return np.concatenate([audio.read(piece.start, piece.end, rate) for piece in window])


def unpack(window: Window, result: Recognition, language: str) -> list[Segment]:
    """One segment for each piece, holding the words that were said during it."""
    text = result.hypotheses[0].text
    offsets = accumulate((piece.seconds for piece in window), initial=0.0)
    shifts = [piece.start - offset for piece, offset in zip(window, offsets, strict=False)]
    shares: list[list[Word]] = [[] for _ in window]
    owner = 0
    for word in result.words:
        overlaps = [
            min(word.end + shift, piece.turn.end) - max(word.start + shift, piece.turn.start)
            for piece, shift in zip(window, shifts, strict=True)
        ]
        owner += int(np.argmax(overlaps[owner:]))
        shares[owner].append(
            replace(word, start=word.start + shifts[owner], end=word.end + shifts[owner])
        )
    turns = [piece.turn for piece in window]
    segments = divide(Segment("", 0, 0, text, language, flags=result.flags), turns, shares)
    return [replace(segments[0], text=text)] if len(window) == 1 and not result.words else segments


def divide(whole: Segment, turns: list[Turn], shares: list[list[Word]]) -> list[Segment]:
    """A segment for each turn, with its share of the whole's words."""
    _change_between_sentences(turns, shares, whole.text)
    segments = []
    for turn, words in zip(turns, shares, strict=True):
        first, stop = (words[0].first, words[-1].stop) if words else (0, 0)
        times = np.clip([(word.start, word.end) for word in words], turn.start, turn.end)
        moved = tuple(
            Word(word.first - first, word.stop - first, *when)
            for word, when in zip(words, times.round(3).tolist(), strict=True)
        )
        said = whole.text[first:stop]
        segments.append(
            Segment(
                turn.speaker, turn.start, turn.end, said, whole.language, moved, (), whole.flags
            )
        )
    return segments


def _change_between_sentences(turns: list[Turn], shares: list[list[Word]], text: str) -> None:
    """With no pause to go by, a diarizer only knows roughly where the speaker changes."""
    for index, (one, other) in enumerate(pairwise(list(turns))):
        if one.speaker == other.speaker or other.start > one.end or not shares[index]:
            continue
        words = shares[index] + shares[index + 1]
        ends = {
            place: round((word.end + following.start) / 2, 3)
            for place, (word, following) in enumerate(pairwise(words), 1)
            if text[: word.stop].endswith(SENTENCE_ENDS)
        }
        place = min(ends, key=lambda place: abs(ends[place] - one.end), default=0)
        if place and len(shares[index]) not in ends and abs(ends[place] - one.end) <= _ROUGHLY:
            time = min(max(ends[place], turns[index].start), other.end)
            shares[index : index + 2] = words[:place], words[place:]
            turns[index : index + 2] = replace(turns[index], end=time), replace(other, start=time)
