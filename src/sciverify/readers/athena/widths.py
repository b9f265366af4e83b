"""The widths of a refined mesh's cells, which .tab and .vtk files give only through rounded coordinates."""

from __future__ import annotations

import numpy as np

from sciverify.data.field import Printed

_JUMP = 1.6  # neighbours differ by 2 across levels, and by a few percent in a stretched grid


def changes_level(centres: np.ndarray) -> bool:
    """Whether blocks that follow each other, with a row of centres each, are on different levels."""
    if min(centres.shape) < 2:
        return False
    steps = np.diff(centres)
    before, after = steps[:-1, -1], steps[1:, 0]
    return bool(((before > _JUMP * after) | (after > _JUMP * before)).any())


def cell_widths(centres: np.ndarray, between_faces: np.ndarray | None, printed: Printed | None) -> np.ndarray:
    """With a row for each block. In a uniform grid they are exact halves of each other, whatever rounding did."""
    if centres.shape[1] < 2:
        return np.ones(centres.shape)
    rough = np.gradient(centres, axis=1) if between_faces is None else between_faces
    means = np.ptp(centres, axis=1, keepdims=True) / (centres.shape[1] - 1)
    sizes = np.exp2(np.round(np.log2(means / means.min())))
    # Any two centres are a whole number of the finest half-widths apart, and the farthest measure that best.
    extent = np.ptp(centres)
    uniform = sizes * 2 * extent / np.round(2 * extent * sizes.sum() / means.sum())
    digits = printed.resolution if printed else 0.0
    rounding = 2 * max(digits, float(np.finfo(np.float32).eps)) * np.abs(centres).max()
    return np.broadcast_to(uniform, centres.shape) if np.abs(rough - uniform).max() <= rounding else rough
