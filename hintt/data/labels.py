"""Reading references and hypotheses: SegLST, STM, RTTM, MLC-SLM labels and Lhotse supervisions."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from hintt.data import seglst
from hintt.data.seglst import check_times
from hintt.errors import InputError
from hintt.transcript import Segment, Transcript, Turn

MAX_LINE = 1 << 26
_RTTM_OTHER = {
    "SPKR-INFO",
    "SEGMENT",
    "NOSCORE",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
}


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines of a text file, stripped, without the blank ones."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE or "\0" in line:
                    raise InputError(f"{path}:{number}: not a line of UTF-8 text, or over 64 MB")
                if line := line.strip().removeprefix("\ufeff"):  # Joined files keep their BOMs.
                    yield number, line
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def parse_lines[Row](path: Path, parse: Callable[[str], Row | None]) -> Iterator[Row]:
    for number, line in lines(path):
        try:
            row = parse(line)
        except KeyError as error:
            raise InputError(f"{path}:{number}: {error} is missing") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}:{number}: {error}") from None
        if row is not None:
            yield row


def _fields(line: str, names: str) -> list[str]:
    """The named fields, then the remainder of the line."""
    count = len(names.split())
    fields = line.split(None, count)
    if len(fields) < count:
        raise ValueError(f"expected {names.replace(' ', ', ')}, separated by tabs or spaces")
    return [*fields, ""][: count + 1]


def parse_label(line: str) -> Segment:
    """One line of MLC-SLM labels."""
    start, end, speaker, text = _fields(line, "start end speaker")
    speaker = speaker.upper() if re.fullmatch(r"o\d+", speaker) else speaker
    return Segment(speaker, *check_times(start, end), " ".join(text.split()))


def _parse_stm(line: str) -> tuple[str, Segment] | None:
    if line.startswith((";", "#")):
        return None
    session, _, speaker, start, end, text = _fields(line, "recording channel speaker start end")
    text = re.sub(r"^<[^\s>]*,[^\s>]*>", "", text).strip()  # NIST's optional list of labels.
    if speaker.lower() == "inter_segment_gap" or text.lower() == "ignore_time_segment_in_scoring":
        return None
    return session, Segment(speaker, *check_times(start, end), text)


def _parse_rttm(line: str) -> tuple[str, Segment] | None:
    if line.startswith((";", "#")) or line.split()[0].upper() in _RTTM_OTHER:
        return None
    names = "SPEAKER recording channel start duration <NA> <NA> speaker"
    kind, session, _, start, duration, _, _, speaker, rest = _fields(line, names)
    if kind.upper() != "SPEAKER" or len(rest.split()) > 2:
        raise ValueError(f"expected {names} <NA> <NA>, with no space inside a field")
    return session, Segment(
        speaker, *check_times(start, round(float(start) + float(duration), 6)), ""
    )


def _parse_supervisions(line: str) -> tuple[str, str | None, list[Segment]] | None:
    row = json.loads(line)
    locale = (row.get("custom") or {}).get("locale")
    if "supervisions" in row or "tracks" in row:
        return cut_id(row), locale, list(map(supervision_segment, _cut_supervisions(row, 0)))
    return None if "sources" in row else (row["recording_id"], locale, [supervision_segment(row)])


def _cut_supervisions(cut: Any, offset: float) -> Iterator[Any]:
    """Timed from the cut's own start. A mixture keeps them in its tracks."""
    for row in cut.get("supervisions", ()):
        yield row | {"start": row["start"] + offset}
    for track in cut.get("tracks", ()):
        yield from _cut_supervisions(track["cut"], offset + track.get("offset", 0))


def supervision_segment(row: Any) -> Segment:
    times = check_times(max(row["start"], 0), round(row["start"] + row["duration"], 8))
    return Segment(str(row.get("speaker")), *times, row.get("text") or "", row.get("language"))


def cut_id(cut: Any) -> str:
    """A cut of a whole recording goes by the recording's id, since Lhotse adds a suffix."""
    recording = cut.get("recording") or {}
    whole = cut.get("start") == 0 and abs(cut["duration"] - recording.get("duration", -1)) < 1e-3
    return str(recording["id"] if whole else cut["id"])


def kind_of(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").rpartition(".")[2]


def path_id(path: Path, root: Path) -> str:
    """A file's stem after its folders below `root`, without whitespace."""
    return "_".join(" ".join([*path.parent.relative_to(root).parts, path.stem]).split())


def read_transcripts(path: Path, root: Path | None = None) -> list[Transcript]:
    locales: dict[str, str | None] = {}
    sessions: dict[str, list[Segment]] = defaultdict(list)
    match kind := kind_of(path):
        case "json":
            return seglst.loads("\n".join(line for _, line in lines(path)), path)
        case "txt":
            sessions[path_id(path, root or path.parent)] = list(parse_lines(path, parse_label))
        case "stm" | "rttm":
            for session, segment in parse_lines(path, _parse_stm if kind == "stm" else _parse_rttm):
                sessions[session].append(segment)
            if not sessions:
                sessions[path.stem] = []
        case "jsonl":
            for session, locales[session], found in parse_lines(path, _parse_supervisions):
                sessions[session] += found
        case _:
            raise InputError(
                f"{path}: expected a name ending in .json, .stm, .rttm, .txt or .jsonl"
            )
    transcripts = []
    for session, segments in sessions.items():
        kept = sorted((s for s in segments if s.text or s.end > s.start), key=lambda s: s.start)
        turns = tuple(Turn(s.start, s.end, s.speaker) for s in kept)
        said, turns = ((), turns) if kind == "rttm" else (tuple(kept), ())
        transcripts.append(Transcript(session, said, turns, locale=locales.get(session)))
    return transcripts


def visible_files(folder: Path) -> Iterator[Path]:
    """Everything below a folder, in a fixed order, through links, without hidden names."""
    seen = set()
    for parent, folders, files in folder.walk(follow_symlinks=True):
        if (real := parent.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (parent / name for name in sorted(files) if not name.startswith("."))


def match_id(wanted: str, known: Collection[str]) -> str | None:
    """The same id, or else the only one that differs by leading folder or locale names."""
    if wanted in known:
        return wanted
    tail = _plain(wanted)
    near = [id for id in known if _plain(id).endswith(tail) or tail.endswith(_plain(id))]
    return near[0] if len(near) == 1 else None


@lru_cache(1 << 16)
def _plain(id: str) -> str:
    return re.sub(r"[_()/]+", "_", f"_{id}")
