"""The `hintt` command. A verb's module is imported only when that verb is used."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from hintt import __version__
from hintt.errors import HinttError, describe
from hintt.progress import log_to_stderr

log = logging.getLogger("hintt")

VERBS = {
    "transcribe": ("transcribe", "write who spoke when, and what they said"),
    "ask": ("ask", "answer questions about each speaker"),
    "summarize": ("ask", "sum up what each speaker says"),
    "score": ("score", "compare transcripts with references"),
    "export": ("export", "convert transcripts and rename their speakers"),
    "embed": ("embed", "write a speaker vector for each turn, in Kaldi's format"),
    "simulate": ("simulate", "make conversations from cuts of single speakers"),
    "plugins": ("plugins", "list the installed plugins and their options"),
    "download": ("download", "fetch a system's models for use offline"),
    "check": ("stage", "check an experiment's settings before it runs"),
    "prepare": ("prepare", "stage 1: turn a corpus into manifests"),
    "mask": ("stage", "stage 2: silence what is not labelled"),
    "train-diarizer": ("stage", "stage 3: fine-tune the diarizer"),
    "train-asr": ("stage", "stage 4: fine-tune the speech model"),
    "decode": ("stage", "stage 5: transcribe the test sets"),
    "correct": ("stage", "stage 6: correct the transcripts with an LLM"),
    "report": ("stage", "stage 7: score an experiment"),
    "compare": ("compare", "set experiments' scores side by side"),
}


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hintt", description="Who spoke when, and what they said.")
    parser.add_argument("--version", action="version", version=f"hintt {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for verb, (module, summary) in VERBS.items():
        options = verbs.add_parser(verb, help=summary, description=summary, allow_abbrev=False)
        if verb in arguments[:1]:
            code = import_module(f"hintt.cli.{module}")
            code.add_arguments(options)
            options.set_defaults(run=code.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    args = _parser(arguments).parse_args(arguments)
    log_to_stderr()
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HinttError, OSError) as error:
        log.error("%s", describe(error))
        return error.exit_status if isinstance(error, HinttError) else 1
    except KeyboardInterrupt:
        log.error("interrupted")
        return 130


def command() -> int:
    """`main` in a process of its own, where settings for the whole process are ours to make."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Fewer page faults for torch's buffers.
    gc.set_threshold(200_000)  # Imports make millions of objects, and little garbage.
    if sys.argv[1:2] == ["score"]:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]  # pyannote would load it.
    status = main()
    if "triton" not in sys.modules:  # It would report what is spared as leaks.
        gc.freeze()  # Spares the exit a last collection.
    return status
