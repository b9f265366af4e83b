"""Errors, bounds and norms of single blocks, against values worked out by hand."""

import math
import sys

import numpy as np
import pytest

from sciverify.comparators import backend, cell_rule, check
from sciverify.comparators.bounds import scale_of, slack_of, terms_of
from sciverify.comparators.cell_rule import MIXED_SIGNS, NOT_ALL_NEGATIVE, NOT_ALL_POSITIVE, Terms, cell_bound, severity
from sciverify.comparators.differences import differences, printed_unit
from sciverify.comparators.norms import partial_norm, total_norm
from sciverify.comparators.reductions import reduce_values, relative_drift
from sciverify.comparators.shortcut import prove_arrays
from sciverify.comparators.tally import matching_digits
from sciverify.data.field import Printed
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.tolerances.rubric import Rubric, Rule
from sciverify.tolerances.tolerance import DEFAULT, EXACT, Tolerance

INF, NAN = math.inf, math.nan


@pytest.fixture
def kernels(each_backend):
    backend.warm_up()
    return backend.kernels_for(1) or cell_rule


@np.errstate(all="ignore")
def errors(candidate, reference, absent=None, selected=None):
    absent = absent and tuple(np.array(side, bool) for side in absent)
    found = differences(np.array(candidate), np.array(reference), absent, selected and np.array(selected, bool))
    return found.error.tolist(), found.size.tolist(), *found[2:]


def test_the_built_in_tolerances():
    assert Tolerance(1e-11, 0, 1e-9, 0, 1, "auto", "pointwise") == DEFAULT
    assert Tolerance(0, 0, 0, 0, 0, "series", "pointwise") == EXACT


def test_a_bound_adds_its_terms():
    assert cell_bound(6.0, 1.0, 0.5, None, 9.0) == 4
    assert cell_bound(np.array([0.0, 6.0, 8.0]), 1.0, 0.5, 0.25, 0.125).tolist() == [1.125, 5, 7]
    assert (severity(6.0, 1.0, 2.0), severity(2e-290, 0.0, 0.0)) == (2, 2)
    assert severity(5e-324, 0.0, 0.0) > severity(1.0, 1.0, 0.0) == 1


@pytest.mark.parametrize(
    ("dtype", "tolerance", "terms"),
    [
        ("f8", Tolerance(2, 3, ulps=4, rounding=1), (3, 2, 4 * 2.0**-52, 4 * 5e-324)),
        ("f4", Tolerance(2, 3, ulps=4, rounding=1), (3, 2, 5 * 2.0**-23, 5 * 2.0**-149)),
        ("c8", Tolerance(2, 3, rounding=1), (3, 2, 2.0**-23, 2.0**-149)),
        ("f8", Tolerance(2, 3, rounding=1), (3, 2, None, 0)),
        ("i4", Tolerance(2, 3, ulps=4, rounding=1), (7, 2, None, 0)),
    ],
)
def test_the_references_type_sets_the_allowance(dtype, tolerance, terms):
    assert terms_of(tolerance, np.dtype(dtype)) == terms


@pytest.mark.parametrize("repeats", [1, 4096])
@pytest.mark.parametrize(
    ("reference", "error", "signs"),
    [
        ([0.5, 8], [1, 0], NOT_ALL_NEGATIVE),
        ([0.5, 8], [0, 2], NOT_ALL_NEGATIVE),
        ([0.5, 8], [0.25, 2.5], NOT_ALL_NEGATIVE),
        ([-0.5, -8], [-1, 0], NOT_ALL_POSITIVE),
        ([-0.5, -8], [0, 2], NOT_ALL_POSITIVE),
        ([0, 8], [0.125, 0], MIXED_SIGNS),
        ([0, -8], [0.125, 1], MIXED_SIGNS),
        ([-8, 4], [0, 1.5], MIXED_SIGNS),
        ([-8, 4], [2, 1], MIXED_SIGNS),
    ],
)
def test_a_scan_gives_the_excess_over_the_bound(kernels, repeats, reference, error, signs):
    reference, error = np.tile(np.array(reference, float), repeats), np.tile(error, repeats)
    excess, *rest = kernels.scan_block(reference + error, reference, Terms(0.0, 0.25, None, 0.0), 0.0)
    assert max(excess, 0) == max((abs(error) - abs(reference) / 4).max(), 0)
    assert rest == [abs(error).max(), 8, signs]


def test_a_scan_subtracts_in_double_precision(kernels):
    candidate, reference = np.float32([2.0**30]), np.float32([1])
    assert kernels.scan_block(candidate, reference, Terms(0.0, 0.0, None, 0.0), 0.0)[:2] == (2**30 - 1,) * 2


@pytest.mark.parametrize("dtype", ["=f8", ">f8", "=f4", ">f4", "i2"])
@pytest.mark.parametrize("worst", [0, 1023, 1024, 2999])
def test_the_kernel_counts_and_places_failures(dtype, worst):
    from sciverify.comparators.kernels import count_block

    reference = np.full(3000, -8, dtype)
    candidate = reference.copy()
    candidate[[5, 2000, 2001, worst]] = -4, -3, -13, 0
    assert count_block(candidate, reference, Terms(1.0, 0.25, None, 0.0), 1.0) == (3, 2, worst, 8, 3)


def test_special_values_match_only_themselves():
    candidate, reference = [NAN, INF, -INF, NAN, 1, INF, 5, 1e308], [NAN, INF, INF, 2, NAN, 3, 4, -1e308]
    sizes = [0, 0, 0, 2, 0, 3, 4, 1e308]
    assert errors(candidate, reference) == ([0, 0, INF, INF, INF, INF, 1, INF], sizes, MIXED_SIGNS, 8, 2, 4, 0)
    assert errors([-INF, 1], [-INF, 0.5]) == ([0, 0.5], [0, 0.5], NOT_ALL_NEGATIVE, 2, 0, 0, 0)
    assert errors([NAN], [NAN]) == ([0], [0], 0, 1, 1, 0, 0)


def test_both_parts_of_a_complex_number_count():
    candidate = [complex(INF, 1), complex(1, INF), complex(INF, 2), 6 + 8j]
    reference = [complex(INF, 2), complex(2, INF), complex(INF, 2), 3 + 4j]
    assert errors(candidate, reference) == ([INF, INF, 0, 5], [0, 0, 0, 5], MIXED_SIGNS, 4, 0, 2, 0)
    for size in (1, 2.0**-600, 2.0**600):
        assert errors([0.0], [(4 + 3j) * size])[:2] == ([5 * size], [5 * size])
    assert errors([3 + 4j], [3.0])[:3] == ([4], [3], NOT_ALL_NEGATIVE)
    assert errors([0j], [complex(1.5e308, 1.5e308)])[:2] == ([INF], [sys.float_info.max])


def test_masks_must_agree_in_the_selected_cells():
    candidate, reference = [9.0, 9, 9, 9, 9, -INF], [1.0, -2, -3, 4, -5, -INF]
    absent = [1, 1, 0, 0, 1, 0], [0, 1, 1, 0, 0, 0]
    assert errors(candidate, reference, absent) == (
        [INF, 0, INF, 5, INF, 0],
        [1, 0, 0, 4, 5, 0],
        MIXED_SIGNS,
        4,
        0,
        0,
        3,
    )
    found = errors(candidate, reference, absent, [1, 1, 1, 1, 0, 1])
    assert found == ([INF, 0, INF, 5, 0, 0], [1, 0, 0, 4, 0, 0], NOT_ALL_NEGATIVE, 3, 0, 0, 2)
    assert errors([9.0, 9], [-0.5, 2], None, [1, 0]) == ([9.5, 0], [0.5, 0], NOT_ALL_POSITIVE, 1, 0, 0, 0)
    assert errors([9.0, 9], [-1.0, 2], ([0, 0], [0, 1]))[2] == NOT_ALL_POSITIVE
    assert [errors([0, 0], pair)[2] for pair in ([0, 1], [0, -1])] == [MIXED_SIGNS] * 2


@pytest.mark.parametrize(
    ("candidate", "reference"),
    [
        (np.int64(2**53 + 1), np.int64(2**53)),
        (np.int64(2**62 + 2049), np.int64(2**62 + 2044)),
        (np.int64(-(2**62) - 1), np.int64(-(2**62))),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 1025)),
        (np.float64(2**60), np.int64(2**60 + 3)),
        (np.int64(2**60 + 3), np.float64(2**60)),
        (np.int64(2**53 + 1), np.int64(2**53 - 1)),
        (np.int64(5), np.float64(5)),
        (np.int8(-128), np.int8(127)),
        (np.uint8(1), np.uint8(3)),
    ],
)
def test_integers_differ_exactly(candidate, reference):
    assert errors([candidate], [reference])[:2] == ([abs(int(candidate) - int(reference))], [abs(float(reference))])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is double here")
def test_long_doubles_lose_no_difference():
    tiny, huge = np.longdouble("1e-4000"), np.longdouble("1e4000")
    found = differences(np.array([tiny, 1, huge, 3]), np.array([0, 1, huge, 2.5]), None, None)
    assert (found.error.tolist(), found.size.tolist()) == ([5e-324, 0, 0, 0.5], [0, 1, sys.float_info.max, 2.5])
    assert errors([1.0], [1 + np.longdouble(2.0**-60)])[0] == [2.0**-60]
    assert errors([np.longdouble(NAN)], [np.longdouble(1)])[0] == [INF]
    assert found.error.dtype == found.size.dtype == np.float64


@pytest.mark.parametrize(
    ("printed", "sizes", "units"),
    [
        (Printed(6), [0, 1, 9.99, 10, 1e-5, 1e308], [0, 1e-5, 1e-5, 1e-4, 1e-10, 1e303]),
        (Printed(6), [1e-319, 1e-318, 1e-317], [0, 1e-323, 1e-322]),
        (Printed(5), [1, 10], [0, 0]),
        (Printed(8, 4), [9.9, 10, 1e3, 1e5], [0, 1e-4, 1e-4, 1e-2]),
    ],
)
def test_a_printed_unit_needs_six_digits(printed, sizes, units):
    assert printed_unit(np.array(sizes, float), printed).tolist() == [unit * 1.001 for unit in units]


def test_printed_units_of_subnormal_numbers_in_a_grid():
    assert printed_unit(np.array([[1, 1], [1, 2e-310]]), Printed(6)).tolist()[1] == [1e-5 * 1.001, 1e-315 * 1.001]


@pytest.mark.parametrize(("norm", "expected"), [("l1", 22 / 6), ("l2", math.sqrt(174 / 6)), ("linf", 12)])
@pytest.mark.parametrize("unit", [1, 2.0**-1000, 2.0**1000])
def test_norms_are_built_from_blocks(norm, expected, unit):
    partials = [partial_norm(np.array(block) * float(unit), norm) for block in ([3, 4], [0], [12, 2, 1])]
    assert total_norm(partials, 6, norm) / unit == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_norm_is_0_only_for_zeros(norm):
    for value in (0, 5e-324, INF):
        assert total_norm([partial_norm(np.array([value, 0.0]), norm)], 1000, norm) == value
    assert total_norm([], 0, norm) == 0


def test_matching_digits():
    pairs = (0, 0), (1, 1), (2, 1), (1, 0), (INF, 1), (0.5, 1), (1, 100), (1, 99), (1e-30, 1)
    assert [matching_digits(*pair) for pair in pairs] == [16, 0, 0, 0, 0, 0, 2, 1, 16]


def test_values_of_one_sign_have_no_automatic_scale():
    assert [scale_of(DEFAULT, 0.5, signs) for signs in range(4)] == [0, 0, 0, 0.5]
    assert [scale_of(DEFAULT, 4, signs, 2) for signs in range(4)] == [2, 2, 2, 4]
    assert scale_of(EXACT, 4, NOT_ALL_NEGATIVE, 8) == 4
    assert slack_of(Tolerance(stol=1e300), 1e300) == sys.float_info.max


def test_reductions():
    values = np.array([[2, 8], [-1, 3]], np.int8)
    assert [reduce_values(values, name) for name in ("final", "mean", "min", "max")] == [3, 3, -1, 8]
    assert reduce_values(np.full(4, 1e308), "mean") == 1e308
    assert reduce_values(np.float32([2**30, 1]), "mean") == 2**29 + 0.5
    assert [relative_drift(np.array(one)) for one in (values, [-4, -5], [0, -3], np.int8([-128, 0]))] == [3, 0.25, 3, 1]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_shortcut_proves_small_arrays(dtype, each_backend):
    reference, rubric = np.array([1, -1024], dtype), Rubric(Tolerance(stol=1 / 2048))
    proof = Comparison((Finding(Outcome.PASSED, "", "", 2, 0.5, 3),), (SeriesResult("", 1, None, ()),), {})
    assert prove_arrays(reference + 0.5, reference, rubric) == proof
    assert prove_arrays(reference + 0.75, reference, rubric) is None
    assert prove_arrays(reference[:1], reference[:1], Rubric()).passed
    assert prove_arrays(*[np.ones(check.BLOCK, dtype)] * 2, Rubric()).passed


@pytest.mark.parametrize(
    ("candidate", "reference", "rubric"),
    [
        ([2**60 + 1], [2.0**60], Rubric(EXACT)),
        ([2.0**60], [2**60 + 1], Rubric(EXACT)),
        ([1.0], [1.0], Rubric(Tolerance(norm="l2"))),
        ([1.0], [1.0], Rubric(rules=(Rule(("u",)),))),
        ([1.0], [1.0], Rubric(include=("u",))),
        ([[1.0]], [1.0], Rubric()),
        ([], [], Rubric()),
        ([-1e308], [1e308], Rubric(Tolerance(rtol=1e10))),
        ([1.0], [INF], Rubric()),
        ([1e-10, 1.0], [1e-20, 1.0], Rubric()),
    ],
)
def test_the_shortcut_leaves_the_rest_alone(candidate, reference, rubric, each_backend):
    assert prove_arrays(np.array(candidate), np.array(reference), rubric) is None
