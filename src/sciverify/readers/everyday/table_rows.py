"""Parsing the rows of a table whose shape is known."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import fastnumbers
import numpy as np

from sciverify.data.field import Field
from sciverify.data.special import Words
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.dialect import COMMENTS, GAPS, Shape, is_blank, is_comment, is_number
from sciverify.readers.everyday.precision import earned_precisions, form_of, is_whole
from sciverify.readers.text import fortran_real, parse_plain_rows, split_cells, text_chunks

_ROWS_IN_A_PIECE = 1024
_BETWEEN_ROWS = re.compile(rf"\n[ \t]*+(?:(?:{'|'.join(COMMENTS)}).*)?(?=\n)")


class _Rows(NamedTuple):
    """A stretch of rows: the numeric columns, the others by place, which numeric ones have gaps, and any damage.

    `empty` has, for each line of nothing but separators, the number of rows before it.
    """

    values: np.ndarray
    words: Mapping[int, list[str]] = {}
    gaps: Collection[int] = ()
    damage: str | None = None
    empty: Sequence[int] = ()


def read_columns(path: str, shape: Shape, is_reference: bool) -> tuple[list[Field], str | None, list[int]]:
    """The columns, why the rows break off if they do, and the places of rows of nothing but separators."""
    places = [place for place, numeric in enumerate(shape.numeric) if numeric]
    sample = [row for row in shape.rows if len(row) == len(shape.numeric)]
    tokens = [shape.dialect.all_pointed(map(itemgetter(place), sample)) for place in places]
    printed = earned_precisions(tokens) if is_reference else [None] * len(places)
    spill = Spill()
    numbers = {
        place: Column(spill, is_whole(own), one) for place, own, one in zip(places, tokens, printed, strict=True)
    }
    words: dict[int, list[str]] = {place: [] for place in range(len(shape.numeric)) if place not in numbers}
    line, damage, count = shape.start, None, 0
    empty: list[int] = []
    for text in text_chunks(path, shape.start, _ROWS_IN_A_PIECE * len(places) * 8):
        cut_short = not text.endswith("\n") and _ends_in_mid_number(text[text.rfind("\n") + 1 :], shape, sample)
        text = text[: text.rfind("\n") + 1] if cut_short else text
        rows = _regular_rows(text, shape) or _careful_rows(text, shape, line)
        for index, (place, column) in enumerate(numbers.items()):
            column.append(rows.values[index], partial(_tokens, text, shape, line, place, rows.values.shape[1]))
            column.has_gaps |= index in rows.gaps
        for place, own in words.items():
            own += rows.words[place]
        empty += [count + place for place in rows.empty]
        count += rows.values.shape[1]
        line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))  # quicker than `count`
        if damage := rows.damage or ("the file is cut short inside its last row" if cut_short else None):
            break
    fields = {place: column.field(("row",)) for place, column in numbers.items()}
    fields |= {place: Words.lazy((len(own),), own.copy, axes=("row",)) for place, own in words.items()}
    return [fields[place] for place in range(len(shape.numeric))], damage, empty


def _ends_in_mid_number(line: str, shape: Shape, sample: list[list[str]]) -> bool:
    """Whether a last line, which has no line end, lacks cells or falls short of its column's one format."""
    if is_blank(line) or is_comment(line):
        return False
    cells = shape.dialect.cells(line)
    above = [shape.dialect.pointed(row[-1]) for row in sample if row != cells]
    forms, last = {form_of(token) for token in above}, shape.dialect.pointed(cells[-1])
    form = forms.pop() if len(forms) == 1 and len(above) > 1 else None
    if form is None or form[0] < 3 or last.lstrip("+-")[:3].lower() in ("nan", "inf"):
        return len(cells) < len(shape.numeric)
    shorter = len(last.lstrip("+-")) < min(len(token.lstrip("+-")) for token in above)
    return len(cells) < len(shape.numeric) or (form_of(last) or (0, False))[0] < form[0] or (form[1] and shorter)


def _regular_rows(text: str, shape: Shape) -> _Rows | None:
    """All rows at once, if they are sound and have no quotes. The result is that of `_careful_rows`."""
    dialect, width = shape.dialect, len(shape.numeric)
    if dialect.delimiter == dialect.decimal or '"' in text or "\0" in text:
        return None
    if rows := _plain_rows(text, shape):
        return rows

    def unless_a_row(line: re.Match[str]) -> str:
        return "" if not line[0].strip("\n ") or (shape.numeric[0] and is_comment(line[0])) else line[0]

    bare = _BETWEEN_ROWS.sub(unless_a_row, f"\n{text}\n")[1:]
    if len(bare) < len(text) and (rows := _plain_rows(bare, shape)):
        return rows
    if any(mark[0] in bare and mark in bare for mark in COMMENTS):  # one character is far quicker to rule out
        return None
    with suppress(ValueError):
        cells = split_cells(bare, width, dialect.delimiter)
        rows = _parsed([cells[place::width] for place in range(width)], shape)
        headers = shape.names and any(shape.names[place] in own for place, own in rows.words.items())
        return None if headers or np.isnan(rows.values).all(axis=0).any() else rows  # those may be blank rows
    return None


def _plain_rows(text: str, shape: Shape) -> _Rows | None:
    if not all(shape.numeric):
        return None
    delimiter = shape.dialect.pointed(shape.dialect.delimiter)
    values = parse_plain_rows(shape.dialect.pointed(text), len(shape.numeric), delimiter)
    return None if values is None else _Rows(values)


def _parsed(columns: Sequence[Sequence[str]], shape: Shape) -> _Rows:
    """Raises ValueError for a bad number."""
    values, gaps = np.empty((sum(shape.numeric), len(columns[0]))), set()

    def other_number(index: int, token: str) -> float:
        if (token := token.strip()) not in GAPS:
            return fortran_real(token)
        gaps.add(index)
        return np.nan

    for index, tokens in enumerate(map(shape.dialect.all_pointed, compress(columns, shape.numeric))):
        if not "".join(tokens).isascii():
            raise ValueError("a number is not in ASCII")
        values[index] = fastnumbers.try_array(tokens, dtype=np.float64, on_fail=partial(other_number, index))
    words = {place: list(map(str.strip, own)) for place, own in enumerate(columns) if not shape.numeric[place]}
    return _Rows(values, words, gaps)


def _tokens(text: str, shape: Shape, lines_before: int, place: int, count: int) -> list[str]:
    return [row[place] for row in _careful_cells(text, shape, lines_before)[0][:count]]


def _careful_rows(text: str, shape: Shape, lines_before: int) -> _Rows:
    """Rows among comments and blank lines, with quotes, words or empty cells, up to the first that is wrong."""
    rows, line_numbers, empty, damage = _careful_cells(text, shape, lines_before)

    def parsed(rows: list[list[str]]) -> _Rows:
        return _parsed(list(zip(*rows, strict=True)) or [()] * len(shape.numeric), shape)

    with suppress(ValueError):
        return parsed(rows)._replace(damage=damage, empty=empty)
    bad = next(index for index, row in enumerate(rows) if not shape.fits(row))
    place, cell = next(
        (place, cell)
        for place, cell in compress(enumerate(rows[bad], 1), shape.numeric)
        if cell not in GAPS and not is_number(shape.dialect.pointed(cell))
    )
    damage = f"line {line_numbers[bad]}, column {place}: {cell[:40]!r} is not a number"
    return parsed(rows[:bad])._replace(damage=damage, empty=empty)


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
        if is_comment(line) and (shape.numeric[0] or not shape.fits(cells)):  # a label may begin like a comment
            continue
        if len(cells) != width and "#" in line:
            cells = shape.dialect.cells(line.partition("#")[0])
        if len(cells) != width:
            damage = f"line {number} has {len(cells)} values, but the table has {width} columns"
            break
        rows.append(cells)
        line_numbers.append(number)
    return rows, line_numbers, empty, damage
