"""Runs a system: diarize, transcribe, re-attribute speakers, correct."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path

from numpy.typing import ArrayLike

from hintt import plugins, store
from hintt.config import Config, Spec
from hintt.data import seglst
from hintt.data.inputs import file_recording
from hintt.data.sources import array_audio
from hintt.diarize.naming import Voice, enrol, named
from hintt.diarize.relink import at_most, relink
from hintt.errors import InputError, UsageError
from hintt.interfaces import Progress, Recording
from hintt.parts import Part, Parts
from hintt.settings import Speakers
from hintt.store import Store
from hintt.transcript import Transcript, Turn

log = logging.getLogger(__name__)

_GROUP_SECONDS, _GROUP_RECORDINGS = 1800, 64
_DIARIZATION_SHARE = 0.1

type Outcome = tuple[Recording, Transcript | InputError]
type Results = dict[str, Transcript | InputError]


class UncorrectedError(InputError):
    """The LLM failed. `transcript` has the words as recognised, flagged `uncorrected`."""

    def __init__(self, transcript: Transcript, fault: str) -> None:
        super().__init__(f"left uncorrected: {fault}")
        self.transcript = transcript


class System(Parts):
    """Call it on a path or an array. Weights load on first use, and stay."""

    def __init__(self, config: Config, results: Store | None = None) -> None:
        super().__init__(config, results)
        self.reused = 0
        """How many transcripts came from the store."""
        if len(config.languages) > 1 and config.asr.plugin in plugins.installed("transcribers"):
            raise UsageError(f"several languages need a recognizer, and not {config.asr.plugin}")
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
            recording = file_recording(Path(audio))
        elif rate is None:
            raise UsageError("give the samples' rate, as in system(samples, 16000)")
        else:
            recording = Recording("audio", array_audio(audio, rate), source="the array")
        recording = self.configured(recording)
        if language:
            recording = _in_languages(
                recording, self.config.model_copy(update={"language": language})
            )
        if num_speakers is not None:
            bounds = Speakers.parse({"min": num_speakers, "max": num_speakers}, "num_speakers")
            recording = replace(recording, speakers=bounds)
        ((_, result),) = self.run([recording])
        if isinstance(result, InputError):
            result.args = (f"{recording.source}: {result}",)
            raise result
        return result

    def configured(self, recording: Recording) -> Recording:
        """What the user set wins over what a manifest says."""
        recording = _in_languages(recording, self.config)
        if self.config.speakers.model_fields_set:
            recording = replace(recording, speakers=self.config.speakers)
        return recording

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
        return [
            part.fingerprint if part else None
            for part in (self.transcriber, self.diarizer, relinker)
        ]

    def has_done(self, recording: Recording) -> bool:
        with suppress(InputError):
            return self.store.get(self._key(recording)) is not None
        return False

    def run(
        self,
        recordings: Iterable[Recording],
        progress: Progress = lambda _: None,
        correct: bool = True,
    ) -> Iterator[Outcome]:
        """Each recording with its transcript, or with what is wrong with it, in order."""
        for group in groups(recordings):
            try:
                known = self._voices  # A bad clip should not wait for the first transcript.
                results = self._run_group(group, progress)
                if known:
                    results |= dict(self._name(group, results))
            finally:
                for recording in group:
                    recording.audio.close()
            if self.config.llm and correct:
                results |= dict(self._correct(results))
            yield from ((recording, results[recording.id]) for recording in group)

    def _run_group(self, group: Sequence[Recording], progress: Progress) -> Results:
        results: Results = {}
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
        language = [astuple(x) for x in (recording.language, *recording.mixture) if x]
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

    def _transcribe(self, recordings: list[Recording], progress: Progress) -> Results:
        try:
            found = self.transcriber.plugin.transcribe(recordings, self.config.vocabulary, progress)
        except InputError as error:
            if len(recordings) == 1:
                return {recordings[0].id: error}
            alone = (self._transcribe([recording], progress) for recording in recordings)
            return {id: result for results in alone for id, result in results.items()}
        return {r.id: self._attribute(r, t) for r, t in zip(recordings, found, strict=True)}

    def _attribute(self, recording: Recording, transcript: Transcript) -> Transcript:
        audio, bounds = recording.audio, recording.speakers
        for gap in transcript.gaps:
            log.warning("%s: the model gave nothing usable for %g to %g s", recording.source, *gap)
        transcript = replace(transcript, duration=round(audio.duration, 3), locale=recording.locale)
        if self.config.relink:
            return relink(transcript, audio, self.role("embedder").plugin, bounds)
        return replace(at_most(transcript, bounds.max), turns=recording.turns)

    @cached_property
    def _voices(self) -> dict[str, Voice]:
        if self.config.voices is None:
            return {}
        finder = self.part(Spec(plugin="vad-cluster"), "diarizers").plugin
        one = Speakers(max=1)
        embedder = self.role("embedder", "--speakers").plugin
        return enrol(
            self.config.voices, embedder, lambda x: finder.diarize(replace(x, speakers=one))
        )

    def _name(
        self, group: Sequence[Recording], results: Results
    ) -> Iterator[tuple[str, Transcript]]:
        """After the store, so that enrolling someone recognises nothing again."""
        embedder = self.role("embedder").plugin
        for recording in group:
            if isinstance(found := results[recording.id], Transcript):
                yield recording.id, named(found, recording.audio, embedder, self._voices)

    def _correct(self, results: Results) -> Iterator[tuple[str, Transcript | InputError]]:
        whole = [result for result in results.values() if isinstance(result, Transcript)]
        for done in self.corrector.correct(whole):
            id = done.transcript.id
            for verdict in done.verdicts:
                outcome = f"rejected, as {verdict.rejected}" if verdict.rejected else "accepted"
                log.info("%s: %r -> %r: %s", id, verdict.before, verdict.after, outcome)
            yield (
                id,
                UncorrectedError(done.transcript, done.faults[0])
                if done.faults
                else done.transcript,
            )


def _in_languages(recording: Recording, config: Config) -> Recording:
    match config.languages:
        case ():
            return recording
        case (only,):
            return replace(recording, language=only, mixture=())
        case several:
            return replace(recording, language=None, mixture=several)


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
