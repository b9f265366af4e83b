"""A quantity through time: a few numbers for each frame of one run, up to the first frame that cannot be used."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.quantity import FROZEN, Part, Quantity, as_floats, finite, lengthened, limited, read
from sciverify.comparators.checks.volumes import volumes
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.matching import Mismatch, match_cells
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.run import Frame

_ROUND_OFF = 1e-9
_SLUGGISH = 0.01  # of the reference's motion
_ENOUGH_VALUES = 8  # so many do not stand still by chance
_SPARSEST = 4  # times the reference's longest step


class Sums(NamedTuple):
    """Each has a row for each frame and a column for each component. `motion` is the change since the frame before."""

    volume: np.ndarray
    mean: np.ndarray
    magnitude: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray
    motion: np.ndarray


@dataclass(slots=True)
class Trace:
    """`slots` has the reference's frame that is nearest to each time. `fault` spoils its frames from `reached` on."""

    times: np.ndarray
    slots: np.ndarray
    sums: Sums
    reached: int
    fault: Mismatch | ReadError | None = None

    def cut(self, reached: int, fault: Mismatch | ReadError) -> Trace:
        if reached >= self.reached:
            return self
        kept = self.slots < reached
        return Trace(self.times[kept], self.slots[kept], Sums(*(one[kept] for one in self.sums)), reached, fault)

    def whole(self) -> Trace:
        """For a check that needs every frame."""
        if self.fault is not None:
            raise self.fault
        return self


class _Chunk(NamedTuple):
    """Consecutive frames. `values` is by frame, cell and component; `weights` is 0 for what is left out."""

    times: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class _Cut(Mismatch):
    """A fault that spoils a history only from one of the reference's rows on."""

    def __init__(self, outcome: Outcome, message: str, slot: int) -> None:
        super().__init__(outcome, message)
        self.slot = int(slot)


class Tracer:
    """Reads the reference when it is made, and then any other run on the reference's terms."""

    def __init__(self, quantity: Quantity) -> None:
        self.quantity, first = quantity, quantity.parts[0].field
        self.count = first.shape[-1] if first.axes[-1:] == ("component",) else 1
        self.cells = self.width = 0
        with quantity.blaming_task():
            if not (np.diff(quantity.times) >= 0).all():
                raise Mismatch(Outcome.WRONG_TIME, "the times do not increase")
            if not all(part.field.size for part in quantity.parts):
                raise Mismatch(Outcome.MISSING, "it is empty")
            everything = self._trace(None).whole()
        self.components = np.flatnonzero((everything.sums.volume > 0).all(axis=0))
        if not len(self.components):
            raise quantity.error("in the reference, a frame has no value that the rule covers")
        self.reference = self._narrowed(everything)
        if not all(np.isfinite(one).all() for one in self.reference.sums[:-1]):
            raise quantity.error("the reference's values are too large to add up their squares")
        sums = self.reference.sums
        self.scale = float(max(np.abs(sums.low).max(), np.abs(sums.high).max()))
        self.noise = noise_of(first, self.scale)

    def name(self, what: str, column: int) -> str:
        return what if self.count == 1 else f"{what} of component {self.components[column]}"

    def trace(self, run: Counterpart | None = None, may_rest: bool = False) -> Trace:
        """The candidate, or another run. Unless it `may_rest`, it must move while the reference does."""
        trace = self._narrowed(self._trace(run or self.quantity.case.candidate))
        return trace if may_rest else self.while_alive(trace)

    def while_alive(self, trace: Trace) -> Trace:
        """Cut where it is frozen or blank. A quantity that lies wholly within `atol` is noise, and may be either."""
        rule = self.quantity.rule
        if self.scale <= (rule.tolerance.atol if rule.tolerance else rule.options.get("atol", 0.0)):
            return trace
        return self._until_blank(self._until_frozen(trace))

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
                    last = chunk.values[-1]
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
        weights = self._weights(field, frame)
        selected = part.selected(field)
        weights = weights if selected is None else weights * selected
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
        refined = any(side.layout is not None and side.layout.max_level for side in (theirs, ours))
        try:
            placed = match_cells(theirs, ours).candidate, ours, part.place.frame
        except Mismatch as mismatch:
            if mismatch.outcome is not Outcome.WRONG_CELLS or not refined or "weights" in self.quantity.options:
                raise
            placed = theirs, theirs, frame
        if refined:  # An adaptive mesh is not held pointwise, but it must fill the same domain.
            own, domain = volumes(limited(theirs, ours), frame), volumes(ours, part.place.frame).sum()
            if not (abs(own.sum() - domain) <= 1e-4 * domain and own.min() > 0):
                raise Mismatch(Outcome.WRONG_GRID, f"its cells fill a volume of {own.sum():.6g}, not {domain:.6g}")
        return placed

    def _history(self, part: Part, run: Counterpart | None) -> Iterator[_Chunk]:
        field, times = part.field, self.quantity.times
        wanted = np.arange(field.shape[0])[... if part.zone.rows is None else part.zone.rows]
        weights, selected = self._weights(field, part.place.frame)[None], part.selected()
        values, absent = _by_row(field) if run is None or _may_lack(field) else (np.empty(0), None)
        if selected is not None:
            weights = weights * selected.reshape(field.shape[0], -1)[wanted]
        ours = None if absent is None else absent[wanted]
        rows, slots, cut = wanted, np.arange(len(wanted)), None
        if run is not None:
            theirs, own_times = history_of(self.quantity, part, run)
            values, absent = _by_row(theirs)
            rows, slots, cut = _rows_in_reach(self.quantity, part, own_times, self.quantity.frame(part, run).damage)
            times = own_times[rows]
        values, absent, ours = (
            values[rows],
            None if absent is None else absent[rows],
            None if ours is None else ours[slots],
        )
        weights = weights[slots] if len(weights) > 1 else weights
        present = weights if absent is None else weights * ~absent
        for outcome, bad, message in (
            (Outcome.NON_FINITE, ~np.isfinite(values) & (present > 0), "values are a NaN or infinity"),
            (Outcome.WRONG_MASK, _differ(absent, ours) & (weights > 0), "cells are masked on one side only"),
        ):
            if bad.any() and (cut is None or slots[bad.any(axis=1).argmax()] < cut.slot):
                cut = _Cut(outcome, f"{np.count_nonzero(bad)} {message}", slots[bad.any(axis=1).argmax()])
        if len(rows):
            yield self._chunk(times, slots, values, present)
        if cut is not None:
            raise cut

    def _chunk(self, times: np.ndarray, slots: np.ndarray, values: np.ndarray, weights: np.ndarray) -> _Chunk:
        if values.dtype.kind == "c":
            if self.quantity.parts[0].field.dtype.kind != "c":
                raise Mismatch(Outcome.WRONG_LABEL, "it holds complex numbers; the reference has real ones")
            values = np.abs(values)
        values = np.where(weights > 0, as_floats(values, weights > 0).astype(float, copy=False), 0.0)
        if self.quantity.options.get("squared"):
            values **= 2
        return _Chunk(
            times, slots, values.reshape(len(times), -1, self.count), weights.reshape(len(weights), -1, self.count)
        )

    def _weights(self, field: Field, frame: Frame) -> np.ndarray:
        """The cells' volumes, or the product of the reference's fields that the rule names."""
        quantity = self.quantity
        if "weights" not in quantity.options:
            return volumes(field, frame)
        shape = field.shape[field.rows is not None :]
        product = np.ones(shape)
        for name in quantity.options["weights"]:
            series = quantity.case.reference.series.get(name)
            found = frame.fields.get(name) or (series and series.frame().fields.get(name.rpartition("/")[2]))
            try:
                product *= np.ma.filled(found.to_numpy(), 0) if found else np.nan
            except ValueError as error:
                raise quantity.error(f"the weights {name!r} do not fit its shape {shape}") from error
            if not np.all((product >= 0) & (product < np.inf)):
                raise quantity.error(f"weights={name!r} must name a field of the reference with no negative value")
        if field.layout is None:
            return product.reshape(-1)
        if field.layout.max_level:
            raise quantity.error("a refined mesh cannot take weights")
        return product[tuple(field.locate(np.arange(field.size))[1].T)]

    def _until_frozen(self, trace: Trace) -> Trace:
        """A state that has stopped keeps every total and every extreme, so stopping must fail by itself."""
        frames = trace.reached
        sums = self.reference.sums
        # From one mesh to another the motion is not known, but the change of the spread is a part of it.
        spread = np.sqrt(sums.variance)
        ours = np.where(np.isinf(sums.motion), np.abs(np.diff(spread, axis=0, prepend=spread[:1])), sums.motion)[
            :frames
        ]
        ours = np.where(ours > self.noise, ours, 0.0)
        theirs = np.zeros_like(ours)
        np.add.at(theirs, trace.slots, trace.sums.motion)
        theirs, moving, ours = (one[::-1].cumsum(axis=0)[::-1] for one in (theirs, ours > 0, ours))
        steps = np.arange(frames, 0, -1)[:, None]
        enough = moving * self.width >= _ENOUGH_VALUES
        # One number can be quiet for a while by chance, if not exactly so.
        sluggish = (theirs < _SLUGGISH * ours) & (
            (self.width >= _ENOUGH_VALUES) | (4 * steps >= len(self.quantity.frames))
        )
        frozen = (enough & sluggish) | ((theirs == 0) & (moving > 0) & (enough | (steps == frames)))
        if not frozen.any():
            return trace
        return trace.cut(int(frozen.any(axis=1).argmax()), Mismatch(Outcome.OUT_OF_BOUND, FROZEN))

    def _until_blank(self, trace: Trace) -> Trace:
        ours = self.reference.sums
        blank = (trace.sums.high == trace.sums.low) & ((ours.high - ours.low)[trace.slots] > self.noise)
        if self.width < _ENOUGH_VALUES or not blank.any():
            return trace
        message = "all its cells hold one value, though the reference's differ"
        return trace.cut(int(trace.slots[blank.any(axis=1).argmax()]), Mismatch(Outcome.OUT_OF_BOUND, message))


def noise_of(field: Field, scale: float) -> float:
    """What round-off and storage can do to a field of this size."""
    stored = 4 * float(np.finfo(field.dtype).eps) if field.dtype.kind in "fc" else 0.0
    printed = 2 * 10.0 ** (1 - field.printed.digits) if field.printed and field.printed.digits >= 6 else 0.0
    return max(scale, field.scale_hint) * max(_ROUND_OFF, stored, printed)


def history_of(quantity: Quantity, part: Part, run: Counterpart | None = None) -> tuple[Field, np.ndarray]:
    """Another run's history with all its own rows, and their times."""
    frame = quantity.frame(part, run)
    stored = quantity.field_in(frame, part, run=run)
    theirs, times = lengthened(stored, part.field), quantity.time_in(frame, part, run)
    if times is None:
        times = (part.field.rows[0] + np.arange(theirs.shape[0]) if stored.rows is None else stored.rows).astype(float)  # type: ignore[index]
    if len(times) != theirs.shape[0]:
        raise Mismatch(Outcome.WRONG_SHAPE, f"it has {theirs.shape[0]} rows, but {len(times)} times")
    if not len(times):
        raise Mismatch(Outcome.MISSING, "the candidate has no rows")
    if not (np.isfinite(times).all() and (np.diff(times) >= 0).all()):
        raise Mismatch(Outcome.WRONG_TIME, "its times are not finite, or do not increase")
    return theirs, times


def need_same_span(quantity: Quantity, part: Part, rows_needed: int | None) -> None:
    """Raise Mismatch unless a history covers the reference's times, or those of its first `rows_needed` rows."""
    if part.field.rows is None or not part.clocked or not math.isfinite(part.frames[0][1]):
        return
    if len(quantity.parts) > 1:  # a history in each frame, whose times are its own
        quantity = replace(quantity, parts=[part])
    if not (np.diff(part.place.times(part.field)) >= 0).all():
        raise quantity.error("the reference's times do not increase; give them a rule of their own")
    cut = _rows_in_reach(quantity, part, history_of(quantity, part)[1], None)[2]
    if cut is not None and (rows_needed is None or cut.slot < rows_needed):
        raise cut


def _rows_in_reach(
    quantity: Quantity, part: Part, times: np.ndarray, damage: str | None
) -> tuple[np.ndarray, np.ndarray, _Cut | None]:
    """The rows that lie nearest to one of the rule's rows in the reference, those rows, and where they fall short."""
    every = part.place.times(part.field)
    every = every if np.isfinite(every).all() else part.place.keys(part.field).astype(float)
    wanted = np.ones(len(every), bool) if part.zone.rows is None else part.zone.rows
    ours = quantity.times
    nearest = np.searchsorted((every[1:] + every[:-1]) / 2, times)
    if np.array_equal(times[: len(every)], every):
        nearest[: len(every)] = np.arange(len(every))  # a time may repeat
    inside = (times >= every[0] - quantity.slack(every[0])) & (times <= every[-1] + quantity.slack(every[-1]))
    rows = np.flatnonzero(inside & wanted[nearest])
    slots = (np.cumsum(wanted) - 1)[nearest[rows]]
    longest = _SPARSEST * float(np.diff(every).max(initial=0.0))
    after = np.searchsorted(times, ours).clip(max=len(times) - 1)
    gaps = (times[after] > ours) & (times[after] - times[(after - 1).clip(min=0)] > longest)
    cut = None
    if times[0] > ours[0] + quantity.slack(ours[0]) or not len(rows):
        cut = _Cut(Outcome.MISSING, f"it has no row near the start, at {ours[0]:.6g}", 0)
    elif gaps.any():
        cut = _Cut(Outcome.MISSING, f"its rows leave a gap around {ours[gaps.argmax()]:.6g}", gaps.argmax())
    elif (end := times[-1]) < ours[-1] - quantity.slack(ours[-1]):
        message = damage or f"it ends at {end:.6g}; the reference goes on to {ours[-1]:.6g}"
        cut = _Cut(Outcome.UNREADABLE if damage else Outcome.MISSING, message, np.searchsorted(ours, end, "right"))
    return rows, slots, cut


def _sums(chunk: _Chunk, last: np.ndarray | None) -> Sums:
    values, weights = chunk.values, np.broadcast_to(chunk.weights, chunk.values.shape)
    volume = weights.sum(axis=1)

    def average(of: np.ndarray) -> np.ndarray:
        return (of * weights).sum(axis=1) / volume

    mean, present = average(values), weights > 0
    same_mesh = last is not None and last.shape == values.shape[1:]
    motion = average(
        np.abs(np.diff(values, axis=0, prepend=last[None] if same_mesh and last is not None else values[:1]))
    )
    if last is not None and not same_mesh:
        motion[0] = math.inf
    low, high = values.min(1, initial=np.inf, where=present), values.max(1, initial=-np.inf, where=present)
    return Sums(volume, mean, average(np.abs(values)), average((values - mean[:, None]) ** 2), low, high, motion)


def _by_row(field: Field) -> tuple[np.ndarray, np.ndarray | None]:
    values, absent = read(field)
    return values.reshape(field.shape[0], -1), None if absent is None else absent.reshape(field.shape[0], -1)


def _may_lack(field: Field) -> bool:
    return field.mask is not None or bool(field.fills)


def _differ(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
    return np.not_equal(False if first is None else first, False if second is None else second)
