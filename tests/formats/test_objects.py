import os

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


def objects(*items):
    cells = np.empty(len(items), object)
    for place, item in enumerate(items):
        cells[place] = item
    return cells


CELLS = [pd.Series, lambda cells: pd.DataFrame({"v": cells}), lambda cells: xr.DataArray(cells, dims="k")]


@pytest.mark.parametrize("hold", CELLS)
@pytest.mark.parametrize("other", ["run", None, np.ones(3)])
@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, lambda values: ("psi", values), lambda values: {"u": values}])
def test_arrays_among_other_objects_are_refused_and_not_abbreviated(hold, other, wrap):
    right, wrong = np.ones(2000), np.r_[np.ones(40), np.zeros(1920), np.ones(40)]
    with pytest.raises(sv.TaskError, match=r"mapping|dict\(|not an array"):
        sv.compare(hold(objects(other, wrap(wrong))), hold(objects(other, wrap(right))))
    assert not sv.compare(hold(objects(other, wrap(right))), hold(objects("run", "psi"))).passed


@pytest.mark.parametrize("hold", CELLS)
@pytest.mark.parametrize(
    "make",
    [
        lambda x: objects(1.0, x),
        lambda x: objects("n/a", x, 3, np.nan),
        lambda x: objects(None, 1j * x),
        lambda x: objects(A, x * A),
        lambda x: objects(2**62 + 1, x),
    ],
)
def test_floats_among_objects_have_a_tolerance(hold, make):
    assert sv.compare(hold(make(0.1 * 3)), hold(make(0.3))).passed
    assert not sv.compare(hold(make(0.1 * 3)), hold(make(0.3)), rtol=0).passed
    assert not sv.compare(hold(make(0.31)), hold(make(0.3))).passed


@pytest.mark.parametrize("hold", CELLS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (objects("a", 1.5), objects("b", 1.5)),
        (objects("a", 1.5), objects(1.5, "a")),
        (objects(2**62 + 1, np.nan), objects(2**62 + 2, np.nan)),
        (objects(("a", 1)), objects(("a", 2))),
        (pd.array([2**62 + 1, None], "Int64"), pd.array([2**62 + 2, None], "Int64")),
    ],
)
def test_other_objects_must_be_equal(hold, ours, theirs):
    assert sv.compare(hold(ours.copy()), hold(ours)).passed
    assert not sv.compare(hold(theirs), hold(ours)).passed


def test_a_rule_for_a_mixed_column_reaches_its_numbers():
    rubric = {"version": 1, "rule": [{"match": "v", "atol": 0.2}]}
    assert sv.compare(pd.DataFrame({"v": ["n/a", 1.1]}), pd.DataFrame({"v": ["n/a", 1.0]}), rubric=rubric).passed
    for wrong in (["n/a", 1.1], ["none", 1.0]):
        assert not sv.compare(pd.DataFrame({"v": wrong}), pd.DataFrame({"v": ["n/a", 1.0]}), include="v").passed


def test_integers_among_words_are_no_gaps_and_set_no_scale():
    assert not sv.compare(pd.Series(["n/a", 7, 1.5]), np.ma.array([0, 0, 1.5], mask=[1, 1, 0])).passed
    assert not sv.compare(pd.Series(["run", 2**50, 1.5]), pd.Series(["run", 2**50, 1.6])).passed


def test_attributes_describe_objects_and_unknown_arrays():
    class Stored:
        def __init__(self, attrs):
            self.attrs = attrs

        def __array__(self, dtype=None, copy=None):
            return A

    for hold in (Stored, lambda attrs: xr.DataArray(A.astype(object), attrs=attrs)):
        assert "'km'" in sv.compare(hold({"units": "km"}), hold({"units": "m"})).cause


def test_a_stacked_axis_is_compared_by_its_levels():
    def stack(last):
        return xr.DataArray(np.eye(2), {"y": ["a", "b"], "x": [0.0, last]}).stack(z=("y", "x"))

    assert sv.compare(stack(0.1 * 3), stack(0.3)).passed
    assert sv.compare(stack(0.1 * 3), stack(0.3), rubric={"version": 1, "rule": [{"match": "*", "rtol": 1e-9}]}).passed
    assert sv.compare(stack(0.3).isel(z=1), stack(0.3).isel(z=1)).passed
    assert not sv.compare(stack(0.4), stack(0.3)).passed


GRID = xr.DataArray(np.ones((2, 2)), {"y": ["a", "b"], "x": A}, attrs={"units": "m"})
TABLE = pd.DataFrame({"a": A, "b": 2 * A})


@pytest.mark.parametrize("wrap", [lambda one: [one], lambda one: {"u": [(one, one)]}])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (GRID, GRID.assign_attrs(units="km")),
        (GRID, GRID.assign_coords(x=2 * A)),
        (GRID, GRID.assign_coords(y=["b", "a"])),
        (GRID, GRID.T),
        (TABLE, TABLE.set_axis(["b", "a"], axis=1)),
        (pd.Series(A, ["H", "O"]), pd.Series(A, ["O", "H"])),
        (pd.Series(A), pd.Series(A, [1, 0])),
        ({"a": 1.0}, {"a": 2.0}),
    ],
)
def test_items_of_lists_keep_their_labels(wrap, ours, theirs):
    assert sv.compare(wrap(ours.copy()), wrap(ours)).passed
    assert not sv.compare(wrap(theirs), wrap(ours)).passed
    assert not sv.compare([ours, ours], [ours]).passed


def test_lists_of_plain_items_are_one_array():
    assert sv.compare([TABLE.a, xr.DataArray(2 * A), list(A)], np.array([A, 2 * A, A])).passed
    assert sv.compare([[1.0, 2], (True, 2.0)], np.array([A, A])).passed
    assert "dict(enumerate" in sv.compare([TABLE, TABLE[["a"]]], [TABLE, TABLE]).cause
    assert "dict(enumerate" in sv.compare([[1.0], [2.0, 3.0], []], np.ones((3, 1))).cause
    assert "64-bit" in sv.compare([np.ma.array([2**63 + 1]), np.ma.array([-1])], [[1], [1]]).cause
    assert not sv.compare([1.0, np.ma.masked], [1.0, np.nan]).passed


def test_lists_of_numbers_are_not_read_item_by_item(monkeypatch):
    monkeypatch.setattr("sciverify.readers.arrays.stacked", None)
    for rows in ([[1.0, 2.0]] * 3, [(1, 2)] * 3, [A] * 3):
        assert sv.compare(rows, np.array([A] * 3)).passed


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([1, 2], [4, 7]),
        ([0, 1], [1, 0]),
        (range(2), range(1, 3)),
        ([*range(99), 100], [*range(99), 101]),
        ([1, 2], pd.Index([4, 7], name="id")),
        ([1, 2], ["H", "O"]),
    ],
)
def test_integer_row_labels_count_and_the_message_says_how_to_drop_them(ours, theirs):
    reference, candidate = pd.Series(1.0, ours), pd.Series(1.0, theirs)
    assert "reset_index(drop=True)" in sv.compare(candidate, reference).cause
    assert sv.compare(candidate.reset_index(drop=True), reference.reset_index(drop=True)).passed
    assert sv.compare(pd.Series(1.0, np.int32(ours)), reference).passed
    assert sv.compare(np.ones(len(ours)), reference).passed


@pytest.mark.parametrize("hold", [lambda index: pd.Series(A, index), lambda index: xr.DataArray(A, {"k": index})])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pd.period_range("2020", periods=2, freq="M"), pd.period_range("2021", periods=2, freq="M")),
        (pd.PeriodIndex(["2020Q1", None], freq="Q-DEC"), pd.PeriodIndex(["2020Q1", None], freq="Q-MAR")),
        (pd.interval_range(0, 2), pd.interval_range(0, 2, closed="left")),
        (pd.interval_range(0.0, 2.0), pd.IntervalIndex.from_breaks([0, 1, 2.000000001])),
    ],
)
def test_periods_and_intervals_must_be_equal(hold, ours, theirs):
    assert sv.compare(hold(ours.copy()), hold(ours)).passed
    assert not sv.compare(hold(theirs), hold(ours)).passed


def test_an_index_may_have_the_name_of_a_column():
    def binned(last):
        return TABLE.groupby(pd.cut(TABLE.a, [0, 1, last]), observed=True).mean()

    assert sv.compare(binned(2), binned(2)).passed
    assert "index/a" in sv.compare(binned(3), binned(2)).cause


def test_arrow_columns_pair_by_name():
    table = pytest.importorskip("pyarrow").table
    assert not sv.compare(table({"b": A, "a": 2 * A}), table({"a": A, "b": 2 * A})).passed
    assert sv.compare(table({"b": 2 * A, "a": A}), TABLE).passed


def test_a_dask_array_keeps_its_mask():
    lazy = pytest.importorskip("dask.array").from_array(np.ma.array(A, mask=[1, 0]))
    assert not sv.compare(lazy, A).passed


@pytest.mark.parametrize(("room", "boxes"), [(256 << 20, 1), (12 << 20, 2)])
def test_a_dask_array_is_not_computed_for_each_window(monkeypatch, room, boxes):
    monkeypatch.setattr("sciverify.readers.labelled._COMPUTED_BYTES", room)
    monkeypatch.setenv("SCIVERIFY_THREADS", "1")
    values, calls = np.arange(3.0 * 2**20), []
    lazy = pytest.importorskip("dask.array").from_array(values, -1)
    lazy = xr.DataArray(lazy.map_blocks(lambda block: calls.append(1) or block, meta=values[:0]))
    assert sv.compare(lazy, values, rtol=0).passed
    assert len(calls) == boxes
    assert not sv.compare(lazy, np.r_[values[:-1], 0]).passed


class Failing:
    def __getattr__(self, name):
        raise KeyError(name)


class FailingMapping(dict):
    def items(self):
        raise RuntimeError("closed")


def endless():
    items = []
    items += [items, items]
    return items


@pytest.mark.parametrize(
    "make",
    [Failing, FailingMapping, lambda: [Failing()], endless, lambda: [1.0, endless()], lambda: "a\0b", lambda: "\ud800"],
)
def test_no_candidate_raises(make):
    assert sv.compare(make(), A).cause
    with pytest.raises(sv.TaskError):
        sv.compare(A, make())


def test_a_path_may_be_bytes(tmp_path):
    np.save(tmp_path / "a.npy", A)
    (entry,) = os.scandir(bytes(tmp_path))
    assert sv.compare(entry, A).passed
