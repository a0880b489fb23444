"""Stage 5: the test sets are diarized and recognised."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import yaml

from hintt import store
from hintt.data import formats, inputs, manifests
from hintt.errors import HinttError, InputError
from hintt.interfaces import Recording
from hintt.progress import audio_bar
from hintt.recipe.work import Experiment, Step
from hintt.system import System, expected_seconds
from hintt.transcript import Transcript

log = logging.getLogger(__name__)


def decoding(experiment: Experiment, split: str, **more: object) -> Step:
    cuts = [store.digest(path) for path in experiment.manifests(split, experiment.locales)]
    settings = experiment.config.model_dump(mode="json", exclude={"score", "device"})
    return Step(experiment.folder / split, "decode", {"cuts": cuts, "settings": settings, **more})


def recordings(
    experiment: Experiment, system: System, paths: Sequence[Path]
) -> Iterator[Recording]:
    for path in paths:
        for row in manifests.read_rows(path):
            recording = inputs.from_row(row, path)
            if locale := experiment.known_locales.get(recording.locale or ""):
                recording = replace(recording, language=locale.spoken)
            yield system.configured(recording)


def transcribe(experiment: Experiment, system: System, paths: Sequence[Path]) -> list[Transcript]:
    wanted = list(recordings(experiment, system, paths))
    transcripts, failed = [], []
    with audio_bar(sum(map(expected_seconds, wanted)), "decoding") as progress:
        for recording, result in system.run(wanted, progress):
            if isinstance(result, InputError):
                log.error("%s: %s", recording.source, result)
                failed.append(recording.id)
            else:
                transcripts.append(result)
    if failed:
        raise HinttError(f"not decoded: {' '.join(failed)}. The others are kept for the next run")
    return transcripts


def run(experiment: Experiment) -> None:
    for split in experiment.test_sets:
        experiment.manifests(split, experiment.locales)
    system = System(experiment.config, experiment.results)
    models = [part.fingerprint for part in (system.transcriber, system.diarizer) if part]
    for split in experiment.test_sets:
        step = decoding(experiment, split, models=models)
        with step.running() as outputs:
            if outputs is None:
                continue
            found = transcribe(experiment, system, experiment.manifests(split, experiment.locales))
            config = system.config.model_dump(mode="json", exclude_defaults=True)
            store.write(
                experiment.folder / "config.yaml", yaml.safe_dump(config, allow_unicode=True)
            )
            files = {
                "hyp.json": formats.render(found, "json"),
                "hyp.rttm": formats.render(found, "rttm"),
                "nbest.jsonl": "".join(map(_nbest, found)),
            }
            for name, content in files.items():
                store.write(step.folder / name, content)
                outputs.append(step.folder / name)


def _nbest(transcript: Transcript) -> str:
    rows = (
        {
            "session_id": transcript.id,
            "speaker": s.speaker,
            "start_time": s.start,
            "end_time": s.end,
        }
        | {"language": s.language, "hypotheses": list(map(asdict, s.hypotheses))}
        for s in transcript.segments
        if s.hypotheses
    )
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)
