"""Judging a table's shape from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from sciverify.data import limits
from sciverify.readers.everyday.dialect import (
    COMMENTS,
    DELIMITERS,
    GAPS,
    TRAILING_REMARK,
    Dialect,
    Shape,
    has_decimal_comma,
    has_either_mark,
    is_blank,
    is_comment,
    is_number,
    is_unit,
)
from sciverify.readers.everyday.precision import SAMPLE
from sciverify.readers.files import File
from sciverify.readers.numerals import DIGITS_AS_ZEROS
from sciverify.readers.text import decoded, line_chunks

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}").fullmatch
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:[., '\xa0\u202f]\d{3})++(?:[.,]\d+)?|[+-]?\d+,\d+").fullmatch
_NUMBERS_THEN_REMARK = re.compile(rf"([-+.,;|\d\seEdD]*\d) *{TRAILING_REMARK.pattern}").match
_UNCUT = re.compile(r"[\d.+-]++[;\t][\d+-]").match
_TUPLE = re.compile(r"\( *+[\d.+-][\d.+eEdD-]*+[ ,]++[\d.+-]").search
_NO_VALUE = re.compile(r"\*{3,}|[+-]?nan\(\w*\)", re.IGNORECASE).fullmatch  # Fortran's overflow, and a C library's NaN
_SEPARATED = re.compile(r"[,;|\t]").search
_SAMPLE_CHARACTERS = 32_768


class _Line(NamedTuple):
    number: int
    text: str
    is_comment: bool


def has_no_rows(path: str) -> bool:
    """Whether the file holds at most a title, a header and units."""
    lines = [
        line.text
        for line in _first_lines(path, 0)
        if not line.is_comment and not all(map(is_unit, re.split(r"[,;|\s]+", line.text)))
    ]
    return len(lines) < 2 or [line for line in lines if _SEPARATED(line)] == lines[-1:]


def find_shape(path: str, options: Mapping[str, Any], model: Shape | None = None) -> Shape | None:
    """None if the first lines hold no rows with numbers. The reference's shape, `model`, settles what is in doubt."""
    skipped = options.get("skip_lines", 0)
    lines = _first_lines(path, skipped)
    delimiter, decimal = options.get("delimiter"), options.get("decimal")
    if model is None:
        shape = _shape_of_reference(lines, delimiter, decimal)
    else:
        shape = _best_shape(_without_remarks(lines) if all(model.numeric) else lines, delimiter, decimal, model)
    return shape._replace(start=skipped) if shape and shape.start == lines[0].number else shape


@lru_cache(maxsize=1)
def shape_of(file: File) -> Shape | None:
    """Of a file that has no model. A reference is asked when it is listed and read, and again for its candidate."""
    return find_shape(file.path, file.options)


def _shape_of_reference(lines: tuple[_Line, ...], delimiter: str | None, decimal: str | None) -> Shape | None:
    judge = partial(_best_shape, delimiter=delimiter, decimal=decimal, model=None)
    if (cut := _without_remarks(lines)) == lines or (bare := judge(cut)) is None or not all(bare.numeric):
        return judge(lines)
    for separator in (bare.dialect.delimiter, delimiter):
        with suppress(ValueError):
            if (whole := judge(lines, delimiter=separator)) and _remarks_are_cells(whole, bare):
                return whole
    return bare


def _remarks_are_cells(whole: Shape, bare: Shape) -> bool:
    """They are if the header nearest to the rows names them; or else if separators set apart numbers after them."""
    with_them, without = ((-1 if one.commented else one.above_header, bool(one.names)) for one in (whole, bare))
    more_numbers = whole.dialect.delimiter != " " and sum(whole.numeric) > sum(bare.numeric)
    return whole.merit.most_rows_fit and (more_numbers if with_them == without else with_them > without)


def _without_remarks(lines: Iterable[_Line]) -> tuple[_Line, ...]:
    return tuple(
        line._replace(text=numbers[1]) if "#" in line.text and (numbers := _NUMBERS_THEN_REMARK(line.text)) else line
        for line in lines
    )


def _best_shape(
    lines: Sequence[_Line], delimiter: str | None, decimal: str | None, model: Shape | None
) -> Shape | None:
    text = "".join(line.text for line in lines if not line.is_comment)
    dialects = [
        Dialect(separator, mark)
        for separator in delimiter or DELIMITERS
        for mark in decimal or ".,"
        if (separator in text or separator == (delimiter or " "))
        and (mark == "." or decimal or ("," in text and (separator != "," or '"' in text)))
    ]
    if model is not None:
        dialects.sort(key=lambda dialect: dialect != model.dialect)
    ranked = []
    for shape in filter(None, (_shape(lines, dialect, model) for dialect in dialects)):
        as_wide, merit = model is None or len(shape.numeric) == len(model.numeric), shape.merit
        ranked.append(((as_wide, merit), shape))
        # All columns are numbers, and no line is left that another dialect could take for a header.
        settled = merit.has_true_header or (not shape.title and shape.fits(shape.rows[0]))
        if as_wide and merit.most_rows_fit and all(shape.numeric) and settled:
            break
    best = max(ranked, key=itemgetter(0), default=((), None))[1]
    unnamed = best is None or not (best.names or all(best.numeric))
    if (model.dialect.tuples if model else unnamed and delimiter in (None, " ") and decimal != ",") and _TUPLE(text):
        tupled = _shape(lines, Dialect(" ", tuples=True), model)
        best = tupled if tupled and all(tupled.numeric) and tupled.merit.most_rows_fit else best
    if best is None:
        return None
    known = decimal or best.dialect.delimiter == ";" or (model and model.dialect == best.dialect)
    if best.dialect.decimal == "," and not known:
        marked = [cell for row in best.rows for cell in row if has_decimal_comma(cell)]
        if marked and all(map(_THOUSANDS, marked)):
            raise ValueError(
                f"the comma in {marked[0]} may mark decimals or thousands; set `decimal` in a [[read]] table"
            )
    return best


def _first_lines(path: str, skipped: int) -> tuple[_Line, ...]:
    """Those that are not blank, as far as a sample of the rows."""
    lines, rows, characters, total = [], 0, 0, 0
    chunks = map(decoded, line_chunks(path, _SAMPLE_CHARACTERS))
    every = chain.from_iterable(text.removesuffix("\n").split("\n") for text in chunks)
    for number, text in islice(enumerate(every), skipped, None):
        if (total := total + len(text) + 17) > limits.MAX_HEADER_BYTES and not rows:
            break
        if not is_blank(text):
            lines.append(line := _Line(number, text, is_comment(text)))
            if not line.is_comment:
                rows, characters = rows + 1, characters + len(text) + 1
        if rows >= SAMPLE or (rows > 3 and characters > _SAMPLE_CHARACTERS) or total > 2 * limits.MAX_HEADER_BYTES:
            break
    return tuple(lines)


def _shape(lines: Sequence[_Line], dialect: Dialect, model: Shape | None) -> Shape | None:
    content = [line for line in lines if not line.is_comment]
    rows = [dialect.cells(line.text) for line in content]
    if model is not None and max(map(len, rows), default=0) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} columns")
    marks = _numbers_in(content, dialect)
    widths = Counter(map(len, filter(any, marks)))
    # Cutting `0,5;1,5` at its commas gives a number too.
    if not widths or 2 * sum(any(map(_UNCUT, cells)) for cells in rows[-3:]) > len(rows[-3:]):
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    shape = Shape(dialect, 0, [], False, _numeric_columns(rows, marks, width), [], [])
    header, first = _header_and_first_row(content, rows, marks, shape, model)
    if first is None:
        return None
    start = _first_row(lines, shape, -1 if header is None else content[header].number, content[first].number)
    above = takewhile(lambda line: line.number < start, lines)
    comments = [line.text.lstrip("".join(COMMENTS) + " \t") for line in above if line.is_comment]
    comments = [line for line in comments if re.search(r"\w", line)][-2:]
    if header is None:
        names = _commented_header(comments, dialect, width)
    else:
        names = rows[header]
        start = max(line.number for line in lines if line.number < start) + 1  # empty rows may come first
    title = [line.text for index, line in enumerate(content[:first]) if index != header]
    rows, short = rows[first:], None
    # As in a table of errors, whose first row has no order of convergence.
    if names and 1 < len(rows[0]) < width and shape.fits(padded := rows[0] + [""] * (width - len(rows[0]))):
        rows[0], short = padded, content[first].number + 1
    above_header = first if header is None else header
    return Shape(dialect, start, names, header is None, shape.numeric, title, rows, short, above_header, comments)


def _numbers_in(lines: Sequence[_Line], dialect: Dialect) -> list[list[bool]]:
    """Which cells are numbers. With their digits as zeros, most lines ask the same question."""
    kinds = "".join(f"{line.text}\n" for line in lines).translate(DIGITS_AS_ZEROS).split("\n")[:-1]
    marks = {kind: [bool(is_number(dialect.pointed(cell))) for cell in dialect.cells(kind)] for kind in {*kinds}}
    return [marks[kind] for kind in kinds]


def _numeric_columns(rows: list[list[str]], marks: list[list[bool]], width: int) -> list[bool]:
    """A header can hold numbers and a first row a bad one, so a column's kind is that of most of its cells."""
    typical = [index for index, row in enumerate(marks) if len(row) == width and any(row)]
    return [
        all(column)
        or 2 * sum(marks[index][place] or _stands_for_number(rows[index][place]) for index in typical) >= len(typical)
        for place, column in enumerate(zip(*(marks[index] for index in typical), strict=True))
    ]


def _header_and_first_row(
    content: list[_Line], rows: list[list[str]], marks: list[list[bool]], shape: Shape, model: Shape | None
) -> tuple[int | None, int | None]:
    """Their places among the lines that are not comments."""
    width, places = len(shape.numeric), range(len(rows))
    named = next((at for at in places if not any(marks[at]) and _could_be_header(rows[at], width)), len(rows))
    starts = (
        at
        for at in places
        if (any(marks[at]) and shape.fits(rows[at])) or _is_damaged_row(rows[at], marks[at], width, at, named)
    )
    if (first := next(starts, None)) is None:
        return None, None
    # The last line of names, which a line of units may follow; or the last that has the reference's names.
    headers = [at for at in range(first) if _could_be_header(rows[at], width)]
    if not headers:
        return None, first
    header = max(headers, key=lambda at: (model is not None and {*rows[at]} == {*model.names}, at))
    while first > header + 1 and shape.fits(rows[first - 1]):  # rows in which every number is missing
        first -= 1
    # Below the header, a line with a number is a row, unless it states that number.
    below = (at for at in range(header + 1, first) if any(marks[at]) and not {*"=:"} & {*content[at].text})
    return header, next(below, first)


def _first_row(lines: Sequence[_Line], shape: Shape, header: int, start: int) -> int:
    """The line of the first row: `start`, unless rows whose labels begin like comments come just before it."""
    for line in reversed([] if shape.numeric[0] else [one for one in lines if header < one.number < start]):
        if not line.is_comment:
            break
        cells = shape.dialect.cells(line.text)
        if shape.fits(cells) and cells[0] not in COMMENTS and any(is_number(shape.dialect.pointed(c)) for c in cells):
            start = line.number
    return start


def _stands_for_number(cell: str) -> bool:
    """An empty cell does. So do `1 234,5` and the other decimal mark, which are faults and not words."""
    return cell in GAPS or bool(_GROUPED(cell)) or has_either_mark(cell)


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
    if len(cells) == width > 1 and all(map(_NO_VALUE, cells)):
        return True
    if index == 0 and len(cells) < width and all(map(str.isdecimal, cells)):
        return False
    return bool(marks) and marks[0] and 2 * sum(marks) >= len(marks)


def _could_be_header(cells: list[str], width: int) -> bool:
    return (
        len(cells) == width
        and "=" not in cells
        and 2 * sum(cell not in GAPS for cell in cells) >= width
        and not all(map(is_unit, cells))
    )


def _commented_header(comments: list[str], dialect: Dialect, width: int) -> list[str]:
    for line in reversed(comments):
        for names in (dialect.cells(line), line.split()):
            if len(names) == width and not all(map(is_unit, names)) and not any(map(is_number, names)):
                return names
    return []
