from argparse import ArgumentParser, Namespace

from hintt.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("preset", metavar="PRESET_OR_CONFIG")
    options.add_system(parser)


def run(args: Namespace) -> None:
    from hintt.config import load_config
    from hintt.parts import Parts

    config = load_config(args.preset, [*options.system_overrides(args), ("device", "cpu")])
    system = Parts(config)
    for spec, groups in system.specs():
        if revision := system.part(spec, *groups).revision:
            print(f"{spec.plugin}: {spec.options.get('model', 'default model')} ({revision[:12]})")
