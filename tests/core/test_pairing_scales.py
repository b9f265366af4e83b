"""What may widen a bound, and what may not: groups, hints, signs, masks and dates."""

import math

import numpy as np
import pytest
from core.building import field, history, once, rubric, run, sole

import sciverify as sv
from sciverify.data.findings import Outcome

SCALED = rubric(tolerance={"stol": 0.125, "scale": "auto"})


def failing(candidate, reference, terms=SCALED):
    return [finding.field for finding in sv.compare(candidate, reference, rubric=terms).failures]


def test_only_fields_of_one_group_share_a_scale():
    small, large = np.array([-1.0, 1.0]), np.array([-8.0, 8.0])
    ours = once(a=field(large, group="v"), b=field(small, group="v"), c=field(small, group="w"), d=large, e=small)
    assert failing(once(a=large, b=small + 1, c=small + 1, d=large, e=small + 1), ours) == ["c", "e"]


@pytest.mark.parametrize(("hint", "failed"), [(8.0, []), (7.0, ["u"]), (math.inf, ["u"]), (math.nan, ["u"])])
def test_only_a_finite_hint_is_a_scale(hint, failed):
    assert failing(once(u=[2.0]), once(u=field([1.0], scale_hint=hint))) == failed


def test_a_hint_that_is_not_finite_gives_no_allowance_at_all():
    assert failing(once(u=[1.0625]), once(u=field([1.0], scale_hint=math.inf))) == ["u"]


@pytest.mark.parametrize(("later", "failed"), [(-8.0, []), (8.0, ["u"])])
def test_signs_add_up_over_the_frames(later, failed):
    assert failing(run({0: {"u": [2.0]}, 1: {"u": [later]}}), run({0: {"u": [1.0]}, 1: {"u": [later]}})) == failed


def test_special_cells_are_counted_over_all_frames():
    ours = run({key: {"u": [1.0], "v": [1.0]} for key in range(2)})
    theirs = run({key: {"u": [math.nan], "v": np.ma.masked_all(1)} for key in range(2)})
    u, v = sv.compare(theirs, ours).findings
    assert (u.cells_non_finite, v.message) == (2, "2 cells are masked on one side only")


@pytest.mark.parametrize("value", [0.0, 0.25, 7.0])
@pytest.mark.parametrize("side", [0, 1])
def test_a_mask_on_one_side_fails_whatever_lies_under_it(value, side):
    sides = [np.ma.array([value, value], mask=[False, number == side]) for number in range(2)]
    assert sole(*sides).outcome is Outcome.WRONG_MASK


def test_a_mask_is_not_a_nan():
    assert not sole(np.ma.array([1.0, 2.0], mask=[False, True]), [1.0, math.nan]).passed
    assert not sole([1.0, math.nan], np.ma.array([1.0, 2.0], mask=[False, True])).passed


@pytest.mark.parametrize("tolerance", [{"rtol": 0.5}, {"stol": 0.5}])
def test_dates_get_no_share_of_their_size(tolerance):
    theirs, ours = (field(np.array([ticks]), units="datetime64[ns]") for ticks in (101, 100))
    assert not sole(theirs, ours, **tolerance).passed
    assert sole(theirs, ours, atol=1, **tolerance).passed


def test_booleans_get_no_tolerance():
    assert not sole(np.array([True]), np.array([False]), atol=2).passed


def test_unsigned_zero_beside_a_huge_integer():
    ours = np.array([0, 2**63], np.uint64)
    assert sole(ours + np.uint64(1), ours, atol=1).passed
    assert sole(ours + np.uint64(1), ours).cells_over == 2


def test_a_lost_row_is_not_compared_with_its_neighbour():
    found = sv.compare(once(u=history([1, 3], [1, 3])), once(u=history([1, 2, 3], [1, 2, 3])))
    assert [(one.outcome, one.frames, one.cells) for one in found.findings] == [("passed", (), 2), ("missing", (2,), 0)]


def test_rows_that_a_rule_skips_may_be_lost():
    terms = rubric({"match": "u", "frames": [2, 2], "skip": True})
    assert sv.compare(once(u=history([1, 3], [1, 3])), once(u=history([1, 2, 3], [1, 2, 3])), rubric=terms).passed
