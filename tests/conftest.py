import json
import logging
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from hintt import plugins
from hintt.cli import main
from tests.chat_server import ChatServer
from tests.helpers import Result, install_plugin

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def hintt(capsys):
    """Runs the command in this process, which saves importing torch each time."""

    def run(*arguments, status=0):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as exit:
            code = exit.code
        result = Result(*capsys.readouterr())
        assert code == status, result.err
        return result

    yield run
    logging.getLogger("hintt").handlers.clear()


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("HINTT_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))
    assert folder.is_dir(), "set HINTT_CORPUS to the folder of test recordings"
    return folder


@pytest.fixture
def stages(hintt, tmp_path):
    """Runs stages as run.sh does, but in this process. Settings are kept for later calls."""
    work, config = tmp_path / "work", tmp_path / "system.yaml"

    def run(verbs, *options, corpus=None, status=0, **settings):
        if settings:
            config.write_text(yaml.safe_dump(json.loads(json.dumps(settings, default=str))))
        if corpus:
            hintt("prepare", corpus, "--work-dir", work)
        results = [
            hintt(verb, "--config", config, "--work-dir", work, *options, status=status)
            for verb in verbs.split()
        ]
        return Result("".join(r.out for r in results), "".join(r.err for r in results))

    run.work, run.exp = work, work / "exp" / "system"
    return run


@pytest.fixture
def chat():
    with ChatServer() as server:
        yield server


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs a class of the tests as a plugin."""

    def install(group, name, target):
        install_plugin(
            tmp_path, group, name, f"from {target.__module__} import {target.__name__} as Plugin"
        )
        monkeypatch.syspath_prepend(tmp_path)
        plugins.installed.cache_clear()

    yield install
    plugins.installed.cache_clear()
