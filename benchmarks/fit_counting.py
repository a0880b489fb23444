"""Fit the weights in hintt/diarize/counting.py, and report speaker confusion with them.

Each folder holds recordings with labels beside them. Name a folder twice to weigh it double.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

import hintt
from hintt.data.inputs import find_recordings
from hintt.data.labels import read_transcripts
from hintt.diarize.cells import confusion
from hintt.diarize.counting import WEIGHTS, propose
from hintt.models.silero import speech_probabilities
from hintt.settings import Speakers

SYSTEM = hintt.load()
DIARIZER = SYSTEM.diarizer.plugin


@cache
def cases(folder: Path) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each recording, its partitions' evidence, their confusion, and whose count is right."""
    found = []
    for recording in find_recordings(folder):
        (labels,) = read_transcripts(Path(recording.source).with_suffix(".txt"))
        if cells := DIARIZER.cells(recording.audio, speech_probabilities(recording.audio)):
            partitions, evidence = propose(cells, DIARIZER.embedder.thresholds, Speakers())
            errors = [confusion(cells, p.labels, labels.speaker_turns()) for p in partitions]
            right = [partition.size == len(labels.speakers) for partition in partitions]
            found.append((evidence, np.array(errors), np.array(right)))
        recording.audio.close()
    return found


def loss(weights: np.ndarray, folders: list[Path]) -> float:
    """A softmax over each recording's partitions should fall on the good ones."""
    losses = [
        logsumexp(scores := evidence @ weights) - logsumexp(scores - 30 * errors + 1.1 * right)
        for folder in folders
        for evidence, errors, right in cases(folder)
    ]
    return np.mean(losses) + 5e-5 * weights @ weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", type=Path, nargs="*", default=[])
    parser.add_argument("--check", type=Path, nargs="*", default=[])
    args = parser.parse_args()
    weights = minimize(loss, np.zeros(len(WEIGHTS)), (args.fit,)).x if args.fit else WEIGHTS
    print("weights", np.round(weights, 2).tolist())
    for folder in dict.fromkeys(args.fit + args.check):
        picks = [(e[i := (x @ weights).argmax()], right[i]) for x, e, right in cases(folder)]
        print("{}: confusion {:.1%}, count right {:.0%}".format(folder, *np.mean(picks, 0)))


if __name__ == "__main__":
    main()
