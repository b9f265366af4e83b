"""Arrays, and mappings of arrays, as runs."""

from __future__ import annotations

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
        if name in fields:
            raise ReadError(f"two arrays are both named {name!r}")
        try:
            fields[name] = Field.of(values)
        except ReadError as error:
            raise ReadError(f"{name or 'the input'} is {error}") from error
    frame = Frame(fields)
    return Run({"": Series("", "arrays", {None: Entry((), lambda: frame)})}, lone=True)


def _leaves(data: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if not isinstance(data, Mapping):
        yield "/".join(path), data
        return
    if len(path) >= limits.MAX_FOLDER_DEPTH:
        raise ReadError(f"mappings are nested more than {limits.MAX_FOLDER_DEPTH} deep")
    for key, value in data.items():
        yield from _leaves(value, (*path, str(key)))
