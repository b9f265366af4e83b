"""The pointwise rule in rational arithmetic. It is slow, and shares no code with the comparator."""

from __future__ import annotations

import math
import sys
from fractions import Fraction

import numpy as np

from sciverify.tolerances.tolerance import Tolerance

_LARGEST = Fraction(sys.float_info.max)
_INFINITE = _LARGEST * 4
"""Stands for a result that overflows."""


def cells_over(candidate: np.ndarray, reference: np.ndarray, tolerance: Tolerance) -> list[int]:
    """The flat indices of the cells that fail, for real or integer arrays of one shape.

    Every operation is exact and then rounded once to float64, as the rule defines: the error, each product and sum of
    the bound in the order `atol + rtol*|r| + ulps`, and their difference, which may not exceed `stol*scale`.

    Example:
        >>> cells_over(np.array([1.5, 2.75]), np.array([1.0, 2.0]), Tolerance(atol=0.5))
        [1]
    """
    theirs, ours = candidate.ravel().tolist(), reference.ravel().tolist()
    finite = [value for value in ours if math.isfinite(value)]
    one_sign = all(value > 0 for value in finite) or all(value < 0 for value in finite)
    scale = 0 if tolerance.scale == "auto" and one_sign else max(map(abs, finite), default=0)
    slack = min(_rounded(Fraction(tolerance.stol) * _rounded(Fraction(scale))), _LARGEST)
    return [
        index
        for index, pair in enumerate(zip(theirs, ours, strict=True))
        if not _passes(*pair, tolerance, reference.dtype, slack)
    ]


def _passes(candidate: float, reference: float, tolerance: Tolerance, dtype: np.dtype, slack: Fraction) -> bool:
    if not (math.isfinite(candidate) and math.isfinite(reference)):
        return candidate == reference or (math.isnan(candidate) and math.isnan(reference))
    error, size = _rounded(abs(Fraction(candidate) - Fraction(reference))), _rounded(abs(Fraction(reference)))
    if error == _INFINITE:
        return False
    atol = (
        Fraction(tolerance.atol) if dtype.kind == "f" else _rounded(Fraction(tolerance.atol) + Fraction(tolerance.ulps))
    )
    bound = _rounded(atol + _rounded(Fraction(tolerance.rtol) * size))
    if dtype.kind == "f":
        stored = np.finfo(dtype)
        ulps = Fraction(tolerance.ulps) + (Fraction(tolerance.rounding) if stored.bits < 64 else 0)
        exponent = max(math.frexp(size)[1] - 1, int(stored.minexp)) if size else int(stored.minexp)
        bound = _rounded(bound + _rounded(_rounded(ulps) * Fraction(2) ** (exponent - int(stored.nmant))))
    return error <= bound or _rounded(error - bound) <= slack


def _rounded(value: Fraction) -> Fraction:
    try:
        return Fraction(value.numerator / value.denominator)
    except OverflowError:
        return _INFINITE
