import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from sciverify.cli import main


@pytest.fixture(scope="session")
def study():
    """The script that makes the published tables."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration_study.py")))


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run
