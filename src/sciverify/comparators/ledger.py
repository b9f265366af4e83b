"""Gathering checks and structural failures, frame by frame, into one finding per field."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sciverify.comparators.bounds import scale_of, slack_of
from sciverify.comparators.cell_rule import cell_bound
from sciverify.comparators.check import Check, Verdict, Worst
from sciverify.comparators.places import describe_position
from sciverify.comparators.zones import Place
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Cell, Finding, Outcome
from sciverify.data.run import Key
from sciverify.tolerances.tolerance import DEFAULT, Tolerance

MAX_DIGITS = 16
_OUTCOME_BY_ROLE = {Role.TIME: Outcome.WRONG_TIME, Role.GRID: Outcome.WRONG_GRID}


@dataclass(slots=True, eq=False, repr=False)
class _Extent:
    """What the reference's values have shown so far. Every scale that follows from it only grows."""

    magnitude: float = 0.0
    signs: int = 0
    hint: float = 0.0

    def include(self, other: _Extent) -> None:
        if other.magnitude > self.magnitude:
            self.magnitude = other.magnitude
        if other.hint > self.hint:
            self.hint = other.hint
        self.signs |= other.signs


@dataclass(slots=True, eq=False, repr=False)
class _Record:
    """One field over all its frames."""

    extent: _Extent
    group: _Extent
    role: Role
    cells: int = 0
    max_error: float = 0.0
    over: int = 0
    non_finite: int = 0
    wrong_mask: int = 0
    failed: dict[Key, float] = field(default_factory=dict)  # the reference's time in each failing frame
    least_ratio: float = 0.0
    nearest: tuple[tuple[float, float], Worst, _Pending] | None = None  # the worst cell so far, after its rank
    worst: Cell | None = None
    worst_scale: float = 0.0
    norm: str = "pointwise"
    digits_needed: float = MAX_DIGITS


class _Pending(NamedTuple):
    check: Check
    record: _Record
    extent: _Extent
    name: tuple[str, str]
    key: Key
    times: np.ndarray


class Settled(NamedTuple):
    """A check with its verdict, for a report that shows more than the findings do.

    Attributes:
        scale: What the check's `stol` was a share of. `magnitude` is the field's largest |r| in all frames.
        ratio: The largest error over bound. `position` is the stored position of that cell, if any differs.
    """

    series: str
    name: str
    key: Key
    times: np.ndarray
    check: Check
    scale: float
    magnitude: float
    ratio: float
    position: int | None


Memory = dict[tuple[str, str], _Record]
Margins = bool | Callable[[Settled], None]
"""Whether to measure the fields that pass too. A function also receives each check once it is settled."""


class Ledger:
    """Holds a check only until the scale proves it, so memory does not grow with the frames that pass.

    Ledgers of one reference can share a `memory`, which saves reading failing blocks twice. No finding depends on it.
    """

    def __init__(self, margins: Margins, memory: Memory | None = None) -> None:
        self.margins, self._memory = margins, memory
        self.only_default_tolerance_failed = True
        self._records: dict[tuple[str, str], _Record] = {}
        self._groups: dict[str, _Extent] = defaultdict(_Extent)
        self._pending: list[_Pending] = []
        self._faults: dict[tuple[str, str, Outcome], tuple[str, dict[Key, float]]] = {}

    def foresee(self, series: str, name: str, tolerance: Tolerance) -> float:
        """The slack that is remembered. Failing that, a field that has had none so far is likely to stay so."""
        record = (self._memory or self._records).get((series, name))
        if record is None or tolerance.scale == "frame":
            return math.inf
        slack = slack_of(tolerance, _scale(tolerance, record.group if tolerance.scale == "auto" else record.extent))
        return slack if self._memory or not slack else math.inf

    def add(self, place: Place, name: str, check: Check) -> None:
        """Enter a scanned check. One without a candidate only contributes to the scale."""
        reference = check.reference
        record = self._records.get((place.series, name))
        if record is None:
            extent = _Extent()
            group = extent if reference.group is None else self._groups[reference.group]
            record = self._records[place.series, name] = _Record(extent, group, reference.role)
        own, cells, max_error = _Extent(), 0, record.max_error
        if 0 < reference.scale_hint < math.inf:
            own.hint = reference.scale_hint
        for block in check.blocks:
            own.magnitude, own.signs = max(own.magnitude, block.magnitude), own.signs | block.signs
            cells, max_error = cells + block.cells, max(max_error, block.max_error)
        record.extent.include(own)
        record.group.include(own)
        if not check.has_candidate:
            return
        record.cells, record.max_error = record.cells + cells, max_error
        scope = check.tolerance.scale
        extent = record.group if scope == "auto" else record.extent if scope == "series" else own
        if self.margins or not check.proven(_scale(check.tolerance, extent)):
            self._pending.append(
                _Pending(check, record, extent, (place.series, name), place.key, place.times(reference))
            )

    def fault(
        self, series: str, name: str, outcome: Outcome, message: str, frames: Iterable[tuple[Key, float]]
    ) -> None:
        """Enter a failure that is not about values, for these frames with their times. The first message stands."""
        self._faults.setdefault((series, name, outcome), (message, {}))[1].update(frames)

    def findings(self) -> list[Finding]:
        """Settle all that is still open."""
        scales = [_scale(pending.check.tolerance, pending.extent) for pending in self._pending]
        for pending, scale, margins in zip(self._pending, scales, self._wanted_margins(scales), strict=True):
            try:
                self._enter(pending, self.settle(pending.check, scale, margins), scale)
            except ReadError as error:
                self._unreadable(pending, error)
        for record in self._records.values():
            if record.nearest is not None:
                (_, worst, pending), record.nearest = record.nearest, None
                try:
                    record.worst = _cell(pending, worst)
                except ReadError as error:
                    self._unreadable(pending, error, record.failed.items())
        self._pending.clear()
        if self._memory is not None:
            self._memory.update(self._records)
        findings = [_finding(*name, record) for name, record in self._records.items() if record.cells or record.over]
        for (series, name, outcome), (message, failed) in self._faults.items():
            keys, time = _in_order(failed)
            findings.append(Finding(outcome, series, name, message=message, frames=keys, time=time))
        return findings

    def settle(self, check: Check, scale: float, margins: bool) -> Verdict:
        return check.settle(scale, margins)

    def _wanted_margins(self, scales: list[float]) -> list[bool]:
        """A finding shows only its worst cell, so a frame that is sure to be outdone by another needs no margin."""
        if callable(self.margins) or not self.margins:
            return [bool(self.margins)] * len(scales)
        most = []
        for pending, scale in zip(self._pending, scales, strict=True):
            low, high = pending.check.ratio_range(scale)
            pending.record.least_ratio = max(pending.record.least_ratio, low)
            most.append(high)
        return [high >= pending.record.least_ratio for pending, high in zip(self._pending, most, strict=True)]

    def _unreadable(self, pending: _Pending, error: ReadError, others: Iterable[tuple[Key, float]] = ()) -> None:
        frames = frames_of(pending.check.reference, pending.key, pending.times)
        self.fault(*pending.name, Outcome.UNREADABLE, str(error), [*frames, *others])

    def _enter(self, pending: _Pending, verdict: Verdict, scale: float) -> None:
        record, check, worst = pending.record, pending.check, verdict.worst
        reference = check.reference
        if verdict.over:
            record.failed.update(frames_of(reference, pending.key, pending.times, verdict.rows))
            self.only_default_tolerance_failed &= check.tolerance == DEFAULT
            top = max(record.extent.magnitude, scale)
            bound = float(cell_bound(top, *check.terms)) + slack_of(check.tolerance, scale)
            record.digits_needed = min(record.digits_needed, math.log10(max(_ratio(top, bound), 1.0)))
        record.over += verdict.over
        record.non_finite += verdict.non_finite
        record.wrong_mask += verdict.wrong_mask
        if callable(self.margins):
            place = (0.0, None) if worst is None else (_ratio(worst.error, worst.bound), worst.position)
            self.margins(
                Settled(*pending.name, pending.key, pending.times, check, scale, record.extent.magnitude, *place)
            )
        if worst is None:
            return
        rank = _ratio(worst.error, worst.bound), worst.error
        if record.nearest is None or rank > record.nearest[0]:
            record.nearest = rank, worst, pending
            record.worst_scale = scale if check.tolerance.stol else 0.0
            record.norm = check.tolerance.norm


def frames_of(
    reference: Field, key: Key, times: np.ndarray, rows: np.ndarray | None = None
) -> Iterable[tuple[Key, float]]:
    """The key and time of a field's frame, or of these rows of a history."""
    if reference.rows is None:
        return [(key, float(times[0]))]
    chosen = slice(None) if rows is None else rows
    return zip(reference.rows[chosen].tolist(), times[chosen].tolist(), strict=True)


def matching_digits(error: float, size: float) -> int:
    if error == 0:
        return MAX_DIGITS
    if not error < size:
        return 0
    return int(min(math.log10(size) - math.log10(error), MAX_DIGITS))


def _cell(pending: _Pending, worst: Worst) -> Cell:
    reference = pending.check.reference
    index, level, coordinates = describe_position(reference, worst.position)
    key = pending.key if reference.rows is None else int(reference.rows[next(iter(index.values()))])
    return Cell(key, index, level, coordinates, *worst[1:])


def _scale(tolerance: Tolerance, extent: _Extent) -> float:
    return scale_of(tolerance, extent.magnitude, extent.signs, extent.hint)


def _ratio(error: float, bound: float) -> float:
    return 0.0 if not error else error / bound if bound and error < math.inf else math.inf


def _in_order(frames: dict[Key, float]) -> tuple[tuple[Key, ...], float | None]:
    keys = tuple(sorted(frames, key=_unnumbered_first if None in frames else None))  # type: ignore[arg-type, type-var]
    return keys, frames[keys[0]] if keys and math.isfinite(frames[keys[0]]) else None


def _unnumbered_first(key: Key) -> float:
    return -math.inf if key is None else key


def _finding(series: str, name: str, record: _Record) -> Finding:
    worst = record.worst
    ratio = None if worst is None else _ratio(worst.error, worst.bound)
    if not record.over or worst is None:
        digits = matching_digits(record.max_error, max(record.group.magnitude, record.group.hint))
        return Finding(
            Outcome.PASSED, series, name, record.cells, record.max_error, digits, error_over_bound=ratio, worst=worst
        )
    outcome = _OUTCOME_BY_ROLE.get(record.role, Outcome.OUT_OF_BOUND)
    size = max(abs(worst.reference or 0), record.worst_scale)
    excess = f"by a factor of up to {ratio:.3g}" if worst.bound else "which is 0 at the worst of them"
    message = f"{record.over} of {record.cells} values are over the bound, {excess}"
    if record.wrong_mask:
        outcome, message = Outcome.WRONG_MASK, f"{record.wrong_mask} cells are masked on one side only"
    elif record.non_finite:
        outcome = Outcome.NON_FINITE
        message = f"{record.non_finite} of {record.cells} values are a NaN or infinity that the other side lacks"
    elif record.norm != "pointwise":
        message = f"the {record.norm} norm of the error is {worst.error:.3g}, over its bound of {worst.bound:.3g}"
        size = record.extent.magnitude
    frames, time = _in_order(record.failed)
    digits = matching_digits(worst.error, size)
    return Finding(
        outcome,
        series,
        name,
        record.cells,
        record.max_error,
        digits,
        message,
        frames,
        time,
        record.over,
        record.non_finite,
        ratio,
        worst,
        digits_needed=record.digits_needed,
    )
