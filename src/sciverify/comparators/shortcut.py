"""Two small arrays that pass, without the bookkeeping that runs need, which would cost more than the comparison."""

from __future__ import annotations

import math

import numpy as np

from sciverify.comparators import backend, cell_rule
from sciverify.comparators.bounds import scale_of, slack_of, terms_of
from sciverify.comparators.check import BLOCK
from sciverify.comparators.ledger import matching_digits
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import DEFAULT

_ONE_FRAME = (SeriesResult("", 1, None, ()),)


def prove_arrays(candidate: np.ndarray, reference: np.ndarray, rubric: Rubric) -> Comparison | None:
    """The passing comparison, if one scan of one block of finite floats proves it. Everything else gives None."""
    tolerance, size = rubric.tolerance or DEFAULT, reference.size
    plain = candidate.dtype.char in "df" and reference.dtype.char in "df" and tolerance.norm == "pointwise"
    if not plain or not 0 < size <= BLOCK or candidate.shape != reference.shape or rubric.rules or rubric.include:
        return None
    scan_block = (backend.kernels_for(size) or cell_rule).scan_block
    excess, error, magnitude, signs = scan_block(
        candidate.ravel(), reference.ravel(), terms_of(tolerance, reference.dtype), tolerance.stol
    )
    if not (error + magnitude < math.inf and excess <= slack_of(tolerance, scale_of(tolerance, magnitude, signs))):
        return None
    return Comparison(
        (Finding(Outcome.PASSED, "", "", size, error, matching_digits(error, magnitude)),), _ONE_FRAME, {}
    )
