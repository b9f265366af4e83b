"""Cell-by-cell errors for any kind of data: masks, NaN, infinities, complex numbers and large integers."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sciverify.comparators.cell_rule import NOT_ALL_NEGATIVE, NOT_ALL_POSITIVE
from sciverify.data.decades import POWERS, ZEROTH, decade_of
from sciverify.data.field import Printed
from sciverify.data.limits import EXACT_INTEGERS

MIN_PRINTED_DIGITS = 6
_PLAIN_MODULI = 1e-140, 1e140


class Differences(NamedTuple):
    """One block's errors. A special value or a mask that the other side lacks is an infinite error.

    Cells that are left out, masked on both sides or equal in their special value have error and size 0.
    """

    error: np.ndarray
    size: np.ndarray
    signs: int
    cells: int
    reference_nan: int
    non_finite: int
    wrong_mask: int


def differences(
    candidate: np.ndarray,
    reference: np.ndarray,
    absent: tuple[np.ndarray, np.ndarray] | None,
    selected: np.ndarray | None,
) -> Differences:
    """Compare two blocks. `absent` marks the candidate's and the reference's cells without data.

    `size`, `signs`, `cells` and `reference_nan` depend on the reference alone.
    """
    error, size = _distance(candidate, reference)
    graded = counted = selected
    non_finite = wrong_mask = reference_nan = 0
    if absent is not None:
        graded = counted = ~absent[1] if selected is None else selected & ~absent[1]
    if graded is not None:
        np.copyto(error, 0.0, where=~graded)
        np.copyto(size, 0.0, where=~graded)
    special = np.flatnonzero(~np.isfinite(error))
    if len(special):
        ours, theirs = reference[special], candidate[special]
        same = _same_special(theirs.real, ours.real) & _same_special(theirs.imag, ours.imag)
        error[special] = np.where(same, 0.0, np.inf)
        non_finite = int(np.count_nonzero(~same & ~(np.isfinite(ours) & np.isfinite(theirs))))
        reference_nan = int(np.count_nonzero(np.isnan(ours)))
        unmeasured = special[~np.isfinite(ours)]
        size[unmeasured] = 0.0
        counted = np.ones(len(error), bool) if graded is None else graded.copy()
        counted[unmeasured] = False
    if absent is not None:
        moved = absent[0] != absent[1]
        if selected is not None:
            moved &= selected
        wrong_mask = int(np.count_nonzero(moved))
        error[moved] = np.inf
    cells = len(error) if graded is None else np.count_nonzero(graded)
    signs = _signs(reference, counted)
    return Differences(error, size, signs, int(cells), reference_nan, non_finite, wrong_mask)


def printed_unit(size: np.ndarray, printed: Printed) -> np.ndarray:
    """One unit in the last printed digit of each value; 0 where too few digits are printed to call it rounding."""
    return _units_by_decade(printed).take(decade_of(size))


@lru_cache(maxsize=64)
def _units_by_decade(printed: Printed) -> np.ndarray:
    decade = np.arange(len(POWERS)).clip(max=len(POWERS) - 2)
    last_place = decade - printed.digits + 1
    if printed.decimals is not None:
        last_place = np.maximum(last_place, ZEROTH - printed.decimals)
    enough = (decade - last_place + 1 >= MIN_PRINTED_DIGITS) & (last_place > 0)
    # The extra thousandth absorbs the binary rounding of two decimals that differ by exactly one unit.
    with np.errstate(over="ignore"):
        return np.where(enough, POWERS.take(last_place, mode="clip") * 1.001, 0.0)


def _distance(candidate: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """|c - r| and |r| as float64, with no loss before the subtraction."""
    wide = np.result_type(candidate, reference, np.float64)
    theirs, their_rest = _split(candidate, wide)
    ours, our_rest = _split(reference, wide)
    difference = theirs - ours
    if their_rest is not None or our_rest is not None:
        difference += (0 if their_rest is None else their_rest) - (0 if our_rest is None else our_rest)
        ours = reference.astype(wide)
    error, size = _modulus(difference), _modulus(ours)
    if error.dtype != np.float64:
        error = np.where(error > 0, np.maximum(error, 5e-324), error).astype(np.float64)
    if wide != np.float64:
        size = np.minimum(size, sys.float_info.max, out=size).astype(np.float64, copy=False)
    return error, size


def _split(values: np.ndarray, wide: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
    """The values in a float type, and the low bits of 64-bit integers that it cannot hold."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return values.astype(wide, copy=False), None
    rest = np.where(np.abs(values.astype(np.float64)) >= EXACT_INTEGERS, values & 2047, 0)
    return (values - rest).astype(wide), rest.astype(np.float64)


def _modulus(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "c":
        return np.abs(values)
    # NumPy's complex abs rounds differently from one CPU to the next, and hypot is slow: it takes only the extremes.
    squares = np.square(values.view(values.real.dtype))
    modulus = np.add(squares[::2], squares[1::2])
    np.sqrt(modulus, out=modulus)
    if not _PLAIN_MODULI[0] < modulus.min() <= modulus.max() < _PLAIN_MODULI[1]:
        extreme = np.flatnonzero(~((modulus > _PLAIN_MODULI[0]) & (modulus < _PLAIN_MODULI[1])) & (values != 0))
        modulus[extreme] = np.hypot(values.real[extreme], values.imag[extreme])
    return modulus


def _same_special(candidate: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return (candidate == reference) | (np.isnan(candidate) & np.isnan(reference))


def _signs(reference: np.ndarray, counted: np.ndarray | None) -> int:
    values = reference if counted is None else reference[counted]
    if not len(values):
        return 0
    if values.dtype.kind == "c":
        return NOT_ALL_POSITIVE | NOT_ALL_NEGATIVE
    return bool(values.min() <= 0) * NOT_ALL_POSITIVE | bool(values.max() >= 0) * NOT_ALL_NEGATIVE
