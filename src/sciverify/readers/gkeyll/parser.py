"""One `.gkyl` file of any type and version. Headers are checked against the file's length; values stay on disk."""

from __future__ import annotations

import io
import math
import os
import struct
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, claim_whole, open_binary
from sciverify.data.layout import Layout, shared_layout
from sciverify.data.sources import InFile, Source, joined

MAGIC = b"gkyl0"
MAX_DIMENSIONS = 7
MAX_RANGES = 200_000
MAX_CHUNKS = 1_000_000
ELEMENTS = {0: "i4", 1: "f4", 2: "f8", 3: "i8", 4: "i8", 32: "u1"}
_FLOAT64 = 2
# Newer releases spell these keys in another way.
_OLDER_KEYS = {"poly_order": "polyOrder", "basis_type": "basisType"}
_SHORT_METADATA = 1024
_MAX_GHOST_LAYERS = 4


class FileType(IntEnum):
    FIELD = 1
    DYNVECTOR = 2
    MULTI_RANGE = 3
    BLOCK_TOPOLOGY = 4
    MULTI_BLOCK = 5


class Header(NamedTuple):
    """How a file starts. Block topologies and multi-block frames are nothing more."""

    version: int
    file_type: int
    packed_meta: bytes = b""

    def meta(self) -> dict[str, Any]:
        """The metadata, which is decoded only on request. Raises ValueError."""
        if not self.packed_meta:
            return {}
        import msgpack

        try:
            if len(self.packed_meta) > _SHORT_METADATA:
                # Unpacking makes room for whatever lengths nested lists state, before it finds them cut short.
                msgpack.Unpacker(io.BytesIO(self.packed_meta)).skip()
            meta = msgpack.unpackb(self.packed_meta, unicode_errors="backslashreplace")
        except (ValueError, msgpack.OutOfData) as error:
            raise ValueError(f"the metadata is not valid msgpack ({error!r})") from error
        if not isinstance(meta, dict):
            raise ValueError("the metadata is not a map")
        return {old: meta[new] for new, old in _OLDER_KEYS.items() if new in meta} | meta


class GridFile(NamedTuple):
    """A field, from one process or several.

    Attributes:
        cells: The grid that the header declares.
        shape: The stored cells, ghost cells included, and then the components.
        layout: Where the ranges of several processes lie in `shape`; None if the values are in C order.
        trailing_bytes: What a multi-range file has left over from an older, longer one.
    """

    header: Header
    real_type: int
    dtype: np.dtype
    cells: tuple[int, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    shape: tuple[int, ...]
    source: Source
    layout: Layout | None = None
    trailing_bytes: int = 0


class Chunk(NamedTuple):
    """The samples of one write to a dynvector."""

    samples: int
    times: InFile
    values: InFile


class Dynvector(NamedTuple):
    """A time series as it is stored. `damage` says why it breaks off after `chunks`, if it does."""

    header: Header
    real_type: int
    dtype: np.dtype
    components: int
    chunks: list[Chunk]
    damage: str | None = None


class Cursor:
    """Reads an open file's headers in order, and never past its end."""

    def __init__(self, stream: BinaryIO, path: str) -> None:
        self.stream, self.path, self.order = stream, path, "<"
        self.size, self.position = os.fstat(stream.fileno()).st_size, 0

    @property
    def left(self) -> int:
        return self.size - self.position

    def skip(self, count: int, what: str) -> int:
        """Pass over bytes that must be there, and give their offset."""
        if count > self.left:
            raise ValueError(f"the file is cut short: {what} needs {count} bytes, but {self.left} are left")
        self.position += count
        return self.position - count

    def take(self, count: int, what: str = "the header") -> bytes:
        self.stream.seek(self.skip(count, what))
        return self.stream.read(count)

    def numbers(self, count: int, code: str = "Q") -> tuple[Any, ...]:
        return struct.unpack(f"{self.order}{count}{code}", self.take(8 * count))

    def values(self, count: int, dtype: np.dtype, what: str) -> InFile:
        return InFile(self.path, self.skip(count * dtype.itemsize, what), dtype)

    def header(self) -> Header:
        """The start of a version 1 file, or of a dynvector's chunk."""
        if self.take(len(MAGIC)) != MAGIC:
            raise ValueError(f"expected `gkyl0` at byte {self.position - len(MAGIC)}")
        version = self.take(8)
        if version not in ((1).to_bytes(8, "little"), (1).to_bytes(8, "big")):
            raise ValueError(f"version {int.from_bytes(version, 'little')} of the format is not supported")
        self.order = "<" if version[0] else ">"
        file_type, meta_size = self.numbers(2)
        if meta_size > limits.MAX_HEADER_BYTES:
            raise ValueError(f"the metadata claims {meta_size} bytes; at most {limits.MAX_HEADER_BYTES} are supported")
        if meta_size:
            claim(self.path, 4 * meta_size, f"{meta_size} bytes of metadata", self.position)
        return Header(1, file_type, self.take(meta_size, "the metadata"))

    def element(self, real_type: int, width: int) -> tuple[np.dtype, int]:
        """The type of one value, and how many of them a cell of `width` bytes holds."""
        if real_type not in ELEMENTS:
            raise ValueError(f"the element type {real_type} is unknown")
        dtype = np.dtype(self.order + ELEMENTS[real_type])
        if not width or width % dtype.itemsize:
            raise ValueError(f"a cell of {width} bytes is not a whole number of {dtype.name} values")
        return dtype, width // dtype.itemsize


def parse(path: str) -> GridFile | Dynvector | Header:
    """Read a file's headers. Raises ValueError with the cause, or OSError."""
    with open_binary(path) as stream:
        cursor = Cursor(stream, path)
        if not MAGIC.startswith(stream.read(len(MAGIC))):
            return _version_0(cursor)
        header = cursor.header()
        if header.file_type == FileType.DYNVECTOR:
            return _dynvector(cursor, header)
        if header.file_type in (FileType.FIELD, FileType.MULTI_RANGE):
            return _grid(cursor, header, *cursor.numbers(1))
        if header.file_type not in (FileType.BLOCK_TOPOLOGY, FileType.MULTI_BLOCK):
            raise ValueError(f"the file type {header.file_type} is unknown")
        _expect_end(cursor)
        return header


def _version_0(cursor: Cursor) -> GridFile:
    """The earliest files lack the element type. Only the length that each form accounts for tells them apart."""
    header = Header(0, FileType.FIELD)
    try:
        return _grid(cursor, header, *cursor.numbers(1))
    except ValueError as error:
        cursor.position = 0
        try:
            return _grid(cursor, header, _FLOAT64)
        except ValueError as early:
            causes = f"in the later form, {error}; in the early form, {early}"
            raise ValueError(f"it does not start with `gkyl0`, and is no version 0 field either: {causes}") from error


def _grid(cursor: Cursor, header: Header, real_type: int) -> GridFile:
    (rank,) = cursor.numbers(1)
    if not 0 < rank <= MAX_DIMENSIONS:
        raise ValueError(f"the grid has {rank} dimensions; from 1 to {MAX_DIMENSIONS} are supported")
    cells, lower, upper = cursor.numbers(rank), cursor.numbers(rank, "d"), cursor.numbers(rank, "d")
    width, size = cursor.numbers(2)
    dtype, components = cursor.element(real_type, width)
    shape = (*_stored_cells(cells, size), components)
    if header.file_type == FileType.MULTI_RANGE:
        source, layout = _ranges(cursor, cells, shape, dtype)
    else:
        source, layout = cursor.values(size * components, dtype, "the data"), None
        _expect_end(cursor)
    return GridFile(header, real_type, dtype, cells, lower, upper, shape, source, layout, cursor.left)


def _stored_cells(cells: tuple[int, ...], size: int) -> tuple[int, ...]:
    """The grid with the ghost layers that account for `size`. Velocity axes, which come last, may have none."""
    for padded_axes in range(len(cells), 0, -1) if all(cells) else ():
        for layers in range(_MAX_GHOST_LAYERS + 1):
            stored = tuple(length + 2 * layers * (axis < padded_axes) for axis, length in enumerate(cells))
            if math.prod(stored) == size:
                return stored
    grid = " x ".join(map(str, cells))
    raise ValueError(f"the header counts {size} cells, but its grid of {grid} has {math.prod(cells)}")


def _ranges(
    cursor: Cursor, cells: tuple[int, ...], shape: tuple[int, ...], dtype: np.dtype
) -> tuple[Source, Layout | None]:
    (count,) = cursor.numbers(1)
    if not 0 < count <= MAX_RANGES:
        raise ValueError(f"the field has {count} ranges; from 1 to {MAX_RANGES} are supported")
    claim(cursor.path, 128 * count, f"{count} ranges")
    rank, origins, boxes, parts = len(cells), [], [], []
    for number in range(1, count + 1):
        *corners, size = cursor.numbers(2 * rank + 1, "q")
        origin = [corners[axis] - 1 + (shape[axis] - cells[axis]) // 2 for axis in range(rank)]
        box = [corners[rank + axis] - corners[axis] + 1 for axis in range(rank)]
        if min(box) < 1 or math.prod(box) != size:
            raise ValueError(f"range {number} counts {size} cells, but runs from {corners[:rank]} to {corners[rank:]}")
        parts.append(cursor.values(size * shape[-1], dtype, f"range {number}"))
        origins.append([*origin, 0])
        boxes.append([*box, shape[-1]])
    layout = shared_layout(shape, origins, boxes)
    if not layout.complete:
        raise ValueError(f"the ranges hold {layout.size // shape[-1]} of the grid's {math.prod(shape[:-1])} cells")
    # Ranges that cut only the first axis, in order, are already the grid in C order.
    in_order = all(tuple(box[1:]) == shape[1:] for box in boxes) and origins == sorted(origins)
    return joined(parts, list(map(math.prod, boxes))), None if in_order else layout


def _dynvector(cursor: Cursor, header: Header) -> Dynvector:
    real_type, width, samples = cursor.numbers(3)
    dtype, components = cursor.element(real_type, width)
    claim_whole(cursor.path, cursor.stream)  # its times are held in memory
    chunks: list[Chunk] = []
    order, damage = cursor.order, None
    try:
        while len(chunks) < MAX_CHUNKS:
            if not len(chunks) % 1024:
                claim(cursor.path, 256 * min(len(chunks), 1024), f"over {len(chunks)} chunks")
            times = cursor.values(samples, np.dtype(f"{order}f8"), "the list of times")
            chunks.append(Chunk(samples, times, cursor.values(samples * components, dtype, "the data")))
            if not cursor.left:
                break
            file_type, (their_type, their_width, samples) = cursor.header().file_type, cursor.numbers(3)
            if (file_type, their_type, their_width, cursor.order) != (header.file_type, real_type, width, order):
                raise ValueError("its type or number of components differs from that of the first chunk")
        else:
            raise ValueError(f"at most {MAX_CHUNKS} chunks are supported")
    except ValueError as error:
        damage = f"in chunk {len(chunks) + 1}, {error}"
    return Dynvector(header, real_type, dtype, components, chunks, damage)


def _expect_end(cursor: Cursor) -> None:
    if cursor.left:
        raise ValueError(f"the header accounts for {cursor.position} bytes, but the file has {cursor.size}")
