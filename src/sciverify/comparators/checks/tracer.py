"""Reading a quantity of any run into its trace."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.histories import Cut, history_of, rows_in_reach
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.stillness import until_blank, until_blown_up, until_frozen
from sciverify.comparators.checks.traces import Sums, Trace
from sciverify.comparators.checks.values import as_floats, by_row, components, finite, limited, need_real, read
from sciverify.comparators.checks.volumes import volumes, weights_of
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.differences import MIN_PRINTED_DIGITS
from sciverify.comparators.matching import Mismatch, match_cells
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.run import Frame

_ROUND_OFF = 1e-9


class _Chunk(NamedTuple):
    """Consecutive frames. `values` is by frame, cell and component; `weights` is 0 for what is left out."""

    times: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class Tracer:
    """Reads the reference when it is made, and then any other run on the reference's terms."""

    def __init__(self, quantity: Quantity) -> None:
        self.quantity, first = quantity, quantity.parts[0].field
        self.count = components(first)
        self.cells = self.width = 0
        quantity.need_one_course()
        with quantity.blaming_task():
            if not all(part.field.size for part in quantity.parts):
                raise Mismatch(Outcome.MISSING, "it is empty")
            everything = self._trace(None).whole()
        self.components = np.flatnonzero((everything.sums.volume > 0).all(axis=0))
        if not len(self.components):
            raise quantity.error("in the reference, a frame has no value that the rule covers")
        self.reference = self._narrowed(everything)
        if not all(np.isfinite(one).all() for one in self.reference.sums[:-1]):
            raise quantity.error("the reference's values are too large to add up their squares")
        self.scale = float(self.reference.sizes.max())
        self.noise = noise_of(first, self.scale)

    def name(self, what: str, column: int) -> str:
        return what if self.count == 1 else f"{what} of component {self.components[column]}"

    def trace(self, run: Counterpart | None = None, may_rest: bool = False) -> Trace:
        """The candidate, or another run. Unless it `may_rest`, it must move while the reference does."""
        trace = self._narrowed(self._trace(run or self.quantity.case.candidate))
        return trace if may_rest else self.while_alive(trace)

    def while_alive(self, trace: Trace) -> Trace:
        terms = self.reference, self.noise, self.width
        return until_blank(until_frozen(trace, *terms), *terms)

    def while_bounded(self, trace: Trace) -> Trace:
        return until_blown_up(trace, self.scale, max(self.noise, self.quantity.options.get("atol", 0.0)))

    def _narrowed(self, trace: Trace) -> Trace:
        return replace(trace, sums=Sums(*(one[:, self.components] for one in trace.sums)))

    def _trace(self, run: Counterpart | None) -> Trace:
        quantity = self.quantity
        rows: list[tuple[np.ndarray, ...]] = [(np.empty(0), np.empty(0, int), *[np.empty((0, self.count))] * 7)]
        last, reached = None, len(quantity.frames)
        fault: Mismatch | ReadError | None = None
        for slot, part in enumerate(quantity.parts):
            try:
                for chunk in self._frame(slot, part, run) if part.field.rows is None else self._history(part, run):
                    rows.append((chunk.times, chunk.slots, *_sums(chunk, last)))
                    last = chunk
                    if run is None:
                        self.cells += int(np.count_nonzero(np.broadcast_to(chunk.weights, chunk.values.shape)))
                        self.width = max(self.width, int(np.count_nonzero(chunk.weights[0], axis=0).max()))
            except (Mismatch, ReadError) as error:
                fault, reached = error, getattr(error, "slot", slot)
                break
        times, slots, *sums = map(np.concatenate, zip(*rows, strict=True))
        trace = Trace(times, slots, Sums(*sums), len(quantity.frames))
        return trace if fault is None else trace.cut(reached, fault)

    def _frame(self, slot: int, part: Part, run: Counterpart | None) -> Iterator[_Chunk]:
        quantity, field, frame = self.quantity, part.field, part.place.frame
        time = quantity.times[slot : slot + 1]
        theirs = field
        if run is not None:
            theirs = quantity.partner(part, run)
            own_time = quantity.time_in(quantity.frame(part, run), part, run)
            time = time if own_time is None else own_time[:1]
            theirs, field, frame = self._placed(part, theirs, quantity.frame(part, run))
        weights = weights_of(quantity, field, frame)
        selected = part.selected(field)
        weights = weights if selected is None else weights * selected
        if run is not None and not weights.any():
            raise Mismatch(Outcome.MISSING, "none of its cells lie where the rule applies")
        values, absent = finite(theirs, weights > 0)
        ours = absent if run is None else read(field)[1] if field is part.field and _may_lack(field) else None
        if np.any(_differ(absent, ours) & (weights > 0)):
            raise Mismatch(Outcome.WRONG_MASK, "cells are masked on one side only")
        yield self._chunk(
            time, np.array([slot]), values[None], (weights if absent is None else weights * ~absent)[None]
        )

    def _placed(self, part: Part, theirs: Field, frame: Frame) -> tuple[Field, Field, Frame]:
        """A partner, with the field and the frame that say where its cells lie: the reference's, if they can."""
        ours = part.field
        own_mesh = "weights" not in self.quantity.options
        # Cells that are only listed can be as many as the reference's, and yet lie elsewhere.
        listed = own_mesh and (theirs.volumes or ours.volumes) is not None
        refined = listed or any(side.layout is not None and side.layout.max_level for side in (theirs, ours))
        placed = theirs, theirs, frame
        try:
            matched = match_cells(theirs, ours).candidate
            if not listed:
                placed = matched, ours, part.place.frame
        except Mismatch as mismatch:
            other_mesh = Outcome.WRONG_SHAPE if listed else Outcome.WRONG_CELLS
            if mismatch.outcome is not other_mesh or not (refined and own_mesh):
                raise
        if refined:  # An adaptive mesh is not held pointwise, but it must fill the same domain.
            own, domain = volumes(limited(theirs, ours), frame), volumes(ours, part.place.frame).sum()
            if not (abs(own.sum() - domain) <= 1e-4 * domain and own.min() > 0):
                raise Mismatch(Outcome.WRONG_GRID, f"its cells fill a volume of {own.sum():.6g}, not {domain:.6g}")
        return placed

    def _history(self, part: Part, run: Counterpart | None) -> Iterator[_Chunk]:
        quantity, field, times = self.quantity, part.field, self.quantity.times
        wanted = np.arange(field.shape[0])[... if part.zone.rows is None else part.zone.rows]
        weights, selected = weights_of(quantity, field, part.place.frame)[None], part.selected()
        values, absent = (
            by_row(*read(field), field.shape[0]) if run is None or _may_lack(field) else (np.empty(0), None)
        )
        if selected is not None:
            weights = weights * selected.reshape(field.shape[0], -1)[wanted]
        ours = None if absent is None else absent[wanted]
        rows, slots, cut = wanted, np.arange(len(wanted)), None
        if run is not None:
            theirs = history_of(quantity, part, run)
            values, absent = by_row(*read(theirs.field), theirs.field.shape[0])
            rows, slots, cut = rows_in_reach(quantity, part, theirs, quantity.frame(part, run).damage)
            times = theirs.times[rows]
        values, absent = values[rows], None if absent is None else absent[rows]
        ours = None if ours is None else ours[slots]
        weights = weights[slots] if len(weights) > 1 else weights
        present = weights if absent is None else weights * ~absent
        for outcome, bad, message in (
            (Outcome.NON_FINITE, ~np.isfinite(values) & (present > 0), "values are a NaN or infinity"),
            (Outcome.WRONG_MASK, _differ(absent, ours) & (weights > 0), "cells are masked on one side only"),
        ):
            if bad.any() and (cut is None or slots[bad.any(axis=1).argmax()] < cut.slot):
                cut = Cut(outcome, f"{np.count_nonzero(bad)} {message}", slots[bad.any(axis=1).argmax()])
        if len(rows):
            yield self._chunk(times, slots, values, present)
        if cut is not None:
            raise cut

    def _chunk(self, times: np.ndarray, slots: np.ndarray, values: np.ndarray, weights: np.ndarray) -> _Chunk:
        need_real(values, self.quantity.parts[0].field)
        values = np.abs(values) if values.dtype.kind == "c" else values
        values = np.where(weights > 0, as_floats(values, weights > 0).astype(float, copy=False), 0.0)
        if self.quantity.options.get("squared"):
            values **= 2
        return _Chunk(
            times, slots, values.reshape(len(times), -1, self.count), weights.reshape(len(weights), -1, self.count)
        )


def noise_of(field: Field, scale: float) -> float:
    """What round-off and storage can do to a field of this size."""
    stored = 4 * float(np.finfo(field.dtype).eps) if field.dtype.kind in "fc" else 0.0
    digits = field.printed.digits if field.printed else 0
    printed = 2 * 10.0 ** (1 - digits) if digits >= MIN_PRINTED_DIGITS else 0.0
    return max(scale, field.scale_hint) * max(_ROUND_OFF, stored, printed)


def _sums(chunk: _Chunk, last: _Chunk | None) -> Sums:
    """`last` is the frame before, unless this is the first or a whole history."""
    values, weights = chunk.values, np.broadcast_to(chunk.weights, chunk.values.shape)
    volume = weights.sum(axis=1)

    def average(of: np.ndarray) -> np.ndarray:
        return (of * weights).sum(axis=1) / volume

    mean, present = average(values), weights > 0
    new_mesh = last is not None and last.values.shape != values.shape
    before = chunk if last is None or new_mesh else last
    steps = np.abs(np.diff(values, axis=0, prepend=before.values[:1]))
    steps *= np.concatenate([before.weights[:1] > 0, present[:-1]])  # a cell that was left out has not moved
    motion = average(steps)
    if new_mesh:
        motion[0] = math.inf
    low, high = values.min(1, initial=np.inf, where=present), values.max(1, initial=-np.inf, where=present)
    return Sums(volume, mean, average(np.abs(values)), average((values - mean[:, None]) ** 2), low, high, motion)


def _may_lack(field: Field) -> bool:
    return field.mask is not None or bool(field.fills)


def _differ(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
    return np.not_equal(False if first is None else first, False if second is None else second)
