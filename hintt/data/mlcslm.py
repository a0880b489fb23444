"""The MLC-SLM corpus as distributed: splits and locales by folder name, labels beside audio."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import soundfile

from hintt.data import imports
from hintt.data.inputs import is_media
from hintt.data.labels import lines, parse_label, path_id, visible_files
from hintt.data.locale import Locale, Locales
from hintt.data.manifests import Row, make_cut
from hintt.errors import InputError
from hintt.transcript import Segment, Transcript

type Skip = Callable[[str, object], object]
"""Told why something was left out, and where it is."""

_SPLITS = {"train": "train(ing)?", "dev": "dev(el|elopment)?", "eval": "eval(uation)?|test"}


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    locale: Locale
    audio: Path
    """Or a manifest or a wav.scp, which stands for many recordings."""
    labels: Path | None


def _split_of(folders: Sequence[str]) -> str | None:
    for word in (word for name in folders for word in re.findall("[a-z]+", name.lower())):
        for split, pattern in _SPLITS.items():
            if re.fullmatch(pattern, word):
                return split
    return None


def find_items(corpus: Path, locales: Locales, skip: Skip) -> dict[str, list[Item]]:
    if not corpus.is_dir():
        raise InputError(f"{corpus}: no such folder")
    files = list(visible_files(corpus.absolute()))
    sources = [path for path in files if path.name in imports.NAMES]
    listed = {source.parent for source in sources}
    files = [path for path in files if listed.isdisjoint(path.parents)] if listed else files
    labels = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
    splits: dict[str, dict[str, Item]] = defaultdict(dict)
    for path in *filter(is_media, files), *sources:
        folders = path.parent.relative_to(corpus.absolute()).parts
        split = _split_of(folders) or _split_of([corpus.resolve().name])
        locale = locales.of_folders(folders)
        if not split or not locale:
            skip(f"audio in a folder of no known {'locale' if split else 'split'}", path)
            continue
        root = corpus.absolute() if path.parent in listed else path.parent
        id = f"{locale.prefix}_{path_id(path, root)}"
        item = Item(id, locale, path, labels.get(path.with_suffix("")))
        if (other := splits[split].setdefault(id, item)) is not item:
            raise InputError(f"{other.audio} and {path} would both be {id} in {split}; remove one")
    heard = {path.with_suffix("") for path in filter(is_media, files)}
    for stem, path in labels.items():
        if stem not in heard and locales.of_folders(
            stem.parent.relative_to(corpus.absolute()).parts
        ):
            skip("labels without audio", path)
    if not splits:
        raise InputError(f"{corpus}: no audio below folders named like train/German or dev/German")
    return {split: sorted(items.values(), key=lambda i: i.id) for split, items in splits.items()}


def read_item(item: Item, needs_labels: bool, skip: Skip) -> Row | None:
    try:
        info = soundfile.info(item.audio)
        if not info.frames:
            raise InputError(f"{item.audio}: it holds no sound")
        duration = info.frames / info.samplerate
        found = list(_segments(item.labels, duration, skip)) if item.labels else []
    except (soundfile.LibsndfileError, InputError) as error:
        skip("unreadable files", error)
        return None
    # One evaluation set has times and speakers for every line, and words for none.
    has_words = any(segment.text for _, segment in found)
    segments = []
    for where, segment in found:
        if segment.text or not has_words:
            segments.append(replace(segment, language=item.locale.language))
        else:
            skip("lines without text", where)
    if needs_labels and not segments:
        skip("audio without labels", item.audio)
        return None
    segments.sort(key=lambda s: (s.start, s.end, s.speaker))
    labels = Transcript(item.id, tuple(segments), duration=duration, locale=item.locale.code)
    return make_cut(item.audio, info, labels)


def _segments(path: Path, duration: float, skip: Skip) -> Iterator[tuple[str, Segment]]:
    for number, line in lines(path):
        where = f"{path}:{number}"
        try:
            segment = parse_label(line)
        except ValueError as error:
            skip("unreadable lines", f"{where}: {error}")
            continue
        if min(segment.end, duration) - segment.start < 1e-3:
            skip("lines that span no audio", where)
        elif segment.end > duration:
            skip("ends of lines past the end of the audio", where)
            yield where, replace(segment, end=duration)
        else:
            yield where, segment
