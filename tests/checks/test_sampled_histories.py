"""Samples and counts with more than one axis: histories, components and phase space."""

import numpy as np
import pytest
import xarray as xr
from checks.judging import frames, judge, table

from sciverify.tolerances.rubric import FALSE_REJECT_RATE

TIMES = np.arange(6.0)
HEATING = 1 + TIMES[:, None]
DISTRIBUTION = {"match": "u", "check": "distribution", "effect": 0.01}
HISTOGRAM = {"match": "u", "check": "histogram", "effect": 0.005}


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape or (6, 3000))


def counted(samples):
    return np.array([np.histogram(row, 40, (-9, 9))[0] for row in samples])


WAYS = {
    "files": frames,
    "table": table,
    "arrays": lambda t, u: {"t": t, "u": u},
    "arrays, time last": lambda t, u: {"t": t, "u": u.T},
    "named": lambda t, u: xr.Dataset({"u": (("time", "particle"), u)}, {"time": t}),
    "named, time last": lambda t, u: xr.Dataset({"u": (("particle", "time"), u.T)}, {"time": t}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("rule", "stored"), [(DISTRIBUTION, np.asarray), (HISTOGRAM, counted)])
def test_a_history_is_judged_frame_by_frame(way, rule, stored):
    def failed(theirs, ours):
        return judge(WAYS[way](TIMES, stored(theirs)), WAYS[way](TIMES, stored(ours)), **rule).series[0].failed

    assert failed(normal(1) * HEATING, normal(0) * HEATING) == ()
    assert failed(normal(1) * HEATING[[0, 1, 2, 5, 4, 0]], normal(0) * HEATING) == (3, 5)
    assert failed(normal(1)[[0] * 6], normal(0)) == (1, 2, 3, 4, 5)


def test_particles_may_keep_their_speeds_from_frame_to_frame():
    for seed in range(0, 20, 2):
        theirs, ours = (table(np.arange(40.0), normal(n, 500) + 0.01 * normal(n, 40, 500)) for n in (seed, seed + 1))
        assert judge(theirs, ours, **DISTRIBUTION).passed


def test_rows_pair_by_their_times():
    def heating(seed, times):
        return table(times, normal(seed, len(times), 3000) * (1 + times[:, None]))

    def failed(times, **more):
        return judge(heating(1, times), heating(0, TIMES), **DISTRIBUTION, **more).series[0].failed

    assert failed(TIMES * 1.01) == failed(np.arange(0, 7, 0.25)) == ()
    assert failed(TIMES[:4]) == failed(TIMES[:4], samples=1000) == (4, 5)
    assert failed(TIMES[[0, 1, 3, 4, 5]]) == (2,)
    assert failed(TIMES[[0, 1, 2, 1, 4, 5]]) == (3, 4, 5)
    assert failed(TIMES, samples=15_000) == ()
    assert failed(TIMES[:4], frames=[0, 3]) != ()  # the other rows are held pointwise


def test_a_history_of_counts_may_start_empty():
    def run(seed, rows):
        return table(TIMES, counted(normal(seed))[rows] * (TIMES[:, None] > 0))

    assert judge(run(1, ...), run(0, ...), **HISTOGRAM).passed
    assert judge(run(1, [1] * 6), run(0, ...), **HISTOGRAM).series[0].failed == (2, 3, 4, 5)


def test_a_narrow_history_is_judged_in_stretches():
    times = np.arange(900.0)
    spread = 1 + times[:, None] / 100
    reference = table(times, normal(0, 900, 20) * spread)
    assert judge(table(times, normal(1, 900, 20) * spread), reference, **DISTRIBUTION).passed
    assert not judge(table(times, normal(1, 900, 20) * spread[::-1]), reference, **DISTRIBUTION).passed


def test_the_rows_of_one_column_are_its_samples():
    times, values = np.arange(3000.0), np.sort(normal(0, 3000))
    assert judge(table(times, normal(1, 3000)), table(times, values), **DISTRIBUTION).passed


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_exchanged_components_fail(turn):
    reference = {"u": turn(normal(0, 5000, 3) * [1, 2, 3])}
    assert judge({"u": turn(normal(1, 5000, 3) * [1, 2, 3])}, reference, **DISTRIBUTION).passed
    assert not judge({"u": turn(normal(1, 5000, 3) * [3, 2, 1])}, reference, **DISTRIBUTION).passed


@pytest.mark.parametrize("axis", range(3))
def test_counts_are_summed_along_every_axis(axis):
    def counts(seed, spread):
        samples = normal(seed, 30_000, 3) * np.where(np.arange(3) == axis, spread, 1)
        return {"u": np.histogramdd(samples, 40, [(-7, 7)] * 3)[0]}

    rule = HISTOGRAM | {"effect": 0.03}
    assert judge(counts(1, 1), counts(0, 1), **rule).passed
    assert "bins 0 to (" in judge(counts(1, 1.4), counts(0, 1), **rule).cause


def test_changes_in_fine_bins_add_up():
    def counts(seed, ripple):
        return {"u": np.random.default_rng(seed).poisson(1e6 * (1 + ripple * (-1) ** np.arange(1000)))}

    assert not judge(counts(1, 0.02), counts(0, 0), **HISTOGRAM).passed
    assert judge(counts(1, 0.009), counts(0, 0), **HISTOGRAM).passed


def test_small_rows_may_not_repeat():
    reference = table(TIMES, normal(0, 6, 50))
    assert judge(table(TIMES, normal(1, 6, 50)), reference, **DISTRIBUTION).passed
    assert "repeats" in judge(table(TIMES, normal(1, 6, 50)[[0] * 6]), reference, **DISTRIBUTION).cause


@pytest.mark.parametrize(("scale", "shift"), [(2, 0), (1, 0.1)])
def test_a_change_too_small_for_any_row_fails_them_all(scale, shift):
    times = np.arange(200.0)
    reference, right = (table(times, normal(seed, 200, 150)) for seed in (0, 1))
    wrong = normal(1, 200, 150) * scale + shift
    assert judge(right, reference, **DISTRIBUTION).passed
    assert "over all rows" in judge(table(times, wrong), reference, **DISTRIBUTION).cause
    assert len(judge(table(times[:-1], wrong[:-1]), reference, **DISTRIBUTION).series[0].failed) == 200


def poisson_rows(seed, mean):
    return table(np.arange(200.0), np.random.default_rng(seed).poisson(mean, (200, 10)))


def test_a_small_loss_in_every_row_of_counts_fails():
    assert judge(poisson_rows(1, 20), poisson_rows(0, 20), **HISTOGRAM).passed
    assert "the total over all rows" in judge(poisson_rows(1, 18), poisson_rows(0, 20), **HISTOGRAM).cause


def test_rows_may_share_a_total_of_samples_by_chance():
    def passed(means):
        return judge(poisson_rows(1, means), poisson_rows(0, 20), **HISTOGRAM, samples=38_000).passed

    assert passed(20)
    assert not passed(18)
    assert not passed(np.r_[1, [20] * 199][:, None])


@pytest.mark.parametrize("way", ["arrays", "arrays, time last", "named", "named, time last"])
@pytest.mark.parametrize("ours", [50, 2000])
def test_a_row_may_have_another_number_of_samples(way, ours):
    def passed(theirs, scale=1, **more):
        runs = (WAYS[way](TIMES, values) for values in (normal(1, 6, theirs) * scale, normal(0, 6, ours)))
        return judge(*runs, **DISTRIBUTION, **more).passed

    assert passed(2 * ours)
    assert passed(ours // 2, samples=3 * ours)
    assert not passed(ours // 2)
    assert not passed(2 * ours, scale=9)


def test_rows_at_other_times_are_told_what_to_do():
    runs = table(np.r_[0, 0.1, 0.2, 3, 4, 5], normal(1)), table(TIMES, normal(0))
    assert "pairs the rows by position" in judge(*runs, **DISTRIBUTION).cause
    assert judge(*runs, {"match": "t", "skip": True}, **DISTRIBUTION).passed


@pytest.mark.parametrize("left", [0, 2])
def test_a_missing_column_is_not_made_up_for_by_the_others(left):
    theirs = np.ma.masked_array(normal(1, 3000, 3))
    theirs[left:, 2] = np.ma.masked
    assert judge({"u": theirs}, {"u": normal(0, 2000, 3)}, **DISTRIBUTION).outcome == "missing"


def test_the_rows_share_the_false_reject_rate():
    def least_threshold(rows):
        ours, theirs = (table(range(rows), np.random.default_rng(seed).normal(size=(rows, 2000))) for seed in (0, 1))
        comparison = judge(theirs, ours, match="u", check="distribution", effect=0.01)
        return min(one.threshold for finding in comparison.findings for one in finding.statistics if one.threshold)

    assert least_threshold(8) == pytest.approx(least_threshold(2) / 4)
    assert least_threshold(2) <= FALSE_REJECT_RATE / 4
