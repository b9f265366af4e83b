"""Runs that start right and then go wrong: they fail, and earn no less than if they had stopped there."""

import numpy as np
import pytest
from checks.judging import cause, faults, frames, judge, ramp, table
from core.building import history, once

from sciverify.data.field import Role

T = np.linspace(0, 30, 3001)
DAMPED = np.cos(3 * T) ** 2 * np.exp(-0.1 * T) + 1e-9
PEAKS = {"check": "rate", "peaks": True, "rtol": 0.01}
STEPS = np.arange(41.0)
GROWING = np.exp(0.3 * STEPS)[:, None] * np.arange(1.0, 9)


def share(*runs, **rule):
    (series,) = judge(*runs, **rule).series
    return series.share_after_first


@pytest.mark.parametrize(
    ("row", "rate", "words"), [(270, 2, "it rises to"), (2900, 9, "it rises to"), (215, -0.08, "no peak from time 3.1")]
)
def test_right_peaks_do_not_excuse_the_rest_of_the_window(row, rate, words):
    theirs = np.concatenate([DAMPED[:row], DAMPED[row] * np.exp(rate * (T[row:] - T[row]))])
    assert words in cause(table(T, theirs), table(T, DAMPED), **PEAKS)
    assert judge(table(T, theirs), table(T, DAMPED), window=[0, 2.6], **PEAKS).passed


@pytest.mark.parametrize("shift", [-0.3, 0, 0.3])
def test_peaks_may_be_shifted_scaled_and_sampled_otherwise(shift):
    t = np.linspace(0, 30, 777)
    assert judge(table(t, 5 * np.cos(3 * (t + shift)) ** 2 * np.exp(-0.1 * t)), table(T, DAMPED), **PEAKS).passed


@pytest.mark.parametrize(("factor", "passed"), [(9, True), (11, False)])
def test_a_last_row_that_hardly_moves_the_slope_still_counts(factor, passed):
    ours = np.exp(T)
    theirs = np.append(ours[:-1], factor * ours[-1])
    assert judge(table(T, theirs), table(T, ours), check="rate", rtol=0.01).passed is passed


@pytest.mark.parametrize(
    "rule", [{"check": "drift"}, *({"check": "reduce", "statistic": s} for s in ("mean", "final"))]
)
@pytest.mark.parametrize(("size", "passed"), [(90, True), (110, False)])
def test_an_instability_that_keeps_the_total_fails(rule, size, passed):
    ours = np.array([np.roll([1.0, 0, 0, 0], step) for step in range(6)])
    theirs = ours + np.outer(np.arange(6) == 4, [size, -size, 0, 0])
    found = judge(table(range(6), theirs), table(range(6), ours), rtol=1e-9, **rule)
    assert found.passed is passed
    assert passed or "blown up" in found.cause


@pytest.mark.parametrize("norm", ["pointwise", "l2"])
@pytest.mark.parametrize("times", [{}, {"times": [10, 40]}])
@pytest.mark.parametrize(
    "rule",
    [
        *({"check": check} for check in ("pointwise", "interpolate", "sign", "phase")),
        {"check": "sign", "each": "column"},
        {"check": "horizon", "until": 15},
        {"check": "horizon", "until": 35},
    ],
)
def test_stopping_never_earns_more_than_going_on_wrongly(rule, times, norm):
    ours, rule = table(STEPS, GROWING), rule | times | {"match": "u", "rtol": 1e-9, "norm": norm}
    for right in (20, 40):
        stopped = share(table(STEPS[:right], GROWING[:right]), ours, **rule)
        for late in (np.nan, 0, -1e3 * GROWING[right:], GROWING[right - 1]):
            theirs = GROWING.copy()
            theirs[right:] = late
            assert share(table(STEPS, theirs), ours, **rule) >= stopped
        assert stopped <= share(table(np.where(right > STEPS, STEPS, np.nan), GROWING), ours, **rule) < 1


def test_an_ensemble_of_minima_does_not_excuse_a_blow_up(tmp_path):
    *members, ours, theirs = 100 + np.random.default_rng(0).random((12, 50))
    for number, member in enumerate(members):
        np.save(tmp_path / f"{number}.npy", member)
    rule = {"check": "ensemble", "statistic": "min", "members": str(tmp_path / "*.npy")}
    assert judge(theirs, ours, **rule).passed
    assert "blown up" in cause(np.append(theirs[:-1], 1e9), ours, **rule)


def test_a_norm_fails_only_the_rows_of_its_rule():
    rule = {"match": "u", "times": [2, 4], "norm": "l2", "atol": 0.1}
    for theirs in (ramp(range(4)), table(range(5), [0.0, 1, 2, 3, 9])):
        assert judge(theirs, ramp(range(5)), rule).series[0].failed == (2, 3, 4)


def test_a_row_that_is_missing_before_a_horizon_costs_the_later_ones():
    def rows(keys):
        return once(t=history(keys, keys, role=Role.TIME), u=history(keys, keys))

    for keys, failed in (([0, 1, 3, 4, 5], (2, 4, 5)), ([0, 1, 2, 3, 4], (5,))):
        assert judge(rows(keys), rows(range(6)), match="u", check="horizon", until=3).series[0].failed == failed


@pytest.mark.parametrize(("check", "factor"), [("sign", -1), ("phase", np.exp(0.7j))])
def test_a_turned_history_fails_row_by_row(check, factor):
    ours, rule = table(STEPS, GROWING + 0j), {"check": check, "rtol": 1e-9}
    assert judge(table(STEPS, factor * GROWING), ours, **rule).passed
    assert share(table(STEPS[:-1], factor * GROWING[:-1]), ours, **rule) == 39 / 40
    assert judge(table(STEPS[:-1], GROWING[:-1], "cut"), ours, **rule).outcome == "unreadable"
    assert share(table(STEPS, factor * GROWING * np.where(STEPS > 30, -9, 1)[:, None]), ours, **rule) == 30 / 40


def test_a_history_passes_only_with_one_sign_for_all_rows():
    ours = np.array([1.0, 10, 100])
    (fault,) = faults(table(range(3), ours * [1, -1, 1]), table(range(3), ours), check="sign", atol=1e-9)
    assert fault[::2] == ("out_of_bound", (1, 2))


@pytest.mark.parametrize("build", [ramp, lambda times: frames(times, np.array(times, float)[:, None])])
def test_nothing_is_interpolated_over_a_wide_gap(build):
    def failed(times, ours=range(11)):
        return [key for *_, keys in faults(build(times), build(ours), check="interpolate", atol=1e-9) for key in keys]

    assert failed([0, 4, 8, 10]) == []
    assert failed([0, 1, 5.5, 8, 10]) == [2, 3, 4, 5]
    assert failed([0, 1e9]) == [*range(1, 11)]
    assert (failed([4, 6], [5]), failed([0, 1e9], [5])) == ([], [0])
