"""The cascade: a recognizer hears the diarizer's turns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Annotated

from pydantic import Field

from hintt import store
from hintt.decode import packing
from hintt.decode.packing import Window
from hintt.device import halving
from hintt.interfaces import Clip, Progress, Recognition, Recognizer, Recording, Transcriber
from hintt.language import Language, find_language
from hintt.settings import Options
from hintt.transcript import Segment, Transcript, Turn

_SHORTEST_TURN = 0.1
_SHORTEST_HALVED = 8.0
_SHORTEST_REHEARD = 1.0
_SURE_OF_LANGUAGE = 0.9


class CascadeOptions(Options):
    pack: bool = True
    """Pack turns into full windows where the recognizer allows it."""
    margin: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Seconds heard on each side of a turn."""


@dataclass(frozen=True, slots=True)
class _Job:
    recording: Recording
    language: Language
    window: Window
    share: float = 0
    """The seconds of progress that it stands for."""

    @property
    def seconds(self) -> float:
        return sum(piece.seconds for piece in self.window)


class Cascade(Transcriber):
    """Recognises a diarizer's turns. It is used whenever `asr` names a recognizer."""

    Options = CascadeOptions
    needs = ("recognizers",)
    uses_turns = True

    def __init__(
        self, options: CascadeOptions, recognizers: Callable[[Language | None], Recognizer]
    ) -> None:
        self.options, self.recognizers = options, recognizers

    def transcribe(
        self, recordings: Sequence[Recording], vocabulary: tuple[str, ...], progress: Progress
    ) -> list[Transcript]:
        queues: dict[Recognizer, list[_Job]] = defaultdict(list)
        for recording in recordings:
            jobs = self._plan(recording)
            for job in jobs:
                queues[self.recognizers(job.language)].append(job)
            if not jobs:
                progress(recording.audio.duration)

        segments: dict[str, list[Segment]] = defaultdict(list)
        for recognizer, jobs in queues.items():
            while jobs:
                again: list[_Job] = []
                for job, result in _recognize(recognizer, jobs, vocabulary):
                    segments[job.recording.id] += self._settle(job, result, recognizer, again)
                    progress(job.share)
                jobs = again
        return [
            Transcript(r.id, tuple(sorted(segments[r.id], key=lambda s: (s.start, s.end))))
            for r in recordings
        ]

    def _plan(self, recording: Recording) -> list[_Job]:
        if not recording.turns:
            return []
        if recording.mixture:
            spoken = self._turn_languages(recording)
        else:
            spoken = dict.fromkeys(
                recording.turns, recording.language or self._detect_language(recording)
            )
        plans = []
        for language in dict.fromkeys(spoken.values()):
            recognizer = self.recognizers(language)
            own = replace(recording, turns=tuple(t for t in spoken if spoken[t] == language))
            windows = self._windows(own, recognizer.longest, self.options.pack and recognizer.packs)
            plans += [(language, window) for window in windows]
        return [_Job(recording, *plan, recording.audio.duration / len(plans)) for plan in plans]

    def _windows(self, recording: Recording, longest: float, packs: bool) -> list[Window]:
        margin = self.options.margin
        turns = [
            part
            for turn in (packing.without_overlap if packs else sorted)(recording.turns)
            for part in packing.cut(turn, recording.audio, longest - 2 * margin)
            if part.end - part.start >= _SHORTEST_TURN
        ]
        pieces = packing.with_margins(turns, margin)
        return packing.pack(pieces, longest) if packs else [[piece] for piece in pieces]

    def _turn_languages(self, recording: Recording) -> dict[Turn, Language]:
        """A turn too brief to tell is in the language that its speaker last used."""
        detector, spoken = self.recognizers(None), {}
        latest: dict[str, Language] = {}
        for turn in recording.turns:
            if turn.end - turn.start >= _SHORTEST_REHEARD or turn.speaker not in latest:
                wave = recording.audio.read(
                    turn.start, min(turn.end, turn.start + 30), detector.rate
                )
                chances = detector.detect_language(wave)
                latest[turn.speaker] = max(recording.mixture, key=lambda x: chances.get(x.code, 0))
            spoken[turn] = latest[turn.speaker]
        return spoken

    def _detect_language(self, recording: Recording) -> Language:
        """Ask the middle of the speech, where jingles are rare, and two more places if unsure."""
        detector = self.recognizers(None)
        windows = self._windows(recording, min(detector.longest, 30), packs=True)
        votes: dict[str, float] = defaultdict(float)
        places = dict.fromkeys((len(windows) - 1) * quarter // 4 for quarter in (2, 1, 3))
        for place in places if windows else ():
            wave = packing.listen(windows[place], recording.audio, detector.rate)
            for code, chance in detector.detect_language(wave).items():
                votes[code] += chance
            if max(votes.values(), default=0) > _SURE_OF_LANGUAGE:
                break
        return find_language(max(votes, key=votes.__getitem__, default="en"))

    def _settle(
        self, job: _Job, result: Recognition, recognizer: Recognizer, again: list[_Job]
    ) -> list[Segment]:
        """The job's segments. Speech that the text does not cover goes back into `again`."""
        packed = len(job.window) > 1
        cut_short = "truncated" in result.flags or (packed and "loop" in result.flags)
        if cut_short and (packed or job.seconds > _SHORTEST_HALVED):
            halves = packing.halves(job.window, job.recording.audio)
            again += [replace(job, window=half, share=0) for half in halves]
            return []
        segments = packing.unpack(job.window, result, job.language.code)
        if not (self.options.pack and recognizer.packs):
            segments = [replace(segments[0], hypotheses=result.hypotheses)]
        skipped = [
            piece
            for piece, segment in zip(job.window, segments, strict=True)
            if not segment.text and segment.end - segment.start >= _SHORTEST_REHEARD
        ]
        if 0 < len(skipped) < len(job.window):
            again.append(replace(job, window=skipped, share=0))
        return [s for s in segments if any(h.text for h in s.hypotheses) or s.text]


def _recognize(
    recognizer: Recognizer, jobs: list[_Job], vocabulary: tuple[str, ...]
) -> Iterator[tuple[_Job, Recognition]]:
    """Longest first, in batches of like length and equal size."""
    batches = -(-len(jobs) // recognizer.batch_size)
    # Packed windows are all long, so their language says more about how many tokens they take.
    ordered = sorted(jobs, key=lambda job: (job.language.code * recognizer.packs, -job.seconds))
    for batch in batched(ordered, -(-len(jobs) // batches), strict=False):
        clips = [
            Clip(
                packing.listen(job.window, job.recording.audio, recognizer.rate),
                job.language,
                store.seed(job.recording.audio.digest, job.window[0].start),
                vocabulary,
            )
            for job in batch
        ]
        yield from zip(batch, halving(recognizer.recognize)(clips), strict=True)
