"""Another run's history, whose rows may lie at other times than the reference's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import lengthened
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Outcome

_SPARSEST = 4  # times the reference's longest step


class Cut(Mismatch):
    """A fault that spoils a history only from one of the reference's rows on."""

    def __init__(self, outcome: Outcome, message: str, slot: int) -> None:
        super().__init__(outcome, message)
        self.slot = int(slot)


class History(NamedTuple):
    """`field` has all a run's own rows. `times` has theirs up to the first that is wrong, which `fault` then names."""

    field: Field
    times: np.ndarray
    fault: Mismatch | None = None


def history_of(quantity: Quantity, part: Part, run: Counterpart | None = None) -> History:
    frame = quantity.frame(part, run)
    stored = quantity.field_in(frame, part, run=run)
    theirs, times = lengthened(stored, part.field), quantity.time_in(frame, part, run)
    if times is None:
        times = (part.field.rows[0] + np.arange(theirs.shape[0]) if stored.rows is None else stored.rows).astype(float)  # type: ignore[index]
    if len(times) != theirs.shape[0]:
        raise Mismatch(Outcome.WRONG_SHAPE, f"it has {theirs.shape[0]} rows, but {len(times)} times")
    if not len(times):
        raise Mismatch(Outcome.MISSING, "the candidate has no rows")
    wrong = ~np.isfinite(times) | (np.diff(times, prepend=times[0]) < 0)
    if not wrong.any():
        return History(theirs, times)
    fault = Mismatch(Outcome.WRONG_TIME, "its times are not finite, or do not increase")
    if wrong[0]:
        raise fault
    return History(theirs, times[: wrong.argmax()], fault)


def in_gaps(times: np.ndarray, ours: np.ndarray, step: float) -> np.ndarray:
    """Which of our times lie between two of theirs that are too far apart. `step` is the reference's longest."""
    after = np.searchsorted(times, ours).clip(max=len(times) - 1)
    return (times[after] > ours) & (times[after] - times[(after - 1).clip(min=0)] > _SPARSEST * step)


def gap_around(ours: np.ndarray, gaps: np.ndarray) -> Cut:
    return Cut(Outcome.MISSING, f"its rows leave a gap around {ours[gaps.argmax()]:.6g}", int(gaps.argmax()))


def ended_by(fault: Mismatch, times: np.ndarray, ours: np.ndarray) -> Cut:
    """It spoils our times after the last of theirs. The very last fails even if they reach it."""
    return Cut(fault.outcome, str(fault), min(int(np.searchsorted(ours, times[-1], "right")), len(ours) - 1))


def on_its_own(quantity: Quantity, part: Part) -> Quantity:
    """The quantity in one history, since each frame can hold another with times of its own."""
    if not (np.diff(part.place.times(part.field)) >= 0).all():
        raise quantity.error("the reference's times do not increase; give them a rule of their own")
    return replace(quantity, parts=[part])


def need_same_span(quantity: Quantity, part: Part, rows_needed: int | None) -> None:
    """Raise Mismatch unless a history covers the reference's times, or those of its first `rows_needed` rows."""
    if part.field.rows is None or not part.clocked or not math.isfinite(part.frames.times[0]):
        return
    quantity = on_its_own(quantity, part)
    history = history_of(quantity, part)
    cut = rows_in_reach(quantity, part, history, None)[2]
    if history.fault is not None:
        raise history.fault
    if cut is not None and (rows_needed is None or cut.slot < rows_needed):
        raise cut


def rows_in_reach(
    quantity: Quantity, part: Part, history: History, damage: str | None
) -> tuple[np.ndarray, np.ndarray, Cut | None]:
    """The rows that lie nearest to one of the rule's rows in the reference, those rows, and where they fall short."""
    every = part.place.times(part.field)
    every = every if np.isfinite(every).all() else part.place.keys(part.field).astype(float)
    wanted = np.ones(len(every), bool) if part.zone.rows is None else part.zone.rows
    ours, times = quantity.times, history.times
    nearest = np.searchsorted((every[1:] + every[:-1]) / 2, times)
    if np.array_equal(times[: len(every)], every):
        nearest[: len(every)] = np.arange(len(every))  # a time may repeat
    inside = (times >= every[0] - quantity.slack(every[0])) & (times <= every[-1] + quantity.slack(every[-1]))
    rows = np.flatnonzero(inside & wanted[nearest])
    slots = (np.cumsum(wanted) - 1)[nearest[rows]]
    gaps = in_gaps(times, ours, np.diff(every).max(initial=0.0))
    cut = None
    if times[0] > ours[0] + quantity.slack(ours[0]) or not len(rows):
        cut = Cut(Outcome.MISSING, f"it has no row near the start, at {ours[0]:.6g}", 0)
    elif gaps.any():
        cut = gap_around(ours, gaps)
    elif history.fault is not None:
        cut = ended_by(history.fault, times, ours)
    elif (end := times[-1]) < ours[-1] - quantity.slack(ours[-1]):
        message = damage or f"it ends at {end:.6g}; the reference goes on to {ours[-1]:.6g}"
        cut = ended_by(Mismatch(Outcome.UNREADABLE if damage else Outcome.MISSING, message), times, ours)
    return rows, slots, cut
