"""JSON, JSON Lines and TOML documents. They count only when they are named."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Words
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File
from sciverify.readers.text import read_text

_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, _load)


def _load(file: File, model: File | None) -> Frame:
    text = read_text(file.path, dear=True)
    decode = json.JSONDecoder(object_pairs_hook=_object).decode
    try:
        if file.format == "toml":
            document: Any = parse_toml(text)
        elif file.format == "jsonl":
            document = [decode(line) for line in text.split("\n") if line.strip()]
        else:
            document = decode(text)
    except RecursionError as error:
        raise ValueError(f"it is nested more than {limits.MAX_FOLDER_DEPTH} deep") from error
    fields: dict[str, Field] = {}
    for name, field in _fields(document, ()):
        if name in fields or len(fields) == limits.MAX_FIELDS:
            raise ValueError(f"two values are both named {name!r}, or there are over {limits.MAX_FIELDS} fields")
        fields[name] = field
    return Frame(fields)


def parse_toml(text: str) -> dict[str, Any]:
    """`tomllib` takes time and memory in the square of a dotted key's length."""
    if _DEEP_KEY.search(text):
        raise ValueError(f"it is nested more than {limits.MAX_FOLDER_DEPTH} deep")
    return tomllib.loads(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object uses a key twice")
    return members


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Field]]:
    if len(path) > limits.MAX_FOLDER_DEPTH:
        raise ValueError(f"it is nested more than {limits.MAX_FOLDER_DEPTH} deep")
    if isinstance(value, list) and value and all(type(row) is dict and row.keys() == value[0].keys() for row in value):
        value = {key: [row[key] for row in value] for key in value[0]}
    if not isinstance(value, dict) and (field := _array(value)) is not None:
        yield "/".join(path), field
        return
    if isinstance(value, list):
        # A bound on numbers must not reach the length, so it is a word.
        value = {"length": str(len(value))} | {str(index): item for index, item in enumerate(value)}
    for key, item in value.items():
        yield from _fields(item, (*path, key))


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
        dtype = bool if kinds == {bool} else np.int64 if kinds == {int} else np.float64
        if int not in kinds or all(
            abs(item) < 2 ** (63 if kinds == {int} else 53) for item in items if type(item) is int
        ):
            return Field.of(np.array(items, dtype).reshape(shape), fills=(np.nan,) * (type(None) in kinds))
    if shape and kinds != {str}:
        return None
    return Words.lazy(tuple(shape), [str(item) for item in items].copy)
