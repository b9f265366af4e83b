"""A series that was written at other times, interpolated linearly onto the reference's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sciverify.comparators.checks.cellwise import Cellwise
from sciverify.comparators.checks.histories import ended_by, gap_around, history_of, in_gaps
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import as_floats, by_row, finite, present, read
from sciverify.comparators.matching import Mismatch
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome

_GROWTH, _ALLOWANCE = 16, 1000  # the candidate's frames that are opened, for each of the reference's and in all


def interpolate(quantity: Quantity) -> Iterator[Finding]:
    quantity.need_one_course()
    with quantity.blaming_task():
        for part in quantity.parts:
            _need_floats(part.field, part.selected())
    if not np.isfinite(quantity.frames.times).all():
        raise quantity.error('the reference has no times; name the field that holds them, as in time = "t"')
    cellwise, first = Cellwise(quantity.case), quantity.parts[0]
    if first.field.rows is None:
        _frames(quantity, cellwise)
    else:
        yield from _history(quantity, first, cellwise)
    yield from cellwise.findings(quantity.check)


def _need_floats(field: Field, selected: np.ndarray | None) -> None:
    values, absent = finite(field, selected)
    as_floats(values, present(absent, selected))


def _history(quantity: Quantity, part: Part, cellwise: Cellwise) -> Iterator[Finding]:
    theirs, times, wrong_time = history_of(quantity, part)
    values, absent = by_row(*read(theirs), theirs.shape[0])
    ours, wanted = part.place.times(part.field), True if part.zone.rows is None else part.zone.rows
    before, after, share, covered, gaps = _brackets(quantity, times, ours)
    selected = part.selected()
    watched = present(absent, None if selected is None else selected.reshape(len(ours), -1).any(axis=0))
    values = as_floats(values, watched)
    # A row that no time of the reference needs must be finite too.
    bad = (~np.isfinite(values) & watched).any(axis=1)[: len(times)]
    bad &= (times >= quantity.times[0]) & (times <= quantity.times[-1])
    fault, spoilt = _uncovered(times, ours, quantity.frame(part).damage), ~covered | gaps
    if (gaps & wanted).any():
        fault = gap_around(ours, gaps & wanted)
    if wrong_time is not None:
        fault = cut = ended_by(wrong_time, times, quantity.times)
        spoilt |= ours >= quantity.times[cut.slot]
    if bad.any():
        fault = Mismatch(Outcome.NON_FINITE, f"it has a NaN or infinity at time {times[bad.argmax()]:.6g}")
        spoilt |= ours >= times[bad.argmax()]
    if (spoilt & wanted).any():
        yield quantity.fault(fault, part._replace(zone=part.zone.spoilt_by(spoilt)).frames)
    blended = _blend(values[before], values[after], share[:, None])
    mask = None if absent is None else (absent[before] | absent[after]).ravel()
    cellwise.add(quantity, part._replace(zone=part.zone.within(~spoilt)), blended.ravel(), mask)


def _frames(quantity: Quantity, cellwise: Cellwise) -> None:
    run, first = quantity.case.candidate, quantity.parts[0]
    keys = list(run.entries(quantity.series))[: _GROWTH * len(quantity.series.entries) + _ALLOWANCE]
    found: list[tuple[float, Field]] = []
    fault: Mismatch | ReadError | None = None
    try:
        for key in keys or [first.place.key]:
            frame = run.frame(quantity.series, key, first.place.frame)
            time = float(quantity.time_in(frame, first)[0])  # type: ignore[index]
            if not np.isfinite(time) or (found and time < found[-1][0]):
                raise Mismatch(Outcome.WRONG_TIME, "its times are not finite, or do not increase")
            field = quantity.cells_of(first, quantity.field_in(frame, first))
            _need_floats(field, first.selected())
            found.append((time, field))
            # The reference's last time may repeat.
            if time >= quantity.times[-1] and time not in quantity.times[len(found) : len(found) + 1]:
                break
    except (Mismatch, ReadError) as error:
        if not found:
            raise
        fault = error
    times = np.array([time for time, _ in found])
    for part, before, after, share, covered, gap in zip(
        quantity.parts, *_brackets(quantity, times, quantity.times), strict=True
    ):
        try:
            if not covered or (fault is not None and part is quantity.parts[-1]):
                raise fault or _uncovered(times, quantity.times)
            if gap:
                raise Mismatch(Outcome.MISSING, f"its frames leave a gap around {part.frames.times[0]:.6g}")
            (early, gaps), (late, more) = (read(quantity.cells_of(part, found[row][1])) for row in (before, after))
            absent = gaps if more is None else more if gaps is None else gaps | more
            cellwise.add(quantity, part, _blend(early, late, share), absent)
        except (Mismatch, ReadError) as error:
            cellwise.fail(quantity, part, error)


def _brackets(quantity: Quantity, times: np.ndarray, ours: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each of our times: their rows before and after it, and how far between those it is.

    Then whether their rows reach it, and whether it lies in a gap that is too wide to interpolate over.
    """
    after = np.searchsorted(times, ours).clip(min(1, len(times) - 1), len(times) - 1)
    before = (after - 1).clip(min=0)
    if np.array_equal(times[: len(ours)], ours):  # a time may repeat
        before = after = np.arange(len(ours))
    steps = times[after] - times[before]
    share = np.divide(ours - times[before], steps, out=np.ones(len(ours)), where=steps > 0)
    # The last step of an adaptive run ends a little early or late.
    covered = (ours >= times[0] - quantity.slack(times[0])) & (ours <= times[-1] + quantity.slack(times[-1]))
    step = np.diff(ours).max(initial=0.0) or abs(ours[0])  # a lone time is one step from 0
    return before, after, share, covered, in_gaps(times, ours, step)


def _blend(early: np.ndarray, late: np.ndarray, share: np.ndarray) -> np.ndarray:
    early, late = as_floats(early, False), as_floats(late, False)
    return np.where(share == 1, late, np.where(share == 0, early, early + share * (late - early)))


def _uncovered(times: np.ndarray, ours: np.ndarray, damage: str | None = None) -> Mismatch:
    message = f"it runs from time {times[0]:.6g} to {times[-1]:.6g}; the reference from {ours[0]:.6g} to {ours[-1]:.6g}"
    return Mismatch(Outcome.UNREADABLE, damage) if damage else Mismatch(Outcome.MISSING, message)
