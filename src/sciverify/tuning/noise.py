"""Measuring how far correct runs lie from the reference, quantity by quantity."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from sciverify.comparators.cell_rule import cell_bound, greatest, least
from sciverify.comparators.check import Cells, Check, Verdict
from sciverify.comparators.differences import MIN_PRINTED_DIGITS, printed_unit
from sciverify.comparators.ledger import Ledger, Settled
from sciverify.data.field import Printed, Role
from sciverify.tolerances.tolerance import DEFAULT, EXACT, Tolerance
from sciverify.tuning.round_off import is_round_off

_SMALL_FACTOR = 30


class Survey(Ledger):
    """For a walk that only measures: cells whose one fault can be their size are not counted, and seem to pass."""

    def foresee(self, series: str, name: str, tolerance: Tolerance) -> float:
        return math.inf

    def settle(self, check: Check, scale: float, margins: bool) -> Verdict:
        return Verdict() if check.whole.excess < math.inf else check.settle(scale)


@dataclass(slots=True)
class Noise:
    """What accepted runs have shown of one quantity. All errors but `largest` are net of the rounding of storage.

    Attributes:
        default: The tolerance that it has without a rubric. `scale` is what that one's `stol` is a share of.
        round_off: In every frame of every run, its values look like nothing else.
        largest: The largest |a - r|. `by_run` is the largest net error of each run.
        peaks: (frame, error, error/|r|) for at least every frame in which either exceeds all frames before it.
        octaves: Without a `scale`: (cells, error, error/|r|) by the binary exponent of |r|.
        small_share: With one: the largest error/|r| in the octaves that lie far below `magnitude`.
        flips: How many of each run's `cells` differ in their last stored digit or beyond.
        coarse: One unit of the last digit, if that flips but is too coarse for the default rule to allow for.
    """

    role: Role
    default: Tolerance
    files: tuple[str, ...]
    magnitude: float
    scale: float
    single_precision: bool = False
    round_off: bool = True
    history: bool = False
    zeros_differ: bool = False
    first_frame: float = math.inf
    largest: float = 0.0
    by_run: dict[str, float] = field(default_factory=dict)
    peaks: list[tuple[float, float, float]] = field(default_factory=list)
    octaves: dict[int, tuple[int, float, float]] = field(default_factory=dict)
    small_share: float = 0.0
    flips: dict[str, int] = field(default_factory=dict)
    cells: dict[str, int] = field(default_factory=dict)
    coarse: Tolerance = EXACT

    @property
    def net(self) -> float:
        return max(self.by_run.values(), default=0.0)

    @property
    def flip_share(self) -> float:
        return max((count / self.cells[run] for run, count in self.flips.items() if count), default=0.0)

    def add(self, run: str, settled: Settled) -> None:
        check, reference = settled.check, settled.check.reference
        rows = reference.rows
        self.history = rows is not None
        key = math.nan if settled.key is None else float(settled.key)
        for first in [key] if rows is None else rows[:1].tolist():
            self.first_frame = first if math.isnan(first) else min(self.first_frame, first)
        self.cells[run] = self.cells.get(run, 0) + check.whole.cells
        self.single_precision |= any(side.dtype.char in "efF" for side in (reference, check.candidate))
        self.round_off = self.round_off and is_round_off(settled)
        for cells in check.cells(settled.scale, differing=True):
            if not (largest := greatest(cells.error)) < math.inf:
                continue  # the comparison fails for this, and the caller refuses the run
            self.largest = max(self.largest, largest)
            with np.errstate(all="ignore"):
                size, error = cells.size, self._net_error(run, check, cells)
                share = error / size
            measured: np.ndarray | slice = slice(None)
            if not least(size):
                measured = size > 0
                share[~measured] = 0.0
                self.zeros_differ |= bool(error[~measured].any())
            if self.scale:
                self.small_share = float(share[size < _small(self.magnitude)].max(initial=self.small_share))
            else:
                self._add_octaves(size[measured], error[measured], share[measured])
            peak = largest if error is cells.error else greatest(error)
            self.by_run[run] = max(self.by_run.get(run, 0.0), peak)
            if rows is None:
                self.peaks.append((key, peak, greatest(share)))
            else:
                at = np.flatnonzero(_sets_record(error) | _sets_record(share))
                frames = rows[reference.locate(cells.start + at)[1][:, 0]]
                self.peaks += zip(frames.tolist(), error[at].tolist(), share[at].tolist(), strict=True)

    def _net_error(self, run: str, check: Check, cells: Cells) -> np.ndarray:
        printed = check.reference.printed
        if printed is None and check.terms.ulp is None:
            return cells.error
        unit = cell_bound(cells.size, 0.0, 0.0, check.terms.ulp, check.terms.tiny)
        if printed is not None:
            unit += printed_unit(cells.size, printed)
            coarse = _coarse_unit(printed)
            lacking = unit == 0
            unit[lacking] = coarse.atol + coarse.rtol * cells.size[lacking]
            if (lacking & (cells.error > 0)).any():
                self.coarse = coarse
        flipped = (cells.error > 0) & (unit > DEFAULT.rtol * cells.size)
        self.flips[run] = self.flips.get(run, 0) + int(np.count_nonzero(flipped))
        return np.maximum(cells.error - unit, 0.0)

    def _add_octaves(self, size: np.ndarray, error: np.ndarray, share: np.ndarray) -> None:
        octaves, lowest = size.view(np.int64) >> 52, -1022
        if len(size) and not least(octaves):  # the stored exponent does not tell subnormal numbers apart
            octaves, lowest = np.frexp(size)[1].astype(np.intp) + 1074, -1074
        counts = np.bincount(octaves)
        errors, shares = np.zeros((2, len(counts)))
        for peaks, values in ((errors, error), (shares, share)):
            # `at` is many times slower unless the dtype is NumPy's own object, rather than an equal one.
            np.maximum.at(peaks, octaves, values.view(np.float64))
        seen = np.flatnonzero(counts)
        columns = (column.tolist() for column in (seen + lowest, counts[seen], errors[seen], shares[seen]))
        for octave, count, largest, largest_share in zip(*columns, strict=True):
            held = self.octaves.get(octave, (0, 0.0, 0.0))
            self.octaves[octave] = held[0] + count, max(held[1], largest), max(held[2], largest_share)


def _small(magnitude: float) -> float:
    """The upper end of the highest octave whose middle is `_SMALL_FACTOR` times below this."""
    fraction, exponent = math.frexp(magnitude / _SMALL_FACTOR)
    return math.ldexp(1.0 if fraction > 0.75 else 0.5, exponent) if fraction else 0.0


def _sets_record(values: np.ndarray) -> np.ndarray:
    return np.diff(np.maximum.accumulate(values), prepend=0.0) > 0


def _coarse_unit(printed: Printed) -> Tolerance:
    # The extra tenth absorbs the binary rounding of two decimals that differ by exactly one unit.
    if printed.decimals is not None:
        return Tolerance(atol=1.1 * 10.0**-printed.decimals)
    return Tolerance(rtol=1.1 * printed.resolution) if printed.digits < MIN_PRINTED_DIGITS else EXACT
