"""Where a field's cells lie: their coordinates."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sciverify.data.field import Field
from sciverify.tolerances.rubric import Range

Lookup = Callable[[np.ndarray, np.ndarray], np.ndarray]


def coordinate_lookup(field: Field, coordinate: Field) -> Lookup:
    """A function from the levels and indices of cells of `field` to their values of this coordinate."""
    axes = [field.axis_names.index(axis) for axis in coordinate.axes]
    layout = coordinate.layout
    if layout is None or not layout.max_level:
        grid = np.asarray(coordinate.to_numpy())
        return lambda _levels, indices: np.broadcast_to(grid[tuple(indices[:, axes].T)], len(indices))
    # A refined coordinate runs along one axis. Its levels are laid end to end, each as long as the finest.
    values, length = coordinate.stored(), layout.shape_at(layout.max_level)[0]
    own_levels, own_indices = layout.locate(np.arange(layout.size))
    keys = own_levels * length + own_indices[:, 0]
    order = np.argsort(keys)
    return lambda levels, indices: values[order[np.searchsorted(keys[order], levels * length + indices[:, axes[0]])]]


def describe_position(field: Field, position: int) -> tuple[dict[str, int], int, dict[str, float]]:
    """The indices by axis, the refinement level and the coordinates of one stored value."""
    levels, indices = field.locate(np.array([position]))
    coordinates = {
        name: float(coordinate_lookup(field, coordinate)(levels, indices)[0])
        for name, coordinate in field.coordinates().items()
    }
    return dict(zip(field.axis_names, indices[0].tolist(), strict=True)), int(levels[0]), coordinates


def between(values: np.ndarray, ends: Range) -> np.ndarray:
    return (values >= ends[0]) & (values <= ends[1])
