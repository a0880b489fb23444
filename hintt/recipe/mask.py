"""Stage 2: training and development audio is silenced outside its labels."""

import json
import logging
from functools import partial
from pathlib import Path

from hintt import store
from hintt.data import manifests
from hintt.data.manifests import Row
from hintt.data.masking import gains_of, mask
from hintt.errors import HinttError
from hintt.recipe import jobs
from hintt.recipe.work import Experiment, Step

log = logging.getLogger(__name__)


def run(experiment: Experiment) -> None:
    tested, trained = experiment.locales, experiment.train_locales
    wanted = {"train": trained, "dev": [*tested, *trained] if tested and trained else ()}
    data = experiment.work / "data"
    if not any(data.glob("*/locales")):
        raise HinttError(f"{data} is missing; run stage 1")
    steps = {
        cuts: experiment.masking(split, locale, cuts)
        for split, locales in wanted.items()
        if (data / split).is_dir()
        for locale, cuts in experiment.prepared(split, locales).items()
    }
    if not experiment.config.mask:
        log.info("this system masks nothing, so only the audio's levels are measured")
    elif not jobs.is_inline(experiment):
        _share_out(experiment, {cuts: step for cuts, step in steps.items() if step.staleness()})
    for cuts, step in steps.items():
        with step.running() as outputs:
            if outputs is not None:
                outputs += _mask_all(cuts, step.folder, experiment.config.mask)


def _share_out(experiment: Experiment, steps: dict[Path, Step]) -> None:
    files = [
        (cut["duration"], cuts, cut["id"]) for cuts in steps for cut in manifests.read_rows(cuts)
    ]
    folders = {cuts: step.folder for cuts, step in steps.items()}
    shards = jobs.balanced(files, lambda file: file[0], experiment.jobs)
    works = [partial(_mask_shard, folders, {file[1:] for file in shard}) for shard in shards]
    jobs.run(experiment, experiment.work / "dump" / "logs", works)


def _mask_shard(folders: dict[Path, Path], wanted: set[tuple[Path, str]]) -> None:
    for cuts, folder in folders.items():
        for cut in manifests.read_rows(cuts):
            if (cuts, cut["id"]) in wanted:
                _masked(folder, cut)


def _mask_all(cuts: Path, folder: Path, masks: bool) -> list[Path]:
    files = [folder / "cuts.jsonl.gz"]
    with manifests.writer(files[0]) as write:
        for cut in manifests.read_rows(cuts):
            if masks:
                files.append(manifests.cut_file(_masked(folder, cut)))
            else:
                cut["custom"]["gains"] = gains_of(manifests.cut_file(cut))
            write(cut)
    for stale in set(folder.glob("audio/*")) - set(files):
        stale.unlink()
    return files


def _masked(folder: Path, cut: Row) -> Row:
    turns = manifests.cut_labels(cut).speaker_turns()
    version = store.key(cut["custom"]["audio_state"], [(turn.start, turn.end) for turn in turns])
    done = store.Store(folder / ".done")
    name, gains = json.loads(done.get(key := store.key(cut["id"], version)) or '["", []]')
    if not (folder / "audio" / name).is_file():
        stem = folder / "audio" / f"{cut['id']}.{version[:8]}"
        path, gains = mask(manifests.cut_file(cut), turns, stem)
        done.put(key, json.dumps([name := path.name, gains]).encode())
    cut["recording"]["sources"][0]["source"] = str(folder / "audio" / name)
    cut["custom"]["gains"] = gains
    return cut
