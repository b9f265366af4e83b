import h5py
import numpy as np
import pytest
import xarray as xr

import sciverify as sv
from sciverify.api.comparing import examine
from sciverify.cli import main
from sciverify.reports.differences import write_differences
from sciverify.testing.writers import write_athdf, write_hst

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


@pytest.fixture
def differences(tmp_path):
    """The file as the NetCDF library reads it."""

    def written(*runs, **options):
        write_differences(tmp_path / "diff.nc", examine(*runs, **options))
        return xr.load_dataset(tmp_path / "diff.nc", engine="netcdf4")

    return written


def test_tiled_frames_come_out_on_their_grid(example, tmp_path):
    runs = [str(example / name / "gyre") for name in ("repaired", "reference")]
    assert main(["compare", *runs, "--rtol", "0", "--diff", str(tmp_path / "new" / "diff.nc")]) == 1
    found = xr.load_dataset(tmp_path / "new" / "diff.nc", engine="netcdf4")
    theirs, ours = (sv.read(run)["state"] for run in runs)
    assert (found.Temp.dims, found.frame.values.tolist()) == (("frame", "Z", "Y", "X"), list(ours.entries))
    assert (found.attrs["outcome"], found.attrs["version"]) == ("out_of_bound", 1)
    for key in ours.entries:
        new, old = (series.frame(key).fields for series in (theirs, ours))
        assert np.array_equal(found.Temp.sel(frame=key), new["Temp"].to_numpy() - old["Temp"].to_numpy())
        assert found.time.sel(frame=key) == ours.frame(key).clock.stored()[0]
    assert np.array_equal(found.X, old["X"].to_numpy())
    assert found.Temp.values.any()


def test_special_values_and_cells_that_are_left_out(differences):
    reference = np.ma.masked_equal([1, 1, np.nan, 1, 7, 1, 1], 7)
    candidate = np.ma.masked_equal([0.5, np.nan, np.nan, 7, 7, 9, 3], 7)
    rules = [{"match": "*", "index": {"axis0": 5}, "skip": True}, {"match": "*", "index": {"axis0": 6}, "atol": 5}]
    found = differences(candidate, reference, rubric={"version": 1, "rule": rules})
    np.testing.assert_array_equal(found["values"], [-0.5, np.inf, 0, np.inf, np.nan, np.nan, 2])


def test_every_type_and_name_gets_a_variable(differences):
    reference = {"a/b": [2**62], "a_b": np.uint8([5, 5]), "z": 1j, "axis0": [True], " \udcff": np.ones((2, 0))}
    candidate = {"a/b": [2**62 - 1], "a_b": np.uint8([3, 6]), "z": 3 + 5j, "axis0": [False], " \udcff": np.ones((2, 0))}
    found = {one.long_name: one.values.tolist() for one in differences(candidate, reference).data_vars.values()}
    assert found == {"a/b": [-1], "a_b": [-2, 1], "z": 5, "axis0": [-1], " \\udcff": [[], []]}


def test_thousands_of_variables_share_a_dimension(tmp_path):
    fields = {f"u{number}": np.ones(2) for number in range(4200)}
    write_differences(tmp_path / "diff.nc", examine(fields, fields))
    with h5py.File(tmp_path / "diff.nc") as file:
        assert h5py.h5ds.is_attached(file["u4199"].id, file["axis0"].id, 0)


def test_text_has_no_difference(differences, page_of, tmp_path):
    for name, last in (("ours", 2), ("theirs", 5)):
        (tmp_path / f"{name}.csv").write_text(f"ion,mass\nH,1\nHe,{last}\n")
    runs = tmp_path / "theirs.csv", tmp_path / "ours.csv"
    assert {name: one.values.tolist() for name, one in differences(*runs).data_vars.items()} == {"mass": [0, 3]}
    assert page_of(*runs).count('class="panels"') == 1


def test_a_history_that_stops_early(differences, tmp_path):
    write_hst(tmp_path / "ours.hst", {"time": [0, 0.5, 1], "mass": [1, 1, 1]})
    write_hst(tmp_path / "theirs.hst", {"time": [0, 0.5], "mass": [1, 3]})
    found = differences(tmp_path / "theirs.hst", tmp_path / "ours.hst")
    np.testing.assert_array_equal([found.mass, found.mass.time], [[0, 2, np.nan], [0, 0.5, 1]])
    assert found.attrs["outcome"] == "missing"


def test_a_refined_mesh_is_a_list_of_cells(differences, refined_leaves, tmp_path):
    for name, bad in (("ours", 1), ("theirs", 3)):
        (tmp_path / name).mkdir()
        values = np.ones((1, 16, 16))
        values[0, 3, 5] = bad
        write_athdf(tmp_path / name / "a.out1.00000.athdf", {"rho": np.ones((1, 8, 8))}, (1, 4, 4))
        write_athdf(tmp_path / name / "a.out1.00001.athdf", {"rho": values}, (1, 4, 4), leaves=refined_leaves(1))
    rho = differences(tmp_path / "theirs", tmp_path / "ours").rho
    (cell,) = rho[rho.values != 0]
    place = [cell[f"cell_{name}"].item() for name in ("frame", "level", "j", "i", "x1v")]
    assert (rho.size, cell.item(), place) == ((4 + 7) * 16, 2, [1, 1, 3, 5, 5.5 / 16])


@pytest.mark.parametrize("option", ["--diff", "--html"])
def test_a_run_is_never_overwritten(tmp_path, capsys, option):
    path = str(tmp_path / "run.npy")
    np.save(path, [1.0])
    assert main(["compare", path, path, option, path]) == 2
    assert "; write " in capsys.readouterr().err
    assert np.load(path).tolist() == [1.0]


def test_options_for_reading_reach_both_runs(tmp_path):
    for name, last in (("ours", 4), ("theirs", 6)):
        np.array([1, 2, 3, last], "<f4").tofile(tmp_path / f"{name}.bin")
    runs = [str(tmp_path / name) for name in ("theirs.bin", "ours.bin")]
    options = ["--read", "format=raw", "--read", "dtype=<f4", "--read", "shape=[2, 2]"]
    assert main(["compare", *runs, *options, "--diff", str(tmp_path / "diff.nc")]) == 1
    (found,) = xr.load_dataset(tmp_path / "diff.nc", engine="netcdf4").data_vars.values()
    assert found.values.tolist() == [[0, 0], [0, 2]]
    assert sv.compare(*runs, read={"format": "raw", "dtype": "<f4"}, atol=2).passed
