"""MOSS-Transcribe-Diarize, which writes `[0.50][S01]good morning[1.70]`."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from hintt.decode.continuation import Answer
from hintt.decode.unified import WindowOptions
from hintt.models.unified_llm import UnifiedLlm
from hintt.transcript import Segment

_TIME = r"(?:[0-9]{1,2}:){0,2}[0-9]{1,6}(?:\.[0-9]{1,6})?"
_OPENING = re.compile(rf"\[({_TIME})\]\[S([0-9]{{1,4}})\]")
_REST = re.compile(rf"((?:(?!\[{_TIME}\]).)*+)\[({_TIME})\](?!\[S[0-9])\s*", re.DOTALL)


class MossOptions(WindowOptions):
    model: str = "hf-audio/MOSS-Transcribe-Diarize-HF"
    """A hub id or a folder."""
    window: Annotated[float, Field(ge=10, le=5400)] = 5400
    """Seconds heard at once."""


class Moss(UnifiedLlm):
    """MOSS-Transcribe-Diarize: 0.9 B parameters, and up to 90 minutes in one pass."""

    Options = MossOptions
    model_type = "moss_transcribe_diarize"
    architecture = "MossTranscribeDiarizeForConditionalGeneration"
    separator, closing = "[", ""

    def hint(self, vocabulary: list[str]) -> dict[str, object]:
        return {"type": "keywords", "keywords": vocabulary}

    @staticmethod
    def render(segments: Sequence[Segment]) -> str:
        return "".join(
            f"[{s.start:.2f}][S{int(s.speaker) + 1:02}]{s.text}[{s.end:.2f}]" for s in segments
        )

    @staticmethod
    def parse(text: str) -> Answer:
        first = _OPENING.search(text)
        segments, place = [], first.start() if first else 0
        while (opening := _OPENING.match(text, place)) and (
            rest := _REST.match(text, opening.end())
        ):
            times = _seconds(opening[1]), _seconds(rest[2])
            segments.append(Segment(str(int(opening[2]) - 1), *times, rest[1].strip()))
            place = rest.end()
        return Answer(segments, not text[place:].strip("] \n"))


def _seconds(time: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))
