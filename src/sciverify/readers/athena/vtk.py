"""Athena++'s legacy VTK files: binary rectilinear grids with cell data."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, claim_whole, open_binary
from sciverify.data.boxes import cropped
from sciverify.data.run import Run, Series
from sciverify.data.sources import InFile, Source
from sciverify.readers.athena.blocks import Axis, Block, load_frame
from sciverify.readers.athena.names import check_distinct, frame_series, is_output
from sciverify.readers.files import File
from sciverify.readers.text import decoded

_FLOAT = np.dtype(">f4")
_COMPONENTS = {"SCALARS": 1, "VECTORS": 3, "TENSORS": 9}
_MAX_LINE = 1024


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return frame_series(filter(is_output, files), "athena-vtk", partial(load_frame, parse))


def parse(path: str) -> Block:
    with open_binary(path) as stream:
        size = claim_whole(path, stream)
        _expect(stream, "#", "vtk", "DataFile", "Version", None)
        title = " ".join(_words(stream))
        _expect(stream, "BINARY")
        _expect(stream, "DATASET", "RECTILINEAR_GRID")
        counts = [int(word) for word in _expect(stream, "DIMENSIONS", None, None, None)[1:]]
        axes: list[Axis] = []
        for number, (letter, name, count) in enumerate(zip("XYZ", "ijk", counts, strict=True), 1):
            _expect(stream, f"{letter}_COORDINATES", str(count), "float")
            if not 0 < count * 4 <= size - stream.tell():
                raise ValueError(f"the file is cut short: it cannot hold {count} coordinates")
            axes.insert(0, _axis(name, f"x{number}", np.frombuffer(stream.read(count * 4), _FLOAT)))
        cells = math.prod(len(axis.centres) for axis in axes)
        _expect(stream, "CELL_DATA", str(cells))
        variables: list[tuple[str, Source]] = []
        while words := _words(stream):
            if (
                words[0] not in _COMPONENTS
                or words[2:] not in (["float"], ["float", "1"])
                or len(variables) > limits.MAX_FIELDS
            ):
                raise ValueError(f"expected SCALARS, VECTORS or TENSORS of floats, found {' '.join(words)[:60]!r}")
            components = _COMPONENTS[words[0]]
            claim(path, 128 * components, f"over {len(variables)} variables")
            if components == 1:
                _expect(stream, "LOOKUP_TABLE", None)
            values = InFile(path, stream.tell(), _FLOAT)
            if stream.seek(cells * components * 4, os.SEEK_CUR) > size:
                raise ValueError(f"the file is cut short inside {words[1]!r}")
            for component in range(components):
                name = words[1] if components == 1 else f"{words[1]}{component + 1}"
                variables.append((name, cropped(values, (cells, components), (0, component), (cells, 1))))
    if not variables:
        raise ValueError("the file is cut short: it has no variables")
    check_distinct([name for name, _ in variables])
    return Block(title, axes, dict(variables), _FLOAT)


def _axis(name: str, coordinate: str, stored: np.ndarray) -> Axis:
    """An axis of one cell stores its centre; any other stores its faces."""
    if not np.isfinite(stored).all():
        raise ValueError(f"the {coordinate} coordinates are not finite")
    if len(stored) == 1:
        return Axis(name, stored.astype(np.float64), {f"{coordinate}v": stored})
    centres = (stored[:-1].astype(np.float64) + stored[1:]) / 2
    return Axis(name, centres, {f"{coordinate}f": stored[:-1], f"{coordinate}f_upper": stored[1:]})


def _words(stream: BinaryIO) -> list[str]:
    """The words of the next line; a newline after binary data is passed over."""
    return decoded(stream.readline(_MAX_LINE).strip() or stream.readline(_MAX_LINE)).split()


def _expect(stream: BinaryIO, *expected: str | None) -> list[str]:
    words = _words(stream)
    if len(words) != len(expected) or any(want not in (None, word) for want, word in zip(expected, words, strict=True)):
        wanted = " ".join(want or "..." for want in expected)
        raise ValueError(f"expected the line {wanted!r}, found {' '.join(words)[:60]!r}")
    return words
