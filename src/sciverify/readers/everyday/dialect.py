"""How a table is written: its separator, decimal mark, header and kinds of column, judged from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from sciverify.data import limits
from sciverify.readers.everyday.precision import SAMPLE
from sciverify.readers.text import DIGITS_AS_ZEROS, bounded_lines, open_text

DELIMITERS = ("\t", ";", ",", "|", " ")
"""In order of preference. A blank stands for any run of white space."""
COMMENTS = ("#", "%", "!", "@", "//")
GAPS = frozenset(("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"))

is_number = re.compile(
    r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[edq][+-]?\d+)?|\d*\.\d*[+-]\d{3}|nan|inf|infinity)", re.IGNORECASE | re.ASCII
).fullmatch
# Fixed-width Fortran output leaves no blank before a minus sign.
_TOUCHING = re.compile(r"(?<=\d)(?=-\d*\.\d)")
_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?").fullmatch
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}").fullmatch
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:[., '\xa0\u202f]\d{3})++(?:[.,]\d+)?|[+-]?\d+,\d+").fullmatch
_UNCUT = re.compile(r"[\d.+-]++[;\t][\d+-]").match
_UNIT = re.compile(r"[(\[].*[)\]]|-?").fullmatch
# What a spreadsheet writes in place of a value, such as `#DIV/0!`, looks like a comment.
_FAILED_CELL = re.compile(r"#N/A|#[A-Z/0]++[!?](?:$|[,;|\t]| ++[\d.+-])|#++[,;|][+-]?\d").match
_SEPARATED = re.compile(r"[,;|\t]").search
_SWAP_MARKS = str.maketrans(",.", ".,")
_ROWS_JUDGED = 12
_SAMPLE_CHARACTERS = 32_768


class Dialect(NamedTuple):
    delimiter: str
    decimal: str = "."

    def cells(self, line: str) -> list[str]:
        if self.delimiter != " ":
            cells = line.split(self.delimiter)
            if '"' in line:
                cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
            return [cell.strip() for cell in cells]
        if '"' in line:
            return [quoted or bare for quoted, bare in _QUOTED_OR_BARE.findall(line)]
        return (_TOUCHING.sub(" ", line) if "-" in line else line).split()

    def pointed(self, text: str) -> str:
        """With a point as the decimal mark. A point that was there, which groups thousands, is no number after this."""
        return text if self.decimal == "." else text.translate(_SWAP_MARKS)


class Shape(NamedTuple):
    """A table's first lines, understood.

    Attributes:
        start: How many lines come before the first row.
        names: Empty if there is no header. `commented` says that the header is a comment, and so may be prose.
        title: The other lines above the rows that are not comments.
        rows: The sample's rows, whether or not they have the width of `numeric`.
        short: The number, from 1, of the line of a first row that leaves out its last cells. `rows` has them, empty.
    """

    dialect: Dialect
    start: int
    names: list[str]
    commented: bool
    numeric: list[bool]
    title: list[str]
    rows: list[list[str]]
    short: int | None = None

    def fits(self, row: Sequence[str]) -> bool:
        return len(row) == len(self.numeric) and all(
            not numeric or cell in GAPS or is_number(self.dialect.pointed(cell))
            for cell, numeric in zip(row, self.numeric, strict=True)
        )

    @property
    def merit(self) -> tuple[float, bool, int]:
        """The share of columns that read as numbers; then a true header; then, for a damaged table, any numbers."""
        fitting = sum(map(self.fits, self.rows[:_ROWS_JUDGED])) / len(self.rows[:_ROWS_JUDGED])
        numbers = 0 if fitting > 0.5 else sum(bool(is_number(self.dialect.pointed(cell))) for cell in self.rows[0])
        return (fitting > 0.5) * sum(self.numeric) / len(self.numeric), bool(self.names) and not self.commented, numbers


def is_comment(line: str) -> bool:
    return (text := line.lstrip()).startswith(COMMENTS) and not _FAILED_CELL(text)


def is_blank(line: str) -> bool:
    return not line.strip(" \t\n\f,;|")


def has_no_rows(path: str) -> bool:
    """Whether the file holds at most a title, a header and units."""
    lines = [
        line
        for _, line in _first_lines(path, 0)
        if not is_comment(line) and not all(map(_UNIT, re.split(r"[,;|\s]+", line)))
    ]
    return len(lines) < 2 or [line for line in lines if _SEPARATED(line)] == lines[-1:]


def find_shape(path: str, options: Mapping[str, Any], model: Shape | None = None) -> Shape | None:
    """None if the first lines hold no rows with numbers. The reference's shape, `model`, settles what is in doubt."""
    lines = _first_lines(path, options.get("skip_lines", 0))
    text = "".join(line for _, line in lines if not is_comment(line))
    dialects = [
        Dialect(delimiter, decimal)
        for delimiter in ([options["delimiter"]] if "delimiter" in options else DELIMITERS)
        for decimal in options.get("decimal", ".,")
        if (delimiter in text or delimiter == options.get("delimiter", " "))
        and (decimal == "." or "decimal" in options or ("," in text and (delimiter != "," or '"' in text)))
    ]
    if model is not None:
        dialects.sort(key=lambda dialect: dialect != model.dialect)
    shapes = [shape for dialect in dialects if (shape := _shape(lines, dialect, model))]
    if not shapes:
        return None
    best = max(shapes, key=lambda shape: (model is not None and len(shape.numeric) == len(model.numeric), shape.merit))
    marked = [cell for row in best.rows for cell in row if "," in cell and _COMMA_NUMBER(cell)]
    settled = "decimal" in options or best.dialect.delimiter == ";" or (model and model.dialect == best.dialect)
    if best.dialect.decimal == "," and not settled and marked and all(map(_THOUSANDS, marked)):
        raise ValueError(f"the comma in {marked[0]} may mark decimals or thousands; set `decimal` in a [[read]] table")
    return best._replace(start=options.get("skip_lines", 0)) if best.start == lines[0][0] else best


def _first_lines(path: str, skipped: int) -> list[tuple[int, str]]:
    lines, rows, characters, total = [], 0, 0, 0
    with open_text(path) as stream:
        for number, line in islice(enumerate(bounded_lines(stream)), skipped, None):
            if (total := total + len(line) + 16) > limits.MAX_HEADER_BYTES and not rows:
                break
            if not is_blank(line):
                lines.append((number, line.rstrip("\n")))
                if not is_comment(line):
                    rows, characters = rows + 1, characters + len(line)
            if rows >= SAMPLE or (rows > 3 and characters > _SAMPLE_CHARACTERS) or total > 2 * limits.MAX_HEADER_BYTES:
                break
    return lines


def _shape(lines: list[tuple[int, str]], dialect: Dialect, model: Shape | None) -> Shape | None:
    content = [(number, line, dialect.cells(line)) for number, line in lines if not is_comment(line)]
    marks = [_numbers_in(dialect.pointed("\n".join(cells)).translate(DIGITS_AS_ZEROS)) for _, _, cells in content]
    widths = Counter(len(row) for row in marks if any(row))
    # Cutting `0,5;1,5` at its commas gives a number too.
    if not widths or 2 * sum(any(map(_UNCUT, cells)) for _, _, cells in content[-3:]) > len(content[-3:]):
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    typical = [
        (cells, row) for (_, _, cells), row in zip(content, marks, strict=True) if len(row) == width and any(row)
    ]
    # A header can hold numbers and a first row a bad one, so a column's kind is that of most of its cells.
    numeric = [
        2 * sum(row[column] or _stands_for_number(cells[column]) for cells, row in typical) >= len(typical)
        for column in range(width)
    ]
    shape = Shape(dialect, 0, [], False, numeric, [], [])
    named = next(
        (index for index, row in enumerate(marks) if not any(row) and _header([content[index][2]], width, None) == 0),
        len(content),
    )
    first = next(
        (
            index
            for index, ((_, _, cells), row) in enumerate(zip(content, marks, strict=True))
            if (any(row) and shape.fits(cells)) or _is_damaged_row(cells, row, width, index, named)
        ),
        None,
    )
    if first is None:
        return None
    header = _header([cells for _, _, cells in content[:first]], width, model)
    if header is not None:
        while first > header + 1 and shape.fits(content[first - 1][2]):  # rows in which every number is missing
            first -= 1
        # Below the header, a line with a number is a row, unless it states that number.
        first = next(
            (index for index in range(header + 1, first) if any(marks[index]) and not {*"=:"} & {*content[index][1]}),
            first,
        )
    start = _first_row(lines, shape, -1 if header is None else content[header][0], content[first][0])
    names = content[header][2] if header is not None else []
    if header is None:
        names = _commented_header((line for number, line in lines if number < start), dialect, width)
    else:
        start = max(number for number, _ in lines if number < start) + 1  # empty rows may come first
    title = [line for index, (_, line, _) in enumerate(content[:first]) if index != header]
    rows, short = [cells for _, _, cells in content[first:]], None
    # As in a table of errors, whose first row has no order of convergence.
    if names and 1 < len(rows[0]) < width and shape.fits(padded := rows[0] + [""] * (width - len(rows[0]))):
        rows[0], short = padded, content[first][0] + 1
    return Shape(dialect, start, names, header is None, numeric, title, rows, short)


def _first_row(lines: list[tuple[int, str]], shape: Shape, header: int, start: int) -> int:
    """The line of the first row: `start`, unless rows whose labels begin like comments come just before it."""
    for number, line in reversed([] if shape.numeric[0] else [one for one in lines if header < one[0] < start]):
        if not is_comment(line):
            break
        cells = shape.dialect.cells(line)
        if shape.fits(cells) and cells[0] not in COMMENTS and any(is_number(shape.dialect.pointed(c)) for c in cells):
            start = number
    return start


@lru_cache(maxsize=SAMPLE)
def _numbers_in(cells: str) -> list[bool]:
    """Which cells, one on each line, are numbers. With their digits as zeros, most rows ask the same question."""
    return [bool(is_number(cell)) for cell in cells.split("\n")]


def _stands_for_number(cell: str) -> bool:
    """An empty cell does. So does `1 234,5`, which must be reported and not taken for a word."""
    return cell in GAPS or _GROUPED(cell) is not None


def _is_damaged_row(cells: list[str], marks: list[bool], width: int, index: int, named: int) -> bool:
    """A line with numbers is a row if it starts like one, or follows the first line of names, at index `named`.

    A first line of counts, such as the grid's size, is not.
    """
    if (
        len(cells) == width
        and any(marks)
        and ((index > named and "=" not in cells) or (cells[0] and not re.search(r"[^\W\d]", cells[0])))
    ):
        return True
    if index == 0 and len(cells) < width and all(map(str.isdecimal, cells)):
        return False
    return bool(marks) and marks[0] and 2 * sum(marks) >= len(marks)


def _header(above: list[list[str]], width: int, model: Shape | None) -> int | None:
    """The last line of names with a cell for each column. A line of units may follow it."""
    fitting = [
        index
        for index, cells in enumerate(above)
        if len(cells) == width
        and "=" not in cells
        and 2 * sum(cell not in GAPS for cell in cells) >= width
        and not all(map(_UNIT, cells))
    ]
    known = [index for index in fitting if model is not None and {*above[index]} == {*model.names}]
    return (known or fitting)[-1] if fitting else None


def _commented_header(lines: Iterable[str], dialect: Dialect, width: int) -> list[str]:
    comments = [line.lstrip("".join(COMMENTS) + " \t") for line in lines if is_comment(line)]
    for line in reversed([line for line in comments if re.search(r"\w", line)][-2:]):
        for names in (dialect.cells(line), line.split()):
            if len(names) == width and not all(map(_UNIT, names)) and not any(map(is_number, names)):
                return names
    return []
