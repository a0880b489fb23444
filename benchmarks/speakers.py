"""Speaker attribution on harder conversations, and naming, with voices that nothing was fitted to.

INDEX is the table of clips that benchmarks/simulate.py reads. Only its in_dev speakers are used.
"""

import argparse
import csv
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from process import measure

import hintt
from hintt.config import Scoring
from hintt.data.labels import read_transcripts
from hintt.score.metrics import time_counts

TINY = "whisper:openai/whisper-tiny"


def simulated(
    rows: list[dict], folder: Path, *options: object
) -> list[tuple[Path, hintt.Transcript]]:
    table = folder.with_suffix(".tsv")
    lines = (f"{row['path']}\t{row['speaker']}\t{row['text']}\n" for row in rows)
    table.write_text("path\tspeaker\ttext\n" + "".join(lines), encoding="utf-8")
    measure([sys.executable, "-m", "hintt", "simulate", table, "--out", folder, *options])
    labels = sorted(folder.glob("*.txt"))
    return [(path.with_suffix(".flac"), read_transcripts(path)[0]) for path in labels]


def speaker_at(labels: hintt.Transcript, start: float, end: float) -> str:
    return max(labels.segments, key=lambda s: min(s.end, end) - max(s.start, start)).speaker


def hard(rows: list[dict], work: Path) -> None:
    options = "--count", 18, "--speakers", "1,2,3,4,5,6", "--overlap", 0.03, "--brief", 0.3
    cases = simulated(rows, work / "hard", *options, "--conditions", "clean,telephone,room")
    for name, settings in {"default": {}, "with relink": {"relink": True}}.items():
        system, total, right = hintt.load(asr=TINY, language="en", settings=settings), Counter(), []
        for audio, labels in cases:
            found = hintt.Transcript("", system(audio).segments)
            total.update(time_counts(labels, found, Scoring()))
            right += [len(found.speakers) == len(labels.speakers)] * (len(labels.speakers) <= 4)
        print(
            f"harder set, {name}: confusion {total['confused'] / total['speech']:.1%}; "
            f"count right in {sum(right)} of {len(right)} with up to four speakers"
        )


def interviews(rows: list[dict], work: Path) -> None:
    options = "--count", 9, "--seconds", 150, "--overlap", 0, "--lead", 0.9
    system, counts, words = hintt.load(asr=TINY, language="en"), [], Counter()
    for audio, labels in simulated(
        rows, work / "interviews", *options, "--conditions", "clean,telephone,room"
    ):
        found, given = system(audio), defaultdict(Counter)
        for segment in found.segments:
            for word in segment.timed_words():
                given[speaker_at(labels, word.start, word.end)][segment.speaker] += 1
        guest = given["O1"].most_common(1)[0][0]
        others = [n for name, n in given["O2"].items() if name != guest and n > given["O1"][name]]
        words.update(right=max(others, default=0), all=given["O2"].total())
        counts.append(len(found.speakers))
    share = words["right"] / words["all"]
    print(f"interviews: counts {counts}; {share:.1%} of the interviewer's words")


def naming(rows: list[dict], work: Path) -> None:
    clips = defaultdict(list)
    for row in rows:
        clips[row["speaker"]].append(row)
    people = [list(clips)[i] for i in np.random.default_rng(0).permutation(len(clips))[:20]]
    for name in people[:10]:
        (folder := work / "people" / name).mkdir(parents=True)
        while sum(float(x.stem.split("_")[0]) for x in folder.iterdir()) < 10:
            row = clips[name].pop()  # What is enrolled is not heard again.
            (folder / f"{row['seconds']}_{row['path'].name}").symlink_to(row["path"])
    system, seconds = hintt.load(asr=TINY, language="en", voices=work / "people"), Counter()
    for known, stranger in zip(people[:10], people[10:], strict=True):
        both, truth = clips[known] + clips[stranger], {}
        for audio, labels in simulated(both, work / f"{known}-talk", "--count", 2, "--overlap", 0):
            texts = {" ".join(row["text"].split()) for row in clips[known]}
            truth = {segment.speaker: segment.text in texts for segment in labels.segments}
            for turn in system(audio).turns:
                enrolled = truth[speaker_at(labels, turn.start, turn.end)]
                hit = turn.speaker == known if enrolled else turn.speaker in people
                seconds[enrolled, hit] += turn.end - turn.start
    named, wrongly = (
        seconds[x, True] / (seconds[x, True] + seconds[x, False]) for x in (True, False)
    )
    print(f"naming: {named:.1%} of enrolled speech named rightly, {wrongly:.1%} of strangers'")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    index = parser.parse_args().index.absolute()
    with index.open(encoding="utf-8") as file:
        listed = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        unheard = [x | {"path": index.parent / x["path"]} for x in listed if x["in_dev"] == "yes"]
    english = [row for row in unheard if row["language"] == "en"]
    with tempfile.TemporaryDirectory() as scratch:
        hard(english, Path(scratch))
        interviews(english, Path(scratch))
        naming(unheard, Path(scratch))
