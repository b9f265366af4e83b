"""How a tolerance becomes the numbers that the cell rule takes."""

from __future__ import annotations

import sys
from functools import lru_cache

import numpy as np

from sciverify.comparators.cell_rule import MIXED_SIGNS, Terms
from sciverify.tolerances.tolerance import Tolerance


@lru_cache(maxsize=256)
def terms_of(tolerance: Tolerance, dtype: np.dtype) -> Terms:
    """A tolerance as it applies to a reference of this type."""
    if dtype.kind not in "fc":
        return Terms(tolerance.atol + tolerance.ulps, tolerance.rtol, None, 0.0)
    stored = np.finfo(dtype)
    ulps = tolerance.ulps + (tolerance.rounding if stored.bits < 64 else 0.0)
    if not ulps:
        return Terms(tolerance.atol, tolerance.rtol, None, 0.0)
    return Terms(tolerance.atol, tolerance.rtol, ulps * float(stored.eps), ulps * float(stored.smallest_subnormal))


def scale_of(tolerance: Tolerance, magnitude: float, signs: int, hint: float = 0.0) -> float:
    """The size that `stol` is a share of."""
    if tolerance.scale != "auto":
        return magnitude
    # Values of one strict sign, such as a density, matter however small they are, so they get no absolute allowance.
    return max(magnitude if signs == MIXED_SIGNS else 0.0, hint)


def slack_of(tolerance: Tolerance, scale: float) -> float:
    """The scaled term. It stays finite, so that it cannot excuse an infinite error."""
    return min(tolerance.stol * scale, sys.float_info.max)
