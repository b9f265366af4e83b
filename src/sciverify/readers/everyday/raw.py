"""Raw binary files, which a rubric describes."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from sciverify.data.field import Field
from sciverify.data.sources import WINDOW, InFile, Source, read_box, sliceable


def parse(path: str, dtype: DTypeLike, shape: Sequence[int] = (-1,), offset: int = 0, order: str = "C") -> Field:
    """The values from `offset` to the end of the file, unread. One length in `shape` may be -1: as many as fit.

    Raises ValueError if the file's size does not fit the description.
    """
    dtype = np.dtype(dtype)
    shape = fitted_shape(shape, dtype, os.path.getsize(path) - offset)
    return stored_field(InFile(path, offset, dtype), shape, dtype, order == "F")


def fitted_shape(shape: Sequence[int], dtype: np.dtype, size: int) -> tuple[int, ...]:
    """The shape that fills `size` bytes."""
    unit = abs(math.prod(shape)) * dtype.itemsize
    fitted = tuple(max(size // unit, 1) if length == -1 else length for length in shape)
    if math.prod(fitted) * dtype.itemsize != size:
        needed = f"a multiple of {unit}" if -1 in shape else unit
        raise ValueError(f"it has {max(size, 0)} bytes of values, but {list(shape)} of {dtype.name} needs {needed}")
    return fitted


def stored_field(source: Source, shape: tuple[int, ...], dtype: np.dtype, fortran_order: bool) -> Field:
    """A field over values that are stored in C or Fortran order."""
    if fortran_order:
        source = transposed(source, shape[::-1], range(len(shape))[::-1])
    return Field(shape, dtype, source)


def transposed(source: Source, shape: Sequence[int], order: Sequence[int]) -> Source:
    """A stored array of this shape with its axes in another order, as `np.transpose` gives it."""
    moved = [axis for axis in order if shape[axis] != 1]
    if moved == sorted(moved) or 0 in shape:
        return source

    @contextmanager
    def open_array() -> Iterator[Callable[[tuple[slice, ...]], np.ndarray]]:
        def get_box(box: tuple[slice, ...]) -> np.ndarray:
            parts = [box[order.index(axis)] for axis in range(len(shape))]
            first, size = [part.start for part in parts], [part.stop - part.start for part in parts]
            return read_box(read, 0, shape, first, size).transpose(order)

        with source.open() as read:
            yield get_box

    # Each box costs a pass over the whole array, so the boxes are large.
    return sliceable([shape[axis] for axis in order], open_array, 8 * WINDOW)
