import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hintt.cli import options
from hintt.errors import InputError, UsageError

log = logging.getLogger(__name__)

_FILES = ("xvector.ark", "xvector.scp", "segments", "utt2spk")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="as for `hintt transcribe`")
    add("--out", type=Path, required=True, metavar="DIR", help=f"gets {', '.join(_FILES)}")
    add("--force", action="store_true", help="replace those files")
    add("--preset", default="laptop", metavar="NAME_OR_FILE", help="default: laptop")
    options.add_system(parser)


def run(args: Namespace) -> int:
    import kaldiio

    from hintt import store
    from hintt.config import load_config
    from hintt.data.formats import field
    from hintt.data.inputs import find_recordings
    from hintt.diarize.cells import embed_turns
    from hintt.system import System

    if not args.force and (found := [name for name in _FILES if (args.out / name).exists()]):
        raise UsageError(f"{args.out / found[0]} exists; move it, or add --force")
    system = System(load_config(args.preset, options.system_overrides(args)))
    diarizer, embedder = system.role("diarizer").plugin, system.role("embedder").plugin
    vectors: dict[str, object] = {}
    segments, speakers, failures = [], [], 0
    for recording in map(system.configured, find_recordings(args.input)):
        try:
            turns = sorted(diarizer.diarize(recording))
            embedded = embed_turns(turns, recording.audio, embedder)
        except InputError as error:
            log.error("%s: %s", recording.source, error)
            failures += 1
            continue
        finally:
            recording.audio.close()
        for turn, vector in zip(turns, embedded, strict=True):
            speaker = field(f"{recording.id}-{turn.speaker}")
            vectors[name := f"{speaker}-{len(vectors):07}"] = vector
            segments.append(
                f"{name} {field(recording.id)} {max(turn.start, 0):.3f} {turn.end:.3f}\n"
            )
            speakers.append(f"{name} {speaker}\n")
    store.write(args.out / "segments", "".join(sorted(segments)))
    store.write(args.out / "utt2spk", "".join(sorted(speakers)))
    ark, scp = (str((args.out / name).resolve()) for name in _FILES[:2])
    kaldiio.save_ark(ark, dict(sorted(vectors.items())), scp)
    return 1 if failures else 0
