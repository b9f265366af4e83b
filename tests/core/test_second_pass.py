"""Whatever spares a block its second reading must leave the findings as they are."""

import numpy as np
import pytest
from core.building import breaking, field, run

import sciverify as sv
from sciverify.comparators import backend
from sciverify.comparators.cell_rule import most_severe, severity, within
from sciverify.comparators.ledger import Ledger
from sciverify.comparators.pairing import compare_runs
from sciverify.data.field import Printed
from sciverify.data.findings import Outcome
from sciverify.data.special import Refused
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import Tolerance

SCALED = Rubric(Tolerance(stol=0.125))


@pytest.fixture(autouse=True)
def _kernels(each_backend):
    backend.begin_job()


def frames(*rows, reads=9, **properties):
    return run({key: {"u": breaking(row, reads, **properties)} for key, row in enumerate(rows)})


def memory_of(reference):
    compare_runs(reference, reference, SCALED, margins=Ledger(False, memory := {}))
    return memory


@pytest.mark.parametrize("foreseen", [0, 1, 8, 12, 800])
@pytest.mark.parametrize(("wrong", "over"), [([-7.5, 2, 3.5], 0), ([-7.5, 3.25, 5], 2)])
def test_a_foreseen_scale_decides_nothing(foreseen, wrong, over):
    ours, theirs = frames([-8, 2, 3]), frames(wrong)
    found = compare_runs(theirs, ours, SCALED, margins=Ledger(True, memory_of(frames([-foreseen, 0, 0]))))
    assert found.findings[0].cells_over == over
    assert found == compare_runs(theirs, ours, SCALED, margins=True)


def test_a_field_that_changes_sign_late_is_judged_at_its_whole_scale():
    ours = [[1, 2], [1, 2], [1, 2], [-8, 2]]
    terms = Rubric(Tolerance(stol=0.125, scale="auto"))
    (finding,) = compare_runs(frames([1, 2], [1, 2.5], [3, 2.5], [-8, 2]), frames(*ours), terms).findings
    assert (finding.frames, finding.cells_over, finding.worst.bound) == ((2,), 1, 1)


def test_a_block_that_fails_at_the_foreseen_scale_is_read_once():
    ours = frames([-8, 2])
    known = compare_runs(frames([-8, 4], reads=1), ours, SCALED, margins=Ledger(False, memory_of(ours)))
    positive = compare_runs(frames([1, 2], [1, 4], reads=1), frames([1, 2], [1, 2]), Rubric())
    assert (known.outcome, positive.outcome) == (Outcome.OUT_OF_BOUND, Outcome.OUT_OF_BOUND)


def test_a_frame_that_cannot_hold_the_worst_cell_is_read_once():
    theirs = run({0: {"u": breaking([-8, 2.25], 1)}, 1: {"u": breaking([-8, 2.5], 2)}})
    found = compare_runs(theirs, frames([-8, 2], [-8, 2]), SCALED, margins=True)
    assert (found.passed, found.findings[0].error_over_bound, found.findings[0].worst.frame) == (True, 0.5, 1)


@pytest.mark.parametrize("printed", [None, Printed(6)])
@pytest.mark.parametrize("size", [1, 1e-300])
@pytest.mark.parametrize(
    "tolerance",
    [Tolerance(rtol=1e-6), Tolerance(rtol=1e-6, stol=1e-7, rounding=9), Tolerance(rtol=1e-7, atol=1e-6, norm="l1")],
)
def test_margins_find_the_cell_that_looking_at_every_frame_finds(tolerance, size, printed):
    random = np.random.default_rng(0)
    for _ in range(30):
        values = size * random.standard_normal((5, 3)) * 10.0 ** random.integers(-2, 2, (5, 3))
        errors = size * 1e-7 * random.integers(0, 9, values.shape)
        runs = frames(*values + errors), frames(*values, printed=printed), Rubric(tolerance)
        assert compare_runs(*runs, margins=True) == compare_runs(*runs, margins=lambda _: None)


@np.errstate(all="ignore")
def test_the_most_severe_cell_among_extreme_values():
    random = np.random.default_rng(0)
    sizes = [0, 5e-324, 1e-300, 2e-300, 1e-290, 1e-17, 1, 1 + 2**-52, 2, 1e308, np.inf]
    for _ in range(2000):
        error, bound, slack = random.choice(sizes, 3), random.choice(sizes, 3), float(random.choice(sizes[:-1]))
        ranks = severity(error, bound, slack)
        found = most_severe(error, bound, slack, not within(error, bound, slack).all())
        np.testing.assert_equal(found, (ranks.argmax(), ranks.max()))


def test_every_wrong_frame_fails_though_the_worst_cell_cannot_be_placed():
    def unreadable():
        return {"x": Refused("the grid is gone").field()}

    ours = run({key: {"u": field([1.0], coordinates=unreadable)} for key in range(3)})
    found = sv.compare(frames([1], [2], [3]), ours)
    assert (found.passed, found.series[0].failed) == (False, (1, 2))
