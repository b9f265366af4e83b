"""Sources that rearrange or convert another source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sciverify.data.sources import WINDOW, Read, Source, Transposed, read_box, sliceable


class Mapped:
    """Another source, with a function applied to each piece. It gives `growth` values for each one.

    At most `step` values of the other source are held at once.
    """

    def __init__(
        self, source: Source, function: Callable[[np.ndarray], np.ndarray], growth: int = 1, step: int = WINDOW
    ) -> None:
        self.source, self.function, self.growth, self.step = source, function, growth, step

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read_mapped(start: int, stop: int) -> np.ndarray:
            first, skipped = divmod(start, self.growth)
            last = -(-stop // self.growth)
            parts = [
                np.array(self.function(read(at, min(at + self.step, last)))) for at in range(first, last, self.step)
            ]
            return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(-1)[
                skipped : skipped + stop - start
            ]

        with self.source.open() as read:
            yield read_mapped


class PickedRows:
    """These rows, which ascend and may repeat, of a source with `width` values in each row."""

    def __init__(self, source: Source, width: int, rows: np.ndarray) -> None:
        self.source, self.width, self.rows = source, width, rows

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read_picked(start: int, stop: int) -> np.ndarray:
            first, skipped = divmod(start, self.width)
            rows = self.rows[first : -(-stop // self.width)]
            if (np.diff(rows) == 1).all():
                return read(begin := int(rows[0]) * self.width + skipped, begin + stop - start)
            row, within = np.divmod(np.arange(start, stop), self.width)
            places = self.rows[row] * self.width + within
            return read(low := int(places.min()), int(places.max()) + 1)[places - low]

        with self.source.open() as read:
            yield read_picked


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
