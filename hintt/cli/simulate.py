from argparse import SUPPRESS, ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from hintt.cli import options
from hintt.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    add = partial(parser.add_argument, default=SUPPRESS)
    add("cuts", type=Path, metavar="CUTS", help="Lhotse cuts, or a .tsv of path, speaker and text")
    add("--out", type=Path, required=True, metavar="DIR", help="gets FLAC files and their labels")
    add("--count", metavar="N", help="conversations (default: 100)")
    add("--speakers", type=options.words, metavar="N,...", help="taken in turn (default: 2)")
    add("--seconds", help="no turn starts after this (default: 60)")
    add("--overlap", metavar="SHARE", help="of the speech (default: 0.3)")
    add("--lead", metavar="SHARE", help="of the speech that the first speaker has")
    add("--brief", metavar="SHARE", help="of turns cut to under a second, and left without text")
    add("--conditions", type=options.words, help="some of clean (the default), telephone and room")
    add("--seed", metavar="N")


def run(args: Namespace) -> None:
    import soundfile
    from tqdm import tqdm

    from hintt import store
    from hintt.data.audio import RATE
    from hintt.data.simulation import Simulation, read_voices, simulate

    given = {name: value for name, value in vars(args).items() if name in Simulation.model_fields}
    settings = Simulation.parse(given, "options")
    if args.out.exists() and any(args.out.iterdir()):
        raise UsageError(f"{args.out} is not empty")
    made = tqdm(simulate(read_voices(args.cuts), settings), total=settings.count, disable=None)
    with store.whole(args.out.resolve()) as draft:
        for number, (wave, segments) in enumerate(made):
            labels = "".join(f"{s.start}\t{s.end}\t{s.speaker}\t{s.text}\n" for s in segments)
            store.write(draft / f"{number:05}.txt", labels)
            soundfile.write(draft / f"{number:05}.flac", wave, RATE)
