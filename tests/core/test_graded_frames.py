"""Which frames count as failed, with several series, histories and zones."""

import numpy as np
import pytest
from core.building import field, history, once, rubric, run, series

import sciverify as sv
from sciverify.comparators import check
from sciverify.data.field import Role
from sciverify.data.findings import SeriesResult


def test_every_series_has_a_result():
    def both(first):
        return run(series({0: {"u": [1.0]}, 1: {"u": [first]}}, "a"), series({0: {"u": [1.0]}}, "b"))

    assert sv.compare(both(9.0), both(2.0)).series == (SeriesResult("a", 2, 0, (1,)), SeriesResult("b", 1, 0, ()))


@pytest.mark.parametrize(
    ("wrong", "frames", "failed"),
    [({"a": 2}, 3, (2,)), ({"b": 2}, 9, (2,)), ({"a": 2, "b": 5}, 3, (2,)), ({"a": 0}, 3, (0,))],
)
def test_the_worst_history_of_a_file_counts(wrong, frames, failed):
    def groups(wrong):
        fields = {}
        for group, length in (("b", 9), ("a", 3)):
            rows = np.arange(length)
            fields[f"{group}/t"] = history(rows, rows, role=Role.TIME)
            fields[f"{group}/u"] = history(rows, rows == wrong.get(group))
        return once(**fields)

    assert sv.compare(groups(wrong), groups({})).series == (SeriesResult("out", frames, 0, failed),)


def test_a_failure_has_the_time_of_its_first_frame():
    def frames(value):
        return run({key: {"t": field(key / 2, role=Role.TIME), "u": [value]} for key in (1, 2, 3)})

    assert sv.compare(frames(2.0), frames(1.0)).failures[0].time == 0.5


@pytest.mark.parametrize(("theirs", "passed"), [([1, 99, 3, 4], True), ([1, 2, 3, 4], False), ([1, 99, 99, 4], False)])
def test_masks_count_within_a_zone(theirs, passed):
    ours = field(np.ma.MaskedArray([1.0, 2, 3, 4], [0, 1, 0, 0]), axes=("i",))
    candidate = field(np.ma.MaskedArray([1.0, 2, 3, 4], np.equal(theirs, 99)), axes=("i",))
    rules = rubric({"match": "u", "index": {"i": [0, 2]}, "rtol": 0.1})
    assert sv.compare(once(u=candidate), once(u=ours), rubric=rules).passed == passed


def test_nan_in_several_blocks_of_the_reference_is_noted(monkeypatch):
    monkeypatch.setattr(check, "BLOCK", 2)
    values = once(u=[np.nan, 1, 2, 3, np.nan])
    assert "holds NaN" in sv.compare(values, values).notes[0]
