import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import sciverify as sv
from sciverify.cli import main

READERS = Path(__file__).parents[2] / "readers"
SAMPLES = READERS / "samples"
PLUTO = 'version = 1\n[[read]]\nmatch = "*.dbl"\nformat = "pluto"\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The example plug-in, built into a wheel and installed in a folder."""
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=READERS / "pluto", check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture
def pluto(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


@pytest.fixture
def install(put, monkeypatch):
    def make(name, module, source):
        put("site/other-1.dist-info/METADATA", "Name: other\nVersion: 1\n")
        put("site/other-1.dist-info/entry_points.txt", f"[sciverify.readers]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(put(f"site/{module}.py", source).parent)

    return make


def test_the_example_reads_pluto(pluto):
    dataset = sv.read(SAMPLES / "pluto").to_xarray()
    assert dataset.time.to_numpy().tolist() == [0, 0.01, 0.02]
    assert np.array_equal(dataset.prs[:, 0, 0], np.load(SAMPLES / "numpy/heat.npy"))
    assert dataset.x1[0] == 1 / 16


def test_compare_finds_a_plug_in(pluto, tmp_path):
    shutil.copytree(SAMPLES / "pluto", run := tmp_path / "run")
    assert sv.compare(run, SAMPLES / "pluto").passed
    (run / "data.0002.dbl").write_bytes(bytes(8))
    assert "has 8 bytes" in sv.compare(run, SAMPLES / "pluto").cause


def test_grading_uses_a_plug_in_only_when_the_rubric_asks(pluto, put, tmp_path):
    for side in ("reference", "candidate"):
        shutil.copytree(SAMPLES / "pluto", tmp_path / side / "case")
    put("candidate/case/data.0002.dbl", bytes(192))
    folders = tmp_path / "candidate", tmp_path / "reference"
    with pytest.raises(sv.TaskError, match="no values"):
        sv.grade(*folders)
    assert sv.grade(*folders, rubrics=put("rubrics/case/rubric.toml", PLUTO).parents[1]).reward == 0.25


@pytest.mark.parametrize("name", ["greedy", "npy"])
def test_a_plug_in_takes_no_built_in_format_unasked(install, name):
    install(name, "greedy_reader", "NAMES = ''\ndef read(files, reference):\n    raise ValueError('taken')\n")
    assert {series.format for series in sv.read(SAMPLES / "numpy").series.values()} == {"npy", "npz"}
    if name == "npy":
        assert sv.read(SAMPLES / "numpy/heat.npy", format=name)["heat.npy"].format == "npy"
    else:
        with pytest.raises(sv.ReadError, match="taken"):
            sv.read(SAMPLES / "numpy/heat.npy", format=name)


def test_the_manuals_plug_in_works(install, put):
    manual = (READERS.parent / "docs/plugins.md").read_text()
    install("mine", "my_reader", manual.split("```python")[1].split("```")[0])
    assert sv.compare({"u": [1.0, 2.0]}, put("a.mine", np.array([1.0, 2.0], "<f8").tobytes())).passed


@pytest.mark.parametrize("simulator", ["athena", "mitgcm"])
def test_the_simulators_samples_are_read(simulator):
    for folder in (SAMPLES / simulator).iterdir():
        assert sv.read(folder).to_xarray().load().data_vars


def test_a_broken_plug_in_costs_a_warning_unless_it_is_needed(install):
    install("broken", "broken_reader", "import absent_package")
    with pytest.warns(UserWarning, match="absent_package"):
        assert "heat.csv" in sv.read(SAMPLES / "text").series
    with pytest.raises(sv.TaskError, match="absent_package"):
        sv.read(SAMPLES / "text", format="broken")


@pytest.mark.parametrize("name", ["hdf5/heat.h5", "netcdf/heat-4.nc", "netcdf/heat-classic.nc", "numpy/heat.npz"])
def test_the_array_samples_hold_one_run(name):
    assert sv.compare(SAMPLES / name, SAMPLES / "numpy/heat.npz", rtol=0).passed


@pytest.mark.parametrize("suffix", ["csv", "dat", "log", "json", "toml"])
def test_the_text_samples_hold_one_history(values, suffix):
    heat = np.load(SAMPLES / "numpy/heat.npy").mean(axis=1)
    assert values(SAMPLES / f"text/heat.{suffix}")["heat"] == pytest.approx(heat, rel=1e-9)


def test_show_reads_what_a_rubric_describes(capsys):
    assert main(["show", str(SAMPLES / "raw"), "--rubric", str(SAMPLES / "raw/rubric.toml")]) == 0
    assert "3 x 8" in capsys.readouterr().out
    assert main(["show", str(SAMPLES / "raw/heat.bin"), "--read", "dtype=>f8", "--read", "shape=[4, -1]"]) == 0
    assert "4 x 6" in capsys.readouterr().out
