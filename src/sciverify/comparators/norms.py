"""Norms that are built up block by block and neither overflow nor underflow."""

from __future__ import annotations

import math

import numpy as np

_ORDERS = {"l1": 1.0, "l2": 2.0, "linf": math.inf}

Partial = tuple[float, float]
"""A block's largest value, and the sum of the powers of its values as shares of that."""


def partial_norm(sizes: np.ndarray, norm: str) -> Partial:
    peak = float(sizes.max())
    if norm == "linf" or not 0 < peak < math.inf:
        return peak, 0.0
    shares = sizes / peak
    return peak, float((shares if norm == "l1" else np.square(shares, out=shares)).sum())


def total_norm(partials: list[Partial], cells: int, norm: str) -> float:
    """The mean (`l1`), root mean square (`l2`) or maximum (`linf`) over all blocks."""
    peak = max((block_peak for block_peak, _ in partials), default=0.0)
    if norm == "linf" or not 0 < peak < math.inf:
        return peak
    order = _ORDERS[norm]
    total = math.fsum(powers * (block_peak / peak) ** order for block_peak, powers in partials)
    return max(peak * (total / cells) ** (1 / order), 5e-324)
