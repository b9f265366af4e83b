"""Data frames and their columns as fields along the axis `row`."""

from __future__ import annotations

from collections.abc import Container, Iterable
from hashlib import blake2b
from typing import Any

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.readers.arrays import merged
from sciverify.readers.cells import cell_fields
from sciverify.readers.objects import below, is_a

_ADVICE = "(to pair rows by position, use reset_index(drop=True))"
_KEYS, _KIND = f"its index {_ADVICE}", f"the kind of its index {_ADVICE}"
_SHOWN = 4


def table_fields(name: str, data: Any) -> dict[str, Field]:
    """The columns by name, and the levels of a pandas index as their grid."""
    columns = merged(cell_fields(key, column) for key, column in _columns(name, data))
    index, labels = _index(name, data.index, columns) if is_a(data, "pandas", "DataFrame", "Series") else ({}, {})
    for field in columns.values():
        field.labels = {**(field.labels or {}), **labels}
    # As in other formats, only numbers are coordinates.
    numbers = {key: level for key, level in index.items() if len(level.shape) == 1 and level.dtype.kind in "iuf"}
    coordinates = {key.removeprefix(below(name, "")): level for key, level in numbers.items()}.copy
    fields = merged((columns, index))
    for field in fields.values():
        if len(field.shape) == 1 or (index and field.shape):  # a plain matrix pairs with axes of any name
            field.axes, field.coordinates = ("row", *field.axis_names[1:]), coordinates
    return fields


def _columns(name: str, data: Any) -> Iterable[tuple[str, Any]]:
    """A frame whose columns are only numbered is one array."""
    if is_a(data, "polars", "DataFrame"):
        return ((below(name, column.name), column) for column in data.get_columns())
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return ((below(name, key), column) for key, column in zip(data.column_names, data.columns, strict=True))
    if is_a(data, "pandas", "DataFrame") and list(data.columns) != list(range(data.shape[1])):
        return ((below(name, key), column) for key, column in data.items())
    return [(name, data)]


def _index(name: str, index: Any, columns: Container[str]) -> tuple[dict[str, Field], dict[str, str]]:
    """Its fields, and what it adds to the labels of the columns.

    Unnamed integers may be keys or only what is left of row numbers. As labels they must agree between two pandas
    objects, but are not asked of an array or a file.
    """
    if index.names == [None] and isinstance(index.dtype, np.dtype) and index.dtype.kind == "i":
        counted = is_a(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
        if counted or np.array_equal(index, np.arange(len(index))):
            return {}, {_KEYS: "0, 1, 2, ..."}
        keys = np.ascontiguousarray(index, "<i8")
        text = ", ".join(map(str, keys[:_SHOWN].tolist()))
        if len(keys) > _SHOWN:  # the digest comes first, since a message cuts long labels
            text = f"#{blake2b(keys.data, digest_size=16).hexdigest()}: {text}, ..."
        return {}, {_KEYS: text, _KIND: "unnamed integers"}
    names = [f"index{level or ''}" if key is None else key for level, key in enumerate(index.names)]
    # Grouping by a column, or by its bins, gives the index that column's name.
    names = [below(name, f"index/{key}" if below(name, key) in columns else key) for key in names]
    fields = merged(cell_fields(key, index.get_level_values(level)) for level, key in enumerate(names))
    for field in fields.values():
        field.role = Role.GRID
    return fields, {_KIND: "named, or not integers"}
