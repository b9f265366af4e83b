"""Equal numbers that stand for different things."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import sciverify as sv

PHASES = {"solid": 0, "liquid": 1}
OTHER_PHASES = [
    (PHASES, True),
    ({"liquid": 1, "gas": 2, "solid": 0}, True),
    ({"solid": 1, "liquid": 0}, False),
    ({"solid": 0, "gas": 1}, False),
    ({"solid": 0, "liquid": 2}, False),
]
PLACES = {
    "dataset": lambda file, dtype: file.create_dataset("p", data=[0, 1], dtype=dtype),
    "large": lambda file, dtype: file.create_dataset("p", (300_000,), dtype),
    "member": lambda file, dtype: file.create_dataset("p", (2,), [("x", "f8"), ("phase", dtype, 2)]),
    "attribute": lambda file, dtype: file.attrs.create("p", [0, 1], dtype=dtype),
    "attribute of one": lambda file, dtype: file.attrs.create("p", [1], dtype=dtype),
    "scalar attribute": lambda file, dtype: file.attrs.create("p", 1, dtype=dtype),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("phases", "passed"), OTHER_PHASES)
def test_the_labels_of_an_enum(h5, place, phases, passed):
    paths = h5("c.h5"), h5("r.h5")
    for path, own in zip(paths, (phases, PHASES), strict=True):
        with h5py.File(path, "a") as file:
            PLACES[place](file, h5py.enum_dtype(own, "i1"))
    found = sv.compare(*paths)
    assert found.passed if passed else "code" in found.cause


@pytest.mark.parametrize(("phases", "passed"), OTHER_PHASES)
def test_the_labels_of_a_netcdf_enum(put, phases, passed):
    paths = put("c.nc"), put("r.nc")
    for path, own in zip(paths, (phases, PHASES), strict=True):
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("x", 2)
            file.createVariable("p", file.createEnumType("u1", "phase", own), "x")[:] = [0, 0]
            file.createVariable("u", "f8", "x")[:] = [1, 2]
    assert sv.compare(*paths).passed == passed
    assert sv.compare(*map(xr.load_dataset, paths)).passed == passed
    assert sv.compare(*paths, exclude="p").passed
    assert sv.compare({"p": [0, 0], "u": [1.0, 2.0]}, paths[1]).passed


def flags(key, meanings, numbers=(1, 2)):
    return {key: np.array(numbers, "i4"), "flag_meanings": meanings}


def dated(calendar=None, year=2000, **more):
    return {"units": f"days since {year}-01-01", **({"calendar": calendar} if calendar else {}), **more}


@pytest.mark.parametrize(
    ("theirs", "ours", "cause"),
    [
        (dated("360_day"), dated("noleap"), "its calendar is '360_day'; the reference has 'noleap'"),
        (dated(), dated("noleap"), "its calendar is 'standard'"),
        (dated("julian"), dated(), "its calendar is 'julian'"),
        (dated("proleptic_gregorian", 1582), dated("standard", 1582), "its calendar"),
        (dated(month_lengths=np.full(12, 30.0)), dated(month_lengths=np.full(12, 31.0)), "month_lengths"),
        (dated("proleptic_gregorian", 1583), dated("standard", 1583), None),
        (dated("365_day"), dated("NoLeap"), None),
        (dated("366_day"), dated("all_leap"), None),
        (dated("Gregorian"), dated(), None),
        ({}, dated("noleap"), None),
        ({"positive": "up"}, {"positive": "down"}, "its positive direction is 'up'"),
        ({"positive": "UP"}, {"positive": "up"}, None),
        (flags("flag_values", "sea land"), flags("flag_values", "land sea"), "the meaning of the code 1 is 'sea'"),
        (flags("flag_masks", "sea land"), flags("flag_masks", "land sea"), "the meaning of the bit mask 1"),
        (flags("flag_values", "sea  land", (2, 1)), flags("flag_values", "land sea"), None),
    ],
)
def test_what_attributes_say_the_numbers_mean(nc, theirs, ours, cause):
    paths = [
        nc(name, time=("time", [1.0, 2.0], own), u=("time", [3.0, 4.0]))
        for name, own in (("c.nc", theirs), ("r.nc", ours))
    ]
    for sides in (paths, [xr.load_dataset(path, decode_times=False) for path in paths]):
        found = sv.compare(*sides)
        assert found.passed if cause is None else cause in found.cause


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_decoded_dates_keep_their_calendar(calendar):
    theirs, ours = (
        xr.decode_cf(xr.Dataset({"u": ("time", [1.0])}, {"time": ("time", [3], dated(own))}))
        for own in (calendar, "365_day")
    )
    assert sv.compare(theirs, ours).passed == (calendar == "noleap")
