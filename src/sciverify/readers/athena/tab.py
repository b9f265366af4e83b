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
from sciverify.readers.text import data_lines, ends_in_mid_row, parse_rows, precision_of_rows, read_text

_COORDINATES = {"i": "x1v", "j": "x2v", "k": "x3v"}
_HEADER = re.compile(r"^[ \t]*(#[ \t]*Athena\+\+.*)\n\s*#(.*)", re.MULTILINE | re.IGNORECASE)


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return frame_series(filter(is_output, files), "athena-tab", partial(load_frame, parse))


def parse(path: str) -> Block:
    text = read_text(path)
    header = _HEADER.search(text)
    if header is None:
        raise ValueError("the two header lines, `# Athena++ data ...` and the column names, are missing")
    names, lines = header[2].split(), data_lines(text[header.end() :])
    check_distinct(names)
    if not lines or ends_in_mid_row(text, lines, len(names)):
        raise ValueError("the file is cut short")
    columns = dict(zip(names, parse_rows(lines, len(names)), strict=True))
    indices = {
        name: columns.pop(name) for name in reversed(_COORDINATES) if name in columns and _COORDINATES[name] in columns
    }
    lengths = [float(index[-1]) - float(index[0]) + 1 for index in indices.values()]
    if math.prod(lengths) != len(lines) or min(lengths, default=1) < 1:
        raise ValueError(f"its {len(lines)} rows do not make up a whole block")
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
    return Block(header[1], axes, variables, np.dtype(np.float64), precision_of_rows(lines), ghosts)  # type: ignore[arg-type]
