"""Integers in text stay integers, whatever else their column holds."""

import json

import numpy as np
import pytest

import sciverify as sv
from sciverify.readers.everyday import table_rows


@pytest.fixture(params=["one piece", "many pieces"])
def table(put, request, monkeypatch):
    if request.param == "many pieces":
        monkeypatch.setattr(table_rows, "BYTES_AT_ONCE", 1)
        monkeypatch.setattr(table_rows, "_BYTES_PER_COLUMN", 3)
    return lambda name, *cells: put(name, "n,u\n" + "".join(f"{cell},1.5\n" for cell in cells))


@pytest.mark.parametrize("count", [10**12, -(2**60), 2**63 + 1])
@pytest.mark.parametrize("gap", ["", "NA"])
def test_a_gap_leaves_a_column_whole(table, values, count, gap):
    reference = table("r.csv", gap, 7, count, gap, 0)
    assert values(reference)["n"] == [None, 7, count, None, 0]
    assert sv.compare(table("c.csv", "null", 7, count, "", 0), reference).passed
    assert not sv.compare(table("c.csv", gap, 7, count + 1, gap, 0), reference).passed
    assert not sv.compare(table("c.csv", 0, 7, count, gap, 0), reference).passed
    assert not sv.compare(table("c.csv", gap, 7, count, gap, gap), reference).passed


def test_nan_may_stand_for_a_gap_among_integers(table):
    assert sv.compare(table("c.csv", 1.0, "nan", 3.0), table("r.csv", 1, "", 3)).passed


def test_a_late_fraction_keeps_the_gaps_before_it(table, values):
    assert values(table("t.csv", "", *[2**63] * 70, "NA", 0.5))["n"] == [None, *[2.0**63] * 70, None, 0.5]


def test_signed_and_unsigned_do_not_mix(table):
    reference = table("r.csv", -1, 2**63 + 1)
    with pytest.raises(sv.TaskError, match="no 64-bit type holds both -1 and"):
        sv.compare(table("c.csv", -1, 2**63 + 5), reference)
    assert sv.compare(reference, reference, exclude="n").passed


@pytest.mark.parametrize("count", [10**12, 2**60, 2**70])
def test_a_null_leaves_a_list_whole(put, count):
    def passes(*items):
        return sv.compare(put("c.json", json.dumps(items)), put("r.json", json.dumps([count, None, 0]))).passed

    assert passes(count, None, 0)
    assert not (passes(count + 1, None, 0) or passes(count, 0, 0) or passes(count, None, None))


def test_gaps_among_integers_are_shown(table, tmp_path):
    reference = table("r.csv", 1, "", 3)
    assert np.array_equal(sv.read(reference).to_xarray()["n"].squeeze(), [1, np.nan, 3], equal_nan=True)
