"""Athena++'s files as ScienceIDE wants them: exactly as the solver writes them, with every number finite."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.readers.athena.names import check_distinct
from sciverify.readers.text import data_lines, expect_text, parse_plain_rows, parse_rows
from sciverify.scoring.scienceide.contract import check_finite

_LINE_ENDS = b"\r\v\f\x1c\x1d\x1e"
_LABEL = re.compile(rb"\[\d+\]=(\S+)")
_FIRST_TIME = 1e-14


class Table(NamedTuple):
    """`comments` are whole lines. `heading` is the first two lines of the file, whatever they are."""

    comments: list[bytes]
    columns: np.ndarray
    heading: list[bytes]


def parse_table(data: bytes) -> Table:
    """Raises ValueError, or Mismatch for a number that is not finite."""
    if not data.isascii():
        raise ValueError("it is not ASCII text")
    if any(end in data for end in _LINE_ENDS):
        data = data.replace(b"\r\n", b"\n").translate(bytes.maketrans(_LINE_ENDS, b"\n" * len(_LINE_ENDS)))
    comments, pieces, done, view = [], [], 0, memoryview(data)
    while (mark := data.find(b"#", done)) >= 0:
        start = data.rfind(b"\n", 0, mark) + 1
        if data[start:mark].strip(b" \t\x1f"):
            raise ValueError("a comment follows the numbers of a row")
        pieces.append(view[done:start])
        done = data.find(b"\n", mark) + 1 or len(data)
        comments.append(data[start:done])
    pieces = [piece for piece in (*pieces, view[done:]) if piece]
    columns = plain_numbers("".join(str(piece, "ascii") for piece in pieces))
    check_finite(columns)
    heading = re.match(rb"(.*)\n?(.*)", data)
    return Table(comments, columns, list(heading.groups()) if heading else [])


def plain_numbers(text: str) -> np.ndarray:
    """Equally wide rows of numbers as C prints them, with a row for each column."""
    first = re.search(r"\S.*", text)
    if first is None:
        raise ValueError("it has no rows")
    refuse_fortran(text)
    expect_text(len(text))
    width = len(first[0].split())
    columns = parse_plain_rows(text, width)
    return parse_rows(data_lines(text), width) if columns is None else columns


def refuse_fortran(text: str) -> None:
    """The parser also takes 1.0D+00 and 1.0+100, which the graded solvers never write."""
    characters = np.frombuffer(text.encode(), np.uint8)
    # The signs, and the comma between them, are 43 to 45; a point and the digits are 46 to 57.
    after_digit = (characters[1:] - 43 <= 2) & (characters[:-1] - 46 <= 11)
    if after_digit.any() or any(letter in text for letter in "dDqQ"):
        token = re.search(r"\S{0,20}?([dDqQ]|[./\d][+,-])\S{0,20}", text)
        raise ValueError(f"{token and token[0]!r} is not a number")


def labels(comments: Sequence[bytes]) -> list[str]:
    return [name.decode() for comment in comments for name in _LABEL.findall(comment)]


def column_names(table: Table) -> list[str]:
    """The names from the comment that has one for each column; else the columns' numbers."""
    width = len(table.columns)
    for comment in table.comments[1:]:
        if len(names := comment.strip().lstrip(b"#").decode().split()) == width:
            return names
    return [f"column {number}" for number in range(width)]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Columns pair by position, so a name may be there twice."""
    return list(names) if len(set(names)) == len(names) else [f"{name} ({n})" for n, name in enumerate(names)]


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
    check_distinct([*fields, *(line.split()[-1] for line in declarations)])
    for line in declarations:
        if line.startswith("VECTORS"):
            fields[line.split()[-1]] = array(f"{line} float\n", (*cells, 3), ("k", "j", "i", "component"))
        else:
            fields[line.split()[-1]] = array(f"{line} float\nLOOKUP_TABLE default\n", cells, ("k", "j", "i"))
    expect(r"\Z", "the end of the file")
    return fields
