"""A recipe's work folder, and the records of what is done in it."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from hintt import store
from hintt.config import Config, Spec
from hintt.data.locale import Locales
from hintt.data.manifests import Row, read_rows
from hintt.errors import HinttError
from hintt.settings import Settings

log = logging.getLogger(__name__)

MASKED_SETS = ("train", "dev")
REFERENCE = Spec.model_validate("rttm:reference")
"""The diarizer that stands for the turns in a set's own labels."""
type Inputs = Mapping[str, object]
"""What a step read, by names that mean something to the user."""


@dataclass(frozen=True, slots=True)
class Step:
    """Outputs in one folder, with a record of what they were made from."""

    folder: Path
    name: str
    inputs: Inputs

    @property
    def _record(self) -> Path:
        return self.folder / f".{self.name}.json"

    def staleness(self) -> str | None:
        """Why the step has to run, if it has to."""
        if not self._record.is_file():
            return "not done yet"
        record = json.loads(self._record.read_bytes())
        changed = [
            n for n, value in self.inputs.items() if record["inputs"].get(n) != store.key(value)
        ]
        if changed:
            return f"{' and '.join(changed)} changed"
        lost = [name for name in record["outputs"] if not (self.folder / name).exists()]
        return f"{lost[0]} is missing" if lost else None

    def copy_from(self, other: Step) -> None:
        record = other._record.read_bytes()
        with store.locked(self.folder / f".{self.name}.lock"):
            self._record.unlink(missing_ok=True)
            for name in json.loads(record)["outputs"]:
                store.write(self.folder / name, (other.folder / name).read_bytes())
            store.write(self._record, record)

    @contextmanager
    def running(self) -> Iterator[list[Path] | None]:
        """Yields a list to put the outputs in, or None if there is nothing to do."""
        with store.locked(self.folder / f".{self.name}.lock"):
            if (reason := self.staleness()) is None:
                log.info("%s: up to date (same %s)", self.folder, ", ".join(self.inputs))
                yield None
                return
            log.info("%s: %s", self.folder, reason)
            self._record.unlink(missing_ok=True)
            outputs: list[Path] = []
            yield outputs
            record = {
                "inputs": {name: store.key(value) for name, value in self.inputs.items()},
                "outputs": [str(path.relative_to(self.folder)) for path in outputs],
            }
            store.write(self._record, json.dumps(record, indent=1))


class Cluster(Settings):
    """What every Slurm job asks for."""

    partition: str | None = None
    account: str | None = None
    memory: str = "64G"
    minutes: Annotated[int, Field(ge=1)] = 1440
    cpus: Annotated[int, Field(ge=1)] = 8
    """For each GPU, or for a job without one."""
    gpus: Annotated[int, Field(ge=1)] = 4
    """On each node, for training and the LLM server. `--ngpu` replaces it."""
    nodes: Annotated[int, Field(ge=1)] = 1
    """For training."""
    requeues: Annotated[int, Field(ge=0)] = 20
    """How often a job may run out of time and start again."""
    sbatch: dict[str, str] = Field(default_factory=dict)
    """Any other options of sbatch."""


@dataclass(frozen=True, slots=True)
class Experiment:
    work: Path
    config: Config
    tag: str
    known_locales: Locales
    test_sets: Sequence[str] = ("dev",)
    locales: Sequence[str] = ()
    """Those to decode and score; empty for all."""
    train_locales: Sequence[str] = ()
    jobs: int = 1
    gpus: int | None = None
    cluster: Cluster | None = None

    @property
    def folder(self) -> Path:
        return self.work / "exp" / self.tag

    @property
    def results(self) -> store.Store:
        return store.Store(self.work / "exp" / "store")

    def prepared(self, split: str, locales: Sequence[str]) -> dict[str, Path]:
        """Stage 1's cuts, by locale."""
        folder = self.work / "data" / split
        found = {path.parent.name: path for path in sorted(folder.glob("locales/*/cuts.jsonl.gz"))}
        if not found:
            raise HinttError(f"{folder} is missing; run stage 1, on a corpus with a {split} split")
        chosen = {code: path for code, path in found.items() if code in (locales or found)}
        if not chosen:
            raise HinttError(f"{split} has none of {' '.join(locales)}, only {' '.join(found)}")
        return chosen

    def masking(self, split: str, locale: str, cuts: Path) -> Step:
        folder = self.work / "dump" / (split if self.config.mask else f"{split}-unmasked") / locale
        return Step(folder, "mask", {"cuts": store.digest(cuts)})

    def with_turns(self, config: Config, split: str) -> Config:
        if config.diarizer != REFERENCE:
            return config
        turns = self.work / "data" / split / "kaldi" / "rttm"
        if not turns.is_file():
            raise HinttError(f"{split} has no labels to take the reference turns from")
        return config.with_options("diarizer", model=str(turns))

    def manifests(self, split: str, locales: Sequence[str]) -> list[Path]:
        """The cuts that models read: masked, unless the split is for evaluation."""
        prepared = self.prepared(split, locales)
        if split not in MASKED_SETS:
            return list(prepared.values())
        steps = [self.masking(split, locale, cuts) for locale, cuts in prepared.items()]
        for step in steps:
            if reason := step.staleness():
                raise HinttError(f"{step.folder}: {reason}; run stage 2")
        return [step.folder / "cuts.jsonl.gz" for step in steps]

    def cuts(self, split: str, locales: Sequence[str]) -> Iterator[Row]:
        return (row for path in self.manifests(split, locales) for row in read_rows(path))


def default_tag(config: Path, changes: Sequence[tuple[str, object]]) -> str:
    """The config's name, then the changes: readable, and ending in a digest if they lose detail."""
    spelled = "_".join(f"{key}={value}" for key, value in changes)
    short = re.sub(r"[^\w.=+-]+", "-", re.sub(r"[^:=_]*/", "", spelled))[:80]
    parts = config.stem, short, "" if short == spelled else store.key(spelled)[:6]
    return "_".join(filter(None, parts))
