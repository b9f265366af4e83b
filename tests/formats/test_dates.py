"""Dates in labelled arrays and data frames."""

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sciverify as sv

HOLDERS = [lambda dates: xr.Dataset({"when": ("n", dates)}), lambda dates: pd.DataFrame({"when": dates})]


@pytest.mark.parametrize("hold", HOLDERS)
def test_a_relative_tolerance_does_not_apply_to_dates(hold):
    noon = np.array(["2020-01-01T12:00"], "M8[s]")
    later = noon + np.timedelta64(10, "m")
    assert sv.compare(hold(noon.astype("M8[ns]")), hold(noon), rtol=1e-6).passed
    assert not sv.compare(hold(later), hold(noon), rtol=1e-6).passed
    assert sv.compare(hold(later), hold(noon), atol=601e9).passed


def held_by(hold, values):
    try:
        hold(values)
    except (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta):
        pytest.skip("older xarray has only nanoseconds")
    return values


@pytest.mark.parametrize("hold", [*HOLDERS, lambda dates: pd.Series(dates).dt.tz_localize("UTC")])
def test_dates_beyond_nanoseconds_must_be_equal(hold):
    far = held_by(hold, np.array(["3000-01-01", "NaT"], "M8[s]"))
    assert sv.compare(hold(far.astype("M8[us]")), hold(far)).passed
    assert not sv.compare(hold(far + np.timedelta64(1, "us")), hold(far), atol=10).passed


@pytest.mark.parametrize("hold", HOLDERS)
def test_so_must_durations(hold):
    long = held_by(hold, np.array([10**12], "m8[s]"))
    assert sv.compare(hold(long.copy()), hold(long)).passed
    assert not sv.compare(hold(long + np.timedelta64(1, "s")), hold(long)).passed


@pytest.mark.parametrize("hold", HOLDERS)
def test_zoned_dates_are_instants(hold):
    dates = pd.date_range("2020", periods=2, tz="CET")
    assert sv.compare(hold(dates.tz_convert("UTC")), hold(dates)).passed
    assert not sv.compare(hold(dates.tz_localize(None).tz_localize("UTC")), hold(dates)).passed


def test_cftime_dates_are_written_out_only_if_they_differ(monkeypatch):
    def dated(kind=cftime.DatetimeNoLeap, microsecond=0):
        return xr.DataArray([1.0, 2.0], {"time": [cftime.DatetimeNoLeap(1, 1, 1), kind(1, 1, 2, 0, 0, 0, microsecond)]})

    assert "000001" in sv.compare(dated(microsecond=1), dated()).cause
    assert "mixes calendars" in sv.compare(dated(cftime.Datetime360Day), dated()).cause
    monkeypatch.setattr("sciverify.readers.cells.as_words", None)
    assert sv.compare(dated(), dated()).passed


def test_nor_to_dates_in_a_file(tmp_path):
    for name, minute in (("a.npy", "12:10"), ("b.npy", "12:00")):
        np.save(tmp_path / name, np.array([f"2020-01-01T{minute}"], "M8[s]"))
    assert not sv.compare(tmp_path / "a.npy", tmp_path / "b.npy", rtol=1e-6).passed
