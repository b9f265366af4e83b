import h5py
import netCDF4
import numpy as np
import pytest

import sciverify as sv


@pytest.fixture(autouse=True)
def candidates_are_always_parsed(monkeypatch):
    """Many tests here compare a file with itself, to see it read as a candidate too."""
    monkeypatch.setattr("sciverify.comparators.twins._same_bytes", lambda *_: False)


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes under the test's folder, and gives the path."""

    def write(name, data=b""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write


@pytest.fixture
def h5(put):
    def write(name, **datasets):
        with h5py.File(path := put(name), "w") as file:
            file.update(datasets)
        return path

    return write


@pytest.fixture(params=["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
def nc(put, request):
    """Each variable is (dimensions, values, attributes). Values of None are never written; `time` is unlimited."""

    def write(name, **variables):
        with netCDF4.Dataset(path := put(name), "w", format=request.param) as file:
            file.history = f"written as {name}"
            for key, (axes, values, *rest) in variables.items():
                stored, attributes = np.asarray([0.0, 0.0] if values is None else values), dict(*rest)
                for axis, length in zip(axes.split(), stored.shape, strict=True):
                    if axis not in file.dimensions:
                        file.createDimension(axis, None if axis in ("time", "record") else length)
                variable = file.createVariable(
                    key, stored.dtype, axes.split(), fill_value=attributes.pop("_FillValue", None)
                )
                variable.set_auto_maskandscale(False)
                variable.setncatts(attributes)
                if values is not None:
                    variable[...] = stored
        return path

    return write


@pytest.fixture
def fields():
    """The fields of a file's last frame."""

    def read(path, format=None):
        (series,) = sv.read(path, format).series.values()
        return series.frame().fields

    return read


@pytest.fixture
def values(fields):
    return lambda *source: {name: field.to_numpy().tolist() for name, field in fields(*source).items()}
