"""Objects in memory as runs: arrays, what holds them, and mappings of those."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.lists import check_depth, plain_field, stacked
from sciverify.readers.objects import below, field_of, is_a


class _NamedError(ReadError):
    """Its message already says which part of the input is at fault."""


def run_of_arrays(data: Any) -> Run:
    """One frame. A mapping's keys name its fields, nested ones as `outer/inner`; a bare array has no name."""
    return run_of_fields(fields_in("", data))


def run_of_fields(fields: Mapping[str, Field]) -> Run:
    frame = Frame(fields)
    return Run({"": Series("", "arrays", {None: Entry((), lambda: frame)})}, lone=True)


def fields_in(name: str, data: Any, depth: int = 0) -> dict[str, Field]:
    """Whatever the object's own code raises comes out as ReadError."""
    try:
        check_depth(depth)
        return _fields(name, data, depth)
    except _NamedError:
        raise
    except Exception as error:
        cause = error if isinstance(error, ReadError) else f"unreadable ({type(error).__name__}: {error})"
        raise _NamedError(f"{name or 'the input'} is {cause}") from error


def merged(parts: Iterable[Mapping[str, Field]]) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for part in parts:
        if twice := [name for name in part if name in fields]:
            raise _NamedError(f"two columns or arrays are both named {twice[0]!r}")
        fields |= part
    return fields


def _fields(name: str, data: Any, depth: int) -> dict[str, Field]:
    if isinstance(data, list | tuple):
        if (field := plain_field(data)) is not None:
            return {name: field}
        return stacked([fields_in(name, item, depth + 1) for item in data])
    if is_a(data, "xarray", "DataArray", "Dataset", "DataTree", "Variable"):
        from sciverify.readers.labelled import fields_of

        return fields_of(name, data)
    if is_a(data, "h5py", "Group", "Dataset") or is_a(data, "netCDF4", "Dataset", "Variable"):
        from sciverify.readers.open_files import open_fields

        return open_fields(name, data)
    if isinstance(data, Mapping):
        return merged(fields_in(below(name, key), value, depth + 1) for key, value in data.items())
    if is_a(data, "dask.base", "DaskMethodsMixin"):  # NumPy's conversion would drop a mask or the columns' names
        return fields_in(name, data.compute(), depth + 1)
    if (
        is_a(data, "pandas", "DataFrame", "Series", "Index")
        or is_a(data, "pandas.api.extensions", "ExtensionArray")
        or is_a(data, "polars", "DataFrame", "Series")
        or is_a(data, "pyarrow", "Table", "RecordBatch")
    ):
        from sciverify.readers.data_frames import table_fields

        return table_fields(name, data)
    return {name: field_of(data)}
