"""Stage 3: the diarizer's network is fine-tuned, or its thresholds are fitted."""

import logging

from hintt import store
from hintt.recipe.training import find_run
from hintt.recipe.work import Experiment

log = logging.getLogger(__name__)


def run(experiment: Experiment) -> None:
    if (run := find_run(experiment, "diarizer")) is None:
        log.info("this system trains no diarizer")
        return
    with run.step.running() as outputs:
        if outputs is None:
            return
        if hasattr(run.plugin, "task"):
            losses = run.losses()
            best = sorted(losses, key=losses.__getitem__)[: run.settings.average]
            log.info("averaging epochs %s", ", ".join(map(str, sorted(best))))
            run.export(run.task(), best, run.model)
            run.tidy()
        else:
            with store.whole(run.model) as draft:
                run.plugin.fit(run.settings, list(run.recordings("train")), draft)
        outputs += run.model.rglob("*")
        log.info("written to %s", run.model)
