"""Stage 1: a corpus becomes Lhotse manifests and Kaldi folders."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from hintt import store
from hintt.data import imports, kaldi, manifests, mlcslm
from hintt.data.locale import Locales
from hintt.data.manifests import Row
from hintt.errors import InputError
from hintt.recipe.work import MASKED_SETS, Step
from hintt.transcript import Transcript

log = logging.getLogger(__name__)


def file_state(path: Path | None) -> object:
    """Changes with the file. Reading a corpus's audio only to compare it would take hours."""
    status = path.stat() if path and path.exists() else None
    return status and (str(path), status.st_size, status.st_mtime_ns)


def prepare(corpus: Path, work: Path, locales: Locales) -> None:
    skipped: dict[str, list[object]] = defaultdict(list)

    def skip(why: str, what: object) -> None:
        skipped[why].append(what)

    splits = mlcslm.find_items(corpus, locales, skip)
    _report(skipped, work / "data" / "skipped.txt")
    for split, items in splits.items():
        files = [
            [item.id, *map(file_state, [*imports.source_files(item.audio), item.labels])]
            for item in items
        ]
        used = {item.locale.code: item.locale.model_dump() for item in items}
        step = Step(work / "data" / split, "prepare", {"corpus files": files, "locales": used})
        with step.running() as outputs:
            if outputs is not None:
                cuts = (cut for item in items for cut in _read(item, step.folder, skip))
                try:
                    outputs += write_split(step.folder, cuts)
                finally:
                    _report(skipped, step.folder / "skipped.txt")


def _read(item: mlcslm.Item, folder: Path, skip: mlcslm.Skip) -> Iterator[Row]:
    needs_labels = folder.name in MASKED_SETS
    if item.audio.name not in imports.NAMES:
        yield from filter(None, [mlcslm.read_item(item, needs_labels, skip)])
        return
    for cut in imports.read_source(item.audio, item.locale, folder / "audio"):
        if cut["supervisions"] or not needs_labels:
            yield cut
        else:
            skip("audio without labels", f"{item.audio}#{cut['id']}")


def write_split(folder: Path, cuts: Iterable[Row]) -> list[Path]:
    """Everything in three manifests, and each locale's cuts in one of its own."""
    shutil.rmtree(folder / "locales", ignore_errors=True)
    shutil.rmtree(folder / "kaldi", ignore_errors=True)
    writers: dict[Path, Callable[[Row], object]] = {}
    durations: dict[str, float] = {}

    def write(name: str, row: Row) -> None:
        if (path := folder / f"{name}.jsonl.gz") not in writers:
            writers[path] = stack.enter_context(manifests.writer(path))
        writers[path](row)

    def written() -> Iterator[tuple[Path, Transcript]]:
        for cut in cuts:
            if cut["id"] in durations:
                raise InputError(f"{folder}: two recordings are called {cut['id']}")
            audio = manifests.cut_file(cut)
            cut["custom"]["audio_state"] = store.key(file_state(audio))
            write("cuts", cut)
            write(f"locales/{cut['custom']['locale']}/cuts", cut)
            write("recordings", cut["recording"])
            for supervision in cut["supervisions"]:
                write("supervisions", supervision)
            durations[cut["id"]] = cut["duration"]
            yield audio, manifests.cut_labels(cut)

    (folder / "supervisions.jsonl.gz").unlink(missing_ok=True)
    with ExitStack() as stack:
        kaldi.write_folder(folder / "kaldi", written())
    if not durations:
        raise InputError(f"{folder}: none of its recordings can be used")
    log.info(
        "%s: %d recordings, %.2f hours", folder, len(durations), sum(durations.values()) / 3600
    )
    return [*writers, *(folder / "kaldi").iterdir()]


def _report(skipped: dict[str, list[object]], path: Path) -> None:
    store.write(path, "".join(f"{why}\t{x}\n" for why, found in skipped.items() for x in found))
    for why, found in skipped.items():
        log.warning("skipped %s: %d, such as %s (all are in %s)", why, len(found), found[0], path)
    skipped.clear()
