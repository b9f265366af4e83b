"""Two small arrays that pass, without the bookkeeping that runs need, which would cost more than the comparison."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciverify.comparators import backend, cell_rule
from sciverify.comparators.bounds import scale_of, slack_of, terms_of
from sciverify.comparators.check import BLOCK
from sciverify.comparators.tally import matching_digits
from sciverify.data.field import only_floats
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import DEFAULT

_ONE_FRAME = (SeriesResult("", 1, None, ()),)


def prove_arrays(candidate: Any, reference: Any, rubric: Rubric) -> Comparison | None:
    """The passing comparison, if one scan of one block of finite numbers proves it. Everything else gives None."""
    if type(candidate) is not np.ndarray or type(reference) is not np.ndarray:
        if not (_is_plain(candidate) and _is_plain(reference)):
            return None
        candidate, reference = np.asarray(candidate), np.asarray(reference)
    tolerance, size = rubric.tolerance or DEFAULT, reference.size
    if not 0 < size <= BLOCK or candidate.shape != reference.shape or rubric.rules or rubric.include:
        return None
    if not (candidate.dtype.char in "df" and reference.dtype.char in "df" and tolerance.norm == "pointwise"):
        whole = candidate.dtype is reference.dtype and reference.dtype.kind in "biu"
        return _passed(size, 0.0, 0.0) if whole and (candidate == reference).all() else None
    scan_block = (backend.kernels_for(size) or cell_rule).scan_block
    excess, error, magnitude, signs = scan_block(
        candidate.ravel(), reference.ravel(), terms_of(tolerance, reference.dtype), tolerance.stol
    )
    if not (error + magnitude < math.inf and excess <= slack_of(tolerance, scale_of(tolerance, magnitude, signs))):
        return None
    return _passed(size, error, magnitude)


def _is_plain(values: Any) -> bool:
    """Whether NumPy's own conversion loses nothing."""
    if type(values) in (list, tuple):
        return len(values) <= BLOCK and only_floats(values)
    return type(values) in (np.ndarray, float, np.float64)


def _passed(size: int, error: float, magnitude: float) -> Comparison:
    return Comparison(
        (Finding(Outcome.PASSED, "", "", size, error, matching_digits(error, magnitude)),), _ONE_FRAME, {}
    )
