"""Conversations of one to six speakers, for choosing and checking clustering settings.

INDEX is a tab-separated list of single-speaker clips with the columns path, language, speaker,
source and in_dev. Speakers with an in_dev row are left out, and the others are split in two, so
that `--half 0` and `--half 1` share nobody. The labels have times and speakers, and no words.
"""

import argparse
import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from hintt.data.simulation import recorded, room_response
from hintt.data.sources import file_audio
from hintt.models.silero import FRAME, speech_probabilities

RATE = 16000
SPEAKER_COUNTS = (1, 2, 2, 2, 3, 3, 4, 4, 5, 6)
GAPS = (-0.4, -0.1, 0.05, 0.15, 0.3, 0.5, 0.9, 1.5)
CONDITIONS = ("clean", "telephone", "room", "sessions")


@cache
def trimmed(path: Path) -> np.ndarray:
    audio = file_audio(path)
    speech = np.flatnonzero(speech_probabilities(audio) > 0.5)
    start, end = (speech[0] * FRAME, (speech[-1] + 1) * FRAME) if len(speech) else (0, 0)
    wave = audio.read(start, end, RATE)
    audio.close()
    return wave


def coloured(wave: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As if the speaker had moved, or spoken on another day."""
    gains = 10 ** (random.normal(0, 3, 6) / 20)
    return signal.fftconvolve(
        wave, signal.firwin2(129, (0, 0.03, 0.08, 0.2, 0.5, 1), gains), "same"
    )


def converse(
    voices: list[list[Path]], condition: str, random: np.random.Generator
) -> tuple[np.ndarray, list[tuple[float, float, int]]]:
    seconds = random.choice([30, 60, 120]) + 5 * len(voices)
    unused = [[clips[i] for i in random.permutation(len(clips))] for clips in voices]
    shares = random.dirichlet(np.full(len(voices), 3))
    brief = random.choice([0.1, 0.3])
    decay = random.uniform(0.2, 0.6)
    rooms = [room_response(random, decay) if condition == "room" else np.ones(1) for _ in voices]
    mix, labels, now = np.zeros((seconds + 40) * RATE), [], 0.5
    while now < seconds and (left := shares * [bool(clips) for clips in unused]).any():
        who = (
            len(labels)
            if len(labels) < len(voices)
            else random.choice(len(left), p=left / left.sum())
        )
        wave = trimmed(unused[who].pop())
        longest = random.uniform(0.4, 1.5) if random.random() < brief else random.uniform(2, 10)
        if not len(wave := wave[: int(longest * RATE)]):
            continue
        if condition == "sessions":
            wave = coloured(wave, random)
        heard = signal.fftconvolve(wave, rooms[who]) * 10 ** random.normal(0, 0.1)
        mix[int(now * RATE) :][: len(heard)] += heard
        labels.append((now, end := now + len(wave) / RATE, who))
        now = max(end + random.choice(GAPS), now + 0.3)
    mix = mix[: int((now + 1) * RATE)]
    return recorded(mix, condition, random), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=0)
    parser.add_argument("--count", type=int, default=160)
    args = parser.parse_args()

    with args.index.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    held_out = {row["speaker"] for row in rows if row["in_dev"] == "yes"}
    half = set(sorted({row["speaker"] for row in rows} - held_out)[args.half :: 2])
    languages: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["speaker"] in half:
            languages[row["language"]][row["speaker"]].append(args.index.parent / row["path"])

    random = np.random.default_rng(args.half)
    for number in range(args.count):
        count = SPEAKER_COUNTS[number % len(SPEAKER_COUNTS)]
        condition = CONDITIONS[number // len(SPEAKER_COUNTS) % len(CONDITIONS)]
        pools = [list(pool.values()) for pool in languages.values() if len(pool) >= count]
        pool = pools[random.integers(len(pools))]
        voices = [pool[i] for i in random.permutation(len(pool))[:count]]
        mix, labels = converse(voices, condition, random)
        (folder := args.out / condition).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{number:03}.flac", mix, RATE)
        lines = (f"{start:.3f}\t{end:.3f}\tO{who + 1}\t-\n" for start, end, who in labels)
        (folder / f"{number:03}.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
