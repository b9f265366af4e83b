"""MITgcm's .meta files, each of which describes one .data file."""

from __future__ import annotations

import math
import os
import re
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.readers.text import parse_numbers, read_text

_ENTRY = re.compile(r"(?<!\w)(\w+)\s*=\s*(?:\[([^\[\]]*)\]|\{((?:'[^'{\n]*'|[^'{}])*+)\})")
_MAX_RANK = 16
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
    if os.path.getsize(path) > limits.MAX_HEADER_BYTES:
        raise ValueError(f"a .meta file may have at most {limits.MAX_HEADER_BYTES} bytes")
    entries: dict[str, str] = {}
    text = read_text(path)
    end = 0
    for entry in _ENTRY.finditer(text):
        entries.setdefault(entry[1].lower(), entry[2] or entry[3] or "")
        end = entry.end()
    if entries and re.search(r"\w", text[end:].partition("/*")[0]):
        raise ValueError("the file is cut short inside its last entry")

    def words(key: str, required: bool = False) -> list[str]:
        if required and not entries.get(key.lower(), "").strip():
            raise ValueError(f"{key} is missing")
        return entries.get(key.lower(), "").replace(",", " ").split()

    if len(listed := words("dimList", True)) > 3 * _MAX_RANK:
        raise ValueError(f"dimList has more than {_MAX_RANK} dimensions")
    triples = [int(word) for word in listed]
    if len(triples) != 3 * int(words("nDims", True)[0]):
        raise ValueError(f"dimList has {len(triples)} numbers, which is not three for each of nDims")
    shape, first, last = (triples[start::3][::-1] for start in range(3))
    size = [end - start + 1 for start, end in zip(first, last, strict=True)]
    precision = (words("format") or words("dataprec", True))[0].strip("'").lower()
    if precision not in _PRECISIONS:
        raise ValueError(f"dataprec is {precision!r}, not 'float32' or 'float64'")
    records = int(words("nrecords", True)[0])
    if min(*shape, *first, *size, records) < 1:
        raise ValueError("dimList or nrecords describes no values")
    names = tuple(name.strip() for name in re.findall(r"'([^']*)'", entries.get("fldlist", "")))
    if words("nFlds") and int(words("nFlds")[0]) != len(names):
        raise ValueError(f"nFlds is {words('nFlds')[0]}, but fldList has {len(names)} names")
    return Meta(
        shape=tuple(shape),
        first=tuple(start - 1 for start in first),
        size=tuple(size),
        dtype=_PRECISIONS[precision],
        records=records,
        names=names,
        iteration=next(map(int, words("timeStepNumber")), None),
        interval=tuple(parse_numbers(words("timeInterval")).tolist()) if words("timeInterval") else (),
        missing_value=parse_numbers(words("missingValue")).item(0) if words("missingValue") else None,
        map2glob=tuple(map(int, words("map2glob"))) or (0, 1),
    )


def check_data_size(meta: Meta, path: str) -> None:
    """The .data file has no header, so only its length can show that it is whole."""
    expected, actual = meta.records * math.prod(meta.size) * meta.dtype.itemsize, os.path.getsize(path)
    if actual != expected:
        raise ValueError(f"the .data file has {actual} bytes, but its .meta describes {expected}")
