"""Kaldi data folders."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hintt import store
from hintt.data import formats
from hintt.data.labels import lines
from hintt.errors import InputError
from hintt.transcript import Transcript


def read_table(path: Path) -> dict[str, str]:
    """Each line's first field and the rest of it. A file that is not there is empty."""
    table: dict[str, str] = {}
    for number, line in lines(path) if path.exists() else ():
        key, value = [*line.split(None, 1), ""][:2]
        if table.setdefault(key, value) != value:
            raise InputError(f"{path}:{number}: {key} is listed twice")
    return table


def write_folder(folder: Path, recordings: Iterable[tuple[Path, Transcript]]) -> None:
    tables: dict[str, list[str]] = defaultdict(list)
    for audio, labels in recordings:
        tables["wav.scp"].append(f"{labels.id} {audio}\n")
        tables["reco2dur"].append(f"{labels.id} {labels.duration}\n")
        if not labels.segments:
            continue
        tables["reco2num_spk"].append(f"{labels.id} {len(labels.speakers)}\n")
        tables["rttm"].append(formats.rttm(labels))
        utterances = defaultdict(list)
        for number, segment in enumerate(labels.segments):
            speaker = f"{labels.id}-{formats.field(segment.speaker)}"
            utterances[speaker].append(utterance := f"{speaker}-{number:05}")
            tables["segments"].append(f"{utterance} {labels.id} {segment.start} {segment.end}\n")
            tables["text"].append(f"{utterance} {segment.text}\n")
            tables["utt2spk"].append(f"{utterance} {speaker}\n")
        tables["spk2utt"] += [f"{speaker} {' '.join(ids)}\n" for speaker, ids in utterances.items()]
    for name, rows in tables.items():
        store.write(folder / name, "".join(sorted(rows)))  # Code points sort as UTF-8's bytes do.
