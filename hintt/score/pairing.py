"""Reading both sides of a comparison, and matching their recordings."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hintt.data.labels import kind_of, match_id, read_transcripts, visible_files
from hintt.data.locale import Locales
from hintt.errors import InputError
from hintt.transcript import Transcript

log = logging.getLogger(__name__)

_WORD_KINDS = ("json", "jsonl", "stm", "txt")  # Of namesakes, the first kind is read.

type Pair = tuple[Transcript, Transcript]


def read_side(path: Path, locales: Locales) -> list[Transcript]:
    """A file, or a folder in which an RTTM file gives the turns of its namesake."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return _read(path, path.parent, locales)
    namesakes: dict[Path, dict[str, Path]] = defaultdict(dict)
    for file in visible_files(path):
        if kind_of(file) in (*_WORD_KINDS, "rttm") and file.name != "rttm":
            namesakes[file.with_name(file.name.removesuffix(".gz")).with_suffix("")][
                kind_of(file)
            ] = file
    found: dict[str, tuple[Path, Transcript]] = {}
    for files in namesakes.values():
        file = next(files[kind] for kind in (*_WORD_KINDS, "rttm") if kind in files)
        turns = {t.id: t.turns for t in read_transcripts(files["rttm"])} if "rttm" in files else {}
        for read in _read(file, path, locales):
            transcript = replace(
                read, turns=read.turns or turns.get(match_id(read.id, turns) or "", ())
            )
            other, same = found.setdefault(transcript.id, (file, transcript))
            if same.segments != transcript.segments or same.turns != transcript.turns:
                raise InputError(f"{transcript.id} is in both {other} and {file}; name one file")
    if not found:
        raise InputError(f"{path}: it holds no .json, .jsonl, .stm, .rttm or .txt file")
    return [transcript for _, transcript in found.values()]


def _read(file: Path, root: Path, locales: Locales) -> list[Transcript]:
    def locale(transcript: Transcript) -> str | None:
        folders = file.absolute().parent.parts[-3:]
        found = locales.of_folders(transcript.id.split("_")) or locales.of_folders(folders)
        return transcript.locale or (found.code if found else None)

    return [replace(t, locale=locale(t)) for t in read_transcripts(file, root)]


def pair(
    references: Sequence[Transcript], hypotheses: Sequence[Transcript], partial: bool = False
) -> list[Pair]:
    """A recording that was never decoded is an error, so a crash cannot pass for a weak model."""
    known = {hypothesis.id: hypothesis for hypothesis in hypotheses}
    names = {reference.id: match_id(reference.id, known) for reference in references}
    if len(references) == len(hypotheses) == 1 and not any(names.values()):
        log.warning("comparing %s with %s, though their ids differ", *names, *known)
        return [(references[0], hypotheses[0])]
    users: dict[str, str] = {}
    for id, name in names.items():
        if name and (other := users.setdefault(name, id)) != id:
            raise InputError(f"the hypothesis {name} could be for {other} or for {id}")
    strays = {
        "hypothesis": [id for id, name in names.items() if not name],
        "reference": [name for name in known if name not in users],
    }
    faults = [
        f"{len(ids)} without a {side} ({', '.join(ids[:5])})" for side, ids in strays.items() if ids
    ]
    if not users or (faults and not partial):
        cure = "; add --partial to score the others" if users else ""
        raise InputError(
            f"the recordings do not match: {'; '.join(faults) or 'there are none'}{cure}"
        )
    if faults:
        log.warning("left out: %s", "; ".join(faults))
    return [(reference, known[name]) for reference in references if (name := names[reference.id])]
