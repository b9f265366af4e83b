"""How much of each quantity is graded, and whether the reference has data there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, pairwise

import numpy as np

from sciverify.comparators.check import Select
from sciverify.comparators.zones import Place, Zone, Zoning
from sciverify.data.field import Field, Role
from sciverify.data.run import Key, Run, full_name
from sciverify.tolerances.check_options import KINDS
from sciverify.tolerances.rubric import Rubric
from sciverify.tuning.common import SMALL_REGION, cells_by_row


@dataclass(slots=True)
class Coverage:
    """One quantity, in the frames of which any cell is graded.

    Attributes:
        has_data: For each of the `frames`, whether a graded cell holds a finite number that is no fill value.
        by_statistics: The frames in which more than a small region is left to checks that judge no single cell.
    """

    cells: int = 0
    graded: int = 0
    frames: list[Key] = field(default_factory=list)
    has_data: list[bool] = field(default_factory=list)
    by_statistics: set[Key] = field(default_factory=set)

    @property
    def skipped(self) -> float:
        return 1 - self.graded / self.cells

    @property
    def lost_from(self) -> Key:
        """The frame from which its data are gone for good: for longer than they ever paused. None if there is none."""
        if self.has_data[-1] or not (held := list(compress(range(len(self.frames)), self.has_data))):
            return None
        step = max((later - earlier for earlier, later in pairwise(held)), default=1)
        return self.frames[held[-1] + 1] if held[-1] + step < len(self.frames) else None

    def add(self, key: Key, values: Field, zones: Sequence[Zone]) -> None:
        selects = [zone.selector(values) for zone in zones]
        graded = cells_by_row(values, selects)
        data = graded if _is_full(values, zones) else cells_by_row(values, [partial(_data, values, s) for s in selects])
        self.cells, self.graded = self.cells + values.size, self.graded + int(graded.sum())
        keys = [key] if values.rows is None else values.rows.tolist()
        self.frames += compress(keys, graded.tolist())
        self.has_data += (data[graded > 0] > 0).tolist()
        by_cell = [one for zone, one in zip(zones, selects, strict=True) if not zone.check or KINDS[zone.check].by_cell]
        if len(by_cell) < len(zones):
            self.by_statistics.update(compress(keys, graded - cells_by_row(values, by_cell) > SMALL_REGION * graded))


def coverage_of(reference: Run, rubric: Rubric) -> dict[str, Coverage]:
    """By each quantity's name. The reference must be one that can be graded with."""
    found: dict[str, Coverage] = defaultdict(Coverage)
    zoning = Zoning(rubric)
    for place, format in _places(reference, zoning):
        for name, values in place.frame.fields.items():
            if values.role is Role.VALUE and values.size:
                zones = zoning.zones(place, name, values, format)
                if not isinstance(zones, str):
                    found[full_name(place.series, name)].add(place.key, values, zones)
    return dict(found)


def _places(reference: Run, zoning: Zoning) -> Iterator[tuple[Place, str]]:
    for series in reference.series.values():
        for key, entry in series.entries.items():
            if not zoning.reason_not_to_open(series.name, entry.files, key):
                yield zoning.open(series.name, key, entry)[0], series.format


def _is_full(values: Field, zones: Sequence[Zone]) -> bool:
    """Grading refuses a NaN that is not declared. That leaves overflow, which a history never recovers from."""
    if values.fills or values.mask or any(zone.allow_nan for zone in zones):
        return False
    if values.dtype.kind not in "fc":
        return True
    with values.source.open() as read:
        return bool(np.isfinite(read(values.size - 1, values.size)[0]))


def _data(values: Field, select: Select | None, start: int, stop: int) -> np.ndarray:
    with values.source.open() as read, values.mask.open() if values.mask else nullcontext() as read_mask:
        block = read(start, stop)
        data = np.isfinite(block) & ~values.no_data(block, read_mask(start, stop) if read_mask else None)
    return data if select is None else data & select(start, stop)
