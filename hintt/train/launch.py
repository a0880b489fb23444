"""Several training processes, through torchrun's launcher."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from hintt.errors import HinttError


@dataclass(frozen=True, slots=True)
class Nodes:
    count: int = 1
    first: str = "127.0.0.1:0"
    """Where they meet."""


def launch(work: Callable[[], None], processes: int, nodes: Nodes) -> None:
    if processes * nodes.count == 1:
        return work()

    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    if nodes.count == 1:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault(
        "OMP_NUM_THREADS", str(max(1, (os.process_cpu_count() or 1) // processes))
    )
    config = LaunchConfig(
        nodes.count,
        nodes.count,
        processes,
        run_id="hintt",
        rdzv_backend="c10d",
        rdzv_endpoint=nodes.first,
        local_addr="127.0.0.1" if nodes.count == 1 else None,
        max_restarts=0,
    )
    try:
        elastic_launch(config, _run)(work)
    except ChildFailedError as error:
        said = error.get_first_failure()[1].message
        reason = said["message"] if isinstance(said, dict) else said
        raise HinttError(f"a training process failed: {reason}") from None
    return None


def _run(work: Callable[[], None]) -> None:
    import torch.distributed

    work()
    torch.distributed.destroy_process_group()
