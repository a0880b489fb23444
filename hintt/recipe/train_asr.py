"""Stage 4: the speech model is fine-tuned, and the epoch with the fewest errors is chosen."""

import json
import logging
from pathlib import Path

from hintt import store
from hintt.data import manifests
from hintt.recipe.decode import transcribe
from hintt.recipe.training import Run, find_run
from hintt.recipe.work import REFERENCE, Experiment
from hintt.score.pairing import pair
from hintt.score.summary import summarize

log = logging.getLogger(__name__)


def run(experiment: Experiment) -> None:
    if (run := find_run(experiment, "asr")) is None:
        log.info("this system trains no speech model")
        return
    scores = run.step.folder / "epochs.json"
    with run.step.running() as outputs:
        if outputs is not None:
            rates = {epoch: _error_rate(run, folder) for epoch, folder in _export(run).items()}
            store.write(scores, json.dumps(rates))
            best = min(rates, key=rates.__getitem__)
            run.model.unlink(missing_ok=True)
            run.model.symlink_to(f"epoch-{best}")
            outputs += [scores, *run.model.iterdir()]
            log.info("chose epoch %d, which is %s", best, run.model)
    store.write(experiment.folder / scores.name, scores.read_bytes())
    _plot(experiment.folder)


def _export(run: Run) -> dict[int, Path]:
    from hintt.train.progress import weights_file

    folders = {epoch: run.step.folder / f"epoch-{epoch}" for epoch in run.losses()}
    if missing := [epoch for epoch, folder in folders.items() if not folder.is_dir()]:
        if not all(weights_file(run.folder, epoch).is_file() for epoch in missing):
            (run.folder / "history.json").unlink()  # The user removed a model that is wanted.
            return _export(run)
        task = run.task()
        for epoch in missing:
            run.export(task, [epoch], folders[epoch])
    for epoch in folders:
        weights_file(run.folder, epoch).unlink(missing_ok=True)
    run.tidy()
    return folders


def _error_rate(run: Run, model: Path) -> float:
    """With the reference turns and no beam, so that the choice holds for any diarizer."""
    experiment, locales = run.experiment, run.experiment.train_locales
    greedy = {"beam": 1} if "beam" in experiment.config.asr.options else {}
    config = experiment.config.untrained().with_options("asr", model=str(model), **greedy)
    alone = {"diarizer": REFERENCE, "routes": {}, "llm": None, "embedder": None, "relink": False}
    found = transcribe(experiment, config.model_copy(update=alone), "dev", locales)
    references = list(map(manifests.cut_labels, experiment.cuts("dev", locales)))
    summary = summarize(pair(references, found), config.score, experiment.known_locales)
    log.info("%s: development %s %.2f", model.name, summary["metric"], summary[summary["metric"]])
    return float(summary[config.score.metric])


def _plot(folder: Path) -> None:
    """The paper's Figure 3, with a curve for each experiment that has been through this stage."""
    from hintt.train.progress import plot

    curves = {
        path.parent.name: [(int(x), rate) for x, rate in json.loads(path.read_bytes()).items()]
        for path in sorted(folder.parent.glob("*/epochs.json"))
    }
    plot(folder / "epochs.png", curves, "Development error rate (%)")
