"""The markers of missing data that only a variable's valid range gives away."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.layout import distinct

_MOST_MARKERS = 4
_HUGE = 1e15


def valid_range(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Its `min` and `max`, as far as they are declared."""
    if attributes.keys().isdisjoint(("valid_range", "valid_min", "valid_max")):
        return {}
    both = np.ravel(attributes.get("valid_range", ()))
    ends = {
        side: np.ravel(attributes.get(f"valid_{side}", both[place : place + 1] if both.size == 2 else ()))
        for place, side in enumerate(("min", "max"))
    }
    return {side: end[0] for side, end in ends.items() if end.size == 1 and end.dtype.kind in "iuf"}


def markers_of(field: Field, attributes: Mapping[str, Any]) -> tuple[Any, ...]:
    """The few values that lie far outside the range, beside others that do not. A mere overshoot is data.

    So are many different values, since a range is often left behind by a change of units.
    """
    ends = valid_range(attributes)
    if field.dtype.kind not in "iuf" or not ends:
        return ()
    if field.dtype.kind == "u" and "_Unsigned" in attributes:
        ends = {side: end.astype(field.dtype) if end.dtype.kind == "i" else end for side, end in ends.items()}
    low, high = float(ends.get("min", -np.inf)), float(ends.get("max", np.inf))
    with suppress(ReadError, OSError, ValueError):  # a fault only where the variable is compared
        if low < high:
            return _rare_beyond(field, np.float64(low - max(abs(low), 1)), np.float64(high + max(abs(high), 1)))
    return ()


def _rare_beyond(field: Field, lowest: np.float64, highest: np.float64) -> tuple[Any, ...]:
    beyond: set[Any] = set()
    huge: set[Any] = set()
    has_data = False
    for block in field.blocks():
        inside = (block > lowest) & (block < highest)
        has_data = has_data or bool((inside & ~field.no_data(block)).any())
        far = block[~inside]
        far = distinct(far[np.isfinite(far) & ~field.no_data(far)])
        beyond.update(far[: _MOST_MARKERS + 1])
        huge.update(far[np.abs(far.astype(np.float64)) >= _HUGE][: _MOST_MARKERS + 1])
    markers = beyond if has_data and len(beyond) <= _MOST_MARKERS else huge
    return tuple(sorted(markers)) if len(markers) <= _MOST_MARKERS else ()
