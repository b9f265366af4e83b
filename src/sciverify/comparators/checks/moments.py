"""What a test of samples takes at a time: a frame, or a row of a history that holds a sample in each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.frames import Frames
from sciverify.comparators.checks.histories import history_of, on_its_own
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import by_row, limited, read
from sciverify.comparators.matching import Mismatch, lacking_rows, match_cells
from sciverify.comparators.zones import Zone
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome


class Moment(NamedTuple):
    """A frame, a row or a whole history.

    Attributes:
        alpha: Its share of the false-reject rate.
        samples: How many the candidate needs, if the rule says.
        total_reached: Whether `samples` is only a row's share of a total, which the candidate has.
        pool: The number of its history, if that is to be tested by pooling the rows that pass.
    """

    frames: Frames
    field: Field
    selected: Callable[[], np.ndarray | None]
    partner: Callable[[], Field]
    alpha: float
    samples: int | None
    total_reached: Callable[[], bool] = bool
    pool: int | None = None


SHORT_AXIS = 9  # up to the components of a tensor


class Sampling(NamedTuple):
    """How a check sees its samples.

    Attributes:
        size: How many a field holds in the selected cells. `enough` says whether so many can be tested at a level.
        partner: The candidate's field for a whole part.
        by_time: Rows pair by their times, which nothing else holds.
    """

    size: Callable[[Field, np.ndarray | None], int]
    enough: Callable[[int, float], bool]
    partner: Callable[[Part], Field]
    by_time: bool


def moments(quantity: Quantity, sampling: Sampling) -> Iterator[Moment]:
    """A history is taken whole as well if any of its rows is too small to test, as in a plain time series."""
    for number, part in enumerate(quantity.parts):
        alpha, samples = quantity.alpha / len(quantity.parts), quantity.options.get("samples")
        with quantity.blaming_task():
            rows = _rows(quantity, part, sampling, alpha)
        alpha /= len(rows) + (whole := not rows or len(rows) < len(part.frames))
        # Else half of its rate is kept for a test of the rows together.
        pool = number if not whole and len(rows) > 1 else None
        if whole:
            yield Moment(part.frames, part.field, part.selected, partial(sampling.partner, part), alpha, samples)
        yield from (row._replace(alpha=alpha if pool is None else alpha / 2, pool=pool) for row in rows)


def _rows(quantity: Quantity, part: Part, sampling: Sampling, alpha: float) -> list[Moment]:
    """Those that are large enough to test."""
    field, frames = part.field, part.frames
    if field.rows is None or field.size <= len(field.rows):
        return []
    alpha /= len(frames) + 1
    if sampling.by_time and not sampling.enough(field.size // len(field.rows), alpha):
        return []  # at once, since a narrow history can have millions of rows
    row_of, selected = row_reader(field), part.selected()
    chosen = [None] * len(field.rows) if selected is None else selected.reshape(len(field.rows), -1)
    wanted = np.arange(len(field.rows))[... if part.zone.rows is None else part.zone.rows].tolist()
    sizes = [sampling.size(row_of(row), chosen[row]) for row in wanted]
    samples, partner = quantity.options.get("samples"), _partners(quantity, part, sampling.by_time)
    # More samples than any row has can only be meant for all the rows together.
    of = max(max(sizes) if samples is None or samples <= max(sizes) else sum(sizes), 1)
    needed = [None if samples is None else samples * size // of for size in sizes]

    @cache
    def total_reached() -> bool:
        total = 0
        for row in wanted:
            with suppress(Mismatch, ReadError):  # the row's own test reports it
                total += sampling.size(partner(row), chosen[row])
        return samples is not None and max(sizes) < samples <= total

    return [
        Moment(
            frames[slot : slot + 1],
            row_of(row),
            partial(chosen.__getitem__, row),
            partial(partner, row),
            0,
            least,
            total_reached,
        )
        for slot, (row, size, least) in enumerate(zip(wanted, sizes, needed, strict=True))
        if sampling.enough(size if least is None else min(size, least), alpha)
    ]


def as_wide_as_theirs(quantity: Quantity, part: Part) -> Part:
    """A history with the candidate's number of samples in a row, if that is more, or is left to `samples`."""
    ours = part.field
    if ours.rows is None or len(ours.shape) < 2 or ours.layout is not None or part.zone.selector(ours) is not None:
        return part
    theirs = limited(quantity.field_in(quantity.frame(part), part), ours)
    if len(theirs.shape) != len(ours.shape) or ours.shape[1] < max(SHORT_AXIS + 1, *ours.shape[1:]):
        return part
    if theirs.shape[::-1] == ours.shape or ours.axis_names[1] == "component":
        return part
    width = theirs.shape[theirs.axes.index(ours.axes[1]) if ours.axes and ours.axes[1] in theirs.axes else 1]
    if width < (1 if "samples" in quantity.options else ours.shape[1]):
        return part
    return part._replace(field=replace(ours, shape=(ours.shape[0], width, *ours.shape[2:])))


def row_reader(field: Field) -> Callable[[int], Field]:
    values, absent = by_row(*read(field), field.shape[0])

    def row_of(row: int) -> Field:
        own = values[row] if absent is None else np.ma.MaskedArray(values[row], absent[row])
        return Field.of(own.reshape(field.shape[1:]), axes=field.axes[1:])

    return row_of


def _partners(quantity: Quantity, part: Part, by_time: bool) -> Callable[[int], Field]:
    """The candidate's row for each of the reference's. It is read once, when first asked for."""
    any_width = by_time  # samples, not bins
    by_time = by_time and part.clocked and math.isfinite(part.frames.times[0])
    if by_time:
        quantity = on_its_own(quantity, part._replace(zone=Zone(part.zone.tolerance)))

    @cache
    def paired() -> Callable[[int], Field] | Mismatch | ReadError:
        try:
            like = as_wide_as_theirs(quantity, part) if any_width else part
            return _at_the_time(quantity, like) if by_time else _in_the_row(quantity, like)
        except (Mismatch, ReadError) as fault:
            return fault

    def partner(row: int) -> Field:
        if isinstance(found := paired(), Exception):
            raise found.with_traceback(None)
        return found(row)

    return partner


def _in_the_row(quantity: Quantity, part: Part) -> Callable[[int], Field]:
    pair = match_cells(quantity.partner(part), part.field)
    row_of = row_reader(replace(pair.candidate, axes=part.field.axes))

    def partner(row: int) -> Field:
        if pair.found is not None and not pair.found[row]:
            raise lacking_rows(~pair.found, quantity.frame(part).damage)
        return row_of(row)

    return partner


def _at_the_time(quantity: Quantity, part: Part) -> Callable[[int], Field]:
    """As with a series of files, a row must have been written at about the reference's time."""
    field, times, fault = history_of(quantity, part)
    ours, damage, row_of = quantity.times, quantity.frame(part).damage, row_reader(field)
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, ours)

    def partner(row: int) -> Field:
        slack = quantity.slack(ours[row])
        # Its own place comes first, since a time may repeat.
        own = next(
            (own for own in (row, nearest[row]) if own < len(times) and abs(times[own] - ours[row]) <= slack), None
        )
        if fault is not None and (own is None or row == len(ours) - 1):
            raise fault.with_traceback(None)
        if own is None:
            outcome = Outcome.UNREADABLE if damage else Outcome.MISSING
            advice = "if the times may differ, a rule that names or skips them pairs the rows by position"
            raise Mismatch(outcome, damage or f"it has no row near the time {ours[row]:.6g}; {advice}")
        return row_of(own)

    return partner
