"""Which components of a Gkeyll field are one quantity, and so share a scale."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field
from sciverify.data.layout import shared_layout
from sciverify.data.sources import Read, Source
from sciverify.readers.gkeyll.parser import GridFile
from sciverify.readers.gkeyll.round_off import are_moments, field_hints, largest, moment_hints

_FLUIDS = {
    5: {"density": 1, "momentum": 3, "energy": 1},
    10: {"density": 1, "momentum": 3, "pressure": 6},
}
_MAXWELL = {6: {"E": 3, "B": 3}, 8: {"E": 3, "B": 3, "potentials": 2}}
_ONE_TENSOR = re.compile(r"[_-](M\d[ijk]*|M1_from_H|Ni|Tij)$").search
MAX_SEPARATE_COMPONENTS = 128
_VALUES_IN_CACHE = 1 << 17


class Quantity(NamedTuple):
    """So many consecutive components, and the size from which they inherit round-off."""

    name: str
    width: int = 1
    hint: float = 0.0


def quantities_of(grid: GridFile, name: str) -> list[Quantity]:
    """Empty if the components are all one quantity, as the DG coefficients of a scalar are."""
    meta = grid.header.meta()
    basis = _basis_size(meta, len(grid.cells)) if "polyOrder" in meta else 1
    count, rest = divmod(grid.shape[-1], basis or grid.shape[-1])
    # Without metadata, nothing says that these are not DG coefficients.
    if rest or not 1 < count <= MAX_SEPARATE_COMPONENTS or not (meta or count in _FLUIDS) or _ONE_TENSOR(name):
        return []
    whole = Field(grid.shape, grid.dtype, grid.source, layout=grid.layout)
    widths = {f"{'component' if basis == 1 else 'quantity'}{number}": 1 for number in range(count)}
    hints = {}
    if are_moments(name):
        hints = dict(zip(widths, moment_hints(name, largest(whole, count)), strict=True))
    elif count in _MAXWELL and name.endswith(("field", "_em")):
        widths, hints = _MAXWELL[count], field_hints(largest(whole, count))
    elif count in _FLUIDS:
        widths = _FLUIDS[count]
    return [Quantity(key, width * basis, hints.get(key, 0.0)) for key, width in widths.items()]


def _basis_size(meta: Mapping[str, object], axes: int) -> int:
    """How many coefficients a scalar has in a cell. 0 for the hybrid bases, which hold one distribution function."""
    order, kind = meta["polyOrder"], meta.get("basisType")
    if type(order) is not int or not 0 <= order < 16 or kind not in ("serendipity", "tensor"):
        return 0
    if kind == "tensor" or not order:
        return int((order + 1) ** axes)
    return sum(math.comb(axes, n) * math.comb(order - n, n) << (axes - n) for n in range(min(axes, order // 2) + 1))


def split(whole: Field, quantities: Iterable[Quantity]) -> dict[str, Field]:
    """A field for each quantity. One of a single component has no axis for it."""
    fields, first = {}, 0
    for name, count, hint in quantities:
        rank, layout = len(whole.shape) - (count == 1), whole.layout
        shape = (*whole.shape[:-1], count)[:rank]
        if layout is not None:
            sizes = np.column_stack([layout.sizes[:, :-1], np.full(len(layout.sizes), count)])
            layout = shared_layout(shape, layout.origins[:, :rank], sizes[:, :rank])
        source = _Components(whole.source, whole.dtype, whole.shape[-1], first, count)
        fields[name] = replace(
            whole, shape=shape, axes=whole.axes[:rank], source=source, layout=layout, scale_hint=hint
        )
        first += count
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
        buffer, step = np.empty(0, f"V{count * itemsize}"), max(_VALUES_IN_CACHE // components, 1)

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
