"""The Numba kernels. Importing this module loads Numba, so only `backend` does it.

The loops vectorise because maxima are taken on bit patterns, which order non-negative floats and rank NaN highest.
There is no fast-math flag, so no multiply-add is fused.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload, register_jitable

from sciverify.comparators import cell_rule
from sciverify.comparators.cell_rule import NOT_ALL_NEGATIVE, NOT_ALL_POSITIVE, Terms, cell_bound, severity, within
from sciverify.data.compiling import compiled

for _function in (cell_bound, severity, within):
    register_jitable(_function)

_STRETCH = 1024
# Numba has no byte-swapped types, so such floats arrive as unsigned integers of the same size.
_KERNEL_TYPES = {
    np.dtype(native).newbyteorder(order): np.dtype(native if order == "=" else raw)
    for native, raw in ((np.float64, np.uint64), (np.float32, np.uint32))
    for order in ("=", "S")
}


def scan_block(
    candidate: np.ndarray, reference: np.ndarray, terms: Terms, stol: float
) -> tuple[float, float, float, int]:
    """As `cell_rule.scan_block`, in one pass."""
    return _scan(_for_kernel(candidate), _for_kernel(reference), *terms)


def count_block(
    candidate: np.ndarray, reference: np.ndarray, terms: Terms, slack: float
) -> tuple[int, float, int, float, float]:
    """How many of these finite values are over their bound; and the severity, place, error and bound of the worst."""
    return _count(_for_kernel(candidate), _for_kernel(reference), *terms, slack)


def _for_kernel(values: np.ndarray) -> np.ndarray:
    dtype = _KERNEL_TYPES.get(values.dtype)
    if dtype is None or not values.flags.aligned:
        return values.astype(np.float64)
    return values if dtype is values.dtype else values.view(dtype)


def _type_byte_swap(_context: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, arguments: builder.bswap(arguments[0])


_swap_bytes: Any = intrinsic(_type_byte_swap)


def _widen(value: Any) -> Any:
    """A stored value as float64. This is only a name for the compiled forms below."""


@overload(_widen)
def _widen_by_type(value):  # type: ignore[no-untyped-def]  # Numba wants the signatures of these lambdas to match
    if value == numba.uint64:
        return lambda value: np.uint64(_swap_bytes(value)).view(np.float64)
    if value == numba.uint32:
        return lambda value: np.float64(np.uint32(_swap_bytes(value)).view(np.float32))
    return lambda value: np.float64(value)


@register_jitable
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@register_jitable
def _float(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@compiled(uses=[cell_rule], error_model="numpy")
def _scan(
    candidate: np.ndarray, reference: np.ndarray, atol: float, rtol: float, ulp: float | None, tiny: float
) -> tuple[float, float, float, int]:
    excess = largest_error = magnitude = positive = negative = 0
    for n in range(reference.size):
        value = _widen(reference[n])
        error = abs(_widen(candidate[n]) - value)
        excess = max(excess, _bits(error - cell_bound(abs(value), atol, rtol, ulp, tiny)))
        largest_error = max(largest_error, _bits(error))
        magnitude = max(magnitude, _bits(abs(value)))
        positive += value > 0
        negative += value < 0
    signs = (positive < reference.size) * NOT_ALL_POSITIVE | (negative < reference.size) * NOT_ALL_NEGATIVE
    return _float(excess), _float(largest_error), _float(magnitude), signs


@register_jitable
def _error_and_bound(theirs: Any, ours: Any, atol: float, rtol: float, ulp: float | None, tiny: float) -> Any:
    value = _widen(ours)
    return abs(_widen(theirs) - value), cell_bound(abs(value), atol, rtol, ulp, tiny)


@compiled(uses=[cell_rule], error_model="numpy")
def _count(
    candidate: np.ndarray, reference: np.ndarray, atol: float, rtol: float, ulp: float | None, tiny: float, slack: float
) -> tuple[int, float, int, float, float]:
    # A loop that tracks a position does not vectorise, so only the worst stretch is searched for it.
    passed = worst = first = 0
    for start in range(0, reference.size, _STRETCH):
        theirs, ours = candidate[start : start + _STRETCH], reference[start : start + _STRETCH]
        greatest = 0
        for n in range(ours.size):
            error, bound = _error_and_bound(theirs[n], ours[n], atol, rtol, ulp, tiny)
            passed += within(error, bound, slack)
            greatest = max(greatest, _bits(severity(error, bound, slack)))
        if greatest > worst:
            worst, first = greatest, start
    for n in range(first, reference.size):
        error, bound = _error_and_bound(candidate[n], reference[n], atol, rtol, ulp, tiny)
        if _bits(severity(error, bound, slack)) == worst:
            break
    return reference.size - passed, _float(worst), n, error, bound
