import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sciverify as sv
from sciverify.readers.arrays import run_of_arrays

A = np.array([1.0, 2.0])


@pytest.mark.parametrize("wrap", [lambda q: q, lambda q: [q, q], list, xr.DataArray, lambda q: {"u": q}])
def test_pint_units_must_agree(wrap):
    units = pytest.importorskip("pint").get_application_registry()
    assert "'km'" in sv.compare(wrap(A * units.km), wrap(A * units.m)).cause
    assert sv.compare(wrap(A * units.m), wrap(A * units.m)).passed
    assert not sv.compare(wrap(2 * A * units.m), wrap(A * units.m)).passed


def test_an_array_subclass_keeps_its_unit():
    def quantity(unit):
        return A.view(type("Quantity", (np.ndarray,), {"unit": unit}))

    assert "'km'" in sv.compare(quantity("km"), quantity("m")).cause
    assert sv.compare(quantity("m"), quantity("m")).passed
    assert "units" in sv.compare([quantity("m"), quantity("km")], [quantity("m")] * 2).cause


def test_columns_pair_by_name():
    reference = pd.DataFrame({"a": A, "b": 2 * A})
    assert not sv.compare(pd.DataFrame({"b": A, "a": 2 * A}), reference).passed
    assert sv.compare(reference[["b", "a"]], reference).passed
    assert sv.compare({"a": A, "b": 2 * A}, reference).passed
    assert "two columns" in sv.compare(reference[["a", "a", "b"]], reference).cause
    assert sv.compare(pd.DataFrame(np.eye(2)), np.eye(2)).passed


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["H", "O"], ["H", "N"]),
        (pd.array([1, None], "Int64"), pd.array([1, 0], "Int64")),
        (pd.date_range("2020", periods=2, tz="UTC"), pd.date_range("2021", periods=2, tz="UTC")),
    ],
)
def test_columns_of_every_kind_count(ours, theirs):
    reference = pd.DataFrame({"a": A, "b": ours})
    assert sv.compare(reference.copy(), reference).passed
    assert not sv.compare(pd.DataFrame({"a": A, "b": theirs}), reference).passed


def test_row_labels_count():
    assert not sv.compare(pd.Series(A, ["O", "H"]), pd.Series(A, ["H", "O"])).passed
    assert sv.compare(pd.Series(A), A).passed


def test_masks_within_lists_count():
    masked = np.ma.array(A, mask=[1, 0])
    assert not sv.compare([masked], [np.ma.array(A)]).passed
    assert not sv.compare([[A], [masked]], [[A], [A]]).passed
    assert sv.compare([[np.ma.masked, 2.0]], [masked]).passed


def test_integers_are_never_rounded():
    with pytest.raises(sv.TaskError, match="no 64-bit type"):
        sv.compare([2**63 + 1, -1], [2**63 + 2, -1])
    assert not sv.compare([np.uint64(2**62 + 1), -1], [np.uint64(2**62 + 2), -1]).passed
    assert sv.compare([np.uint64(2**62 + 1), -1], [2**62 + 1, -1]).passed


def test_columns_and_index_share_their_rows():
    table = pd.DataFrame({"id": [4, 7], "kind": ["H", "O"], "a": A}).set_index(["id", "kind"])
    for data, name in ((table, "a"), (table.a, "")):
        fields = run_of_arrays(data)[""].frame().fields
        assert {field.axes for field in fields.values()} == {("row",)}
        assert fields[name].coordinates() == {"id": fields["id"]}
    with pytest.raises(AssertionError, match="id=7"):
        sv.assert_close(table.assign(a=[1.0, 3.0]), table)


def test_rows_pair_with_any_one_axis(tmp_path):
    table = pd.DataFrame({"a": A}, pd.Index([4, 7], name="id"))
    table.to_csv(tmp_path / "both.csv")
    table.to_csv(tmp_path / "a.csv", index=False)
    pairs = [(pd.Series(A), other) for other in (A, xr.DataArray(A, dims="x"), tmp_path / "a.csv")]
    pairs += [(table, tmp_path / "both.csv"), (table, table.to_xarray())]
    pairs += [(pd.DataFrame(np.eye(2)), xr.DataArray(np.eye(2)))]
    for one, other in pairs:
        assert sv.compare(one, other).passed
        assert sv.compare(other, one).passed
