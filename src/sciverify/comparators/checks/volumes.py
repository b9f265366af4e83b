"""The weight of each cell: its volume, as far as the reader knows the grid, or what the rule names."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from sciverify.comparators.check import BLOCK
from sciverify.comparators.checks.quantity import Quantity
from sciverify.comparators.checks.values import read
from sciverify.comparators.matching import Mismatch
from sciverify.comparators.places import Lookup, coordinate_lookup
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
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


def need_same_extent(theirs: Field, their_frame: Frame, ours: Field, frame: Frame) -> None:
    """Raise Mismatch unless two meshes, however refined, begin and end at the same places along each axis."""
    for name, centres in ours.coordinates().items():
        if (wanted := _extent(name, ours, frame)) is None:
            continue
        found = _extent(name, theirs, their_frame) or (math.nan, math.nan)
        slack = max(_rounding(centres), 2 * float(np.finfo(np.float32).eps)) * max(map(abs, wanted))
        if centres.shape == (1,):  # a slice is as thick as the cells that it cuts
            slack += wanted[1] - wanted[0]
        elif f"{name[:-1]}f" not in frame.fields:  # centres give the ends of a stretched grid only roughly
            slack += np.diff(np.unique(read(centres)[0])).max() / 4
        if not np.abs(np.subtract(found, wanted)).max() <= slack:
            spans = [f"from {low:.6g} to {high:.6g}" for low, high in (found, wanted)]
            raise Mismatch(Outcome.WRONG_GRID, f"along {name} its cells reach {spans[0]}, not {spans[1]}")


def _extent(name: str, field: Field, frame: Frame) -> tuple[float, float] | None:
    """The outer faces along a coordinate; without faces, half a step beyond the outer centres."""
    lower, upper = (frame.fields.get(name[:-1] + suffix) for suffix in ("f", "f_upper"))
    if lower is not None and upper is not None:
        return float(read(lower)[0].min()), float(read(upper)[0].max())
    if (own := (coordinates := field.coordinates()).get(name)) is None:
        return None
    centres, ends = read(own)[0].astype(float), []
    across = [read(one)[0] for other, one in coordinates.items() if other != name and one.axes == own.axes]
    for cell, outer, inner in ((centres.argmin(), 0, 1), (centres.argmax(), -1, -2)):
        # Cells in one line with the outermost are on its level.
        line = np.unique(centres[np.all([one == one[cell] for one in across], axis=0)])
        if len(line) < 2:
            return None
        ends.append(float(1.5 * line[outer] - 0.5 * line[inner]))
    return ends[0], ends[1]


def _rounding(grid: Field) -> float:
    """What storage can do to a difference of two coordinates, as a share of the largest."""
    digits = 10.0 ** (1 - grid.printed.digits) if grid.printed else 0.0
    return 2 * max(digits, float(np.finfo(np.result_type(grid.dtype, np.float32)).eps))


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
    rounding = _rounding(faces) * np.abs([low, high]).max()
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
