"""The cells of a column or a labelled array, which may be numbers, dates, words or any other objects."""

from __future__ import annotations

import datetime
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Number
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.special import Refused, Words
from sciverify.readers.arrays import fields_in
from sciverify.readers.everyday.labels import declared_labels
from sciverify.readers.everyday.records import as_words
from sciverify.readers.objects import below, field_of, is_a

_INEXACT = (float, complex, np.inexact)
_WHOLE = (int, np.integer, np.bool_)
_SPELLED_OUT = (
    *(str, bytes, type(None), Decimal, Fraction, Enum, PurePath, UUID),
    *(datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64),
)


def cell_fields(name: str, cells: Any) -> dict[str, Field]:
    """Numbers and dates may have gaps. Cells that cannot be compared are a fault unless they are excluded."""
    dtype: Any = getattr(cells, "dtype", None)
    if (stored := getattr(dtype, "numpy_dtype", None)) is not None and stored.kind in "biuf":  # nullable
        values = cells.to_numpy(stored, na_value=stored.type(0))
        return {name: Field.of(np.ma.MaskedArray(values, np.asarray(cells.isna())))}
    values = np.asarray(cells) if getattr(dtype, "tz", None) is None else cells.to_numpy(f"M8[{dtype.unit}]")
    if values.dtype.kind in "biufc":
        return {name: field_of(values)}
    if values.dtype.kind in "mM":
        return {name: _dates(values)}
    try:
        return _objects(name, values)
    except ReadError as error:
        return {name: Refused(str(error)).field()}


def _dates(values: np.ndarray) -> Field:
    """Whole nanoseconds, or text if those cannot hold them: a coarser unit would widen `atol`."""
    # Before version 2.5, NumPy wraps what overflows.
    with suppress(OverflowError):
        ticks = values.astype(f"{values.dtype.kind}8[ns]")
        if np.array_equal(ticks.astype(values.dtype), values, equal_nan=True):
            return Field.of(ticks.view(np.int64), units=ticks.dtype.name, fills=(np.iinfo(np.int64).min,))
    if values.dtype.kind == "m":
        return Words.lazy(values.shape, lambda: as_words(values))
    return Words.lazy(values.shape, lambda: np.datetime_as_string(values.ravel(), "auto").tolist())


def _objects(name: str, values: np.ndarray) -> dict[str, Field]:
    """Objects that their text spells out must be equal. Numbers and arrays alone are read as a list of them is."""
    items = values.ravel().tolist()
    kinds = set(map(type, items))
    samples = items[:1] if len(kinds) == 1 else list(dict(zip(map(type, items), items, strict=True)).values())
    inexact = any(issubclass(kind, _INEXACT) for kind in kinds)
    if not any(map(_is_label, samples)) and not (inexact and len(kinds) > 1 and any(map(_is_beyond_floats, items))):
        return fields_in(name, values.tolist())
    for item in items if any(issubclass(kind, tuple) for kind in kinds) else samples:
        if not (_is_label(item) or isinstance(item, _INEXACT + _WHOLE)):
            raise ReadError(
                f"{name or 'the input'} mixes text or dates with objects of type {type(item).__name__}; "
                "give its arrays as entries of a mapping, or exclude it"
            )
    labels = _labels(name, items, samples)
    # NaN is how pandas marks a gap among words.
    floats = np.array([isinstance(item, _INEXACT) and item == item for item in items] if inexact else [], bool)
    if not floats.any():
        dates = all(is_a(item, "cftime", "datetime") for item in samples)
        return {name: Words.lazy(values.shape, _Dates(values) if dates else lambda: as_words(values), labels=labels)}
    return _with_floats(name, values, floats.reshape(values.shape), labels)


def _with_floats(name: str, values: np.ndarray, floats: np.ndarray, labels: dict[str, str]) -> dict[str, Field]:
    """The floats keep the name, so rules reach them. The rest is their grid, which no `include` leaves out."""
    found = np.array(values[floats].tolist())
    # An integer must neither set the floats' scale nor pass for a gap in a column that has no text.
    exact = np.array([isinstance(item, Number | np.bool_) and item == item for item in values.flat])
    numbers = np.ma.MaskedArray(np.full(values.shape, np.inf, found.dtype), ~exact.reshape(values.shape))
    numbers[floats] = found
    text = Words.lazy(
        values.shape, lambda: as_words(np.where(floats, "a float", values)), role=Role.GRID, labels=labels
    )
    return {name: Field.of(numbers), below(name, "text"): text}


def _is_label(item: Any) -> bool:
    """Whether it is no number, and its text leaves nothing out, as that of an array would."""
    if isinstance(item, tuple):
        rest = [part for part in item if not isinstance(part, _INEXACT + _WHOLE)]
        return bool(rest) and all(map(_is_label, rest))
    return (
        isinstance(item, _SPELLED_OUT)
        or is_a(item, "cftime", "datetime")
        or is_a(item, "pandas", "Period", "Interval")
        or is_a(item, "pandas.api.typing", "NAType")
    )


def _is_beyond_floats(item: Any) -> bool:
    return isinstance(item, _WHOLE) and abs(int(item)) > limits.EXACT_INTEGERS


def _labels(name: str, items: list[Any], samples: list[Any]) -> dict[str, str]:
    """The text of a date leaves out its calendar, and that of a period its length."""
    labels: dict[str, str] = {}
    for key in ("calendar", "freqstr"):
        if any(hasattr(item, key) for item in samples):
            first, *others = {getattr(item, key, None) for item in items} - {None}
            if others:
                raise ReadError(f"{name or 'the input'} mixes calendars or frequencies; convert its dates to one")
            labels |= declared_labels({key: first}) if key == "calendar" else {"its frequency": str(first)}
    return labels


@dataclass(eq=False)
class _Dates:
    """The text of cftime's dates, which takes far longer to write than the dates take to compare."""

    values: np.ndarray

    def __call__(self) -> list[str]:
        return as_words(self.values)

    def __eq__(self, other: object) -> bool:
        with suppress(TypeError, ValueError):  # dates that cftime cannot compare
            return isinstance(other, _Dates) and np.array_equal(self.values, other.values)
        return False
