"""Where a field's cells lie: their coordinates, and which of them a region holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from sciverify.comparators.check import Select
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


def region_selector(field: Field, region: Mapping[str, Range], index: Mapping[str, Range]) -> Select | None:
    """Selects the cells inside all these ranges. None if the field lacks one of the coordinates or axes."""
    coordinates = field.coordinates() if region else {}
    if not region.keys() <= coordinates.keys() or not index.keys() <= set(field.axis_names):
        return None
    tests = [(coordinate_lookup(field, coordinates[name]), ends) for name, ends in region.items()]
    tests += [(_root_index(field, field.axis_names.index(axis)), ends) for axis, ends in index.items()]

    def select(start: int, stop: int) -> np.ndarray:
        place = field.locate(np.arange(start, stop))
        return np.logical_and.reduce([between(lookup(*place), ends) for lookup, ends in tests])

    return select


def between(values: np.ndarray, ends: Range) -> np.ndarray:
    return (values >= ends[0]) & (values <= ends[1])


def _root_index(field: Field, axis: int) -> Lookup:
    refined = field.layout is not None and field.layout.refined[axis]
    return lambda levels, indices: indices[:, axis] >> levels if refined else indices[:, axis]
