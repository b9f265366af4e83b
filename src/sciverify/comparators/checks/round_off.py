"""Discrete samples, whose round-off would split one value's probability in two."""

from __future__ import annotations

import numpy as np

_ULPS = 8
_SUMS = 1e-13  # the round-off of a long sum in double precision
_SINGLE = 4 * float(np.finfo(np.float32).eps)
_OF_GAP = 0.01


def without_round_off(theirs: np.ndarray, ours: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Both samples, with one number for all that lies within round-off of a value that the reference repeats.

    The reference sets the reach, which is at most a hundredth of the way to its next value.

    Example:
        >>> ours = np.array([0.1 + 0.2, 0.3, 0.5, 0.5])
        >>> without_round_off(np.array([float(np.float32(0.3)), 0.301]), ours, ours.dtype)[0].tolist()
        [0.3, 0.301]
    """
    ranked = np.sort(ours)
    floats, sizes = dtype.kind == "f", np.abs(ranked)
    # As under the default rule, values of one strict sign matter however small they are.
    near_zero = _SUMS * sizes.max() if ranked[0] <= 0 <= ranked[-1] else 0.0
    noise = (sizes * max(_ULPS * float(np.finfo(dtype).eps), _SUMS) + near_zero) if floats else sizes * 0
    first = np.flatnonzero(np.r_[True, np.diff(ranked) > noise[1:]])
    last = np.r_[first[1:], len(ranked)] - 1
    low, high = ranked[first], ranked[last]
    gaps = np.r_[np.inf, low[1:] - high[:-1], np.inf]
    room = _OF_GAP * np.minimum(np.minimum(gaps[1:], gaps[:-1]), np.inf if floats else 1.0)
    # A long chain of close values is a continuum, not one value.
    repeated = (last > first) & (high - low <= np.minimum(room, 4 * noise[first]))
    if not repeated.any():
        return theirs, ours
    reach = np.minimum(_SINGLE * np.abs(low) + near_zero, room)
    values, starts, ends = (one[repeated] for one in (low, low - reach, high + reach))

    def snapped(sample: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted(ends, sample).clip(max=len(ends) - 1)
        return np.where((starts[nearest] <= sample) & (sample <= ends[nearest]), values[nearest], sample)

    return snapped(theirs), snapped(ours)
