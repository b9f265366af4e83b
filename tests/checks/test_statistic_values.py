"""Every figure that a statistical check reports, against SciPy's tests or a count made bit by bit."""

import math
from dataclasses import astuple
from itertools import combinations, product

import numpy as np
import pytest
from checks.judging import cause, counts, fisher, frames, judge, measured, near, packed
from core.building import field, refusal, run
from scipy import stats

from sciverify.comparators.checks import bit_counts, bit_pairs, exact
from sciverify.comparators.checks.ensembles import Ensemble
from sciverify.comparators.checks.exact import mean_test, rates_test
from sciverify.comparators.checks.model_rates import model_rates
from sciverify.comparators.checks.shots import ShotTests
from sciverify.data.field import Role
from sciverify.readers.stim.models import Model

Z90 = stats.norm.ppf(0.9)
LOOSE = {"false_reject_rate": 0.01}


def detectable(rate, spread, alpha):
    angle = math.asin(math.sqrt(rate)) + (Z90 + stats.norm.isf(alpha / 2)) * spread / 2
    return math.sin(min(angle, math.pi / 2)) ** 2 - rate + spread**2


def test_rates_against_a_sample():
    theirs, ours = counts([0, 30, 100, 50], 100), counts([4, 20, 190, 100], 200)
    found = rates_test("bits", "D{}".format, theirs, ours, 0.01)
    p_values = [min(4 * fisher(theirs.events[n], 100, ours.events[n], 200), 1) for n in (1, 2, 0, 3)]
    assert [(rate.label, rate.p_value) for rate in found.rates] == list(
        zip(["D1", "D2", "D0", "D3"], map(near, p_values), strict=True)
    )
    change = max(detectable(rate, math.sqrt(0.015), 0.0025) for rate in (0.02, 0.1, 0.05, 0.5))
    assert astuple(found)[:8] == ("bits", False, 0.3, 0.1, None, near(p_values[0]), 0.01, near(change))
    for rate, hits in zip(found.rates, (30, 100, 0, 50), strict=True):
        assert rate.candidate == near((hits / 100, *stats.binomtest(hits, 100).proportion_ci()))
    assert rates_test("", str, theirs, ours, found.p_value).passed
    assert not rates_test("", str, counts([75], 100), counts([25], 100), 0.01, 0.5).passed
    assert astuple(rates_test("", str, counts([74], 100), counts([25], 100), 0.01, 0.5))[5:8] == (1, 0.01, 0.5)


@pytest.mark.parametrize(
    ("hits", "rate"), [(0, 0.1), (1, 0.1), (1, 0.001), (3, 0.1), (29, 0.9), (29, 0.999), (30, 0.9)]
)
def test_a_rate_against_a_known_one(hits, rate):
    found = rates_test("", str, counts([hits], 30), np.array([rate]), 1e-12)
    assert found.p_value == near(min(2 * min(stats.binom.cdf(hits, 30, rate), stats.binom.sf(hits - 1, 30, rate)), 1))
    assert found.rates[0].reference == (rate, rate, rate)
    assert found.detectable == near(detectable(min(rate, 1 - rate), math.sqrt(1 / 30), 1e-12))


def test_a_rare_event_is_found_behind_many_that_look_worse():
    theirs, ours = counts([1] * 9 + [0, 9], 10), counts([0] * 9 + [5000, 1000], 10_000)
    assert rates_test("", str, theirs, ours, 1e-4).rates[0].label == "10"
    theirs, ours = counts([1] * 9 + [0], 10), counts([0] * 9 + [9000], 10_000)
    assert not rates_test("", str, theirs, ours, 1e-4).passed


@pytest.mark.parametrize("swap", [1, -1])
def test_a_mean_is_tested_by_a_close_bound_on_its_tail(swap):
    theirs, ours = (np.array([30, 0, 70]), np.array([120, 0, 80]))[::swap]
    found = mean_test("ones", theirs, ours, 0.01)
    assert astuple(found)[:5] == ("ones", False, *(1.4, 0.8)[::swap], None)
    assert 1 <= found.p_value / fisher(70, 100, 80, 200) < 12
    spread = np.repeat([0, 1, 2], ours).std() * math.sqrt(0.015)
    assert (found.threshold, found.detectable) == (0.01, near((math.sqrt(2 * math.log(200)) + Z90) * spread))
    assert mean_test("", theirs, ours, found.p_value).passed
    assert astuple(mean_test("", np.array([0, 5]), np.array([0, 7]), 0.01))[1:8] == (True, 1, 1, None, 1, 0.01, None)
    assert mean_test("", np.array([50, 51]), np.array([50, 50]), 0.01).p_value == 1
    assert exact.sigmas(0.05) == near(Z90 + stats.norm.isf(0.025))


def test_the_bound_on_a_tail_is_the_best_of_its_form():
    from scipy import optimize, special

    scores, pooled = np.array([-1.0, 0, 3]), np.array([50.0, 30, 20])
    best = optimize.minimize(lambda x: pooled @ np.logaddexp(0, x[0] + x[1] * scores) - 30 * x[0] - 45 * x[1], [0, 0])
    chances = special.expit(best.x[0] + best.x[1] * scores)
    expected = math.exp(best.fun) * special.i0e(pooled @ (chances * (1 - chances))) / math.comb(100, 30)
    assert exact._permutation_bound(scores, pooled, 30, 45) == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("members", [6, 7])
def test_an_ensemble_predicts_one_more_run(members):
    rows, run = np.random.default_rng(0).normal(size=(members, 2)) @ [[3, 1], [0, 2]], np.array([9.0, -30])
    ensemble, joint = Ensemble(rows, np.zeros(2)), members == 7
    share, spread = 0.0025 if joint else 0.005, rows.std(axis=0, ddof=1) * math.sqrt(1 + 1 / members)
    for n, found in enumerate(ensemble.each(["a", "b"], run, 0.01)):
        p_value = stats.ttest_ind(rows[:, n], run[n : n + 1]).pvalue
        change = spread[n] * (stats.t.ppf(0.9, members - 1) + stats.t.isf(share / 2, members - 1))
        expected = "ab"[n], n == 0, run[n], near(rows[:, n].mean()), None, near(p_value), share, near(change), ()
        assert astuple(found) == expected
    gap = run - rows.mean(axis=0)
    distance = gap @ np.linalg.inv(np.cov(rows.T)) @ gap / (1 + 1 / members)
    p_value = stats.f.sf(distance * 5 / 12, 2, 5)
    expected = (
        "the distance of all summaries from the ensemble",
        False,
        near(distance**0.5),
        0,
        None,
        near(p_value),
        0.005,
    )
    assert [astuple(one)[:7] for one in ensemble.together(run, 0.01)] == [expected] * joint
    assert not Ensemble(rows[:, :1], np.zeros(1)).joint


def test_round_off_is_the_least_spread_of_an_ensemble():
    ensemble = Ensemble(np.ones((8, 2)), np.array([2.0, 4]))
    assert ensemble.spread == near(np.array([2, 4]) * math.sqrt(9 / 8))
    assert ensemble.together(np.array([7.0, 17]), 0.01)[0].candidate == near(5 / math.sqrt(9 / 8))


def test_a_models_rates_are_those_of_all_its_outcomes():
    errors = {(0,): 0.1, (0, 1): 0.7, (1, 2, 3): 0.2, (0, 2): 0.6, (2,): 0.5}
    bits, both = np.zeros(4), np.zeros((4, 4))
    for happened in product((0, 1), repeat=len(errors)):
        chance = math.prod(p if on else 1 - p for p, on in zip(errors.values(), happened, strict=True))
        shot = sum(on * np.isin(range(4), targets) for targets, on in zip(errors, happened, strict=True)) % 2
        bits, both = bits + chance * shot, both + chance * np.outer(shot, shot)
    for width in (1, 3, 4):
        rates = model_rates(Model(3, 1, errors), width)
        assert (rates.bits, rates.both) == (near(bits[:width]), near(both[np.triu_indices(width, 1)]))


def test_a_wide_model_watches_neighbours_and_each_bits_likeliest_partners():
    errors = {(0, far): far / 1000 for far in range(10, 110, 10)}
    errors |= {(far, far + step): 0.2 for far in (10, 20) for step in range(2, 10)}
    pairs = set(map(tuple, model_rates(Model(129, 0, errors), 129).pairs.T.tolist()))
    assert pairs == (errors.keys() - {(0, 10), (0, 20)}) | {(bit, bit + 1) for bit in range(128)}


def test_a_wide_sample_watches_its_correlated_pairs(monkeypatch):
    monkeypatch.setattr(bit_pairs, "_BITS_AT_ONCE", 50)
    monkeypatch.setattr(bit_pairs, "_REACH", 60)
    bits = np.zeros((400, 200), bool)
    linked = [(0, 109), (49, 55), (50, 52), (3, 199), (5, 196), (2, 110)]
    for pair in linked:
        bits[:, pair] = np.random.default_rng(pair).random((400, 1)) < 0.3
    pairs, spent, seen = bit_pairs.choose_pairs(packed(bits), 200)
    chosen = set(map(tuple, pairs.T.tolist()))
    assert chosen >= {*linked[:-1], *((bit, bit + 1) for bit in range(199))}
    assert all(last == first + 1 or bits[:, [first, last]].any(axis=0).all() for first, last in chosen)
    assert linked[-1] not in chosen
    assert (spent, seen.tolist()) == (100, (bits[:100, pairs[0]] & bits[:100, pairs[1]]).sum(axis=0).tolist())
    assert bit_pairs.choose_pairs(packed(bits[:3]), 200).bits.shape == (2, 199)
    assert bit_pairs.choose_pairs(packed(bits[:, :128]), 128)[1:] == (0, 0)
    columns, some = bit_counts.first_columns(packed(bits), 100, 200), np.arange(49, 56)
    rates = bits[:100].mean(axis=0)
    spreads = 100 * np.outer(*[(rates * (1 - rates))[some]] * 2)
    scores = 100 * abs(np.cov(bits[:100, some].T, ddof=0)) / np.sqrt(spreads + 1)
    assert bit_pairs._correlations(columns, rates, 100, some, some) == pytest.approx(scores)


def test_each_test_of_shots_has_its_share_and_its_counts():
    ours = np.repeat([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]], [20, 10, 8, 1, 1], axis=0)
    theirs = np.repeat([[0, 0, 0], [1, 1, 1], [0, 1, 1], [0, 1, 0]], [5, 13, 1, 1], axis=0)
    tests = ShotTests(packed(ours), {"width": 3, "measurements": 1, "detectors": 1, "observables": 1})
    found = tests.run(tests.count(packed(theirs), 20), 0.08)
    names = ["bits", "pairs", "the number of ones in a shot", "heavy shots", "repeats"]
    assert [(one.name, one.threshold) for one in found] == list(
        zip(names, [0.02, 0.02, 0.01, 0.01, 0.005], strict=True)
    )
    events = {name: lambda bits, n=n: bits[:, n].mean() for n, name in enumerate(("M0", "D0", "L0"))}
    for (a, first), (b, second) in combinations(enumerate(list(events)), 2):
        events[f"{first} & {second}"] = lambda bits, a=a, b=b: (bits[:, a] & bits[:, b]).mean()
    events |= {f"shots with {n} or more ones": lambda bits, n=n: (bits.sum(axis=1) >= n).mean() for n in (1, 2, 3)}
    events["shots that are never repeated"] = lambda bits: 1 / len(bits)
    rates = {rate.label: (rate.candidate.rate, rate.reference.rate) for one in found for rate in one.rates}
    assert rates == {name: (rate(theirs), rate(ours)) for name, rate in events.items()}
    assert (found[2].candidate, found[2].reference) == (2.1, 0.725)


def test_shots_that_are_no_evidence_are_refused():
    bits, rule = np.random.default_rng(0).random((200, 3)) < 0.5, {"check": "shots"}
    (finding,) = judge(bits, bits, **rule).findings
    assert (finding.passed, finding.cells, finding.statistics[0].threshold) == (True, 600, 2.5e-7)
    assert {rate.label for rate in finding.statistics[0].rates} == {"bit 0", "bit 1", "bit 2"}
    assert cause(bits[1:], bits, **rule) == "missing: it has 199 shots, and 200 are needed"
    assert judge(bits[:150], bits, shots=150, **rule).passed
    assert cause(bits * 2, bits, **rule) == "out_of_bound: it holds values other than 0 and 1"
    found = judge(np.tile(bits, (11, 1)), bits, **rule)
    assert (found.findings[0].cells, found.notes) == (
        6000,
        ("the array: only the candidate's first 2,000 shots were read",),
    )
    for wrong in (bits[0], bits[:0]):
        assert refusal(judge, bits, wrong, **rule).endswith(
            ": the reference must hold shots: one row of bits for each, and at least one row"
        )
    rare, too_few = np.eye(200, 3), "200 shots are too few to tell the reference's from empty ones"
    assert judge(rare, rare, **rule).notes == (f"the array: {too_few}, so a pass says little",)
    assert cause(rare * 0, rare, **rule) == f"out_of_bound: all its shots are alike, and {too_few}"
    assert judge(rare * 0, rare * 0, **rule).passed


def test_samples_are_held_to_kolmogorov_and_smirnovs_test():
    ours, rule = np.arange(100.0), {"check": "distribution", "effect": 0.01, "top": LOOSE}
    theirs = np.arange(200.0) / 2 + 30
    (found,) = judge(theirs, ours, **rule).findings[0].statistics
    change = math.sqrt(math.log(200) / 2 * 0.015) + Z90 * math.sqrt(0.015) / 2
    p_value = stats.ks_2samp(theirs, ours).pvalue
    assert astuple(found)[1:] == (False, near(0.305), 0, None, near(p_value), 0.01, near(change), ())
    assert cause(theirs, ours, **rule) == (
        f"out_of_bound: the distance between the distributions is 0.305, against 0: "
        f"p = {p_value:.2g}, under the threshold of 0.01"
    )
    assert [judge(theirs, ours, **rule | {"effect": effect}).passed for effect in (found.candidate, 0.31)] == [
        False,
        True,
    ]
    assert cause(ours[1:], ours, **rule) == "missing: it has 99 samples, and 100 are needed"
    assert judge(ours[::2], ours, samples=50, **rule).passed
    assert cause(ours * 0, ours, **rule) == "out_of_bound: all its samples are equal, though the reference's differ"
    assert cause(ours * 1j, ours, **rule) == "wrong_label: it holds complex numbers, which have no order"
    assert refusal(judge, ours, ours[:21], **rule).endswith(": 21 samples are too few to tell it from a constant")
    assert judge(ours[:22], ours[:22], **rule).passed
    for count, passed in ((9, True), (12, False)):
        assert judge(ours * 0, ours * (ours >= 100 - count), **rule).passed == passed


def test_each_frame_and_component_of_a_sample_has_a_share_of_the_rate():
    def sample(*shifts):
        return field(np.arange(100.0)[:, None] * [1, 2] + shifts, axes=("n", "component"))

    ours = run({n: {"u": sample(n, n)} for n in range(3)})
    rule = {"check": "distribution", "effect": 0.01, "top": {"false_reject_rate": 0.06}}
    (finding,) = judge(
        run({0: {"u": sample(0, 0)}, 1: {"u": sample(0, 90)}, 2: {"u": sample(90, 0)}}), ours, **rule
    ).findings
    assert (finding.cells, finding.frames, finding.check) == (600, (1, 2), "distribution")
    assert [(one.name[-14:], one.passed, one.threshold) for one in finding.statistics] == [
        ("of component 0", True, near(0.01)),
        ("of component 1", False, near(0.01)),
    ]
    (finding,) = judge(run({n: {"u": sample(min(n, 1), 0)} for n in range(3)}), ours, **rule).failures
    assert (finding.frames, finding.message[:23]) == ((2,), "it has stopped changing")


def test_a_histogram_is_tested_by_bin_by_running_sum_and_by_total():
    ours, theirs = np.array([100, 200, 100]), np.array([160, 200, 140])
    rule = {"check": "histogram", "effect": 0.01, "top": {"false_reject_rate": 0.06}}
    found = judge(frames([0, 1], [ours, theirs]), frames([0, 1], [ours, ours]), **rule)
    bins, sums, total = measured(found).values()
    assert [(one.name, one.threshold) for one in (bins, sums, total)] == [
        (name, near(0.01)) for name in ("bins", "running sums", "the total")
    ]
    assert (bins.rates[0].label, bins.p_value) == ("bin 1", near(3 * fisher(200, 500, 200, 400)))
    assert (sums.rates[0].label, sums.candidate, sums.reference) == ("bins 0 to 0", 0.32, 0.25)
    change = 1600 * detectable(0.5, 1 / 30, 0.01)
    assert astuple(total)[1:] == (
        False,
        500,
        400,
        None,
        near(stats.binomtest(500, 900).pvalue),
        near(0.01),
        near(change),
        (),
    )
    assert (found.failures[0].cells, found.failures[0].frames, found.failures[0].time) == (6, (1,), 1)
    assert judge(ours * 2, ours, samples=800, **rule).passed
    assert cause(ours, ours, samples=401, **rule) == "missing: it has 400 samples, and 401 are needed"
    for wrong in (ours + 0.5, ours - 101, ours * 1j, np.ma.masked_equal(ours, 200)):
        assert cause(wrong, ours, **rule) == "out_of_bound: its bins must hold counts: whole numbers of at least 0"
    for wrong in (ours * 0, ours * 4e10):
        assert cause(wrong, ours, **rule) == "out_of_bound: its bins must hold from 1 to 1e+13 samples in all"
    assert refusal(judge, ours, ours // 25, **rule).endswith(": 16 samples are too few to tell two histograms apart")
    assert "stopped changing" in cause(frames([0, 1], [ours * 9] * 2), frames([0, 1], [ours * 9, ours * 9 + 9]), **rule)
    assert judge(frames([0, 1], [ours] * 2), frames([0, 1], [ours, ours + 1]), **rule | {"top": {}}).passed


def test_errors_count_among_the_shots_that_were_kept():
    def task(shots=1000, errors=100, discards=200):
        return {"a/shots": shots, "a/errors": errors, "a/discards": discards}

    rule = {"check": "error_rate"}
    found = judge(task(2000, 450, 500), task(), **rule)
    assert [(one.passed, one.cells) for one in found.findings] == [(True, 1), (False, 1), (True, 1)]
    errors, discards = measured(found).values()
    assert astuple(errors)[:7] == ("errors", False, 0.3, 0.125, None, near(fisher(450, 1500, 100, 800)), 1e-6 / 3)
    assert (discards.candidate, discards.reference) == (0.25, 0.2)
    assert found.cause.startswith("a/errors: the rate of errors is 0.3, against 0.125: p = ")
    advice = "; if it stops at a number of errors, give that as `errors` in a rule"
    assert judge(task(999), task(), **rule).cause == f"a/shots: it has 999 shots, and 1,000 are needed{advice}"
    assert judge(task(999), task(), errors=101, **rule).cause == "a/shots: it has 999 shots, and 1,000 are needed"
    assert all(judge(task(999), task(), **rule, **own).passed for own in ({"errors": 100}, {"shots": 999}))
    for wrong in (-1, 0.5, 1j, 1e14, np.ma.masked):
        assert (
            judge(task(errors=wrong), task(), **rule).cause == "a/shots: errors is not a whole number from 0 to 1e+13"
        )
    assert judge(task(errors=[1, 1]), task(), **rule).cause == "a/shots: errors is not one number"
    assert judge(task(errors=801), task(), **rule).cause == "a/errors: 801 errors in 800 shots are no rate"
    assert judge(task(1000, 0, 1000), task(), **rule).cause == "a/errors: 0 errors in 0 shots are no rate"
    assert (
        refusal(judge, task(), {"a/errors": 1}, **rule)
        == "check = 'error_rate' cannot judge a/errors: there is no count a/shots beside it"
    )
    note = "a/errors: 22 errors are too few to tell the reference from a run that has none, so a pass says little"
    assert [judge(task(errors=n), task(errors=n), **rule).notes for n in (0, 22, 23)] == [(), (note,), ()]


def test_error_rates_in_frames_share_the_rate_and_keep_their_times():
    def sweep(*times):
        counts = {"shots": 1000, "errors": 100}
        return run({key: counts | {"t": field(time, role=Role.TIME)} for key, time in enumerate(times)})

    assert measured(judge(sweep(0.0, 1.0), sweep(0.0, 1.0), check="error_rate"))["errors"].threshold == 2.5e-7
    assert judge(sweep(0.0, 0.5), sweep(0.0, 1.0), check="error_rate").outcome == "wrong_time"
