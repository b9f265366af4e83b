"""Pytest baselines in the layout of version 1 still serve."""

from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from sciverify.integrations.baselines import Baseline


def labelled(last):
    dates = [cftime.DatetimeNoLeap(2000, 1, day) for day in (1, 2)]
    return xr.DataArray([[1.0, 2.0], [3.0, last]], {"time": dates, "site": ["a", "b"]}, attrs={"units": "K"})


KINDS = {
    "mapping": lambda last: {
        "masked": np.ma.masked_array([1.0, last], [True, False]),
        "enum": np.array([0, 1], np.dtype("u1", metadata={"enum": {"dry": 0, "wet": 1}})),
        "series": pd.Series([1.0, 2.0], [4, 7]),
    },
    "tree": lambda last: xr.DataTree.from_dict({"fine": labelled(last).to_dataset(name="u")}),
    "stacked": lambda last: labelled(last).stack(z=("time", "site")),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_baseline_tells_right_from_wrong(kind):
    folder = Path(__file__).parent / "baselines-1"
    assert (folder / f"{kind}.npz").is_file()
    assert Baseline(folder, kind).check(KINDS[kind](4.0)).passed
    with pytest.raises(AssertionError, match="DIFFERENT"):
        Baseline(folder, kind).check(KINDS[kind](5.0))
