"""Inputs on which other comparison tools give the wrong verdict, here as files."""

import numpy as np
import pytest
import xarray as xr
from numpy import inf, nan

import sciverify as sv


@pytest.fixture(params=["h5", "nc", "npy", "npz", "csv", "xarray"])
def store(request, put, h5):
    def write(name, values):
        path, dataset = put(f"{name}.{request.param}"), xr.Dataset({"x": (("n",) * np.ndim(values), values)})
        {
            "h5": lambda: h5(path.name, x=values),
            "nc": lambda: dataset.to_netcdf(path, encoding={"x": {"_FillValue": None}}),
            "npy": lambda: np.save(path, values),
            "npz": lambda: np.savez(path, x=values),
            "csv": lambda: path.write_text("\n".join(map(str, ["x", *np.ravel(values), ""]))),
            "xarray": lambda: None,
        }[request.param]()
        return dataset if request.param == "xarray" else path

    return write


@pytest.mark.parametrize("tolerance", [{}, {"rtol": 1e-6}])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([inf, -inf], [1.0, 2.0]),
        ([inf], [-inf]),
        ([inf], [1.0]),
        ([1.0, 2.0, 3.0], [1.0, 2.0]),
        ([1.0, 2.0, 3.0], [7, 8, 9]),
        ([1e-20], [2e-20]),
        ([1e-9], [5e-9]),
        ([1.0, 2.0], [nan, nan]),
        (3.0, [3.0, 3.0, 3.0]),
    ],
)
def test_different_whichever_is_the_reference(store, first, second, tolerance):
    first, second = store("a", first), store("b", second)
    assert sv.compare(first, first, **tolerance).passed
    assert not sv.compare(first, second, **tolerance).passed
    assert not sv.compare(second, first, **tolerance).passed


def test_large_integers_stay_integers(store):
    assert not sv.compare(store("a", [2**53]), store("b", [2**53 + 1]), rtol=0, atol=0).passed


def test_an_empty_array_passes_nothing(store):
    assert not sv.compare(store("a", []), store("b", [1.0])).passed
    with pytest.raises(sv.TaskError):
        sv.compare(store("a", []), store("b", []))


def test_an_unsigned_error_does_not_wrap(store):
    low, high = store("a", np.uint8([10])), store("b", np.uint8([14]))
    assert [sv.compare(*pair).findings[0].max_error for pair in ((low, high), (high, low))] == [4, 4]


def test_both_shapes_are_named(h5):
    cause = sv.compare(h5("a.h5", x=[1.0, 2.0]), h5("b.h5", x=[1.0, 2.0, 3.0])).cause
    assert "(2,)" in cause
    assert "(3,)" in cause


def test_each_field_is_judged_alone(h5):
    comparison = sv.compare(h5("a.h5", u=[16.0001], w=[3e-19]), h5("b.h5", u=[16.0], w=[1e-19]), atol=1e-12)
    assert [finding.field for finding in comparison.findings if not finding.passed] == ["u"]


def test_nan_is_counted_at_any_tolerance(nc):
    comparison = sv.compare(nc("a.nc", x=("n", [nan])), nc("b.nc", x=("n", [1.0])), atol=1e300)
    assert not comparison.passed
    assert "1 " in comparison.cause
    assert "NaN" in comparison.cause


def test_a_variable_that_was_never_written_fails(nc):
    assert not sv.compare(nc("a.nc", x=("n", None)), nc("b.nc", x=("n", [1.0, 2.0])), atol=1e300).passed


def test_differing_units_fail(nc):
    metres, kilometres = (nc(f"{units}.nc", x=("n", [1.0], {"units": units})) for units in ("m", "km"))
    assert "'km'" in sv.compare(kilometres, metres).cause
    assert "'km'" in sv.compare(xr.load_dataset(kilometres), xr.load_dataset(metres)).cause


def test_fortran_exponents_are_the_same_numbers(put):
    assert sv.compare(put("a.txt", "1.0D+00\n"), put("b.txt", "1.0E+00\n"), rtol=0).passed
