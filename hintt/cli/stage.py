"""The verbs that act on an experiment. Each runs the module of its name in `hintt.recipe`."""

import re
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from hintt.cli import options
from hintt.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, required=True, metavar="YAML", help="a file or a preset")
    add("--work-dir", type=Path, default=Path(), metavar="DIR", help="holds data, dump and exp")
    add("--tag", metavar="NAME", help="default: made from the config and the changes to it")
    add("--test-sets", type=options.words, default=["dev"], metavar="SETS", help="default: dev")
    add(
        "--locales", type=options.words, default=[], help="those to decode and score (default: all)"
    )
    add("--train-locales", type=options.words, default=[], help="those to train on (default: all)")
    add("--nj", type=int, default=1, metavar="N", help="parallel jobs")
    add("--ngpu", type=int, metavar="N", help="GPUs to train on; 0 keeps every stage on the CPU")
    add("--slurm", type=Path, metavar="YAML", help="run the jobs on Slurm, with these settings")
    if parser.prog.endswith("check"):
        add("--stages", type=int, nargs=2, default=[1, 7], metavar="N", help="the first and last")
        add("--corpus", default="", metavar="DIR")
    options.add_locale_dir(parser)
    options.add_system(parser)


def run(args: Namespace) -> None:
    from hintt.config import load_config
    from hintt.data.locale import Locales
    from hintt.recipe.work import Cluster, Experiment, default_tag
    from hintt.settings import read_yaml

    known = Locales(args.locale_dir)
    locales, trained = known.named(args.locales), known.named(args.train_locales)
    changes = options.system_overrides(args)
    config = load_config(args.config, [*changes, *[("device", "cpu")] * (args.ngpu == 0)])
    subsets = [(key, "+".join(x)) for key, x in (("locales", locales), ("train", trained)) if x]
    tag = args.tag or default_tag(args.config, [*changes, *subsets])
    for name in tag, *args.test_sets:
        if not re.fullmatch(r"\w[\w.=+ -]*", name) or name in ("store", "models"):
            raise UsageError(f"{name!r} cannot name a folder in exp/")
    if args.nj < 1 or (args.ngpu or 0) < 0:
        raise UsageError("--nj is at least 1, and --ngpu at least 0")
    work = args.work_dir.resolve()
    cluster = args.slurm and Cluster.parse(read_yaml(args.slurm), args.slurm)
    experiment = Experiment(
        work, config, tag, known, args.test_sets, locales, trained, args.nj, args.ngpu, cluster
    )
    stage = import_module(f"hintt.recipe.{args.verb.replace('-', '_')}")
    if args.verb == "check":
        first, last = args.stages
        stage.run(experiment, range(first, last + 1), Path(args.corpus) if args.corpus else None)
    else:
        stage.run(experiment)
