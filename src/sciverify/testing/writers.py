"""Writing arrays as Athena++ and MITgcm do, cut up in any way. Shapes and blocks are slowest axis first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

Fields = Mapping[str, np.ndarray]
Leaf = tuple[int, tuple[int, int, int]]
"""A mesh block's level, and its location as (k, j, i)."""


def boxes(shape: Sequence[int], block: Sequence[int] | None) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each block's location and cells, in C order."""
    block = block or shape
    for location in itertools.product(*(range(-(-length // size)) for length, size in zip(shape, block, strict=True))):
        yield (
            location,
            tuple(
                slice(n * size, min((n + 1) * size, length))
                for n, size, length in zip(location, block, shape, strict=True)
            ),
        )


def _faces(cells: int, first: int, count: int, ghosts: int = 0) -> np.ndarray:
    """Faces on the unit interval."""
    ghosts *= cells > 1
    return np.arange(first - ghosts, first + count + ghosts + 1) / cells


def _with_ghosts(values: np.ndarray, ghosts: int) -> np.ndarray:
    """Ghost cells get a value that no test would mistake for data."""
    return (
        np.pad(values, [(ghosts * (length > 1),) * 2 for length in values.shape], constant_values=-77)
        if ghosts
        else values
    )


def write_athdf(
    path: Path,
    fields: Fields,
    block: Sequence[int] | None = None,
    *,
    time: float = 0.0,
    ghosts: int = 0,
    leaves: Sequence[Leaf] | None = None,
    compression: str | None = None,
) -> None:
    """One frame of 3-D fields. With `leaves` the fields are on the finest level, and coarse blocks sample them."""
    import h5py

    first = next(iter(fields.values()))
    block = tuple(block or first.shape)
    leaves = leaves or [(0, location) for location, _ in boxes(first.shape, block)]  # type: ignore[misc]
    finest = max(level for level, _ in leaves)
    root = [length >> finest if length > 1 else 1 for length in first.shape]
    stored = _with_ghosts(np.empty(block), ghosts).shape
    with h5py.File(path, "w") as file:
        file.attrs.update(
            Time=first.dtype.type(time) if first.dtype.kind == "f" else time,
            NumCycles=0,
            Coordinates=np.bytes_("cartesian"),
            RootGridSize=root[::-1],
            MeshBlockSize=stored[::-1],
            NumMeshBlocks=len(leaves),
            MaxLevel=finest,
            DatasetNames=np.array(["prim"], "S"),
            NumVariables=[len(fields)],
            VariableNames=np.array(list(fields), "S"),
        )
        file["Levels"] = np.array([level for level, _ in leaves], ">i4")
        file["LogicalLocations"] = np.array([location[::-1] for _, location in leaves], ">i8")
        for axis, (cells, size) in enumerate(zip(root, block, strict=True)):
            faces = np.array(
                [
                    _faces(cells << level * (cells > 1), location[axis] * size, size, ghosts)
                    for level, location in leaves
                ]
            )
            file.attrs[f"RootGridX{3 - axis}"] = [0.0, 1.0, 1.0]
            file[f"x{3 - axis}f"], file[f"x{3 - axis}v"] = faces, (faces[:, 1:] + faces[:, :-1]) / 2
        data = file.create_dataset("prim", (len(fields), len(leaves), *stored), first.dtype, compression=compression)
        for number, values in enumerate(fields.values()):
            data[number] = [
                _with_ghosts(_leaf(values, block, finest - level, location), ghosts) for level, location in leaves
            ]


def _leaf(values: np.ndarray, block: Sequence[int], coarsening: int, location: Sequence[int]) -> np.ndarray:
    step = 1 << coarsening
    return values[
        tuple(slice(n * size * step, (n + 1) * size * step, step) for n, size in zip(location, block, strict=True))
    ]


def _title(time: float) -> str:
    return f"# Athena++ data at time={time:e}  cycle=0  variables=prim \n"


def write_tab(
    folder: Path,
    fields: Fields,
    block: Sequence[int] | None = None,
    *,
    name: str = "run.block{}.out1.00000.tab",
    time: float = 0.0,
    ghosts: int = 0,
    number_format: str = "%24.16e",
) -> None:
    """One frame of fields with one to three axes, as a file for each block."""
    shape = next(iter(fields.values())).shape
    for number, (_, box) in enumerate(boxes(shape, block)):
        faces = [
            _faces(cells, part.start, part.stop - part.start, ghosts) for cells, part in zip(shape, box, strict=True)
        ]
        centres = np.meshgrid(*((edges[1:] + edges[:-1]) / 2 for edges in faces), indexing="ij")
        indices = np.indices(centres[0].shape) + (0 if ghosts else 2)
        columns = [column for pair in zip(indices[::-1], centres[::-1], strict=True) for column in pair]
        columns += [_with_ghosts(values[box], ghosts) for values in fields.values()]
        names = [*["i x1v", "j x2v", "k x3v"][: len(shape)], *fields]
        np.savetxt(
            folder / name.format(number),
            np.column_stack([column.ravel() for column in columns]),
            ["%04d", number_format] * len(shape) + [number_format] * len(fields),
            header=f"{_title(time)}# {'  '.join(names)}",
            comments="",
        )


def write_vtk(
    folder: Path,
    fields: Fields,
    block: Sequence[int] | None = None,
    *,
    name: str = "run.block{}.out1.00000.vtk",
    time: float = 0.0,
    ghosts: int = 0,
    leaves: Sequence[Leaf] | None = None,
) -> None:
    """One frame of 3-D fields, as a file for each block. A field with a fourth axis of length 3 is a vector."""
    shape = next(iter(fields.values())).shape[:3]
    block = tuple(block or shape)
    leaves = leaves or [(0, location) for location, _ in boxes(shape, block)]  # type: ignore[misc]
    finest = max(level for level, _ in leaves)
    for number, (level, location) in enumerate(leaves):
        faces = [
            _faces(cells >> finest - level, n * size, size, ghosts) if cells > 1 else np.array([0.5])
            for cells, n, size in zip(shape, location, block, strict=True)
        ][::-1]
        text = f"# vtk DataFile Version 2.0\n{_title(time)}BINARY\nDATASET RECTILINEAR_GRID\nDIMENSIONS"
        parts = [f"{text} {' '.join(str(len(edges)) for edges in faces)}".encode()]
        for letter, edges in zip("XYZ", faces, strict=True):
            parts += [f"\n{letter}_COORDINATES {len(edges)} float\n".encode(), edges.astype(">f4").tobytes()]
        parts.append(f"\nCELL_DATA {np.prod([max(len(edges) - 1, 1) for edges in faces])}".encode())
        for variable, values in fields.items():
            heading = (
                f"VECTORS {variable} float" if values.ndim == 4 else f"SCALARS {variable} float\nLOOKUP_TABLE default"
            )
            components = np.moveaxis(values.reshape(*shape, -1), -1, 0)
            cells = np.stack(
                [_with_ghosts(_leaf(one, block, finest - level, location), ghosts) for one in components], -1
            )
            parts += [f"\n{heading}\n".encode(), cells.astype(">f4").tobytes()]
        (folder / name.format(number)).write_bytes(b"".join(parts))


def write_hst(path: Path, columns: Mapping[str, Sequence[float]], number_format: str = "%24.16e") -> None:
    """A history. The first column is the time."""
    names = " ".join(f"[{number}]={name}" for number, name in enumerate(columns, 1))
    np.savetxt(path, np.column_stack(list(columns.values())), number_format, header=f"Athena++ history data\n{names}")


def write_mds(
    stem: Path,
    records: np.ndarray | Fields,
    tile: Sequence[int] | None = None,
    *,
    dtype: str = "float64",
    extra: str = "",
) -> None:
    """An array, or named arrays of one shape, as `<stem>.data` and `.meta` or as such a pair for each (y, x) tile."""
    arrays = list(records.values()) if isinstance(records, Mapping) else [records]
    shape = arrays[0].shape
    names = "".join(f" '{name:8}'" for name in records) if isinstance(records, Mapping) else ""
    for location, box in boxes(shape, tile and (*shape[:-2], *tile)):
        name = f"{stem}.{location[-1] + 1:03}.{location[-2] + 1:03}" if tile else str(stem)
        triples = ",\n".join(
            f" {length:5}, {part.start + 1:4}, {part.stop:4}"
            for length, part in zip(shape[::-1], box[::-1], strict=True)
        )
        Path(f"{name}.meta").write_text(
            f" nDims = [ {len(shape)} ];\n dimList = [\n{triples}\n ];\n dataprec = [ '{dtype}' ];\n"
            f"{extra} nrecords = [ {len(arrays)} ];\n"
            + (f" nFlds = [ {len(arrays)} ];\n fldList = {{\n{names}\n }};\n" if names else "")
        )
        with open(f"{name}.data", "wb") as stream:
            for values in arrays:
                values[box].astype(np.dtype(dtype).newbyteorder(">")).tofile(stream)


def write_mnc(
    stem: Path,
    fields: Fields,
    iterations: Sequence[int],
    tile: Sequence[int] | None = None,
    *,
    format: str = "NETCDF3_CLASSIC",
) -> None:
    """Fields of [frame, Y, X] as `<stem>.tNNN.nc`. One that is a cell longer than the first field is staggered."""
    import netCDF4

    shape = next(iter(fields.values())).shape[1:]
    tile = tile or shape
    for number, (_, box) in enumerate(boxes(shape, tile), 1):
        with netCDF4.Dataset(f"{stem}.t{number:03}.nc", "w", format=format) as file:  # type: ignore[arg-type]
            tiling = {
                "sNy": tile[0],
                "sNx": tile[1],
                "nSx": shape[1] // tile[1],
                "nPx": 1,
                "Ny": shape[0],
                "Nx": shape[1],
            }
            file.setncatts({name: np.int32(value) for name, value in {"tile_number": number, **tiling}.items()})
            file.createDimension("T")
            file.createVariable("T", "f8", ("T",))[:] = np.array(iterations) * 60.0
            file.createVariable("iter", "i4", ("T",))[:] = iterations
            for name, values in fields.items():
                extras = [length - cells for length, cells in zip(values.shape[1:], shape, strict=True)]
                axes = [axis + "p1" * extra for axis, extra in zip("YX", extras, strict=True)]
                rows, columns = (slice(part.start, part.stop + extra) for part, extra in zip(box, extras, strict=True))
                for axis, part in zip(axes, (rows, columns), strict=True):
                    if axis not in file.dimensions:
                        file.createDimension(axis, part.stop - part.start)
                        file.createVariable(axis, "f8", (axis,))[:] = np.arange(part.start, part.stop) * 10.0
                file.createVariable(name, values.dtype, ("T", *axes))[:] = values[:, rows, columns]
