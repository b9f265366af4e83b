"""The header of a classic NetCDF file (CDF-1, CDF-2 and CDF-5).

The NetCDF library reads a file that is cut short as zeros, and is not thread-safe. With the header parsed here, the
length is checked and the values are read straight from their offsets.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, open_binary
from sciverify.data.boxes import cropped
from sciverify.data.sources import Deferred, InFile, Source, joined
from sciverify.readers.text import decoded

Item = TypeVar("Item")

_TYPES = dict(enumerate(map(np.dtype, ("i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8")), 1))
_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12
_MAX_RANK = 64


class Variable(NamedTuple):
    """`record_stride` is the bytes from one record to the next if the first dimension is unlimited, else 0.

    A variable of a NetCDF-4 file has no offset, and is read from `stored`.
    """

    path: str
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attributes: dict[str, Any]
    offset: int
    record_stride: int
    stored: Source | None = None

    def record(self, index: int) -> Source:
        if self.stored is not None and self.record_stride:
            count = math.prod(self.shape[1:])
            return cropped(self.stored, [self.shape[0] * count], [index * count], [count])
        if self.stored is not None:
            return self.stored
        return InFile(self.path, self.offset + index * self.record_stride, self.dtype)

    def source(self) -> Source:
        """All values, over all records."""
        if self.stored is not None or not self.record_stride:
            return self.stored or self.record(0)
        count = math.prod(self.shape[1:])
        if self.record_stride % self.dtype.itemsize == 0:
            stored = (self.shape[0], self.record_stride // self.dtype.itemsize)
            return cropped(self.record(0), stored, (0, 0), (self.shape[0], count))
        return Deferred(lambda: joined([self.record(index) for index in range(self.shape[0])], [count] * self.shape[0]))


class Header(NamedTuple):
    dimensions: dict[str, int]
    attributes: dict[str, Any]
    variables: dict[str, Variable]


def parse_header(path: str) -> Header:
    """NetCDF-4 gives its root group. Raises ValueError if the header is malformed or the file is cut short."""
    with open_binary(path) as stream:
        if stream.peek(4).startswith(b"\x89HDF"):
            from sciverify.readers.everyday.hdf5 import netcdf_header

            return netcdf_header(path)
        file_size = os.fstat(stream.fileno()).st_size
        cursor = _Cursor(stream, path)
        records = cursor.count()
        dimensions = cursor.items(_DIMENSIONS, cursor.count)
        attributes = cursor.items(_ATTRIBUTES, cursor.attribute)
        declared = cursor.items(_VARIABLES, cursor.variable)
        header_size = stream.tell()
        claim(path, max(header_size, limits.LEAST_FILE_BYTES), f"a header of {header_size} bytes")
    names = list(dimensions)
    variables, record_sizes = {}, {}
    for name, (ids, own_attributes, dtype, offset) in declared.items():
        if any(number >= len(names) for number in ids):
            raise ValueError(f"the variable {name!r} has an undeclared dimension")
        own = tuple(names[number] for number in ids)
        shape = tuple(dimensions[dimension] for dimension in own)
        if 0 in shape[1:] or offset < header_size:
            raise ValueError(f"the variable {name!r} is declared wrongly")
        if shape[:1] == (0,):
            record_sizes[name] = math.prod(shape[1:]) * dtype.itemsize
        variables[name] = Variable(path, own, shape, dtype, own_attributes, offset, 0)
    # Records are padded to four bytes for each variable, unless there is only one.
    stride = sum(size + (-size % 4 if len(record_sizes) > 1 else 0) for size in record_sizes.values())
    if records == (1 << 8 * cursor.count_bytes) - 1:  # a streamed file does not count its records
        records = (file_size - min(variables[name].offset for name in record_sizes)) // stride if stride else 0
    for name, variable in variables.items():
        end = variable.offset + math.prod(variable.shape) * variable.dtype.itemsize
        if name in record_sizes:
            variables[name] = variable._replace(shape=(records, *variable.shape[1:]), record_stride=stride)
            end = variable.offset + (records - 1) * stride + record_sizes[name] if records else 0
        if end > file_size:
            raise ValueError(f"the file is cut short: it has {file_size} bytes, but {name!r} ends at byte {end}")
    return Header({name: length or records for name, length in dimensions.items()}, attributes, variables)


class _Cursor:
    def __init__(self, stream: BinaryIO, path: str) -> None:
        self.stream, self.path, self.budget = stream, path, limits.MAX_HEADER_BYTES
        magic = stream.read(4)
        if magic not in (b"CDF\x01", b"CDF\x02", b"CDF\x05"):
            raise ValueError("not a classic NetCDF file")
        self.count_bytes, self.offset_bytes = 8 if magic[3] == 5 else 4, 4 if magic[3] == 1 else 8

    def take(self, size: int) -> bytes:
        """The next bytes, stepping over their padding."""
        padded = size + -size % 4
        self.budget -= padded
        if self.budget < 0:
            raise ValueError(f"the header claims more than {limits.MAX_HEADER_BYTES} bytes")
        data = self.stream.read(padded)
        if len(data) < padded:
            raise ValueError("the file is cut short inside its header")
        return data[:size]

    def count(self) -> int:
        return int.from_bytes(self.take(self.count_bytes))

    def dtype(self) -> np.dtype:
        code = int.from_bytes(self.take(4))
        if code not in _TYPES:
            raise ValueError(f"the header names the unknown type {code}")
        return _TYPES[code]

    def items(self, tag: int, read_item: Callable[[], Item]) -> dict[str, Item]:
        found, count = int.from_bytes(self.take(4)), self.count()
        if (found != tag and (found or count)) or count > limits.MAX_FIELDS:
            raise ValueError("the header is malformed")
        claim(self.path, 128 * count, f"a list of {count} items in its header", self.budget)
        items = {decoded(self.take(self.count())): read_item() for _ in range(count)}
        if len(items) < count:
            raise ValueError("the header uses a name twice")
        return items

    def attribute(self) -> Any:
        dtype = self.dtype()
        data = self.take(self.count() * dtype.itemsize)
        if dtype.kind == "S":
            return decoded(data.rstrip(b"\0"))
        values = np.frombuffer(data, dtype)
        return values[0] if len(values) == 1 else values

    def variable(self) -> tuple[list[int], dict[str, Any], np.dtype, int]:
        if (rank := self.count()) > _MAX_RANK:
            raise ValueError(f"a variable claims {rank} dimensions; at most {_MAX_RANK} are supported")
        ids = np.frombuffer(self.take(rank * self.count_bytes), f">u{self.count_bytes}").tolist()
        attributes, dtype = self.items(_ATTRIBUTES, self.attribute), self.dtype()
        self.count()  # the stated size overflows for large variables, so the shape decides
        return ids, attributes, dtype, int.from_bytes(self.take(self.offset_bytes))
