"""The mesh of an .athdf file: where its blocks lie, and which of their cells are real."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sciverify.data import limits
from sciverify.data.boxes import cropped
from sciverify.data.field import Field, Role
from sciverify.data.layout import shared_layout
from sciverify.data.sources import InMemory, Source
from sciverify.data.views import summed

AXES = ("k", "j", "i")


class Mesh:
    """All triples are slowest first. `centres` and `faces` have a row per block; a file without mesh data has none."""

    def __init__(
        self,
        block_shape: Sequence[int],
        levels: np.ndarray,
        locations: np.ndarray,
        root_shape: Sequence[int] | None = None,
        lower_edges: Sequence[float] = (),
        centres: Sequence[np.ndarray] = (),
        faces: Sequence[np.ndarray] = (),
    ) -> None:
        if levels.min() < 0 or levels.max() > limits.MAX_LEVEL or locations.min() < 0 or locations.max() >> 44:
            raise ValueError("a block's level or location is out of range")
        self.stored_shape = (len(levels), *block_shape)
        self.levels, self.centres, self.faces = levels, centres, faces
        # Nothing flags ghost zones, but only they can lie outside the domain.
        self.ghosts = [0, 0, 0]
        for axis, (edge, centre) in enumerate(zip(lower_edges, centres, strict=True)):
            if block_shape[axis] > 1:
                self.ghosts[axis] = int(np.count_nonzero(centre[locations[:, axis].argmin()] < edge))
        self.cells = [size - 2 * ghosts for size, ghosts in zip(block_shape, self.ghosts, strict=True)]
        blocks_across = ((locations >> levels[:, None]).max(axis=0) + 1).tolist()
        self.root = root = root_shape or [count * cells for count, cells in zip(blocks_across, self.cells, strict=True)]

        # An axis with one cell to a block is unused, sliced or summed. A sum has a layer for each block along it.
        refined = [cells > 1 for cells in self.cells]
        shape = [length if fine else 1 for length, fine in zip(root, refined, strict=True)]
        self.origins = locations * np.array(self.cells) * refined
        covered = float(np.exp2(-levels * sum(refined)).sum()) * math.prod(self.cells) / math.prod(shape)
        self.layers: np.ndarray | None = None
        self.summed_axes = [
            axis
            for axis in range(3)
            if not refined[axis] and root[axis] > 1 and blocks_across[axis] > 1 and covered > 1.001
        ]
        origins = self.origins
        if self.summed_axes and levels.any():
            # Partial sums on different levels cannot be added without refining them, so they stay apart.
            for axis in self.summed_axes:
                refined[axis], shape[axis], origins[:, axis] = True, blocks_across[axis], locations[:, axis]
            self.summed_axes = []
        elif self.summed_axes:
            depth = math.prod(blocks_across[axis] for axis in self.summed_axes)
            if len(np.unique(locations, axis=0)) != len(levels) or abs(covered - depth) > 1e-9 * depth:
                raise ValueError("a mesh block of the sum is missing or repeated")
            self.layers = np.lexsort((*locations.T, *origins.T)).reshape(-1, depth)
            origins, levels = origins[self.layers[:, 0]], levels[self.layers[:, 0]]
        self.layout = shared_layout(shape, origins, self.cells, levels, refined)
        if not self.layout.complete:
            raise ValueError(f"the {len(levels)} mesh blocks do not fill the grid of {tuple(shape)} cells")

    def active_cells(self, stored: Source, dtype: np.dtype) -> Source:
        """A variable without its ghost zones, and with the layers of a sum added."""
        active = cropped(stored, self.stored_shape, (0, *self.ghosts), (self.stored_shape[0], *self.cells))
        if self.layers is None:
            return active
        return summed(active, math.prod(self.cells), self.layers.tolist(), dtype)

    def grid_fields(self) -> dict[str, Field]:
        """Each axis' cell centres (`x1v`), lower faces (`x1f`) and upper faces (`x1f_upper`), once for each level."""
        fields = {}
        for axis, (centres, faces) in enumerate(zip(self.centres, self.faces, strict=True)):
            if axis in self.summed_axes:
                continue
            first, cells, fine = self.ghosts[axis], self.cells[axis], bool(self.layout.refined[axis])
            levels, origins = self.levels * (self.root[axis] > 1), self.origins[:, axis]
            kept, stand_ins = _one_at_each_place(levels, origins)
            layout = shared_layout(self.layout.shape[axis : axis + 1], origins[kept], cells, levels[kept], [fine])
            name = f"x{3 - axis}"
            for suffix, values, start in (("v", centres, first), ("f", faces, first), ("f_upper", faces, first + 1)):
                values = values[:, start : start + cells]
                _check_blocks_agree(name + suffix, values, values[stand_ins])
                source = InMemory(values[kept])
                fields[name + suffix] = Field(layout.shape, values.dtype, source, (AXES[axis],), layout, role=Role.GRID)
        return fields


def _one_at_each_place(levels: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first block at each place along an axis, in order of place; and for every block, the first at its place."""
    order = np.lexsort((origins, levels))
    levels, origins, new = levels[order], origins[order], np.ones(len(order), bool)
    new[1:] = (origins[1:] != origins[:-1]) | (levels[1:] != levels[:-1])
    kept, stand_ins = order[new], np.empty_like(order)
    stand_ins[order] = kept[new.cumsum() - 1]
    return kept, stand_ins


def _check_blocks_agree(name: str, values: np.ndarray, kept: np.ndarray) -> None:
    if values.tobytes() != kept.tobytes() and not np.array_equal(values, kept, equal_nan=True):
        with np.errstate(all="ignore"):
            if not np.abs(values - kept).max() <= 8 * np.spacing(np.abs(kept).max()):
                raise ValueError(f"blocks at the same place disagree about {name}")
