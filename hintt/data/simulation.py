"""Conversations made from cuts of single speakers."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy import signal

from hintt.data.audio import RATE
from hintt.data.labels import kind_of, lines
from hintt.errors import InputError
from hintt.settings import MAX_SPEAKERS, Settings
from hintt.transcript import Segment

type Condition = Literal["clean", "telephone", "room"]
type Wave = np.ndarray[Any, Any]


class Simulation(Settings):
    count: Annotated[int, Field(ge=1)] = 100
    speakers: tuple[Annotated[int, Field(ge=1, le=MAX_SPEAKERS)], ...] = (2,)
    seconds: Annotated[float, Field(gt=0, le=14400)] = 60
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.3
    lead: Annotated[float, Field(gt=0, lt=1)] | None = None
    brief: Annotated[float, Field(ge=0, le=1)] = 0
    conditions: tuple[Condition, ...] = ("clean",)
    seed: Annotated[int, Field(ge=0)] = 0


def read_voices(path: Path) -> list[list[Any]]:
    """Each speaker's cuts, from a Lhotse manifest or from a table of path, speaker and text."""
    import lhotse

    voices = defaultdict(list)
    try:
        cuts = _table(path) if kind_of(path) == "tsv" else lhotse.load_manifest(path)
        for cut in cuts:
            kinds = {source.type for source in cut.recording.sources}
            if len(cut.supervisions) != 1 or kinds != {"file"}:
                raise ValueError(f"{cut.id} is not one utterance from a file")
            voices[cut.supervisions[0].speaker].append(cut)
    except InputError:
        raise
    except Exception as error:  # Lhotse passes on whatever its backends raise.
        raise InputError(f"{path}: {type(error).__name__}: {error}") from None
    return list(voices.values())


def _table(path: Path) -> Iterator[Any]:
    from lhotse import Recording, SupervisionSegment

    texts = (line for _, line in lines(path))
    header, *rows = csv.reader(texts, delimiter="\t", quoting=csv.QUOTE_NONE)
    for row in (dict(zip(map(str.lower, header), fields, strict=False)) for fields in rows):
        if not {"path", "speaker", "text"} <= row.keys():
            raise InputError(f"{path}: each line needs a path, a speaker and a text, between tabs")
        cut = Recording.from_file(path.parent / row["path"]).to_cut()
        said = {"speaker": row["speaker"], "text": row["text"]}
        cut.supervisions = [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, **said)]
        yield cut


def room_response(random: np.random.Generator, decay: float) -> Wave:
    times = np.arange(int(decay * RATE)) / RATE
    tail = random.normal(size=len(times)) * 10 ** (-3 * times / decay)
    tail *= random.uniform(0.3, 1) / np.linalg.norm(tail)
    tail[0] = 1
    return tail


def recorded(mix: Wave, condition: str, random: np.random.Generator) -> Wave:
    """With the condition's noise and bandwidth, at nine tenths of full scale."""
    if condition in ("telephone", "room"):
        noise = signal.lfilter([1], [1, -0.9], random.normal(size=len(mix)))
        mix = mix + noise / noise.std() * mix.std() * 10 ** (-random.uniform(10, 30) / 20)
    if condition == "telephone":
        mix = signal.sosfilt(signal.butter(6, (250, 3500), "band", fs=RATE, output="sos"), mix)
    return np.asarray(0.9 * mix / max(abs(mix).max(), 1e-9))


def simulate(
    voices: Sequence[list[Any]], settings: Simulation
) -> Iterator[tuple[Wave, list[Segment]]]:
    if len(voices) < max(settings.speakers):
        raise InputError(f"the cuts have {len(voices)} speakers, not {max(settings.speakers)}")
    for number in range(settings.count):
        random = np.random.default_rng([settings.seed, number])
        rounds, place = divmod(number, len(settings.speakers))
        condition = settings.conditions[rounds % len(settings.conditions)]
        cast = [voices[int(i)] for i in random.permutation(len(voices))[: settings.speakers[place]]]
        turns = list(_timeline(cast, settings, random))
        decay = random.uniform(0.2, 0.6)
        rooms = {s.speaker: room_response(random, decay) for s, _ in turns if condition == "room"}
        mix = np.zeros(round((max(segment.end for segment, _ in turns) + 1) * RATE))
        for segment, cut in turns:
            wave = cut.resample(RATE).load_audio().mean(0)
            wave = wave * 10 ** random.normal(0, 0.1) / max(wave.std(), 1e-6)
            wave = signal.fftconvolve(wave, rooms[segment.speaker]) if rooms else wave
            mix[round(segment.start * RATE) :][: len(wave)] += wave
        yield recorded(mix, condition, random), [segment for segment, _ in turns]


def _timeline(
    cast: Sequence[list[Any]], settings: Simulation, random: np.random.Generator
) -> Iterator[tuple[Segment, Any]]:
    """Each turn starts early by about what brings the overlapped share of speech to its goal."""
    unused: list[list[Any]] = [[] for _ in cast]
    ends, spoken = np.zeros(len(cast)), np.zeros(len(cast))
    speech = overlapped = 0.0
    while ends.max() < settings.seconds or not spoken.all():
        last, who = int(ends.argmax()), int(spoken.argmin())
        if settings.lead and spoken.all() and spoken[0] < settings.lead * spoken.sum():
            who = 0
        elif spoken.all() and len(cast) > 1:
            others = [i for i in range(len(cast)) if i != (0 if settings.lead else last)]
            who = int(random.choice(others))
        unused[who] = unused[who] or [cast[who][i] for i in random.permutation(len(cast[who]))]
        cut = unused[who].pop()
        text = " ".join((cut.supervisions[0].text or "").split())
        if settings.brief and random.random() < settings.brief and cut.duration > 2:
            middle = {
                "offset": cut.duration / 2 - 0.5,
                "duration": round(random.uniform(0.4, 1), 2),
            }
            cut, text = cut.truncate(**middle), ""  # Nobody knows which words those are.
        wanted = (settings.overlap * (speech + cut.duration) - overlapped) / (1 + settings.overlap)
        room = ends.max() - max(ends[who] + 0.2, np.sort([0, *ends])[-2])
        early = min(wanted * random.uniform(0.7, 1.3), room)
        start = ends.max() - early if early > 0 else ends.max() + random.uniform(0.1, 0.8)
        shared = min(max(early, 0), cut.duration)
        speech, overlapped = speech + cut.duration - shared, overlapped + shared
        ends[who], spoken[who] = start + cut.duration, spoken[who] + cut.duration
        yield Segment(f"O{who + 1}", round(float(start), 3), round(float(ends[who]), 3), text), cut
