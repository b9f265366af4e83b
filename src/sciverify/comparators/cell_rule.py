"""The pointwise rule, written once for NumPy arrays and for Numba scalars, and its NumPy block scan."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

NOT_ALL_POSITIVE, NOT_ALL_NEGATIVE = 1, 2
MIXED_SIGNS = NOT_ALL_POSITIVE | NOT_ALL_NEGATIVE
_EXPONENT_BITS = 0x7FF << 52
SMALLEST_BOUND = 1e-290
_JUST_OVER = 1 + 1e-15


class Terms(NamedTuple):
    """The part of a bound that each cell can work out alone. `ulp` is the allowance at 1.0, `tiny` its least value."""

    atol: float
    rtol: float
    ulp: float | None
    tiny: float


def cell_bound(size: Any, atol: float, rtol: float, ulp: float | None, tiny: float) -> Any:
    """The bound for a reference value of this absolute size. Each operation is rounded by itself."""
    bound = atol + rtol * size
    if ulp is None:
        return bound
    power_of_two = np.int64(np.float64(size).view(np.int64) & _EXPONENT_BITS).view(np.float64)
    return bound + np.maximum(power_of_two * ulp, tiny)


def within(error: Any, bound: Any, slack: float) -> Any:
    """The verdict on a cell. `slack` is the term scaled by the field, which is known only after the whole scan.

    With no slack this is exactly `error <= bound`. It is false for NaN.
    """
    return error - bound <= slack


def severity(error: Any, bound: Any, slack: float) -> Any:
    """Error over bound, for finding the worst cell. Where the bound is 0, the larger error is the worse.

    A failing cell gets more than 1, so it outranks the passing ones even where values are too small for the ratio.
    """
    floor = (1.0 - within(error, bound, slack)) * _JUST_OVER
    return np.maximum(error / np.maximum(bound + slack, SMALLEST_BOUND), floor)


def most_severe(error: np.ndarray, bound: np.ndarray, slack: float, failing: bool) -> tuple[int, float]:
    """The first cell of greatest `severity`, and that. The plain ratio settles it unless values are extreme."""
    ranks = bound + slack
    cell = int(np.divide(error, ranks, out=ranks).argmax())
    if not bound[cell] + slack >= SMALLEST_BOUND or (failing and not ranks[cell] > _JUST_OVER):
        ranks = severity(error, bound, slack)
        cell = int(ranks.argmax())
    return cell, float(ranks[cell])


@np.errstate(all="ignore")
def scan_block(
    candidate: np.ndarray, reference: np.ndarray, terms: Terms, stol: float
) -> tuple[float, float, float, int]:
    """At least the largest `error - bound`; the largest error; the largest |r|; and the signs of r.

    The error is NaN or infinite if any value is.
    """
    reference = reference.astype(np.float64, copy=False)
    errors = np.subtract(candidate, reference)
    np.abs(errors, out=errors)
    error, low, high = greatest(errors), least(reference), greatest(reference)
    magnitude = max(high, -low)
    signs = (low <= 0) * NOT_ALL_POSITIVE | (high >= 0) * NOT_ALL_NEGATIVE
    # The bound grows with |r|, so the smallest |r| often proves the whole block without another pass.
    excess = error - float(cell_bound(max(low, -high, 0.0), *terms))
    if excess > (stol * magnitude if signs == MIXED_SIGNS else 0.0):
        excess = greatest(np.subtract(errors, cell_bound(np.abs(reference), *terms), out=errors))
    return excess, error, magnitude, signs


def greatest(values: np.ndarray) -> float:
    # On short arrays argmax costs a third of max. Both rank NaN first.
    return values.item(values.argmax()) if values.size < 8192 else float(values.max())


def least(values: np.ndarray) -> float:
    return values.item(values.argmin()) if values.size < 8192 else float(values.min())
