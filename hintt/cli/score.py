import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "SegLST, STM, RTTM, MLC-SLM labels or Lhotse supervisions; a file or a folder"
    add("--ref", type=Path, required=True, metavar="PATH", help=kinds)
    add("--hyp", type=Path, required=True, metavar="PATH", help="the same")
    add("--language", metavar="CODE", help="decides between words and characters")
    add("--normalizer", default="mlcslm2", help="mlcslm1, mlcslm2 (the default) or chime8")
    add("--collar", default=5, metavar="SECONDS", help="for tcpWER (default: 5)")
    add("--der-collar", default=0, metavar="SECONDS", help="on each side (default: 0)")
    add("--partial", action="store_true", help="leave out recordings that only one side has")
    add("--json", action="store_true", help="print one JSON object")
    options.add_locale_dir(parser)


def run(args: Namespace) -> None:
    from hintt.config import Scoring
    from hintt.data.locale import Locales
    from hintt.score.pairing import pair, read_side
    from hintt.score.summary import summarize
    from hintt.score.tables import by_locale

    given = {name: getattr(args, name) for name in ("normalizer", "collar", "der_collar")}
    settings, locales = Scoring.parse(given, "options"), Locales(args.locale_dir)
    pairs = pair(read_side(args.ref, locales), read_side(args.hyp, locales), args.partial)
    summary = summarize(pairs, settings, locales, args.language)
    print(json.dumps(summary) if args.json else by_locale(summary).rstrip())
