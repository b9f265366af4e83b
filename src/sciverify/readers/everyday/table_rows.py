"""Parsing the rows of a table whose shape is known."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain, compress, filterfalse
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field
from sciverify.data.special import Words
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.dialect import GAPS, TRAILING_REMARK, Shape, is_blank, is_comment, is_number
from sciverify.readers.everyday.precision import Earned, earned_precisions, form_of, is_whole
from sciverify.readers.everyday.table_tidying import QUOTED_SEPARATOR, tidied, with_marks_swapped, without_quotes
from sciverify.readers.everyday.table_words import WordColumn, WordTable
from sciverify.readers.numerals import fortran_real, parse_numbers
from sciverify.readers.rows import expect_text, parse_cells, parsed_ahead
from sciverify.readers.text import BYTES_AT_ONCE, decoded, line_chunks

_BYTES_PER_COLUMN = 8192
_MOST_BYTES_AHEAD = 4 << 20  # in one chunk, since threads hold several
# A NaN that no text gives, so that a gap can be told from the number `nan`.
_GAP = np.uint64(0x7FF8_0000_0000_0001)
_GAP_AS_FLOAT = float(_GAP.view(np.float64))


class _Rows(NamedTuple):
    """A stretch of rows: the numeric columns, the others, and any damage.

    Attributes:
        words: As a `WordTable` holds them.
        gaps: Marks the cells without data, in the numeric columns that have some.
        lines: How many lines the stretch has, rows or not.
        empty: For each line of nothing but separators, the number of rows before it.
        bad_column: The place of the cell that is the damage, if one is.
        plain: The text that the fast parsers took, if they did.
    """

    values: np.ndarray
    words: bytes
    gaps: dict[int, np.ndarray]
    lines: int
    damage: str | None = None
    empty: Sequence[int] = ()
    bad_column: int | None = None
    plain: bytes | None = None


class Columns(NamedTuple):
    """A table's `fields`; and of all its rows, what `_Rows` says of a stretch."""

    fields: list[Field]
    damage: str | None
    empty: list[int]
    bad_column: int | None


class _Chunk:
    """Whole lines of a table, below its header. Any thread can make one."""

    def __init__(self, shape: Shape, text: bytes) -> None:
        last = b"" if text.endswith(b"\n") else text[text.rfind(b"\n") + 1 :]
        self.cut_short = bool(last) and _ends_in_mid_number(decoded(last), shape)
        self.shape, self.text = shape, text.removesuffix(last) if self.cut_short else text
        self.regular = _regular_rows(self.text, shape)
        self.cells: Sequence[Sequence[str]] | None = None

    def tokens(self, lines_before: int, count: int, index: int) -> Sequence[str]:
        """The first `count` cells of a numeric column."""
        if self.cells is None and self.regular and self.regular.plain:
            delimiter, width = self.shape.dialect.delimiter, len(self.shape.numeric)
            text = decoded(self.regular.plain).replace("\n", delimiter)
            cells = text.split(None if delimiter == " " else delimiter)
            if len(cells) - (delimiter != " ") == count * width:
                self.cells = [cells[place::width][:count] for place in compress(range(width), self.shape.numeric)]
        if self.cells is None:
            rows = _careful_cells(decoded(self.text), self.shape, lines_before)[0][:count]
            self.cells = list(compress(_transposed(rows, self.shape), self.shape.numeric))
        return self.cells[index]


class _Sample:
    """The first cells of the numeric columns, kept as one string since a field may outlive its file by far."""

    def __init__(self, columns: list[tuple[str, ...]], shape: Shape) -> None:
        self.text, self.dialect = "\n\n".join(map("\n".join, map(_with_data, columns))), shape.dialect

    @cached_property
    def precisions(self) -> list[Earned]:
        return earned_precisions([column.split("\n") for column in self.dialect.pointed(self.text).split("\n\n")])

    def precision(self, index: int) -> Earned:
        return self.precisions[index]


def _with_data(cells: Iterable[str]) -> Iterator[str]:
    return filterfalse(GAPS.__contains__, cells)


def read_reference(path: str, shape: Shape) -> tuple[Columns, Shape]:
    """With its shape put right for the columns that are empty up to their first word."""
    read = read_columns(path, shape, is_reference=True)
    if read.bad_column is None:
        return read, shape
    unseen = {
        place
        for place, cells in enumerate(_transposed(_whole_rows(shape), shape))
        if shape.numeric[place] and is_empty(read.fields[place]) and not any(map(is_number, cells))
    }
    if read.bad_column not in unseen or len(unseen) == sum(shape.numeric):
        return read, shape
    fields = read_columns(path, _with_words(shape, unseen), is_reference=False).fields
    shape = _with_words(shape, {place for place in unseen if _holds_words(fields[place])})
    return read_columns(path, shape, is_reference=True), shape


def _with_words(shape: Shape, places: set[int]) -> Shape:
    return shape._replace(numeric=[kind and place not in places for place, kind in enumerate(shape.numeric)])


def _holds_words(column: Field) -> bool:
    cells = list(_with_data(column.words())) if isinstance(column, Words) else []
    return bool(cells) and cells[0][0].isalpha() and not any(map(is_number, cells))


def is_empty(column: Field) -> bool:
    return column.dtype.kind == "f" and all(np.isnan(block).all() for block in column.blocks())


def read_columns(path: str, shape: Shape, is_reference: bool) -> Columns:
    first = list(compress(_transposed(_whole_rows(shape), shape), shape.numeric))
    spill, sample = Spill(), _Sample(first, shape) if is_reference else None
    numbers = [
        Column(spill, is_whole(_with_data(cells)), None if sample is None else partial(sample.precision, index))
        for index, cells in enumerate(first)
    ]
    words: list[bytes] = []
    line, damage, count = shape.start, None, 0
    empty: list[int] = []
    bad_column = None
    with closing(_chunks(path, shape, is_reference)) as chunks:
        for chunk in chunks:
            rows = chunk.regular or _careful_rows(decoded(chunk.text), shape, line)
            tokens = partial(chunk.tokens, line, rows.values.shape[1])
            for index, (column, values) in enumerate(zip(numbers, rows.values, strict=True)):
                column.append(values, partial(tokens, index), rows.gaps.get(index))
            words.append(rows.words)
            empty += [count + place for place in rows.empty]
            line, count = line + rows.lines, count + rows.values.shape[1]
            if damage := rows.damage or ("the file is cut short inside its last row" if chunk.cut_short else None):
                bad_column = rows.bad_column
                break
    table = WordTable(b"".join(words), len(shape.numeric) - len(numbers))
    kinds = (
        (Words.lazy((count,), WordColumn(table, place), axes=("row",)) for place in range(table.width)),
        (column.field(("row",)) for column in numbers),
    )
    return Columns([next(kinds[numeric]) for numeric in shape.numeric], damage, empty, bad_column)


def _chunks(path: str, shape: Shape, is_reference: bool) -> Generator[_Chunk, None, None]:
    size, step = os.path.getsize(path), max(BYTES_AT_ONCE, _BYTES_PER_COLUMN * sum(shape.numeric))
    expect_text(size * (2 if is_reference else 1))
    pieces = _below(line_chunks(path, step), shape.start)
    yield from parsed_ahead(partial(_Chunk, shape), pieces, step < size and step <= _MOST_BYTES_AHEAD)


def _below(chunks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    for text in chunks:
        if lines:
            *above, text = text.split(b"\n", min(lines, len(text)))
            lines -= len(above)
        if text:
            yield text


def _whole_rows(shape: Shape) -> list[list[str]]:
    width = len(shape.numeric)
    return [row for row in shape.rows if len(row) == width]


def _transposed(rows: list[list[str]], shape: Shape) -> list[tuple[str, ...]]:
    return list(zip(*rows, strict=True)) or [()] * len(shape.numeric)


def _ends_in_mid_number(line: str, shape: Shape) -> bool:
    """Whether a last line, which has no line end, lacks cells or falls short of its column's one format."""
    if is_blank(line) or is_comment(line):
        return False
    cells = shape.dialect.cells(line)
    above = [shape.dialect.pointed(row[-1]) for row in _whole_rows(shape) if row != cells]
    forms, last = {form_of(token) for token in above}, shape.dialect.pointed(cells[-1])
    form = forms.pop() if len(forms) == 1 and len(above) > 1 else None
    if form is None or form[0] < 3 or last.lstrip("+-")[:3].lower() in ("nan", "inf"):
        return len(cells) < len(shape.numeric)
    shorter = len(last.lstrip("+-")) < min(len(token.lstrip("+-")) for token in above)
    return len(cells) < len(shape.numeric) or (form_of(last) or (0, False))[0] < form[0] or (form[1] and shorter)


def _regular_rows(text: bytes, shape: Shape) -> _Rows | None:
    """All rows at once, if they are sound. The result is that of `_careful_rows`."""
    if shape.dialect.delimiter == shape.dialect.decimal:
        return None
    marked = QUOTED_SEPARATOR.encode() in text
    with suppress(ValueError):  # a line that cannot be split must not cost the rows above an earlier fault
        for plain, dropped in tidied(text, shape):
            if rows := _plain_rows(plain, shape, marked):
                return rows._replace(lines=rows.lines + dropped) if dropped else rows
    return None


def _plain_rows(text: bytes, shape: Shape, marked: bool) -> _Rows | None:
    """None unless every line is a row: neither a blank one, nor the header again."""
    dialect, gaps_met = shape.dialect, False

    def other(token: str) -> float:
        nonlocal gaps_met
        gaps_met = gaps_met or token in GAPS
        return _other(token)

    try:
        pointed = text if dialect.decimal == "." else with_marks_swapped(text)
        values, words = parse_cells(pointed, shape.numeric, dialect.pointed(dialect.delimiter), other)
    except ValueError:
        return None
    if dialect.decimal != ".":
        words = with_marks_swapped(words)  # back again
    if b'"' in words and b'"' in (words := without_quotes(words, "\n")):
        return None
    if not marked:
        words = words.replace(QUOTED_SEPARATOR.encode(), dialect.delimiter.encode())
    gaps = _gaps(values) if gaps_met else {}
    if _may_hold_header(words, shape) or (len(gaps) == len(values) and np.logical_and.reduce([*gaps.values()]).any()):
        return None
    return _Rows(values, words, gaps, values.shape[1], plain=text)


def _may_hold_header(words: bytes, shape: Shape) -> bool:
    """Only one whose other names are numbers can have been parsed as a row."""
    return bool(words) and shape.fits(shape.names) and not {*shape.names}.isdisjoint(WordTable(words, 1).cells)


def _other(token: str) -> float:
    return _GAP_AS_FLOAT if token in GAPS else fortran_real(token)


def _gaps(values: np.ndarray) -> dict[int, np.ndarray]:
    gaps = values.view(np.uint64) == _GAP
    return {index: gaps[index] for index in np.flatnonzero(gaps.any(axis=1)).tolist()} if np.count_nonzero(gaps) else {}


def _careful_rows(text: str, shape: Shape, lines_before: int) -> _Rows:
    """Rows among comments and blank lines, or with quotes, up to the first that is wrong."""
    rows, line_numbers, empty, damage = _careful_cells(text, shape, lines_before)

    def parsed(rows: list[list[str]], damage: str | None) -> _Rows:
        columns = _transposed(rows, shape)
        tokens = shape.dialect.all_pointed(map(str.strip, chain.from_iterable(compress(columns, shape.numeric))))
        labelled = [not numeric for numeric in shape.numeric]
        words = (
            "".join(f"{cell}\n" for row in rows for cell in compress(row, labelled)).encode() if any(labelled) else b""
        )
        values = parse_numbers(tokens, _other).reshape(sum(shape.numeric), len(rows))
        return _Rows(values, words, _gaps(values), text.count("\n"), damage, empty)

    with suppress(ValueError):
        return parsed(rows, damage)
    bad = next(index for index, row in enumerate(rows) if not shape.fits(row))
    place, cell = next(
        (place, cell)
        for place, cell in compress(enumerate(rows[bad], 1), shape.numeric)
        if cell not in GAPS and not is_number(shape.dialect.pointed(cell))
    )
    damage = f"line {line_numbers[bad]}, column {place}: {shape.dialect.fault_in(cell)}"
    return parsed(rows[:bad], damage)._replace(bad_column=place - 1)


def _careful_cells(
    text: str, shape: Shape, lines_before: int
) -> tuple[list[list[str]], list[int], list[int], str | None]:
    """The rows, the numbers of their lines, the places of empty rows, and why the rows break off."""
    rows: list[list[str]] = []
    line_numbers, empty, damage, width = [], [], None, len(shape.numeric)
    for number, line in enumerate(text.split("\n"), lines_before + 1):
        if is_blank(line):
            if shape.dialect.delimiter != " " and line.count(shape.dialect.delimiter) == width - 1 > 0:
                empty.append(len(rows))
            continue
        if (cells := shape.rows[0] if number == shape.short else shape.dialect.cells(line)) == shape.names:
            continue
        if shape.is_remark(line, cells):
            continue
        if "#" in line and all(shape.numeric) and number != shape.short and TRAILING_REMARK.search(line):
            cells = shape.dialect.cells(line := TRAILING_REMARK.sub("", line))
        if len(cells) != width and "#" in line:
            cells = shape.dialect.cells(line.partition("#")[0])
        if len(cells) != width:
            damage = f"line {number} has {len(cells)} values, but the table has {width} columns"
            break
        rows.append(cells)
        line_numbers.append(number)
    return rows, line_numbers, empty, damage
