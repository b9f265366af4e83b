"""PLUTO's static-grid binary output: `data.0003.dbl` or `rho.0003.dbl`, described by `dbl.out` and `grid.out`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from sciverify.readers.kit import Entry, Field, File, Frame, InFile, Printed, Role, Run, Series, read_text

NAMES = r"\.\d{4,}\.(dbl|flt)$|^(dbl|flt|grid)\.out$"

_DATA = re.compile(r"(.+)\.(\d{4,})\.(dbl|flt)")
_COMPONENT = re.compile(r"(vx|Bx|Ax)[123]s?")
_AXES = ("k", "j", "i")
# With constrained transport, a .dbl file also holds the fields on cell faces, which have one more value.
_STAGGERED = {"Bx1s": 2, "Bx2s": 1, "Bx3s": 0}


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    by_name = {file.name: file for file in files}
    frames: dict[tuple[str, str], dict[int, dict[str, File]]] = {}
    for file in files:
        if parts := _DATA.fullmatch(file.basename):
            frames.setdefault((file.folder, parts[3]), {}).setdefault(int(parts[2]), {})[parts[1]] = file
    for (folder, kind), numbered in frames.items():
        # Only files that were handed to us are opened, since grading has checked that they lie inside the run.
        descriptions = [by_name.get(f"{folder}{stem}.out") for stem in (kind, "grid")]
        entries = {
            number: Entry(
                tuple(file.name for file in (*data.values(), *descriptions) if file),
                partial(_load, kind, number, data, *descriptions),
            )
            for number, data in sorted(numbered.items())
        }
        yield Series(f"{folder}data.{kind}", "pluto", entries)


def _load(kind: str, number: int, data: dict[str, File], log: File | None, grid: File | None) -> Frame:
    if log is None or grid is None:
        raise ValueError(f"{kind}.out and grid.out are needed too; give the folder that holds all of them")
    # A restart writes an output's line again, and the last one counts.
    lines = [words for line in read_text(log.path).splitlines() if (words := line.split())[:1] == [str(number)]]
    if not lines or len(lines[-1]) < 7:
        raise ValueError(f"{log.name} has no whole line for output {number}")
    _, time, _, step, mode, byte_order, *names = lines[-1]
    dtype = np.dtype({"little": "<", "big": ">"}[byte_order] + {"dbl": "f8", "flt": "f4"}[kind])
    centres, geometry = _grid(grid)
    fields = {
        "time": Field.of(float(time), role=Role.TIME, printed=Printed(7)),
        "step": Field.of(int(step), role=Role.INFO),
        **centres,
    }
    used = dict.fromkeys(data, 0)
    for name in names:
        stem = "data" if mode == "single_file" else name
        if stem not in data:
            raise ValueError(f"{stem}.{number:04}.{kind} is missing")
        shape = tuple(centres[f"x{3 - axis}"].size + (_STAGGERED.get(name) == axis) for axis in range(3))
        field = fields[name] = Field(shape, dtype, InFile(data[stem].path, used[stem], dtype), _AXES)
        if component := _COMPONENT.fullmatch(name):
            field.group = f"{log.name}/{component[1]}"
        if name not in _STAGGERED:
            field.coordinates = centres.copy
        used[stem] += math.prod(shape) * dtype.itemsize
    for stem, needed in used.items():
        if (size := os.path.getsize(data[stem].path)) != needed:
            raise ValueError(f"{data[stem].name} has {size} bytes, but {log.name} and {grid.name} describe {needed}")
    return Frame(fields, {"the geometry": geometry})


def _grid(file: File) -> tuple[dict[str, Field], str]:
    """For each of three axes, the file has a count and then a line `index left right` for each cell."""
    text = read_text(file.path)
    words = [word for line in text.splitlines() if not line.startswith("#") for word in line.split()]
    centres = {}
    for number, axis in enumerate(reversed(_AXES), 1):
        count = int(words[0]) if words else 0
        if not 0 < 3 * count < len(words):
            raise ValueError(f"{file.name} is cut short in axis {number}")
        edges = np.array(words[1 : 1 + 3 * count], float).reshape(count, 3)[:, 1:]
        centres[f"x{number}"] = Field.of(edges.mean(axis=1), axes=(axis,), role=Role.GRID)
        del words[: 1 + 3 * count]
    geometry = re.search(r"GEOMETRY:\s*(\w+)", text)
    return centres, geometry[1] if geometry else "not stated"
