"""Dates in labelled arrays and data frames."""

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


def test_dates_beyond_nanoseconds_are_refused_and_not_wrapped():
    far = pd.DataFrame({"when": np.array(["3000-01-01"], "M8[s]")})
    with pytest.raises(sv.TaskError, match="nanoseconds"):
        sv.compare(far, far)


def test_nor_to_dates_in_a_file(tmp_path):
    for name, minute in (("a.npy", "12:10"), ("b.npy", "12:00")):
        np.save(tmp_path / name, np.array([f"2020-01-01T{minute}"], "M8[s]"))
    assert not sv.compare(tmp_path / "a.npy", tmp_path / "b.npy", rtol=1e-6).passed
