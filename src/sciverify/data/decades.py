"""Powers of ten around a number. They come from the parser, not a logarithm, so that every CPU finds the same."""

from __future__ import annotations

import numpy as np

ZEROTH = 324
"""The place of 1 among the `POWERS`, of which the first is 0 and the last infinite."""
POWERS = np.array([float(f"1e{power}") for power in range(-ZEROTH, 310)])
_BY_BINARY_EXPONENT = (
    POWERS.searchsorted((np.arange(2048) << 52).view(np.float64), "right").clip(max=len(POWERS) - 1) - 1
)


def decade_of(size: np.ndarray) -> np.ndarray:
    """For each absolute value, the place of the power at or below it."""
    exponents = size.view(np.int64) >> 52
    places = _BY_BINARY_EXPONENT.take(exponents, mode="clip")
    places += size >= POWERS[1:].take(places, mode="clip")
    if not exponents.all():  # subnormal numbers span many decades
        tiny = (exponents == 0) & (size > 0)
        places[tiny] = POWERS.searchsorted(size[tiny], "right") - 1
    return places
