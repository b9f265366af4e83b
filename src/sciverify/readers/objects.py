"""What other libraries' objects mean besides their numbers: units, masks and labels. None of them is imported."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role, only_floats
from sciverify.data.special import Words
from sciverify.readers.everyday.labels import enum_codes, enum_labels

_SCALARS = (float, int, complex, str, bytes, np.generic)


def is_a(data: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name, ()) for name in classes))


def without_units(values: Any) -> tuple[Any, str | None]:
    """The numbers of a quantity, and the symbol of its units."""
    if hasattr(type(values), "m_as"):  # Pint
        return values.magnitude, format(values.units, "~D")
    if isinstance(values, np.ndarray):  # astropy's and unyt's quantities are subclasses
        units = getattr(values, "unit", getattr(values, "units", None))
        return values, None if units is None else str(units)
    return values, None


def field_of(values: Any) -> Field:
    """As `Field.of`, but nothing is lost that an array cannot hold."""
    if is_a(values, "pandas", "Series", "Index") or is_a(values, "polars", "Series"):
        return _column(values)
    if not isinstance(values, list | tuple):
        values, units = without_units(values)
        return _with_labels(Field.of(values, units=units))
    if only_floats(values):
        return Field.of(np.fromiter(values, np.float64, len(values)))
    items = list(_items(values, 0))
    if any(np.ma.isMaskedArray(item) or without_units(item)[1] is not None or _is_enum(item) for item in items):
        return _stacked([field_of(item) for item in values])
    field = Field.of(values)
    if field.dtype.kind == "f" and items and all(np.asarray(item).dtype.kind in "biu" for item in items):
        whole = [int(one) for one in np.array(values, object).flat]
        unsigned = bool(whole) and min(whole) >= 0 and max(whole) >= 2**63
        field = Field.of(np.array(whole, np.uint64 if unsigned else None).reshape(field.shape))
        if field.dtype.kind == "f":
            raise ReadError("not an array of numbers: no 64-bit type holds all of its integers")
    return field


def columns_of(data: Any) -> Iterator[tuple[str, Any]] | None:
    """The columns of a data frame, by name. One whose columns are only numbered is an array."""
    if is_a(data, "polars", "DataFrame"):
        return ((column.name, column) for column in data.get_columns())
    if is_a(data, "pandas", "DataFrame") and list(data.columns) != list(range(data.shape[1])):
        return iter(data.items())
    return None


def index_of(data: Any) -> dict[str, Field]:
    """The row labels of a pandas object, unless they are only unnamed row numbers."""
    if not is_a(data, "pandas", "DataFrame", "Series") or (data.index.names == [None] and data.index.dtype.kind == "i"):
        return {}
    fields = {}
    for level, name in enumerate(data.index.names):
        field = _column(data.index.get_level_values(level))
        field.role = Role.GRID
        fields[f"index{level or ''}" if name is None else str(name)] = field
    return fields


def _items(values: list[Any] | tuple[Any, ...], depth: int) -> Iterator[Any]:
    """What nested lists hold. One scalar stands for its neighbours of the same type."""
    if depth >= limits.MAX_FOLDER_DEPTH:
        raise ReadError(f"not an array of numbers: its lists are nested more than {limits.MAX_FOLDER_DEPTH} deep")
    kinds = dict(zip(map(type, values), values, strict=True))
    for item in kinds.values() if all(issubclass(kind, _SCALARS) for kind in kinds) else values:
        yield from _items(item, depth + 1) if isinstance(item, list | tuple) else (item,)


def _is_enum(values: Any) -> bool:
    return enum_codes(getattr(values, "dtype", None)) is not None


def _with_labels(field: Field) -> Field:
    field.labels = enum_labels(field.dtype) if _is_enum(field) else None
    return field


def _stacked(parts: list[Field]) -> Field:
    labels = dict(stated := {label for part in parts for label in (part.labels or {}).items()})
    alike = len({(part.shape, part.units) for part in parts}) == 1 and len(labels) == len(stated)
    if not alike or any(isinstance(part, Words) for part in parts):
        raise ReadError("not an array of numbers: its items differ in shape, kind, labels or units")
    values = np.ma.stack([part.to_numpy() for part in parts])
    return Field.of(values, units=parts[0].units, labels=dict(sorted(labels.items())))


def field_of_dates(values: np.ndarray, axes: tuple[str, ...] = ()) -> Field:
    """Dates or durations as whole nanoseconds. Raises ReadError for any that this would change."""
    # Before version 2.5, NumPy wraps what overflows.
    with suppress(OverflowError):
        ticks = values.astype(f"{values.dtype.kind}8[ns]")
        if np.array_equal(ticks.astype(values.dtype), values, equal_nan=True):
            return Field.of(ticks.view(np.int64), axes=axes, units=ticks.dtype.name, fills=(np.iinfo(np.int64).min,))
    raise ReadError(f"{values.dtype} with values that 64 bits of nanoseconds cannot hold")


def _column(column: Any) -> Field:
    """Numbers, dates or words. Numbers and dates may have gaps."""
    if getattr(column.dtype, "tz", None) is not None:
        column = column.to_numpy("M8[ns]")
    values = np.asarray(column)
    if values.dtype.kind in "mM":
        return field_of_dates(values)
    if (stored := getattr(column.dtype, "numpy_dtype", None)) is not None and stored.kind in "biuf":  # nullable
        return Field.of(np.ma.MaskedArray(column.to_numpy(stored, na_value=stored.type(0)), np.asarray(column.isna())))
    if values.dtype.kind in "biufc":
        return _with_labels(Field.of(values))
    if any(isinstance(item, str) for item in values):
        return Words.lazy(values.shape, lambda: list(map(str, values)))
    return field_of(values.tolist())
