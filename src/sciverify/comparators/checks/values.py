"""Reading a whole field for a check, and refusing what it cannot use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sciverify.comparators.matching import Mismatch, match_cells
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.limits import EXACT_INTEGERS
from sciverify.data.run import explain
from sciverify.data.special import Words

_GROWTH, _ALLOWANCE = 16, 1 << 20


def beyond_floats(values: np.ndarray) -> np.ndarray:
    """Which values are integers that double precision may round."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return np.broadcast_to(False, values.shape)
    return (values > EXACT_INTEGERS) | (values < -EXACT_INTEGERS)


def as_floats(values: np.ndarray, counted: np.ndarray | np.bool_ | bool = True) -> np.ndarray:
    """In double precision. Raises Mismatch if that could round one of the counted values."""
    if (beyond := beyond_floats(values)).any() and (beyond & counted).any():
        raise Mismatch(Outcome.OUT_OF_BOUND, "it holds integers over 2**53, which this check would round")
    return values.astype(np.result_type(values, float), copy=False)


def read(field: Field) -> tuple[np.ndarray, np.ndarray | None]:
    """The stored values, and which of them stand for no data, if any do. Raises ReadError."""
    if isinstance(field, Words):
        raise ReadError("it holds text, not numbers")
    try:
        values = field.stored()
        if field.mask is None and not field.fills:
            return values, None
        mask = None if field.mask is None else replace(field, source=field.mask, dtype=np.dtype(bool)).stored()
        absent = field.no_data(values, mask)
    except TaskError:
        raise
    except Exception as error:
        raise ReadError(explain(error)) from error
    return values, absent if absent.any() else None


def present(absent: np.ndarray | None, selected: np.ndarray | np.bool_ | None = None) -> np.ndarray:
    """Which values are selected and stand for data. It broadcasts against them."""
    return np.logical_and(True if absent is None else ~absent, True if selected is None else selected)


def finite(field: Field, selected: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray | None]:
    """As `read`, but raises Mismatch for a NaN or an infinity among the selected values."""
    values, absent = read(field)
    bad = ~np.isfinite(values) & present(absent, selected)
    if bad.any():
        raise Mismatch(Outcome.NON_FINITE, f"{np.count_nonzero(bad)} of {bad.size} values are a NaN or infinity")
    return values, absent


def by_row(values: np.ndarray, absent: np.ndarray | None, rows: int) -> tuple[np.ndarray, np.ndarray | None]:
    return values.reshape(rows, -1), None if absent is None else absent.reshape(rows, -1)


def components(field: Field) -> int:
    """Each index of a last axis of this name is judged apart."""
    return field.shape[-1] if field.axes[-1:] == ("component",) else 1


def need_real(theirs: np.ndarray, ours: Field) -> None:
    if theirs.dtype.kind == "c" and ours.dtype.kind != "c":
        raise Mismatch(Outcome.WRONG_LABEL, "it holds complex numbers; the reference has real ones")


def most_values(ours: Field) -> int:
    return _GROWTH * ours.size + _ALLOWANCE


def limited(theirs: Field, ours: Field) -> Field:
    """A field that need not have the reference's size, unless it is far larger."""
    if theirs.size > most_values(ours):
        raise Mismatch(Outcome.WRONG_SHAPE, f"it has {theirs.size} values, far more than the reference's {ours.size}")
    return theirs


def lengthened(theirs: Field, ours: Field) -> Field:
    """A partner whose first axis may have any length, with the reference's units and other axes."""
    if theirs.shape == ours.shape or not theirs.shape or not ours.shape:
        return match_cells(replace(theirs, rows=None), ours).candidate
    axis = theirs.axes.index(ours.axes[0]) if ours.axes and ours.axes[0] in theirs.axes else 0
    if sorted((*ours.shape[1:], theirs.shape[axis])) != sorted(theirs.shape):
        raise Mismatch(Outcome.WRONG_SHAPE, f"its shape is {theirs.shape}; the reference has {ours.shape}")
    like = replace(ours, shape=(theirs.shape[axis], *ours.shape[1:]), rows=None, layout=None)
    return match_cells(limited(theirs, ours), like).candidate
