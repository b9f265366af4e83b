"""Writing `.gkyl` files, for tests and benchmarks."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
import numpy as np

from sciverify.readers.gkeyll.parser import ELEMENTS, MAGIC, FileType


def write_field(
    path: str | os.PathLike[str],
    values: np.ndarray,
    *,
    meta: Mapping[str, Any] | None = None,
    bounds: Sequence[tuple[float, float]] | None = None,
    ranges: Sequence[tuple[slice, ...]] = (),
    cells: Sequence[int] | None = None,
) -> None:
    """Write cells by components. `ranges` makes it a multi-range file, and fewer `cells` leave ghost cells."""
    *stored, components = values.shape
    rank, order = len(stored), _order(values)
    cells = cells or stored
    lower, upper = zip(*(bounds or [(0.0, 1.0)] * rank), strict=True)
    with open(path, "wb") as stream:
        stream.write(_start(FileType.MULTI_RANGE if ranges else FileType.FIELD, values, meta))
        sizes = components * values.itemsize, math.prod(stored)
        stream.write(struct.pack(f"{order}{rank + 1}Q{2 * rank}d2Q", rank, *cells, *lower, *upper, *sizes))
        if not ranges:
            values.tofile(stream)
            return
        stream.write(struct.pack(f"{order}Q", len(ranges)))
        ghosts = (np.array(stored) - cells) // 2
        for box in ranges:
            part = np.ascontiguousarray(values[box])
            corners = *([side.start + 1 for side in box] - ghosts), *([side.stop for side in box] - ghosts)
            stream.write(struct.pack(f"{order}{2 * rank + 1}q", *corners, part.size // components))
            part.tofile(stream)


def append_chunk(path: str | os.PathLike[str], times: Sequence[float], values: np.ndarray) -> None:
    """Add samples by components to a dynvector."""
    with open(path, "ab") as stream:
        stream.write(_start(FileType.DYNVECTOR, values, None))
        stream.write(struct.pack(f"{_order(values)}2Q", values.shape[1] * values.itemsize, len(values)))
        np.asarray(times, f"{_order(values)}f8").tofile(stream)
        values.tofile(stream)


def _order(values: np.ndarray) -> str:
    return ">" if values.dtype.str[0] == ">" else "<"


def _start(file_type: FileType, values: np.ndarray, meta: Mapping[str, Any] | None) -> bytes:
    packed, order = msgpack.packb(meta) if meta else b"", _order(values)
    real_type = next(code for code, name in ELEMENTS.items() if name == values.dtype.str[1:])
    return MAGIC + struct.pack(f"{order}3Q", 1, file_type, len(packed)) + packed + struct.pack(f"{order}Q", real_type)
