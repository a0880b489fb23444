"""Where work runs: in this process, in several on this machine, or on Slurm, through submitit."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from hintt.errors import HinttError, UsageError, describe
from hintt.progress import log_to_stderr
from hintt.recipe.work import Cluster, Experiment
from hintt.train.launch import Nodes, launch

log = logging.getLogger(__name__)

_POLL_SECONDS, _SLURM_POLL_SECONDS = 0.2, 10
_A_YEAR = 365 * 24 * 60

type Work = Callable[[], object]


def balanced[Item](
    items: Sequence[Item], weight: Callable[[Item], float], count: int
) -> list[list[Item]]:
    """At most `count` shards, none empty: the heaviest item left goes to the lightest shard."""
    shards: list[list[Item]] = [[] for _ in range(min(count, len(items)))]
    loads = [0.0] * len(shards)
    for item in sorted(items, key=weight, reverse=True):
        lightest = min(range(len(shards)), key=lambda i: (loads[i], len(shards[i])))
        shards[lightest].append(item)
        loads[lightest] += weight(item)
    return shards


def gpus_here(experiment: Experiment) -> list[str]:
    if experiment.config.device == "cpu":
        return []
    import torch

    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = named.split(",") if named else map(str, range(torch.cuda.device_count()))
    return list(numbers)[: torch.cuda.device_count()]


def is_inline(experiment: Experiment) -> bool:
    return experiment.jobs == 1 and not experiment.cluster


@dataclass
class _Job:
    work: Work
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self) -> str | None:
        """What went wrong, if a user can put it right."""
        os.environ.update(self.environment)
        log_to_stderr()
        try:
            self.work()
        except (HinttError, OSError) as error:
            log.error("%s", describe(error))
            return describe(error)
        return None

    def checkpoint(self) -> Any:
        """Has submitit requeue the job when it is pre-empted or out of time. All work resumes."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run(experiment: Experiment, logs: Path, works: Sequence[Work], gpus: int = 0) -> None:
    """Do all the works at once, each with so many GPUs, and wait for them."""
    if not experiment.cluster and len(works) < 2:
        for work in works:
            work()
        return
    with started(experiment, logs, works, gpus) as running:
        wait(running)


def train(
    experiment: Experiment, folder: Path, work: Callable[[], None], processes: int | None
) -> None:
    if cluster := experiment.cluster:
        gpus = 0 if experiment.config.device == "cpu" else experiment.gpus or cluster.gpus
        on_node = partial(_train_on_node, work, processes or max(gpus, 1))
        with started(experiment, folder / "logs", [on_node], gpus, cluster.nodes) as running:
            wait(running)
        return
    if (wanted := experiment.gpus or 0) > (present := len(gpus_here(experiment))):
        raise UsageError(f"--ngpu is {wanted}, but torch sees {present}")
    launch(partial(_logged, work), processes or wanted or present or 1, Nodes())


def _logged(work: Callable[[], None]) -> None:
    log_to_stderr()
    work()


def _train_on_node(work: Callable[[], None], processes: int) -> None:
    from submitit import JobEnvironment

    job = JobEnvironment()
    port = 20000 + int(job.job_id.split("_")[0]) % 20000
    several = Nodes(job.num_nodes, f"{job.hostnames[0]}:{port}")
    launch(partial(_logged, work), processes, several if job.num_nodes > 1 else Nodes())


@contextmanager
def started(
    experiment: Experiment, logs: Path, works: Sequence[Work], gpus: int, nodes: int = 1
) -> Iterator[list[Any]]:
    """Jobs that are stopped when the block ends, however it ends."""
    import submitit

    logs /= f"{datetime.now():%Y%m%d-%H%M%S-%f}"  # Job numbers come round again.
    jobs = [_Job(work) for work in works]
    executor: Any
    if cluster := experiment.cluster:
        gpus *= experiment.config.device != "cpu"
        executor = _slurm(cluster, logs, gpus, nodes)
    else:
        executor = submitit.LocalExecutor(logs)
        executor.update_parameters(timeout_min=_A_YEAR)
        here = gpus_here(experiment) if gpus else []
        for number, job in enumerate(jobs):
            job.environment = {"CUDA_VISIBLE_DEVICES": here[number % len(here)] if here else ""}
        # Each job keeps every thread, since a sum's rounding can follow their number.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    running: list[Any] = []
    # Jobs are cancelled by SIGINT, which they would ignore if a background shell told us to.
    stops = signal.SIGTERM, signal.SIGINT
    before = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    try:
        for job in jobs:
            running.append(executor.submit(job))
        log.info("%d jobs started; their logs are in %s", len(running), logs)
        yield running
    except submitit.core.utils.FailedJobError as error:
        raise HinttError(f"Slurm refused the job: {error}") from None
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
        for each in running:
            if not each.paths.result_pickle.exists():
                each.cancel(check=False)


def _slurm(cluster: Cluster, logs: Path, gpus: int, nodes: int) -> Any:
    import submitit

    if submitit.SlurmExecutor.affinity() < 0:
        raise UsageError("cmd.sh asks for Slurm, but srun is not on the path")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=cluster.requeues)
    options = {
        "job_name": "hintt",
        "partition": cluster.partition,
        "account": cluster.account,
        "mem": cluster.memory,
        "time": cluster.minutes,
        "cpus_per_task": cluster.cpus * max(gpus, 1),
        "gpus_per_node": gpus,
        "nodes": nodes,
        "ntasks_per_node": 1,
        "signal_delay_s": min(90, cluster.minutes * 15),
        "additional_parameters": cluster.sbatch,
    }
    executor.update_parameters(**{name: value for name, value in options.items() if value})
    return executor


def is_alive(job: Any) -> bool:
    if "Slurm" not in type(job).__name__:
        return not job.done()
    # submitit asks sacct, which is silent on a cluster that keeps no accounts.
    asked = subprocess.run(
        ["squeue", "-h", "-j", job.job_id], capture_output=True, text=True, check=False
    )
    return bool(asked.stdout) or (asked.returncode != 0 and "Invalid job id" not in asked.stderr)


def wait(running: Sequence[Any]) -> None:
    faults = []
    for job in running:
        while not job.paths.result_pickle.exists() and is_alive(job):
            slurm = "Slurm" in type(job).__name__
            deadline = time.monotonic() + (_SLURM_POLL_SECONDS if slurm else _POLL_SECONDS)
            while time.monotonic() < deadline and not job.paths.result_pickle.exists():
                time.sleep(_POLL_SECONDS)
        if fault := _fault(job):
            faults.append(f"{fault} (see {job.paths.stderr})")
    if faults:
        raise HinttError("\n".join(faults))


def _fault(job: Any) -> str | None:
    from submitit.core.utils import pickle_load

    if not job.paths.result_pickle.exists():
        return "a job was killed"
    outcome, value = pickle_load(job.paths.result_pickle)
    return value if outcome == "success" else f"a job failed: {value.strip().splitlines()[-1]}"
