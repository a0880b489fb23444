"""A real one-node Slurm that listens on the loopback address alone. It needs root."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost CPUs=4 RealMemory=8000
PartitionName=tests Nodes=localhost Default=YES
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def cluster(folder):
    """Yields the environment that points Slurm's commands at it."""
    (key := folder / "munge.key").write_bytes(os.urandom(128))
    key.chmod(0o600)
    (config := folder / "slurm.conf").write_text(
        SETTINGS.format(folder=folder, ports=[_free_port(), _free_port()])
    )
    environment = {"SLURM_CONF": str(config)}
    files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
    daemons = (
        ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files],
        ["slurmctld", "-D"],
        ["slurmd", "-D", "-N", "localhost"],
    )
    with ExitStack() as stack, (folder / "daemons.log").open("wb") as log:
        for command in daemons:
            daemon = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
            time.sleep(0.5)
        for _ in range(60):
            asked = subprocess.run(
                ["sinfo", "-h"], env=os.environ | environment, capture_output=True
            )
            if b"idle" in asked.stdout:
                break
            time.sleep(0.5)
        assert b"idle" in asked.stdout, (folder / "daemons.log").read_text()
        yield environment
