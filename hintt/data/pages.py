"""HTML pages that need no other file and no connection."""

import base64
import io
from collections.abc import Callable

from hintt.interfaces import Audio
from hintt.transcript import Segment, Transcript

_RATE, _BITS_PER_SECOND, _BLOCK = 16000, 24000, 60


def fill(template: str, **values: object) -> str:
    import jinja2

    loader = jinja2.PackageLoader("hintt.data")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template(template).render(values)


def transcript_page(
    transcript: Transcript, audio: Audio | None, clock: Callable[[float], str]
) -> str:
    """Without `audio`, the page asks for the recording."""
    turns = transcript.speaker_turns()
    gaps = (Segment("", *gap, "", flags=("not transcribed",)) for gap in transcript.gaps)
    return fill(
        "transcript.html",
        title=transcript.id,
        seconds=transcript.duration or max((turn.end for turn in turns), default=0) or 1,
        hues={name: (250 + 137 * n) % 360 for n, name in enumerate(transcript.speakers)},
        turns=turns,
        rows=[(s, _words(s)) for s in sorted([*transcript.segments, *gaps], key=lambda s: s.start)],
        sound=audio and base64.b64encode(_mp3(audio)).decode(),
        clock=clock,
    )


def _words(segment: Segment) -> list[tuple[str, str, float]]:
    """Each word, with the text before it and its time."""
    words = segment.timed_words()
    stops = [0, *(word.stop for word in words)]
    return [
        (segment.text[stop : word.first], segment.text[word.first : word.stop], word.start)
        for stop, word in zip(stops, words, strict=False)
    ]


def _mp3(audio: Audio) -> bytes:
    """At a constant bit rate, so that every browser seeks exactly."""
    import av

    with av.open(file := io.BytesIO(), "w", "mp3") as container:
        stream = container.add_stream("mp3", _RATE, layout="mono", bit_rate=_BITS_PER_SECOND)
        for start in range(0, int(audio.duration) + 1, _BLOCK):
            if len(wave := audio.read(start, min(start + _BLOCK, audio.duration), _RATE)):
                frame = av.AudioFrame.from_ndarray(wave.clip(-1, 1)[None], "flt", "mono")
                frame.sample_rate = _RATE
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    audio.close()
    return file.getvalue()
