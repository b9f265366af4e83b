"""The search for a sign, and for the rows that belong together."""

import math
from dataclasses import replace

import numpy as np
import pytest
from checks.judging import faults, frames, judge, problem, table
from core.building import field, once, words

from sciverify.comparators.checks import row_order
from sciverify.data.field import Printed
from sciverify.data.layout import Layout
from sciverify.data.special import Words

ANY_ORDER = {"check": "unordered"}


@pytest.fixture
def sorting_alone(monkeypatch):
    monkeypatch.delattr(row_order, "_rematched")


def test_tables_of_other_lengths_are_paired_and_fail_apart():
    ours = {"a": [1.0, 2], "b": [1.0, 2, 3]}
    assert judge({"a": [2.0, 1], "b": [3.0, 1, 2]}, ours, **ANY_ORDER).passed
    found = judge({"b": [3.0, 1, 9]}, ours, **ANY_ORDER)
    assert {one.field: one.outcome for one in found.failures} == {"a": "missing", "b": "out_of_bound"}


def test_a_table_needs_plain_rows():
    for wrong in (np.zeros(0), replace(field([1.0]), shape=(2,), layout=Layout((2,), [[0]], [[1]]))):
        assert problem(once(u=wrong), **ANY_ORDER) == "it has no rows"
    assert judge(table([1, 0, 2], [6.0, 5, 7]), table([0, 1], [5.0, 6]), **ANY_ORDER).outcome == "wrong_shape"


def test_words_are_paired_exactly_under_any_tolerance():
    ours, rule = once(u=words("a", "b", rows=np.array([3, 4]))), ANY_ORDER | {"atol": 9}
    assert judge(once(u=words("b", "a")), ours, **rule).passed
    for theirs in (words("a", "c"), words("a", "a")):
        assert [one[::2] for one in faults(once(u=theirs), ours, **rule)] == [("out_of_bound", (4,))]
    assert faults(once(u=[0, 1]), ours, **rule)[0][0] == "wrong_label"
    assert faults(ours, once(u=[0, 1]), **rule)[0][0] == "wrong_label"


def test_words_that_cannot_be_read_fail():
    broken = Words.lazy((1,), lambda: [int("seven")])
    ((outcome, message, _),) = faults(once(u=broken), once(u=words("a")), **ANY_ORDER)
    assert (outcome, "seven" in message) == ("unreadable", True)


@pytest.mark.parametrize("first", [0, 2**60])
def test_what_lies_under_a_mask_has_no_say_in_the_pairing(first):
    ours = {"a": np.ma.array(first + np.array([1, 9, 3]), mask=[0, 1, 1]), "b": [1.0, 2, 3]}
    theirs = {"a": np.ma.array(first + np.array([8, 1, 2]), mask=[1, 0, 1]), "b": [3.0, 1, 2]}
    assert judge(theirs, ours, **ANY_ORDER).passed


def test_large_integers_are_paired_with_the_nearest():
    ids = 2**60 + np.array([1, 5, 9])
    assert judge(ids[::-1] + np.array([-1, 1, 1]), ids, atol=1, **ANY_ORDER).passed
    assert judge(ids[:2][::-1] - 1, ids[:2], atol=1, **ANY_ORDER).passed
    ours = 2**60 + np.array([[0, 0], [2**13, 2**20]])
    theirs = ours + np.array([[2**13, 0], [-(2**13), 0]])
    assert judge(theirs[::-1], ours, atol=2**14, **ANY_ORDER).passed


@pytest.mark.parametrize("odd", [math.inf, -math.inf, math.nan])
def test_a_value_that_is_not_finite_costs_only_its_row(odd):
    (finding,) = judge([3.0, odd, 1, 2], [1.0, 2, 3, 4], **ANY_ORDER).findings
    assert (finding.passed, finding.cells_over) == (False, 1)


@pytest.mark.parametrize(
    ("first", "terms"),
    [
        (field([1.0, 1 + 1e-6, 1 + 2e-6]), {"atol": 1.1e-6}),
        (field([1.0, 1 + 1e-5, 1 + 2e-5], printed=Printed(6)), {"rounding": 1}),
        (field([1.0, 1 + 4e-5, 1 + 8e-5], printed=Printed(6)), {"rounding": 4}),
    ],
)
def test_round_off_in_one_column_does_not_overrule_the_next(sorting_alone, first, terms):
    swapped = field(first.stored()[[1, 0, 2]])
    assert judge(once(a=swapped, b=[5.0, 6, 7]), once(a=first, b=[5.0, 6, 7]), **ANY_ORDER, **terms).passed


def test_sorting_pairs_rows_whose_groups_lie_apart(sorting_alone):
    ours = np.array([[100, 2], [100, 1], [101, 1], [102, 0], [102.1, 0], [102.2, 0]])
    theirs = ours + np.outer([-0.1, 0.1, -0.1, 0, 0, 0], [1, 0])
    assert judge(theirs[[4, 2, 5, 0, 3, 1]], ours, atol=0.11, **ANY_ORDER).passed
    assert judge([2, 0], [1, 3], atol=1, **ANY_ORDER).passed
    assert judge([[2, 1], [1, 2]], [[1, 2], [2, 1]], ulps=4, **ANY_ORDER).passed


def test_rows_on_their_bounds_are_paired_among_sixteen_neighbours():
    # Their first row fits only our first, whose furthest neighbour it is.
    ours = np.array([[0.0, 0]] + [[0, 0.5]] * 15)
    theirs = np.array([[1.0, -1]] + [[n / 32, 0.5] for n in range(15)])
    for scale in (1, 1e-12):
        assert judge(theirs * scale, ours * scale, atol=scale, **ANY_ORDER).passed


def test_rows_that_fit_stay_paired_in_a_crowd():
    ours = np.zeros((40, 1))
    assert judge(np.r_[ours[1:], [[5]]], ours, atol=1, **ANY_ORDER).findings[0].cells_over == 1


@pytest.mark.parametrize("each", ["frame", "field", "row"])
@pytest.mark.parametrize("hidden", [1e300, math.nan])
def test_what_lies_under_a_mask_has_no_say_in_the_sign(each, hidden):
    ours = np.ma.array([[1e-30, hidden]], mask=[[0, 1]])
    assert judge(np.ma.array([[-1e-30, hidden]], mask=[[0, 1]]), ours, check="sign", each=each).passed
    assert not judge(np.ma.array([[-1e-30, hidden]], mask=[[1, 1]]), ours, check="sign", each=each).passed


def test_a_masked_value_does_not_make_its_field_the_larger():
    ours = {"a": np.ma.masked_equal([1.0, 99], 99), "b": [2.0]}
    assert [one.field for one in judge(ours | {"b": [-2.0]}, ours, check="sign").failures] == ["a"]


def test_with_nothing_to_choose_by_the_sign_stays():
    assert judge([1.0, -1], [1.0, 1], check="sign").findings[0].worst.index == {"axis0": 1}


def test_a_mask_in_either_frame_masks_their_blend():
    def gaps(*masks):
        return [np.ma.array(np.ones(3), mask=mask) for mask in masks]

    early, late = [1, 0, 0], [0, 1, 0]
    theirs, ours = frames([0, 2], gaps(early, late)), frames([1], gaps([1, 1, 0]))
    assert judge(theirs, ours, {"match": "time", "skip": True}, check="interpolate").passed


def test_the_ends_are_extended_by_half_a_step_at_most():
    def passes(first, last):
        theirs, ours = (table(times, np.array(times) * 2.0) for times in ([first, 3, 7, last], range(11)))
        return judge(theirs, ours, check="interpolate", atol=1e-9).passed

    assert [passes(*ends) for ends in ((0.5, 9.5), (0.51, 9.5), (0.5, 9.49))] == [True, False, False]


def test_one_row_stands_for_a_time_near_its_own():
    assert judge(table([10.5], [3.0]), table([10], [3.0]), check="interpolate").passed
    assert judge(table([0, 0, 1], [9.0, 3, 4]), table([0, 1], [3.0, 4]), check="interpolate").passed
    assert judge(table([0.05, 1], [3.0, 3]), table([0, 1], [3.0, 3]), check="interpolate").passed


def test_a_fault_past_the_last_good_frame_costs_the_last_frame_alone():
    ours, theirs = (
        frames(times, np.c_[values])
        for times, values in (([0, 10, 20], [0.0, 10, 20]), ([0, 19, 20], [0, 19, math.nan]))
    )
    assert [one[::2] for one in faults(theirs, ours, check="interpolate")] == [("non_finite", (2,))]
