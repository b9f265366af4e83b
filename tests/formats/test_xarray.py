import numpy as np
import pytest
import xarray as xr

import sciverify as sv
from sciverify.data.sources import WINDOW
from sciverify.testing.writers import write_athdf, write_mds

U = np.arange(1.0, 10).reshape(3, 3)
DATA = xr.Dataset({"u": (("y", "x"), U, {"units": "m"})}, {"x": [0.1, 0.2, 0.3], "y": ["a", "b", "c"]})


def test_objects_are_compared_by_dimension_name():
    assert sv.compare(DATA.transpose("x", "y"), DATA).passed
    assert sv.compare(DATA.u.T.rename("other"), DATA.u).passed
    assert sv.compare(xr.DataTree.from_dict({"g": DATA.transpose()}), xr.DataTree.from_dict({"g": DATA})).passed
    assert sv.compare({"g": DATA.u.T}, {"g": DATA.u}).passed


@pytest.mark.parametrize(
    "wrong",
    [
        DATA.assign(u=(("x", "y"), U)),
        DATA.rename(x="z"),
        DATA.assign_coords(x=[0.1, 0.2, 0.4]),
        DATA.assign_coords(y=["b", "a", "c"]),
        DATA.drop_vars("x"),
        DATA.isel(x=0),
        DATA.expand_dims(z=2),
        DATA.where(DATA.u < 9),
    ],
)
def test_objects_that_differ(wrong):
    assert not sv.compare(wrong, DATA, atol=0.5).passed


def test_large_objects_are_transposed_in_pieces():
    large = xr.DataArray(np.arange(4_800_000.0).reshape(200, 150, 160), dims=("z", "y", "x"))
    turned = large.transpose("x", "z", "y").copy()
    assert sv.compare(turned, large).passed
    turned[-1, -1, 3] += 1
    assert not sv.compare(turned, large).passed


def test_dates_are_compared_as_instants():
    def dated(unit, last):
        return xr.DataArray([1.0, 2.0], {"time": np.array(["2020-01-01", last], f"M8[{unit}]")})

    assert sv.compare(dated("s", "2020-01-02"), dated("ns", "2020-01-02")).passed
    assert not sv.compare(dated("s", "2020-01-03"), dated("ns", "2020-01-02"), rtol=0.1).passed


def test_a_netcdf_file_opens_as_with_xarrays_own_engine(nc):
    path = nc(
        "a.nc",
        time=("time", [0.0, 0.5, 1.0]),
        x=("x", U[0]),
        u=("time x", U, {"_FillValue": 5.0, "units": "m"}),
        count=("time x", np.int32(U)),
    )
    ours, theirs = xr.open_dataset(path, engine="sciverify"), xr.load_dataset(path)
    assert ours.u[1].to_numpy().tolist()[::2] == [4, 6]
    xr.testing.assert_equal(ours, theirs)
    assert (ours.u.units, ours["count"].dtype) == ("m", np.int32)
    assert sv.compare(theirs, path).passed


def test_a_run_has_its_times_and_coordinates(example):
    folder = example / "reference/shock"
    run = sv.read(folder)
    dataset, frame = run.to_xarray(), run["srtube.out1"].frame(2).fields
    assert dataset.rho.dims == ("time", "i")
    assert dataset.time[2] == frame["time"].to_numpy()
    assert np.array_equal(dataset.rho[2], frame["rho"].to_numpy())
    assert np.array_equal(dataset.rho.x1v, frame["x1v"].to_numpy())
    assert np.array_equal(dataset.mass, run["srtube.hst"].frame().fields["mass"].to_numpy())
    assert "rho" not in xr.open_dataset(folder, engine="sciverify", drop_variables="rho")
    with pytest.raises(sv.TaskError, match=r"srtube\.hst"):
        run.to_xarray("other")


def test_tilings_give_one_dataset(example):
    two_tiles, four_tiles = (sv.read(example / run / "gyre").to_xarray() for run in ("reference", "repaired"))
    assert four_tiles.Temp.dims == ("time", "Z", "Y", "X")
    xr.testing.assert_allclose(four_tiles, two_tiles)


def test_a_refined_mesh_is_given_on_its_finest_level(corpus):
    run = sv.read(corpus / "athena/runs/amr-blast/reference")
    dataset = run.to_xarray()
    (series,) = (series for series in run.series.values() if series.format == "athdf")
    assert np.array_equal(dataset.rho[-1], series.frame().fields["rho"].to_numpy())
    assert (np.diff(dataset.x1v) >= 0).all()


def test_a_field_may_be_named_frame(put, tmp_path):
    for number in range(2):
        np.savez(put(f"u_{number:03}.npz"), frame=10 + number, u=U)
    dataset = sv.read(tmp_path).to_xarray()
    assert dataset["frame"].to_numpy().tolist() == [10, 11]
    assert dataset.u.shape == (2, 3, 3)


def test_frames_of_unequal_length_are_filled_up(put, tmp_path):
    for number in range(2):
        np.save(put(f"ids_{number:03}.npy"), np.arange(number + 1))
    (ids,) = sv.read(tmp_path).to_xarray().data_vars.values()
    np.testing.assert_array_equal(ids, [[0, np.nan], [0, 1]])


def test_labels_become_attributes_only_for_one_series(tmp_path):
    for name in ("out1", "out2"):
        write_athdf(tmp_path / f"blast.{name}.00000.athdf", {"rho": np.ones((2, 2, 2))})
    run = sv.read(tmp_path)
    assert run.to_xarray().attrs == {}
    assert run.to_xarray("blast.out1").attrs == {"the coordinate system": "cartesian"}


def test_frames_longer_than_one_read_are_stacked_whole(put, tmp_path):
    values = np.arange(2 * (WINDOW + 3), dtype=">f4").reshape(2, -1)
    for number, frame in enumerate(values):
        np.save(put(f"u_{number:03}.npy"), frame)
    for key in (np.s_[:], np.s_[::-1, ::-1], np.s_[:, 1:]):
        (stacked,) = sv.read(tmp_path).to_xarray().data_vars.values()
        assert np.array_equal(stacked[key], values[key])


def test_large_frames_are_read_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIVERIFY_THREADS", "2")
    values = np.arange(5 * 500 * 500.0).reshape(5, 500, 500)
    for key, frame in enumerate(values):
        write_mds(tmp_path / f"T.{key:010}", frame)
    assert np.array_equal(sv.read(tmp_path).to_xarray()["T"], values)
