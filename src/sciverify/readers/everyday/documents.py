"""JSON, JSON Lines and TOML documents. They count only when they are named."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

import jiter
import numpy as np
import rtoml

from sciverify.data import limits
from sciverify.data.access import claim
from sciverify.data.field import Field, only_floats
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import InMemory
from sciverify.data.special import Words
from sciverify.readers.everyday.records import add_fields
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File
from sciverify.readers.text import decoded, read_lines

Wanted = Callable[[], Mapping[str, Field]] | None
"""For a candidate, gives the reference's fields."""

# rtoml bounds nested tables and dotted keys each alone, but together they can overflow its stack.
_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"{_PART}(?:{_PART}){{11}}(?:(?:{_PART}){{20}}|\s*+=?\s*+[\[{{#])")
# With no quote after it, `#` begins a comment or is inside a string, and so hides no key.
_COMMENT = re.compile(r"""#[^\n#"']*+$""", re.MULTILINE)


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, _load)


def _load(file: File, model: File | None) -> Frame:
    text = read_lines(file.path, dear=True)
    if file.format == "toml":
        document: Any = parse_toml(decoded(text), file.path)
    elif file.format == "jsonl":
        document = [_parse_line(line, number) for number, line in enumerate(text.split(b"\n"), 1) if line.strip()]
    else:
        document = _parse_json(text)
    fields: dict[str, Field] = {}
    wanted = None if model is None else cache(lambda: _load(model, None).fields)
    for name, field in _fields(document, (), wanted):
        if name in fields or len(fields) == limits.MAX_FIELDS:
            raise ValueError(f"two values are both named {name!r}, or there are over {limits.MAX_FIELDS} fields")
        fields[name] = field
    return Frame(fields)


def parse_toml(text: str, path: str = "") -> dict[str, Any]:
    if _DEEP_KEY.search(_COMMENT.sub("#", text)):
        raise ValueError(
            f"it is nested more than {limits.MAX_FOLDER_DEPTH} deep, or over 12 in one key of a table or array"
        )
    # Each dot of a key makes a table, which takes most of a kilobyte.
    claim(path, 2 * (dots := text.count(".")), f"{dots} dots in keys and numbers", dear=True)
    return rtoml.loads(text)


def _parse_json(text: bytes) -> Any:
    return jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True)


def _parse_line(line: bytes, number: int) -> Any:
    try:
        return _parse_json(line)
    except ValueError as error:
        raise ValueError(str(error).replace("at line 1 ", f"at line {number} ")) from error


def _fields(value: Any, path: tuple[str, ...], wanted: Wanted) -> Iterator[tuple[str, Field]]:
    if len(path) > limits.MAX_FOLDER_DEPTH:
        raise ValueError(f"it is nested more than {limits.MAX_FOLDER_DEPTH} deep")
    if type(value) is float or (type(value) is list and only_floats(value)):  # most are
        yield "/".join(path), Field.of(np.array(value))
        return
    if isinstance(value, list) and value and all(type(row) is dict for row in value):
        value = _columns(value, path, wanted)
    if not isinstance(value, dict) and (field := _array(value)) is not None:
        yield "/".join(path), field
        return
    if isinstance(value, list):
        # A bound on numbers must not reach the length, so it is a word.
        value = {"length": str(len(value))} | {str(index): item for index, item in enumerate(value)}
    for key, item in value.items():
        yield from _fields(item, (*path, key), wanted)


def _columns(rows: list[dict[str, Any]], path: tuple[str, ...], wanted: Wanted) -> Any:
    """Like objects as columns. Unlike ones stay a list, unless they are too many or the reference has columns.

    Then the keys that some rows lack are named by their row.
    """
    first = rows[0].keys()
    if all(row.keys() == first for row in rows):
        return {key: [row[key] for row in rows] for key in first}
    if wanted is None:
        listed = sum(map(len, rows)) < limits.MAX_FIELDS
    else:
        listed = isinstance(length := wanted().get("/".join((*path, "length"))), Words) and not length.shape
    shared = [] if listed else [key for key in first if all(key in row for row in rows)]
    if not shared:
        return rows
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in shared}
    others = {f"{place}/{key}": row[key] for place, row in enumerate(rows) for key in row if key not in columns}
    add_fields(columns, others)
    return columns


def _array(value: Any) -> Field | None:
    """A scalar, or nested lists that make a box of one kind of thing. Null among numbers is a cell without data."""
    shape: list[int] = []
    items = [value]
    while (kinds := set(map(type, items))) == {list} and len(shape) < limits.MAX_FOLDER_DEPTH:
        if len(set(map(len, items))) > 1:
            return None
        shape.append(len(items[0]))
        items = items[0] if len(items) == 1 else list(chain.from_iterable(items))
    if kinds <= {int, float, type(None)} or kinds == {bool}:
        with suppress(OverflowError):
            if kinds == {int, type(None)}:
                mask = InMemory(np.array([item is None for item in items]))
                values = np.array([item or 0 for item in items], np.int64)
                return Field.of(values.reshape(shape), fills=(np.nan,), mask=mask)
            values = np.array(items, bool if kinds == {bool} else np.int64 if kinds == {int} else np.float64)
            # Among floats, a large integer would be rounded.
            large = np.flatnonzero(abs(values) >= limits.EXACT_INTEGERS).tolist() if {int, float} <= kinds else ()
            if not any(type(items[place]) is int for place in large):
                return Field.of(values.reshape(shape), fills=(np.nan,) * (type(None) in kinds))
    if shape and kinds != {str}:
        return None
    return Words.lazy(tuple(shape), [str(item) for item in items].copy)
