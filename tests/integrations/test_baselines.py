import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sciverify as sv
from sciverify.integrations import snapshots
from sciverify.integrations.baselines import Baseline
from sciverify.testing.writers import write_mds

TESTS = """
import os, sys, pytest

def test_unrelated():
    assert "numpy" not in sys.modules

@pytest.mark.parametrize("name", ["a", "A", "a/b", "a:b"])
def test_solver(sciverify_baseline, name):
    sciverify_baseline.check([float(ord(name[len(name) // 2])) * float(os.environ["FACTOR"])], rtol=1e-3)
    sciverify_baseline.check({"steps": 3})

class TestOther:
    def test_solver(self, sciverify_baseline):
        sciverify_baseline.check([1.0], "energy")
"""


def run_pytest(folder, *options, factor=1.0):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "FACTOR": str(factor)}, capture_output=True, text=True
    )
    return done.stdout.splitlines()[-1].partition(" in ")[0], done.stdout


def test_a_first_run_records_and_fails_and_one_flag_refreshes(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    outcome, text = run_pytest(tmp_path)
    assert (outcome, "There was no baseline" in text) == ("5 failed, 1 passed", True)
    assert len({path.name.lower() for path in (tmp_path / "baselines" / "test_it").iterdir()}) == 9
    assert run_pytest(tmp_path, factor=1.0001)[0] == "6 passed"
    outcome, text = run_pytest(tmp_path, factor=2)
    assert (outcome, "--sciverify-update" in text, "worst cell" in text) == ("4 failed, 2 passed", True, True)
    assert run_pytest(tmp_path, "--sciverify-update", factor=2)[0] == "6 passed"
    assert run_pytest(tmp_path, factor=2)[0] == "6 passed"


def test_the_documented_example_with_a_folder_of_ones_own(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "pytest.md").read_text()
    (tmp_path / "test_it.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    (tmp_path / "pytest.ini").write_text("[pytest]\nsciverify_baselines = stored\n")
    assert [run_pytest(tmp_path)[0] for _ in range(2)] == ["2 failed", "2 passed"]
    assert (tmp_path / "stored" / "test_it" / "test_decay.npz").is_file()


def dataset(change=0.0, units="K"):
    times = np.array(["2020-01-01", "2020-01-02"], "M8[s]")
    values = xr.Variable(("time", "site"), [[1.0, np.nan], [3 + change, 4]], {"units": units}, {"_FillValue": -9.0})
    counts = xr.Variable("site", np.array([2**62 + 1, -1]), {"_FillValue": np.int64(-1)})
    return xr.Dataset({"T": values, "n": counts}, {"time": times, "site": np.array(["a", "b"], object), "z": 2.0})


KINDS = {
    "array": lambda change: np.float32([[1, 2 + change]]).T,
    "scalar": lambda change: 1.5 + change,
    "complex": lambda change: [1 + 2j + change * 1j, np.inf],
    "integers": lambda change: np.array([2**62 + bool(change)]),
    "mask": lambda change: np.ma.masked_array([1.0, 2.0], [True, bool(change)]),
    "mapping": lambda change: {"file": [1], 3: {"layout.json": [2 + change]}, "allow_pickle": 0, "layout.json": 1},
    "dataset": dataset,
    "units": lambda change: dataset(units="degC" if change else "K"),
    "coordinate": lambda change: dataset().assign_coords(z=2 + change),
    "labels": lambda change: dataset().assign_coords(site=["a", "c" if change else "b"]),
    "labelled array": lambda change: dataset(change)["T"],
    "tree": lambda change: xr.DataTree.from_dict({"/": dataset(), "/fine": dataset(change)}),
    "mixed": lambda change: {"run": dataset(change), "steps": 3},
    "frame": lambda change: pd.DataFrame({"a": [1.0, 2.0], "b": ["x", 1 + change]}, pd.period_range("2020", periods=2)),
    "keys": lambda change: pd.Series({1: 0.5, 2 + bool(change): 0.1}),
    "quantity": lambda change: np.ones(2).view(type("Quantity", (np.ndarray,), {"unit": "km" if change else "m"})),
    "list": lambda change: [dataset(), dataset().assign_coords(z=2 + change)],
    "objects": lambda change: xr.DataArray(np.array([1.0, 2 + change], object)),
    "stacked": lambda change: dataset(change).stack(cell=("time", "site")),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_each_kind_of_data_matches_only_itself(make, tmp_path):
    Baseline(tmp_path, "t").check(make(0.0))
    stored = (tmp_path / "t.npz").read_bytes()
    assert (
        Baseline(tmp_path, "t").check(make(0.0), rtol=0).findings == sv.compare(make(0.0), make(0.0), rtol=0).findings
    )
    with pytest.raises(AssertionError, match="DIFFERENT"):
        Baseline(tmp_path, "t").check(make(0.5))
    Baseline(tmp_path, "t", update=True).check(make(0.0))
    assert (tmp_path / "t.npz").read_bytes() == stored


@pytest.mark.parametrize("part", ["", "shock", "shock/srtube.block0.out1.00003.tab"])
def test_runs_are_copied(example, tmp_path, part):
    run = shutil.copytree(example / "reference", tmp_path / "run")
    (run / "shock" / "dangling").symlink_to("nowhere")
    (run / "shock" / "loop").symlink_to("..")
    Baseline(tmp_path / "b", "t").check(run / part)
    shutil.rmtree(run)
    assert Baseline(tmp_path / "b", "t").check(example / "repaired" / part).passed
    with pytest.raises(AssertionError, match="DIFFERENT"):
        Baseline(tmp_path / "b", "t").check(example / "unfixed" / part)
    with pytest.raises(AssertionError, match="DIFFERENT"):
        Baseline(tmp_path / "b", "t").check(run / part)
    loose = {"version": 1, "tolerance": {"atol": 1e9}}
    assert Baseline(tmp_path / "b", "t").check(example / "unfixed" / part, rubric=loose).passed


@pytest.mark.parametrize("name", ["T.0000000010", "T.0000000010.data"])
def test_a_pair_of_files_is_copied_together(tmp_path, name):
    write_mds(tmp_path / "T.0000000010", np.ones((2, 2)))
    Baseline(tmp_path / "b", "t").check(tmp_path / name)
    write_mds(tmp_path / "T.0000000010", np.zeros((2, 2)))
    with pytest.raises(AssertionError, match="DIFFERENT"):
        Baseline(tmp_path / "b", "t").check(tmp_path / name)


def test_refreshing_leaves_no_old_file_and_never_stores_bad_data(example, tmp_path):
    Baseline(tmp_path, "t").check(example / "repaired")
    Baseline(tmp_path, "t", update=True).check(example / "reference")
    for bad in (example / "absent", {}):
        with pytest.raises(sv.TaskError):
            Baseline(tmp_path, "t", update=True).check(bad)
    assert os.listdir(tmp_path) == ["t"]
    assert sorted(os.listdir(tmp_path / "t" / "gyre")) == sorted(os.listdir(example / "reference" / "gyre"))


def test_mistakes_are_named(tmp_path, monkeypatch):
    baseline = Baseline(tmp_path, "t")
    baseline.check({"u": 1.0}, "x")
    with pytest.raises(sv.TaskError, match="used twice"):
        baseline.check({"u": 1.0}, "x")
    with pytest.warns(UserWarning, match="lacks v"):
        Baseline(tmp_path, "t").check({"u": 1.0, "v": 2.0}, "x")
    with pytest.raises(sv.TaskError, match="holds the baselines"):
        Baseline(tmp_path, "t").check(tmp_path)
    monkeypatch.setattr(snapshots, "VERSION", 0)
    with pytest.raises(sv.TaskError, match="version 2"):
        Baseline(tmp_path, "t").check({"u": 1.0}, "x")
    (tmp_path / "t.npz").write_bytes(b"PK\x03\x04 cut")
    with pytest.raises(sv.TaskError, match="cannot be read"):
        Baseline(tmp_path, "t").check([1.0])


def enum(**codes):
    array = xr.DataArray([0, 1])
    array.encoding["dtype"] = np.dtype("u1", metadata={"enum": codes})
    return array


LABELLED = [
    [xr.DataArray([0, 1], attrs={"units": "days since 2000-1-1", "calendar": one}) for one in ("noleap", "360_day")],
    [xr.DataArray([0, 1], attrs={"positive": one}) for one in ("up", "down")],
    [xr.DataArray([0, 1], attrs={"flag_values": np.arange(2), "flag_meanings": one}) for one in ("dry wet", "wet dry")],
    [xr.DataArray([date(2000, 1, 1)]) for date in (cftime.DatetimeNoLeap, cftime.Datetime360Day)],
    [enum(dry=0, wet=1), enum(wet=0, dry=1)],
    [np.array([0, 1], one.encoding["dtype"]) for one in (enum(dry=0, wet=1), enum(wet=0, dry=1))],
]


@pytest.mark.parametrize(("data", "other"), LABELLED)
def test_a_baseline_keeps_what_its_numbers_stand_for(tmp_path, data, other):
    Baseline(tmp_path, "test").check(data)
    assert Baseline(tmp_path, "test").check(data).passed
    with pytest.raises(AssertionError, match="the reference has"):
        Baseline(tmp_path, "test").check(other)


def test_a_column_that_cannot_be_compared_stays_so_in_its_baseline(tmp_path):
    table = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", np.ones(3)]})
    for _ in range(2):
        assert Baseline(tmp_path, "t").check(table, exclude="b").passed
    with pytest.raises(sv.TaskError, match="ndarray"):
        Baseline(tmp_path, "t").check(table)
