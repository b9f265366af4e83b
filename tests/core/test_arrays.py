"""The pointwise rule and the norms, on both back ends. Much of this is what other comparison tools get wrong."""

import itertools
import math
import pickle

import numpy as np
import pytest

import sciverify as sv
from sciverify import Outcome

pytestmark = pytest.mark.usefixtures("each_backend")
INF, NAN = math.inf, math.nan
ANY_TOLERANCE = [
    {},
    {"rtol": 1e-6},
    {"atol": 1e-6},
    {"rtol": 1e308, "atol": 1e308},
    {"rubric": {"version": 1, "tolerance": {"stol": 1e308}}},
]
ANY_TOLERANCE += [
    {"rubric": {"version": 1, "tolerance": {"norm": norm, "rtol": 1e308}}} for norm in ("l1", "l2", "linf")
]


def under(**tolerance):
    return {"rubric": {"version": 1, "tolerance": tolerance}}


def only(comparison):
    (finding,) = comparison.findings
    return finding


@pytest.mark.parametrize("options", ANY_TOLERANCE)
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([INF, -INF], [1, 2.0]),
        ([INF], [-INF]),
        ([INF], [1.0]),
        ([NAN, NAN], [1, 2.0]),
        ([NAN], [INF]),
        ([NAN, 1e300], [1e300, NAN]),
    ],
)
def test_special_values_match_no_other_value_at_any_tolerance(one, other, options):
    for candidate, reference in ((one, other), (other, one)):
        finding = only(sv.compare(np.array(candidate), np.array(reference), **options))
        assert (finding.outcome, finding.cells_non_finite) == (Outcome.NON_FINITE, len(one))


def test_equal_special_values_match_and_nan_is_reported():
    values = np.array([INF, -INF, NAN, 1.0])
    comparison = sv.compare(values.copy(), values, rtol=0)
    assert comparison.passed
    assert "NaN" in comparison.notes[0]


def test_an_infinity_in_the_reference_does_not_become_the_scale():
    assert not sv.compare([INF, -1, 2.0], [INF, -1, 1.0]).passed


def test_an_overflowing_difference_fails():
    assert only(sv.compare(np.array([1.7e308]), np.array([-1.7e308]), rtol=1.5)).outcome is Outcome.OUT_OF_BOUND


@pytest.mark.parametrize(
    ("candidate", "reference"),
    [
        ([1.0, 2], [1.0, 2, 3]),
        ([], [1.0, 2, 3]),
        (3.0, [3.0, 3, 3]),
        ([], 1.0),
        (1.0, []),
        ([[1.0, 2]], [1.0, 2]),
        (np.ones((2, 3)), np.ones((3, 2))),
    ],
)
def test_there_is_no_broadcasting(candidate, reference):
    comparison = sv.compare(np.array(candidate), np.array(reference))
    assert comparison.outcome is Outcome.WRONG_SHAPE
    assert str(np.shape(candidate)) in comparison.cause
    assert str(np.shape(reference)) in comparison.cause


@pytest.mark.parametrize("nothing", [np.array([]), {}, np.ma.masked_all(3)])
def test_nothing_compared_is_no_pass(nothing):
    with pytest.raises(sv.TaskError, match="no values"):
        sv.compare(nothing, nothing)


@pytest.mark.parametrize("junk", [None, ["a"], [[1], [1, 2]], object(), {"u": "text"}, np.array([1.0], object), b"1"])
def test_junk_fails_as_a_candidate_and_raises_as_a_reference(junk):
    assert "not an array of numbers" in sv.compare(junk, [1.0]).cause
    with pytest.raises(sv.TaskError, match="not an array of numbers"):
        sv.compare([1.0], junk)


@pytest.mark.parametrize("options", [{}, {"rtol": 1e-6}])
@pytest.mark.parametrize(
    ("candidate", "reference"),
    [([2e-20], [1e-20]), ([5e-9], [1e-9]), ([1, 2e-20], [1, 1e-20]), ([-1, -2e-20], [-1, -1e-20])],
)
def test_no_magnitude_is_assumed(candidate, reference, options):
    for scale in (1.0, 2.0**200, 2.0**-200):
        assert not sv.compare(np.array(candidate) * scale, np.array(reference) * scale, **options).passed


def test_noise_in_a_signed_field_is_judged_by_the_reference_scale():
    assert sv.compare(np.array([1, -1, -2e-17]), np.array([1, -1, 1e-17])).passed
    assert not sv.compare(np.array([1, -1, 2e-9]), np.array([1, -1, 1e-17])).passed
    assert only(sv.compare([1e30, -1, 1e-3], [1, -1, 0.0])).cells_over == 2


def test_each_field_is_judged_alone():
    comparison = sv.compare({"u": [16.0001], "w": [3e-19]}, {"u": [16.0], "w": [1e-19]}, atol=1e-12)
    assert [finding.name for finding in comparison.failures] == ["u"]


def test_missing_fields_fail_and_extra_ones_are_listed():
    comparison = sv.compare({"a": {"u": 1.0}, "w": 1.0}, {"a": {"u": 1.0}, "v": 1.0})
    assert [(finding.name, finding.outcome) for finding in comparison.failures] == [("v", Outcome.MISSING)]
    assert comparison.not_compared == {"w": "only in the candidate"}


def test_explicit_tolerances_are_numpys_with_nothing_added():
    random = np.random.default_rng(0)
    reference = random.standard_normal(400_000) * 10.0 ** random.integers(-12, 3, 400_000)
    edge = reference + (1e-9 + 1e-5 * np.abs(reference))
    candidate = edge + np.spacing(edge) * random.integers(-2, 3, edge.size)
    over = np.count_nonzero(~np.isclose(candidate, reference, rtol=1e-5, atol=1e-9))
    assert 0 < over < reference.size
    assert only(sv.compare(candidate, reference, rtol=1e-5, atol=1e-9)).cells_over == over
    assert sv.compare(np.array([1.5]), np.array([1.0]), atol=0.5).passed
    assert not sv.compare(np.array([1.0]), np.array([0.5]), rtol=0.5).passed
    assert not sv.compare(np.float32([1 + 2**-23]), np.float32([1]), rtol=0).passed


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4", ">f8"])
def test_ulps_count_in_the_reference_type(dtype):
    reference = np.array([1.5, -1000, 0, 0.003], dtype)
    for steps, passes in ((3, True), (4, False)):
        candidate = (reference + steps * np.spacing(reference)).astype(dtype)
        assert only(sv.compare(candidate, reference, **under(ulps=3))).cells_over == (0 if passes else 4)


def test_only_the_reference_earns_a_float32_allowance():
    exact = np.array([0.1, 0.7])
    single = exact.astype(np.float32)
    assert sv.compare(exact, single).passed
    assert sv.compare(np.nextafter(single, 1), single).passed
    assert not sv.compare(np.nextafter(np.nextafter(single, 1), 1), single).passed
    assert not sv.compare(single, exact).passed


@pytest.mark.parametrize(
    ("candidate", "reference", "error"),
    [
        (np.int64([2**53 + 1]), np.int64([2**53]), 1),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 2]), 1),
        (np.int64([-(2**63)]), np.int64([1 - 2**63]), 1),
        (np.int64([-1]), np.uint64([2**64 - 1]), 2.0**64),
        (np.float64([2**53]), np.int64([2**53 + 1]), 1),
        (np.uint8([10]), np.uint8([14]), 4),
        (np.int32([10**9 + 1, 0]), np.int32([10**9, 0]), 1),
        (np.int64([7, 8, 9]), np.float64([1, 2, 3]), 6),
    ],
)
def test_integers_compare_as_integers(candidate, reference, error):
    for pair in ((candidate, reference), (reference, candidate)):
        assert only(sv.compare(*pair, rtol=0, atol=0)).max_error == error
        assert not sv.compare(*pair, rtol=0).passed
        assert sv.compare(*pair, atol=error).passed
    assert not sv.compare(candidate, reference).passed


def test_booleans_are_exact_under_any_tolerance():
    assert sv.compare([True, False], [True, False]).passed
    assert not sv.compare([True, True], [True, False], atol=2).passed


def test_complex_values_compare_by_modulus():
    assert sv.compare([3 + 4j + 0.3 + 0.4j], [3 + 4j], rtol=0.1001).passed
    assert not sv.compare([3 + 4j + 0.3 + 0.4j], [3 + 4j], rtol=0.0999).passed
    assert not sv.compare([1 + 7j], [1.0]).passed
    assert not sv.compare([complex(NAN, 2)], [complex(NAN, 1)]).passed
    assert not sv.compare([complex(INF, 2)], [complex(INF, 1)], atol=1e300).passed


def test_extended_precision_is_not_rounded_away():
    one = np.ones(1, np.longdouble)
    assert not sv.compare(np.nextafter(one, 2), one, rtol=0).passed


@pytest.mark.parametrize("options", ANY_TOLERANCE)
def test_masks_must_lie_in_the_same_cells(options):
    plain, masked = np.array([10.0, 20.0]), np.ma.array([10.0, 20.0], mask=[False, True])
    assert sv.compare(masked, plain, **options).outcome is Outcome.WRONG_MASK
    assert sv.compare(plain, masked, **options).outcome is Outcome.WRONG_MASK
    assert sv.compare(np.ma.masked_all(2), plain, **options).outcome is Outcome.WRONG_MASK
    assert only(sv.compare(np.ma.array([10.0, NAN], mask=masked.mask), masked, **options)).cells == 1


def test_masked_values_do_not_become_the_scale():
    reference = np.ma.array([1, -1, 1e30], mask=[0, 0, 1])
    assert not sv.compare(reference * 1.001, reference).passed


@pytest.mark.parametrize(("norm", "size"), [("l1", 7 / 4), ("l2", 5 / 2), ("linf", 4)])
@pytest.mark.parametrize("scale", [1.0, 2.0**600, 2.0**-600])
def test_norm_bounds(norm, size, scale):
    reference = np.tile([2.0, -2, 2, -2], 70_000) * scale
    candidate = reference + np.tile([3.0, 0, -4, 0], 70_000) * scale
    for factor in (1.000001, 0.999999):
        assert sv.compare(candidate, reference, **under(norm=norm, rtol=size / 2 * factor)).passed is (factor > 1)
        assert sv.compare(candidate, reference, **under(norm=norm, atol=size * scale * factor)).passed is (factor > 1)


def test_a_failure_says_where_and_by_how_much():
    reference = np.full((300, 1000), 2.0)
    candidate = reference.copy()
    candidate[7, 1], candidate[250, 999] = 2.00001, 2.001
    finding = only(sv.compare(candidate, reference, rtol=1e-6))
    assert (finding.cells, finding.cells_over, finding.digits) == (300_000, 2, 3)
    assert finding.error_over_bound == pytest.approx(500)
    assert (list(finding.worst.index.values()), finding.worst.candidate, finding.worst.reference) == (
        [250, 999],
        2.001,
        2.0,
    )


def test_the_worst_cell_under_a_zero_bound_is_the_largest_error():
    assert only(sv.compare([1.5, 9.0, 3.5], [1.0, 2.0, 3.0], rtol=0)).worst.candidate == 9


def test_margins_are_measured_on_request():
    pair = np.array([1.0, 2.001]), np.array([1.0, 2.0])
    assert only(sv.compare(*pair, rtol=1e-3)).error_over_bound is None
    assert only(sv.compare(*pair, rtol=1e-3, margins=True)).error_over_bound == pytest.approx(0.5)


def test_memory_layout_changes_nothing():
    reference = np.random.default_rng(1).standard_normal((90, 70, 60))
    candidate = reference.copy()
    candidate[40, 50, 3] += 1e-6
    expected = sv.compare(candidate, reference)
    assert only(expected).cells_over == 1
    for same in (
        np.asfortranarray(candidate),
        candidate.astype(">f8"),
        np.repeat(candidate, 2, 2)[..., ::2],
        candidate.tolist(),
    ):
        assert sv.compare(same, reference) == expected


def test_small_arrays_give_what_the_general_path_gives():
    reference = np.linspace(-1, 1, 50)
    assert sv.compare(reference + 1e-13, reference) == sv.compare(list(reference + 1e-13), list(reference))


@pytest.mark.parametrize("bad", [-1, NAN, INF, "1e-3", True, [1e-3]])
def test_a_bad_tolerance_is_refused(bad):
    sv.compare([1.0], [1.0], rtol=1)
    with pytest.raises(sv.TaskError, match="rtol"):
        sv.compare([1.0], [1.0], rtol=bad)


def test_results_pickle_and_have_a_truth_value():
    comparison = sv.compare([1.0, 3.0], [1.0, 2.0])
    assert not comparison
    assert pickle.loads(pickle.dumps(comparison)) == comparison


def test_assert_close_raises_with_the_report():
    sv.assert_close([1.0], [1.0])
    with pytest.raises(AssertionError, match=r"candidate 3\.0, reference 2\.0"):
        sv.assert_close([1.0, 3.0], [1.0, 2.0], rtol=1e-3)


def test_an_error_just_over_the_default_is_called_round_off():
    assert "calibrate" in sv.compare([1 + 3e-11], [1.0]).notes[0]
    assert not sv.compare([1 + 3e-9], [1.0]).notes
    assert not sv.compare([1 + 3e-11], [1.0], rtol=1e-11).notes


@pytest.mark.parametrize("scale", [1.0, 2.0**1000, 2.0**-1060])
def test_a_complex_modulus_neither_overflows_nor_underflows(scale):
    assert only(sv.compare([(3 + 4j) * scale, 0], [0j, 0], rtol=0)).max_error == 5 * scale


def test_cells_beside_shared_gaps_are_counted_and_judged():
    reference = np.ma.array([NAN, 7.0, 1.0, -1.0, 1e30], mask=[0, 1, 0, 0, 1])
    comparison = sv.compare(reference + 1e-10, reference)
    assert (comparison.passed, only(comparison).cells, len(comparison.notes)) == (True, 3, 1)
    assert only(sv.compare(reference + 1e-8, reference)).cells_over == 2
    swapped = np.ma.array([7.0, NAN, 1.0, -1.0, 1e30], mask=[1, 0, 0, 0, 1])
    assert sv.compare(swapped, reference).outcome is Outcome.WRONG_MASK


def test_two_arrays_in_fortran_order():
    reference = np.asfortranarray(np.arange(1.0, 200_001).reshape(400, 500))
    candidate = reference.copy(order="F")
    assert only(sv.compare(candidate, reference)).cells == reference.size
    candidate[3, 7] = 0
    assert list(only(sv.compare(candidate, reference)).worst.index.values()) == [3, 7]


def test_the_worst_cell_is_a_failing_one_among_subnormals_too():
    assert only(sv.compare([3e-308 + 5e-324, 5e-324], [3e-308, 0.0], rtol=1e-12)).worst.reference == 0


SMALL = [
    1.5,
    1.5 + 1e-13,
    np.float64(2),
    [1.0, -2.0],
    (1.0, -2.0 + 1e-12),
    [1, -2],
    [1.0, np.nan],
    np.array([1.0, -2.0]),
]
SMALL += [
    np.array([1, -2]),
    np.array([1, -3]),
    np.array([1, -2], "i1"),
    np.array([True, False]),
    np.array([2**62, 1]),
    [],
]


@pytest.mark.parametrize("rubric", [None, {"version": 1, "tolerance": {"rtol": 0.5, "norm": "l2"}}])
def test_the_shortcut_gives_what_the_long_way_gives(rubric):
    for theirs, ours in itertools.product(SMALL, SMALL[:-1]):
        short, long = sv.compare(theirs, ours, rubric=rubric), sv.compare({"": theirs}, {"": ours}, rubric=rubric)
        assert repr(short) == repr(long)


def test_the_shortcut_takes_no_list_that_numpy_would_round_or_unmask():
    assert not sv.compare([2**63 + 1, 1], [2**63, 1]).passed
    assert not sv.compare([np.ma.masked_array([1.0, 2.0], [0, 1])], [np.array([1.0, 2.0])]).passed
