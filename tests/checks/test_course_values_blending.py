"""What interpolation reads of a run, and the grids of a convergence study."""

import math

import numpy as np
import pytest
from checks.judging import faults, figures, frames, judge, problem, ramp, table
from core.building import field, once

from sciverify.data.layout import Layout

NAN, HUGE = math.nan, 2**53 + 1
BLEND = {"check": "interpolate"}
FIRST_COLUMN = {"match": "*", "skip": True}, BLEND | {"match": "u", "index": {"axis1": 0}}
both_kinds = pytest.mark.parametrize("kind", [frames, lambda times, values: table(times, np.ma.array(values))])


def masked(values, gap):
    return np.ma.masked_where(np.isnan(values) if gap != gap else np.equal(values, gap), values)


@both_kinds
@pytest.mark.parametrize("odd", [NAN, HUGE])
def test_interpolation_ignores_cells_that_are_left_out_or_masked(kind, odd):
    theirs, ours = (np.array([[[time, odd]] for time in times]) for times in ([0, 2, 4], [0, 1, 4]))
    rules = {"match": "*", "skip": True}, BLEND | {"match": "u", "index": {f"axis{1 + (kind is not frames)}": 0}}
    assert judge(kind([0, 2, 4], theirs), kind([0, 1, 4], ours), *rules).passed
    assert judge(kind([0, 2, 4], masked(theirs, odd)), kind([0, 1, 4], masked(ours, odd)), **BLEND).passed
    assert problem(kind([0, 1, 4], ours), **BLEND).startswith("in the reference")


@both_kinds
def test_integers_that_blending_would_round_fail(kind):
    ours = np.full((2, 2), 2**53)
    assert judge(kind([0, 1], ours), kind([0, 1], ours), **BLEND).passed
    assert not judge(kind([0, 1], ours + 1), kind([0, 1], ours), **BLEND).passed
    ours = masked(ours * [1, 0], 0)
    assert not judge(kind([0, 1], ours + 1), kind([0, 1], ours), **BLEND).passed


@both_kinds
def test_blending_keeps_signs_precision_and_imaginary_parts(kind):
    for ends, middle in (([4j, 2j], 3j), (np.uint8([4, 2]), 3), (np.float32([1, 1 + 2**-23]), 1 + 2**-24)):
        theirs, ours = kind([0, 2], np.c_[ends]), kind([0, 1, 2], np.c_[[ends[0] + 0.0, np.array(middle), ends[1]]])
        assert judge(theirs, ours, atol=0, **BLEND).passed
    assert not judge(kind([0, 1], np.c_[[1 + 1j, 1]]), kind([0, 1], np.c_[[1.0, 1]]), **BLEND).passed
    far_apart = np.c_[[1e308, -1e308, 1e-9]]
    assert judge(
        kind([0, 1, 2, 3], np.r_[far_apart[:1], far_apart]), kind([1, 2, 3], far_apart), atol=0, **BLEND
    ).passed
    assert judge(kind([0, 2], far_apart[:2]), kind([0], far_apart[:1]), atol=0, **BLEND).passed


@both_kinds
@pytest.mark.parametrize("row", [1, 2])
def test_a_blend_with_a_masked_value_is_masked(kind, row):
    values = np.ma.array(np.c_[[0.0, 1, 3, 4]], mask=np.c_[np.arange(4) == row])
    found = faults(kind([0, 1, 3, 4], values), kind([0, 2, 4], np.c_[[0.0, 2, 4]]), **BLEND)
    assert found[0][0] == "wrong_mask" and 1 in found[0][2]


@pytest.mark.parametrize(("time", "failed"), [(-1, ()), (0, (0, 1, 2)), (0.5, (1, 2)), (1.5, (2,)), (2, (2,)), (3, ())])
def test_a_nan_spoils_a_history_from_its_time_on(time, failed):
    times = np.array([-2, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 1.75, 2, 3])
    found = faults(table(times, np.where(times == time, NAN, times)), ramp([0, 1, 2]), **BLEND)
    assert [(outcome, frames) for outcome, _, frames in found] == [("non_finite", failed)] * bool(failed)
    assert all(f"time {time}" in message for _, message, _ in found)


def test_a_nan_in_a_watched_column_counts_between_the_references_times():
    values = np.c_[[0.0, 1, NAN, 3, 4], np.zeros(5)]
    found = judge(table(range(5), values), table([0, 4], values[::4]), *FIRST_COLUMN)
    assert found.outcome == "non_finite"


def test_rows_that_a_history_does_not_reach_fail_once():
    ours = ramp(range(5))
    assert faults(table([0, 2], [0.0, 2], "cut"), ours, **BLEND) == [("unreadable", "cut", (3, 4))]
    assert judge(ramp([0, 2]), ours, {"match": "*", "skip": True}, frames=[0, 2], **BLEND).passed
    late = table([1, 2, 3, 3.5, 3.75, 4], [1.0, 2, 3, NAN, 3.75, 4])
    assert faults(late, ours, **BLEND)[0][2] == (0, 4)


def test_frames_are_read_up_to_the_references_last_time():
    ours = frames([0, 1, 2], np.c_[[0.0, 1, 2]])
    assert judge(frames([0, 0, 2, 3], np.c_[[0.0, 0, 2, NAN]]), ours, **BLEND).passed
    assert "do not increase" in judge(frames([0, 1, 0.5], np.c_[[0.0, 1, 2]]), ours, **BLEND).cause
    assert judge(frames([0], [[0.0]]), frames([0], [[0.0]]), **BLEND).passed


ORDER = {"check": "order", "atol": 0.5}


def test_two_errors_give_an_order():
    ours = {"n": [1.0, 2], "e": [8.0, 1]}
    assert figures(ours, ours, resolution="n", expected=3, **ORDER)["the order"] == (3, 3, 0.5)


def test_the_last_of_several_errors_bounds_the_finest_solution():
    def solutions(shift):
        return {f"u{n}": np.full((n, 3), 64 / n**2 + shift) for n in (1, 2, 4, 8)}

    found = figures(solutions(7), solutions(0), **ORDER)
    assert (found["the order"], found["the distance from the finest reference"]) == ((2, 2, 0.5), (7, 0, 6))


def test_two_nodes_can_be_refined():
    ours = {f"u{n}": np.full(n, level) for n, level in ((2, 5.0), (3, 1.0), (5, 0.0))}
    assert figures(ours, ours, **ORDER)["the order"] == (2, 2, 0.5)


@pytest.mark.parametrize("shapes", [[(1, 1), (2, 4), (4, 8)], [(2, 3), (4, 4), (8, 4)], [(2,), (4, 1), (8, 1)]])
def test_all_axes_are_refined_by_one_factor_or_not_at_all(shapes):
    ours = {f"u{n}": np.full(shape, 4.0**-n) for n, shape in enumerate(shapes)}
    assert "by one whole factor" in problem(ours, **ORDER)


def test_an_error_that_overflows_has_no_order():
    ours = {f"u{n}": np.full(n, level) for n, level in ((1, 5.0), (2, 1.0), (4, 0.0))}
    assert "no order" in judge(ours | {"u1": [1.7e308], "u2": [-8e307] * 2}, ours, **ORDER).cause


def test_a_solution_must_be_a_plain_grid():
    refined = field(np.ones(3))
    refined.shape, refined.layout = (2,), Layout((2,), [[0], [2]], [[1], [2]], [0, 1], [True])
    for first in (refined, np.ones(0)):
        assert "empty, or has masked" in problem(once(a=first, b=np.ones(4), c=np.ones(8)), **ORDER)
