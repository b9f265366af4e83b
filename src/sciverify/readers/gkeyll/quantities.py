"""Which components of a Gkeyll field are one quantity, and so share a scale."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate

import numpy as np

from sciverify.data.field import Field
from sciverify.data.layout import shared_layout
from sciverify.data.sources import Read, Source
from sciverify.readers.gkeyll.parser import GridFile

_FLUIDS = {
    5: {"density": 1, "momentum": 3, "energy": 1},
    10: {"density": 1, "momentum": 3, "pressure": 6},
}
_MAXWELL_COMPONENTS = 8
_MAX_SEPARATE_COMPONENTS = 128
_VALUES_IN_CACHE = 1 << 15


def quantities_of(grid: GridFile, name: str) -> Mapping[str, int]:
    """How many consecutive components each quantity has. Empty if they are all one, as DG coefficients are."""
    meta, components = grid.header.meta(), grid.shape[-1]
    if "polyOrder" in meta:
        return {}
    if components in _FLUIDS:
        return _FLUIDS[components]
    # Without metadata, nothing says that these are not DG coefficients.
    electromagnetic = components == _MAXWELL_COMPONENTS and name.endswith(("field", "_em"))
    if not meta or electromagnetic or not 1 < components <= _MAX_SEPARATE_COMPONENTS:
        return {}
    return {f"component{number}": 1 for number in range(components)}


def split(whole: Field, quantities: Mapping[str, int]) -> dict[str, Field]:
    """A field for each quantity. One of a single component has no axis for it."""
    fields = {}
    for (name, count), stop in zip(quantities.items(), accumulate(quantities.values()), strict=True):
        rank, layout = len(whole.shape) - (count == 1), whole.layout
        shape = (*whole.shape[:-1], count)[:rank]
        if layout is not None:
            sizes = np.column_stack([layout.sizes[:, :-1], np.full(len(layout.sizes), count)])
            layout = shared_layout(shape, layout.origins[:, :rank], sizes[:, :rank])
        source = _Components(whole.source, whole.dtype, whole.shape[-1], stop - count, count)
        fields[name] = replace(whole, shape=shape, axes=whole.axes[:rank], source=source, layout=layout)
    return fields


class _Components:
    """Some neighbouring components of every cell, picked out of pieces small enough to stay in the CPU's cache."""

    def __init__(self, source: Source, dtype: np.dtype, components: int, first: int, count: int) -> None:
        self.source, self.dtype, self.components, self.first, self.count = source, dtype, components, first, count

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read:
            yield self._picker(read)

    def _picker(self, read: Read) -> Callable[[int, int], np.ndarray]:
        components, count, itemsize = self.components, self.count, self.dtype.itemsize
        # Copying a cell's components as one opaque item spares NumPy an inner loop of three.
        buffer, step = np.empty(0, f"V{count * itemsize}"), _VALUES_IN_CACHE // components

        def pick(start: int, stop: int) -> np.ndarray:
            nonlocal buffer
            low, high = start // count, -(-stop // count)
            if len(buffer) < high - low:
                buffer = np.empty(high - low + 1, buffer.dtype)
            for cell in range(low, high, step):
                cells = min(step, high - cell)
                stored = read(cell * components, (cell + cells) * components)
                picked = np.ndarray(cells, buffer.dtype, stored, self.first * itemsize, (components * itemsize,))
                buffer[cell - low : cell - low + cells] = picked
            return buffer.view(self.dtype)[start - low * count : stop - low * count]

        return pick
