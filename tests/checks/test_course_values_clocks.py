"""Which fields are times, and when times and grids are left to a check."""

import numpy as np
import pytest
from checks.judging import faults, frames, judge, problem, ramp, table
from core.building import field, frame, history, once, refusal, rubric, run

from sciverify.comparators.checks.dating import Dating
from sciverify.comparators.pairing import compare_runs
from sciverify.comparators.zones import Place
from sciverify.data.field import Role
from sciverify.tolerances.rubric_file import parse_rubric

MEAN = {"match": "u", "check": "reduce", "statistic": "mean", "atol": 100}
LINE, PLANE = [0.0, 1, 2], np.ones((3, 2))
CLOCK, MOMENT = history(range(3), LINE, role=Role.TIME), field(1.0, role=Role.TIME)


@pytest.mark.parametrize(
    ("key", "fields", "rule", "names", "clock"),
    [
        (None, {"u": LINE, "v": LINE}, MEAN, "u", None),
        (None, {"u": PLANE, "t": LINE, "x": [1.0]}, MEAN, "ut", "t"),
        (None, {"u": LINE, "t": LINE, "s": CLOCK}, MEAN, "uts", "s"),
        (None, {"u": LINE, "s": MOMENT}, MEAN, "", None),
        (0, {"u": LINE, "t": LINE}, MEAN, "", None),
        (None, {"u": LINE}, MEAN | {"weights": "w"}, "", None),
        (None, {"u": PLANE}, MEAN | {"weights": "w"}, "u", None),
        (None, {"u": history(range(3), LINE)}, MEAN | {"weights": "w"}, "u", None),
        (None, {"u": LINE, "t": 1.0}, MEAN, "", "t"),
        (0, {"u": LINE, "t": [1.0]}, MEAN, "", "t"),
        (None, {"u": [1.0], "t": [1.0]}, MEAN, "ut", "t"),
        (None, {"u": LINE, "t": 1.0}, {"match": "u", "times": [0, 1]}, "", "t"),
        (None, {"u": LINE, "t": 1.0}, {"match": "u", "check": "sign"}, "", None),
        (None, {"u": LINE, "t": 1.0}, {"match": "u"}, "", None),
        (None, {"u": LINE, "t": 1.0}, MEAN | {"match": "t"}, "", None),
        (None, {"u": LINE, "t": 1.0}, MEAN | {"match": "u*"}, "", "t"),
        (None, {"u": LINE, "t": 1.0, "age": 2.0}, MEAN | {"time": "age"}, "", "age"),
    ],
)
def test_which_fields_have_rows_and_which_dates_them(key, fields, rule, names, clock):
    dating = Dating.of(Place("out", (), key, frame(fields)), parse_rubric(rubric(rule)).rules)
    assert dating == Dating(tuple(names), (clock,) if clock else ())


def test_a_named_time_displaces_the_readers():
    fields = {"t": history([2, 4, 6], LINE, role=Role.TIME), "s": LINE, "x": field(LINE, role=Role.GRID), "u": LINE}
    dated = Dating(tuple(fields), ("s",)).frame(frame(fields)).fields
    assert [one.role for one in dated.values()] == ["value", "time", "grid", "value"]
    assert [dated[name].rows.tolist() for name in "tu"] == [[2, 4, 6], [0, 1, 2]]


def test_a_snapshot_is_dated_by_its_one_number():
    ours = {"t": 10.0, "u": LINE}
    assert [judge(ours | {"t": time}, ours, **MEAN).outcome for time in (10.9, 11.1)] == ["passed", "wrong_time"]
    assert judge({"u": LINE}, ours, **MEAN).outcome == "missing"


def test_two_rules_on_one_field_both_count():
    ours, rules = ramp(LINE), [MEAN | {"statistic": "max", "atol": 0.5}, MEAN | {"statistic": "min", "atol": 0.5}]
    for values, passed in (([0.0, 1, 3], [False, True]), ([-1.0, 1, 2], [True, False])):
        assert sorted(one.passed for one in judge(table(LINE, values), ours, *rules).findings) == sorted(passed)


def test_one_fields_fault_does_not_drop_the_findings_of_others():
    found = judge({"v": 2.0}, {"v": 1.0, "u": LINE}, MEAN)
    assert {one.field: one.outcome for one in found.findings} == {"v": "out_of_bound", "u": "missing"}


def test_a_rule_that_names_a_time_or_a_grid_holds_it_under_any_check():
    def snapshot(time=1.0, place=0.0):
        fields = {"t": field(time, role=Role.TIME), "x": field([place], role=Role.GRID)}
        return run({0: fields | {"u": np.arange(100.0)}})

    samples = {"match": "u", "check": "distribution", "effect": 0.1}
    for name, moved, outcome in (("t", snapshot(time=1.05), "wrong_time"), ("x", snapshot(place=0.05), "wrong_grid")):
        assert judge(moved, snapshot(), samples).passed
        assert judge(moved, snapshot(), samples, {"match": name, "atol": 0.01}).outcome == outcome


@pytest.mark.parametrize("other", [{"match": "v"}, {"match": "v", "check": "sign"}])
def test_a_time_is_held_if_one_field_needs_it(other):
    ours, theirs = (frames([time], [LINE], v=field(1.0)) for time in (1, 1.05))
    assert judge(theirs, ours, MEAN, other).outcome == "wrong_time"
    assert judge(theirs, ours, MEAN, other | MEAN | {"match": "v"}).passed


def test_only_the_rows_that_are_held_pointwise_keep_their_times():
    def late(row):
        return table(np.arange(4.0) + 0.1 * (np.arange(4) == row), np.arange(4.0))

    ours, rule = ramp(range(4)), MEAN | {"frames": [2, 3]}
    assert [judge(late(row), ours, rule).passed for row in range(4)] == [False, False, True, True]
    assert not judge(late(3), ours, rule, {"match": "t", "atol": 0.01}).passed
    assert not judge(late(3), ours, MEAN | {"match": "u", "check": "reduce"}, {"match": "t"}).passed


def test_a_field_without_rows_does_not_hold_a_historys_times():
    ours, theirs = ({"t": np.add(LINE, lag), "u": LINE, "v": 1.0} for lag in (0, 0.1))
    assert judge(theirs, ours, MEAN).passed


def test_a_failure_before_the_horizon_costs_the_frames_after_it():
    ours, theirs = (frames(range(4), [[0.0], [second], [2.0], [3.0]]) for second in (1.0, 1.5))
    assert [failed for *_, failed in faults(theirs, ours, check="horizon", until=1)] == [(1, 2, 3)]


def test_a_reference_without_rows_is_an_error():
    assert problem(ramp([]), **MEAN) == "the reference has no rows"


def test_grading_needs_one_test_under_a_rule_that_can_reject():
    def grade(**errors):
        counts = {f"{task}/shots": 1000 for task in errors} | {f"{task}/errors": n for task, n in errors.items()}
        return compare_runs(*[once(**counts)] * 2, parse_rubric(rubric(rule)), strict=True)

    rule = {"match": "*", "check": "error_rate"}
    assert [len(grade(**errors).notes) for errors in ({"a": 300}, {"a": 3, "b": 300})] == [0, 1]
    assert "a/errors: 3 errors are too few" in refusal(grade, a=3)


def test_the_notes_of_all_rules_are_kept():
    ours = {"a/shots": 1000, "a/errors": 3, "b/shots": 1000, "b/errors": 3}
    assert len(judge(ours, ours, *({"match": f"{task}/*", "check": "error_rate"} for task in "ab")).notes) == 2


def particles(order, name="x", axes=("n",), moved=True, **more):
    places = np.array([10.0, 20, 30])[order if moved else slice(None)]
    label = field(places, role=Role.GRID, axes=axes)
    return once(first=1.0, **{name: label}, u=field(PLANE * np.c_[LINE][order], axes=("n", "k")), **more)


@pytest.mark.parametrize(
    ("name", "axes", "moves"),
    [("x", ("n",), True), ("n", ("n",), False), ("a/b/n", ("n",), False), ("x", ("m",), False), ("x", (), False)],
)
def test_the_coordinates_of_unordered_rows_move_with_them(name, axes, moves):
    ours = particles([0, 1, 2], name, axes)
    for moved in (False, True):
        found = judge(particles([2, 0, 1], name, axes, moved), ours, match="u", check="unordered")
        assert found.passed == (moved == moves)
        assert {one.check for one in found.findings if one.field == name} == {"unordered" if moves else ""}


def test_a_coordinate_of_several_axes_moves_by_its_first():
    def placed(order):
        return once(x=field(PLANE * np.c_[LINE][order], role=Role.GRID, axes=("n", "k")), u=field(order, axes=("n",)))

    assert judge(placed([2, 0, 1]), placed([0, 1, 2]), check="unordered").passed


def test_a_coordinate_that_also_places_fixed_rows_must_stay():
    fixed = {"v": field(LINE, axes=("n",))}
    rule = {"match": "u", "check": "unordered"}
    assert not judge(particles([2, 0, 1], **fixed), particles([0, 1, 2], **fixed), rule).passed
    part = {"match": "x", "index": {"n": 0}, "atol": 100}
    assert not judge(particles([2, 0, 1]), particles([0, 1, 2]), rule, part).passed


def test_a_coordinate_moves_with_each_table_that_it_labels():
    rules = [{"match": name, "check": "unordered"} for name in "uv"]
    ours = particles([0, 1, 2], v=field(LINE, axes=("n",)))
    for values, passed in (([2.0, 0, 1], True), (LINE, False)):
        assert judge(particles([2, 0, 1], v=field(values, axes=("n",))), ours, *rules).passed == passed
    assert not judge(particles([2, 0, 1], moved=False, v=field(LINE, axes=("n",))), ours, *rules).passed


def test_a_coordinate_with_a_check_of_its_own_keeps_it():
    rules = {"match": "u", "check": "unordered"}, {"match": "x", "check": "sign"}
    assert [judge(particles([2, 0, 1], moved=moved), particles([0, 1, 2]), *rules).passed for moved in (0, 1)] == [1, 0]


def test_the_times_of_unordered_rows_move_with_them():
    ours = table([0, 1, 2], [5.0, 6, 7])
    assert judge(table([2, 0, 1], [7.0, 5, 6]), ours, check="unordered").passed
    assert not judge(table([0, 1, 2], [7.0, 5, 6]), ours, check="unordered").passed
    theirs, ours = (once(t=CLOCK, u=values) for values in ([7.0, 5, 6], [5.0, 6, 7]))
    assert judge(theirs, ours, check="unordered").passed
