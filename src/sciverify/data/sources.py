"""Where a field's values come from: a flat sequence that can be read in pieces, from memory or from disk."""

from __future__ import annotations

import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import accumulate
from typing import Protocol

import numpy as np

from sciverify.data.access import open_descriptor
from sciverify.data.errors import ReadError

Read = Callable[[int, int], np.ndarray]
"""`read(start, stop)` gives those values as a contiguous 1-D array, which the next call may overwrite."""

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
        self.flat = array if array.ndim == 1 else array.reshape(-1)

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
        self.build, self.lock = build, threading.Lock()
        self.built: Source | None = None

    def open(self) -> AbstractContextManager[Read]:
        with self.lock:
            if self.built is None:
                self.built = self.build()
        return self.built.open()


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


def joined(parts: Sequence[Source], sizes: Sequence[int]) -> Source:
    """The given sources end to end."""
    if len(parts) == 1:
        return parts[0]
    held = [part.flat[:size] for part, size in zip(parts, sizes, strict=True) if type(part) is InMemory]
    if parts and len(held) == len(parts) and max(sizes) <= _NOT_WORTH_A_SEAM:
        return InMemory(np.concatenate(held))
    return Joined(parts, sizes)
