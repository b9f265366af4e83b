"""What calibrating and auditing share, so that neither loads the other."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sciverify.comparators.check import BLOCK, Select
from sciverify.data.field import Field
from sciverify.tolerances.rubric import Rubric

CALIBRATED = "calibrated"
"""The reason of each rule that `calibrate` writes."""
SMALL_REGION = 0.1
"""Up to this share of a frame's cells, such as those around a shock, may have a loose rule without a fault."""


def without_tolerances(rubric: Rubric) -> Rubric:
    """A rubric that compares the same cells as this one, but by the default rule."""
    rules = tuple(rule if rule.check else replace(rule, tolerance=None) for rule in rubric.rules)
    return replace(rubric, tolerance=None, time=None, grid=None, rules=rules)


def cells_by_row(field: Field, selects: Sequence[Select | None]) -> np.ndarray:
    """How many cells any of these takes in each row of a history, or in the one frame. None takes all."""
    rows = 1 if field.rows is None else len(field.rows)
    width = field.size // max(rows, 1)
    if None in selects or not selects:
        return np.full(rows, width if selects else 0)
    counts = np.zeros(rows, np.int64)
    for start in range(0, field.size, BLOCK):
        stop = min(start + BLOCK, field.size)
        taken = np.logical_or.reduce([select(start, stop) for select in selects if select])
        first, last = start // width, (stop - 1) // width
        edges = (np.arange(first, last + 1) * width - start).clip(0)
        counts[first : last + 1] += np.add.reduceat(taken, edges, dtype=np.int64)
    return counts


def listed(names: Iterable[str], limit: int = 5) -> str:
    names = [name or "the array" for name in names]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
