"""Copying the pieces of one layout into another, a window at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sciverify.data.boxes import box_strides, read_box
from sciverify.data.layout import Layout, distinct
from sciverify.data.sources import Computed, Read, Source

_WINDOW = 1 << 19
# The stored boxes that reach into a window are read whole, up to this multiple of its size and this many values.
_MOST_OVERREAD, _MOST_HELD = 3, 3 << 20


class Pieces(NamedTuple):
    """Boxes of the grid, each inside one stored and one wanted box. `first` and `size` have a row for each."""

    stored: np.ndarray
    wanted: np.ndarray
    first: np.ndarray
    size: np.ndarray

    def take(self, chosen: np.ndarray) -> Pieces:
        return Pieces(*(column[chosen] for column in self))


Fill = Callable[[np.ndarray, Read], None]
"""Fills a window with what it reads from the stored values."""


class Gathering:
    """A window is a stretch of whole wanted boxes. How to fill each is worked out once, for all fields and frames."""

    def __init__(self, stored: Layout, wanted: Layout, pieces: Pieces) -> None:
        self.stored, self.wanted = stored, wanted
        windows = wanted.offsets[:-1] // _WINDOW
        self.offsets = [*wanted.offsets[np.searchsorted(windows, distinct(windows))].tolist(), wanted.size]
        groups = _groups(windows[pieces.wanted, None])
        self.fills = [
            self._fill(pieces.take(own), *ends) for own, ends in zip(groups, pairwise(self.offsets), strict=True)
        ]

    def source(self, stored: Source, dtype: np.dtype) -> Source:
        @contextmanager
        def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
            def load(window: int) -> np.ndarray:
                values = np.empty(self.offsets[window + 1] - self.offsets[window], dtype)
                self.fills[window](values, read)
                return values

            with stored.open() as read:
                yield load

        return Computed(self.offsets, open_loader)

    def _fill(self, pieces: Pieces, start: int, stop: int) -> Fill:
        places = _positions(self.wanted, pieces.wanted, pieces.first) - start
        boxes = distinct(pieces.stored)
        needed = int(self.stored.sizes[boxes].prod(axis=1).sum())
        if needed <= min(_MOST_OVERREAD * (stop - start), _MOST_HELD):
            return self._all_at_once(pieces, places, boxes)
        return self._one_by_one(pieces, places)

    def _one_by_one(self, pieces: Pieces, places: np.ndarray) -> Fill:
        """For small pieces of large boxes."""
        stored, boxes = self.stored, pieces.stored
        firsts, shapes = pieces.first - stored.origins[boxes], stored.sizes[boxes]
        columns = places, self.wanted.sizes[pieces.wanted], pieces.size, stored.offsets[boxes], shapes, firsts

        def fill(values: np.ndarray, read: Read) -> None:
            for place, target, size, offset, shape, first in zip(*(one.tolist() for one in columns), strict=True):
                _from_every_start(values, target, size)[place] = read_box(read, offset, shape, first, size)

        return fill

    def _all_at_once(self, pieces: Pieces, places: np.ndarray, boxes: np.ndarray) -> Fill:
        """Read the stored boxes whole, end to end, and copy all pieces of one shape in one step."""
        stored = self.stored
        begins, ends = stored.offsets[boxes], stored.offsets[boxes + 1]
        apart = begins[1:] != ends[:-1]
        stretches = list(zip(begins[np.r_[True, apart]].tolist(), ends[np.r_[apart, True]].tolist(), strict=True))
        skipped = ends - np.cumsum(ends - begins)
        starts = _positions(stored, pieces.stored, pieces.first) - skipped[np.searchsorted(boxes, pieces.stored)]
        shapes = np.stack([pieces.size, stored.sizes[pieces.stored], self.wanted.sizes[pieces.wanted]], axis=1)
        steps = [
            (*shapes[own[0]].tolist(), starts[own], places[own]) for own in _groups(shapes.reshape(len(shapes), -1))
        ]

        def fill(values: np.ndarray, read: Read) -> None:
            held = _end_to_end(read, stretches, values.dtype)
            for size, shape, target, own_starts, own_places in steps:
                _rows(values, target, size)[own_places] = _rows(held, shape, size)[own_starts]

        return fill


def _groups(keys: np.ndarray) -> list[np.ndarray]:
    """The numbers of the equal rows, for each distinct row in ascending order."""
    order = np.lexsort(keys.T)
    return np.split(order, np.flatnonzero((np.diff(keys[order], axis=0) != 0).any(axis=1)) + 1)


def _positions(layout: Layout, boxes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Where each of these cells, in its box, is stored."""
    positions = np.zeros(len(boxes), np.int64)
    for index, length in zip((cells - layout.origins[boxes]).T, layout.sizes[boxes].T, strict=True):
        positions = positions * length + index
    return layout.offsets[boxes] + positions


def _end_to_end(read: Read, stretches: Sequence[tuple[int, int]], dtype: np.dtype) -> np.ndarray:
    if len(stretches) == 1:
        return read(*stretches[0]).astype(dtype, copy=False)
    held, place = np.empty(sum(stop - start for start, stop in stretches), dtype), 0
    for start, stop in stretches:
        held[place : place + stop - start] = read(start, stop)
        place += stop - start
    return held


def _from_every_start(flat: np.ndarray, shape: Sequence[int], size: Sequence[int]) -> np.ndarray:
    """A view whose item n is the piece of this size that begins at `flat[n]`, in a C-ordered box of this shape."""
    strides, span = box_strides(shape, size)
    return np.ndarray((flat.size - span + 1, *size), flat.dtype, flat, 0, [flat.itemsize * n for n in (1, *strides)])


def _rows(flat: np.ndarray, shape: Sequence[int], size: Sequence[int]) -> np.ndarray:
    """As `_from_every_start`, with each row as one opaque item, which NumPy copies much faster than its values."""
    return _from_every_start(flat, shape, size).view(f"V{flat.itemsize * size[-1]}")
