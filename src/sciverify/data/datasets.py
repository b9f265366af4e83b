"""Series as an xarray Dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from sciverify.data.boxes import cropped
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.run import Series
from sciverify.data.sources import WINDOW, InMemory
from sciverify.data.special import Refused, Words
from sciverify.data.threads import in_threads


def to_dataset(all_series: Sequence[Series], lone: bool) -> xr.Dataset:
    """With `lone`, the one frame of a single file gets no axis of its own."""
    parts = [(series.name, _part(series, lone)) for series in all_series]
    # The series with the most axes comes first, and so keeps the plain names.
    parts.sort(key=lambda named: -len(named[1].sizes))
    whole = _Part({}, set(), {}, parts[0][1].labels if len(parts) == 1 else {})
    for name, part in parts:
        names = {key: f"{key}_{name}" for key in _clashes(part, whole)}
        for key, variable in part.variables.items():
            variable.dims = tuple(names.get(axis, axis) for axis in map(str, variable.dims))
            whole.variables.setdefault(names.get(key, key), variable)
        whole.coordinates.update(names.get(key, key) for key in part.coordinates)
        whole.sizes.update({names.get(axis, axis): length for axis, length in part.sizes.items()})
    values = {key: variable for key, variable in whole.variables.items() if key not in whole.coordinates}
    coordinates = {key: variable for key, variable in whole.variables.items() if key in whole.coordinates}
    return xr.Dataset(values, coordinates, dict(whole.labels))


class _Part(NamedTuple):
    """What a dataset is made from. Merging real ones takes time that grows with the square of their number."""

    variables: dict[str, xr.Variable]
    coordinates: set[str]
    sizes: dict[str, int]
    labels: Mapping[str, str]


def _clashes(part: _Part, whole: _Part) -> set[str]:
    """The names of the part's variables and axes that already mean something else."""
    shared = {key for key in part.variables if key in whole.variables}
    names = {
        key for key in shared if not (key in part.coordinates and _same(part.variables[key], whole.variables[key]))
    }
    names |= {axis for axis, length in part.sizes.items() if whole.sizes.get(axis, length) != length}
    # An axis goes with its coordinates, and they with it.
    names |= {str(axis) for key in names & part.coordinates for axis in part.variables[key].dims if axis in whole.sizes}
    names |= {key for key in shared & part.coordinates if not names.isdisjoint(part.variables[key].dims)}
    names |= {axis for axis in part.sizes if axis in whole.variables and axis not in whole.sizes}
    return names | {key for key in part.variables if key in whole.sizes and key not in part.sizes}


def _same(one: xr.Variable, other: xr.Variable) -> bool:
    """`equals` is many times slower than NumPy, and needed only to match NaN with NaN."""
    alike = one.dims == other.dims and one.shape == other.shape
    return alike and (np.array_equal(one.values, other.values) or one.equals(other))


def _part(series: Series, lone: bool) -> _Part:
    for cause in series.errors.values():
        raise ReadError(cause)
    frames = [entry.load() for entry in series.entries.values()]
    stacked = len(frames) > 1 or (not lone and None not in series.entries)
    clocks = [frame.clock for frame in frames]
    timed = all(clock is not None and clock.size == 1 for clock in clocks)
    taken = {axis for frame in frames for field in frame.fields.values() for axis in field.axes}
    leading = "time" if timed and "time" not in taken else "frame"
    variables: dict[str, xr.Variable] = {}
    coordinates: set[str] = set()
    sizes: dict[str, int] = {}
    everything = [_with_coordinates(frame.fields) for frame in frames]
    for name in dict.fromkeys(name for fields in everything for name in fields):
        fields = [own.get(name) for own in everything]
        present = [field for field in fields if field is not None]
        model = max(reversed(present), key=_level)
        if isinstance(model.source, Refused):
            continue
        own_name = name or series.name.rpartition("/")[2].partition(".")[0] or "values"
        fixed = not stacked or (model.role is Role.GRID and _is_fixed(present, model))
        values = _Frames([model] if fixed else fields, stacked=not fixed)
        axes = list(model.axis_names)
        if model.rows is not None and not fixed:
            axes[0] = "row"
        elif model.rows is not None and (clock := clocks[0]) is not None and clock.rows is not None:
            same = np.array_equal(model.rows, clock.rows)
            axes[0] = _history_axis(frames[0].fields, clock) if same else f"{axes[0]}_{len(model.rows)}"
        for number, length in enumerate(values.shape[not fixed :]):
            while sizes.setdefault(axes[number], length) != length:
                axes[number] += f"_{length}"
        variables[own_name] = xr.Variable(
            [leading] * (not fixed) + axes,
            indexing.LazilyIndexedArray(values),
            {} if model.units is None else {"units": model.units},
        )
        if model.role in (Role.TIME, Role.GRID) or variables[own_name].dims == (own_name,):
            coordinates.add(own_name)
    if stacked and "frame" not in variables:
        variables["frame"] = xr.Variable(leading, list(series.entries))
        coordinates.add("frame")
    sizes = {str(axis): length for one in variables.values() for axis, length in zip(one.dims, one.shape, strict=True)}
    return _Part(variables, coordinates, sizes, frames[0].labels if frames else {})


def _with_coordinates(fields: Mapping[str, Field]) -> dict[str, Field]:
    """A frame's fields, and the coordinates that only they know of."""
    known, found = {id(field) for field in fields.values()}, dict(fields)
    for field in fields.values():
        for name, place in field.coordinates().items():
            if id(place) not in known and name not in found:
                found[name] = replace(place, role=Role.GRID)
    return found


def _history_axis(fields: Mapping[str, Field], clock: Field) -> str:
    """The rows of a history are named after its time."""
    return next(name for name, field in fields.items() if field is clock).rpartition("/")[2]


def _level(field: Field) -> int:
    return 0 if field.layout is None else field.layout.max_level


def _is_fixed(fields: Sequence[Field], model: Field) -> bool:
    """Whether one coordinate serves all frames. A refined one does, as all frames are given on its level."""
    return _level(model) > 0 or all(np.array_equal(field.to_numpy(), model.to_numpy()) for field in fields)


class _Frames(BackendArray):
    """One field over its frames. A frame that lacks it, or holds fewer cells, is filled up with NaN."""

    def __init__(self, fields: Sequence[Field | None], stacked: bool) -> None:
        self.fields, self.stacked = fields, stacked
        present = [field for field in fields if field is not None]
        self.level = max(map(_level, present))
        shapes = {field.shape if field.layout is None else field.layout.shape_at(self.level) for field in present}
        if len({len(shape) for shape in shapes}) > 1:
            raise ReadError("a field has different numbers of axes in different frames")
        self.grid = tuple(map(max, zip(*shapes, strict=True)))
        self.shape = (len(fields),) * stacked + self.grid
        self.dtype = np.result_type(*(object if isinstance(field, Words) else field.dtype for field in present))
        uneven = len(shapes) > 1 or len(present) < len(fields)
        if self.dtype.kind in "biu" and (uneven or any(map(_has_gaps, present))):
            self.dtype = np.dtype(np.float64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        if isinstance(key, indexing.BasicIndexer) and all(part == slice(None) for part in key.tuple):
            return self._read(key.tuple)  # the adapter takes longer than reading a small field
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> np.ndarray:
        if not self.stacked:
            return self._part(self.fields[0], key)
        if not isinstance(key[0], slice):
            return self._part(self.fields[key[0]], key[1:])
        kept = (range(length)[part] for length, part in zip(self.shape, key, strict=True) if isinstance(part, slice))
        fields, values = self.fields[key[0]], np.empty([*map(len, kept)], self.dtype)

        def fill(numbers: Sequence[int]) -> None:
            for number in numbers:
                self._fill(values[number, ...], fields[number], key[1:])

        if values.size < 2 * WINDOW:
            fill(range(len(fields)))
        else:
            in_threads(fill, range(len(fields)))
        return values

    def _fill(self, frame: np.ndarray, field: Field | None, key: tuple[int | slice, ...]) -> None:
        if field is not None and self._is_plain(field) and not field.fills and frame.shape == self.grid:
            for start, block in zip(range(0, field.size, WINDOW), field.blocks(), strict=True):
                frame.reshape(-1)[start : start + WINDOW] = block
        else:
            frame[...] = self._part(field, key)

    def _is_plain(self, field: Field) -> bool:
        """Whether its stored values are the whole grid, in order."""
        return field.layout is None and field.mask is None and field.shape == self.grid and not isinstance(field, Words)

    def _part(self, field: Field | None, key: tuple[int | slice, ...]) -> np.ndarray:
        if field is None:
            return np.full(self.grid, np.nan, self.dtype)[(*key, ...)]
        if self._is_plain(field) and key and not isinstance(key[0], slice):  # one row of a long history
            size = (1, *field.shape[1:])
            source = cropped(field.source, field.shape, [key[0] % field.shape[0]] + [0] * (len(size) - 1), size)
            return self._filled(replace(field, shape=size, source=source))[(0, *key[1:], ...)]
        values = self._filled(field)
        if field.layout is not None and self.level > field.layout.max_level:
            for axis in np.flatnonzero(field.layout.refined):
                values = values.repeat(1 << self.level - field.layout.max_level, axis)
        if values.shape != self.grid:
            padding = [(0, whole - own) for whole, own in zip(self.grid, values.shape, strict=True)]
            values = np.pad(values, padding, constant_values=np.nan)
        return values[(*key, ...)]

    def _filled(self, field: Field) -> np.ndarray:
        # An array in memory belongs to the run, so the dataset gets a copy.
        values = field.to_numpy().astype(self.dtype, copy=isinstance(field.source, InMemory))
        return values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else values


def _has_gaps(field: Field) -> bool:
    if field.mask is not None or (field.layout is not None and not field.layout.complete):
        return True
    return bool(field.fills) and any(field.no_data(block).any() for block in field.blocks())
