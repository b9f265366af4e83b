"""MITgcm's .meta files, each of which describes one .data file."""

from __future__ import annotations

import math
import os
import re
from functools import lru_cache
from operator import sub
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import read_bytes
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.text import decoded

_ENTRY = re.compile(r"\b(\w++)\s*+=\s*+(?:\[([^\[\]]*+)\]|\{((?:'[^'{\r\n]*+'|[^'{}]++)*+)\})")
_QUOTED, _WORD = re.compile(r"'([^']*)'"), re.compile(r"\w")
_OPENS_ENTRY = re.compile(r"=\s*+\[")
_SEPARATORS = " ,\t\r\n"
_MAX_RANK = 16
_USUAL_BYTES = 4096
_PRECISIONS: dict[str, np.dtype] = {"float32": np.dtype(">f4"), "float64": np.dtype(">f8")}


class Meta(NamedTuple):
    """`shape`, `first` and `size` are the whole grid and this file's box in it: slowest axis first, from 0."""

    shape: tuple[int, ...]
    first: tuple[int, ...]
    size: tuple[int, ...]
    dtype: np.dtype
    records: int
    names: tuple[str, ...]
    iteration: int | None
    interval: tuple[float, ...]
    missing_value: float | None
    map2glob: tuple[int, ...]


def parse_meta(path: str) -> Meta:
    """Raises ValueError for a file that lacks a needed key or contradicts itself."""
    data = read_bytes(path, limits.MAX_HEADER_BYTES)
    return _parse_once(data) if len(data) <= _USUAL_BYTES else _parse(data)


def _parse(data: bytes) -> Meta:
    entries = _entries(decoded(data))
    shape, first, size = _box(tuple(_words(entries, "dimList")), int(_words(entries, "nDims")[0]))
    precision = _words(entries, "format" if "format" in entries else "dataprec")[0].strip("'").lower()
    if precision not in _PRECISIONS:
        raise ValueError(f"dataprec is {precision!r}, not 'float32' or 'float64'")
    records = int(_words(entries, "nrecords")[0])
    if min(*shape, *size, records) < 1 or min(first) < 0:
        raise ValueError("dimList or nrecords describes no values")
    names = tuple(map(str.strip, _QUOTED.findall(entries.get("fldlist", ""))))
    if "nflds" in entries and int(stated := _words(entries, "nFlds")[0]) != len(names):
        raise ValueError(f"nFlds is {stated}, but fldList has {len(names)} names")
    return Meta(
        shape,
        first,
        size,
        _PRECISIONS[precision],
        records,
        names,
        iteration=int(_words(entries, "timeStepNumber")[0]) if "timestepnumber" in entries else None,
        interval=_reals(entries, "timeInterval") if "timeinterval" in entries else (),
        missing_value=_reals(entries, "missingValue")[0] if "missingvalue" in entries else None,
        map2glob=tuple(map(int, _words(entries, "map2glob"))) if "map2glob" in entries else (0, 1),
    )


# A candidate's .meta file usually has the very bytes of the reference's, which was parsed just before.
_parse_once = lru_cache(maxsize=256)(_parse)


def _entries(text: str) -> dict[str, str]:
    """The contents of each entry that has any, by its key in lower case. Of two with one key the first counts."""
    *parts, tail = _ENTRY.split(text)
    if parts and _WORD.search(tail.partition("/*")[0]):
        raise ValueError("the file is cut short inside its last entry")
    if _OPENS_ENTRY.search("".join(parts[::4])):
        raise ValueError("an entry lacks its closing bracket")
    found = zip(parts[-3::-4], parts[-2::-4], parts[::-4], strict=True)
    entries = {key.lower(): numbers or strings or "" for key, numbers, strings in found}
    return {key: contents for key, contents in entries.items() if contents.strip(_SEPARATORS)}


def _words(entries: dict[str, str], key: str) -> list[str]:
    if words := entries.get(key.lower(), "").replace(",", " ").split():
        return words
    raise ValueError(f"{key} is missing")


def _reals(entries: dict[str, str], key: str) -> tuple[float, ...]:
    return tuple(parse_numbers(_words(entries, key)).tolist())


@lru_cache(maxsize=256)  # every frame has the same
def _box(dim_list: tuple[str, ...], rank: int) -> tuple[tuple[int, ...], ...]:
    """The grid's shape, and the first cell and size of the file's part, from a triple for each axis, fastest first."""
    if len(dim_list) > 3 * _MAX_RANK:
        raise ValueError(f"dimList has more than {_MAX_RANK} dimensions")
    if len(dim_list) != 3 * rank:
        raise ValueError(f"dimList has {len(dim_list)} numbers, which is not three for each of nDims")
    numbers = tuple(map(int, reversed(dim_list)))
    first = tuple(start - 1 for start in numbers[1::3])
    return numbers[2::3], first, tuple(map(sub, numbers[::3], first))


def check_data_size(meta: Meta, path: str) -> None:
    """The .data file has no header, so only its length can show that it is whole."""
    expected, actual = meta.records * math.prod(meta.size) * meta.dtype.itemsize, os.path.getsize(path)
    if actual != expected:
        raise ValueError(f"the .data file has {actual} bytes, but its .meta describes {expected}")
