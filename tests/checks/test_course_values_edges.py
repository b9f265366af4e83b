"""Courses at the edges: moving masks, two faults in one run, and the fewest rows."""

import numpy as np
import pytest
from checks.judging import faults, frames, judge, table
from core.building import field, frame, run

from sciverify.comparators.checks.volumes import volumes
from sciverify.data.field import Role

LOOSE = {"check": "reduce", "statistic": "mean", "rtol": 0.1}
CELLS = 100 + np.arange(16.0)


@pytest.mark.parametrize("kind", [frames, table])
def test_a_mask_that_moves_is_no_motion_of_the_values(kind):
    def course(pace):
        return kind(range(3), np.ma.array(CELLS + pace * np.c_[range(3)], mask=np.eye(3, 16)))

    assert [judge(course(pace), course(1), **LOOSE).passed for pace in (0, 0.009, 0.011)] == [False, False, True]


def test_a_blank_frame_before_a_missing_one_is_the_first_fault():
    ours = frames(range(3), [np.roll(CELLS, n) for n in range(3)])
    found = faults(frames(range(2), [CELLS, np.full(16, CELLS.mean())]), ours, check="drift", rtol=1e-9)
    assert [one[::2] for one in found] == [("out_of_bound", (1, 2))]


def test_a_mask_is_turned_with_its_axes():
    values = np.ma.masked_equal([[1.0, 2, 3], [4, 5, 6]], 2)
    theirs, ours = (run({0: {"u": field(one, axes=tuple(axes))}}) for one, axes in ((values.T, "yx"), (values, "xy")))
    assert judge(theirs, ours, **LOOSE).passed


def test_two_rows_are_extended_along_their_line():
    ours = table([0, 1], [0.0, 1])
    for first, passed in ((0.05, True), (0.0, False)):
        assert judge(table([0.05, 1], [first, 1]), ours, check="interpolate", atol=1e-9).passed == passed


def test_a_frame_without_the_field_cannot_be_interpolated():
    theirs = run({0: {"time": field(0.0, role=Role.TIME)}})
    assert judge(theirs, frames([0], [[1.0]]), check="interpolate").outcome == "missing"


def test_faces_may_be_integers():
    faces = frame({"x1f": field([0, 1], axes=("i",)), "x1f_upper": field([1, 3], axes=("i",))})
    assert volumes(field([1.0, 1], axes=("i",)), faces).tolist() == [1, 2]
