"""Parsing the rows of a table whose shape is known."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field
from sciverify.data.special import Words
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.dialect import GAPS, Shape, is_blank, is_comment, is_number
from sciverify.readers.everyday.precision import earned_precisions, form_of, is_whole
from sciverify.readers.text import parse_numbers, parse_plain_rows, text_chunks

_ROWS_IN_A_PIECE = 1024


class _Rows(NamedTuple):
    """A stretch of rows: the numeric columns, those of them with empty cells, and why the rows break off.

    `empty` has, for each line of nothing but separators, the number of rows before it.
    """

    values: np.ndarray
    cells: list[list[str]] | None = None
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
        rows = None if words or shape.dialect.delimiter == shape.dialect.decimal else _plain_rows(text, shape)
        rows = rows or _careful_rows(text, shape, line)
        for index, (place, column) in enumerate(numbers.items()):
            column.append(rows.values[index], partial(_tokens, text, shape, line, place))
            column.has_gaps |= index in rows.gaps
        for place, own in words.items():
            own += [row[place] for row in rows.cells or ()]
        empty += [count + place for place in rows.empty]
        count += rows.values.shape[1]
        line += text.count("\n") if rows.cells is not None else rows.values.shape[1]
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


def _plain_rows(text: str, shape: Shape) -> _Rows | None:
    delimiter = shape.dialect.pointed(shape.dialect.delimiter)
    values = parse_plain_rows(shape.dialect.pointed(text), len(shape.numeric), delimiter)
    return None if values is None else _Rows(values)


def _tokens(text: str, shape: Shape, lines_before: int, place: int) -> list[str]:
    return [row[place] for row in _careful_rows(text, shape, lines_before).cells or ()]


def _careful_rows(text: str, shape: Shape, lines_before: int) -> _Rows:
    """Rows among comments and blank lines, with quotes, words or empty cells, up to the first that is wrong."""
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
    places = [place for place, numeric in enumerate(shape.numeric) if numeric]
    values, gaps = np.empty((len(places), len(rows))), set()
    for index, place in enumerate(places):
        tokens = [row[place] for row in rows]
        if not GAPS.isdisjoint(tokens):
            gaps.add(index)
            tokens = ["nan" if token in GAPS else token for token in tokens]
        tokens = shape.dialect.all_pointed(tokens)
        try:
            values[index, : len(rows)] = parse_numbers(tokens)
        except ValueError:
            bad = next(row for row, token in enumerate(tokens) if not is_number(token))
            damage = f"line {line_numbers[bad]}, column {place + 1}: {rows[bad][place][:40]!r} is not a number"
            values[index, :bad], rows = parse_numbers(tokens[:bad]), rows[:bad]
    return _Rows(values[:, : len(rows)], rows, gaps, damage, empty)
