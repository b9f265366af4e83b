"""Whether a quantity holds nothing but round-off. Its neighbours do not tell, since their units are unrelated."""

from __future__ import annotations

import math

import numpy as np

from sciverify.comparators.ledger import Settled

# Shares of a scale. Real flows come close to the second: an ocean rises 1e-4 times as fast as it drifts.
_DOUBLE, _SINGLE = 1e-7, 1e-6
# Counts, flags and fractions such as 3/1024 have few bits too, but they are larger.
_RESIDUE, _RESIDUE_BITS = 1e-9, 16


def is_round_off(settled: Settled) -> bool:
    """Whether both sides of a check under the default rule are negligible beside the field's own group or hint, or
    are what remains when far larger numbers cancel."""
    check = settled.check
    size = max(settled.magnitude, check.whole.max_error)
    types = {check.reference.dtype.char, check.candidate.dtype.char}
    if size <= settled.scale * (_SINGLE if types & set("efF") else _DOUBLE):
        return True
    if size > _RESIDUE or types != {"d"}:
        return False
    sides = (side for cells in check.cells(settled.scale) for side in (cells.reference, cells.candidate))
    return all(_has_few_bits(side[np.abs(side) <= 2 * size], size) for side in sides)  # without NaN and fill values


def _has_few_bits(values: np.ndarray, size: float) -> bool:
    """A sum is a multiple of the last bit of its terms, however small it comes out."""
    steps = np.ldexp(values, _RESIDUE_BITS - math.frexp(size)[1])
    return bool((steps == np.rint(steps)).all())
