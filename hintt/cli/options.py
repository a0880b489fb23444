"""Options that several verbs share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path

from hintt.errors import UsageError

_PARTS = ("diarizer", "embedder", "asr", "llm")
_FORMATS = ("json", "txt", "srt", "vtt", "stm", "rttm", "html")


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise ArgumentTypeError(f"expected two parts joined by '=', not {text!r}")
    return key, value


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def formats(text: str) -> list[str]:
    names = list(dict.fromkeys(words(text.lower())))
    if not names or set(names) - set(_FORMATS):
        raise ArgumentTypeError(f"expected some of {','.join(_FORMATS)}, not {text!r}")
    return names


def add_output(parser: ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="write files here instead of printing")
    add("--format", type=formats, help=f"some of {','.join(_FORMATS)} ({default})")
    add("--force", action="store_true", help="replace files that hintt did not write")


def printed_format(args: Namespace) -> str:
    if len(args.format or ()) > 1:
        raise UsageError("several formats need a folder: add --out DIR")
    if args.format == ["html"]:
        raise UsageError("a page needs a folder: add --out DIR")
    return args.format[0] if args.format else "txt"


def add_locale_dir(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--locale-dir",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of further locale files",
    )


def add_system(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("changes to the system").add_argument
    for part in _PARTS:
        add(f"--{part}", metavar="SPEC", help="NAME or NAME:MODEL; see `hintt plugins`")
    add(
        "--set",
        type=pair,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as asr.beam=5",
    )


def system_overrides(args: Namespace) -> list[tuple[str, object]]:
    from hintt.settings import parse_yaml

    def value(key: str, text: str) -> object:
        structured = text.startswith(("[", "{")) or text in ("", "null")
        return parse_yaml(text, f"--set {key}") if structured else text

    named = [(part, spec) for part in _PARTS if (spec := getattr(args, part))]
    return [*named, *((key, value(key, text)) for key, text in args.set)]


def add_listening(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--language",
        metavar="CODE",
        help="such as en, or en,es for a mixture (default: detected per recording)",
    )
    add("--num-speakers", type=int, metavar="N", help="default: estimated")
    add("--min-speakers", type=int, metavar="N")
    add("--max-speakers", type=int, metavar="N")
    add("--speakers", metavar="DIR", help="a clip for each person to name, as NAME.wav")
    add("--vocabulary", metavar="TERMS", help="names and terms to expect, separated by commas")
    add("--preset", default="laptop", metavar="NAME_OR_FILE", help="default: laptop")
    add("--device", help="auto, cpu, cuda or cuda:N")
    add_system(parser)


def listening_overrides(args: Namespace) -> Iterator[tuple[str, object]]:
    bounds = {"min": args.min_speakers, "max": args.max_speakers}
    bounds = {name: value for name, value in bounds.items() if value is not None}
    if args.num_speakers is not None:
        if bounds:
            raise UsageError("give --num-speakers, or --min-speakers and --max-speakers; not both")
        bounds = dict.fromkeys(("min", "max"), args.num_speakers)
    terms = [term.strip() for term in (args.vocabulary or "").split(",") if term.strip()]
    given = {"speakers": bounds, "vocabulary": terms}
    given |= {"language": args.language, "device": args.device, "voices": args.speakers}
    yield from ((key, value) for key, value in given.items() if value)
    yield from system_overrides(args)
