"""How far the searches behind the tests reach."""

import math

import numpy as np
import pytest
from checks.judging import figures, frames, judge, measured
from scipy import optimize, special

from sciverify.comparators.checks.bit_parities import _constant_sums, circuit_parities
from sciverify.comparators.checks.exact import _permutation_bound


@pytest.mark.parametrize(
    ("scores", "pooled", "drawn"),
    [
        ([-0.01, 100], [10**6, 100], [900, 60]),
        ([-0.1, 3, 40], [10**4, 300, 5], [20, 25, 4]),
        ([-1, 0, 1], [4, 3, 4], [1, 1, 3]),
        ([-30, 0.1], [10, 3000], [1, 2700]),
    ],
)
def test_the_bound_on_a_tail_is_as_tight_as_a_general_search_makes_it(scores, pooled, drawn):
    scores, pooled, count, total = np.array(scores, float), np.array(pooled, float), sum(drawn), np.dot(scores, drawn)

    def intercept(slope):
        return optimize.brentq(lambda a: pooled @ special.expit(a + slope * scores) - count, -999, 999)

    def cost(slope):
        a = intercept(slope)
        return pooled @ np.logaddexp(0, a + slope * scores) - a * count - slope * total

    best = optimize.minimize_scalar(cost, bounds=(0, 5), options={"xatol": 1e-9})
    chances = special.expit(intercept(best.x) + best.x * scores)
    subsets = math.lgamma(pooled.sum() + 1) - math.lgamma(count + 1) - math.lgamma(pooled.sum() - count + 1)
    expected = best.fun + math.log(special.i0e(pooled @ (chances * (1 - chances)))) - subsets
    assert math.log(_permutation_bound(scores, pooled, count, total)) == pytest.approx(expected, abs=1e-3)


def test_the_bound_is_exact_for_samples_that_lie_wholly_apart():
    assert _permutation_bound(np.array([-1.0, 1]), np.array([5.0, 5]), 5, 5) == pytest.approx(1 / 252, rel=1e-4)


@pytest.mark.parametrize(("shots", "span"), [(128, 96), (40, 30)])
def test_a_parity_may_span_as_many_bits_as_leave_spare_shots(shots, span):
    for gap, found in ((span, [[0, span]]), (span + 1, [])):
        assert list(_constant_sums([*(2 << shot for shot in range(gap)), 2], shots)) == found


def test_the_size_of_a_total_is_that_of_the_first_frames_cells():
    ours = frames([0, 1], [np.ma.masked_equal([2.0, 9], 9), [1.0, 1]])
    assert figures(ours, ours, check="drift", stol=0.25)["the first total"] == (2, 2, 0.5)


def test_one_sample_is_a_histogram():
    found = judge([1, 0], [100, 100], check="histogram", effect=0.1)
    assert (measured(found)["the total"].candidate, found.passed) == (1, False)


def test_a_circuit_too_long_to_unroll_is_refused(tmp_path):
    (tmp_path / "a.stim").write_text("REPEAT 1000000000000 {\nM 0\n}")
    with pytest.raises(ValueError, match="unrolled"):
        circuit_parities(str(tmp_path / "a.stim"), 4)
