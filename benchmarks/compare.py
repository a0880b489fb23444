"""Run hintt and the peer in turn on a folder of labelled recordings, and compare them.

A recording's language comes from its folders' names, as in a corpus, and is otherwise English.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import soundfile
from process import measure

from hintt.config import Scoring
from hintt.data import manifests
from hintt.data.inputs import find_recordings
from hintt.data.labels import read_transcripts
from hintt.data.locale import Locales
from hintt.errors import InputError
from hintt.score.pairing import pair, read_side
from hintt.score.summary import summarize
from hintt.score.tables import table
from hintt.transcript import Segment, Transcript

AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}
DIARIZE = """
import sys, hintt, pathlib, hintt.data.inputs as inputs
system = hintt.load()
for recording in inputs.find_recordings(pathlib.Path(sys.argv[1])):
    system.role("diarizer").plugin.diarize(recording)
"""


def languages(folder: Path) -> dict[Path, str]:
    files = (Path(recording.source).absolute() for recording in find_recordings(folder))
    found = {file: Locales().of_folders(file.parts[-3:-1]) for file in files}
    return {file: locale.language if locale else "en" for file, locale in found.items()}


def errors(folder: Path, output: Path) -> list[float]:
    files = sorted(output.glob("*.json")) if output.is_dir() else [output]
    found = {each.id: each for file in files for each in read_transcripts(file)}
    stems = (file.stem for file in languages(folder))
    pairs = pair(read_side(folder, Locales()), [found.get(x, Transcript(x)) for x in stems])
    summary = summarize(pairs, Scoring(), Locales())
    return [summary["tcpwer"], summary["der"]]


def main(work: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--beams", type=int, nargs="*", default=[5, 1], help="one peer for each")
    parser.add_argument("--avx2", action="store_true", help="limit both to AVX2")
    parser.add_argument("--diarize-only", action="store_true")
    parser.add_argument("--peer", default=Path(__file__).with_name("peer.py"), help="its script")
    parser.add_argument("--keep", type=Path, help="a folder for the last run's transcripts")
    args, for_hintt = parser.parse_known_args()

    spoken, cuts = languages(args.folder), []
    for file, language in spoken.items():
        info, hint = soundfile.info(file), (Segment("", 0, 0.01, "", language),)
        cuts.append(manifests.make_cut(file, info, Transcript(file.stem, hint, (), info.duration)))
    manifests.write_rows(listed := work / "cuts.jsonl.gz", cuts)
    inputs = [f"{language}:{file}" for file, language in spoken.items()]
    hintt = [sys.executable, "-m", "hintt", "transcribe", *for_hintt]
    peers = {f"peer, beam {beam}": [args.peer, "--beam", beam] for beam in args.beams}
    commands = {"hintt": [*hintt, listed]} | {
        name: [*peer, *inputs] for name, peer in peers.items()
    }
    if args.diarize_only:
        commands = {"hintt": [sys.executable, "-c", DIARIZE, listed]}
        commands["Senko"] = [args.peer, "--whisper", "none", *inputs]

    sample = Path(__file__).parents[1] / "egs" / "mini" / "sample.opus"
    for warm_up in [*hintt, sample], [args.peer, f"en:{sample}", "--out", work / "warm"]:
        measure(warm_up)
    outputs = {name: (args.keep or work) / f"{n}.json" for n, name in enumerate(commands)}
    runs = {name: [] for name in commands}
    for _ in range(args.runs):
        shutil.rmtree(outputs["hintt"], ignore_errors=True)
        for name, command in commands.items():
            runs[name].append(
                measure([*command, "--out", outputs[name]], AVX2 if args.avx2 else {})
            )

    audio, rows = sum(cut["duration"] for cut in cuts), []
    medians = {name: list(map(median, zip(*own, strict=True))) for name, own in runs.items()}
    for name, (seconds, megabytes) in medians.items():
        rates = [None, None]
        try:
            rates = rates if args.diarize_only else errors(args.folder, outputs[name])
        except InputError as error:  # The peer can find more speakers than can be scored.
            print(f"{name} is not scored: {error}")
        ratio = seconds / medians["hintt"][0]
        rows.append([name, seconds, ratio, f"{seconds / audio:.3f}", round(megabytes), *rates])
    print(f"{args.folder.name}: {audio / 60:.1f} minutes, median of {args.runs}\n")
    print(table(["System", "Seconds", "Over hintt's", "RTF", "Peak MB", "tcpWER", "DER"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
