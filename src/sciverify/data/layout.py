"""Where stored values lie in a grid that was cut into tiles, mesh blocks or ranges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from sciverify.data import limits

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Layout:
    """Boxes in the order in which they are stored, each one in C order.

    `shape` is the root grid. A box on level n has its origin in a grid that is 2**n times finer along the `refined`
    axes. Cells that no box holds are gaps, such as MITgcm's blank tiles. Raises ValueError for boxes that leave the
    grid or overlap.
    """

    def __init__(
        self,
        shape: Sequence[int],
        origins: ArrayLike,
        sizes: ArrayLike,
        levels: ArrayLike = 0,
        refined: Sequence[bool] | None = None,
    ) -> None:
        self.shape = tuple(int(length) for length in shape)
        self.origins = np.asarray(origins, np.int64).reshape(-1, len(self.shape))
        self.sizes = np.broadcast_to(np.asarray(sizes, np.int64), self.origins.shape)
        self.levels = np.broadcast_to(np.asarray(levels, np.int64), len(self.origins))
        self.refined = np.array([False] * len(self.shape) if refined is None else refined)
        if not 0 < len(self.origins) <= limits.MAX_BOXES:
            raise ValueError(f"{len(self.origins)} blocks; from 1 to {limits.MAX_BOXES} are supported")
        self.max_level = int(self.levels.max())
        if self.levels.min() < 0 or self.max_level > limits.MAX_LEVEL:
            raise ValueError(f"a refinement level lies outside 0 to {limits.MAX_LEVEL}")
        if max(math.prod(self.shape), *self.shape_at(self.max_level)) >= 1 << 62:
            raise ValueError(f"a grid of {self.shape} cells is too large")
        extents = np.array(self.shape) << (self.levels[:, None] * self.refined)
        if (self.origins < 0).any() or (self.sizes < 1).any() or (self.sizes > extents - self.origins).any():
            raise ValueError(f"a block lies outside the grid of {self.shape} cells")
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes.prod(axis=1))])
        self.size, self.largest = int(self.offsets[-1]), int(np.diff(self.offsets).max())
        if len(self.origins) > 1 and self._overlaps():
            raise ValueError("two blocks hold the same cells")

    def unflatten(self, values: np.ndarray, box: int) -> np.ndarray:
        """The stored values of a box, in its shape."""
        return values.reshape(self.sizes[box])

    def shape_at(self, level: int) -> tuple[int, ...]:
        return tuple(length << level if fine else length for length, fine in zip(self.shape, self.refined, strict=True))

    @cached_property
    def complete(self) -> bool:
        """Whether the boxes fill the grid."""
        if not self.max_level:
            return self.size == math.prod(self.shape)
        cells = np.diff(self.offsets)
        finest_cells = sum(
            int(cells[self.levels == level].sum()) << (self.max_level - level) * int(self.refined.sum())
            for level in range(self.max_level + 1)
        )
        return finest_cells == math.prod(self.shape_at(self.max_level))

    @cached_property
    def in_c_order(self) -> bool:
        """Whether the stored values are simply the whole grid in C order, as when only the slowest axis is cut."""
        return (
            not self.max_level
            and self.complete
            and bool((self.sizes[:, 1:] == self.shape[1:]).all() and (np.diff(self.origins[:, 0]) > 0).all())
        )

    def same_as(self, other: Layout) -> bool:
        return self is other or (
            type(self) is type(other) is Layout
            and self.shape == other.shape
            and np.array_equal(self.origins, other.origins)
            and np.array_equal(self.sizes, other.sizes)
            and np.array_equal(self.levels, other.levels)
        )

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The levels, and one row of grid indices for each, of the values at these stored positions."""
        boxes = np.searchsorted(self.offsets, positions, side="right") - 1
        return self.levels[boxes], self.origins[boxes] + _unravel(positions - self.offsets[boxes], self.sizes[boxes])

    def cuts(self, level: int) -> list[np.ndarray]:
        """Per axis, the indices at which a box of this level starts or ends."""
        on_level = self.levels == level
        edges = np.concatenate([self.origins[on_level], (self.origins + self.sizes)[on_level]])
        return [distinct(column) for column in edges.T]

    def pieces(
        self, level: int, cuts: Sequence[np.ndarray], most: int = 8 * limits.MAX_BOXES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cut this level's boxes at `cuts`. Gives each piece's box, and its number in the lattice of the cuts."""
        boxes = np.flatnonzero(self.levels == level)
        first, last = (
            np.stack([np.searchsorted(cut, column) for cut, column in zip(cuts, corner[boxes].T, strict=True)], axis=1)
            for corner in (self.origins, self.origins + self.sizes)
        )
        if (last - first).prod(axis=1, dtype=np.float64).sum() > most:
            raise ValueError("the blocks are too irregular to be matched")
        counts = (last - first).prod(axis=1)
        owner = np.repeat(np.arange(len(boxes)), counts)
        place = _unravel(np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], (last - first)[owner])
        return boxes[owner], np.ravel_multi_index(tuple((first[owner] + place).T), [len(cut) for cut in cuts])

    def _overlaps(self) -> bool:
        for level in distinct(self.levels).tolist():
            most = limits.SPARE_PIECES + limits.PIECES_PER_BOX * len(self.origins)
            numbers = self.pieces(level, self.cuts(level), min(most, 8 * limits.MAX_BOXES))[1]
            if len(distinct(numbers)) < len(numbers):
                return True
        return False


class AxisOrder(Layout):
    """The whole grid as one box whose axes are stored in this `order`, slowest first, as a Fortran array's are."""

    in_c_order = False

    def __init__(self, shape: Sequence[int], order: Sequence[int]) -> None:
        super().__init__(shape, [0] * len(shape), shape)
        self._stored_shape, self._places = [shape[axis] for axis in order], np.argsort(order)

    def unflatten(self, values: np.ndarray, box: int) -> np.ndarray:
        return values.reshape(self._stored_shape).transpose(self._places)

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indices = np.stack(np.unravel_index(positions, self._stored_shape), axis=1)
        return np.zeros(len(positions), np.int64), indices[:, self._places]


def shared_layout(
    shape: Sequence[int], origins: ArrayLike, sizes: ArrayLike, levels: ArrayLike = 0, refined: Sequence[bool] = ()
) -> Layout:
    """A layout that is built and checked once, however many frames and runs are cut up in the same way."""
    boxes = np.asarray(origins, np.int64).reshape(-1, len(shape))
    table = np.empty((len(boxes), 2 * len(shape) + 1), np.int64)
    table[:, : len(shape)], table[:, len(shape) : -1], table[:, -1] = boxes, sizes, levels
    return _layout_from_bytes(tuple(shape), table.tobytes(), tuple(refined))


@lru_cache(maxsize=32)
def _layout_from_bytes(shape: tuple[int, ...], data: bytes, refined: tuple[bool, ...]) -> Layout:
    table = np.frombuffer(data, np.int64).reshape(-1, 2 * len(shape) + 1)
    return Layout(shape, table[:, : len(shape)], table[:, len(shape) : -1], table[:, -1], refined or None)


def distinct(values: np.ndarray) -> np.ndarray:
    """The sorted distinct values. `np.unique` imports `numpy.ma` on first use, which a short job would feel."""
    if values.dtype.kind in "iu" and not np.count_nonzero(values[1:] <= values[:-1]):
        return values
    ordered = np.sort(values)
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])] if len(ordered) else ordered


def places_by_value(values: np.ndarray) -> list[np.ndarray]:
    """The indices, ascending, of each distinct value of these, which are not negative."""
    if not len(values):
        return []
    order = np.argsort(values.astype(np.min_scalar_type(values.max())), kind="stable")  # narrow types sort by radix
    ordered = values[order]
    cuts = (np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist()
    return [order[start:stop] for start, stop in pairwise([0, *cuts, len(order)])]


def _unravel(positions: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """`np.unravel_index` with a shape of its own for each position."""
    indices = np.empty(shapes.shape, np.int64)
    for axis in reversed(range(shapes.shape[1])):
        positions, indices[:, axis] = np.divmod(positions, shapes[:, axis])
    return indices
