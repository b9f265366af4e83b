"""Sources that convert, pick from, add up or mark another source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from sciverify.data.sources import WINDOW, Computed, Read, Source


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
        buffer, growth = np.empty(0), self.growth

        def read_mapped(start: int, stop: int) -> np.ndarray:
            nonlocal buffer
            first, last = start // growth, -(-stop // growth)
            for at in range(first, last, self.step):
                part = self.function(read(at, min(at + self.step, last)))
                if at == first and (len(buffer) < (last - first) * growth or buffer.dtype != part.dtype):
                    buffer = np.empty((last - first + 1) * growth, part.dtype)
                buffer[(at - first) * growth :][: part.size].reshape(part.shape)[...] = part
            return buffer[start - first * growth : stop - first * growth]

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


class Growing:
    """Marks a history whose rows are not frames, because its file is one. A longer run has more of them."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def open(self) -> AbstractContextManager[Read]:
        return self.source.open()
