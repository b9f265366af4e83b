"""Arrays, and mappings of arrays, as runs."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series


def run_of_arrays(data: Any) -> Run:
    """One frame. A mapping's keys name its fields, nested ones as `outer/inner`; a bare array has no name."""
    fields: dict[str, Field] = {}
    for name, values in _leaves(data, ()):
        try:
            found = _labelled(name, values) if _is_xarray(values) else {name: Field.of(values)}
        except ReadError as error:
            raise ReadError(f"{name or 'the input'} is {error}") from error
        if twice := found.keys() & fields.keys():
            raise ReadError(f"two arrays are both named {min(twice)!r}")
        fields |= found
    frame = Frame(fields)
    return Run({"": Series("", "arrays", {None: Entry((), lambda: frame)})}, lone=True)


def _is_xarray(data: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(
        data, xarray.DataArray | xarray.Dataset | xarray.DataTree | xarray.Variable
    )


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
