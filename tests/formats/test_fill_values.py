import h5py
import numpy as np
import pytest
import xarray as xr

import sciverify as sv


def test_the_fill_value_of_a_dataset_is_not_its_scale(put, h5):
    def write(name, value, fill=-1e30):
        with h5py.File(path := put(name), "w") as file:
            file.create_dataset("u", (4,), "f8", fillvalue=fill)[:3] = value
        return path

    reference = write("r.h5", 1.0)
    assert not sv.compare(write("c.h5", 1.001), reference).passed
    assert sv.compare(h5("c.h5", u=[1, 1, 1, -1e30]), reference).passed
    assert sv.compare(write("c.h5", 1.0, fill=1), h5("ones.h5", u=np.ones(4))).passed
    assert sv.compare(h5("c.h5", u=[1, 1, 1, 1e-17]), write("r.h5", 1.0, fill=0)).passed


@pytest.mark.parametrize(
    ("attributes", "stored"),
    [
        ({"missing_value": np.float32(1e20)}, 1e20),
        ({"missing_value": 1e20}, float(np.float32(1e20))),
        ({"valid_range": [-1e3, 1e3]}, 1e20),
        ({"valid_max": 1e3}, 1e20),
        ({"valid_max": 1e3}, 99999999.0),
        ({"valid_range": [-1.0, 1.0]}, -9.99e8),
        ({"valid_range": [-1.0, 1.0]}, -1.234e10),
        ({"valid_min": -5.0}, -1e20),
    ],
)
def test_a_declared_gap_is_not_the_scale(nc, attributes, stored):
    reference = nc("r.nc", u=("x", [1, -1, stored], attributes))
    for values, passed in ([1, -1, stored], True), ([1.001, -1, stored], False), ([1, stored, stored], False):
        assert sv.compare(nc("c.nc", u=("x", values, attributes)), reference).passed == passed
        labelled = (xr.DataArray(one, attrs=attributes) for one in (values, [1, -1, stored]))
        assert sv.compare(*labelled).passed == passed


def test_an_overshoot_of_the_valid_range_is_data(nc):
    candidate, reference = (
        nc(name, u=("x", [0.5, low], {"valid_range": [0.0, 1.0]})) for name, low in (("c.nc", -0.2), ("r.nc", -0.1))
    )
    assert not sv.compare(candidate, reference).passed


@pytest.mark.parametrize("valid_range", [np.int32([0, 1000]), np.float32([0, 10])])
def test_the_type_of_a_range_says_whether_it_is_packed(nc, values, valid_range):
    path = nc("a.nc", u=("x", np.int32([100, 900, 30_000_000]), {"scale_factor": 0.01, "valid_range": valid_range}))
    assert values(path) == {"u": [1, 9, None]}


@pytest.mark.parametrize("declared", ["by HDF5", "by an attribute"])
def test_the_fill_value_of_a_record_is_no_scale(h5, declared):
    dtype = np.dtype([("id", "i4"), ("mass", "f8"), ("at", [("v", "f8", 2)])])
    fill = np.array((0, 1e30, ((1e30, 1e30),)), dtype)

    def write(name, mass, v):
        with h5py.File(path := h5(name), "a") as file:
            dataset = file.create_dataset("p", (2,), dtype, fillvalue=fill if declared == "by HDF5" else None)
            dataset[:] = np.array([(0, mass, ((v, 1),)), fill], dtype)
            if declared == "by an attribute":
                dataset.attrs["_FillValue"] = fill
        return path

    reference = write("r.h5", 1.0, 1.0)
    assert sv.compare(write("c.h5", 1.0, 1.0), reference).passed
    assert {one.field for one in sv.compare(write("c.h5", 2.0, 2.0), reference).failures} == {"p/mass", "p/at/v"}


def test_a_candidate_cannot_declare_thousands_of_fill_values(nc):
    candidate = nc("c.nc", u=("x", [1.0], {"missing_value": np.arange(2.0, 5000)}))
    assert "at most 64" in sv.compare(candidate, nc("r.nc", u=("x", [1.0]))).cause


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize(
    ("stored", "attributes", "gaps"),
    [
        (101325 + np.arange(8), {"valid_range": [0.0, 100.0]}, 0),
        ([300] * 3, {"valid_range": [-50.0, 50.0]}, 0),
        ([5, -20, -30, -40, -1234, -5678], {"valid_min": 0.0}, 0),
        ([280, 290, 30000, -999], {"valid_range": [150.0, 350.0]}, 2),
    ],
)
def test_a_stale_range_hides_nothing(nc, values, dtype, stored, attributes, gaps):
    stored = np.array(stored, dtype)
    reference = nc("r.nc", u=("x", stored, attributes), v=("y", [1.0]))
    assert values(reference)["u"].count(None) == gaps
    assert sv.compare(nc("c.nc", u=("x", stored), v=("y", [1.0])), reference).passed
    for place in range(len(stored)):
        wrong = np.where(np.arange(len(stored)) == place, 7 * stored, stored)
        assert not sv.compare(nc("c.nc", u=("x", wrong, attributes), v=("y", [1.0])), reference).passed


def test_a_huge_marker_counts_beside_a_stale_range(nc, values):
    path = nc("r.nc", u=("x", [*np.arange(290.0, 299), 1e20], {"valid_range": [-2.0, 40.0]}))
    assert values(path)["u"] == [*range(290, 299), None]
