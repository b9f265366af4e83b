"""The tails and the counting, against slow and plain versions."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sciverify.comparators.checks.bit_counts import tally
from sciverify.comparators.checks.exact import Counts, fisher, interval, mean_test, rate_test, rates_test
from sciverify.comparators.checks.model_rates import model_rates
from sciverify.data.field import Field
from sciverify.readers.stim.models import Model


@pytest.mark.parametrize("sizes", [(5, 9), (100, 100), (100, 20_000), (10**6, 10**6), (10**8, 10**7)])
def test_fisher_is_twice_scipys_smaller_tail(sizes):
    random = np.random.default_rng(0)
    for rate, shift in itertools.product((1e-4, 0.03, 0.5, 0.98), (0, 2, 8)):
        ours = int(random.binomial(sizes[1], rate))
        theirs = min(int(random.binomial(sizes[0], rate) + shift * math.sqrt(sizes[0] * rate * (1 - rate))), sizes[0])
        law = stats.hypergeom(sum(sizes), theirs + ours, sizes[0])
        expected = min(2 * min(law.cdf(theirs), law.sf(theirs - 1)), 1)
        assert fisher(theirs, sizes[0], ours, sizes[1]) == pytest.approx(expected, rel=1e-5)


def test_known_rates_and_intervals():
    for hits, rate in ((0, 0.1), (3, 0.001), (200, 0.9), (0, 0.0), (1, 0.0), (199, 1.0)):
        counts = Counts(np.array([hits]), 200)
        expected = min(2 * min(stats.binom.cdf(hits, 200, rate), stats.binom.sf(hits - 1, 200, rate)), 1)
        assert rates_test("", str, counts, np.array([rate]), 0.01).p_value == pytest.approx(expected)
        assert interval(counts, 0)[1:] == pytest.approx(tuple(stats.binomtest(hits, 200).proportion_ci()))


def test_the_worst_event_is_found_behind_rare_ones_with_larger_scores():
    theirs, ours = Counts(np.array([2] * 20 + [78]), 100), Counts(np.array([0] * 20 + [10_000]), 20_000)
    assert rates_test("", str, theirs, ours, 1e-6).rates[0].label == "20"


@pytest.mark.parametrize("values", [(0, 1, 2), (0, 2, 4), (0, 1, 40)])
def test_the_bound_on_a_mean_is_never_under_the_exact_tail(values):
    pooled, drawn = (40, 25, 6), 30
    draws = [(drawn - b - c, b, c) for b in range(26) for c in range(7) if b + c <= drawn]
    chances = np.array([math.prod(map(math.comb, pooled, draw)) / math.comb(71, drawn) for draw in draws])
    totals = np.array(draws) @ values
    for draw, total in zip(draws, totals, strict=True):
        sides = (np.bincount(values, counts).astype(int) for counts in (draw, np.subtract(pooled, draw)))
        exact = min(2 * min(chances[totals >= total].sum(), chances[totals <= total].sum()), 1)
        assert mean_test("", *sides, 0.01).p_value >= exact * (1 - 1e-9)


@pytest.mark.parametrize(("shots", "width"), [(1, 1), (63, 8), (1000, 65), (30_000, 1001)])
def test_counts_in_packed_bits(shots, width):
    random = np.random.default_rng(0)
    bits, pairs = random.random((shots, width), np.float32) < 0.3, random.integers(0, width, (2, 50))
    bits[shots // 2] = bits[0]
    counted = tally(Field.of(np.packbits(bits, axis=1, bitorder="little")), shots, width, pairs)
    assert np.array_equal(counted.bits, bits.sum(axis=0))
    assert np.array_equal(counted.pairs, (bits[:, pairs[0]] & bits[:, pairs[1]]).sum(axis=0))
    assert np.array_equal(counted.weights, np.bincount(bits.sum(axis=1), minlength=width + 1))
    assert len(set(counted.hashes)) == len({shot.tobytes() for shot in bits if shot.any()})


def test_the_rates_of_a_model_are_those_of_all_its_outcomes():
    errors = {(0,): 0.1, (0, 1): 0.8, (1, 2, 3): 1e-9, (2,): 0.5, (0, 3): 1.0, (1, 3): 0.02}
    flips = np.array([[bit in bits for bit in range(5)] for bits in errors])
    occurs = np.array(list(itertools.product((0, 1), repeat=6)))
    chances = np.where(occurs, list(errors.values()), 1 - np.array(list(errors.values()))).prod(axis=1)
    shots = occurs @ flips % 2
    rates = model_rates(Model(4, 1, errors), 5)
    assert rates.bits == pytest.approx(chances @ shots, abs=1e-14)
    assert rates.both == pytest.approx(chances @ (shots[:, rates.pairs[0]] & shots[:, rates.pairs[1]]), abs=1e-14)


@pytest.mark.parametrize("hits", [(0, 0), (0, 40), (5, 10), (30, 10), (100, 200), (100, 3)])
def test_one_rate_is_tested_as_any_number_are(hits):
    theirs, ours = (hits[0], 100), (hits[1], 200)
    sides = (Counts(np.array([events]), trials) for events, trials in (theirs, ours))
    alone, among = rate_test("errors", theirs, ours, 1e-3), rates_test("errors", lambda _: "errors", *sides, 1e-3)
    assert replace(alone, detectable=pytest.approx(among.detectable)) == among
    law = stats.hypergeom(300, sum(hits), 100)
    assert alone.p_value == pytest.approx(min(2 * law.cdf(hits[0]), 2 * law.sf(hits[0] - 1), 1))
