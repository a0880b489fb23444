"""Stage 6: an LLM corrects stage 5's transcripts from their N-best lists."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from tqdm import tqdm

from hintt import store
from hintt.config import Config
from hintt.correct.corrector import Corrected, Corrector
from hintt.data import formats
from hintt.data.labels import read_transcripts
from hintt.errors import HinttError
from hintt.parts import Parts
from hintt.recipe import jobs
from hintt.recipe.decode import decoded, save_config
from hintt.recipe.server import needs_server, serving
from hintt.recipe.work import Experiment, Step
from hintt.transcript import Transcript

log = logging.getLogger(__name__)


def correcting(experiment: Experiment, split: str) -> Step:
    config = experiment.config
    inputs = {
        "transcripts": store.digest(decoded(experiment, split)),
        "LLM": Parts(config).role("llm").fingerprint,
        "settings": config.gec.model_dump(mode="json"),
    }
    return Step(experiment.folder / split, "correct", inputs)


def _corrector(experiment: Experiment, config: Config) -> Corrector:
    return Parts(config, experiment.results).corrector


def _correct(experiment: Experiment, transcripts: Sequence[Transcript]) -> list[Corrected]:
    corrector = _corrector(experiment, experiment.config)
    if all(map(corrector.has_done, transcripts)):
        return list(corrector.correct(transcripts))
    with serving(experiment) as config:
        found = _corrector(experiment, config).correct(transcripts)
        return list(tqdm(found, "correcting", len(transcripts), unit="recording", mininterval=1))


def _refuse_faults(results: Sequence[Corrected]) -> None:
    if failed := [result for result in results if result.faults]:
        raise HinttError(
            f"left uncorrected: {' '.join(result.transcript.id for result in failed)}\n"
            f"{sum(len(result.faults) for result in failed)} requests failed; the first: "
            f"{failed[0].faults[0]}\nA rerun asks only for what is missing."
        )


def _correct_shard(experiment: Experiment, transcripts: Sequence[Transcript]) -> None:
    _refuse_faults(_correct(experiment, transcripts))


def _share_out(experiment: Experiment, split: str, transcripts: Sequence[Transcript]) -> None:
    """A server of our own is one job, which sends its requests in parallel."""
    corrector, config = _corrector(experiment, experiment.config), experiment.config
    pending = [transcript for transcript in transcripts if not corrector.has_done(transcript)]
    count, gpus = experiment.jobs, int("device" in corrector.llm.needs)
    if needs_server(config):
        count, gpus = 1, experiment.gpus or (experiment.cluster.gpus if experiment.cluster else 0)
    shards = jobs.balanced(pending, lambda transcript: transcript.duration or 0, count)
    works = [partial(_correct_shard, experiment, shard) for shard in shards]
    jobs.run(experiment, experiment.folder / split / "logs", works, gpus)


def run(experiment: Experiment) -> None:
    if not experiment.config.corrects:
        log.info("this system corrects nothing, so stage 7 scores stage 5's transcripts")
        return
    for split in experiment.test_sets:
        step = correcting(experiment, split)
        with step.running() as outputs:
            if outputs is None:
                continue
            outputs += [step.folder / "corrected.json", step.folder / "changes.jsonl"]
            for stale in outputs:
                stale.unlink(missing_ok=True)
            transcripts = read_transcripts(decoded(experiment, split))
            if not jobs.is_inline(experiment):
                _share_out(experiment, split, transcripts)
            results = _correct(experiment, transcripts)
            rows = [
                {"session_id": r.transcript.id, **asdict(v)} for r in results for v in r.verdicts
            ]
            rejected = sum(row["rejected"] is not None for row in rows)
            counts = len(rows) - rejected, rejected, sum(len(r.faults) for r in results)
            log.info("%d changes accepted, %d rejected; %d requests failed", *counts)
            store.write(outputs[1], "".join(f"{json.dumps(x, ensure_ascii=False)}\n" for x in rows))
            _refuse_faults(results)
            store.write(outputs[0], formats.render([r.transcript for r in results], "json"))
    save_config(experiment)
