"""The formats that a transcript can be written in."""

import html
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from hintt.data import seglst
from hintt.data.pages import transcript_page
from hintt.interfaces import Audio
from hintt.transcript import SENTENCE_ENDS, Segment, Transcript, Word

_LINE_COLUMNS = 42
_CUE_SECONDS = 7.0


def text(transcript: Transcript) -> str:
    rows = [(*gap, "[not transcribed]") for gap in transcript.gaps] + [
        (s.start, s.end, f"{s.speaker}: {s.text}" + "".join(f" [{flag}]" for flag in s.flags))
        for s in transcript.segments
        if s.text
    ]
    return "".join(
        f"[{_clock(start)[:-2]} - {_clock(end)[:-2]}] {_one_line(said)}\n"
        for start, end, said in sorted(rows, key=lambda row: row[0])
    )


def stm(transcript: Transcript) -> str:
    return "".join(
        f"{field(transcript.id)} 1 {field(s.speaker)} {s.start:.3f} {s.end:.3f} "
        f"{_one_line(s.text)}\n"
        for s in transcript.segments or [Segment("none", 0, 0, "")]
    )


def rttm(transcript: Transcript) -> str:
    return "".join(
        f"SPEAKER {field(transcript.id)} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
        f"<NA> <NA> {field(turn.speaker)} <NA> <NA>\n"
        for turn in transcript.speaker_turns()
    )


def srt(transcript: Transcript) -> str:
    # SubRip has no escapes; a word joiner stops players from seeing a tag or an arrow.
    inert = str.maketrans({"<": "<\u2060", ">": "\u2060>", "{": "{\u2060"})
    return "".join(
        f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n"
        f"{cue.text.translate(inert)}\n\n"
        for number, cue in enumerate(_cues(transcript), 1)
    )


def vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(cue.start)} --> {_clock(cue.end)}\n"
        f"<v {html.escape(_one_line(cue.speaker), False)}>{html.escape(cue.text, False)}\n\n"
        for cue in _cues(transcript)
    )


_FORMATS: dict[str, Callable[[Transcript], str]] = {
    "json": lambda transcript: seglst.dumps([transcript]),
    "txt": text,
    "srt": srt,
    "vtt": vtt,
    "stm": stm,
    "rttm": rttm,
}


def one(transcript: Transcript, format: str, audio: Audio | None = None) -> str:
    """Only a page holds the audio."""
    if format == "html":
        return transcript_page(transcript, audio, _clock)
    return _FORMATS[format](transcript)


def render(transcripts: Sequence[Transcript], format: str) -> str:
    """Several transcripts in one text, with headings if the format does not name recordings."""
    if format == "json":
        return seglst.dumps(transcripts)
    headed = len(transcripts) > 1 and format not in ("stm", "rttm")
    return "".join(f"==> {t.id} <==\n" * headed + one(t, format) for t in transcripts)


def field(name: str) -> str:
    """A name that cannot shift the columns of a whitespace-separated file."""
    return "_".join(name.split()) or "_"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _clock(seconds: float, point: str = ".") -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _columns(text: str) -> int:
    visible = (c for c in text if unicodedata.category(c) != "Mn")
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def _cues(transcript: Transcript) -> Iterator[Segment]:
    """At most two lines and seven seconds each, led by the speaker's name."""
    for segment in transcript.segments:
        label = f"{_one_line(segment.speaker)}: "
        for lines in _break_lines(segment, label):
            shown = "\n".join(_said(segment, line) for line in lines)
            start, end = lines[0][0].start, lines[-1][-1].end
            yield Segment(segment.speaker, start, max(end, start + 0.05), label + shown)


def _said(segment: Segment, words: list[Word]) -> str:
    return _one_line(segment.text[words[0].first : words[-1].stop])


def _break_lines(segment: Segment, label: str) -> Iterator[list[list[Word]]]:
    lines: list[list[Word]] = []
    for word in segment.timed_words():
        if lines:
            lead = label if len(lines) == 1 else ""
            fits = _columns(lead + _said(segment, [*lines[-1], word])) <= _LINE_COLUMNS
            ended = _said(segment, lines[-1]).endswith(SENTENCE_ENDS)
            in_time = word.end - lines[0][0].start <= _CUE_SECONDS
            if in_time and fits and not (ended and len(lines) == 2):
                lines[-1].append(word)
                continue
            if not in_time or ended or len(lines) == 2:
                yield lines
                lines = []
        lines.append([word])
    if lines:
        yield lines
