"""What depends on where and how sciverify is installed. `.ci/install` tries real installs."""

import importlib.util
import os
import shlex
import subprocess
import sys

import numba.core.caching
import numpy as np
import pytest

from sciverify.cli import main
from sciverify.data.compiling import compiled
from sciverify.data.extras import needing


@pytest.fixture
def compile_anew(tmp_path, monkeypatch):
    """Compiles a function that takes in a constant of another module, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "scaling.py").write_text("def scale(values):\n    return values[0] * FACTOR\n")

    def load(name):
        spec = importlib.util.spec_from_file_location(name, tmp_path / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    def make(factor=2):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}\n")
        scaling = load("scaling")
        scaling.FACTOR = factor
        return compiled(uses=[load("factor")])(scaling.scale)

    return make


def test_cached_code_is_used_until_a_module_that_it_takes_in_changes(compile_anew):
    for factor, hits in ((2, 0), (2, 1), (3, 0)):
        scale = compile_anew(factor)
        assert (scale(np.ones(1)), scale.stats.cache_hits.total()) == (factor, hits)


def test_each_dtype_has_an_index_of_its_own(compile_anew, tmp_path):
    scale = compile_anew()
    assert scale(np.ones(1)) == scale(np.ones(1, np.uint64)) == 2
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


def test_a_damaged_cache_is_replaced(compile_anew, tmp_path):
    compile_anew()(np.ones(1))
    for path in tmp_path.rglob("*.nb?"):
        path.write_bytes(b"damaged")
    for hits in (0, 1):
        scale = compile_anew()
        assert (scale(np.ones(1)), scale.stats.cache_hits.total()) == (2, hits)


def test_no_folder_for_the_cache_is_no_error(compile_anew, tmp_path, monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    assert compile_anew()(np.ones(1)) == 2
    assert not list(tmp_path.rglob("*.nb?"))


def test_numpy_does_the_work_where_numba_is_switched_off():
    script = "import sciverify as sv; sv.warm_up(); assert not sv.compare([1.0] * 9, [2.0] * 9).passed"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_a_missing_extra_comes_with_its_command():
    with pytest.raises(ImportError, match=r"absent_package is not installed.*\[dask\]") as caught, needing("dask"):
        importlib.import_module("absent_package")
    command = shlex.split(str(caught.value).partition("run: ")[2])
    assert sys.executable in command and command[-1].startswith("distributed>=")


@pytest.mark.parametrize(("call", "shown"), [("", "Example:"), ("compare a b --rtl 1", "[--rtol X]")])
def test_a_wrong_call_shows_the_right_ones(call, shown, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(call.split())
    assert shown in capsys.readouterr().err


def test_a_closed_pipe_ends_the_command_quietly(example):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        command = [sys.executable, "-m", "sciverify", "show", example / "reference" / "shock"]
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"")
