"""The LLM server that stage 6 starts for itself, on this machine's loopback address."""

import http.client
import logging
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from hintt.config import Config
from hintt.errors import HinttError, UsageError
from hintt.parts import Parts
from hintt.recipe.work import Experiment

log = logging.getLogger(__name__)

_LONGEST_START = 3600  # Seconds; it may have to install itself and download the model.
# The server's group is stopped when our end of the pipe closes, so even `kill -9` frees the GPUs.
_TETHERED = '("$@"; kill 0) </dev/null & read -r _; kill 0'


def needs_server(config: Config) -> bool:
    return bool(config.llm and config.llm.plugin == "openai" and not config.llm.options.get("url"))


def server_command() -> str:
    if not (command := os.environ.get("HINTT_LLM_SERVER")):
        raise UsageError(
            "name an LLM server with --set llm.url=URL, or source the recipe's path.sh"
        )
    return command


@contextmanager
def serving(experiment: Experiment) -> Iterator[Config]:
    """The config, with the address of a running server if its LLM needs one."""
    if not needs_server(config := experiment.config):
        yield config
        return
    model = Parts(config).role("llm").plugin.options.model
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log.info("starting %s; its log is %s", model, path := experiment.folder / "server.log")
    command = ["sh", "-c", _TETHERED, "sh", server_command(), model, str(port)]
    with (
        path.open("wb") as file,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=file, stderr=file, process_group=0
        ) as server,
    ):
        try:
            deadline = time.monotonic() + _LONGEST_START
            while not _is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise HinttError(f"the LLM server did not start; see {path}")
                time.sleep(0.5)
            yield config.with_options("llm", url=f"http://127.0.0.1:{port}/v1")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def _is_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
