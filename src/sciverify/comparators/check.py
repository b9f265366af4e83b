"""One field against another under one tolerance, in two passes.

The scan reads every block once and proves most of them. The field's scale is known only when all frames have been
scanned; settling then reads again just the blocks that it does not prove, to count the cells and find the worst.
A block that fails at a scale that can be foreseen is counted during the scan, and again if the scale differs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sciverify.comparators import backend, cell_rule
from sciverify.comparators.blocks import Block, read_blocks
from sciverify.comparators.bounds import slack_of, terms_of
from sciverify.comparators.cell_rule import SMALLEST_BOUND, cell_bound, most_severe, severity, within
from sciverify.comparators.differences import Differences, differences, printed_unit
from sciverify.comparators.norms import Partial, partial_norm, total_norm
from sciverify.data.field import Field
from sciverify.data.layout import distinct
from sciverify.data.limits import EXACT_INTEGERS
from sciverify.data.sources import InMemory
from sciverify.data.threads import in_threads
from sciverify.tolerances.tolerance import EXACT, Tolerance

BLOCK = 1 << 17
Select = Callable[[int, int], np.ndarray]
"""Which of the stored values from `start` to `stop` are compared."""
Foresee = Callable[[Tolerance], float]
"""The slack that a field is likely to be settled with, or infinity if there is no telling."""


class BlockScan(NamedTuple):
    start: int
    excess: float
    max_error: float
    magnitude: float
    signs: int
    cells: int
    plain: bool = True
    reference_nan: int = 0
    norms: tuple[Partial, Partial] | None = None
    counted: Mapping[float, tuple[float, Verdict]] = {}  # by the slack that the count holds for


class Worst(NamedTuple):
    """The cell that is furthest over, or nearest to, its bound. Under a norm, `error` and `bound` are the norm's."""

    position: int
    candidate: complex | None
    reference: complex | None
    error: float
    bound: float


class Verdict(NamedTuple):
    """What settling found. `rows` are the indices of the failing rows of a history."""

    over: int = 0
    non_finite: int = 0
    wrong_mask: int = 0
    worst: Worst | None = None
    rows: np.ndarray = np.empty(0, np.intp)


class Cells:
    """One block, cell by cell. `error` is infinite where only one side has a special value or a mask.

    In a `plain` block every cell is compared, and both its values are finite and exact as float64. Under a norm,
    `bound` stands for that of every cell.
    """

    def __init__(self, check: Check, block: Block, plain: bool, slack: float = 0.0, bound: float | None = None) -> None:
        self.start, self.candidate, self.reference, self.plain = block.start, block.candidate, block.reference, plain
        self.selected = None if check.select is None else check.select(block.start, block.start + block.reference.size)
        self.absent = None if plain else block.absent
        self._check, self._slack, self._bound = check, slack, bound
        self._found: Differences | None = None

    @property
    def error(self) -> np.ndarray:
        return self.found.error

    @property
    def size(self) -> np.ndarray:
        return self.found.size

    @property
    def found(self) -> Differences:
        if self._found is None and self.plain:
            reference = self.reference.astype(np.float64, copy=False)
            error = np.subtract(self.candidate, reference)
            self._found = Differences(np.abs(error, out=error), np.abs(reference), 0, len(error), 0, 0, 0)
        elif self._found is None:
            with np.errstate(all="ignore"):
                self._found = differences(self.candidate, self.reference, self.absent, self.selected)
        return self._found

    @property
    def severity(self) -> np.ndarray:
        """Error over bound. Each use works it out, since most readers of a block need none."""
        with np.errstate(all="ignore"):
            bound = self._check._bounds(self.found) if self._bound is None else self._bound
            return severity(self.error, bound, self._slack)


class Check:
    """The comparison of two fields whose stored values correspond one to one.

    Without a candidate it measures the reference alone. Creating it runs the scan, which raises ReadError for the
    candidate and TaskError for the reference. `whole` sums up what the scan found in all `blocks`.
    """

    __slots__ = (
        "blocks",
        "candidate",
        "has_candidate",
        "kernels",
        "reference",
        "select",
        "terms",
        "tolerance",
        "whole",
    )

    def __init__(
        self,
        candidate: Field | None,
        reference: Field,
        tolerance: Tolerance,
        select: Select | None = None,
        progress: Callable[[int], None] | None = None,
        foresee: Foresee | None = None,
    ) -> None:
        self.candidate = reference if candidate is None else candidate
        self.has_candidate = candidate is not None
        self.reference, self.select = reference, select
        self.tolerance = EXACT if reference.dtype.kind == "b" else tolerance
        if reference.holds_dates:  # a share of the time since 1970 is no tolerance
            self.tolerance = replace(tolerance, rtol=0.0, stol=0.0)
        self.terms = terms_of(self.tolerance, reference.dtype)
        size = reference.size
        self.kernels: ModuleType | None = backend.kernels_for(size)
        if size <= BLOCK:
            self.blocks = self._prove_held(size, progress) or self._scan(range(min(size, 1)), progress, foresee)
        else:
            shares = in_threads(lambda starts: self._scan(starts, progress, foresee), range(0, size, BLOCK))
            self.blocks = [block for share in shares for block in share]
        self.whole = self.blocks[0] if len(self.blocks) == 1 else _as_one(self.blocks)

    @property
    def error_of_zeros(self) -> float:
        """The reference's largest value, or its norm."""
        return self.whole.magnitude if self.tolerance.norm == "pointwise" else self._norms()[1]

    def ratio_range(self, scale: float) -> tuple[float, float]:
        """What the scan shows the largest finite error over its bound to be at least, and at most."""
        if self.tolerance.norm != "pointwise":
            return 0.0, math.inf
        error, magnitude = max(((block.max_error, block.magnitude) for block in self.blocks), default=(0.0, 0.0))
        if not error:
            return 0.0, 0.0
        slack = slack_of(self.tolerance, scale)
        tightest, loosest = (float(cell_bound(size, *self.terms)) + slack for size in (0.0, magnitude))
        least = 0.0 if self.reference.printed else error / max(loosest, SMALLEST_BOUND)
        return least, error / tightest if tightest else math.inf

    def settle(self, scale: float, margins: bool = False) -> Verdict:
        """Give the verdict. With `margins`, find the cell nearest to its bound even if all pass."""
        slack = slack_of(self.tolerance, scale)
        if self.tolerance.norm != "pointwise":
            return self._settle_norm(slack, margins)
        suspects = [block for block in self.blocks if not block.excess <= slack or (margins and block.max_error > 0)]
        if not suspects:
            return Verdict()
        unread = [block.start for block in suspects if slack not in block.counted]
        shares = in_threads(lambda starts: self._count(starts, slack), unread) if unread else []
        again = (count for share in shares for count in share)
        counts = [block.counted.get(slack) or next(again) for block in suspects]
        over = sum(verdict.over for _, verdict in counts)
        if not (over or margins):
            return Verdict()
        _, worst = max(counts, key=lambda count: (count[1].over > 0, count[0]))
        return Verdict(
            over,
            sum(verdict.non_finite for _, verdict in counts),
            sum(verdict.wrong_mask for _, verdict in counts),
            worst.worst,
            np.concatenate([verdict.rows for _, verdict in counts]),
        )

    def cells(self, scale: float, differing: bool = False) -> Iterator[Cells]:
        """Read the blocks again for a report: all, or those that hold a difference. Each may overwrite the last."""
        slack = slack_of(self.tolerance, scale)
        norm_bound = None if self.tolerance.norm == "pointwise" else cell_bound(self._norms()[1], *self.terms)
        starts = [scan.start for scan in self.blocks if not differing or scan.max_error or not scan.excess <= 0]
        for block in self._read(starts):
            yield Cells(self, block, self.blocks[block.start // BLOCK].plain, slack, norm_bound)

    def _prove_held(self, size: int, progress: Callable[[int], None] | None) -> list[BlockScan] | None:
        """Opening a source takes longer than scanning a few values, and those in memory need none."""
        theirs, ours = self.candidate.source, self.reference.source
        if type(theirs) is not InMemory or type(ours) is not InMemory:
            return None
        scan = self._scan_plain(0, theirs.flat[:size], ours.flat[:size], self._plain_limits()[0])
        if scan is None or (scan.excess > 0 and not self.tolerance.stol):
            return None
        if progress is not None:
            progress(size)
        return [scan]

    @np.errstate(all="ignore")
    def _scan(
        self, starts: Sequence[int], progress: Callable[[int], None] | None, foresee: Foresee | None
    ) -> list[BlockScan]:
        limit, limit_with_gaps = self._plain_limits()
        results = self._unselected(starts, progress)
        passed_over = {scan.start for scan in results}
        for block in self._read([start for start in starts if start not in passed_over]):
            scan = self._scan_plain(block.start, block.candidate, block.reference, limit)
            scan = scan or self._scan_around_gaps(block, limit_with_gaps) or self._scan_with_care(block)
            if scan.excess > 0 and scan.norms is None:
                slack = 0.0 if not self.tolerance.stol else foresee(self.tolerance) if foresee else math.inf
                if scan.excess > slack:
                    scan = scan._replace(counted={slack: self._count_block(block, scan.plain, slack)})
            results.append(scan)
            if progress is not None:
                progress(block.reference.size)
        return sorted(results, key=lambda scan: scan.start) if passed_over else results

    def _unselected(self, starts: Sequence[int], progress: Callable[[int], None] | None) -> list[BlockScan]:
        """The blocks of which no cell is compared, and which need not be read."""
        if self.select is None:
            return []
        results = []
        for start in starts:
            stop = min(start + BLOCK, self.reference.size)
            if not self.select(start, stop).any():
                results.append(BlockScan(start, 0.0, 0.0, 0.0, 0, 0, plain=False))
                if progress is not None:
                    progress(stop - start)
        return results

    def _plain_limits(self) -> tuple[float, float]:
        """The size up to which values need no special care, 0 if all do; and the same once gaps are taken out."""
        if self.select is not None or self.tolerance.norm != "pointwise":
            return 0.0, 0.0
        limit = before_gaps = math.inf
        for side in (self.candidate, self.reference):
            if side.dtype.char in "gFDG":
                return 0.0, 0.0
            if side.dtype.kind in "iu":
                limit = EXACT_INTEGERS / 2
            if side.mask is not None:
                before_gaps = 0.0
            for fill in side.fills:
                before_gaps = min(before_gaps, abs(float(fill)) * 0.999)
        return min(limit, before_gaps), limit

    def _scan_plain(self, start: int, candidate: np.ndarray, reference: np.ndarray, limit: float) -> BlockScan | None:
        if not limit or not reference.size:
            return None
        scan_block = (self.kernels or cell_rule).scan_block
        excess, error, magnitude, signs = scan_block(candidate, reference, self.terms, self.tolerance.stol)
        # Error plus magnitude bounds every value on both sides, and is not below the limit if any is NaN.
        return BlockScan(start, excess, error, magnitude, signs, reference.size) if error + magnitude < limit else None

    def _scan_around_gaps(self, block: Block, limit: float) -> BlockScan | None:
        """Land, as masks or NaN in the same cells on both sides, need not slow down the cells around it."""
        if not limit:
            return None
        absent, gaps, nan = block.absent, np.isnan(block.reference), np.isnan(block.candidate)
        if absent is not None:
            gaps, nan = gaps | absent[1], nan | absent[0]
        if not np.array_equal(gaps, nan) or (absent is not None and not np.array_equal(*absent)):
            return None
        scan = self._scan_plain(block.start, block.candidate[~gaps], block.reference[~gaps], limit)
        cells = block.reference.size - (0 if absent is None else int(np.count_nonzero(absent[1])))
        return scan and scan._replace(cells=cells, plain=False, reference_nan=cells - scan.cells)

    def _scan_with_care(self, block: Block) -> BlockScan:
        if self.select is None:
            found = self._differences(block)
        else:  # a zone is often a small part of the block
            cells = np.flatnonzero(self.select(block.start, block.start + block.reference.size))
            absent = block.absent and (block.absent[0][cells], block.absent[1][cells])
            found = differences(block.candidate[cells], block.reference[cells], absent, None)
        max_error = float(found.error.max())
        norms = None
        if self.tolerance.norm == "pointwise":
            excess = float((found.error - self._bounds(found)).max())
        else:
            excess = math.inf if max_error else 0.0
            norms = partial_norm(found.error, self.tolerance.norm), partial_norm(found.size, self.tolerance.norm)
        if max_error == math.inf:
            max_error = float(found.error.max(initial=0.0, where=np.isfinite(found.error)))
        magnitude = float(found.size.max())
        return BlockScan(
            block.start, excess, max_error, magnitude, found.signs, found.cells, False, found.reference_nan, norms
        )

    @np.errstate(all="ignore")
    def _count(self, starts: Sequence[int], slack: float) -> list[tuple[float, Verdict]]:
        """For each block: its greatest severity and its verdict."""
        return [
            self._count_block(block, self.blocks[block.start // BLOCK].plain, slack) for block in self._read(starts)
        ]

    def _count_block(self, block: Block, plain: bool, slack: float) -> tuple[float, Verdict]:
        reference = self.reference
        if plain and self.kernels is not None and not reference.printed and reference.rows is None:
            over, greatest, cell, error, bound = self.kernels.count_block(
                block.candidate, block.reference, self.terms, slack
            )
            return greatest, Verdict(over, worst=_worst(block, cell, error, bound + slack))
        found = self._differences(block, plain)
        bounds = self._bounds(found)
        failing = ~within(found.error, bounds, slack)
        over, rows = int(np.count_nonzero(failing)), Verdict().rows
        cell, greatest = most_severe(found.error, bounds, slack, over > 0)
        if over and reference.rows is not None:
            rows = self._rows_of(block.start, failing)
        worst = _worst(block, cell, float(found.error[cell]), float(bounds[cell]) + slack)
        return greatest, Verdict(over, found.non_finite, found.wrong_mask, worst, rows)

    @np.errstate(all="ignore")
    def _settle_norm(self, slack: float, margins: bool) -> Verdict:
        peaks = {block.start: block.norms[0][0] for block in self.blocks if block.norms}
        error, size = self._norms()
        bound = cell_bound(size, *self.terms)
        passed = within(error, bound, slack)
        if not peaks or (passed and not margins):
            return Verdict()
        highest = max(peaks.values())
        non_finite = wrong_mask = 0
        worst = None
        for block in self._read([start for start, peak in peaks.items() if peak == highest]):
            found = self._differences(block)
            non_finite, wrong_mask = non_finite + found.non_finite, wrong_mask + found.wrong_mask
            worst = worst or _worst(block, int(found.error.argmax()), error, bound + slack)
        if passed:
            return Verdict(0, non_finite, wrong_mask, worst)
        return Verdict(max(self.whole.cells, 1), non_finite, wrong_mask, worst, self._compared_rows())

    def _compared_rows(self) -> np.ndarray:
        if self.reference.rows is None or self.select is None:
            return np.arange(0 if self.reference.rows is None else len(self.reference.rows))
        size, select = self.reference.size, self.select
        starts = range(0, size, BLOCK)
        return np.concatenate([self._rows_of(start, select(start, min(start + BLOCK, size))) for start in starts])

    def _rows_of(self, start: int, cells: np.ndarray) -> np.ndarray:
        """The rows of a history that hold the marked cells of a block."""
        return distinct((start + np.flatnonzero(cells)) // math.prod(self.reference.shape[1:]))

    def _norms(self) -> tuple[float, float]:
        """The norms of the error and of the reference."""
        partials = [block.norms for block in self.blocks if block.norms]
        error, size = (
            total_norm([pair[n] for pair in partials], self.whole.cells, self.tolerance.norm) for n in (0, 1)
        )
        return error, size

    def _bounds(self, found: Differences) -> np.ndarray:
        bounds = cell_bound(found.size, *self.terms)
        if self.reference.printed and self.tolerance.rounding:
            bounds += self.tolerance.rounding * printed_unit(found.size, self.reference.printed)
        return bounds

    def _differences(self, block: Block, plain: bool = False) -> Differences:
        return Cells(self, block, plain).found

    def _read(self, starts: Sequence[int]) -> Iterator[Block]:
        return read_blocks(self.candidate, self.reference, starts, BLOCK)


def _as_one(blocks: Sequence[BlockScan]) -> BlockScan:
    excess = max_error = magnitude = 0.0
    signs = cells = nan = 0
    for block in blocks:
        excess = block.excess if block.excess > excess or math.isnan(block.excess) else excess
        max_error, magnitude = max(max_error, block.max_error), max(magnitude, block.magnitude)
        signs, cells, nan = signs | block.signs, cells + block.cells, nan + block.reference_nan
    return BlockScan(0, excess, max_error, magnitude, signs, cells, reference_nan=nan)


def _worst(block: Block, cell: int, error: float, bound: float) -> Worst:
    one = block.only(cell)
    candidate, reference = (
        None if one.absent is not None and one.absent[side][0] else _number(values[0])
        for side, values in enumerate((one.candidate, one.reference))
    )
    return Worst(one.start, candidate, reference, error, bound)


def _number(value: np.generic) -> complex:
    return complex(value) if value.dtype.kind == "c" else float(value) if value.dtype.kind == "f" else value.item()
