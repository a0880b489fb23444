from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="the folder that holds the splits")
    parser.add_argument("--work-dir", type=Path, default=Path(), metavar="DIR")
    options.add_locale_dir(parser)


def run(args: Namespace) -> None:
    from hintt.data.locale import Locales
    from hintt.recipe.prepare import prepare

    prepare(args.corpus, args.work_dir.resolve(), Locales(args.locale_dir))
