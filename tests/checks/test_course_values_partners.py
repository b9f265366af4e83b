"""How a check finds its partner in another run, and which of that run's rows answer to the reference's."""

import math

import numpy as np
import pytest
from checks.judging import faults, figures, frames, judge, measured, problem, ramp, table
from core.building import breaking, field, frame, history, once, run, series

import sciverify as sv
from sciverify.comparators.checks.quantity import bounded, verdict_of
from sciverify.data.field import Role
from sciverify.data.layout import Layout
from sciverify.data.statistics import Statistic

NAN = math.nan
SKIP = {"match": "*", "skip": True}
MEAN = {"check": "reduce", "statistic": "mean", "atol": 100}


def extremes(theirs, ours, *rules, **rule):
    """The first and the last of these times that count."""
    found = judge(ramp(theirs), ramp(ours), *rules, check="reduce", statistic=["min", "max"], atol=100, **rule)
    return [one.candidate for one in measured(found).values()] or found.outcome


def test_rows_count_within_half_a_step_of_the_references_ends():
    ours = [0, 2, 8, 16, 24, 30, 31, 32]
    assert extremes([-1.1, -1, 16, 32.5, 32.6], ours) == [-1, 32.5]
    assert extremes([1, 16, 31.5], ours) == [1, 31.5]
    assert extremes([1.1, 16, 32], ours) == extremes([0, 16, 31.4], ours) == "missing"
    ours = [0, 1, 2, 10, 20, 26, 30, 31]
    assert extremes([-0.6, 0, 16, 33, 33.1], ours) == [0, 33]
    assert extremes([0, 16, 29], ours) == [0, 29]
    assert extremes([0, 16, 28.9], ours) == "missing"


def test_only_rows_nearest_to_those_of_the_rule_count():
    assert extremes(np.arange(0, 10.1, 0.2).round(1), range(11), SKIP, times=[3, 6]) == [2.6, 6.4]


@pytest.mark.parametrize("step", [0.125, 2])
def test_a_gap_may_be_four_of_the_references_longest_steps(step):
    ours = np.arange(11) * step
    for times, passed in (([0, 4, 8, 10], True), ([0, 4.1, 8, 10], False), ([0, 2, 5.9, 10], False)):
        assert judge(ramp(np.multiply(times, step)), ramp(ours), **MEAN).passed == passed
    assert judge(ramp([step]), ramp([step]), **MEAN).passed


def test_rows_at_a_repeated_time_answer_to_their_own():
    ours = table([0, 1, 1, 2], [0.0, 5, 7, 2])
    assert figures(ours, ours, SKIP, frames=[2, 3], **MEAN) == {"the mean": (4.5, 4.5, 100)}
    samples = table(np.arange(100) // 2 / 8, np.arange(100.0))
    assert judge(samples, samples, check="distribution", effect=0.1, top={"false_reject_rate": 0.01}).passed


def test_without_times_the_keys_of_rows_and_frames_stand_in():
    def growing(keys):
        values = np.exp(np.array(keys) / 4)
        return once(u=history(keys, values)), run({key: {"u": one} for key, one in zip(keys, values, strict=True)})

    (rows, snapshots), rule = growing([0, 2, 4, 8]), {"check": "rate", "atol": 1e-9}
    for theirs, ours in ((growing([0, 1, 3, 6, 8])[0], rows), (snapshots, snapshots)):
        assert figures(theirs, ours, **rule) == {"the rate": (0.25, 0.25, 1e-9)}


def test_a_frames_slack_comes_from_the_steps_around_it():
    def passes(times, key, shift):
        values = np.c_[np.arange(len(times)) * 1.0]
        return judge(
            frames(times + shift * (np.arange(len(times)) == key), values), frames(times, values), **MEAN
        ).passed

    times = np.array([0.0, 50, 52, 53, 54, 100])
    assert [passes(times, 3, shift) for shift in (1, 1.1)] == [True, False]
    assert [passes(times / 100, 3, shift) for shift in (0.009, 0.011)] == [True, False]


@pytest.mark.parametrize("kind", ["history", "snapshots"])
def test_members_are_read_apart_from_the_candidate(tmp_path, kind):
    def write(name, level, times):
        (tmp_path / name).mkdir()
        if kind == "history":
            np.savez(tmp_path / name / "out.npz", t=times, u=np.add(times, level))
        for key, time in enumerate(times if kind == "snapshots" else ()):
            np.savez(tmp_path / name / f"out_{key:03}.npz", t=time, u=time + level)
        return tmp_path / name

    reference, *members = (write(f"m{n}", 100.0 + n, [0.0, 1]) for n in range(5))
    rule = {"check": "ensemble", "members": list(map(str, members)), "statistic": "final", "match": "u"}
    for candidate in (write("late", 100.0, [5.0, 6, 7]), {"v": 1.0}):
        assert not judge(candidate, reference, top={"false_reject_rate": 0.01}, **rule).passed


def test_a_lone_array_answers_to_a_lone_field_of_any_name(tmp_path):
    np.savez(tmp_path / "out.npz", u=[1.0, 2])
    assert judge([-1.0, -2], tmp_path / "out.npz", check="sign").passed
    assert "'t'" in judge(once(u=1.0), once(u=1.0, t=field(0.0, role=Role.TIME)), **MEAN).cause


def test_a_check_holds_the_labels_of_a_frame():
    ours, theirs = (run({0: frame({"u": 1.0})._replace(labels={"system": name})}) for name in ("polar", "plane"))
    assert judge(theirs, ours, **MEAN).outcome == "wrong_label"


def test_a_check_opens_each_frame_of_the_candidate_once():
    opened = []
    theirs = run({0: lambda: opened.append(0) or frame({"u": 1.0})})
    assert judge(theirs, run({0: {"u": 1.0}}), **MEAN).passed
    assert opened == [0]


def test_rows_that_the_candidate_lacks_fail_if_the_rule_covers_them():
    ours, theirs = once(u=history([0, 1, 2], [1, 1, 1])), once(u=history([0, 1], [-1, -1]))
    ((outcome, message, _),) = faults(theirs, ours, check="sign")
    assert (outcome, "1 of the reference's 3 rows" in message) == ("missing", True)
    assert [judge(theirs, ours, SKIP, check="sign", frames=[0, last]).passed for last in (1, 2)] == [True, False]
    assert not judge(theirs, ours, SKIP, check="sign", frames=[1, 2]).passed


def test_tiles_are_put_in_the_order_of_the_grid():
    def tiled(values):
        tiles = field(np.array(values, float)[[2, 3, 0, 1]])
        tiles.layout = Layout((4,), [[2], [0]], [[2], [2]])
        return once(u=tiles)

    assert judge(once(u=[4.0, 3, 2, 1]), tiled([1, 2, 3, 4]), check="unordered").passed
    assert not judge(once(u=[3.0, 4, 1, 2]), tiled([1, 2, 3, 4]), check="sign").passed


def test_each_kind_of_fault_keeps_its_own_frames():
    line = np.arange(100.0)
    theirs = run({0: {"u": line * NAN}, 1: {"v": line}, 2: {"u": breaking(line)}, 3: {"u": line * NAN}})
    found = faults(theirs, run({key: {"u": line} for key in range(4)}), check="distribution", effect=0.1)
    assert {one[0]: one[2] for one in found} == {"non_finite": (0, 3), "missing": (1,), "unreadable": (2,)}


def test_a_statistic_passes_on_its_bound_but_not_on_an_infinite_one():
    assert [bounded("", 3, 1, bound).passed for bound in (1.99, 2, math.inf, NAN)] == [False, True, False, False]
    (finding,) = judge([7.0], [3.0], check="reduce", statistic="mean", atol=8).findings
    assert (finding.error_over_bound, finding.message) == (0.5, "")


def test_the_gravest_statistic_is_named():
    unlikely, impossible = (Statistic(name, False, 1, 0, None, p, 0.5) for name, p in (("a", 1e-9), ("b", 0.0)))
    assert verdict_of([unlikely, impossible], 1).message.startswith("b is")
    assert verdict_of([bounded("c", 1, 0, 0)], 1).message.endswith("bound of 0")


def test_a_sign_is_checked_only_on_the_cells_of_the_rule():
    assert judge([-1.0, 5], [1.0, NAN], SKIP, check="sign", index={"axis0": 0}).passed


def test_the_cells_of_a_missing_frame_count_toward_the_scale():
    ours, theirs = run({0: {"u": [1.0, 1]}, 1: {"u": [100.0, 1000]}}), run({0: {"u": [3.0, 1]}})
    for stol, failed in ((0.021, {"missing"}), (0.019, {"missing", "out_of_bound"})):
        found = judge(theirs, ours, SKIP, check="sign", index={"axis0": 0}, stol=stol).failures
        assert {(one.field, one.outcome) for one in found} == {("u", outcome) for outcome in failed}


def test_the_margin_of_a_sign_is_measured_on_request():
    rubric = {"version": 1, "rule": [{"match": "*", "check": "sign", "atol": 4}]}
    assert sv.compare([-2.0], [1.0], rubric=rubric, margins=True).findings[0].error_over_bound == 0.25


def test_files_belong_to_one_frame_if_their_times_agree_to_five_digits():
    def pair(time, key=0):
        fields = [{"t": field(one, role=Role.TIME), "u": [1.0]} for one in (1.0, time)]
        return run(series({key: fields[0]}, "a"), series({key: fields[1]}, "b"))

    assert judge(*[pair(1.000009)] * 2, check="sign").passed
    assert judge(*[pair(2.0, None)] * 2, check="sign").passed
    assert "another time than that of a/u" in problem(pair(1.00002), check="sign")
    assert "but b/u in frames" in problem(
        run(series({None: {"u": 1.0}}, "a"), series({0: {"u": 1.0}}, "b")), check="sign"
    )


def test_the_first_frame_sets_the_total_and_its_bound():
    ours = frames(range(3), [[-1.0, 9], [-8.0, 17], [0.0, 8]])
    rule = {"check": "drift", "rtol": 0.125, "stol": 0.1}
    assert figures(ours, ours, **rule) == {"the first total": (8, 8, 2), "the drift of the total": (1, 0, 2)}
    for first, failed in ((6, (2,)), (5.9, (0, 1, 2))):
        theirs = frames(range(3), [[0.0, first], [1.0, first - 1], [2.0, first + 1]])
        assert faults(theirs, ours, **rule)[0][2] == failed


def test_each_component_is_named_in_drift_and_rate():
    ours = once(u=field(np.ones((3, 2)), axes=("row", "component")))
    for check, names in (("drift", ["the first total", "the drift of the total"]), ("rate", ["the rate"])):
        assert set(figures(ours, ours, check=check, atol=1)) == {f"{a} of component {n}" for a in names for n in (0, 1)}
    assert judge(ours, ours, check="rate", atol=0.5, expected=0.5).passed


def test_a_blow_up_is_judged_on_any_scale():
    def course(last, **properties):
        return once(u=field(np.array([0, 2.0**-10, last]), **properties))

    rule = {"check": "horizon", "until": 1}
    for last, passed in ((10 * 2.0**-10, True), (11 * 2.0**-10, False)):
        (finding,) = (one for one in judge(course(last), course(0), **rule).findings if one.check)
        assert (finding.passed, finding.cells, finding.statistics[0].candidate) == (passed, 3, last)
        assert bool(finding.message) != passed
    assert [judge(course(last), course(0, scale_hint=1e9), **rule).passed for last in (9.9, 10.1)] == [True, False]
    assert judge([0.0, 1], [0.0, 1], **rule).passed


def test_the_fault_of_a_blow_up_begins_at_the_first_frame_over_the_bound():
    ours, theirs = (frames(range(4), np.c_[[0.0, 1, *later]]) for later in ([0, 1], [10, 11]))
    assert faults(theirs, ours, check="horizon", until=1)[0][2] == (3,)


def test_crowded_rows_weigh_a_thousandth_of_the_shortest_step():
    def mean(times, ours):
        spike = table(times, (np.arange(len(times)) == 1) * 1.0)
        return measured(judge(spike, table(ours, np.zeros(len(ours))), **MEAN))["the mean"].candidate

    # The steps are 1e-9, 1e-9, 4 and 8, whose mean is 3.
    assert mean([0, 1e-9, 2e-9, 8], [0, 1, 8]) == pytest.approx(0.001 / 12.002)
    assert mean([0, 1e-9, 2e-9, 8], [0, 8]) == pytest.approx(0.003 / 12.006)
    assert mean([0, 0, 8], [0, 8]) == pytest.approx(0.25)


def test_a_window_without_rows_or_peaks_fails():
    ours = table(range(7), [1.0, 3, 1, 2, 1, 1.5, 1])
    assert judge(ramp([0, 3, 6]), ours, window=[0.5, 1.2], **MEAN).outcome == "missing"
    assert judge(ramp(range(7)), ours, check="rate", peaks=True, atol=9).outcome == "out_of_bound"
    twice = table([0, 0, 1], np.exp([0, 0, 2.0]))
    assert figures(twice, twice, check="rate", atol=1) == {"the rate": (2, 2, 1)}


def test_a_flat_peak_counts_once_and_a_flat_stretch_not_at_all():
    # Parabolas through the first three samples of each hump peak at 2.25 and 4.5, five time units apart.
    ours = table(range(10), [0.0, 2, 2, 0, 0, 0, 4, 4, 0, 0])
    assert figures(ours, ours, check="rate", peaks=True, atol=1) == {"the rate": (math.log(2) / 5,) * 2 + (1,)}
