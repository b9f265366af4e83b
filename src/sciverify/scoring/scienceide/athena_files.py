"""Athena++'s files as ScienceIDE wants them: exactly as the solver writes them, with every number finite.

The readers of `readers/athena` forgive other spacing, letter case and notation, drop comments and repeated rows, and
want whole blocks. Each of those would change a score here, so the two share only the parsing of numbers.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field, Role
from sciverify.readers.athena.names import check_distinct
from sciverify.readers.rows import parse_plain_rows, parse_rows
from sciverify.scoring.scienceide.contract import check_finite

_LINE_ENDS = b"\r\v\f\x1c\x1d\x1e"
_LABEL = re.compile(rb"\[\d+\]=(\S+)")
_PIECE_BYTES = 1 << 18
_FIRST_TIME = 1e-14


class Table(NamedTuple):
    """`comments` are whole lines. `heading` is the first two lines of the file, whatever they are."""

    comments: list[bytes]
    columns: np.ndarray
    heading: list[bytes]


def parse_table(data: bytes) -> Table:
    """Raises ValueError, or Mismatch for a number that is not finite."""
    comments: list[bytes] = []
    parts: list[np.ndarray] = []
    heading: list[bytes] = []
    start = 0
    # Pieces that stay in the processor's cache, as each is scanned several times.
    while start < len(data):
        stop = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
        piece, start = data[start:stop], stop
        if not piece.isascii():
            raise ValueError("it is not ASCII text")
        if any(map(piece.__contains__, _LINE_ENDS)):
            piece = piece.replace(b"\r\n", b"\n").translate(bytes.maketrans(_LINE_ENDS, b"\n" * len(_LINE_ENDS)))
        heading = heading or [*piece.split(b"\n", 2), b""][:2]
        if (text := _without_comments(piece, comments).decode()) and not text.isspace():
            parts.append(plain_numbers(text))
            check_finite(parts[-1])
    if len({len(part) for part in parts}) != 1:
        raise ValueError("its rows are not equally wide" if parts else "it has no rows")
    return Table(comments, np.concatenate(parts, axis=1), heading)


def _without_comments(piece: bytes, comments: list[bytes]) -> bytes:
    rows, done = [], 0
    while (mark := piece.find(b"#", done)) >= 0:
        start = piece.rfind(b"\n", 0, mark) + 1
        if piece[start:mark].strip(b" \t\x1f"):
            raise ValueError("a comment follows the numbers of a row")
        if len(comments) == limits.MAX_FIELDS:
            raise ValueError(f"it has more than {limits.MAX_FIELDS} comments")
        rows.append(piece[done:start])
        done = piece.find(b"\n", mark) + 1 or len(piece)
        comments.append(piece[start:done])
    return b"".join([*rows, piece[done:]])


def plain_numbers(text: str) -> np.ndarray:
    """Equally wide rows of numbers as C prints them, with a row for each column."""
    first = re.search(r"\S.*", text)
    if first is None:
        raise ValueError("it has no rows")
    if (width := len(first[0].split(None, limits.MAX_FIELDS))) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} columns")
    columns = parse_plain_rows(text, width, fortran=False)
    if columns is None:
        lines = [line for line in text.split("\n") if line.strip()]
        columns = parse_plain_rows("\n".join(lines), width, fortran=False)
    if columns is None:
        parse_rows(lines, width)  # names the fault, unless that is Fortran's notation
        raise ValueError("it has a number such as 1.0D+00 or 1.0+100, which the solver does not write")
    return columns


def labels(comments: Sequence[bytes]) -> list[str]:
    return [name.decode() for comment in comments for name in _LABEL.findall(comment)]


def column_names(table: Table) -> list[str]:
    """The names from the comment that has one for each column; else the columns' numbers."""
    width = len(table.columns)
    for comment in table.comments[1:]:
        if len(names := comment.strip().lstrip(b"#").decode().split()) == width:
            return names
    return [f"column {number}" for number in range(width)]


def parse_history(data: bytes) -> Table:
    table = parse_table(data)
    times = table.columns[0]
    if table.heading[0] != b"# Athena++ history data":
        raise ValueError("its first line is not `# Athena++ history data`")
    if len(labels(table.heading[1:])) != len(table.columns):
        raise ValueError(f"its second line does not name its {len(table.columns)} columns")
    if len(times) < 2 or abs(times[0]) > _FIRST_TIME or (times[1:] <= times[:-1]).any():
        raise ValueError("it needs at least two rows, whose times start at 0 and increase")
    return table


def parse_vtk(data: bytes, variables: str, declarations: Sequence[str]) -> dict[str, Field]:
    """A block with just these fields. Its time, cycle and coordinates are fields too."""
    position = 0

    def expect(pattern: str, what: str) -> tuple[bytes, ...]:
        nonlocal position
        match = re.compile(pattern.encode()).match(data, position)
        if match is None:
            raise ValueError(f"expected {what} at byte {position}")
        position = match.end()
        return match.groups()

    def array(lines: str, shape: tuple[int, ...], axes: tuple[str, ...], role: Role = Role.VALUE) -> Field:
        nonlocal position
        start = position + len(lines)
        end = start + 4 * math.prod(shape)
        if not data.startswith(lines.encode(), position) or end > len(data):
            raise ValueError(f"expected {lines.splitlines()[0]!r} and its values at byte {position}")
        position = end + data.startswith(b"\n", end)
        values = np.frombuffer(data, ">f4", math.prod(shape), start).astype(np.float32)
        check_finite(values)
        return Field.of(values.reshape(shape), axes=axes, role=role)

    time, cycle, *sizes = expect(
        r"# vtk DataFile Version 2\.0\n"
        rf"# Athena\+\+ data at time=([-+.\deE]+)  cycle=(\d+)  variables={re.escape(variables)} \n"
        r"BINARY\nDATASET RECTILINEAR_GRID\nDIMENSIONS ([1-9]\d*) ([1-9]\d*) ([1-9]\d*)\n",
        "the header that Athena++ writes",
    )
    check_finite(np.array([float(time), float(cycle)]))
    fields = {"time": Field.of(float(time), role=Role.TIME), "cycle": Field.of(float(cycle))}
    for number, (letter, axis, size) in enumerate(zip("XYZ", "ijk", map(int, sizes), strict=True), 1):
        fields[f"x{number}"] = array(f"{letter}_COORDINATES {size} float\n", (size,), (axis,), Role.GRID)
    cells = tuple(max(int(size) - 1, 1) for size in reversed(sizes))
    if expect(r"CELL_DATA (\d+)\n", "CELL_DATA") != (b"%d" % math.prod(cells),):
        raise ValueError("CELL_DATA does not fit DIMENSIONS")
    names = [line.split()[-1] for line in declarations]
    check_distinct([*fields, *names])
    for name, line in zip(names, declarations, strict=True):
        if line.startswith("VECTORS"):
            fields[name] = array(f"{line} float\n", (*cells, 3), ("k", "j", "i", "component"))
        else:
            fields[name] = array(f"{line} float\nLOOKUP_TABLE default\n", cells, ("k", "j", "i"))
    expect(r"\Z", "the end of the file")
    return fields
