"""Every figure of a field's finding, over several blocks and frames."""

import math
import typing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from core.building import breaking, field, history, once, refusal, rubric, run, series, sole

import sciverify as sv
from sciverify.api.comparing import examine
from sciverify.comparators import check
from sciverify.comparators.examination import examine_runs, signed_errors
from sciverify.data.field import Printed, Role
from sciverify.data.findings import Cell, Finding, Outcome
from sciverify.tolerances.rubric import Rubric

INF, NAN = math.inf, math.nan


@pytest.fixture(autouse=True, params=[2, 64])
def block(request, monkeypatch):
    monkeypatch.setattr(check, "BLOCK", request.param)
    monkeypatch.setenv("SCIVERIFY_THREADS", "1")


def masked(values):
    return np.ma.masked_equal(np.array(values, float), -1)


def clock(time):
    return field(float(time), role=Role.TIME)


def test_a_failing_field_is_described_in_full(each_backend):
    def frames(**values):
        place = {"axes": ("i",), "coordinates": lambda: {"x": field(np.arange(5) / 4, axes=("i",))}}
        return run(
            {
                int(key[1]): {"t": clock(int(key[1]) / 2), "u": field(np.array(u, float), **place)}
                for key, u in values.items()
            }
        )

    reference = frames(f7=[0, 8, 8, 400, 8], f3=[0, 8, 8, 8, 8], f1=[0, 8, 8, 8, 8])
    candidate = frames(f7=[0, 8, 8, 440, 28], f3=[9, 8, 13, 8, 17], f1=[1, 8, 8, 8, 8])
    found = sv.compare(candidate, reference, rubric=rubric(tolerance={"atol": 1, "rtol": 0.125, "stol": 0.005}))
    message = "4 of 15 values are over the bound, by a factor of up to 5"
    worst = Cell(7, {"i": 4}, 0, {"x": 1}, 28, 8, 20, 4)
    expected = Finding(Outcome.OUT_OF_BOUND, "out", "u", 15, 40, 1, message, (3, 7), 1.5, 4, 0, 5, worst)
    assert found.failures == [replace(expected, digits_needed=math.log10(8 / 4))]


def test_a_passing_field_has_margins_only_on_request(each_backend):
    candidate, reference = [1000.5, 2, 3, 4.25], [1000.0, 2, 3, 4]
    plain = Finding(Outcome.PASSED, "out", "u", 4, 0.5, 3)
    assert sole(candidate, reference, rtol=0.125) == plain
    worst = Cell(None, {"axis0": 3}, 0, {}, 4.25, 4, 0.25, 0.5)
    assert sole(candidate, reference, True, rtol=0.125) == replace(plain, error_over_bound=0.5, worst=worst)
    assert sole(reference, reference, True, rtol=0.125) == replace(plain, max_error=0, digits=16)


def test_a_bound_of_0_ranks_failures_by_their_error(each_backend):
    candidate, reference = (
        {n: {"u": [1000.0, 1000 + step * error]} for n, error in enumerate([1, 4, 2, 4])} for step in (1, 0)
    )
    (finding,) = sv.compare(run(candidate), run(reference), atol=0).findings
    assert finding.message == "4 of 8 values are over the bound, which is 0 at the worst of them"
    assert (finding.worst.frame, finding.error_over_bound, finding.digits, finding.time) == (1, INF, 2, None)
    assert finding.digits_needed == 16
    assert sole([1e-3, 100], [0.0, 100], atol=0).digits == 0
    assert sole([9.0], [0.5], atol=2).digits_needed == 0


def test_special_values_and_masks_are_counted(each_backend):
    finding = sole([NAN, 1, 7, INF, 1], [1.0, 1, 1, 1, 1], rtol=1)
    assert (finding.outcome, finding.cells_over, finding.cells_non_finite) == (Outcome.NON_FINITE, 3, 2)
    assert finding.message == "2 of 5 values are a NaN or infinity that the other side lacks"
    assert (finding.max_error, finding.error_over_bound) == (6, INF)
    assert sole([NAN], [1.0], rtol=1).max_error == 0
    finding = sole(masked([1, -1, -1, 4, NAN]), masked([1, 2, -1, -1, 5]), rtol=1)
    assert (finding.outcome, finding.message) == (Outcome.WRONG_MASK, "2 cells are masked on one side only")
    assert (finding.cells, finding.worst.candidate, finding.worst.reference) == (3, None, 2)
    worst = sole([1.0, 2], masked([1, -1]), rtol=1).worst
    assert (worst.candidate, worst.reference) == (2, None)


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("norm", ["pointwise", "l1"])
def test_counts_add_up_over_blocks_and_frames(frames, norm):
    def outcome(values):
        candidate, reference = (run({n: {"u": one} for n in range(frames)}) for one in (values, [1.0] * 4))
        return sv.compare(candidate, reference, rubric=rubric(tolerance={"atol": 1, "norm": norm})).findings[0]

    assert outcome([NAN, 1, 1, INF]).cells_non_finite == 2 * frames
    assert outcome(masked([-1, 1, 1, -1])).message == f"{2 * frames} cells are masked on one side only"


@pytest.mark.parametrize(
    ("candidate", "reference", "outcome"),
    [
        (field([1.0, -9], fills=(-9,)), [1.0, -9], Outcome.WRONG_MASK),
        ([1.0, -8.9999], field([1.0, -9], fills=(-9,)), Outcome.WRONG_MASK),
        ([1.0, -9], field([1.0, -8.9999], fills=(-9,)), Outcome.WRONG_MASK),
        ([0.0, 0.5], field([0.0, 0.25], fills=(0.5,)), Outcome.WRONG_MASK),
        (masked([1, -1]), [1.0, -1], Outcome.WRONG_MASK),
        ([1.0, -1], masked([1, -1]), Outcome.WRONG_MASK),
        ([1.0, -9], field([1.0, -9], fills=(-9,)), Outcome.PASSED),
        (field([1.0, 7], fills=(7,)), field([1.0, -9], fills=(-9,)), Outcome.PASSED),
        (field([1.0, NAN], fills=(NAN,)), field([1.0, -9], fills=(-9,)), Outcome.PASSED),
        (field([1.0, NAN], fills=(NAN,)), [1.0, NAN], Outcome.PASSED),
        (field([1.0, NAN], fills=(NAN,)), field([1.0, NAN], fills=(NAN,)), Outcome.PASSED),
        (field([1.0, NAN], fills=(NAN,)), [1.0, 2], Outcome.WRONG_MASK),
        (field([1.0, NAN], fills=(NAN,)), field([1.0, NAN], fills=(-9,)), Outcome.WRONG_MASK),
        (field([1.0, 7], fills=(7, NAN)), [1.0, NAN], Outcome.WRONG_MASK),
        ([True, False], [True, True], Outcome.OUT_OF_BOUND),
        ([1 + 2j], [1.0], Outcome.OUT_OF_BOUND),
        ([2**53 + 4], [2**53 + 2], Outcome.OUT_OF_BOUND),
        (np.uint64([2**60 + 2]), [2.0**60], Outcome.OUT_OF_BOUND),
        ([2.0**60], [2**60 + 2], Outcome.OUT_OF_BOUND),
    ],
)
def test_no_tolerance_excuses_a_missing_value(each_backend, candidate, reference, outcome):
    assert sole(candidate, reference, atol=1).outcome is outcome


def test_the_worst_cell_keeps_the_kind_of_its_values():
    for value in (2**53 + 1, 0.5, 1j, True, np.longdouble(2), np.clongdouble(2j)):
        shown = sole([value], np.zeros(1, type(value)), atol=0).worst.candidate
        assert shown == value
        assert type(shown) is {np.longdouble: float, np.clongdouble: complex}.get(type(value), type(value))
    assert not sole([2**53 + 1], [2**53], atol=0).passed


def test_printed_digits_add_to_the_bound(each_backend):
    reference = field([1.0, 100.0], printed=Printed(6))
    assert sole([1.00003, 100.002], reference, atol=1e-5, rounding=2).passed
    finding = sole([1.00004, 100.002], reference, atol=1e-5, rounding=2)
    assert (finding.cells_over, finding.worst.bound) == (1, pytest.approx(3.002e-5))
    assert not sole(field([1.00001, 100.0], printed=Printed(6)), [1.0, 100], rounding=1).passed


@pytest.mark.parametrize(("norm", "error", "size"), [("l1", 1.75, 100), ("l2", 2.5, 200), ("linf", 4, 400)])
def test_a_norm_is_held_to_its_bound(norm, error, size):
    candidate, reference = [403.0, 0, 0, 4], [400.0, 0, 0, 0]
    terms = {"norm": norm, "rtol": 1 / 1024, "stol": 1 / 2048}
    room = error - size / 1024 - 400 / 2048
    assert sole(candidate, reference, atol=room, **terms) == Finding(Outcome.PASSED, "out", "u", 4, 4, 2)
    finding = sole(candidate, reference, True, atol=room, **terms)
    assert (finding.passed, finding.error_over_bound) == (True, 1)
    finding = sole(candidate, reference, atol=room - 0.25, **terms)
    assert finding.message == f"the {norm} norm of the error is {error:.3g}, over its bound of {error - 0.25:.3g}"
    assert (finding.cells_over, finding.cells_non_finite, finding.digits, finding.frames) == (4, 0, 2, (None,))
    assert finding.worst == Cell(None, {"axis0": 3}, 0, {}, 4, 0, error, error - 0.25)
    assert sole([2.0], [1.0], norm=norm, atol=0.5).cells_over == 1
    assert sole([1.0], [1.0], norm=norm, atol=0).passed


def test_rows_fail_one_by_one_but_a_norm_fails_them_all(each_backend):
    def table(values):
        times = history([10, 20, 30], [1, 2, 3], role=Role.TIME)
        return once(t=times, u=history([10, 20, 30], values))

    candidate, reference = table([[1, 1], [1, 2], [3, 1]]), table(np.ones((3, 2)))
    (finding,) = sv.compare(candidate, reference, atol=0.5).failures
    assert (finding.frames, finding.time, finding.worst.frame) == ((20, 30), 2, 30)
    found = sv.compare(candidate, reference, rubric=rubric(tolerance={"atol": 0.25, "norm": "l1"}))
    assert found.failures[0].frames == (10, 20, 30)


@pytest.mark.parametrize(("scale", "failed"), [("frame", (0,)), ("series", ()), ("auto", (0, 1))])
def test_the_scale_comes_from_the_frame_or_the_series(each_backend, scale, failed):
    candidate, reference = ({0: {"u": [0.25 + error]}, 1: {"u": [4.0 + error]}} for error in (0.125, 0))
    found = sv.compare(run(candidate), run(reference), rubric=rubric(tolerance={"stol": 1 / 32, "scale": scale}))
    assert found.findings[0].frames == failed


def test_the_automatic_scale_takes_in_groups_hints_and_lost_frames(each_backend):
    def verdict(error, fields, later=None):
        frames = {0: fields} if later is None else {0: fields, 1: later}
        candidate = run({0: fields | {"u": fields["u"].to_numpy() + error}})
        return sv.compare(candidate, run(frames), rubric=rubric(tolerance={"stol": 1, "scale": "auto"})).findings[0]

    for bound, *reference in [
        (8, {"u": field([1.0], group="v"), "w": field([-8.0], group="v")}),
        (0, {"u": field([1.0], group="v"), "w": field([-8.0], group="b")}),
        (0, {"u": field([1.0]), "w": field([-8.0])}),
        (0.5, {"u": field([1.0], scale_hint=0.5)}),
        (0, {"u": field([1.0], scale_hint=INF)}),
        (0.5, {"u": field([0.5, 0.25, -0.25])}),
        (8, {"u": field([1.0])}, {"u": field([-8.0])}),
    ]:
        assert verdict(bound, *reference).passed
        assert verdict(bound + 0.125, *reference).worst.bound == bound
    assert verdict(1, {"u": field([1.0], scale_hint=1000)}).digits == 3
    assert sole([1.0, 1000], [0.0, 1000], stol=1e-4).digits == 3


@pytest.mark.parametrize("times", [0, 1])
def test_a_failure_to_read_is_blamed_on_its_side(times):
    found = sv.compare(
        run({4: {"t": clock(2), "u": breaking([2, 2], times)}}), run({4: {"t": clock(2), "u": [1.0, 1]}})
    )
    assert found.failures == [Finding(Outcome.UNREADABLE, "out", "u", message="the disk is gone", frames=(4,), time=2)]
    cause = refusal(sv.compare, once(u=[1.0, 1]), once(u=breaking([2, 2], times)))
    assert cause == "the reference cannot be read: the disk is gone"


def test_a_wrong_time_or_grid_has_its_own_outcome():
    sides = (once(t=clock(n), x=field([n], role=Role.GRID), u=[n]) for n in (1.0, 2.0))
    assert [one.outcome for one in sv.compare(*sides).findings] == ["wrong_time", "wrong_grid", "out_of_bound"]


def test_an_examination_keeps_each_cell():
    candidate, reference = masked([3, 1, 4, 4, 0, -1, -1, 9]), masked([1, 2, 4, 4, 0, -1, 8, 9])
    terms = rubric({"match": "u", "index": {"axis0": 7}, "skip": True}, tolerance={"atol": 1, "stol": 0.125})
    ours = run({5: {"u": reference}})
    found = examine(run({5: {"u": candidate}}), ours, rubric=terms)
    (settled,) = found.fields["out", "u"][5]
    assert (*settled[:3], *settled[5:]) == ("out", "u", 5, 8, 8, INF, 6)
    assert (found.reference, found.rubric.tolerance.atol, found.comparison.passed) == (ours, 1, False)
    blocks = list(settled.check.cells(settled.scale))
    np.testing.assert_equal(np.concatenate([signed_errors(one) for one in blocks]), [2, -1, 0, 0, 0, NAN, INF, NAN])
    assert np.concatenate([one.severity for one in blocks]).tolist() == [1, 0.5, 0, 0, 0, 0, INF, 0]
    assert np.concatenate([one.size for one in blocks]).tolist() == [1, 2, 4, 4, 0, 0, 8, 0]
    assert [one.start for one in settled.check.cells(8, differing=True)] == [0, 6][: len(blocks)]


def test_an_examination_of_equal_complex_and_normed_fields():
    terms = rubric({"match": "n", "norm": "l1", "atol": 4, "rtol": 2})
    found = examine(
        once(e=[1.0], c=[0j], r=[0.0], n=[0.0, 0]), once(e=[1.0], c=[3.0], r=[3 + 4j], n=[1.0, 3]), rubric=terms
    )
    same, *others = (found.fields["out", name][None][0] for name in "ecrn")
    assert (same.ratio, same.position, len(same.times)) == (0, None, 1)
    cells = [next(one.check.cells(0)) for one in others]
    assert [signed_errors(one).tolist() for one in cells] == [[3], [5], [-1, -3]]
    assert cells[0].severity == pytest.approx([1e11])
    assert cells[2].severity.tolist() == [0.125, 0.375]
    nan = run(series({0: {"u": [NAN]}}))
    assert examine_runs(nan, nan, Rubric()).comparison.passed
    assert "has NaN" in refusal(examine_runs, nan, nan, Rubric(), strict=True)


@pytest.mark.parametrize("values", [[1.0, 2, 3], [-1.0, 0, 3], [1, 2, 3], [1.0, NAN, 3], masked([1, -1, 3])])
def test_a_passing_field_is_proven_by_the_quick_scan(each_backend, values, monkeypatch):
    for slow in ("_scan_with_care", "settle"):
        monkeypatch.delattr(check.Check, slow)
    cells = 2 if np.ma.is_masked(values) else 3
    assert sole(np.ma.array(values) + 1, values, atol=1) == Finding(Outcome.PASSED, "out", "u", cells, 1, 0)


def test_the_kernels_count_the_failures_of_plain_blocks(use_backend, monkeypatch):
    use_backend("numba")
    monkeypatch.delattr(check.Check, "_differences")
    assert sole([2.0, 1, 3], [1.0, 1, 1], atol=0.5).cells_over == 2


def test_gaps_hide_no_failure(each_backend):
    finding = sole(masked([-1, NAN, 5, 1]), masked([-1, NAN, 1, 1]), atol=1)
    assert (finding.cells, finding.cells_over, finding.worst.index) == (3, 1, {"axis0": 2})
    assert sole(masked([-1, NAN, 1]), masked([NAN, -1, 1]), atol=1).outcome is Outcome.WRONG_MASK
    assert not sole(np.ma.masked_equal([-1, 2**53 + 1], -1), np.ma.masked_equal([-1, 2**53], -1), atol=0).passed
    assert sole(masked([-1, -1, 1]), masked([-1, -1, 1]), atol=0).cells == 1
    for values, notes in ((masked([-1, 1]), 0), (masked([-1, NAN, 1]), 1), ([NAN, 1], 1)):
        assert len(sv.compare(values, values).notes) == notes


def test_the_worst_cell_is_one_that_fails(each_backend):
    finding = sole([1.0, 0, 1e-300, 0], [2.0, 0, 0, 0], rtol=1)
    assert (finding.cells_over, finding.passed) == (1, False)
    assert sole([3.0, 3, 9, 1], [1.0, 1, 1, 1], atol=1).worst.candidate == 9


def test_masked_values_of_a_lost_frame_do_not_become_the_scale():
    reference = run({0: {"u": [1.0]}, 1: {"u": np.ma.masked_equal([2.0, 1e9], 1e9)}})
    assert (
        sv.compare(run({0: {"u": [5.0]}}), reference, rubric=rubric(tolerance={"stol": 1})).findings[0].worst.bound == 2
    )


def test_progress_counts_every_block_of_an_examination():
    counts = []
    examine([1.0] * 3, [1.0] * 3, progress=SimpleNamespace(frame=lambda *_: None, values=counts.append))
    assert sum(counts) == 3


@pytest.mark.parametrize("errors", [(2, 4, 3), (4, 2, 0)])
def test_the_ratio_is_that_of_the_worst_frame(errors):
    candidate, reference = (run({n: {"u": [1.0 + on * error]} for n, error in enumerate(errors)}) for on in (1, 0))
    found = examine(candidate, reference, atol=0.5)
    assert found.comparison.findings[0].error_over_bound == 8
    assert [one.ratio for (one,) in found.fields["out", "u"].values()] == [2 * error for error in errors]
    assert sole([1.0], [1.0], True, norm="l1", atol=0).error_over_bound == 0


def test_the_types_of_a_result_can_be_resolved_as_serialisers_do():
    assert typing.get_args(typing.get_type_hints(sv.Finding)["statistics"])[0].__name__ == "Statistic"
