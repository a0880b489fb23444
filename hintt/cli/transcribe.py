import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from hintt.cli import options
from hintt.errors import InputError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="an audio or video file, a folder, a Lhotse manifest or a Kaldi folder",
    )
    options.add_output(parser, "default: txt, and json too with --out")
    add("--allow-commands", action="store_true", help="run the pipes in a wav.scp or manifest")
    options.add_listening(parser)


def run(args: Namespace) -> int:
    from hintt.config import load_config
    from hintt.data.formats import render
    from hintt.data.inputs import find_recordings
    from hintt.data.outputs import Outputs
    from hintt.interfaces import Recording
    from hintt.progress import audio_bar
    from hintt.store import locked
    from hintt.system import System, UncorrectedError, expected_seconds

    printed = None if args.out else options.printed_format(args)
    outputs = Outputs(args.out, args.force)
    config = load_config(args.preset, options.listening_overrides(args))
    failures = 0

    def fail(message: object) -> None:
        nonlocal failures
        failures += 1
        log.error("%s", message)

    found: dict[object, Recording] = {}
    for path in args.inputs:
        try:
            for recording in find_recordings(path, args.allow_commands):
                found.setdefault((recording.id, Path(recording.source).resolve()), recording)
        except InputError as error:
            fail(error)
    for key, recording in list(found.items()):  # Before any model is imported, which takes time.
        try:
            _ = recording.audio.estimated_duration
        except InputError as error:
            fail(f"{found.pop(key).source}: {error}")
    if not found:
        return 1
    system = System(config, outputs.store)
    with locked(outputs.store.folder / "lock") if outputs.store.folder else nullcontext():
        recordings = [outputs.name(system.configured(r)) for r in found.values()]

    finished = []
    with audio_bar(sum(map(expected_seconds, recordings))) as progress:
        for recording, result in system.run(recordings, progress):
            if isinstance(result, InputError):
                fail(f"{recording.source}: {result}")
                if not isinstance(result, UncorrectedError):
                    continue
                result = result.transcript
            if not result.segments:
                log.info("%s: no speech found", recording.source)
            if printed:
                finished.append(result)
            for format in () if printed else args.format or ["json", "txt"]:
                try:
                    outputs.write(result, format, "transcribe", recording.audio)
                except InputError as error:
                    fail(error)
    if printed:
        sys.stdout.buffer.write(render(finished, printed).encode())
    if system.reused:
        log.info("%d of %d were already transcribed", system.reused, len(recordings))
    return 1 if failures else 0
