"""The weight of each cell: its volume, as far as the reader knows the grid, or what the rule names."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from sciverify.comparators.check import BLOCK
from sciverify.comparators.checks.extents import rounding_of
from sciverify.comparators.checks.quantity import Quantity
from sciverify.comparators.places import Lookup, coordinate_lookup
from sciverify.data.field import Field
from sciverify.data.run import Frame

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SPHERICAL: dict[str, Measure] = {
    "x1f": lambda low, high: (high**3 - low**3) / 3,
    "x2f": lambda low, high: np.cos(low) - np.cos(high),
}
_CURVED: dict[str, dict[str, Measure]] = {
    "cylindrical": {"x1f": lambda low, high: (high**2 - low**2) / 2},
    "spherical_polar": _SPHERICAL,
    "schwarzschild": _SPHERICAL,
}


def weights_of(quantity: Quantity, field: Field, frame: Frame) -> np.ndarray:
    """The cells' volumes, or the product of the reference's fields that the rule names."""
    if "weights" not in quantity.options:
        return volumes(field, frame)
    shape = field.shape[field.rows is not None :]
    product = np.ones(shape)
    for name in quantity.options["weights"]:
        series = quantity.case.reference.series.get(name)
        found = frame.fields.get(name) or (series and series.frame().fields.get(name.rpartition("/")[2]))
        try:
            product *= np.ma.filled(found.to_numpy(), 0) if found else np.nan
        except ValueError as error:
            raise quantity.error(f"the weights {name!r} do not fit its shape {shape}") from error
        if not np.all((product >= 0) & (product < np.inf)):
            raise quantity.error(f"weights={name!r} must name a field of the reference with no negative value")
    if field.layout is None:
        return product.ravel()
    if field.layout.max_level:
        raise quantity.error("a refined mesh cannot take weights")
    return product[tuple(field.locate(np.arange(field.size))[1].T)]


def volumes(field: Field, frame: Frame) -> np.ndarray:
    """One for each stored value, or for each value of one row of a history. Without a grid, they are 1."""
    if field.volumes is not None:
        return field.volumes()
    count = field.size if field.rows is None else math.prod(field.shape[1:])
    factors = list(_from_faces(field, frame)) or list(_from_bounds(field, frame)) or list(_from_centres(field))
    result = np.ones(count)
    for start in range(0, count if factors else 0, BLOCK):
        place = field.locate(np.arange(start, min(start + BLOCK, count)))
        for factor in factors:
            result[start : start + BLOCK] *= factor(*place)
    return result


def _from_faces(field: Field, frame: Frame) -> Iterator[Lookup]:
    curved = _CURVED.get(frame.labels.get("the coordinate system", ""), {})
    for name, lower in frame.fields.items():
        upper = frame.fields.get(f"{name}_upper")
        if upper is None or not name.endswith("f") or not lower.axes or not {*lower.axes} <= {*field.axis_names}:
            continue
        low, high = lower.stored().astype(float), upper.stored().astype(float)
        widths = curved[name](low, high) if name in curved else _widths(low, high, lower)
        yield coordinate_lookup(
            field, Field(lower.shape, widths.dtype, Field.of(widths).source, lower.axes, lower.layout)
        )


def _widths(low: np.ndarray, high: np.ndarray, faces: Field) -> np.ndarray:
    """The widths of a uniform grid are equal, whatever rounding did to its faces."""
    rounding = rounding_of(faces) * np.abs([low, high]).max()
    uniform = (high.max() - low.min()) / faces.shape[0] / np.exp2(faces.locate(np.arange(faces.size))[0])
    return uniform if np.abs(high - low - uniform).max() <= rounding else high - low


def _from_bounds(field: Field, frame: Frame) -> Iterator[Lookup]:
    for axis, cells in enumerate(field.shape):
        if (bounds := frame.fields.get(f"x{axis}_bounds")) is not None and field.axis_names[axis] == f"i{axis}":
            width = float(np.ptp(bounds.stored())) / cells
            yield lambda levels, _indices, width=width: np.full(len(levels), width)  # type: ignore[misc]


def _from_centres(field: Field) -> Iterator[Lookup]:
    if field.layout is not None and field.layout.max_level:
        dimensions = int(field.layout.refined.sum())
        yield lambda levels, _indices: np.exp2(-dimensions * levels)
        return
    space = set(field.axis_names[field.rows is not None :])
    for coordinate in field.coordinates().values():
        if len(coordinate.axes) == 1 and coordinate.axes[0] in space and coordinate.size > 1:
            centres = np.asarray(coordinate.to_numpy(), float)
            if (np.diff(centres) > 0).all() or (np.diff(centres) < 0).all():
                space.remove(coordinate.axes[0])
                yield coordinate_lookup(field, Field.of(np.abs(np.gradient(centres)), axes=coordinate.axes))
