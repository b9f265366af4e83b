"""The frames that share a tolerance, so that tight ones cannot disguise loose ones."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sciverify.comparators.check import BLOCK, Check
from sciverify.comparators.examination import Name
from sciverify.comparators.ledger import Settled
from sciverify.data.field import Role
from sciverify.data.run import Key
from sciverify.tolerances.tolerance import Tolerance
from sciverify.tuning.common import NOISE_ONLY_SHARE


@dataclass(slots=True)
class _Stretch:
    frames: set[Key]
    magnitude: float = 0.0
    ratio: float = 0.0


class Stretches:
    """Gathers the checks of a candidate of zeros, whose error over bound is 1 over the least error that fails.

    Attributes:
        labels: The times and coordinates that were met, which no lazy candidate changes.
    """

    def __init__(self) -> None:
        self.labels: set[Name] = set()
        self._found: dict[Name, dict[Tolerance, _Stretch]] = defaultdict(dict)

    def add(self, settled: Settled) -> None:
        check = settled.check
        if check.reference.role in (Role.TIME, Role.GRID):
            self.labels.add((settled.series, settled.name))
            return
        stretch = self._found[settled.series, settled.name].setdefault(check.tolerance, _Stretch(set()))
        rows = check.reference.rows if check.reference.size else None
        stretch.frames.update([settled.key] if rows is None else rows[compared_rows(check)].tolist())
        stretch.magnitude = max(stretch.magnitude, check.whole.max_error)
        stretch.ratio = max(stretch.ratio, settled.ratio)

    def loosest(self, name: Name) -> float:
        """The least relative error that fails in every stretch. Of several in one frame, the tightest counts."""
        stretches = self._found.get(name, {}).values()
        noise = NOISE_ONLY_SHARE * max((one.magnitude for one in stretches), default=0.0)
        covered: set[Key] = set()
        loosest = math.inf
        for stretch in sorted(stretches, key=lambda one: -one.ratio):
            if stretch.ratio and stretch.magnitude > noise and not stretch.frames <= covered:
                loosest = stretch.ratio
                covered |= stretch.frames
        return 1 / loosest


def compared_rows(check: Check) -> np.ndarray:
    """Whether the check takes any cell of each row of a history, or of the one frame."""
    field = check.reference
    compared = np.full(1 if field.rows is None else len(field.rows), check.select is None)
    for start in range(0, field.size, BLOCK):
        if check.select is not None:
            cells = start + np.flatnonzero(check.select(start, min(start + BLOCK, field.size)))
            compared[cells // (field.size // len(compared))] = True
    return compared
