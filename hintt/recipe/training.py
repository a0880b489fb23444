"""What stages 3 and 4 share. A trained model belongs to every experiment that asks for the same."""

import errno
import gc
import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from hintt import store
from hintt.config import Config
from hintt.data import manifests
from hintt.data.sources import SeekableAudio
from hintt.errors import GpuMemoryError, HinttError
from hintt.parts import Parts
from hintt.recipe import jobs
from hintt.recipe.work import Experiment, Step
from hintt.train.task import Example, Task

log = logging.getLogger(__name__)

type Role = Literal["diarizer", "asr"]
STAGES: dict[Role, int] = {"diarizer": 3, "asr": 4}


@dataclass(frozen=True)
class Run:
    experiment: Experiment
    role: Role
    plugin: Any
    settings: Any
    step: Step

    @property
    def folder(self) -> Path:
        """Checkpoints, logs and each epoch's weights."""
        return self.step.folder / "run"

    @property
    def model(self) -> Path:
        return self.step.folder / "model"

    def recordings(self, split: str) -> Iterator[Example]:
        for cut in self.experiment.cuts(split, self.experiment.train_locales):
            labels = manifests.cut_labels(cut)
            audio = SeekableAudio(manifests.cut_file(cut), cut["duration"], cut["custom"]["gains"])
            language = self.experiment.known_locales[labels.locale or ""].spoken
            yield Example(labels.id, audio, 0, audio.duration, labels.segments, language)

    def task(self) -> Task:
        import torch

        torch.manual_seed(self.settings.seed)
        return self.plugin.task(self.settings)

    def losses(self) -> dict[int, float]:
        """Train, unless that is finished. Gives each epoch's development loss."""
        from hintt.train.progress import development_losses

        if not (history := self.folder / "history.json").is_file():
            work = partial(_train, self.experiment, self.role)
            with _naming_a_full_disk(self.folder):
                jobs.train(self.experiment, self.folder, work, self.settings.processes)
        losses = development_losses(json.loads(history.read_bytes()))
        return {epoch: loss for epoch, loss in losses.items() if epoch}

    def export(self, task: Task, epochs: list[int], folder: Path) -> None:
        from hintt.train.progress import load_average

        load_average(task.module, self.folder, epochs)
        with store.whole(folder) as draft, _naming_a_full_disk(self.folder):
            task.save(draft)

    def tidy(self) -> None:
        """Resuming needs the optimiser's state, which is twice the model's size."""
        for checkpoint in self.folder.glob("checkpoint-*"):
            shutil.rmtree(checkpoint)


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    """torch and safetensors report one in words of their own."""
    try:
        yield
    except Exception as error:
        if re.search("No space left|quota exceeded|file write failed|unexpected pos", str(error)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder)) from error
        raise


def find_run(experiment: Experiment, role: Role) -> Run | None:
    spec = getattr(experiment.config, role)
    if spec is None or spec.train is None:
        return None
    part = Parts(experiment.config, experiment.results).role(role)
    settings = training_settings(type(part.plugin), spec.plugin, spec.train)
    locales, splits = experiment.train_locales, ("train", "dev")
    inputs = {
        "cuts": [list(map(store.digest, experiment.manifests(s, locales))) for s in splits],
        # A network learns the same whatever it is later used with; fitted thresholds do not.
        "model": part.revision if hasattr(part.plugin, "task") else part.fingerprint,
        "settings": settings.model_dump(mode="json"),
    }
    folder = experiment.work / "exp" / "models" / f"{spec.plugin}-{store.key(inputs)[:10]}"
    return Run(experiment, role, part.plugin, settings, Step(folder, "train", inputs))


def training_settings(kind: Any, name: str, given: object) -> Any:
    if not hasattr(kind, "Training"):
        raise HinttError(f"the {name} plugin cannot be trained; remove its `train` key")
    return kind.Training.parse(given, f"train of {name}")


def _train(experiment: Experiment, role: Role) -> None:
    from hintt.device import pick_device
    from hintt.train.loop import train

    run = find_run(experiment, role)
    assert run
    settings, device = run.settings, pick_device(experiment.config.device)
    while True:
        with suppress(GpuMemoryError):
            sets = run.recordings("train"), run.recordings("dev")
            return train(run.task(), settings, *sets, run.folder, device)
        # One of several processes cannot start again without the others.
        if settings.micro_batch == 1 or "WORLD_SIZE" in os.environ:
            raise HinttError(
                "the GPU is out of memory; among the `train` settings, lower micro_batch, or use "
                "activation_checkpointing, lora or fsdp"
            )
        settings = settings.model_copy(update={"micro_batch": settings.micro_batch // 2})
        log.warning("the GPU is out of memory; going on with %d at once", settings.micro_batch)
        gc.collect()


def trained_config(experiment: Experiment) -> Config:
    """The experiment's config, naming the trained models in place of their starting points."""
    config = experiment.config.untrained()
    for role, stage in STAGES.items():
        if run := find_run(experiment, role):
            if reason := run.step.staleness():
                raise HinttError(f"{run.step.folder}: {reason}; run stage {stage}")
            config = config.with_options(role, model=str(run.model.resolve()))
    return config
