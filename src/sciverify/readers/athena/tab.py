"""Athena++'s formatted tables."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from sciverify.data.run import Run, Series
from sciverify.data.sources import InMemory
from sciverify.readers.athena.blocks import Axis, Block, load_frame
from sciverify.readers.athena.names import check_distinct, frame_series, is_output
from sciverify.readers.files import File
from sciverify.readers.rows import parse_table
from sciverify.readers.text import decoded, read_lines

_COORDINATES = {"i": "x1v", "j": "x2v", "k": "x3v"}
_HEADER = re.compile(rb"^[ \t]*(#[ \t]*Athena\+\+.*)\n\s*#(.*)", re.MULTILINE | re.IGNORECASE)


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return frame_series(filter(is_output, files), "athena-tab", partial(load_frame, parse))


def parse(path: str) -> Block:
    text = read_lines(path)
    header = _HEADER.search(text)
    if header is None:
        raise ValueError("the two header lines, `# Athena++ data ...` and the column names, are missing")
    check_distinct(names := decoded(header[2]).split())
    table = parse_table(text, header.end(), len(names))
    if table.cut_short or not table.columns.size:
        raise ValueError("the file is cut short")
    columns, rows = dict(zip(names, table.columns, strict=True)), table.columns.shape[1]
    indices = {
        name: columns.pop(name) for name in reversed(_COORDINATES) if name in columns and _COORDINATES[name] in columns
    }
    lengths = [float(index[-1]) - float(index[0]) + 1 for index in indices.values()]
    if math.prod(lengths) != rows or min(lengths, default=1) < 1:
        raise ValueError(f"its {rows} rows do not make up a whole block")
    shape = tuple(int(length) for length in lengths)
    axes = []
    for number, (name, index) in enumerate(indices.items()):
        steps, places = (
            column.reshape(shape).swapaxes(number, -1) for column in (index, columns.pop(_COORDINATES[name]))
        )
        centres = places[(0,) * (len(shape) - 1)].copy()
        if (steps != index[0] + np.arange(shape[number])).any() or (places != centres).any():
            raise ValueError(f"the columns {name} and {_COORDINATES[name]} do not describe a block, row by row")
        axes.append(Axis(name, centres, {_COORDINATES[name]: centres}))
    ghosts = bool(indices) and all(index[0] == 0 for index in indices.values())
    variables = {name: InMemory(column) for name, column in columns.items()}
    return Block(decoded(header[1]), axes, variables, np.dtype(np.float64), table.printed, ghosts)  # type: ignore[arg-type]
