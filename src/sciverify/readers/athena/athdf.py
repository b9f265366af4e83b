"""Athena++'s HDF5 frames."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import h5py
import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import Source
from sciverify.readers.athena.mesh import AXES, Mesh
from sciverify.readers.athena.names import check_distinct, frame_series, vector_group
from sciverify.readers.files import File
from sciverify.readers.hdf5 import (
    attribute,
    chunk_bytes,
    claim_chunks,
    dataset_sources,
    open_headers,
    own_dataset,
)
from sciverify.readers.hdf5_chunks import read_whole
from sciverify.readers.text import decoded

_MAX_COORDINATES = 1 << 26


class Athdf(NamedTuple):
    """One file. Each variable is stored as [block, k, j, i], ghost zones included."""

    time: np.ndarray
    cycle: int
    coordinate_system: str | None
    mesh: Mesh
    variables: dict[str, tuple[np.dtype, Source]]


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return frame_series(files, "athdf", _load)


def parse(path: str) -> Athdf:
    with open_headers(path) as file:
        root = file["/"]  # a file opens this anew for each attribute
        names, dataset_names = (_names(path, root, kind) for kind in ("VariableNames", "DatasetNames"))
        datasets = [own_dataset(root, name) for name in dataset_names]
        shapes = [dataset.shape for dataset in datasets]
        if not shapes or any(len(shape) != 5 or shape[1:] != shapes[0][1:] for shape in shapes):
            raise ValueError(f"the datasets must all be [variable, block, k, j, i], but have the shapes {shapes}")
        counts = _attribute(path, root, "NumVariables").tolist()
        if counts != [shape[0] for shape in shapes] or sum(counts) != len(names):
            raise ValueError(f"{len(names)} variables are named and {counts} declared, but the shapes are {shapes}")
        check_distinct(names)
        mesh = _mesh(path, root, shapes[0][1], shapes[0][2:])
        for dataset in datasets:
            # Only a mesh that is the reference's is read, so it justifies a chunk even where both are compressed.
            if chunk_bytes(dataset) > limits.GROWTH * mesh.layout.size * dataset.dtype.itemsize:
                claim_chunks(path, dataset)
        stored = [
            (dataset.dtype, source) for dataset in datasets for source in dataset_sources(path, dataset, split=True)
        ]
        system = attribute(path, root, "Coordinates") if "Coordinates" in root.attrs else None
        time, cycle = (_attribute(path, root, name).reshape(()) for name in ("Time", "NumCycles"))
        variables = dict(zip(names, stored, strict=True))
        return Athdf(time, int(cycle), system and _text(system), mesh, variables)


def _mesh(path: str, root: h5py.Group, blocks: int, block_shape: tuple[int, ...]) -> Mesh:
    if not 0 < blocks <= limits.MAX_BOXES or blocks * sum(block_shape) > _MAX_COORDINATES or not math.prod(block_shape):
        raise ValueError(f"{blocks} mesh blocks of {block_shape} cells are more than is supported, or none")
    claim(path, blocks * (128 + 4 * sum(block_shape)), f"{blocks} mesh blocks of {block_shape} cells")
    levels = _array(path, root, "Levels", (blocks,)).astype(np.int64)
    locations = _array(path, root, "LogicalLocations", (blocks, 3)).astype(np.int64)[:, ::-1]
    if "RootGridSize" not in root.attrs:
        return Mesh(block_shape, levels, locations)
    centres, faces, lower_edges = [], [], []
    for number, cells in zip((3, 2, 1), block_shape, strict=True):
        centres.append(_array(path, root, f"x{number}v", (blocks, cells)))
        faces.append(_array(path, root, f"x{number}f", (blocks, cells + 1)))
        lower_edges.append(float(_attribute(path, root, f"RootGridX{number}")[0]))
    return Mesh(
        block_shape,
        levels,
        locations,
        _attribute(path, root, "RootGridSize").tolist()[::-1],
        lower_edges,
        centres,
        faces,
    )


def _load(files: list[File], series: str) -> Frame:
    if len(files) > 1:
        raise ValueError("two files hold the same frame")
    stored = parse(files[0].path)
    mesh = stored.mesh
    grid = mesh.grid_fields()
    centres = {
        name: field
        for name, field in sorted(grid.items())
        if name.endswith("v") and mesh.root[AXES.index(field.axes[0])] > 1
    }
    fields = {"time": Field.of(stored.time, role=Role.TIME), "cycle": Field.of(stored.cycle, role=Role.INFO)}
    check_distinct([*fields, *grid, *stored.variables])
    for name, (dtype, source) in stored.variables.items():
        cells, group = mesh.active_cells(source, dtype), vector_group(series, name)
        fields[name] = Field(mesh.layout.shape, dtype, cells, AXES, mesh.layout, group=group, coordinates=centres.copy)
    return Frame(fields | grid, {"the coordinate system": stored.coordinate_system} if stored.coordinate_system else {})


def _attribute(path: str, root: h5py.Group, name: str) -> np.ndarray:
    try:
        return np.atleast_1d(attribute(path, root, name))
    except KeyError as error:
        raise ValueError(f"the attribute {name!r} is missing, so this is not an Athena++ file") from error


def _array(path: str, root: h5py.Group, name: str, shape: tuple[int, ...]) -> np.ndarray:
    dataset = own_dataset(root, name)
    if dataset.shape != shape:
        raise ValueError(f"{name} has the shape {dataset.shape}, but the data need {shape}")
    if dataset.chunks is None:
        return read_whole(dataset)
    claim_chunks(path, dataset)
    return Field(shape, dataset.dtype, dataset_sources(path, dataset)[0]).to_numpy()


def _names(path: str, root: h5py.Group, kind: str) -> list[str]:
    names = _attribute(path, root, kind)
    claim(path, 512 * len(names), f"{len(names)} {kind}")
    return [_text(name) for name in names]


def _text(value: Any) -> str:
    return decoded(value) if isinstance(value, bytes) else str(value)
