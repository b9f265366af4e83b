"""Candidate minus reference as a NetCDF-4 file, which is HDF5 with named dimensions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5r, h5s, h5t

from sciverify import __version__
from sciverify.comparators.examination import Examination, Frames, signed_errors
from sciverify.comparators.ledger import Settled
from sciverify.comparators.places import coordinate_lookup
from sciverify.data.field import Field, Role
from sciverify.data.run import full_name
from sciverify.data.storage import remove_stale
from sciverify.reports.terminal import printable

VERSION = 1
_MAX_NAME = 200
_CONVENTION = (
    "Each variable is candidate minus reference, or the modulus of that for complex values. NaN: not compared. "
    "Infinity: a NaN, infinity or mask on one side only. Frames that the candidate lacks are left out."
)


class _Attribute:
    """A type of attribute, which is described to HDF5 once."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, self._stored, self._held = dtype, h5t.py_create(dtype, logical=True), h5t.py_create(dtype)

    def attach(self, dataset: h5d.DatasetID, name: str, value: object) -> None:
        values = np.asarray(value, self.dtype)
        h5a.create(dataset, name.encode(), self._stored, h5s.create_simple(values.shape)).write(values, self._held)


_NUMBERS, _TEXT = _Attribute(np.dtype(np.float64)), _Attribute(h5py.string_dtype())
_LINKS = _Attribute(h5py.vlen_dtype(h5py.ref_dtype))
_USERS = _Attribute(np.dtype([("dataset", h5py.ref_dtype), ("dimension", np.uint32)]))


class _Axis(NamedTuple):
    """A dimension with its values, or a coordinate along the dimensions with these numbers."""

    name: str
    values: np.ndarray
    along: tuple[int, ...] = ()


class _Shared(NamedTuple):
    """An axis in the file. `users` are the variables, each with the number of its axis, that have this dimension."""

    name: str
    length: int
    dataset: h5d.DatasetID
    link: np.ndarray
    users: list[tuple[h5py.Reference, int]]


def write_differences(path: str | os.PathLike[str], examination: Examination) -> None:
    """Write a variable for each compared field. One frame of one field is in memory at a time."""
    comparison = examination.comparison
    alone = len({series for series, _ in examination.fields}) == 1
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    try:
        with _create(path) as file:
            file.attrs.update(
                source=f"sciverify {__version__}",
                version=VERSION,
                outcome=str(comparison.outcome),
                cause=printable(comparison.cause) or "none",
                comment=_CONVENTION,
            )
            writer = _Writer(file)
            for (series, name), frames in examination.fields.items():
                short = (alone and name) or full_name(series, name) or "values"
                role = next(iter(frames.values()))[0].check.reference.role
                # The plain name of a time or a grid belongs to the coordinate.
                writer.add(short if role is Role.VALUE else f"{short}_difference", full_name(series, name), frames)
            writer.link_dimensions()
    except BaseException:
        remove_stale(path)
        raise


def _create(path: str | os.PathLike[str]) -> h5py.File:
    try:
        return h5py.File(path, "w", track_order=True)
    except OSError:
        open(path, "wb").close()  # says more plainly than HDF5 why a path will not do
        raise


class _Writer:
    """All variables lie in the root group, and share the dimensions and coordinates that are equal.

    It calls h5py's low-level interface, since the usual one costs several times as much as writing a small field.
    """

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.shared: dict[tuple, _Shared] = {}
        self.grids: dict[tuple, tuple[list[_Shared], str]] = {}
        self.namesakes: dict[str, int] = {}
        self.properties = h5p.create(h5p.DATASET_CREATE)
        self.properties.set_obj_track_times(False)

    def add(self, name: str, long_name: str, frames: Frames) -> None:
        firsts = [checks[0] for checks in frames.values()]
        fields = [first.check.reference for first in firsts]
        field = fields[0]
        on_grid = all(one.shape == field.shape and not (one.layout and one.layout.max_level) for one in fields)
        on_grid &= field.rows is None or len(fields) == 1
        scales, labels = self._axes(firsts, on_grid)
        # Every cell is written below. Given a fill value of its own, HDF5 would write them all twice.
        variable = self._variable(self._unused(name), scales, np.dtype(np.float64))
        _NUMBERS.attach(variable, "_FillValue", [np.nan])
        for key, text in (("long_name", long_name or name), ("units", field.units), ("coordinates", labels)):
            if text:
                _TEXT.attach(variable, key, printable(text))
        start = 0
        for one, checks in zip(fields, frames.values(), strict=True):
            errors = reduce(np.fmax, map(_errors, checks))  # each is NaN in the cells of the others
            errors = one.on_grid(errors, np.nan) if on_grid else errors
            start += _write(variable, start, errors[None] if errors.ndim < len(scales) else errors)

    def link_dimensions(self) -> None:
        """What `attach_scale` does, which would rewrite this list for each variable and fail past 4,000 of them."""
        for scale in self.shared.values():
            if scale.users:
                _USERS.attach(scale.dataset, "REFERENCE_LIST", scale.users)

    def _axes(self, frames: Sequence[Settled], on_grid: bool) -> tuple[list[_Shared], str]:
        """A field's dimensions, and the names of its coordinates. Most fields of a series have the same."""
        grid = tuple(
            (frame.series, frame.key, one.shape, one.axes, id(one.layout), id(one.rows), id(one.coordinates))
            for frame in frames
            for one in [frame.check.reference]
        )
        if grid not in self.grids:
            dimensions, coordinates = _grid_axes(frames) if on_grid else _cell_axes(frames)
            scales = [self._shared(axis, ()) for axis in dimensions]
            labels = [self._shared(axis, [scales[n] for n in axis.along]).name for axis in coordinates]
            self.grids[grid] = scales, " ".join(labels)
        return self.grids[grid]

    def _shared(self, axis: _Axis, scales: Sequence[_Shared]) -> _Shared:
        values = np.ascontiguousarray(axis.values)
        key = (axis.name, hash(values.tobytes()), *(scale.name for scale in scales))
        if key not in self.shared:
            name = self._unused(axis.name)
            if scales:
                _write(dataset := self._variable(name, scales, values.dtype), 0, values)
            else:
                # With its order tracked, an attribute may exceed 64 kB.
                dataset = self.file.create_dataset(name, data=values, track_order=True).id
                h5py.h5ds.set_scale(dataset, name.encode())
            link = np.array([h5r.create(dataset, b".", h5r.OBJECT)], h5py.ref_dtype)
            self.shared[key] = _Shared(name, len(values), dataset, link, [])
        return self.shared[key]

    def _variable(self, name: str, scales: Sequence[_Shared], dtype: np.dtype) -> h5d.DatasetID:
        space = h5s.create_simple(tuple(scale.length for scale in scales))
        variable = h5d.create(self.file.id, name.encode(), h5t.py_create(dtype, logical=True), space, self.properties)
        links, reference = np.empty(len(scales), _LINKS.dtype), h5r.create(variable, b".", h5r.OBJECT)
        for axis, scale in enumerate(scales):
            links[axis] = scale.link
            scale.users.append((reference, axis))
        if scales:
            _LINKS.attach(variable, "DIMENSION_LIST", links)
        return variable

    def _unused(self, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted)[:_MAX_NAME] or "_"
        while name in self.namesakes:
            self.namesakes[stem] += 1
            name = f"{stem}_{self.namesakes[stem]}"
        self.namesakes[name] = 1
        return name


def _write(dataset: h5d.DatasetID, start: int, values: np.ndarray) -> int:
    """Put the values at this place on the first axis, and say how much of that axis they take."""
    place = dataset.get_space()
    if values.ndim:
        place.select_hyperslab((start,) + (0,) * (values.ndim - 1), values.shape)
    dataset.write(h5s.create_simple(values.shape), place, values)
    return len(values) if values.ndim else 0


def _errors(settled: Settled) -> np.ndarray:
    errors = np.empty(settled.check.reference.size)
    for cells in settled.check.cells(settled.scale):
        signed_errors(cells, errors[cells.start : cells.start + len(cells.reference)])
    return errors


def _grid_axes(frames: Sequence[Settled]) -> tuple[list[_Axis], list[_Axis]]:
    """The frames, if they have keys, and the field's own axes. Coordinates are those of the first frame."""
    field = frames[0].check.reference
    dimensions = [_Axis(name, np.arange(length)) for name, length in zip(field.axis_names, field.shape, strict=True)]
    if field.rows is not None:
        dimensions[0] = _Axis("frame", field.rows)
    elif len(frames) > 1 or frames[0].key is not None:
        dimensions.insert(0, _Axis("frame", _keys(frames)))
    times = np.concatenate([frame.times for frame in frames])
    added = len(dimensions) - len(field.shape)
    timed = (added or field.rows is not None) and np.isfinite(times).any()
    coordinates = [_Axis("time", times, (0,))] if timed else []
    for name, values in field.coordinates().items():
        along = tuple(added + field.axis_names.index(axis) for axis in values.axes)
        if along and not any(axis.name == name for axis in coordinates):
            places = values.to_numpy().astype(np.float64)
            axis = _Axis(name, places.filled(np.nan) if hasattr(places, "filled") else places, along)
            if (name,) == values.axes and dimensions[along[0]].name == name:
                dimensions[along[0]] = axis
            else:
                coordinates.append(axis)
    return dimensions, coordinates


def _cell_axes(frames: Sequence[Settled]) -> tuple[list[_Axis], list[_Axis]]:
    """A refined or changing grid is a list of the cells of all frames, each on its own level."""
    columns: dict[str, list[np.ndarray]] = {}
    for frame, key in zip(frames, _keys(frames), strict=True):
        for name, values in _cell_columns(frame.check.reference, key, frame.times):
            columns.setdefault(name, []).append(values)
    count = sum(frame.check.reference.size for frame in frames)
    whole = {name: parts for name, parts in columns.items() if len(parts) == len(frames)}
    coordinates = [_Axis(f"cell_{name}", np.concatenate(parts), (0,)) for name, parts in whole.items()]
    return [_Axis("cell", np.arange(count))], coordinates


def _cell_columns(field: Field, key: int, times: np.ndarray) -> Iterable[tuple[str, np.ndarray]]:
    levels, indices = field.locate(np.arange(field.size))
    columns = {
        "frame": np.full(field.size, key) if field.rows is None else field.rows[indices[:, 0]],
        "time": np.full(field.size, times[0]) if field.rows is None else times[indices[:, 0]],
        "level": levels.astype(np.int8),
        **dict(zip(field.axis_names, indices.T, strict=True)),
    }
    for name, values in field.coordinates().items():
        columns[name] = coordinate_lookup(field, values)(levels, indices)
    return columns.items()


def _keys(frames: Sequence[Settled]) -> np.ndarray:
    return np.array([frame.key or 0 for frame in frames])
