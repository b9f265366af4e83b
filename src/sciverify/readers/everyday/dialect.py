"""How a table is written: its separator, decimal mark, header and kinds of column."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import compress, filterfalse
from typing import NamedTuple

DELIMITERS = ("\t", ";", ",", "|", " ")
"""In order of preference. A blank stands for any run of white space."""
COMMENTS = ("#", "%", "!", "@", "//")
GAPS = frozenset(("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"))
TRAILING_REMARK = re.compile(r"[ \t]#[ \t].*")
"""May follow a row that has only numbers."""

is_number = re.compile(
    r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[edq][+-]?\d+)?|(?:\d+\.\d*|\.\d+)[+-]\d{3}|nan|inf|infinity)",
    re.IGNORECASE | re.ASCII,
).fullmatch
# Fixed-width Fortran output leaves no blank before a minus sign.
_TOUCHING = re.compile(r"(?<=\d)(?=-\d*\.\d)")
_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')
has_decimal_comma = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?").fullmatch
is_unit = re.compile(r"[(\[].*[)\]]|-?").fullmatch
_BRACKETS_OR_WORDS = re.compile(r"\[.{0,64}?\](?!\S)|\(.{0,64}?\)(?!\S)|\S+").findall
# What a spreadsheet writes in place of a value, such as `#DIV/0!`, looks like a comment.
_FAILED_CELL = re.compile(r"#N/A|#[A-Z/0]++[!?](?:$|[,;|\t]| ++[\d.+-])|#++[,;|][+-]?\d").match
TUPLES_AS_BLANKS = bytes.maketrans(b"(),", b"   ")  # which `str.translate` takes too
_SWAP_MARKS = str.maketrans(",.", ".,")
_ROWS_JUDGED = 12


class Dialect(NamedTuple):
    """With `tuples`, brackets and commas are blanks: as in Fortran's complex `(1.0,2.0)`, or a vector `(1 2 3)`."""

    delimiter: str
    decimal: str = "."
    tuples: bool = False

    def cells(self, line: str) -> list[str]:
        line = line.translate(TUPLES_AS_BLANKS) if self.tuples else line
        if self.delimiter != " ":
            cells = line.split(self.delimiter)
            if '"' in line:
                try:
                    cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
                except csv.Error as error:
                    raise ValueError(f"a line with quotes cannot be read: {error}") from error
            return list(map(str.strip, cells))
        if '"' in line:
            return [quoted or bare for quoted, bare in _QUOTED_OR_BARE.findall(line)]
        return (_TOUCHING.sub(" ", line) if "-" in line else line).split()

    def pointed(self, text: str) -> str:
        """With a point as the decimal mark. A point that was there, which groups thousands, is no number after this."""
        return text if self.decimal == "." else text.translate(_SWAP_MARKS)

    def fault_in(self, cell: str) -> str:
        """Why this cell is no number."""
        mixed = f" where the decimal mark is {self.decimal!r}; use one mark throughout"
        return f"{cell[:40]!r} is not a number{mixed * has_either_mark(cell)}"

    def all_pointed(self, cells: Iterable[str]) -> list[str]:
        return list(cells if self.decimal == "." else map(self.pointed, cells))


class Merit(NamedTuple):
    """What speaks for one reading of a table, the weightiest first."""

    share_of_numeric_columns: float
    most_rows_fit: bool
    has_true_header: bool
    numbers_in_a_damaged_row: int


class Shape(NamedTuple):
    """A table's first lines, understood.

    Attributes:
        start: How many lines come before the first row.
        names: Empty if there is no header. `commented` says that the header is a comment, and so may be prose.
        title: The other lines above the rows that are not comments. The first `above_header` precede any header.
        comments: The last two above the rows that have words, without their marks.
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
    above_header: int = 0
    comments: list[str] = []  # noqa: RUF012

    def fits(self, row: Sequence[str]) -> bool:
        numbers = self.dialect.all_pointed(filterfalse(GAPS.__contains__, compress(row, self.numeric)))
        return len(row) == len(self.numeric) and all(map(is_number, numbers))

    def is_remark(self, line: str, cells: Sequence[str] = ()) -> bool:
        """A row's label may begin like a comment."""
        return is_comment(line) and not self.fits(cells or self.dialect.cells(line))

    @property
    def units(self) -> list[str | None]:
        """Each column's, from a line such as `[m],[m/s],-`. Below the header, the brackets may be left out."""
        width = len(self.numeric)
        for place, line in enumerate(self.title):
            unquoted = self.dialect.delimiter == " " and '"' not in line
            cells = _BRACKETS_OR_WORDS(line) if unquoted else self.dialect.cells(line)
            below = place >= self.above_header and not {*"=:"} & {*line}
            if len(cells) == width and (below or all(map(is_unit, cells))):
                units = [" ".join((cell[1:-1] if is_unit(cell) else cell).split()) or None for cell in cells]
                if units != [str(number + 1) for number in range(width)]:  # which only number the columns
                    return units
        return [None] * width

    @property
    def mixes_marks(self) -> bool:
        """Whether the first row would fit, but for having both decimal marks."""
        numbers = list(filterfalse(GAPS.__contains__, compress(self.rows[0], self.numeric)))
        both = {*",."} <= {*"".join(numbers)}
        return both and len(self.rows[0]) == len(self.numeric) and all(map(has_either_mark, numbers))

    @property
    def merit(self) -> Merit:
        judged = self.rows[:_ROWS_JUDGED]
        sound = 2 * sum(map(self.fits, judged)) > len(judged)
        share = sum(self.numeric) / len(self.numeric) if sound or self.mixes_marks else 0
        numbers = 0 if sound else sum(bool(is_number(self.dialect.pointed(cell))) for cell in self.rows[0])
        return Merit(share, sound, bool(self.names) and not self.commented, numbers)


def is_comment(line: str) -> bool:
    return (text := line.lstrip()).startswith(COMMENTS) and not _FAILED_CELL(text)


def is_blank(line: str) -> bool:
    return not line.strip(" \t\n\f,;|")


def has_either_mark(cell: str) -> bool:
    return bool(is_number(cell) or has_decimal_comma(cell))
