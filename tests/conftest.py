import os
from pathlib import Path

import pytest
from hypothesis import settings

from hintt.cli import main
from tests.helpers import Result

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

    return run


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("HINTT_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))
    assert folder.is_dir(), "set HINTT_CORPUS to the folder of test recordings"
    return folder
