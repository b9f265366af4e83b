"""Candidate minus reference as a NetCDF-4 file, which is HDF5 with named dimensions."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

import h5py
import numpy as np

from sciverify import __version__
from sciverify.comparators.blocks import read_blocks
from sciverify.comparators.check import BLOCK
from sciverify.comparators.examination import Examination, Frames, signed_errors
from sciverify.comparators.ledger import Settled
from sciverify.comparators.places import coordinate_lookup
from sciverify.data.field import Field, Role
from sciverify.data.run import full_name
from sciverify.data.sources import InMemory
from sciverify.data.storage import remove_stale
from sciverify.reports.terminal import printable

VERSION = 1
_MAX_NAME = 200
_CONVENTION = (
    "Each variable is candidate minus reference, or the modulus of that for complex values. NaN: not compared. "
    "Infinity: a NaN, infinity or mask on one side only. Frames that the candidate lacks are left out."
)


class _Axis(NamedTuple):
    """A dimension with its values, or a coordinate along the dimensions with these numbers."""

    name: str
    values: np.ndarray
    along: tuple[int, ...] = ()


def write_differences(path: str | os.PathLike[str], examination: Examination) -> None:
    """Write a variable for each compared field. One frame of one field is in memory at a time."""
    comparison = examination.comparison
    alone = len({series for series, _ in examination.fields}) == 1
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    try:
        open(path, "wb").close()  # says more plainly than HDF5 why a path will not do
        with h5py.File(path, "w", track_order=True) as file:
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


class _Writer:
    """All variables lie in the root group, and share the dimensions and coordinates that are equal."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.shared: dict[tuple, h5py.Dataset] = {}
        self.users: dict[h5py.Dataset, list[tuple[h5py.Reference, int]]] = defaultdict(list)
        self.namesakes: dict[str, int] = {}

    def add(self, name: str, long_name: str, frames: Frames) -> None:
        firsts = [checks[0] for checks in frames.values()]
        fields = [first.check.reference for first in firsts]
        field = fields[0]
        on_grid = all(one.shape == field.shape and not (one.layout and one.layout.max_level) for one in fields)
        on_grid &= field.rows is None or len(fields) == 1
        dimensions, coordinates = _grid_axes(firsts) if on_grid else _cell_axes(firsts)
        scales = [self._shared(axis, ()) for axis in dimensions]
        labels = [self._shared(axis, [scales[n] for n in axis.along]).name[1:] for axis in coordinates]
        # Every cell is written below. Given a fill value of its own, HDF5 would write them all twice.
        variable = self._variable(name, scales, np.float64)
        variable.attrs.update(_FillValue=np.array([np.nan]), long_name=printable(long_name) or name)
        for key, text in (("units", field.units), ("coordinates", " ".join(labels))):
            if text:
                variable.attrs[key] = printable(text)
        start = 0
        for number, (one, checks) in enumerate(zip(fields, frames.values(), strict=True)):
            errors = _errors(checks)
            if on_grid:
                grid = replace(one, source=InMemory(errors), dtype=errors.dtype, fills=(), mask=None).to_numpy()
                variable[number if len(scales) > len(one.shape) else ...] = np.ma.filled(grid, np.nan)
            else:
                variable[start : start + one.size] = errors
                start += one.size

    def link_dimensions(self) -> None:
        """What `attach_scale` does, which would rewrite this list for each variable and fail past 4,000 of them."""
        for scale, users in self.users.items():
            scale.attrs["REFERENCE_LIST"] = np.array(users, [("dataset", h5py.ref_dtype), ("dimension", np.uint32)])

    def _shared(self, axis: _Axis, scales: Sequence[h5py.Dataset]) -> h5py.Dataset:
        values = np.ascontiguousarray(axis.values)
        key = (axis.name, sha256(values.data).digest(), *(scale.name for scale in scales))
        if key not in self.shared:
            if scales:
                dataset = self._variable(axis.name, scales, values.dtype, data=values)
            else:
                # With its order tracked, an attribute may exceed 64 kB.
                dataset = self.file.create_dataset(self._unused(axis.name), data=values, track_order=True)
                dataset.make_scale(dataset.name[1:])
            self.shared[key] = dataset
        return self.shared[key]

    def _variable(self, name: str, scales: Sequence[h5py.Dataset], dtype: object, **options: object) -> h5py.Dataset:
        variable = self.file.create_dataset(self._unused(name), [len(scale) for scale in scales], dtype, **options)
        links = np.empty(len(scales), h5py.vlen_dtype(h5py.ref_dtype))
        for axis, scale in enumerate(scales):
            links[axis] = np.array([scale.ref], h5py.ref_dtype)
            self.users[scale].append((variable.ref, axis))
        if scales:
            variable.attrs["DIMENSION_LIST"] = links
        return variable

    def _unused(self, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted)[:_MAX_NAME] or "_"
        while name in self.file:
            self.namesakes[stem] = self.namesakes.get(stem, 1) + 1
            name = f"{stem}_{self.namesakes[stem]}"
        return name


def _errors(checks: Sequence[Settled]) -> np.ndarray:
    first = checks[0].check
    errors = np.empty(first.reference.size)
    if len(checks) == 1 and all(scan.plain for scan in first.blocks):
        for block in read_blocks(first.candidate, first.reference, range(0, len(errors), BLOCK), BLOCK):
            np.subtract(block.candidate, block.reference, out=errors[block.start : block.start + BLOCK], dtype=float)
        return errors
    errors.fill(np.nan)
    for settled in checks:
        for cells in settled.check.cells(settled.scale):
            signed = signed_errors(cells)
            np.copyto(errors[cells.start : cells.start + len(signed)], signed, where=~np.isnan(signed))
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
            axis = _Axis(name, np.ma.filled(values.to_numpy().astype(np.float64), np.nan), along)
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
