"""Stage 5: the test sets are diarized and recognised."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path

import yaml

from hintt import store
from hintt.config import Config
from hintt.data import formats, inputs, manifests
from hintt.errors import HinttError, InputError
from hintt.interfaces import Recording
from hintt.progress import audio_bar
from hintt.recipe import jobs, questions
from hintt.recipe.training import trained_config
from hintt.recipe.work import Experiment, Step
from hintt.system import System, expected_seconds, groups
from hintt.transcript import Transcript

log = logging.getLogger(__name__)


def decoding(experiment: Experiment, split: str, **more: object) -> Step:
    cuts = [store.digest(path) for path in experiment.manifests(split, experiment.locales)]
    settings = experiment.config.model_dump(
        mode="json", exclude={"score", "device", "llm", "gec", "qa"}
    )
    inputs = {"cuts": cuts, "settings": [settings, experiment.train_locales], **more}
    return Step(experiment.folder / split, "decode", inputs)


def _groups(
    experiment: Experiment, system: System, split: str, locales: Sequence[str]
) -> Iterator[list[Recording]]:
    """A group stays within one locale, so choosing locales changes no result."""

    def recording(row: manifests.Row, path: Path) -> Recording:
        found = inputs.from_row(row, path)
        if locale := experiment.known_locales.get(found.locale or ""):
            found = replace(found, language=locale.spoken)
        return system.configured(found)

    for path in experiment.manifests(split, locales):
        yield from groups(recording(row, path) for row in manifests.read_rows(path))


def _decode(system: System, wanted: Sequence[list[Recording]]) -> list[Transcript]:
    transcripts, failed = [], []
    with audio_bar(sum(map(_seconds, wanted)), "decoding") as progress:
        for recording, result in (x for group in wanted for x in system.run(group, progress)):
            if isinstance(result, InputError):
                log.error("%s: %s", recording.source, result)
                failed.append(recording.id)
            else:
                transcripts.append(result)
    if failed:
        raise HinttError(f"not decoded: {' '.join(failed)}. The others are kept for the next run")
    return transcripts


def _seconds(group: Iterable[Recording]) -> float:
    return sum(map(expected_seconds, group))


def _decode_shard(
    experiment: Experiment, config: Config, split: str, locales: Sequence[str], shard: list[int]
) -> None:
    system = System(config, experiment.results)
    wanted = list(_groups(experiment, system, split, locales))
    _decode(system, [wanted[index] for index in shard])


def transcribe(
    experiment: Experiment, config: Config, split: str, locales: Sequence[str]
) -> list[Transcript]:
    """Jobs only fill the store, so there are no shards to merge."""
    system = System(config := experiment.with_turns(config, split), experiment.results)
    wanted = list(_groups(experiment, system, split, locales))
    if not jobs.is_inline(experiment):
        pending = [i for i, group in enumerate(wanted) if not all(map(system.has_done, group))]
        shards = jobs.balanced(pending, lambda index: _seconds(wanted[index]), experiment.jobs)
        works = [partial(_decode_shard, experiment, config, split, locales, s) for s in shards]
        jobs.run(experiment, experiment.folder / split / "logs", works, gpus=1)
    return _decode(system, wanted)


def run(experiment: Experiment) -> None:
    for split in experiment.test_sets:
        experiment.manifests(split, experiment.locales)
    config = trained_config(experiment).model_copy(update={"llm": None})
    for split in experiment.test_sets:
        system = System(experiment.with_turns(config, split), experiment.results)
        step = decoding(experiment, split, models=system.fingerprints())
        with step.running() as outputs:
            if outputs is not None:
                found = transcribe(experiment, config, split, experiment.locales)
                files = {
                    "hyp.json": formats.render(found, "json"),
                    "hyp.rttm": formats.render(found, "rttm"),
                    "nbest.jsonl": "".join(map(_nbest, found)),
                }
                for name, content in files.items():
                    store.write(step.folder / name, content)
                    outputs.append(step.folder / name)
        if config.qa:
            recordings = [*chain(*_groups(experiment, system, split, experiment.locales))]
            asking = system.config.model_copy(update={"llm": experiment.config.llm})
            questions.answer(experiment, asking, split, recordings)
    save_config(experiment)


def save_config(experiment: Experiment) -> None:
    """It is a preset: `hintt transcribe --preset` runs the same system, trained models and all."""
    saved = trained_config(experiment).model_dump(mode="json", exclude_defaults=True)
    store.write(experiment.folder / "config.yaml", yaml.safe_dump(saved, allow_unicode=True))


def decoded(experiment: Experiment, split: str) -> Path:
    """Stage 5's transcripts. Another experiment's serve if it differs only in later stages."""
    step = decoding(experiment, split)
    if reason := step.staleness():
        others = (
            replace(step, folder=x / split) for x in sorted(experiment.folder.parent.glob("*"))
        )
        if (twin := next((other for other in others if not other.staleness()), None)) is None:
            raise HinttError(f"{step.folder}: {reason}; run stage 5")
        step.copy_from(twin)
    return step.folder / "hyp.json"


def _nbest(transcript: Transcript) -> str:
    rows = (
        {"session_id": transcript.id, "speaker": s.speaker}
        | {"start_time": s.start, "end_time": s.end, "language": s.language}
        | {"hypotheses": list(map(asdict, s.hypotheses))}
        for s in transcript.segments
        if s.hypotheses
    )
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)
