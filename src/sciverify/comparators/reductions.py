"""Reducing a series of finite values to one number."""

from __future__ import annotations

import math

import numpy as np

STATISTICS = ("final", "mean", "min", "max")


@np.errstate(all="ignore")
def reduce_values(values: np.ndarray, statistic: str) -> float:
    """The last value, mean, least or greatest of a non-empty array. The mean does not overflow."""
    flat = np.asarray(values, np.float64).reshape(-1)
    if statistic == "final":
        return float(flat[-1])
    if statistic != "mean":
        return float({"min": flat.min, "max": flat.max}[statistic]())
    mean = float(flat.mean())
    return mean if math.isfinite(mean) else float((flat / len(flat)).sum())


@np.errstate(all="ignore")
def relative_drift(values: np.ndarray) -> float:
    """The largest departure from the first value, as a share of that value; absolute if it is 0."""
    flat = np.asarray(values, np.float64).reshape(-1)
    return float(np.abs(flat - flat[0]).max() / (abs(flat[0]) or 1.0))
