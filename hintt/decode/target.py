"""Following one speaker through a recording, in the windows of a model that writes times."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hintt.diarize.stno import WINDOW
from hintt.diarize.turns import Span, bridge
from hintt.interfaces import Recording
from hintt.transcript import Segment, Turn

TIME = re.compile(r"<\|(\d+\.\d\d)\|>")
LEAD = 0.5
_WORTH_RESTARTING = 4.0


@dataclass(slots=True)
class Stream:
    recording: Recording
    speaker: str
    spans: Sequence[Span]
    start: float = 0
    segments: list[Segment] = field(default_factory=list)

    def move_to(self, time: float) -> bool:
        """Go on to the speaker's next speech, if there is any."""
        index = bisect_right(self.spans, time + 0.1, key=lambda span: span[1])
        if index < len(self.spans):
            self.start = max(time, self.spans[index][0] - LEAD)
        return index < len(self.spans)

    def take(self, text: str, flags: tuple[str, ...]) -> bool:
        """Keep what a window's text settles, and move on. False at the end."""
        end = min(self.start + WINDOW, self.recording.audio.duration)
        _, *fields = TIME.split(text)
        times = [min(self.start + float(time), end) for time in fields[::2]]
        words = [said.strip() for said in fields[1::2]]
        closed = [(a, b, said) for a, b, said in zip(times, times[1:], words, strict=False) if said]
        resume = end
        is_last = end >= self.recording.audio.duration and not flags
        if len(times) % 2 and not is_last and times[-1] > self.start + _WORTH_RESTARTING:
            resume = max(times[-1] - 1, closed[-1][1] if closed else 0)
        elif words and words[-1]:
            closed.append((times[-1], end, words[-1]))
        elif closed and not is_last and any(a < end < b for a, b in self.spans):
            resume = max(closed[-1][1], self.start + _WORTH_RESTARTING)
        language = self.recording.language.code if self.recording.language else None
        self.segments += [
            Segment(self.speaker, round(a, 3), round(b, 3), said, language, flags=flags)
            for a, b, said in closed
        ]
        return self.move_to(resume)


def speaker_spans(turns: Iterable[Turn | Segment]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for turn in turns:
        spans.setdefault(turn.speaker, []).append((turn.start, turn.end))
    return {speaker: bridge(own) for speaker, own in spans.items()}
