"""NumPy's .npy files. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, NamedTuple

import numpy as np

from sciverify.data.access import claim, claim_whole, open_binary
from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import InFile
from sciverify.readers.everyday.raw import stored_field
from sciverify.readers.everyday.records import members
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File

# NumPy's own limit, 10,000, is met by records of a few hundred members. Python's parser takes the header whole.
_MAX_HEADER_BYTES = 1 << 17


class PickledError(ValueError):
    """The array can be loaded only by unpickling it."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, lambda file, _: Frame(members("", _stored(file.path), file.path)))


def parse(path: str) -> Field:
    """The file's array, unread. Raises ValueError if the file is damaged or holds anything but plain numbers."""
    field = _stored(path)
    if field.dtype.kind not in "biufc":
        raise ValueError(f"not an array of numbers: its dtype is {field.dtype}")
    return field


def parse_header(path: str, stream: IO[bytes], size: int) -> Header:
    """Raises ValueError unless the header accounts for exactly `size` bytes."""
    if (version := np.lib.format.read_magic(stream)) not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"version {version[0]}.{version[1]} of the .npy format is unknown")
    if (length := int.from_bytes(stream.read(2 if version == (1, 0) else 4), "little")) > _MAX_HEADER_BYTES:
        raise ValueError(f"the header claims more than {_MAX_HEADER_BYTES} bytes")
    claim(path, 4 * length, "long headers", getattr(stream, "name", None))
    header = Header(*_parsed(stream.read(length).decode("utf-8" if version == (3, 0) else "latin1")), stream.tell())
    if header.dtype.hasobject:
        raise PickledError("it holds pickled Python objects, which are never loaded")
    expected = header.offset + math.prod(header.shape) * header.dtype.itemsize
    if size != expected or min(header.shape, default=0) < 0:
        cause = "is cut short" if size < expected else "disagrees with its header"
        raise ValueError(f"the file {cause}: it has {size} bytes, but an array of {header.shape} needs {expected}")
    return header


@lru_cache(maxsize=16)  # the frames of a run, and its two sides, have the same headers
def _parsed(header: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """NumPy has no public reader of version 3, which differs from 2 only in being UTF-8."""
    text = header.encode("latin1", "backslashreplace")
    stream = io.BytesIO(len(text).to_bytes(4, "little") + text)
    try:
        return np.lib.format.read_array_header_2_0(stream, max_header_size=len(text))
    except ValueError as error:  # which quotes the whole header
        raise ValueError(str(error)[:200]) from error


def _stored(path: str) -> Field:
    with open_binary(path) as stream:
        header = parse_header(path, stream, os.fstat(stream.fileno()).st_size)
        if header.dtype.kind not in "biufc":  # one string or record can be of any length
            claim_whole(path, stream)
    return stored_field(InFile(path, header.offset, header.dtype), header.shape, header.dtype, header.fortran_order)
