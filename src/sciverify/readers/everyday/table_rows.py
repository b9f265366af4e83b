"""Parsing the rows of a table whose shape is known."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, compress, filterfalse
from operator import contains
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field
from sciverify.data.special import Words
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.dialect import COMMENTS, GAPS, Shape, is_blank, is_comment, is_number
from sciverify.readers.everyday.precision import earned_precisions, form_of, is_whole
from sciverify.readers.text import BYTES_AT_ONCE, fortran_real, parse_cells, parse_numbers, text_chunks

_BYTES_PER_COLUMN = 8192
# A NaN that no text gives, so that a gap can be told from the number `nan`.
_GAP = np.uint64(0x7FF8_0000_0000_0001)
_BETWEEN_ROWS = re.compile(rf"\n[ \t]*+(?:(?:{'|'.join(COMMENTS)}).*)?(?=\n)")


class _Rows(NamedTuple):
    """A stretch of rows: the numeric columns, the others, and any damage.

    `empty` has, for each line of nothing but separators, the number of rows before it.
    """

    values: np.ndarray
    words: list[list[str]]
    damage: str | None = None
    empty: Sequence[int] = ()

    @property
    def gaps(self) -> np.ndarray:
        return self.values.view(np.uint64) == _GAP


def read_columns(path: str, shape: Shape, is_reference: bool) -> tuple[list[Field], str | None, list[int]]:
    """The columns, why the rows break off if they do, and the places of rows of nothing but separators."""
    sample = [row for row in shape.rows if len(row) == len(shape.numeric)]
    columns = compress(_transposed(sample, shape), shape.numeric)
    tokens = [shape.dialect.all_pointed(filterfalse(GAPS.__contains__, column)) for column in columns]
    printed = earned_precisions(tokens) if is_reference else [None] * len(tokens)
    spill = Spill()
    numbers = [Column(spill, is_whole(own), one) for own, one in zip(tokens, printed, strict=True)]
    words: list[list[str]] = [[] for _ in range(len(shape.numeric) - len(numbers))]
    line, damage, count = 0, None, 0
    empty: list[int] = []
    for text in text_chunks(path, max(BYTES_AT_ONCE, _BYTES_PER_COLUMN * len(numbers))):
        if line < shape.start:
            *above, text = text.split("\n", min(shape.start - line, len(text)))
            line += len(above)
        cut_short = not text.endswith("\n") and _ends_in_mid_number(text[text.rfind("\n") + 1 :], shape, sample)
        text = text[: text.rfind("\n") + 1] if cut_short else text
        rows = _regular_rows(text, shape) or _careful_rows(text, shape, line)
        cells = cache(partial(_numeric_cells, text, shape, line, rows.values.shape[1]))
        gaps = rows.gaps
        gapped = {*np.flatnonzero(gaps.any(axis=1)).tolist()}
        for index, column in enumerate(numbers):
            column.append(rows.values[index], partial(_item, cells, index), gaps[index] if index in gapped else None)
        for own, more in zip(words, rows.words, strict=True):
            own += more
        empty += [count + place for place in rows.empty]
        count += rows.values.shape[1]
        line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))  # quicker than `count`
        if damage := rows.damage or ("the file is cut short inside its last row" if cut_short else None):
            break
    kinds = (
        (Words.lazy((len(own),), own.copy, axes=("row",)) for own in words),
        (column.field(("row",)) for column in numbers),
    )
    return [next(kinds[numeric]) for numeric in shape.numeric], damage, empty


def _transposed(rows: list[list[str]], shape: Shape) -> list[tuple[str, ...]]:
    return list(zip(*rows, strict=True)) or [()] * len(shape.numeric)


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
    if shape.dialect.delimiter == shape.dialect.decimal or '"' in text:
        return None
    if rows := _plain_rows(text, shape):
        return rows

    def unless_a_row(line: re.Match[str]) -> str:
        return "" if not line[0].strip("\n ") or _is_remark(line[0][1:], shape) else line[0]

    bare = _BETWEEN_ROWS.sub(unless_a_row, f"\n{text}\n")[1:]
    return _plain_rows(bare, shape) if len(bare) < len(text) else None


def _plain_rows(text: str, shape: Shape) -> _Rows | None:
    """None unless every line is a row: neither a blank one, nor the header again."""
    dialect = shape.dialect
    try:
        values, words = parse_cells(dialect.pointed(text), shape.numeric, dialect.pointed(dialect.delimiter), _other)
    except ValueError:
        return None
    rows = _Rows(values, list(map(dialect.all_pointed, words)))  # which swaps the marks back
    names = (name for name, numeric in zip(shape.names, shape.numeric, strict=False) if not numeric)
    return None if any(map(contains, rows.words, names)) or rows.gaps.all(axis=0).any() else rows


def _is_remark(line: str, shape: Shape) -> bool:
    """A row's label may begin like a comment."""
    return is_comment(line) and not shape.fits(shape.dialect.cells(line))


def _other(token: str) -> float:
    return float(_GAP.view(np.float64)) if token in GAPS else fortran_real(token)


def _numeric_cells(text: str, shape: Shape, lines_before: int, count: int) -> list[tuple[str, ...]]:
    return list(compress(_transposed(_careful_cells(text, shape, lines_before)[0][:count], shape), shape.numeric))


def _item(columns: Callable[[], list[tuple[str, ...]]], index: int) -> tuple[str, ...]:
    return columns()[index]


def _careful_rows(text: str, shape: Shape, lines_before: int) -> _Rows:
    """Rows among comments and blank lines, or with quotes, up to the first that is wrong."""
    rows, line_numbers, empty, damage = _careful_cells(text, shape, lines_before)

    def parsed(rows: list[list[str]], damage: str | None) -> _Rows:
        columns = _transposed(rows, shape)
        tokens = shape.dialect.all_pointed(map(str.strip, chain.from_iterable(compress(columns, shape.numeric))))
        words = [list(map(str.strip, own)) for own, numeric in zip(columns, shape.numeric, strict=True) if not numeric]
        return _Rows(parse_numbers(tokens, _other).reshape(len(columns) - len(words), len(rows)), words, damage, empty)

    with suppress(ValueError):
        return parsed(rows, damage)
    bad = next(index for index, row in enumerate(rows) if not shape.fits(row))
    place, cell = next(
        (place, cell)
        for place, cell in compress(enumerate(rows[bad], 1), shape.numeric)
        if cell not in GAPS and not is_number(shape.dialect.pointed(cell))
    )
    damage = f"line {line_numbers[bad]}, column {place}: {shape.dialect.fault_in(cell)}"
    return parsed(rows[:bad], damage)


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
        if _is_remark(line, shape):
            continue
        if len(cells) != width and "#" in line:
            cells = shape.dialect.cells(line.partition("#")[0])
        if len(cells) != width:
            damage = f"line {number} has {len(cells)} values, but the table has {width} columns"
            break
        rows.append(cells)
        line_numbers.append(number)
    return rows, line_numbers, empty, damage
