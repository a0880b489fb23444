"""Builds a system from its config, and runs it. Only this module looks plugins up."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from hintt import hub, plugins, store
from hintt.config import Config, Spec
from hintt.data import seglst
from hintt.data.labels import path_id
from hintt.data.sources import array_audio, file_audio
from hintt.errors import InputError, UsageError
from hintt.interfaces import Progress, Recognizer, Recording
from hintt.language import Language, find_language
from hintt.settings import Speakers
from hintt.store import Store
from hintt.transcript import Transcript, Turn

_GROUP_SECONDS, _GROUP_RECORDINGS = 1800, 64
_DIARIZATION_SHARE = 0.1
_GROUPS: dict[str, tuple[str, ...]] = {role: (f"{role}s",) for role in ("diarizer", "embedder", "llm")}
_GROUPS["asr"] = ("recognizers", "transcribers")

type Outcome = tuple[Recording, Transcript | InputError]


@dataclass(frozen=True, slots=True)
class Part:
    plugin: Any
    fingerprint: str
    """Covers its options, its model's revision and the parts that it was handed."""
    revision: str | None


class System:
    """Call it on a path or an array. Weights load on first use, and stay."""

    def __init__(self, config: Config, results: Store | None = None) -> None:
        self.config, self.store = config, results or Store()
        self._parts: dict[str, Part] = {}
        self.reused = 0
        """How many transcripts came from the store."""
        if config.language:
            find_language(config.language)
        for spec, groups in self.specs():  # Wrong options should not wait for a download.
            self._options(spec, groups)
            if spec.train is not None:
                raise UsageError(
                    f"this config trains {spec.plugin}; run the recipe, then use the "
                    "config.yaml in its exp folder"
                )

    def __call__(
        self,
        audio: str | Path | ArrayLike,
        rate: int | None = None,
        *,
        language: str | None = None,
        num_speakers: int | None = None,
    ) -> Transcript:
        """Transcribe a file, or samples at `rate`. The keywords replace the config's values."""
        if isinstance(audio, str | Path):
            path = Path(audio)
            recording = Recording(path_id(path, path.parent), file_audio(path), source=str(path))
        elif rate is None:
            raise UsageError("give the samples' rate, as in system(samples, 16000)")
        else:
            recording = Recording("audio", array_audio(audio, rate), source="the array")
        recording = self.configured(recording)
        if language:
            recording = replace(recording, language=find_language(language))
        if num_speakers is not None:
            bounds = Speakers.parse({"min": num_speakers, "max": num_speakers}, "num_speakers")
            recording = replace(recording, speakers=bounds)
        ((_, result),) = self.run([recording])
        if isinstance(result, InputError):
            raise InputError(f"{recording.source}: {result}")
        return result

    def configured(self, recording: Recording) -> Recording:
        """What the user set wins over what a manifest says."""
        if self.config.language:
            recording = replace(recording, language=find_language(self.config.language))
        if self.config.speakers.model_fields_set:
            recording = replace(recording, speakers=self.config.speakers)
        return recording

    def specs(self) -> Iterator[tuple[Spec, tuple[str, ...]]]:
        """Each plugin that the config names, with the groups that it may come from."""
        config = self.config
        yield config.asr, _GROUPS["asr"]
        yield from ((spec, ("recognizers",)) for spec in config.routes.values())
        yield self._cascade, ("transcribers",)
        for role in "diarizer", "embedder", "llm":
            if spec := getattr(config, role):
                yield spec, _GROUPS[role]

    @property
    def _cascade(self) -> Spec:
        return Spec(plugin="cascade", **self.config.cascade)

    def _options(self, spec: Spec, groups: Sequence[str]) -> tuple[Any, Any]:
        kind = plugins.find(spec.plugin, *groups)
        return kind, kind.Options.parse(spec.options, f"options of {spec.plugin}")

    def part(self, spec: Spec, *groups: str) -> Part:
        name = store.key(spec.model_dump(mode="json"), groups[0] in _GROUPS["asr"] or groups)
        if name not in self._parts:
            kind, options = self._options(spec, groups)
            said, revision = options.model_dump(mode="json"), None
            if kind.files and options.model:
                path = hub.locate(options.model, kind.files)
                said["model"] = revision = hub.revision(path, kind.files)
                options = options.model_copy(update={"model": str(path)})
            needs = {need: self._supply(need, spec.plugin) for need in kind.needs}
            plugin = kind(options, **{need: value for need, (value, _) in needs.items()})
            fingerprint = store.key(spec.plugin, said, [mark for _, mark in needs.values()])
            self._parts[name] = Part(plugin, fingerprint, revision)
        return self._parts[name]

    def _supply(self, need: str, user: str) -> tuple[object, object]:
        """Something that a plugin needs, and what it adds to that plugin's fingerprint."""
        match need:
            case "device":
                from hintt.device import pick_device

                return pick_device(self.config.device), None
            case "store":
                return self.store, None
            case "embedder":
                embedder = self.role("embedder", user)
                return embedder.plugin, embedder.fingerprint
            case "recognizers":
                return self._recognizers()
        raise UsageError(f"the {user} plugin needs {need!r}, which hintt does not supply")

    def role(self, role: str, user: str = "this") -> Part:
        if (spec := getattr(self.config, role)) is None:
            raise UsageError(f"{user} needs a plugin as its {role}; name one with --{role}")
        return self.part(spec, *_GROUPS[role])

    def _recognizers(self) -> tuple[Callable[[Language | None], Recognizer], object]:
        specs = {**self.config.routes, "": self.config.asr}
        parts = {code: self.part(spec, "recognizers") for code, spec in specs.items()}

        def choose(language: Language | None) -> Recognizer:
            # A route exists because `asr` lacks a language, so `asr` could not detect it.
            code = language.code if language else next(iter(parts))
            return parts.get(code, parts[""]).plugin

        return choose, {code: part.fingerprint for code, part in parts.items()}

    @cached_property
    def transcriber(self) -> Part:
        alone = self.config.asr.plugin in plugins.installed("transcribers")
        return self.part(self.config.asr if alone else self._cascade, "transcribers")

    @cached_property
    def diarizer(self) -> Part | None:
        uses_turns = self.transcriber.plugin.uses_turns
        return self.role("diarizer", self.config.asr.plugin) if uses_turns else None

    def fingerprints(self) -> list[str | None]:
        """Of the parts that make a transcript, before its correction."""
        relinker = self.role("embedder", "relink") if self.config.relink else None
        return [part and part.fingerprint for part in (self.transcriber, self.diarizer, relinker)]

    def has_done(self, recording: Recording) -> bool:
        with suppress(InputError):
            return self.store.get(self._key(recording)) is not None
        return False

    def run(
        self, recordings: Iterable[Recording], progress: Progress = lambda _: None
    ) -> Iterator[Outcome]:
        """Each recording with its transcript, or with what is wrong with it, in order."""
        for group in groups(recordings):
            try:
                results = self._run_group(group, progress)
            finally:
                for recording in group:
                    recording.audio.close()
            yield from ((recording, results[recording.id]) for recording in group)

    def _run_group(
        self, group: Sequence[Recording], progress: Progress
    ) -> dict[str, Transcript | InputError]:
        results: dict[str, Transcript | InputError] = {}
        keys = {}
        for recording in group:
            try:
                keys[recording.id] = self._key(recording)
            except InputError as error:
                results[recording.id] = error
        fresh = self.store.together(list(keys.values()))
        pending = []
        for recording in (recording for recording in group if recording.id in keys):
            if (known := self.store.get(keys[recording.id])) is not None:
                results[recording.id] = seglst.loads(known, self.store.folder)[0]
                self.reused += 1
                progress(expected_seconds(recording))
                continue
            try:
                pending.append(replace(recording, turns=self.turns(recording)))
            except InputError as error:
                results[recording.id] = error
            progress(expected_seconds(recording) * _DIARIZATION_SHARE)
        done = self._transcribe(pending, lambda s: progress(s * (1 - _DIARIZATION_SHARE)))
        fresh({keys[id]: seglst.dumps([t]) for id, t in done.items() if isinstance(t, Transcript)})
        return results | done

    def _turns_key(self, recording: Recording) -> str:
        diarizer = self.diarizer and self.diarizer.fingerprint
        bounds = recording.speakers.model_dump()
        return store.key("turns", diarizer, recording.id, recording.audio.digest, bounds)

    def _key(self, recording: Recording) -> str:
        language = recording.language and astuple(recording.language)
        heard = self.fingerprints(), self.config.vocabulary, language, recording.locale
        return store.key("transcript", self._turns_key(recording), *heard)

    def turns(self, recording: Recording) -> tuple[Turn, ...]:
        duration = round(recording.audio.duration, 3)
        if (diarizer := self.diarizer) is None:
            return ()

        def diarize() -> bytes:
            rows = (
                (round(max(turn.start, 0), 3), round(min(turn.end, duration), 3), turn.speaker)
                for turn in diarizer.plugin.diarize(recording)
            )
            return json.dumps(sorted(row for row in rows if row[0] < row[1])).encode()

        rows = json.loads(self.store.fetch(self._turns_key(recording), diarize))
        if (count := len({row[2] for row in rows})) > (most := recording.speakers.max):
            raise InputError(f"its turns have {count} speakers, and at most {most} are allowed")
        return tuple(Turn(*row) for row in rows)

    def _transcribe(
        self, recordings: list[Recording], progress: Progress
    ) -> dict[str, Transcript | InputError]:
        try:
            found = self.transcriber.plugin.transcribe(recordings, self.config.vocabulary, progress)
        except InputError as error:
            if len(recordings) == 1:
                return {recordings[0].id: error}
            alone = (self._transcribe([recording], progress) for recording in recordings)
            return {id: result for results in alone for id, result in results.items()}
        return {
            r.id: replace(t, turns=r.turns, duration=round(r.audio.duration, 3), locale=r.locale)
            for r, t in zip(recordings, found, strict=True)
        }


def expected_seconds(recording: Recording) -> float:
    with suppress(InputError):
        return recording.audio.estimated_duration
    return 0


def groups(recordings: Iterable[Recording]) -> Iterator[list[Recording]]:
    """Batches never span groups, so results do not depend on how groups are shared out."""
    group: list[Recording] = []
    seconds = 0.0
    for recording in recordings:
        group.append(recording)
        seconds += expected_seconds(recording)
        if seconds >= _GROUP_SECONDS or len(group) == _GROUP_RECORDINGS:
            yield group
            group, seconds = [], 0
    if group:
        yield group
