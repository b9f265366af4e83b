"""Sources over boxes of an array: its slabs, a part of it, or its axes in another order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import accumulate
from operator import mul

import numpy as np

from sciverify.data.sources import WINDOW, Computed, Deferred, InMemory, Read, Source

OpenArray = Callable[[], AbstractContextManager[Callable[[tuple[slice, ...]], np.ndarray]]]


def slabs(shape: Sequence[int], window: int = WINDOW) -> list[tuple[slice, ...]]:
    """Cut an array into boxes of at most `window` values that follow each other in C order."""
    axis = next((n for n in range(len(shape)) if math.prod(shape[n + 1 :]) <= window), None)
    if axis is None or 0 in shape:
        return [tuple(slice(0, length) for length in shape)]
    step = window // math.prod(shape[axis + 1 :])
    whole = [slice(0, length) for length in shape[axis + 1 :]]
    return [
        (*(slice(n, n + 1) for n in outer), slice(first, min(first + step, shape[axis])), *whole)
        for outer in np.ndindex(*shape[:axis])
        for first in range(0, shape[axis], step)
    ]


def sliceable(shape: Sequence[int], open_array: OpenArray, window: int = WINDOW) -> Source:
    """A source over anything that can return a box of itself, such as a compressed dataset."""
    build = partial(_in_slabs, shape, open_array, window)
    return build() if math.prod(shape) <= window else Deferred(build)


def _in_slabs(shape: Sequence[int], open_array: OpenArray, window: int) -> Source:
    boxes = slabs(shape, window)

    @contextmanager
    def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
        with open_array() as get_box:
            yield lambda index: get_box(boxes[index])

    sizes = (math.prod(part.stop - part.start for part in box) for box in boxes)
    return Computed([0, *accumulate(sizes)], open_loader)


class Transposed:
    """An array whose axes are stored in another `order`, slowest first. It reads as `in_c_order` does."""

    def __init__(self, stored: Source, order: tuple[int, ...], in_c_order: Source) -> None:
        self.stored, self.order, self.in_c_order = stored, order, in_c_order

    def open(self) -> AbstractContextManager[Read]:
        return self.in_c_order.open()


def from_array(array: np.ndarray) -> Source:
    """A source over an array of any memory layout, without copying it whole."""
    if array.flags.c_contiguous:
        return InMemory(array)
    source = sliceable(array.shape, lambda: nullcontext(array.__getitem__), WINDOW // 4)
    order = tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
    stored = array.transpose(order)
    return Transposed(InMemory(stored), order, source) if stored.flags.c_contiguous else source


def box_strides(shape: Sequence[int], size: Sequence[int]) -> tuple[list[int], int]:
    """The strides, in values, of a C-ordered array; and how many of its values a box of this size stretches over."""
    strides = [*accumulate(shape[:0:-1], mul, initial=1)][::-1][: len(shape)]
    return strides, 1 + sum(map(mul, size, strides)) - sum(strides)


def read_box(read: Read, offset: int, shape: Sequence[int], first: Sequence[int], size: Sequence[int]) -> np.ndarray:
    """Part of the C-ordered array of `shape` that starts at `offset`. The next read may overwrite it."""
    strides, span = box_strides(shape, size)
    offset += sum(map(mul, first, strides))
    if span > WINDOW and span > 2 * math.prod(size):
        # A thin box of a large array: halve it, so that what lies between its layers is never held.
        axis = next(n for n, length in enumerate(size) if length > 1)
        halves = []
        for start, length in ((0, size[axis] // 2), (size[axis] // 2, size[axis] - size[axis] // 2)):
            half = [*size[:axis], length, *size[axis + 1 :]]
            halves.append(read_box(read, offset + start * strides[axis], shape, [0] * len(shape), half).copy())
        return np.concatenate(halves, axis)
    values = read(offset, offset + span)
    return np.ndarray(size, values.dtype, values, 0, [stride * values.itemsize for stride in strides])


def cropped(source: Source, shape: Sequence[int], first: Sequence[int], size: Sequence[int]) -> Source:
    """A box of a stored array: its cells without ghost zones, say, or one of its interleaved components."""
    if tuple(size) == tuple(shape):
        return source

    @contextmanager
    def open_array() -> Iterator[Callable[[tuple[slice, ...]], np.ndarray]]:
        with source.open() as read:
            yield lambda box: read_box(
                read,
                0,
                shape,
                [corner + part.start for corner, part in zip(first, box, strict=True)],
                [part.stop - part.start for part in box],
            )

    return sliceable(size, open_array, WINDOW // 4)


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
    in_c_order = sliceable([shape[axis] for axis in order], open_array, 4 * WINDOW)
    return Transposed(source, tuple(order.index(axis) for axis in range(len(shape))), in_c_order)
