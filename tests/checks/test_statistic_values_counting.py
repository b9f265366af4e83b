"""Counting across blocks, the choice of what to count, and the edges of the tests on counts."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from checks.judging import counts, fisher, judge, measured, near, packed
from core.building import Breaking
from scipy import stats

from sciverify.comparators.checks import bit_counts, bit_pairs, exact
from sciverify.comparators.checks.exact import mean_test, rates_test
from sciverify.data.errors import ReadError

NO_PAIRS = np.empty((2, 0), int)


@pytest.mark.parametrize("words", [1, 3])
def test_blocks_add_up_to_the_shots_that_were_asked_for(monkeypatch, words):
    monkeypatch.setattr(bit_counts, "_MAX_BLOCK_BYTES", 700)
    monkeypatch.setattr(bit_counts, "_WORDS_IN_CACHE", words)
    bits = np.random.default_rng(words).random((300, 70)) < 0.4
    pairs, parities = np.array([range(7), range(63, 70)]), [(0, 5, 69), (1, 2, 3), (4, 9), (7, 64), (8, 65)]
    layers = [np.array([one[n] for one in parities if len(one) > n]) for n in range(3)]
    counted, first = bit_counts.tally(packed(bits), 200, 70, pairs, layers=layers), bits[:200]
    assert (counted.shots, len(counted.hashes)) == (200, 200)
    assert counted.bits.tolist() == first.sum(axis=0).tolist()
    assert counted.pairs.tolist() == (first[:, :7] & first[:, 63:]).sum(axis=0).tolist()
    assert counted.weights.tolist() == np.bincount(first.sum(axis=1), minlength=71).tolist()
    assert counted.parities.tolist() == [(first[:, one].sum(axis=1) % 2).sum() for one in parities]
    assert counted.bits.dtype == counted.parities.dtype == np.int64


def test_shots_that_differ_in_the_top_bits_of_words_have_other_hashes():
    tops = [bit for word in range(4) for bit in range(64 * word + 60, 64 * word + 64)]
    bits = [np.isin(range(256), pair) for pair in combinations(tops, 2)]
    assert len(set(bit_counts.tally(packed(bits), len(bits), 256, NO_PAIRS).hashes >> np.uint64(1))) == len(bits)


def test_shots_that_cannot_be_read_are_named_so():
    with pytest.raises(ReadError, match="the disk is gone"):
        bit_counts.tally(replace(packed([[1]]), source=Breaking([1])), 1, 1, NO_PAIRS)


def test_each_bit_of_a_wide_shot_gets_its_four_best_partners():
    random = np.random.default_rng(0)
    bits = np.zeros((800, 129), bool)
    bits[:, 0] = random.random(800) < 0.5
    for partner, noise in zip((10, 20, 30, 40, 50), (0, 0.02, 0.04, 0.06, 0.3), strict=True):
        bits[:, partner] = bits[:, 0] ^ (random.random(800) < noise)
    first, second = bit_pairs.choose_pairs(packed(bits), 129).bits
    assert second[first == 0].tolist() == [1, 10, 20, 30, 40]
    assert (first < second).all()
    assert bit_pairs.choose_pairs(packed(bits[:, :128]), 128).bits.shape == (2, math.comb(128, 2))
    assert bit_pairs._strongest(np.array([[0, 0.5]]), np.array([3]), np.array([4, 5]), 2).tolist() == [[3], [5]]


@pytest.mark.parametrize(("shots", "size", "spent"), [(70, 10**6, 70), (10**6, 1705, 100), (10**6, 1, 64)])
def test_the_shots_spent_on_choosing_pairs_are_limited(monkeypatch, shots, size, spent):
    monkeypatch.setattr(bit_pairs, "_SCOUTED_SHOTS", shots)
    monkeypatch.setattr(bit_pairs, "_SCOUTED_BYTES", size)
    assert bit_pairs.choose_pairs(packed(np.zeros((800, 129))), 129).spent == spent


def test_events_that_are_equally_likely_are_shown_by_their_difference():
    found = rates_test("", str, counts([50, 90, 12], 100), np.array([0.49, 0.93, 0.1]), 0.01, effect=0.1)
    assert [(rate.label, rate.p_value) for rate in found.rates] == [("1", 1), ("2", 1), ("0", 1)]


def test_the_most_significant_of_many_events_is_reported():
    theirs, ours = counts([540] * 9 + [12] + [990] * 9, 1000), counts([1000] * 9 + [2] + [1978] * 9, 2000)
    found = rates_test("", str, theirs, ours, 1e-9)
    assert (found.rates[0].label, found.p_value) == ("9", near(19 * fisher(12, 1000, 2, 2000)))


def test_no_event_under_the_threshold_hides_behind_others_just_over_it():
    theirs, ours = counts([2] * 9 + [0], 20), counts([0] * 9 + [5400], 10_000)
    hidden, shown = 10 * fisher(0, 20, 5400, 10_000), 10 * fisher(2, 20, 0, 10_000)
    assert hidden < 1e-5 < shown
    found = rates_test("", str, theirs, ours, 1e-5)
    assert (found.passed, found.p_value) == (False, near(hidden))
    assert exact._fisher_where_small(theirs, ours, np.ones(10, bool), exact.fisher(2, 20, 0, 10_000)).argmin() == 9


def test_a_change_beyond_certainty_is_not_called_detectable():
    assert rates_test("", str, counts([2], 4), np.array([0.5]), 1e-6).detectable == near(0.5 + 1 / 4)


@pytest.mark.parametrize("sizes", [(40_000, 40_000), (400, 40_000), (40_000, 400)])
def test_fishers_tail_is_summed_far_enough(sizes):
    hits, others = sizes[0] // 2 + 30, sizes[1] // 2
    assert exact.fisher(hits, sizes[0], others, sizes[1]) == near(fisher(hits, sizes[0], others, sizes[1]))


@pytest.mark.parametrize(("theirs", "ours"), [([5, 20, 5], [200, 90, 10]), ([290, 8, 2], [10, 15, 5])])
def test_a_means_p_value_is_twice_the_bound_on_its_tail(theirs, ours):
    theirs, ours = np.array(theirs), np.array(ours)
    values = np.arange(3.0) * (1 if theirs[0] < ours[0] else -1)
    bound = exact._permutation_bound(values, (theirs + ours) * 1.0, theirs.sum(), values @ theirs)
    assert mean_test("", theirs, ours, 0.01).p_value == pytest.approx(2 * bound, rel=1e-3, abs=0)


def test_the_bound_on_a_tail_stays_close_for_large_counts_and_far_values():
    for shift in (0, 5000):
        theirs, ours = np.zeros((2, shift + 2), int)
        theirs[shift:], ours[shift:] = [990_000, 10_000], [991_000, 9000]
        assert 1 <= mean_test("", theirs, ours, 0.01).p_value / exact.fisher(10_000, 10**6, 9000, 10**6) < 25
    theirs, ours = np.array([0, 30]), np.array([100_000, 0])
    assert 1 <= mean_test("", theirs, ours, 0.01).p_value * math.comb(100_030, 30) / 2 * 1.001 < 2


def test_counts_of_errors_need_no_discards_beside_them():
    rule = {"check": "error_rate"}
    found = measured(judge({"shots": 10**13, "errors": 10**12}, {"shots": 1000, "errors": 200}, **rule))["errors"]
    assert (found.passed, found.candidate, found.reference) == (False, 0.1, 0.2)
    assert judge({"shots": 1, "errors": 0}, {"shots": 1, "errors": 0}, **rule).passed
    assert judge({"errors": 0}, {"shots": 1, "errors": 0}, **rule).outcome == "missing"
    assert judge({"shots": 999}, {"shots": 1000}, errors=1, **rule).outcome == "missing"


def test_a_run_without_errors_has_at_least_one_shot():
    ours = {"shots": 1000, "errors": 99, "discards": 900}
    assert stats.hypergeom(101, 99, 1).cdf(0) * 2 > 0.01 > stats.hypergeom(102, 99, 2).cdf(0) * 2
    for shots, weak in ((1, True), (19, True), (20, False)):  # of which a tenth are kept
        assert bool(judge(ours, ours, check="error_rate", shots=shots, top={"false_reject_rate": 0.03}).notes) == weak
