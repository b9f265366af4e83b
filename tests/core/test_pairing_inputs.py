"""The options and guards with which each side is opened, and the shapes that pair."""

from dataclasses import replace

import numpy as np
import pytest
from core.building import field, once, refusal, rubric, run

import sciverify as sv
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import compare_runs
from sciverify.data.access import LEADS_OUT
from sciverify.data.findings import Outcome
from sciverify.data.special import Words
from sciverify.data.views import Growing
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import parse_rubric

GRID = np.arange(6.0).reshape(2, 3)


def confined(sides):
    ours = open_reference(sides[1], Rubric())
    return open_candidate(sides[0], ours, Rubric(), confined_to=str(sides[0])), ours


def test_a_link_out_of_a_confined_candidate_is_not_listed(sides):
    np.save(sides[1] / "u.npy", GRID)
    (sides[0] / "u.npy").symlink_to(sides[1] / "u.npy")
    assert confined(sides)[0].skipped == {"u.npy": LEADS_OUT}


def test_a_file_that_becomes_a_link_after_the_listing_is_not_followed(sides):
    for side in sides:
        np.save(side / "u.npy", GRID)
    runs = confined(sides)
    (sides[0] / "u.npy").unlink()
    (sides[0] / "u.npy").symlink_to(sides[1] / "u.npy")
    assert LEADS_OUT in compare_runs(*runs, Rubric()).cause


def test_a_candidate_is_read_in_the_format_of_the_reference(sides):
    (sides[0] / "u.txt").write_text("no table")
    (sides[1] / "u.txt").write_text("1 2\n3 4\n")
    assert confined(sides)[0]["u.txt"].format == "table"


def test_a_format_that_is_asked_for_serves_both_sides(sides):
    for side in sides:
        np.save(side / "u.npy", GRID)
        (side / "v.txt").write_text("1 2\n3 4\n")
    ours = open_reference(sides[1], Rubric(), "npy")
    assert [*ours.series] == [*open_candidate(sides[0], ours, Rubric(), "npy").series] == ["u.npy"]


def test_each_file_may_cost_only_what_its_own_model_justifies(sides):
    for side in sides:
        np.save(side / "large.npy", np.zeros(1 << 14))
        np.save(side / "small.npy", GRID)
    theirs, ours = confined(sides)
    assert theirs.paths["small.npy"].share.models == [ours.paths["small.npy"]]


@pytest.mark.parametrize(("shape", "passed"), [((3, 3), True), ((3, 4), False), ((3, 3, 1), False), ((1, 3), False)])
def test_a_growing_field_may_be_longer_and_nothing_else(shape, passed):
    ours = field(np.ones((2, 3)))
    found = sv.compare(once(u=np.ones(shape)), once(u=replace(ours, source=Growing(ours.source))))
    assert found.outcome is (Outcome.PASSED if passed else Outcome.WRONG_SHAPE)


def test_a_mask_is_transposed_with_its_values():
    grid = np.ma.masked_equal(GRID, 1)
    ours = once(u=field(grid, axes=("y", "x")))
    assert sv.compare(once(u=field(grid.T.copy(), axes=("x", "y"))), ours).passed
    misplaced = np.ma.array(GRID.T.copy(), mask=grid.mask.reshape(3, 2))
    assert sv.compare(once(u=field(misplaced, axes=("x", "y"))), ours).outcome is Outcome.WRONG_MASK


def test_row_keys_hold_when_the_other_axes_are_transposed():
    cube = np.arange(12.0).reshape(2, 2, 3)
    ours = once(u=field(cube, axes=("t", "y", "x"), rows=np.array([1, 2])))
    turned = cube.transpose(0, 2, 1).copy()
    assert sv.compare(once(u=field(turned, axes=("t", "x", "y"), rows=np.array([1, 2]))), ours).passed
    assert not sv.compare(once(u=field(turned, axes=("t", "x", "y"), rows=np.array([2, 3]))), ours).passed


def test_rows_of_several_words_pair_by_key():
    def words(rows, text):
        return once(u=Words.lazy((len(rows), 2), text.split, rows=np.array(rows)))

    ours = words([1, 2], "a b c d")
    assert sv.compare(words([0, 1, 2], "x y a b c d"), ours).passed
    assert [one.frames for one in sv.compare(words([0, 1, 2], "x y a b c z"), ours).failures] == [(2,)]


def test_words_without_rows_fail_as_a_whole():
    theirs, ours = (once(u=Words.lazy((2,), text.split)) for text in ("a x", "a b"))
    assert [(one.outcome, one.frames) for one in sv.compare(theirs, ours).failures] == [("wrong_label", (None,))]


def test_a_rule_for_other_frames_does_not_hide_the_rules_before_it():
    terms = rubric({"match": "u", "atol": 0}, {"match": "u", "frames": [1, 1], "atol": 9}, tolerance={"atol": 9})
    theirs, ours = (run({0: {"u": [value]}, 1: {"u": [value]}}) for value in (2.0, 1.0))
    assert sv.compare(theirs, ours, rubric=terms).failures[0].frames == (0,)


@pytest.mark.parametrize("part", [{"index": {"i": [0, 0]}}, {"region": {"x": [0, 1]}}])
def test_skipping_part_of_every_field_leaves_the_rest_compared(part):
    ours = once(u=field([1.0, 2.0], axes=("i",), coordinates=lambda: {"x": field([0.5, 1.5], axes=("i",))}))
    terms = rubric({"match": "*", "skip": True} | part)
    assert sv.compare(once(u=[9.0, 2.0]), ours, rubric=terms).passed
    assert not sv.compare(once(u=[1.0, 9.0]), ours, rubric=terms).passed


def test_only_patterns_that_a_later_skip_overrules_may_match_nothing():
    runs = [run({0: {"u": [1.0]}}, {0: {"u": [1.0]}}) for _ in range(2)]
    for one in runs:
        one.series["kept"] = replace(one["out"], name="kept")
    skip, absent = {"match": "out", "skip": True}, {"match": "out/v", "skip": True, "frames": [5, 5]}
    assert sv.compare(*runs, rubric=rubric(absent, skip)).passed
    assert "rule 2" in refusal(sv.compare, *runs, rubric=rubric(skip, absent))
    assert "rule 1" in refusal(sv.compare, *runs, rubric=rubric(absent | {"match": "kept/v"}, skip))


def test_nan_in_a_reference_is_not_allowed_by_default():
    assert "NaN" in refusal(compare_runs, once(u=[np.nan]), once(u=[np.nan]), Rubric(), strict=True)


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        (None, ""),
        ({"other": "x"}, ""),
        ({"the calendar": "noleap"}, ""),
        ({"the calendar": "julian"}, "out/u: the calendar is 'julian'; the reference has 'noleap'"),
    ],
)
def test_labels_that_both_sides_state_must_agree(theirs, cause):
    sides = [once(u=field([1.0], labels=labels)) for labels in (theirs, {"the calendar": "noleap"})]
    assert sv.compare(*sides).cause == cause


def test_the_format_decides_whether_values_are_samples(sides):
    for side, shots in zip(sides, ("01\n10\n", "10\n01\n"), strict=True):
        (side / "shots.01").write_text(shots * 200)
    assert [(one.passed, one.check) for one in sv.compare(*sides).findings] == [(True, "shots")]


def test_a_candidate_of_another_name_is_read_in_the_format_that_is_asked_for(sides):
    np.save(sides[1] / "u.npy", GRID)
    np.savetxt(sides[0] / "u.txt", GRID)
    ours = open_reference(sides[1] / "u.npy", Rubric())
    assert open_candidate(sides[0] / "u.txt", ours, Rubric(), "log")["u.txt"].format == "log"


def test_a_rule_can_allow_nan_in_a_reference():
    terms = parse_rubric(rubric({"match": "u", "allow_nan": True}))
    assert compare_runs(once(u=[np.nan]), once(u=[np.nan]), terms, strict=True).passed
