"""Arrays, and mappings of arrays, as runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.objects import columns_of, field_of, index_of, is_a


def run_of_arrays(data: Any) -> Run:
    """One frame. A mapping's keys name its fields, nested ones as `outer/inner`; a bare array has no name."""
    fields: dict[str, Field] = {}
    for name, values in _leaves(data, ()):
        try:
            found = _fields(name, values)
        except ReadError as error:
            raise ReadError(f"{name or 'the input'} is {error}") from error
        if twice := found.keys() & fields.keys():
            raise ReadError(f"two arrays are both named {min(twice)!r}")
        fields |= found
    frame = Frame(fields)
    return Run({"": Series("", "arrays", {None: Entry((), lambda: frame)})}, lone=True)


def _fields(name: str, data: Any) -> Mapping[str, Field]:
    if _is_xarray(data):
        return _labelled(name, data)
    prefix, columns, index = f"{name}/" if name else "", columns_of(data), index_of(data)
    fields = {name: field_of(data)} if columns is None else {}
    for key, field in (*((key, field_of(column)) for key, column in columns or ()), *index.items()):
        if fields.setdefault(f"{prefix}{key}", field) is not field:
            raise ReadError(f"a table with two columns named {key!r}")
    if columns is not None or is_a(data, "pandas", "DataFrame", "Series") or is_a(data, "polars", "Series"):
        _share_rows(fields.values(), index)
    return fields


def _share_rows(fields: Iterable[Field], index: Mapping[str, Field]) -> None:
    """Put a table's columns and its index on one axis. As in other formats, only numbers are coordinates."""
    coordinates = {name: level for name, level in index.items() if level.dtype.kind in "iuf"}.copy
    for field in fields:
        if index or len(field.shape) == 1:  # a plain matrix pairs with axes of any name
            field.axes, field.coordinates = ("row", *field.axis_names[1:]), coordinates


def _is_xarray(data: Any) -> bool:
    return is_a(data, "xarray", "DataArray", "Dataset", "DataTree", "Variable")


def _labelled(name: str, data: Any) -> Mapping[str, Field]:
    from sciverify.readers.labelled import fields_of

    return fields_of(name, data)


def _leaves(data: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if not isinstance(data, Mapping) or _is_xarray(data):
        yield "/".join(path), data
        return
    if len(path) >= limits.MAX_FOLDER_DEPTH:
        raise ReadError(f"mappings are nested more than {limits.MAX_FOLDER_DEPTH} deep")
    for key, value in data.items():
        yield from _leaves(value, (*path, str(key)))
