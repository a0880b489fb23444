import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.cli import options
from hintt.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON", help="SegLST transcripts")
    options.add_output(parser, "default: txt")
    parser.add_argument(
        "--rename",
        type=options.pair,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="give a speaker a name",
    )


def run(args: Namespace) -> None:
    from hintt.data.formats import render
    from hintt.data.labels import read_transcripts
    from hintt.data.outputs import Outputs, file_stem

    transcripts = [transcript for path in args.files for transcript in read_transcripts(path)]
    names = dict(args.rename)
    known = sorted({speaker for transcript in transcripts for speaker in transcript.speakers})
    for old, new in names.items():
        if old not in known:
            raise UsageError(f"--rename: no speaker {old!r}; there are {', '.join(known)}")
        if not new.strip():
            raise UsageError(f"--rename: the new name for {old} is empty")
    transcripts = [transcript.renamed(names) for transcript in transcripts]
    if not args.out:
        sys.stdout.buffer.write(render(transcripts, options.printed_format(args)).encode())
        return
    if len({file_stem(transcript.id).casefold() for transcript in transcripts}) < len(transcripts):
        raise UsageError("two of these transcripts have the same id; export them separately")
    outputs = Outputs(args.out, args.force)
    for transcript in transcripts:
        for format in args.format or ["txt"]:
            outputs.write(transcript, format, "export")
