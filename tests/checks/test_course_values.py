"""Every figure of the checks that follow a course through time or rearrange cells, worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from checks.judging import faults, figures, frames, judge, measured, problem, ramp, table
from core.building import field, frame, history, once, refusal, run

from sciverify.comparators.checks import volumes as volumes_module
from sciverify.comparators.checks.tracer import noise_of
from sciverify.comparators.checks.volumes import volumes
from sciverify.data.field import Printed, Role
from sciverify.data.layout import Layout
from sciverify.testing.writers import write_mds

NAN = math.nan
FROZEN = "it has stopped changing, or nearly, though the reference goes on"
MEAN = {"check": "reduce", "statistic": "mean", "atol": 100}
CELLS = np.arange(8.0)


def test_drift_is_measured_from_the_first_total():
    ours = frames(range(4), [[-1.0 - n, 5.0 + n] for n in range(4)])
    rule = {"check": "drift", "atol": 0.25, "rtol": 0.125, "stol": 0.5}
    theirs = frames(range(4), [[-1.0, 6], [-2.0, 10.75], [-3.0, 4], [-4.0, 9]])
    assert figures(theirs, ours, **rule) == {"the first total": (5, 4, 3.75), "the drift of the total": (4, 0, 3.75)}
    (finding,) = judge(theirs, ours, **rule).findings
    assert (finding.cells, finding.frames, finding.time, finding.error_over_bound) == (8, (2, 3), 2, 4 / 3.75)
    assert finding.message == "the drift of the total is 4, against 0: further than the bound of 3.75"
    assert faults(frames(range(4), [[n, 8.0 - n] for n in range(4)]), ours, **rule)[0][2] == (0, 1, 2, 3)
    assert judge(frames(range(4), [[n, 7.75 - n] for n in range(4)]), ours, **rule).passed
    assert problem(theirs, check="drift", atol=1) == "the reference itself drifts by 4, over the bound"
    assert judge(theirs, theirs, check="drift", atol=4).passed
    assert problem(frames([0], [[1.0]]), **rule) == "drift needs two frames or more"
    turning = frames([0, 1], [[3.0, 4], [0.0, -5]])
    assert figures(turning, turning, squared=True, **rule)["the first total"] == (25, 25, 15.875)
    assert judge(table([0, 1], [1.0, 1]), table([0, 1], [1.0, 1.5]), **rule).passed


@pytest.mark.parametrize("kind", [frames, lambda times, values: table(times, np.array(values))])
def test_reductions_weigh_each_frame_by_its_step(kind):
    values = np.array([[1.0, 3], [2, 6], [-4, 0], [9, 9]])
    rule = {"check": "reduce", "statistic": ["final", "mean", "min", "max", "std"], "rtol": 2, "window": [0, 3]}
    weights = np.array([[1, 1], [1.5, 1.5], [2, 2]])
    mean = np.average(values[:3], weights=weights)
    spread = math.sqrt(np.average((values[:3] - mean) ** 2, weights=weights))
    expected = {"the final value": -2, "the mean": mean, "the minimum": -4, "the maximum": 6, "the spread": spread}
    found = figures(kind([0, 1, 3, 4], 2 * values), kind([0, 1, 3, 4], values), **rule)
    assert found == {name: (2 * value, value, 2 * abs(value)) for name, value in expected.items()}
    message = "in the reference, 0 frames lie in the window, and this check needs 1"
    assert problem(kind([4, 5, 6, 7], values), **rule) == message
    assert problem(kind([0, 2, 1, 3], values), **rule) == "in the reference, the times do not increase"
    assert problem(kind([0, 1, 2, NAN], values), **rule) == "some of the reference's times are missing, NaN or infinite"
    assert (
        problem(kind(range(4), values * 1e200), **rule)
        == "the reference's values are too large to add up their squares"
    )


def test_components_are_judged_apart_and_weights_come_from_the_reference():
    def vectors(values):
        return run({0: {"u": field(np.array(values), axes=("i", "component")), "w": [[3.0], [1]]}})

    ours, theirs = vectors([[1.0, 2, 3], [5, 6, 7]]), vectors([[1.0, 2, 3], [9, 6, 11]])
    rule = MEAN | {"match": "u", "index": {"component": [1, 2]}}
    assert figures(theirs, ours, **rule) == {
        "the mean of component 1": (4, 4, 100),
        "the mean of component 2": (7, 5, 100),
    }
    assert figures(theirs, ours, weights=["w", "w"], **rule)["the mean of component 2"] == (3.8, 3.4, 100)
    assert problem(ours, weights="x", **rule) == "weights='x' must name a field of the reference with no negative value"
    odd = run({0: {"u": [1.0, 2], "w": [1.0, 1, 1], "minus": [1.0, -0.5], "none": [0.0, 0]}})
    rule = MEAN | {"match": "u"}
    assert problem(odd, weights="w", **rule) == "the weights 'w' do not fit its shape (2,)"
    assert problem(odd, weights="minus", **rule).endswith("no negative value")
    assert problem(odd, weights="none", **rule) == "in the reference, a frame has no value that the rule covers"


def test_a_rate_is_the_slope_of_the_logarithm():
    times = np.arange(5.0)
    ours, theirs = (table(times, np.exp(rate * times)[:, None] * [3, -4]) for rate in (-0.5, 0.25))
    assert figures(theirs, ours, check="rate", rtol=0.5) == {"the rate": (0.25, -0.5, 0.25)}
    assert figures(ours, ours, check="rate", atol=0.2, expected=-0.4) == {"the rate": (-0.5, -0.4, 0.2)}
    assert problem(ours, check="rate", atol=0.2, expected=0) == "the reference's own rate is -0.5"
    assert problem(ours, check="rate", atol=1, window=[0.5, 1]).endswith(
        "1 frames lie in the window, and this check needs 2"
    )
    assert (
        faults(ramp(times), table(times, times + 1), check="rate", atol=1)[0][1]
        == "the amplitude is 0 in the window, so it has no rate"
    )
    assert problem(ours, check="rate", atol=1, peaks=True).endswith(
        ", the window holds fewer than two peaks, or times, to fit a rate to"
    )
    times = np.array([0, 1, 3, 5, 6.5, 7])
    humps = table(times, np.where(times < 4, 8 - (times - 1.25) ** 2, 4 - (times - 6.25) ** 2))
    assert figures(humps, humps, check="rate", atol=1, peaks=True) == {"the rate": (math.log(0.5) / 5,) * 2 + (1,)}


def test_past_a_horizon_only_a_blow_up_fails():
    ours, rule = frames(range(4), [[1.0], [-2.0], [1.0], [0.0]]), {"check": "horizon", "until": 1}
    assert figures(frames(range(4), [[1.0], [-2.0], [20.0], [3.0]]), ours, **rule) == {
        "the largest magnitude": (20, 2, 18)
    }
    blown = frames(range(4), [[1.0], [-2.0], [-21.0], [3.0]])
    assert faults(blown, ours, **rule) == [
        ("out_of_bound", "it has blown up to 21; the reference stays within 2", (2, 3))
    ]
    assert judge(blown, ours, atol=3, **rule).passed
    assert faults(frames(range(4), [[5.0], [-2.0], [2.0], [3.0]]), ours, **rule)[0][2] == (0, 2, 3)
    message = "until=0.5 leaves no frame after the first to compare, and any build gets that right"
    assert problem(ours, check="horizon", until=0.5) == message


@pytest.mark.parametrize(
    ("theirs", "fault"),
    [
        (ramp(np.arange(0.5, 9.6, 0.5)), None),
        (ramp([0, 4, 8, 10]), None),
        (ramp([-9, *range(11), 99]), None),
        (ramp([0.6, *range(1, 11)]), ("missing", "it has no row near the start, at 0", 0)),
        (ramp([0, 1, 5.5, 8, 10]), ("missing", "its rows leave a gap around 2", 2)),
        (ramp([*range(10), 9.4]), ("missing", "it ends at 9.4; the reference goes on to 10", 10)),
        (ramp(range(7)), ("missing", "it ends at 6; the reference goes on to 10", 7)),
        (table(range(7), np.arange(7.0), "cut"), ("unreadable", "cut", 7)),
        (ramp([]), ("missing", "the candidate has no rows", 0)),
        (ramp([0, 2, 1]), ("wrong_time", "its times are not finite, or do not increase", 3)),
        (ramp([0, math.inf]), ("wrong_time", "its times are not finite, or do not increase", 1)),
        (ramp([NAN, 1]), ("wrong_time", "its times are not finite, or do not increase", 0)),
        (ramp([*range(11), NAN]), ("wrong_time", "its times are not finite, or do not increase", 10)),
        (table([0, 1], [0.0, 1, 2]), ("wrong_shape", "it has 3 rows, but 2 times", 0)),
        (
            table(range(11), np.arange(11) * 1j),
            ("wrong_label", "it holds complex numbers; the reference has real ones", 0),
        ),
        (table([0, 2, 4, 6], [0, 2, NAN, NAN]), ("non_finite", "2 values are a NaN or infinity", 4)),
        (
            table([0, 2, 4], np.ma.masked_equal([0.0, 2, 4], 4)),
            ("wrong_mask", "1 cells are masked on one side only", 4),
        ),
        (table(range(11), np.minimum(np.arange(11.0), 2)), ("out_of_bound", FROZEN, 3)),
        (table(range(11), np.minimum(np.arange(11.0), 3)), None),
        (table(range(11), np.arange(11) / 101), ("out_of_bound", FROZEN, 1)),
        (table(range(11), np.arange(11) / 99), None),
    ],
)
def test_a_history_counts_up_to_its_first_fault(theirs, fault):
    found = [one for one in judge(theirs, ramp(range(11)), check="horizon", until=1).failures if one.check]
    expected = [] if fault is None else [(*fault[:2], tuple(range(fault[2], 11)))]
    assert [(one.outcome, one.message, one.frames) for one in found] == expected


@pytest.mark.parametrize(
    ("last", "time", "fault"),
    [
        (CELLS + 3, 3.3, None),
        (CELLS + 3, 3.31, ("wrong_time", "its time is 3.31; the reference has 3")),
        (CELLS + 3, 2.69, ("wrong_time", "its time is 2.69; the reference has 3")),
        (CELLS + 2.011, 3, None),
        (CELLS + 2.009, 3, ("out_of_bound", FROZEN)),
        (CELLS * 0, 3, ("out_of_bound", "all its cells hold one value, though the reference's differ")),
        (np.where(CELLS, CELLS, NAN), 3, ("non_finite", "1 of 8 values are a NaN or infinity")),
        (np.ma.masked_equal(CELLS, 2), 3, ("wrong_mask", "cells are masked on one side only")),
        (CELLS[1:], 3, ("wrong_shape", "its shape is (7,); the reference has (8,)")),
    ],
)
def test_frames_count_up_to_the_first_fault(last, time, fault):
    early = [CELLS + n for n in range(3)]
    found = faults(
        frames([0, 1, 2, time], [*early, last]), frames(range(4), [*early, CELLS + 3]), check="horizon", until=1
    )
    assert found == ([] if fault is None else [(*fault, (3,))])


def test_a_frame_may_be_off_by_half_a_step():
    def passes(times, shift):
        values = [[float(n)] for n in range(len(times))]
        return judge(frames([times[0] + shift, *times[1:]], values), frames(times, values), **MEAN).passed

    assert [passes(range(11), shift) for shift in (-0.5, -0.51)] == [True, False]
    assert [passes([-10], shift) for shift in (1, 1.01)] == [True, False]


def test_noise_is_what_storage_can_do():
    assert (
        noise_of(field(1.0), 2)
        == noise_of(field(1, scale_hint=2), 1)
        == noise_of(field(1.0, printed=Printed(5)), 2)
        == 2e-9
    )
    assert noise_of(field(np.float32(1)), 2) == noise_of(field(np.complex64(1)), 2) == 2.0**-20
    assert noise_of(field(1.0, printed=Printed(6)), 2) == pytest.approx(4e-5)


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("cartesian", [[1, 2], [3, 6]]),
        ("cylindrical", np.outer([1, 3], [1.5, 6])),
        ("spherical_polar", np.outer([math.cos(-1) - 1, 1 - math.cos(3)], [7 / 3, 56 / 3])),
    ],
)
def test_volumes_follow_the_faces(system, expected, monkeypatch):
    monkeypatch.setattr(volumes_module, "BLOCK", 3)
    faces = {
        "x1f": ([1.0, 2], "i"),
        "x1f_upper": ([2.0, 4], "i"),
        "x2f": ([-1.0, 0], "j"),
        "x2f_upper": ([0.0, 3], "j"),
    }
    faces = {"x3f": ([0.0], "k"), "x3f_upper": ([9.0], "k"), "a": ([0.0, 0], "i"), "a_upper": ([9.0, 9], "i")} | faces
    grid = frame({name: field(values, axes=(axis,)) for name, (values, axis) in faces.items()})
    found = volumes(field(np.ones((2, 2)), axes=("j", "i")), grid._replace(labels={"the coordinate system": system}))
    assert found == pytest.approx(np.ravel(expected))


def test_volumes_without_exact_faces():
    def widths(middle, dtype=float, **stored):
        faces = np.array([[10, middle], [middle, 12]], dtype)
        grid = {name: field(one, axes=("i",), **stored) for name, one in zip(("x1f", "x1f_upper"), faces, strict=True)}
        return volumes(field([1.0, 1], axes=("i",)), frame(grid)).tolist()

    assert widths(11.0002, printed=Printed(6)) == widths(11.000002, np.float32) == [1, 1]
    assert widths(11.0003, printed=Printed(6)) != [1, 1] != widths(11.000004, np.float32)
    assert volumes(
        field(np.ones((2, 1)), axes=("i0", "i1")), frame({"x0_bounds": [1.0, 4], "x1_bounds": [0.0, 2]})
    ).tolist() == [3, 3]

    def centred(values, **properties):
        places = {name: field(values, axes=("i",)) for name in "xy"}
        return volumes(field(np.ones(3), axes=("i",), coordinates=lambda: places, **properties), frame({})).tolist()

    assert centred([0, 0.5, 1.5]) == centred([0, -0.5, -1.5]) == [0.5, 0.75, 1]
    assert centred([0, 0, 3]) == centred([3, 0, 0]) == centred([0, 3, 1]) == [1, 1, 1]
    assert centred([0, 2, 6], rows=np.arange(3)) == [1]
    layout = Layout((2, 1), [[0, 0], [2, 0]], [[1, 1], [2, 2]], [0, 1], [True, True])
    assert volumes(replace(field(np.ones(5)), shape=(2, 1), layout=layout), frame({})).tolist() == [1, *[0.25] * 4]


@pytest.mark.parametrize("kind", [frames, lambda times, values: table(times, np.ma.array(values))])
def test_interpolation_is_linear_between_the_nearest_times(kind):
    def zigzag(times, values):
        return kind(times, [[float(value)] for value in values])

    ours, rule = zigzag(range(1, 6), [2, 4, 5, 3, 1]), {"check": "interpolate", "atol": 1e-9}
    (finding,) = judge(zigzag([0.5, 2.75, 3, 4.75], [1, 5.5, 5, 1.5]), ours, **rule).findings
    assert (finding.passed, finding.cells, finding.check) == (True, 5, "interpolate")
    assert faults(zigzag([1, 3, 5], [2, 5, 1]), ours, **rule)[0][2] == (1,)
    message = "it runs from time 1.5 to 4.5; the reference from 1 to 5"
    assert faults(zigzag([1.5, 2, 3, 4.5], [3, 4, 5, 2]), ours, **rule) == [("missing", message, (0, 4))]
    ((outcome, _, failed),) = faults(zigzag([1, 2, 3, 3.5, 3.75, 4, 5], [2, 4, 5, NAN, 3.5, 3, 1]), ours, **rule)
    assert (outcome, failed) == ("non_finite", (3, 4))
    assert faults(zigzag([1, 0], [2, 2]), ours, **rule)[0][:2][0] == "wrong_time"
    assert (
        problem(run({0: {"u": [1.0]}}), **rule)
        == 'the reference has no times; name the field that holds them, as in time = "t"'
    )


def test_the_time_of_plain_arrays_is_found_or_named():
    ours, theirs = {"s": [0.0, 1, 2], "u": [0.0, 1, 2], "x": [1.0]}, {"s": [0.0, 2], "u": [0.0, 2], "x": [1.0]}
    rule = {"check": "interpolate", "match": "u"}
    assert judge(theirs, ours, time="s", **rule).passed
    assert not judge(theirs | {"x": [2.0]}, ours, time="s", **rule).passed
    assert refusal(judge, theirs, ours, time="y", **rule) == "time = 'y' must name one field with one axis, in the file"
    assert refusal(judge, theirs, ours, time="x", **rule) == "time = 'x' is not as long as any axis of u"
    assert refusal(judge, theirs, ours, rule | {"time": "s"}, **rule | {"match": "x", "time": "x"}).startswith(
        "time = 's' and 'x' must"
    )


@pytest.mark.parametrize(("key", "sizes"), [("resolution", [1.0, 2, 4]), ("spacing", [4.0, 2, 1])])
def test_an_order_from_a_table_of_errors(key, sizes):
    ours, rule = {"n": sizes, "e": [16.0, 4, 1]}, {"check": "order", "atol": 0.5, key: "n"}
    excess = "the largest error over the reference's"
    assert figures(ours | {"e": [12.0, 6, 3]}, ours, **rule) == {"the order": (1, 2, 0.5), excess: (3, 0, 2)}
    assert figures(ours, ours, expected=2.25, factor=3, **rule) == {"the order": (2, 2.25, 0.5), excess: (1, 0, 3)}
    assert [one.cells for one in judge(ours, ours, **rule).findings] == [3, 3]
    for change, outcome, message in [
        ({"n": np.multiply(sizes, 1.00002)}, "wrong_grid", "its values of n are not the reference's"),
        ({"e": [16.0, 4, 0]}, "out_of_bound", "an error is not above 0, so there is no order of convergence"),
        ({"e": [16.0, 4, 1j]}, "wrong_label", "it holds complex numbers"),
        ({"e": np.ma.masked_equal(ours["e"], 1)}, "wrong_mask", "it is empty, or has masked, missing or refined cells"),
    ]:
        assert faults(ours | change, ours, **rule)[-1][:2] == (outcome, message)
    assert judge(ours | {"n": np.multiply(sizes, 1.000009)}, ours, **rule).passed
    assert problem(ours, expected=1, **rule) == "the reference's own order is 2"
    assert problem(ours | {"n": [1.0, 2]}, **rule) == "'n' must be a column beside it, with one value for each error"
    for wrong in ([0.0, 1, 2], [1.0, 1, 1]):
        assert problem(ours | {"n": wrong}, **rule) == "in the reference, n must have two positive values or more"


@pytest.mark.parametrize("nodes", [0, 1])
def test_an_order_from_solutions(nodes):
    def solutions(*offsets, sizes=(2, 4, 8)):
        lines = (np.linspace(0, 1, n + 1) if nodes else (np.arange(n) + 0.5) / n for n in sizes)
        return {f"u{n}": np.tile(line + offset, (3, 1)) for n, line, offset in zip(sizes, lines, offsets, strict=False)}

    ours, rule = dict(reversed(solutions(5, 1, 0).items())), {"check": "order", "atol": 0.5}
    assert figures(solutions(16, 4, 1), ours, factor=4, **rule) == {
        "the order": (2, 2, 0.5),
        "the largest error over the reference's": (3, 0, 4),
        "the distance from the finest reference": (1, 0, 4),
    }
    assert [one.cells for one in judge(ours, ours, **rule).findings] == [3 * (n + nodes) for n in (8, 4, 2)]
    assert not judge(solutions(7.5, 3.5, 2.5), ours, **rule).passed
    assert (
        problem(solutions(1, 0), **rule)
        == "match three resolutions or more, or name a column with `resolution` or `spacing`"
    )
    assert problem(solutions(5, 1, 0, sizes=(2, 4, 12)), **rule).endswith(
        ", each resolution must refine the one before by the same factor"
    )
    assert problem(solutions(5, 1, 0, sizes=(3, 10, 20)), **rule).endswith(
        f"refines that of (3, {3 + nodes}) by one whole factor"
    )


@pytest.mark.parametrize(
    ("first", "second", "allowed"),
    [
        (-1, -1, ["frame", "field", "row", "column"]),
        (-1, 1, ["field", "row", "column"]),
        ([[1], [-1]], 1, ["row"]),
        ([1, -1], 1, ["column"]),
        ([[1, -1], [-1, -1]], 1, []),
    ],
)
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_sign_or_phase_is_free_only_where_the_rule_says(first, second, allowed, size):
    ours = np.array([[1.0, 2], [3, -4]]) * size
    for check, turn in (("sign", 1), ("phase", 1j), ("sign", 1j)):
        runs = {"a": ours * first * turn, "b": ours * second * turn}, {"a": ours, "b": ours}
        passed = [each for each in ("frame", "field", "row", "column") if judge(*runs, check=check, each=each).passed]
        assert passed == ([] if (check, turn) == ("sign", 1j) else allowed)


def test_the_larger_field_and_only_its_real_values_choose_the_sign():
    found = judge({"a": [-9.0], "b": [1.0, 1]}, {"a": [9.0], "b": [1.0, 1]}, check="sign")
    assert [one.field for one in found.failures] == ["b"]
    theirs, ours = (once(u=field([sign, 1e30], fills=(1e30,))) for sign in (-1.0, 1.0))
    assert judge(theirs, ours, check="sign").passed
    assert judge([-1.0, 9], [1.0, 9], check="sign", index={"axis0": 0}).passed
    assert judge([NAN, -1], [1.0, 1], check="sign").findings[0].cells_over == 1
    assert problem([1.0], check="sign", each="row") == "each='row' needs an array with two axes or more"
    assert faults({"v": [1.0]}, {"u": [1.0]}, check="sign") == [("missing", "the candidate lacks this field", (None,))]


@pytest.mark.parametrize(
    ("dtype", "terms"),
    [
        ("f8", {"atol": 2.0**-17}),
        ("f8", {"rtol": 2.0**-19}),
        ("f8", {"stol": 2.0**-19}),
        ("f4", {"ulps": 16}),
        ("f4", {"rounding": 16}),
    ],
)
def test_rows_whose_bounds_overlap_are_still_paired(dtype, terms):
    steps = np.array([[0, 0], [1, 2], [2, 0], [3, 2], [4, 4]])
    moved = np.add(steps, [[1, 0], [-1, 0], [1, 0], [-1, 0], [0, 1]])
    theirs, ours = ((4 + 0.875 * 2.0**-17 * one).astype(dtype) for one in (moved[::-1], steps))
    reference = once(u=ours)
    assert judge(once(u=theirs), reference, check="unordered", **terms).passed
    theirs[0] = theirs[1]
    (finding,) = judge(once(u=theirs), reference, check="unordered", **terms).findings
    assert (finding.passed, finding.check) == (False, "unordered")


def test_unordered_rows_move_as_wholes():
    ours = {"a": np.ma.masked_equal([1.0, 2, 3], 2), "b": np.array([1j, 3j, 2j])}
    assert judge({name: one[[2, 0, 1]] for name, one in ours.items()}, ours, check="unordered").passed
    assert not judge(ours | {"b": ours["b"][::-1]}, ours, check="unordered").passed
    assert judge([2j, 1j], [1j, 2j], check="unordered").passed
    assert judge([2.0, 1], [1 + 0j, 2], check="unordered").passed
    assert faults([1j], [1.0], check="unordered")[0][:2] == (
        "wrong_label",
        "it holds complex numbers; the reference has real ones",
    )
    assert faults(table([0], [1.0], "cut"), table([0], [1.0]), check="unordered")[0][:2] == ("unreadable", "cut")
    assert problem(1.0, check="unordered") == "it has no rows"
    message = "this check takes whole fields, but the rules leave it only a part"
    assert problem([1.0, 2], check="unordered", index={"axis0": 0}) == message


@pytest.mark.parametrize(
    ("time", "fault"),
    [
        (field(1.0, units="s"), None),
        (field(1.0), None),
        (field(1.0, units="ms"), ("wrong_label", "in its times, its units are 'ms'; the reference has 's'")),
        (field(1.0, labels={"calendar": "a"}), ("wrong_label", "in its times, calendar is 'a'; the reference has 'b'")),
        (field(1j), ("wrong_time", "its times are missing, or are not real numbers")),
        (field(np.zeros(0)), ("wrong_time", "its times are missing, or are not real numbers")),
        (field(1.0, fills=(1,)), ("wrong_time", "its times are missing, or are not real numbers")),
    ],
)
def test_a_frames_time_must_be_a_real_number_in_the_references_unit(time, fault):
    theirs, ours = (
        run({0: {"t": replace(one, role=Role.TIME), "u": [1.0]}})
        for one in (time, field(1.0, units="s", labels={"calendar": "b"}))
    )
    assert faults(theirs, ours, **MEAN) == ([] if fault is None else [(*fault, (0,))])


def test_the_grid_is_held_under_a_reduction_but_not_beside_a_list_of_samples():
    def sample(shift, shape):
        return once(x=field([shift], role=Role.GRID), u=np.arange(100.0).reshape(shape))

    tested = {"check": "distribution", "effect": 0.1}
    for rule, shape, passed in ((MEAN, -1, False), (tested, -1, True), (tested, (10, 10), False)):
        assert judge(sample(1.0, shape), sample(0.0, shape), **rule).passed == passed


def test_a_last_axis_of_any_rank_holds_the_columns_whose_sign_is_free():
    ours = np.arange(1.0, 9).reshape(2, 2, 2)
    assert judge(ours * [1, -1], ours, check="sign", each="column").passed
    assert not judge(ours * [[1], [-1]], ours, check="sign", each="column").passed
    assert not judge([False], [True], check="sign").passed
    assert not judge(np.uint8([255]), np.int8([-1]), check="sign").passed


@pytest.mark.parametrize("snapshots", [False, True])
def test_the_candidate_has_no_say_in_the_ensemble(tmp_path, snapshots):
    def write(name, level, times=(0.0, 1)):
        (tmp_path / name).mkdir()
        if snapshots:
            for step in range(2):
                write_mds(tmp_path / name / f"u.{step:010}", np.full((1, 1), level + step))
        else:
            np.savez(tmp_path / name / "out.npz", t=times, u=np.add(times, level))
        return tmp_path / name

    reference, *members = (write(f"m{n}", 100.0 + n) for n in range(5))
    rule = {"check": "ensemble", "members": list(map(str, members)), "statistic": "final"}
    found = judge(write("run", 500.0, (0, 0.5, 1)), reference, top={"false_reject_rate": 0.01}, **rule)
    assert [(one.passed, one.candidate, one.reference) for one in measured(found).values()] == [(False, 501, 103)]


def test_a_wrong_first_total_fails_from_the_first_frame():
    ours = frames(range(3), [[n, 4.0 - n] for n in range(3)])
    theirs = frames(range(3), [[0, 5.5], [1, 4.0], [2, 3.0]])
    assert faults(theirs, ours, check="drift", atol=1)[0][2] == (0, 1, 2)


def test_only_a_field_that_is_noise_to_its_bound_may_rest():
    def outcome(size, **rule):
        ours = frames(range(3), [np.roll(CELLS, n) * size for n in range(3)])
        return judge(frames(range(3), [CELLS * size] * 3), ours, **rule).passed

    assert [outcome(1, check="drift", atol=atol) for atol in (7, 27.9, 28)] == [False, False, True]
    assert [outcome(1, check="reduce", statistic="mean", atol=atol) for atol in (6.9, 7)] == [False, True]
    assert not outcome(1e-3, check="reduce", statistic="mean", rtol=0.1)
    assert not outcome(1e-3, check="drift", rtol=0.1)
    assert not outcome(1e-3, check="rate", atol=0.1)
    ours, theirs = (frames(range(3), [CELLS, CELLS + 1, CELLS + last]) for last in (2, 1))
    assert [judge(theirs, ours, check="horizon", until=1, atol=atol).passed for atol in (8.9, 9)] == [False, True]


def test_a_frame_at_a_repeated_last_time_is_read():
    ours, rule = frames([0, 1, 1], [[1.0], [2.0], [2.0]]), {"check": "interpolate"}
    assert faults(frames([0, 1, 1], [[1.0], [2.0], [3.0]]), ours, **rule)[0][2] == (2,)
    assert judge(frames([0, 1], [[1.0], [2.0]]), ours, **rule).passed
    assert judge(frames([0, 1, 1, 1], [[1.0], [2.0], [2.0], [NAN]]), ours, **rule).passed


@pytest.mark.parametrize("rule", [MEAN, {"check": "interpolate"}])
def test_a_course_is_one_history_whose_times_increase(rule):
    halves = {key: {"t": history([0, 1], [2 * key, 2 * key + 1], role=Role.TIME)} for key in range(2)}
    twice = run({key: fields | {"u": history([0, 1], [1, 2])} for key, fields in halves.items()})
    assert "a history in each of several files" in problem(twice, **rule)
    assert "do not increase" in problem(ramp([0, 2, 1]), **rule)


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_the_least_integer_has_no_other_sign(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert not judge(dtype([least, -most, -most]), dtype([least, most, most]), check="sign").passed
    assert judge(dtype([-most, 1]), dtype([most, -1]), check="sign").passed
    assert judge(*(once(u=field(dtype([least, one]), fills=(least,))) for one in (-1, 1)), check="sign").passed


@pytest.mark.parametrize(("axes", "passed"), [(("x", "y"), False), ((), False), (("z", "y"), True)])
def test_samples_do_not_free_the_grid_of_another_field(axes, passed):
    def shifted(shift):
        grid = field([shift], role=Role.GRID, axes=("x",))
        return run({0: {"x": grid, "u": field([[1.0]], axes=axes), "n": 1.0, "v": np.arange(100.0)}})

    samples = {"match": "v", "check": "distribution", "effect": 0.1}
    assert judge(shifted(1.0), shifted(0.0), MEAN | {"match": "*"}, samples).passed == passed
