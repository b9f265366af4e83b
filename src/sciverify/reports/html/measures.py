"""What a page needs to know of one field: its error over time, and the tolerances that it would pass."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sciverify.comparators.check import Cells
from sciverify.comparators.examination import Frames
from sciverify.tuning.stretches import compared_rows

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
            # A row that the candidate lacks, or that the rubric skips, must not be drawn as a match.
            compared = compared_rows(settled.check)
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


def _raise_needs(needs: np.ndarray, cells: Cells) -> None:
    """A cell's excess is at most its error, so while the largest error leaves a large need, small ones are no use."""
    error, size = cells.error, cells.size
    largest = int(error.argmax())
    half = error[largest] / 2
    early = int(np.count_nonzero(np.maximum(error[largest] - np.array(STEPS) * size[largest], needs) >= half))
    large = np.flatnonzero(error >= half)
    _raise_at(needs, range(early), error[large], size[large])
    _raise_at(needs, range(early, len(STEPS)), error, size)


def _raise_at(needs: np.ndarray, steps: range, error: np.ndarray, size: np.ndarray) -> None:
    """Rounds upwards, so that a term of at least the need passes in the engine's own arithmetic."""
    for step in steps:
        excess = error - STEPS[step] * size
        if (need := float(excess.max())) <= 0:
            return
        needs[step] = max(needs[step], math.nextafter(need, math.inf) if step else need)
        if step % 2 and np.count_nonzero(over := excess > 0) < len(over) // 2:
            error, size = error[over], size[over]  # an excess only falls from step to step
