"""Lhotse manifests as plain JSON lines, since importing Lhotse loads torch."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hintt import store
from hintt.data.labels import cut_id, parse_lines, supervision_segment
from hintt.transcript import Transcript

type Row = dict[str, Any]


def read_rows(path: Path) -> Iterator[Row]:
    return parse_lines(path, lambda line: dict(json.loads(line)))


@contextmanager
def writer(path: Path) -> Iterator[Callable[[Row], object]]:
    """Equal rows give equal bytes, so that a manifest's digest can stand for its content."""
    with (
        store.whole(path) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile("", "wb", 3, raw, mtime=0) as file,
    ):
        yield lambda row: file.write(f"{json.dumps(row, ensure_ascii=False)}\n".encode())


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    with writer(path) as write:
        for row in rows:
            write(row)


def make_cut(audio: Path, info: Any, labels: Transcript) -> Row:
    """A cut of a whole recording. `info` is soundfile's."""
    channels = list(range(info.channels))
    channel = channels if len(channels) > 1 else 0
    supervisions = [
        {
            "id": f"{labels.id}-{number:05}",
            "recording_id": labels.id,
            "start": segment.start,
            "duration": round(segment.end - segment.start, 8),
            "channel": channel,
            "text": segment.text,
            "language": segment.language,
            "speaker": segment.speaker,
            "custom": {"locale": labels.locale},
        }
        for number, segment in enumerate(labels.segments)
    ]
    return {
        "id": labels.id,
        "start": 0,
        "duration": labels.duration,
        "channel": channel,
        "supervisions": supervisions,
        "recording": {
            "id": labels.id,
            "sources": [{"type": "file", "channels": channels, "source": str(audio)}],
            "sampling_rate": info.samplerate,
            "num_samples": info.frames,
            "duration": labels.duration,
            "channel_ids": channels,
        },
        "custom": {"locale": labels.locale},
        "type": "MultiCut" if len(channels) > 1 else "MonoCut",
    }


def cut_file(cut: Row) -> Path:
    return Path(cut["recording"]["sources"][0]["source"])


def cut_labels(cut: Row) -> Transcript:
    segments = tuple(map(supervision_segment, cut.get("supervisions", ())))
    locale = (cut.get("custom") or {}).get("locale")
    return Transcript(cut_id(cut), segments, duration=cut["duration"], locale=locale)
