"""Before any stage runs: is everything that the stages will need in order?"""

import os
import shutil
from pathlib import Path

from hintt.data.labels import visible_files
from hintt.data.nsfqa import read_questions
from hintt.errors import HinttError, UsageError
from hintt.parts import Parts
from hintt.recipe import jobs
from hintt.recipe.server import needs_server, server_command
from hintt.recipe.training import STAGES, training_settings
from hintt.recipe.work import REFERENCE, Experiment
from hintt.system import System

_STAGES_OF = {"diarizers": (3, 5), "embedders": (3, 5), "llms": (6,)}
_SPARE_BYTES = 1 << 28


def run(experiment: Experiment, stages: range, corpus: Path | None) -> None:
    config = experiment.config
    system = System(config.untrained(), experiment.results)
    for role in STAGES:
        if (spec := getattr(config, role)) and spec.train is not None:
            training_settings(system.kind(role), spec.plugin, spec.train)
    if 1 in stages and corpus and not corpus.is_dir():
        raise UsageError(f"--corpus: {corpus} is not a folder")
    if experiment.cluster and not shutil.which("sbatch"):
        raise UsageError("Slurm was asked for, but sbatch is not on the path")
    _check_disk(experiment, corpus if 1 in stages and 2 in stages and config.mask else None)
    if config.qa and (5 in stages or 7 in stages):
        read_questions(config.qa.folder, "")
        system.part(config.qa.judge, "llms")
    if {3, 4, 5, 6} & set(stages):
        _check_devices(experiment, stages)
        _check_models(experiment, stages)


def _check_disk(experiment: Experiment, corpus: Path | None) -> None:
    folder = next(path for path in (experiment.work, *experiment.work.parents) if path.exists())
    if not os.access(folder, os.W_OK):
        raise HinttError(f"{folder} cannot be written to; name another --work-dir")
    needed = _SPARE_BYTES
    if corpus and not (experiment.work / "dump").exists():
        needed += sum(f.stat().st_size for f in visible_files(corpus) if f.is_file()) // 2  # FLAC.
    if (free := shutil.disk_usage(folder).free) < needed:
        raise HinttError(f"{folder} has {free / 1e9:.1f} GB free, and needs {needed / 1e9:.1f}")


def _check_devices(experiment: Experiment, stages: range) -> None:
    if experiment.cluster:
        return  # The GPUs are on other nodes.
    if (wanted := experiment.gpus or 0) > (present := len(jobs.gpus_here(experiment))):
        raise UsageError(f"--ngpu is {wanted}, but torch sees {present}")
    if 6 in stages and needs_server(experiment.config):
        own = Path(server_command()).name == "serve_llm.sh"
        if own and not present:
            raise UsageError("vLLM needs a GPU; use --set llm.url=URL or --llm transformers:MODEL")


def _check_models(experiment: Experiment, stages: range) -> None:
    """This fetches them too, so that nodes without a connection find them in the cache."""
    config = experiment.config
    parts = Parts(config.model_copy(update={"device": "cpu"}) if experiment.cluster else config)
    for spec, groups in parts.specs():
        if set(_STAGES_OF.get(groups[0], (4, 5))) & set(stages) and spec != REFERENCE:
            if spec.plugin == "cascade" or (spec == config.llm and needs_server(config)):
                continue
            if check := getattr(parts.part(spec, *groups).plugin, "check", None):
                check()
