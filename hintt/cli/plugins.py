from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from hintt import plugins
from hintt.errors import HinttError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")


def _describe(name: str, group: str) -> Iterator[str]:
    try:
        kind = plugins.find(name, group)
    except HinttError as error:
        yield f"  {name} [broken]: {error}"
        return
    fields = kind.Options.model_fields
    state = "needs a model: NAME:MODEL" if fields["model"].is_required() else "usable"
    yield f"  {name} [{state}]: {(kind.__doc__ or '').strip().partition('\n')[0]}"
    for option, field in fields.items():
        if option != "model" or kind.files or field.default:
            default = "" if field.is_required() else f" = {field.default}"
            meaning = " ".join((field.description or "").split())
            yield f"      {option + default:32} {meaning}".rstrip()


def run(args: Namespace) -> None:
    from hintt.config import PRESETS

    for name in args.names:
        if not any(name in plugins.installed(group) for group in plugins.GROUPS):
            plugins.find(name, *plugins.GROUPS)
    for group in plugins.GROUPS:
        if names := [n for n in sorted(plugins.installed(group)) if n in (args.names or [n])]:
            print(group, *(line for name in names for line in _describe(name, group)), sep="\n")
    if not args.names:
        print("presets\n ", " ".join(sorted(path.stem for path in PRESETS.glob("*.yaml"))))
