from pathlib import Path

import pytest

from sciverify.comparators import backend

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def corpus():
    """Real simulator output that is kept beside the project."""
    folder = ROOT.parent / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("the shared corpus is not here")
    return folder


@pytest.fixture(scope="session")
def example():
    return ROOT / "examples" / "repair-task"


@pytest.fixture
def use_backend(monkeypatch):
    """Switches the process to the named back end for one test."""

    def use(name):
        monkeypatch.setattr(backend, "_choice", name)
        monkeypatch.setattr(backend, "_kernels", None)

    return use


@pytest.fixture(params=["numpy", "numba"])
def each_backend(request, use_backend):
    use_backend(request.param)
    return request.param
