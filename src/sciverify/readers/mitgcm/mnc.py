"""MITgcm's mnc output: a NetCDF file for each tile and leg, with many frames in each."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sciverify.data.access import claim
from sciverify.data.boxes import cropped
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.layout import shared_layout
from sciverify.data.run import Entry, Frame, Key, Run, Series, explain
from sciverify.data.sources import joined
from sciverify.readers.files import File
from sciverify.readers.mitgcm.legs import join_legs
from sciverify.readers.mitgcm.quantities import statistics_fields, vector_group
from sciverify.readers.netcdf_classic import Header, Variable, parse_header

_NAME = re.compile(r"(?P<base>.+?)(?:\.(?P<start>\d{10}))?(?:\.t\d{3,})?\.nc", re.IGNORECASE)
_NUMBERED_FOLDER = re.compile(r"(.*/)?([^/]*)\d{4}/")
_ALONG = {"Y": 1, "Yp1": 1, "X": 2, "Xp1": 2}


class Tile(NamedTuple):
    """`origin` is (face, y, x). `domain` is (faces, Ny, Nx), or None under pkg/exch2, which does not record it."""

    file: File
    header: Header
    start: int | None
    origin: tuple[int, int, int]
    size: tuple[int, int, int]
    domain: tuple[int, int, int] | None
    iterations: list[int]


Slot = tuple[Tile, int]
"""A tile's file and a record in it."""


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    groups: dict[str, list[tuple[File, int | None]]] = defaultdict(list)
    folders = _run_folders(files)
    for file in files:
        name = _NAME.fullmatch(file.basename)
        start = int(name["start"]) if name and name["start"] else None
        groups[folders[file.folder] + (name["base"] if name else file.basename)].append((file, start))
    for series_name, members in groups.items():
        series, tiles = Series(series_name, "mnc", {}), []
        if reference is not None and not reference.lone and series_name not in reference.series:
            continue
        for file, start in members:
            try:
                tiles.append(_open_tile(file, start))
            except (ValueError, OSError, TypeError, OverflowError, ReadError) as error:
                series.errors[file.name] = f"{file.name}: {explain(error)}"
        frames = _frames(tiles)
        used = {tile.file.name for slots in frames.values() for tile, _ in slots}
        if tiles and None not in frames and frames and not _ALONG.keys() & tiles[0].header.dimensions.keys():
            series.entries[None] = Entry(tuple(sorted(used)), partial(_load_statistics, frames))
        else:
            for key, slots in frames.items():
                series.entries[key] = Entry(
                    tuple(tile.file.name for tile, _ in slots), partial(_load, series_name, slots)
                )
        series.superseded = [tile.file.name for tile in tiles if tile.file.name not in used]
        yield series


def _run_folders(files: list[File]) -> dict[str, str]:
    """For each folder, the one whose output it holds. Each process and leg can write into a numbered one of its own.

    `mnc_outdir_str` can give those any name. They then differ from separate runs in that no two hold the same tile.
    """
    tiles: dict[str, set[str]] = defaultdict(set)
    for file in files:
        tiles[file.folder].update(file.basename.split(".")[-2:-1])
    siblings = defaultdict(list)
    for folder in tiles:
        if numbered := _NUMBERED_FOLDER.fullmatch(folder):
            siblings[numbered[1] or "", numbered[2]].append(folder)
    owners = {folder: folder for folder in tiles}
    for (parent, stem), group in siblings.items():
        held = [tile for folder in group for tile in tiles[folder]]
        if stem.startswith("mnc") or (len(group) > 1 and len(set(held)) == len(held)):
            owners |= dict.fromkeys(group, parent)
    return owners


def _open_tile(file: File, start: int | None) -> Tile:
    header = parse_header(file.path)

    def number(name: str) -> int:
        if name not in header.attributes:
            raise ValueError(f"the attribute {name} is missing, so this is not an mnc file")
        return int(header.attributes[name])

    size = (1, number("sNy"), number("sNx"))
    if "exch2_myFace" in header.attributes:
        origin, domain = (number("exch2_myFace") - 1, number("exch2_tBasey"), number("exch2_tBasex")), None
    else:
        row, column = divmod(number("tile_number") - 1, max(number("nSx") * number("nPx"), 1))
        origin, domain = (0, row * size[1], column * size[2]), (1, number("Ny"), number("Nx"))
    counter = next(
        (variable for name, variable in header.variables.items() if name == "iter" or name.endswith("_tsnumber")), None
    )
    frames = header.dimensions.get("T", 0) if counter is None else math.prod(counter.shape)
    claim(file.path, 64 * frames, f"{frames} frames")
    with np.errstate(invalid="ignore"):
        iterations = list(range(frames)) if counter is None else _values(counter).astype(np.int64).ravel().tolist()
    if "T" in header.dimensions and (not iterations or len(iterations) != header.dimensions["T"]):
        raise ValueError("the file holds no frames")
    return Tile(file, header, start if counter is not None else None, origin, size, domain, iterations)


def _values(variable: Variable) -> np.ndarray:
    claim(variable.path, math.prod(variable.shape), f"a variable of {variable.shape} values", id(variable))
    return Field(variable.shape, variable.dtype, variable.source()).to_numpy()


def _frames(tiles: list[Tile]) -> dict[Key, list[Slot]]:
    """Each frame's tiles. A leg is the files that begin at one iteration with one tiling, each tile once."""
    legs: list[dict[tuple[int, int, int], Tile]] = []
    latest: dict[tuple, dict[tuple[int, int, int], Tile]] = {}
    for tile in tiles:
        leg = latest.get((tile.start, tile.size))
        if leg is None or tile.origin in leg:
            legs.append(leg := {})
            latest[tile.start, tile.size] = leg
        leg[tile.origin] = tile
    timed = []
    for leg in legs:
        frames: dict[int, list[Slot]] = defaultdict(list)
        for tile in leg.values():
            for iteration, record in {iteration: record for record, iteration in enumerate(tile.iterations)}.items():
                frames[iteration].append((tile, record))
        if frames:
            timed.append((min(frames) if (start := next(iter(leg.values())).start) is None else start, frames))
    if timed or not legs:
        return dict[Key, list[Slot]](join_legs(timed).items())
    return {None: [(tile, 0) for tile in legs[-1].values()]}


def _load_statistics(frames: dict[Key, list[Slot]]) -> Frame:
    """Monitor and statistics files, which only the first tile writes."""
    slots = [tiles[0] for tiles in frames.values()]
    tiles = {tile.file.name: tile for tile, _ in slots}
    iterations, columns, fixed = np.array(list(frames)), {}, {}
    for name, variable in slots[0][0].header.variables.items():
        if variable.dtype.kind == "S":
            continue
        if variable.record_stride:
            values = {file: _values(tile.header.variables[name]) for file, tile in tiles.items()}
            columns["time" if name == "T" else name] = (
                iterations,
                np.array([values[tile.file.name][record] for tile, record in slots]),
            )
        else:
            fixed[name] = np.broadcast_to(_values(variable), (1, *variable.shape))
    grid = {name: Field.of(values, rows=iterations[:1], role=Role.GRID) for name, values in fixed.items()}
    return Frame(statistics_fields(columns) | grid)


def _load(series: str, slots: list[Slot]) -> Frame:
    first = slots[0][0]
    domain = first.domain or tuple(max(tile.origin[n] + tile.size[n] for tile, _ in slots) for n in range(3))
    # Only pkg/exch2 can leave tiles out, but a file that was asked for by itself may be one tile of many.
    if first.domain and not first.file.named and len(slots) * math.prod(first.size) < math.prod(domain):
        raise ValueError(f"a tile is missing: {len(slots)} of {first.size[1:]} cells do not fill {domain[1:]}")
    fields = {}
    for name, variable in first.header.variables.items():
        if variable.dtype.kind == "S":
            continue
        field = fields["time" if name == "T" else name] = _assemble(name, slots, domain)
        field.units = variable.attributes.get("units")
        field.fills = tuple(
            fill
            for key in ("missing_value", "_FillValue")
            for fill in np.ravel(variable.attributes.get(key, [])).astype(variable.dtype)
        )
        field.group = vector_group(series, name)
        field.role = (
            Role.TIME
            if name == "T"
            else Role.INFO
            if name == "iter"
            else Role.GRID
            if variable.dimensions == (name,)
            else Role.VALUE
        )
    for field in fields.values():
        field.coordinates = {
            axis: fields[axis] for axis in field.axes if axis in fields and fields[axis].role is Role.GRID
        }.copy
    return Frame(fields)


def _assemble(name: str, slots: list[Slot], domain: tuple[int, ...]) -> Field:
    """One variable over all tiles. Neighbours share a staggered edge, which counts for the tile that begins there."""
    first = slots[0][0]
    model = first.header.variables[name]
    axes, stored = model.dimensions[bool(model.record_stride) :], model.shape[bool(model.record_stride) :]
    along = [_ALONG.get(axis) for axis in axes]
    has_faces = first.domain is None and any(along)
    boxes = {}
    for tile, record in slots:
        variable = tile.header.variables.get(name)
        if (
            variable is None
            or (variable.dimensions, variable.dtype) != (model.dimensions, model.dtype)
            or variable.shape[len(model.shape) - len(stored) :] != stored
            or tile.domain != first.domain
        ):
            raise ValueError(f"{tile.file.name} disagrees with the other tiles about {name!r}")
        origin = [tile.origin[n] if n else 0 for n in along]
        size = [
            tile.size[n] if n and axis.endswith("p1") and tile.origin[n] + tile.size[n] < domain[n] else length
            for axis, n, length in zip(axes, along, stored, strict=True)
        ]
        if any(length > whole for length, whole in zip(size, stored, strict=True)):
            raise ValueError(f"{name!r} is smaller than the tile that {tile.file.name} declares")
        place = (*tile.origin[:has_faces], *origin)
        if place not in boxes:
            boxes[place] = [1] * has_faces + size, cropped(variable.record(record), stored, [0] * len(stored), size)
    shape = (
        *domain[:has_faces],
        *(
            domain[n] + axis.endswith("p1") if n else length
            for axis, n, length in zip(axes, along, stored, strict=True)
        ),
    )
    places = sorted(boxes)
    sizes = [boxes[place][0] for place in places]
    source = joined([boxes[place][1] for place in places], [math.prod(size) for size in sizes])
    layout = shared_layout(shape, places, sizes) if any(along) else None
    return Field(shape, model.dtype, source, ("face",) * has_faces + axes, layout)
