"""Raw binary files, which a rubric describes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sciverify.data.access import claim_whole, open_binary
from sciverify.data.boxes import cropped, transposed
from sciverify.data.errors import TaskError
from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import InFile, Source, joined
from sciverify.readers.everyday.roles import frame_of
from sciverify.readers.everyday.series import are_names, check_options, file_series, is_count
from sciverify.readers.files import File

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_MARKER_BYTES = 4


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    files = [file for file in files if file.claimed or "dtype" in file.options]
    check_options(
        files,
        dtype=(lambda name: isinstance(name, str) and np.dtype(name).kind in "biufc", "a NumPy type such as '<f8'"),
        shape=(_is_shape, "a list of lengths, of which one may be -1"),
        offset=(is_count, "a number of bytes"),
        order=(("C", "F").__contains__, "'C' or 'F'"),
        records=(lambda flag: isinstance(flag, bool), "true or false"),
        axes=(are_names, "a list of distinct names"),
        fields=(are_names, "a list of distinct names"),
    )
    for file in files if reference is None else ():
        if "dtype" not in file.options:
            raise TaskError(f"{file.name}: raw binary needs a [[read]] table in the rubric that gives its dtype")
        if "axes" in file.options and len(file.options["axes"]) != len(file.options.get("shape", [-1])):
            raise TaskError(f"[[read]] for {file.name}: axes must give one name for each length in shape")
    return file_series(files, reference, _load)


def parse(path: str, dtype: DTypeLike, shape: Sequence[int] = (-1,), offset: int = 0, order: str = "C") -> Field:
    """The values from `offset` to the end of the file, unread. One length in `shape` may be -1: as many as fit.

    Raises ValueError if the file's size does not fit the description.
    """
    dtype = np.dtype(dtype)
    shape = _fitted(shape, dtype, os.path.getsize(path) - offset)
    return stored_field(InFile(path, offset, dtype), shape, dtype, order == "F")


def stored_field(source: Source, shape: tuple[int, ...], dtype: np.dtype, fortran_order: bool) -> Field:
    """A field over values that are stored in C or Fortran order."""
    if fortran_order:
        source = transposed(source, shape[::-1], range(len(shape))[::-1])
    return Field(shape, dtype, source)


def _load(file: File, model: File | None) -> Frame:
    options = file.options
    dtype, offset, names = np.dtype(options["dtype"]), options.get("offset", 0), options.get("fields", [""])
    source: Source = InFile(file.path, offset, dtype)
    size = os.path.getsize(file.path) - offset
    if options.get("records"):
        source, size = _fortran_records(file.path, offset, dtype)
    shape = _fitted(options.get("shape", [-1]), dtype, size, len(names))
    count, fields = math.prod(shape), {}
    for number, name in enumerate(names):
        own = cropped(source, [count * len(names)], [number * count], [count])
        fields[name] = stored_field(own, shape, dtype, options.get("order") == "F")
        fields[name].axes = tuple(options.get("axes", ()))
    return frame_of(fields)


def _fitted(shape: Sequence[int], dtype: np.dtype, size: int, arrays: int = 1) -> tuple[int, ...]:
    """The shape with which so many arrays fill `size` bytes."""
    unit = abs(math.prod(shape)) * dtype.itemsize * arrays
    fitted = tuple(max(size // max(unit, 1), 1) if length == -1 else length for length in shape)
    if math.prod(fitted) * dtype.itemsize * arrays != size:
        needed = f"a multiple of {unit}" if -1 in shape else unit
        raise ValueError(f"it has {max(size, 0)} bytes of values, but {list(shape)} of {dtype.name} needs {needed}")
    return fitted


def _fortran_records(path: str, offset: int, dtype: np.dtype) -> tuple[Source, int]:
    """The contents of a sequential unformatted file, and their size. Each record has its length on both sides."""
    parts, counts = [], []
    with open_binary(path) as stream:
        end = claim_whole(path, stream, dear=True)
        stream.seek(offset)
        while stream.tell() < end and (marker := stream.read(_MARKER_BYTES)):
            size = int.from_bytes(marker, "big" if dtype.str[0] == ">" else "little")
            parts.append(InFile(path, stream.tell(), dtype))
            counts.append(size // dtype.itemsize)
            stream.seek(size, os.SEEK_CUR)
            if stream.read(_MARKER_BYTES) != marker or size % dtype.itemsize:
                raise ValueError(f"record {len(parts)} is cut short, or is not a Fortran record of {dtype.name}")
    return joined(parts, counts), sum(counts) * dtype.itemsize


def _is_shape(shape: Any) -> bool:
    lengths = isinstance(shape, list) and all(type(length) is int and (length > 0 or length == -1) for length in shape)
    return lengths and shape.count(-1) <= 1
