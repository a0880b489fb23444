"""Gather the corpora below CORPUS as OUT/<split>/<set>/, which `hintt prepare` reads."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile

from hintt import Segment, Transcript
from hintt.data import manifests

NOTSOFAR = {
    "train": "train_set/240825.1_train",
    "dev": "dev_set/240825.1_dev1",
    "eval": "eval_set/240629.1_eval_small_with_GT",
}
SPLITS = {"train": "train", "dev": "dev", "test": "eval"}


def notsofar(version: Path) -> Iterator[manifests.Row]:
    """Lhotse's recipe loses one of two segments with equal times, and keeps tags in the text."""
    for labels in sorted(version.glob("MTG/*/gt_transcription.json")):
        segments = tuple(
            Segment(
                row["speaker_id"],
                float(row["start_time"]),
                float(row["end_time"]),
                " ".join(re.sub(r"<[^<>]*>", " ", row["text"]).split()),
            )
            for row in json.loads(labels.read_bytes())
        )
        for audio in sorted(labels.parent.glob("sc_*/ch0.wav")):
            info, id = soundfile.info(audio), f"{labels.parent.name}_{audio.parent.name}"
            yield manifests.make_cut(audio, info, Transcript(id, segments, duration=info.duration))


def found(corpus: Path, scratch: Path) -> Iterator[tuple[str, str, list[manifests.Row]]]:
    for split, version in NOTSOFAR.items():
        yield split, "NOTSOFAR1", list(notsofar(corpus / "benchmark-datasets" / version))
    if (corpus / "ami").is_dir():
        from lhotse.recipes import prepare_ami

        for part, made in prepare_ami(corpus / "ami", mic="sdm", normalize_text="none").items():
            yield SPLITS[part], "AMI", list(made["cuts"].to_dicts())
    if (corpus / "LibriSpeechMix").is_dir():
        from lhotse.recipes import prepare_librispeech, prepare_librispeechmix

        prepare_librispeech(corpus / "LibriSpeech", output_dir=scratch)
        parts = prepare_librispeechmix(scratch, corpus / "LibriSpeechMix")
        for name, split in SPLITS.items():
            chosen = (made["cuts"] for part, made in sorted(parts.items()) if part.startswith(name))
            yield split, "LibriSpeechMix", [row for cuts in chosen for row in cuts.to_dicts()]


def main(corpus: Path, out: Path) -> None:
    for split, name, rows in found(corpus, out.with_name("librispeech")):
        if rows:
            path = out / split / name / "cuts.jsonl.gz"
            before = list(manifests.read_rows(path)) if path.exists() else None
            if json.loads(json.dumps(rows)) != before:  # Or stage 1 would see a new corpus.
                manifests.write_rows(path, rows)
    for folder in (folder for split in NOTSOFAR for folder in corpus.glob(f"{split}/*/")):
        link = out / folder.relative_to(corpus)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
