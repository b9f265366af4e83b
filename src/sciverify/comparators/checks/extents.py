"""Where a refined mesh begins and ends. Its grid is not compared cell by cell, since it follows the solution."""

from __future__ import annotations

import math

import numpy as np

from sciverify.comparators.checks.values import read
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.run import Frame


def need_same_extent(theirs: Field, their_frame: Frame, ours: Field, frame: Frame) -> None:
    """Raise Mismatch unless two meshes, however refined, begin and end at the same places along each axis."""
    for name, centres in ours.coordinates().items():
        if (wanted := _extent(name, ours, frame)) is None:
            continue
        found = _extent(name, theirs, their_frame) or (math.nan, math.nan)
        slack = max(rounding_of(centres), 2 * float(np.finfo(np.float32).eps)) * max(map(abs, wanted))
        if centres.shape == (1,):  # a slice is as thick as the cells that it cuts
            slack += wanted[1] - wanted[0]
        elif f"{name[:-1]}f" not in frame.fields:  # centres give the ends of a stretched grid only roughly
            slack += np.diff(np.unique(read(centres)[0])).max() / 4
        if not np.abs(np.subtract(found, wanted)).max() <= slack:
            spans = [f"from {low:.6g} to {high:.6g}" for low, high in (found, wanted)]
            raise Mismatch(Outcome.WRONG_GRID, f"along {name} its cells reach {spans[0]}, not {spans[1]}")


def _extent(name: str, field: Field, frame: Frame) -> tuple[float, float] | None:
    """The outer faces along a coordinate; without faces, half a step beyond the outer centres."""
    lower, upper = (frame.fields.get(name[:-1] + suffix) for suffix in ("f", "f_upper"))
    if lower is not None and upper is not None:
        return float(read(lower)[0].min()), float(read(upper)[0].max())
    if (own := (coordinates := field.coordinates()).get(name)) is None:
        return None
    centres, ends = read(own)[0].astype(float), []
    across = [read(one)[0] for other, one in coordinates.items() if other != name and one.axes == own.axes]
    for cell, outer, inner in ((centres.argmin(), 0, 1), (centres.argmax(), -1, -2)):
        # Cells in one line with the outermost are on its level.
        line = np.unique(centres[np.all([one == one[cell] for one in across], axis=0)])
        if len(line) < 2:
            return None
        ends.append(float(1.5 * line[outer] - 0.5 * line[inner]))
    return ends[0], ends[1]


def rounding_of(grid: Field) -> float:
    """What storage can do to a difference of two coordinates, as a share of the largest."""
    digits = grid.printed.resolution if grid.printed else 0.0
    return 2 * max(digits, float(np.finfo(np.result_type(grid.dtype, np.float32)).eps))
