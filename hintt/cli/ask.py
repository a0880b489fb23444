"""`hintt ask` and `hintt summarize`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.cli import options
from hintt.errors import InputError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", type=Path, metavar="AUDIO")
    if parser.prog.endswith("ask"):
        add("questions", nargs="+", metavar="QUESTION")
    else:
        add("--request", metavar="TEXT", help="another wording of what to write")
    add("--speaker", metavar="ID", help="such as S1 (default: each in turn)")
    options.add_listening(parser)


def run(args: Namespace) -> None:
    from hintt.config import load_config
    from hintt.data.inputs import file_recording
    from hintt.data.nsfqa import SUMMARY_REQUEST
    from hintt.questions import Conversation
    from hintt.system import System

    system = System(load_config(args.preset, options.listening_overrides(args)))
    questions = args.questions if args.verb == "ask" else [args.request or SUMMARY_REQUEST]
    try:
        conversation = Conversation(system, system.configured(file_recording(args.audio)))
        if not conversation.speakers:
            log.info("%s: no speech found", args.audio)
        for speaker in [args.speaker] if args.speaker else conversation.speakers:
            for question, answer in zip(
                questions, conversation.ask(speaker, questions), strict=True
            ):
                heading = f"{speaker}, {question}" if len(questions) > 1 else f"{speaker}:"
                print(heading, " ".join(answer.split()), flush=True)
    except InputError as error:
        raise InputError(f"{args.audio}: {error}") from None
