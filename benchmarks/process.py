"""Timing a whole process."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence


def measure(command: Sequence[object], environment: Mapping[str, str] = {}) -> tuple[float, float]:
    """Its seconds, and the peak megabytes of its largest process."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        options = {"stdout": log, "stderr": log, "env": os.environ | environment}
        with subprocess.Popen(list(map(str, command)), **options) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{command[0]} failed:\n{log.read().decode()[-2000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024
