"""Which kernels run. That never changes a verdict."""

from __future__ import annotations

import os
from types import ModuleType

import numpy as np

from sciverify.comparators.cell_rule import Terms
from sciverify.data.errors import TaskError

# Loading Numba takes most of a second. A process that comes back for more after this many values is taken to be
# long-lived, while a single job must be far larger to repay the load by itself.
_VALUES_BEFORE_NEXT_JOB = 25_000_000
_VALUES_WITHIN_JOB = 4_000_000_000
_CALL_OVERHEAD_IN_VALUES = 2_000

_choice = os.environ.get("SCIVERIFY_BACKEND", "auto").lower()
_values_scanned = 0
_kernels: ModuleType | None = None

# glibc hands freed memory back to the system until it has once freed a larger block. Without this one, which is never
# touched, every block's temporary arrays would be faulted in anew: two thirds of the time of a failing comparison.
np.empty(30 << 20, np.uint8)


def warm_up() -> None:
    """Load the Numba kernels now, rather than once the process has done enough work to repay that.

    Example:
        >>> warm_up()
    """
    global _kernels
    if _choice != "numpy" and _kernels is None:
        import numba

        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return
        from sciverify.comparators import kernels

        for dtype in ("=f8", ">f8"):
            kernels.scan_block(np.ones(1, dtype), np.ones(1, dtype), Terms(0.0, 0.0, None, 0.0), 0.0)
        _kernels = kernels


def is_warm() -> bool:
    return _kernels is not None


def begin_job() -> None:
    """Called once for each comparison or grade that a user asks for."""
    if _choice not in ("auto", "numpy", "numba"):
        raise TaskError(f"SCIVERIFY_BACKEND={_choice!r} is unknown; use auto, numpy or numba")
    if _choice == "numba" or _values_scanned >= _VALUES_BEFORE_NEXT_JOB:
        warm_up()


def kernels_for(values: int) -> ModuleType | None:
    """The compiled kernels for a scan of this many values, or None while NumPy is the quicker way."""
    global _values_scanned
    _values_scanned += values + _CALL_OVERHEAD_IN_VALUES
    if _values_scanned >= _VALUES_WITHIN_JOB:
        warm_up()
    return _kernels
