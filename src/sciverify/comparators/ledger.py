"""Gathering checks and structural failures, frame by frame, into one finding per field."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sciverify.comparators.bounds import scale_of, slack_of
from sciverify.comparators.cell_rule import cell_bound
from sciverify.comparators.check import Check, Verdict, Worst
from sciverify.comparators.places import describe_position
from sciverify.comparators.tally import Extent, FailedFrames, Known, Tally, error_over
from sciverify.comparators.zones import Place
from sciverify.data.errors import ReadError
from sciverify.data.findings import Cell, Finding, Outcome
from sciverify.data.run import Key
from sciverify.tolerances.tolerance import DEFAULT, Tolerance


class _Pending(NamedTuple):
    check: Check
    tally: Tally
    extent: Extent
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


Memory = dict[tuple[str, str], Tally]
Margins = bool | Callable[[Settled], None]
"""Whether to measure the fields that pass too. A function also receives each check once it is settled."""


class Ledger:
    """Holds a check only until the scale proves it, so memory does not grow with the frames that pass.

    Ledgers of one reference can share a `memory`, which saves reading failing blocks twice. No finding depends on it.
    """

    def __init__(self, margins: Margins, memory: Memory | None = None) -> None:
        self.margins, self._memory = margins, memory
        self.only_default_tolerance_failed = True
        self._tallies: dict[tuple[str, str], Tally] = {}
        self._groups: dict[str, Extent] = defaultdict(Extent)
        self._pending: list[_Pending] = []
        self._nearest: dict[Tally, tuple[tuple[float, float], Worst, _Pending]] = {}  # each worst cell, after its rank
        self._faults: dict[tuple[str, str, Outcome], tuple[str, FailedFrames]] = {}

    def foresee(self, series: str, name: str, tolerance: Tolerance) -> float:
        """The slack that is remembered. Failing that, a field that has had none so far is likely to stay so."""
        tally = (self._memory or self._tallies).get((series, name))
        if tally is None or tolerance.scale == "frame":
            return math.inf
        slack = slack_of(tolerance, _scale(tolerance, tally.group if tolerance.scale == "auto" else tally.extent))
        return slack if self._memory or not slack else math.inf

    def add(self, place: Place, name: str, check: Check) -> None:
        """Enter a scanned check. One without a candidate only contributes to the scale."""
        reference, whole, tolerance = check.reference, check.whole, check.tolerance
        tally = self._tallies.get((place.series, name))
        if tally is None:
            group = None if reference.group is None else self._groups[reference.group]
            tally = self._tallies[place.series, name] = Tally(reference.role, group)
        own = Extent(whole.magnitude, whole.signs, reference.scale_hint if 0 < reference.scale_hint < math.inf else 0.0)
        tally.extent.include(own)
        if tally.group is not tally.extent:
            tally.group.include(own)
        if not check.has_candidate:
            return
        tally.cells += whole.cells
        tally.max_error = max(tally.max_error, whole.max_error)
        extent = tally.group if tolerance.scale == "auto" else tally.extent if tolerance.scale == "series" else own
        if self.margins or not (whole.excess <= 0 or whole.excess <= slack_of(tolerance, _scale(tolerance, extent))):
            self._pending.append(
                _Pending(check, tally, extent, (place.series, name), place.key, place.of(name).times(reference))
            )

    def fault(self, series: str, name: str, outcome: Outcome, message: str) -> FailedFrames:
        """Enter a failure that is not about values, to which the caller adds the frames. The first message stands."""
        return self._faults.setdefault((series, name, outcome), (message, FailedFrames()))[1]

    def findings(self) -> list[Finding]:
        """Settle all that is still open."""
        scales = [_scale(pending.check.tolerance, pending.extent) for pending in self._pending]
        for pending, scale, margins in zip(self._pending, scales, self._wanted_margins(scales), strict=True):
            try:
                self._enter(pending, self.settle(pending.check, scale, margins), scale)
            except ReadError as error:
                self._unreadable(pending, error)
        for tally, (_, worst, pending) in self._nearest.items():
            try:
                tally.worst = _cell(pending, worst)
            except ReadError as error:
                self._unreadable(pending, error).include(tally.failed or FailedFrames())
        self._pending.clear()
        self._nearest.clear()
        if self._memory is not None:
            self._memory.update(self._tallies)
        known: Known = {}
        findings = [tally.finding(*name, known) for name, tally in self._tallies.items() if tally.cells or tally.over]
        for (series, name, outcome), (message, failed) in self._faults.items():
            findings.append(
                Finding(outcome, series, name, message=message, frames=failed.keys(known), time=failed.time)
            )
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
            pending.tally.least_ratio = max(pending.tally.least_ratio, low)
            most.append(high)
        return [high >= pending.tally.least_ratio for pending, high in zip(self._pending, most, strict=True)]

    def _unreadable(self, pending: _Pending, error: ReadError) -> FailedFrames:
        failed = self.fault(*pending.name, Outcome.UNREADABLE, str(error))
        failed.add(pending.check.reference, pending.key, pending.times)
        return failed

    def _enter(self, pending: _Pending, verdict: Verdict, scale: float) -> None:
        tally, check, worst = pending.tally, pending.check, verdict.worst
        if verdict.over:
            tally.failed = tally.failed or FailedFrames()
            tally.failed.add(check.reference, pending.key, pending.times, verdict.rows)
            self.only_default_tolerance_failed &= check.tolerance is DEFAULT or check.tolerance == DEFAULT
            tally.digits_needed = min(tally.digits_needed, _digits_needed(check, tally.extent.magnitude, scale))
            tally.over += verdict.over
            tally.non_finite += verdict.non_finite
            tally.wrong_mask += verdict.wrong_mask
        ratio, position = (0.0, None) if worst is None else (error_over(worst.error, worst.bound), worst.position)
        if callable(self.margins):
            magnitude = tally.extent.magnitude
            self.margins(Settled(*pending.name, pending.key, pending.times, check, scale, magnitude, ratio, position))
        if worst is not None and (tally not in self._nearest or (ratio, worst.error) > self._nearest[tally][0]):
            self._nearest[tally] = (ratio, worst.error), worst, pending
            tally.worst_scale = scale if check.tolerance.stol else 0.0
            tally.norm = check.tolerance.norm


def _digits_needed(check: Check, magnitude: float, scale: float) -> float:
    """Those by which zeros would fail here, so that they have none. If they would pass, those of the field's scale."""
    slack = slack_of(check.tolerance, scale)
    sizes = check.error_of_zeros, max(magnitude, scale)
    ratios = (error_over(size, float(cell_bound(size, *check.terms)) + slack) for size in sizes)
    return math.log10(next((ratio for ratio in ratios if ratio > 1), 1.0))


def _cell(pending: _Pending, worst: Worst) -> Cell:
    reference = pending.check.reference
    index, level, coordinates = describe_position(reference, worst.position)
    key = pending.key if reference.rows is None else int(reference.rows[next(iter(index.values()))])
    return Cell(key, index, level, coordinates, *worst[1:])


def _scale(tolerance: Tolerance, extent: Extent) -> float:
    return scale_of(tolerance, extent.magnitude, extent.signs, extent.hint)
