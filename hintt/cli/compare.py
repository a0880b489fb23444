from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiments", nargs="+", type=Path, metavar="EXP", help="folders in exp/")


def run(args: Namespace) -> None:
    from hintt import hub
    from hintt.score.tables import papers_tables

    scores = {}
    for folder in args.experiments:
        if folder.name in ("store", "models"):
            continue  # So that exp/* can be given.
        if not (folder / "scores.json").is_file():
            raise InputError(f"{folder} has no scores.json; run stage 7")
        scores[folder.resolve().name] = hub.read_json(folder, "scores.json")
    for split in dict.fromkeys(split for sets in scores.values() for split in sets):
        systems = {tag: sets[split] for tag, sets in scores.items() if split in sets}
        print(f"## {split}\n\n{papers_tables(systems)}")
