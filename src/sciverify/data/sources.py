"""Where a field's values come from: a flat sequence that can be read in pieces, from memory or from disk."""

from __future__ import annotations

import math
import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from itertools import accumulate
from operator import mul
from typing import Protocol

import numpy as np

from sciverify.data.access import open_descriptor
from sciverify.data.errors import ReadError

Read = Callable[[int, int], np.ndarray]
"""`read(start, stop)` gives those values as a contiguous 1-D array, which the next call may overwrite."""

OpenArray = Callable[[], AbstractContextManager[Callable[[tuple[slice, ...]], np.ndarray]]]

WINDOW = 1 << 19
"""How many values a source holds at once when it must rearrange them."""
_NOT_WORTH_A_SEAM = 1024


class Source(Protocol):
    """A flat sequence of values. Every `open()` is independent, so each thread opens its own."""

    def open(self) -> AbstractContextManager[Read]: ...


class InMemory:
    """The values of a C-contiguous array."""

    __slots__ = ("flat",)

    def __init__(self, array: np.ndarray) -> None:
        self.flat = array.reshape(-1)

    def open(self) -> AbstractContextManager[Read]:
        return nullcontext(self.read)

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.flat[start:stop]


class InFile:
    """Values stored end to end from a byte offset. Never mapped: a mapped file that shrinks kills the process."""

    __slots__ = ("dtype", "offset", "path")

    def __init__(self, path: str, offset: int, dtype: np.dtype) -> None:
        self.path, self.offset, self.dtype = path, offset, dtype

    def open(self) -> AbstractContextManager[Read]:
        return _OpenFile(self)


class _OpenFile:
    __slots__ = ("buffer", "descriptor", "source")

    def __init__(self, source: InFile) -> None:
        self.source = source
        self.buffer: np.ndarray | None = None

    def __enter__(self) -> Read:
        try:
            self.descriptor, _ = open_descriptor(self.source.path)
        except OSError as error:
            raise ReadError(f"{self.source.path}: {error.strerror}") from error
        return self.read

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)
        self.descriptor = -1  # the number may soon be another file's

    def read(self, start: int, stop: int) -> np.ndarray:
        source = self.source
        if self.buffer is None or self.buffer.size < stop - start:
            self.buffer = np.empty(stop - start, source.dtype)
        values = self.buffer[: stop - start]
        raw, offset = values.view(np.uint8).data, source.offset + start * values.itemsize
        try:
            done = count = os.preadv(self.descriptor, [raw], offset)
            while count and done < len(raw):  # a network file system may return less than it has
                count = os.preadv(self.descriptor, [raw[done:]], offset + done)
                done += count
        except OSError as error:
            raise ReadError(f"{source.path}: {error.strerror}") from error
        if done != len(raw):
            raise ReadError(f"{source.path}: the file is cut short")
        return values


class Joined:
    """Several sources end to end. Only one is open at a time, so there can be thousands."""

    def __init__(self, parts: Sequence[Source], sizes: Sequence[int]) -> None:
        self.parts = parts
        self.offsets = [0, *accumulate(sizes)]

    @contextmanager
    def open(self) -> Iterator[Read]:
        with ExitStack() as current:

            def open_part(index: int) -> Read:
                current.close()
                return current.enter_context(self.parts[index].open())

            yield _across(self.offsets, open_part)


class Computed:
    """Consecutive segments, each made on demand by the function that `open_loader()` yields."""

    def __init__(
        self, offsets: Sequence[int], open_loader: Callable[[], AbstractContextManager[Callable[[int], np.ndarray]]]
    ) -> None:
        self.offsets, self.open_loader = offsets, open_loader

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.open_loader() as load:
            yield _across(self.offsets, lambda index: InMemory(np.ascontiguousarray(load(index))).read)


class Deferred:
    """A source that is built when it is first opened, by when a candidate's claim to a vast shape has been refused."""

    def __init__(self, build: Callable[[], Source]) -> None:
        self.build, self.lock = cache(build), threading.Lock()

    def open(self) -> AbstractContextManager[Read]:
        with self.lock:
            source = self.build()
        return source.open()


def _across(offsets: Sequence[int], open_part: Callable[[int], Read]) -> Read:
    """Read over the seams between parts, keeping the latest part open."""
    current: tuple[int, Read] | None = None

    def read(start: int, stop: int) -> np.ndarray:
        nonlocal current
        joined, position = None, start
        while True:
            index = bisect_right(offsets, position) - 1
            if current is None or current[0] != index:
                current = index, open_part(index)
            end = min(stop, offsets[index + 1])
            values = current[1](position - offsets[index], end - offsets[index])
            if joined is None:
                if end == stop:
                    return values
                joined = np.empty(stop - start, values.dtype)
            joined[position - start : end - start] = values
            if end == stop:
                return joined
            position = end

    return read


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


def joined(parts: Sequence[Source], sizes: Sequence[int]) -> Source:
    """The given sources end to end."""
    if len(parts) == 1:
        return parts[0]
    held = [part.flat[:size] for part, size in zip(parts, sizes, strict=True) if type(part) is InMemory]
    if parts and len(held) == len(parts) and max(sizes) <= _NOT_WORTH_A_SEAM:
        return InMemory(np.concatenate(held))
    return Joined(parts, sizes)


def summed(source: Source, size: int, groups: Sequence[Sequence[int]], dtype: np.dtype) -> Source:
    """For each group, the sum of these blocks of `size` values of the source."""

    @contextmanager
    def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
        with source.open() as read:

            def load(index: int) -> np.ndarray:
                total = np.zeros(size, np.result_type(dtype, np.float64))
                with np.errstate(all="ignore"):
                    for block in groups[index]:
                        total += read(block * size, (block + 1) * size)
                    return total.astype(dtype)

            yield load

    return Computed(range(0, (len(groups) + 1) * size, size), open_loader)
