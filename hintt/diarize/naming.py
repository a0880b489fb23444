"""Giving speakers the names of people whose voices are known."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hintt.data.inputs import find_recordings
from hintt.diarize.cells import embed_turns, unit
from hintt.errors import InputError, UsageError
from hintt.interfaces import Audio, Embedder, Floats, Recording, Thresholds
from hintt.transcript import Transcript, Turn

_ALLOWANCE = 1.5  # On training speakers, misses and named strangers are equally rare here, near 1%.
_MOST_TURNS = 100
_SETTLED_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Voice:
    vector: Floats
    seconds: float


def voice_of(speech: Sequence[tuple[Audio, Sequence[Turn]]], embedder: Embedder) -> Voice:
    total: Any = 0
    seconds = 0.0
    for audio, turns in speech:
        chosen = turns[:: -(-len(turns) // _MOST_TURNS)]
        lengths = np.array([turn.end - turn.start for turn in chosen])
        total, seconds = (
            total + lengths @ embed_turns(chosen, audio, embedder),
            seconds + lengths.sum(),
        )
    return Voice(unit(np.asarray(total)), seconds)


def enrol(
    folder: Path, embedder: Embedder, speech: Callable[[Recording], list[Turn]]
) -> dict[str, Voice]:
    """A person is a file, or a folder of files, that bears their name."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder of speakers' clips")
    clips = defaultdict(list)
    for recording in find_recordings(folder):
        first, *rest = Path(recording.source).relative_to(folder).parts
        try:
            if not (turns := speech(recording)):
                raise InputError("no speech found")
        except InputError as error:
            raise UsageError(f"{recording.source}: {error}") from None
        clips[first if rest else Path(first).stem].append((recording.audio, turns))
        recording.audio.close()
    voices = {}
    for name, own in clips.items():
        voices[name] = voice_of(own, embedder)
        for audio, _ in own:
            audio.close()
    return voices


def strangeness(one: Voice, other: Voice, thresholds: Thresholds) -> float:
    """The distance between two voices, over what one person is allowed."""
    doubt = sum(1 / min(voice.seconds, _SETTLED_SECONDS) for voice in (one, other))
    return float(2 - 2 * one.vector @ other.vector) / (thresholds.floor + thresholds.noise * doubt)


def named(
    transcript: Transcript, audio: Audio, embedder: Embedder, known: Mapping[str, Voice]
) -> Transcript:
    """Two labels may get one name, since a diarizer can split a person."""
    names = {}
    for speaker in transcript.speakers:
        turns = [t for t in transcript.speaker_turns() if t.speaker == speaker and t.end > t.start]
        if turns:
            voice = voice_of([(audio, turns)], embedder)
            name = max(known, key=lambda name: float(known[name].vector @ voice.vector))
            if strangeness(voice, known[name], embedder.thresholds) < _ALLOWANCE:
                names[speaker] = name
    return transcript.renamed(names)
