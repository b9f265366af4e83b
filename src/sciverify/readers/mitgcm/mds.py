"""MITgcm's MDS output: pairs of .meta and .data files, global or per tile."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sciverify.data.access import claim
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Printed, Role
from sciverify.data.layout import Layout, shared_layout
from sciverify.data.run import Entry, Frame, Key, Run, Series, explain
from sciverify.data.sources import InFile, joined
from sciverify.readers.files import File
from sciverify.readers.mitgcm.meta import Meta, check_data_size, parse_meta
from sciverify.readers.mitgcm.quantities import vector_group
from sciverify.readers.mitgcm.records import split_records

_NAME = re.compile(r"(?P<prefix>.+?)(?:\.(?P<suffix>-?\d{9,10}|ckpt[A-Z]))?(?P<tile>\.\d{3,4}\.\d{3,4})?")
_AXES = ("k", "j", "i")
_TIME_DIGITS = Printed(13)
_shared_by_tiles = attrgetter("shape", "dtype", "records", "names", "iteration", "interval", "missing_value")


class Tile(NamedTuple):
    label: str
    meta: File | None
    data: File | None

    @property
    def files(self) -> list[str]:
        return [file.name for file in (self.meta, self.data) if file is not None]


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    outputs = _group(files)
    for (folder, prefix), frames in outputs.items():
        horizontal = {
            name: outputs[folder, name][None] for name in ("XC", "YC") if None in outputs.get((folder, name), {})
        }
        labels = {tile.label for tiles in frames.values() for tile in tiles if tile.label}
        series = Series(folder + prefix, "mds", {})
        entries = {}
        for suffix, tiles in frames.items():
            names = tuple(name for tile in tiles for name in tile.files)
            entry = Entry(names, partial(_load, folder, prefix, tiles, labels, horizontal))
            try:
                entries[_key(suffix, tiles)] = entry
            except ReadError as error:
                series.errors.update(dict.fromkeys(names, str(error)))
        series.entries = dict(sorted(entries.items(), key=lambda item: -math.inf if item[0] is None else item[0]))
        yield series


def _group(files: list[File]) -> dict[tuple[str, str], dict[str | None, list[Tile]]]:
    """Tiles by folder and prefix, then by iteration."""
    pairs: dict[tuple[str, str], dict[str, File]] = defaultdict(dict)
    for file in files:
        stem, _, extension = file.basename.rpartition(".")
        pairs[file.folder, stem or extension][extension.lower()] = file
    outputs: dict[tuple[str, str], dict[str | None, list[Tile]]] = defaultdict(lambda: defaultdict(list))
    bare = []
    for (folder, stem), pair in pairs.items():
        name = _NAME.fullmatch(stem) or {"prefix": stem, "suffix": None, "tile": None}
        rolling = (name["suffix"] or "").startswith("ckpt")
        place = folder, f"{name['prefix']}.ckpt" if rolling else str(name["prefix"])
        tile = Tile(name["tile"] or "", pair.get("meta"), pair.get("data"))
        if (tile.meta and (tile.data or b"dimList" in tile.meta.head)) or any(file.claimed for file in pair.values()):
            outputs[place][name["suffix"]].append(tile if tile.files else Tile("", next(iter(pair.values())), None))
        elif tile.data and name["suffix"] and not place[1].startswith("pickup"):
            bare.append((place, name["suffix"], tile))
    # Inputs often have no .meta. But a file without one among its kind has lost it.
    for place, suffix, tile in bare:
        if place in outputs:
            outputs[place][suffix].append(tile)
    return dict(outputs)


def _key(suffix: str | None, tiles: list[Tile]) -> Key:
    """Rolling pickups take turns at being A and B, so only their contents say which is which."""
    if suffix is None:
        return None
    return _parse(tiles[0]).iteration if suffix.startswith("ckpt") else int(suffix)


def _parse(tile: Tile) -> Meta:
    if tile.meta is None or tile.data is None:
        raise ReadError(
            f"{tile.files[0]}: its {'.data' if tile.meta else '.meta'} file is missing or cannot be followed"
        )
    try:
        meta = parse_meta(tile.meta.path)
        check_data_size(meta, tile.data.path)
        # Each record, and each row of a folded tile, can become a piece of its own.
        rows = 0 if meta.map2glob == (0, 1) else meta.records * math.prod(meta.size[:-1])
        if (pieces := max(meta.records, rows)) > 1:
            claim(tile.meta.path, 48 * pieces, f"{meta.records} records of {meta.size} cells")
    except (ValueError, OSError) as error:
        raise ReadError(f"{tile.meta.name}: {explain(error)}") from error
    return meta


def _load(folder: str, prefix: str, tiles: list[Tile], labels: set[str], horizontal: Mapping[str, list[Tile]]) -> Frame:
    metas = [_parse(tile) for tile in tiles]
    meta = metas[0]
    if len({one.records for one in metas}) > 1 and all(one.size[-2:] == (1, 1) for one in metas):
        return _lists_by_tile(tiles, metas)
    for tile, other in zip(tiles[1:], metas[1:], strict=True):
        if _shared_by_tiles(other) != _shared_by_tiles(meta):
            raise ReadError(f"{tile.files[0]}: its grid, time or fields differ from those of {tiles[0].files[0]}")
    if len(tiles) > 1 and not all(tile.label for tile in tiles):
        raise ValueError("this frame is there both as a global file and per tile; remove one form")
    lost = sorted(labels - {tile.label for tile in tiles})
    if lost and sum(math.prod(one.size) for one in metas) < math.prod(meta.shape):
        raise ValueError(f"the tile {lost[0][1:]}, which other frames have, is missing")

    fields = {}
    if meta.interval:
        fields["time"] = Field.of(meta.interval[-1], role=Role.TIME, printed=_TIME_DIGITS)
    if len(meta.interval) > 1:
        fields["time_start"] = Field.of(meta.interval[0], role=Role.TIME, printed=_TIME_DIGITS)
    if meta.iteration is not None:
        fields["iteration"] = Field.of(meta.iteration, role=Role.INFO)
    axes = _AXES[-len(meta.shape) :] if len(meta.shape) <= 3 else tuple(f"axis{n}" for n in range(len(meta.shape)))
    fills = () if meta.missing_value is None else (meta.dtype.type(meta.missing_value),)
    coordinates = _coordinates(folder, horizontal, meta.shape)
    sizes = [math.prod(one.size) for one in metas]
    layouts: dict[int, Layout | None] = {}
    owners = split_records(prefix, meta)
    for name, records in owners.items():
        if name in fields:
            raise ValueError(f"a field may not be named {name!r}")
        depth = len(records.numbers)
        runs = (
            [(records.numbers[0], depth)] if records.numbers.step == 1 else [(number, 1) for number in records.numbers]
        )
        parts = [
            InFile(tile.data.path, first * size * meta.dtype.itemsize, meta.dtype)
            for tile, size in zip(tiles, sizes, strict=True)
            if tile.data
            for first, _ in runs
        ]
        source = joined(parts, [size * count for size in sizes for _, count in runs])
        if depth not in layouts:
            layouts[depth] = _layout(metas, (depth,) if depth > 1 else ())
        shape, own_axes = (
            ((depth, *meta.shape), (records.axis if "k" not in axes else "record", *axes))
            if depth > 1
            else (meta.shape, axes)
        )
        group = vector_group(f"{folder}{prefix}" if meta.names else folder, name)
        fields[name] = Field(
            shape, meta.dtype, source, own_axes, layouts[depth], fills=fills, group=group, coordinates=coordinates
        )
    unnamed = "record0" in owners and meta.names
    return Frame(fields, {"fldList": " ".join(meta.names), "nrecords": str(meta.records)} if unnamed else {})


def _lists_by_tile(tiles: list[Tile], metas: list[Meta]) -> Frame:
    """pkg/flt writes, for each tile, a record for each float that it holds."""
    return Frame(
        {
            f"tile{tile.label}": Field(
                (meta.records, *meta.size[:-2]), meta.dtype, InFile(tile.data.path, 0, meta.dtype)
            )
            for tile, meta in zip(tiles, metas, strict=True)
            if tile.data
        }
    )


def _layout(metas: list[Meta], leading: tuple[int, ...]) -> Layout | None:
    shape = (*leading, *metas[0].shape)
    if len(metas) == 1 and metas[0].size == metas[0].shape and not any(metas[0].first):
        return None
    origins, sizes = zip(*(box for meta in metas for box in _boxes(meta, leading)), strict=True)
    return shared_layout(shape, origins, sizes)


def _boxes(meta: Meta, leading: tuple[int, ...]) -> list[tuple[Sequence[int], Sequence[int]]]:
    """A tile's origin and size. A folded one's rows lie a + b*Nx apart in the flattened plane, so each is a box."""
    first, size, width = (*[0] * len(leading), *meta.first), (*leading, *meta.size), meta.shape[-1]
    if meta.map2glob == (0, 1):
        return [(first, size)]
    rows = np.indices(size[:-1]).reshape(len(size) - 1, -1).T
    flat = first[-2] * width + first[-1] + rows[:, -1] * (meta.map2glob[0] + meta.map2glob[1] * width)
    origins = np.column_stack([rows[:, :-1] + np.array(first[:-2], int), *np.divmod(flat, width)])
    row = (*[1] * (len(size) - 1), size[-1])
    return [(origin, row) for origin in origins.tolist()]


def _coordinates(
    folder: str, horizontal: Mapping[str, list[Tile]], shape: tuple[int, ...]
) -> Callable[[], dict[str, Field]]:
    """The cell centres, if the run has grid files that fit. They only describe a cell, so a bad one is left out."""

    def centres() -> dict[str, Field]:
        found = {}
        for name, tiles in horizontal.items():
            try:
                field = Entry((), partial(_load, folder, name, tiles, set(), {})).load().fields.get(name)
            except ReadError:
                continue
            if field is not None and field.shape == shape[-2:]:
                found[name] = field
        return found

    return centres
