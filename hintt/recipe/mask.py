"""Stage 2: training and development audio is silenced outside its labels."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hintt import store
from hintt.data import manifests
from hintt.data.manifests import Row
from hintt.data.masking import mask
from hintt.errors import HinttError
from hintt.recipe.work import Experiment


def run(experiment: Experiment) -> None:
    tested, trained = experiment.locales, experiment.train_locales
    wanted = {"train": trained, "dev": [*tested, *trained] if tested and trained else ()}
    data = experiment.work / "data"
    if not any(data.glob("*/locales")):
        raise HinttError(f"{data} is missing; run stage 1")
    for split, locales in wanted.items():
        if not (data / split).is_dir():
            continue
        for locale, cuts in experiment.prepared(split, locales).items():
            step = experiment.masking(split, locale, cuts)
            with step.running() as outputs:
                if outputs is not None:
                    outputs += _mask_all(cuts, step.folder, experiment.jobs)


def _mask_all(cuts: Path, folder: Path, jobs: int) -> list[Path]:
    files = [folder / "cuts.jsonl.gz"]
    with ThreadPoolExecutor(jobs) as pool, manifests.writer(files[0]) as write:
        for cut in pool.map(partial(_masked, folder), manifests.read_rows(cuts), buffersize=jobs):
            write(cut)
            files.append(manifests.cut_file(cut))
    for stale in set((folder / "audio").iterdir()) - set(files):
        stale.unlink()
    return files


def _masked(folder: Path, cut: Row) -> Row:
    turns = manifests.cut_labels(cut).speaker_turns()
    version = store.key(cut["custom"]["audio_state"], [(turn.start, turn.end) for turn in turns])
    masked = mask(manifests.cut_file(cut), turns, folder / "audio" / f"{cut['id']}.{version[:8]}")
    cut["recording"]["sources"][0]["source"] = str(masked)
    return cut
