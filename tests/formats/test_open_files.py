"""Objects of h5py and netCDF4 mean what their files do."""

import h5py
import netCDF4
import numpy as np
import pytest

import sciverify as sv

U = np.array([[1.0, 2.0], [3.0, 1e30]])


def hdf5(path, energy=1.0, units="m", factor=1.0, axes="yx", first=1.0, wall_time=1):
    file = h5py.File(path, "w")
    u = file.create_dataset("g/u", data=U * [[first, 1], [1, 1]], fillvalue=1e30)
    u.attrs.update(units=np.bytes_(units), unitSI=factor)
    u.dims[0].label, u.dims[1].label = axes
    file["g"].attrs.update(energy=energy, wall_time=wall_time)
    file["name"], file["nothing"] = "run", h5py.Empty("f8")
    return file


@pytest.mark.parametrize("change", [{"energy": 2.0}, {"units": "km"}, {"factor": 2.0}, {"axes": "xy"}, {"first": 2.0}])
def test_hdf5(tmp_path, change):
    paths = [tmp_path / f"{name}.h5" for name in "abc"]
    with hdf5(paths[0]) as ours, hdf5(paths[1], wall_time=2) as right, hdf5(paths[2], **change) as wrong:
        for part in ("/", "g", "g/u"):
            assert sv.compare(right[part], ours[part]).passed
            assert sv.compare(wrong[part], ours[part]).passed == (part == "g/u" and "energy" in change)
        assert sv.compare(U, ours["g/u"], exclude="@*").passed
    assert "closed" in sv.compare(ours, U).cause
    with h5py.File(paths[1]) as right:
        assert sv.compare(right, paths[0]).passed
        assert sv.compare(paths[0], right).passed


def test_hdf5_links_that_loop_or_dangle(tmp_path):
    with hdf5(tmp_path / "a.h5") as file:
        file["g/link"] = h5py.SoftLink("/nowhere")
        assert "link to nothing" in sv.compare(file, U).cause
        file["a"] = file["/"]
        assert "nested" in sv.compare(file, U).cause


def netcdf(path, units="m", last=11, scale=0.5):
    file = netCDF4.Dataset(path, "w")
    file.createDimension("x", 3)
    u = file.createGroup("g").createVariable("u", "i2", "x", fill_value=-1)
    u[:] = [-1, 2, last]
    u.setncatts({"units": units, "scale_factor": scale, "valid_max": np.int16(10)})
    file.createVariable("name", str, "x")[:] = np.array(["a", "b", "c"], object)
    return file


@pytest.mark.parametrize("change", [{"units": "km"}, {"last": 12}, {"scale": 0.25}])
def test_netcdf(tmp_path, change):
    paths = [tmp_path / f"{name}.nc" for name in "abc"]
    with netcdf(paths[0]) as ours, netcdf(paths[1]) as right, netcdf(paths[2], **change) as wrong:
        for part in (lambda file: file, lambda file: file["g"].variables, lambda file: file["g/u"]):
            assert sv.compare(part(right), part(ours)).passed
            assert not sv.compare(part(wrong), part(ours)).passed
        assert ours["g/u"][:].tolist() == [None, 1.0, None]
        assert not sv.compare(ours, U).passed
    assert not sv.compare(ours, U).passed
    with netCDF4.Dataset(paths[1]) as right:
        assert sv.compare(right, paths[0]).passed
