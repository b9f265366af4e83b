"""Which values count as samples, and what an ensemble makes of its members."""

import numpy as np
import pytest
from checks.judging import cause, frames, judge, measured, problem, table
from core.building import field, history, once, refusal, run
from scipy import stats

from sciverify.comparators.checks.ensembles import Ensemble
from sciverify.data.field import Role

LINE = np.arange(100.0)
SAMPLES = {"check": "distribution", "effect": 0.01, "top": {"false_reject_rate": 0.01}}
BINS = SAMPLES | {"check": "histogram"}


def distances(*runs, **rule):
    return [one.candidate for one in measured(judge(*runs, **SAMPLES | rule)).values()]


def test_only_the_cells_that_the_rule_covers_are_samples():
    ours, rest = np.r_[LINE, np.full(50, np.nan)], {"match": "*", "skip": True}
    rule = {"index": {"axis0": [0, 99]}}
    assert measured(judge(ours + 30, ours, rest, **SAMPLES, **rule)).popitem()[1].candidate == pytest.approx(0.3)
    assert judge(np.r_[ours, 0], ours, rest, **SAMPLES, **rule).outcome == "wrong_shape"


def test_masked_values_are_no_samples():
    theirs = np.ma.masked_equal(np.r_[LINE + 20, [-1] * 50], -1)
    assert distances(theirs, np.ma.masked_equal(np.r_[[-5] * 9, LINE], -5)) == pytest.approx([0.2])
    assert judge(theirs[1:], LINE, **SAMPLES).outcome == "missing"


def test_components_are_the_references_last_axis():
    ours = np.stack([LINE, LINE + 1000], axis=-1).reshape(10, 10, 2)
    reference = once(u=field(ours, axes=("i", "j", "component")))
    assert distances(once(u=ours + np.array([0, 40])), reference) == pytest.approx([0, 0.4])


def test_samples_may_rest_where_the_reference_does():
    assert judge(frames([0, 1], [LINE + 1] * 2), frames([0, 1], [LINE] * 2), **SAMPLES).passed


def test_too_few_samples_cannot_be_asked_for():
    assert "5 samples are too few" in refusal(judge, LINE, LINE, samples=5, **SAMPLES)


def test_a_history_of_samples_must_be_whole_and_span_the_times():
    ours = table(LINE, LINE)
    assert cause(table(LINE, LINE, "cut"), ours, **SAMPLES) == "unreadable: cut"
    assert judge(table(LINE + 0.25, LINE), ours, **SAMPLES).passed
    for samples in ({}, {"samples": 100}, {"samples": 50}):
        assert judge(table(LINE * 0.4, LINE), ours, **SAMPLES, **samples).outcome == "missing"
    half = table(LINE / 2, LINE)
    assert [judge(half, ours, samples=count, **SAMPLES).passed for count in (50, 51)] == [True, False]
    assert judge(half, ours, {"match": "t", "skip": True}, **SAMPLES).passed
    assert judge(half, ours, {"match": "t", "atol": 50}, **SAMPLES).passed
    assert "do not increase" in problem(table(LINE[::-1], LINE), **SAMPLES)


def test_each_history_of_samples_has_its_own_times():
    def halves(pace):
        rows = range(100)
        times = [history(rows, LINE * pace + 500 * key, role=Role.TIME) for key in range(2)]
        return run({key: {"t": times[key], "u": history(rows, LINE + key)} for key in range(2)})

    assert [judge(halves(pace), halves(1), **SAMPLES).passed for pace in (1.001, 0.5)] == [True, False]


def test_a_histogram_passes_over_differences_under_its_effect():
    ours, theirs = np.array([500_000, 500_000]), np.array([505_000, 495_000])
    assert [judge(theirs, ours, **BINS | {"effect": effect}).passed for effect in (0.0051, 0.0049)] == [True, False]
    assert judge([10**13, 0], [10**13, 0], **BINS).passed
    assert not judge(np.int64([2**62] * 4 + [100]), [0, 0, 0, 0, 100], **BINS).passed


def test_a_histogram_in_rows_has_the_references_bins_and_times():
    bins = np.full(3, 100.0)
    assert judge(table([0, 1, 2, 3], np.r_[bins, 900]), table([0, 1, 2], bins), **BINS).outcome == "wrong_shape"
    assert judge(table([0, 1, 2.1], bins), table([0, 1, 2], bins), **BINS).outcome == "wrong_time"
    assert judge(frames([0, 1.01], [bins] * 2), frames([0, 1], [bins] * 2), **BINS).passed


def test_an_ensembles_tests_fail_just_under_their_thresholds():
    rows, other = np.random.default_rng(0).normal(size=(8, 2)), np.array([3.0, -3])
    ensemble = Ensemble(rows, np.zeros(2))
    joint, each = ensemble.together(other, 0.01)[0].p_value, ensemble.each(["a", "b"], other, 0.01)[0].p_value
    assert [ensemble.together(other, share * joint)[0].passed for share in (2, 2.01)] == [True, False]
    assert [ensemble.each(["a", "b"], other, share * each)[0].passed for share in (4, 4.01)] == [True, False]


def test_an_ensemble_without_spread_accepts_only_its_own_value():
    ensemble = Ensemble(np.zeros((8, 2)), np.zeros(2))
    with np.errstate(all="ignore"):
        assert [one.passed for one in ensemble.each(["a", "b"], np.array([0, 1e-9]), 0.01)] == [True, False]
        assert [ensemble.together(np.array([0, size]), 0.01)[0].passed for size in (0, 1e-9)] == [True, False]


@pytest.fixture
def related(tmp_path):
    """Seven runs, in each of which b is about a."""
    levels = 100 + np.array([[0, 0.01], [1, 1], [2, 2.01], [3, 2.99], [4, 4], [5, 5.01], [6, 5.99]])
    for number, (a, b) in enumerate(levels):
        np.savez(tmp_path / f"m{number}.npz", a=[a], b=[b])
    rule = {"check": "ensemble", "members": str(tmp_path / "m*.npz"), "statistic": "mean"}
    return levels, lambda **fields: judge(fields, tmp_path / "m0.npz", top={"false_reject_rate": 0.01}, **rule)


def test_a_broken_relation_fails_though_each_value_is_usual(related):
    levels, compare = related
    first, second = compare(a=[101.0], b=[105.0]).findings
    assert [(one.passed, one.cells) for one in (first, second)] == [(False, 1)] * 2
    own, joint = first.statistics
    assert (own.name, own.passed, joint.passed) == ("the mean", True, False)
    assert own.p_value == pytest.approx(stats.ttest_ind(levels[:, 0], [101]).pvalue)


def test_a_missing_field_does_not_fail_the_others_of_an_ensemble(related):
    assert [one.outcome for one in related[1](a=[101.0]).findings] == ["passed", "missing"]


@pytest.mark.parametrize("values", [[np.nan], [1e308, 1e308]])
def test_a_bad_member_is_named(related, tmp_path, values):
    np.savez(tmp_path / "m0.npz", a=[[1.0] * len(values)], b=[1.0])
    for number in (1, 2):
        np.savez(tmp_path / f"m{number}.npz", a=[[2.0] * len(values)], b=[1.0])
    np.savez(tmp_path / "m3.npz", a=[values], b=[1.0])
    assert "m3.npz" in refusal(related[1], a=[1.0], b=[1.0])
