"""Covering a long recording with a model that writes speakers, times and words for one window.

Each window is prompted with what is already settled in it, and goes on from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, takewhile

from hintt.diarize.turns import Span, bridge
from hintt.interfaces import Progress, Recording
from hintt.transcript import Segment

_EDGE = 1.0  # A segment that ends this near the end of its window may be cut short.
_LEAD = 3.0
_LEAST_PROGRESS = 0.05


@dataclass(frozen=True, slots=True)
class Window:
    recording: Recording
    start: float
    end: float
    prefix: tuple[Segment, ...]
    """Timed from `start`."""


@dataclass(frozen=True, slots=True)
class Answer:
    segments: Sequence[Segment]
    """The whole ones that follow the prefix, timed from the window's start."""
    closed: bool
    """The model came to a proper end."""


def shifted(segment: Segment, seconds: float) -> Segment:
    start, end = (round(max(time + seconds, 0), 3) for time in (segment.start, segment.end))
    return replace(segment, start=start, end=end)


@dataclass(slots=True)
class Reading:
    """One recording's way through its windows."""

    recording: Recording
    length: float
    overlap: float
    settled: list[Segment] = field(default_factory=list)
    missed: list[Span] = field(default_factory=list)
    start: float = 0
    reached: float = 0
    """Everything before this is settled, or known to be silent or missed."""
    done: bool = False

    @property
    def end(self) -> float:
        return min(self.start + self.length, self.recording.audio.duration)

    def _recent(self) -> list[Segment]:
        earliest = self.start - self.length
        before = takewhile(lambda segment: segment.start >= earliest, reversed(self.settled))
        return [segment for segment in before if segment.end > self.start][::-1]

    def window(self) -> Window:
        """A segment that began before the window is shown only if it marks where to go on."""
        recent = self._recent()
        shown = [s for s in recent if s.start >= self.start or s is recent[-1]]
        prefix = tuple(shifted(segment, -self.start) for segment in shown)
        return Window(self.recording, self.start, self.end, prefix)

    def take(self, answer: Answer) -> None:
        new, start, end = self._sound(answer.segments), self.start, self.end
        last = end >= self.recording.audio.duration
        held = None
        if new and answer.closed and not last:
            cut_short = new[0].end > end - _EDGE and new[0].start - start > 2 * _LEAD
            held = new.pop() if len(new) > 1 or cut_short else None
        self.settled += new
        self.done = last and answer.closed
        before, self.reached = self.reached, max([self.reached, *(s.end for s in new)])
        stride = start + self.length - self.overlap
        if self.reached >= before + _LEAST_PROGRESS:
            self.start = max(start, self.reached - self.overlap)
            if held:
                self.start = max(start, min(self.start, held.start))
        elif held:
            self.start = max(start + _LEAST_PROGRESS, min(stride, held.start - _LEAD))
        else:
            self.start = end if last else stride
            if not answer.closed and self.reached < self.start:
                self.missed.append((self.reached, round(self.start, 3)))
            self.reached = max(self.reached, self.start)
            self.done = last
        self.start = round(self.start, 3)

    def _sound(self, segments: Sequence[Segment]) -> list[Segment]:
        """In order, within the window, and without what is already settled."""
        recent = self._recent()
        kept: list[Segment] = []
        for written in segments:
            segment = shifted(written, self.start)
            if segment.start >= self.end or any(_repeats(segment, old) for old in recent):
                continue
            start, seconds = segment.start, max(segment.end - segment.start, _LEAST_PROGRESS)
            if (earlier := kept or self.settled) and start < earlier[-1].start:
                start = min(earlier[-1].end, self.end)
            end = round(min(start + seconds, self.end), 3)
            kept.append(replace(segment, start=min(start, end), end=end))
        return kept

    def gaps(self) -> tuple[Span, ...]:
        return tuple(bridge(self.missed))


def _repeats(new: Segment, old: Segment) -> bool:
    shared = min(new.end, old.end) - max(new.start, old.start)
    alike = new.text == old.text or new.speaker == old.speaker
    return alike and shared >= (new.end - new.start) / 2


def read_all(
    readings: Sequence[Reading],
    answer: Callable[[Sequence[Window]], Sequence[Answer]],
    batch_size: int,
    progress: Progress,
) -> None:
    """A window of each unfinished recording goes into every round."""
    while pending := [reading for reading in readings if not reading.done]:
        for batch in batched(pending, batch_size, strict=False):
            for reading, given in zip(batch, answer([r.window() for r in batch]), strict=True):
                before = reading.reached
                reading.take(given)
                progress((reading.end if reading.done else reading.reached) - before)
