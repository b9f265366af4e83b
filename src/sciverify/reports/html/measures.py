"""What a page needs to know of one field: its error over time, and the tolerances that it would pass."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sciverify.comparators.check import BLOCK, Cells, Check
from sciverify.comparators.examination import Frames

STEPS = (0.0, *(float(f"{digit}e{decade}") for decade in range(-16, 0) for digit in (1, 3)), 1.0)
"""The values of `rtol` that a page offers."""
_MAX_POINTS = 160


class Measures(NamedTuple):
    """One field over all its compared frames.

    Attributes:
        places: Times, or frame keys if `timed` is false. A long history keeps the worst of neighbouring rows.
        ratios: The largest error over bound at each place.
        needs: For each `rtol` of STEPS, the least absolute term with which every cell passes. Infinite if none does.
    """

    timed: bool
    places: list[float]
    ratios: list[float]
    needs: list[float]


@np.errstate(all="ignore")
def measure(frames: Frames) -> Measures:
    needs = np.zeros(len(STEPS))
    keys, times, ratios = [], [], []
    for key, checks in frames.items():
        field = checks[0].check.reference
        worst = np.full(len(checks[0].times), -1.0)
        width = field.size // max(len(worst), 1)
        for settled in checks:
            by_row = field.rows is not None and field.layout is None and settled.check.tolerance.norm == "pointwise"
            compared = _compared_rows(settled.check, len(worst))
            np.maximum(worst, 0.0 if by_row else settled.ratio, out=worst, where=compared)
            for cells in settled.check.cells(settled.scale, differing=True):
                _raise_needs(needs, cells)
                if by_row:
                    differing = np.flatnonzero(cells.error)
                    np.fmax.at(worst, (cells.start + differing) // width, cells.severity[differing])
        keys.append((np.array([key or 0]) if field.rows is None else field.rows)[worst >= 0])
        times.append(checks[0].times[worst >= 0])
        ratios.append(worst[worst >= 0])
    timed = all(np.isfinite(part).all() for part in times)
    places, heights = np.concatenate(times if timed else keys), np.concatenate(ratios)
    groups = np.array_split(np.argsort(places, kind="stable"), min(len(places), _MAX_POINTS) or 1)
    kept = [group[heights[group].argmax()] for group in groups if len(group)]
    return Measures(timed, places[kept].tolist(), heights[kept].tolist(), needs.tolist())


def _compared_rows(check: Check, rows: int) -> np.ndarray:
    """A row that the candidate lacks, or that the rubric skips, must not be drawn as a match."""
    size = check.reference.size
    compared = np.full(rows, check.select is None)
    if check.select is not None:
        for start in range(0, size, BLOCK):
            compared[(start + np.flatnonzero(check.select(start, min(start + BLOCK, size)))) // (size // rows)] = True
    return compared


def _raise_needs(needs: np.ndarray, cells: Cells) -> None:
    """Rounds upwards, so that a term of at least the need passes in the engine's own arithmetic."""
    error, size = cells.error, cells.size
    for step, rtol in enumerate(STEPS):
        excess = error - rtol * size
        need = float(excess.max())
        if need <= 0:
            return
        needs[step] = max(needs[step], math.nextafter(need, math.inf) if rtol else need)
        if step % 4 == 0:
            # A cell's excess only falls from step to step, so these can no longer raise any need.
            open_cells = excess >= max(needs[-1], 5e-324)
            if not open_cells.any():
                return
            error, size = error[open_cells], size[open_cells]
