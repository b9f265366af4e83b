"""The rows of a history of samples taken together, which shows a change that is too small for any one row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sciverify.comparators.checks.moments import Moment
from sciverify.comparators.checks.values import present, read

_LEVELS = (0.2, 0.35, 0.5, 0.65, 0.8)


def pooled_distance(rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """The distance between all their samples and all ours, and its `1/m + 1/n`. A row weighs as much as ours does."""
    theirs, ours = (np.concatenate(side) for side in zip(*rows, strict=True))
    weights = np.concatenate([np.full(len(their), len(our) / len(their)) for their, our in rows])
    values, steps = np.concatenate([theirs, ours]), np.concatenate([weights, np.full(len(ours), -1.0)]) / len(ours)
    order = np.argsort(values)
    gaps = steps[order].cumsum()[:-1][np.diff(values[order]) > 0]
    return float(np.abs(gaps).max(initial=0.0)), float(steps @ steps)


def persistence(rows: Sequence[Moment]) -> float:
    """How many of the reference's samples are worth one independent one, since a particle may keep its value.

    It is the variance of how often a particle lies under a quantile, over the most that independent rows can give.
    """
    cells = ((*read(row.field), row.selected()) for row in rows)
    grid = np.array([np.where(present(absent, selected), values, np.nan) for values, absent, selected in cells], float)
    grid = grid.reshape(len(rows), *rows[0].field.shape)
    known, particles = ~np.isnan(grid), 1 + int(np.argmax(grid.shape[1:]))
    counts, worst = known.sum(particles, keepdims=True).clip(min=1), 1.0
    for level in np.quantile(grid[known], _LEVELS):
        under = grid <= level
        excess = (under - under.sum(particles, keepdims=True) / counts) * known
        worst = max(worst, 4 * float(np.square(excess.sum(0)).sum()) / int(known.sum()))
    return worst
