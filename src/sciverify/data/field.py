"""A field: one named quantity in one frame, with all that its reader knows about it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import countOf
from typing import Any, NamedTuple

import numpy as np

from sciverify.data.boxes import from_array
from sciverify.data.errors import ReadError
from sciverify.data.layout import Layout
from sciverify.data.sources import WINDOW, InMemory, Source


class Role(StrEnum):
    """What a field is to a comparison."""

    VALUE = "value"
    TIME = "time"
    GRID = "grid"
    INFO = "info"  # cycle counts, solver residuals: compared only when a rule names them


class Printed(NamedTuple):
    """How text stores a value: with at most `digits` significant digits, and `decimals` places if those are fixed."""

    digits: int
    decimals: int | None = None

    @property
    def resolution(self) -> float:
        """The most that one unit of the last significant digit can be, as a share of the value."""
        return 10.0 ** (1 - self.digits)


@dataclass(slots=True, eq=False)
class Field:
    """A lazy array. Nothing is read until `source` is opened, and then only block by block.

    Attributes:
        shape: The grid, slowest axis first; the root grid if the mesh is refined.
        layout: How the stored values tile the grid. None means the whole grid in C order.
        rows: Set if the first axis runs over frames, as in a history file: their keys, ascending.
        fills: Values that mean "no data". `mask` says the same cell by cell.
        group: Fields with the same group, such as a vector's components, share their scale under the default rule.
        scale_hint: A size from which this field inherits round-off, though it may itself be far smaller.
        coordinates: Gives fields, over some of this field's axes, that place its cells in space.
        labels: What its numbers stand for, such as a calendar. As with units, what both sides state must agree.
        volumes: Gives the size of each stored cell, for a refined mesh whose levels no `layout` records.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    source: Source
    axes: tuple[str, ...] = ()
    layout: Layout | None = None
    rows: np.ndarray | None = None
    role: Role = Role.VALUE
    units: str | None = None
    fills: tuple[Any, ...] = ()
    mask: Source | None = None
    printed: Printed | None = None
    group: str | None = None
    scale_hint: float = 0.0
    coordinates: Callable[[], Mapping[str, Field]] = dict
    labels: Mapping[str, str] | None = None
    volumes: Callable[[], np.ndarray] | None = None

    @classmethod
    def of(cls, values: Any, **properties: Any) -> Field:
        """Wrap an array, a masked array, a list or a number. Raises ReadError for anything that is not numeric."""
        if type(values) is not np.ndarray:
            try:
                if hasattr(values, "mask") and np.ma.is_masked(values):
                    properties["mask"] = from_array(np.ma.getmaskarray(values))
                values = np.asarray(values)
            except Exception as error:  # the object's own code runs here
                raise ReadError(f"not an array of numbers: {error}") from error
        if values.dtype.kind not in "biufc":
            raise ReadError(f"not an array of numbers: its dtype is {values.dtype}")
        return cls(values.shape, values.dtype, from_array(values), **properties)

    @property
    def size(self) -> int:
        """How many values are stored."""
        return math.prod(self.shape) if self.layout is None else self.layout.size

    @property
    def holds_dates(self) -> bool:
        """Whether the values count ticks since 1970, in the `units` of a NumPy date type."""
        return self.units is not None and self.units.startswith("datetime64")

    @property
    def axis_names(self) -> tuple[str, ...]:
        return self.axes or tuple(f"axis{n}" for n in range(len(self.shape)))

    def blocks(self) -> Iterator[np.ndarray]:
        """The stored values, in order. Each block may overwrite the one before."""
        size = self.size
        with self.source.open() as read:
            for start in range(0, size, WINDOW):
                yield read(start, min(start + WINDOW, size))

    def stored(self) -> np.ndarray:
        """All stored values as one flat array, fill values included."""
        return _read_all(self.source, self.size, self.dtype)

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The levels, and one row of grid indices for each, of the values at these stored positions."""
        if self.layout is not None:
            return self.layout.locate(positions)
        indices = np.array(np.unravel_index(positions, self.shape) if self.shape else [], np.int64)
        return np.zeros(len(positions), np.int64), indices.reshape(len(self.shape), len(positions)).T

    def no_data(self, values: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Which of these values of the field, with the matching part of its mask, stand for no data."""
        absent = np.zeros(values.shape, bool) if mask is None else mask.copy()
        for fill in self.fills:
            absent |= np.isnan(values) if fill != fill else values == fill
        return absent

    def to_numpy(self) -> np.ndarray:
        """The whole grid, with coarse cells repeated to the finest level. A masked array if any cell has no data."""
        values = self.stored()
        grid = self.on_grid(values, 0)
        if not (self.fills or self.mask) and (self.layout is None or self.layout.complete):
            return grid
        mask = None if self.mask is None else _read_all(self.mask, self.size, np.dtype(bool))
        absent = self.on_grid(self.no_data(values, mask), True)
        return np.ma.MaskedArray(grid, absent) if absent.any() else grid

    def on_grid(self, stored: np.ndarray, gap: Any) -> np.ndarray:
        """Values in this field's stored order as the whole grid, with `gap` where no box lies."""
        if self.layout is None or self.layout.in_c_order:
            return stored.reshape(self.shape)
        return _spread(stored, self.layout, gap)


def only_floats(values: Sequence[Any]) -> bool:
    """Whether a list has items, and each is a Python float."""
    return 0 < len(values) == countOf(map(type, values), float)


def _read_all(source: Source, size: int, dtype: np.dtype) -> np.ndarray:
    if isinstance(source, InMemory):
        return source.flat
    values = np.empty(size, dtype.newbyteorder("="))
    with source.open() as read:
        for start in range(0, size, WINDOW):
            values[start : start + WINDOW] = read(start, min(start + WINDOW, size))
    return values


def _spread(stored: np.ndarray, layout: Layout, gap: Any) -> np.ndarray:
    grid = np.full(layout.shape_at(layout.max_level), gap, stored.dtype)
    repeats = 1 << (layout.max_level - layout.levels)[:, None] * layout.refined
    for box, (origin, size, repeat) in enumerate(zip(layout.origins, layout.sizes, repeats, strict=True)):
        values = layout.unflatten(stored[layout.offsets[box] : layout.offsets[box + 1]], box)
        for axis in np.flatnonzero(repeat > 1):
            values = values.repeat(repeat[axis], axis)
        grid[tuple(map(slice, origin * repeat, (origin + size) * repeat))] = values
    return grid
