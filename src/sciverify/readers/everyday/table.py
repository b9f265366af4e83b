"""Delimited and whitespace tables. Each column is a field."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import open_binary
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Words
from sciverify.readers.everyday.bookkeeping import is_bookkeeping
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.dialect import GAPS, Shape, find_shape, has_no_rows, is_blank, is_comment, is_number
from sciverify.readers.everyday.precision import earned_precisions, form_of, is_whole
from sciverify.readers.everyday.roles import find_history
from sciverify.readers.everyday.series import are_names, check_options, file_series, is_count
from sciverify.readers.files import File
from sciverify.readers.text import expect_text, parse_numbers, parse_plain_rows, text_chunks

_SPREADSHEET = re.compile(r"\.[ct]sv$", re.IGNORECASE).search
_DATA = re.compile(r"\.(dat|tab|txt|asc)$", re.IGNORECASE).search
_NEVER = re.compile(
    r"\.(log|err|in|inp|ini|par|nml|cfg|conf|pid|json|jsonl|toml|ya?ml|xml|xdmf|md|sh|py|lua|c|h|cpp|f|f90)$"
    r"|^(athinput|slurm-|std(out|err)|(input|log|version|data\.\w+)$)",
    re.IGNORECASE,
).search
_ONLY_DATA = re.compile(r"\.(dat|tab|asc)$", re.IGNORECASE).search
_BROKEN_NUMBER = re.compile(r"(?!--)[\d.*+-][\d.*+eEdD-]*").fullmatch
# A number, perhaps after its name; not a part of a word, a date, a time of day or a version.
_STATED = re.compile(
    r"(?:(?<!\w)(?P<name>\w{1,64}+)\s*+)??(?P<sign>(?:=|(?<!\d):)\s*+)?(?<![\w.+/-])(?<!\d:)"
    r"(?P<number>[+-]?(?:(?:\d++\.\d*+|\.\d++)(?:[eEdD][+-]?\d++)?+|\d++(?:[eEdD][+-]?\d++)?+(?!\w)))(?![.:/-]\d)",
    re.ASCII,
)
_MAX_TITLE_LINES, _TAIL_BYTES = 12, 2048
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


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    check_options(
        files,
        delimiter=(
            lambda mark: len(mark) == 1 and mark.isascii() and mark not in '0123456789.+-eE"\n',
            "one character",
        ),
        decimal=((".", ",").__contains__, "'.' or ','"),
        skip_lines=(is_count, "a number of lines"),
        columns=(are_names, "a list of distinct names"),
    )
    # A file that only the candidate has is not compared, so its name is enough.
    is_table = _is_table if reference is None or reference.lone else lambda file: _SPREADSHEET(file.name)
    return file_series((file for file in files if file.claimed or is_table(file)), reference, _load)


def _is_table(file: File) -> bool:
    """A damaged table must be taken, so that it is reported; a log or an input deck must not."""
    if file.options.keys() - {"format"}:
        return "pattern" not in file.options
    spreadsheet = bool(_SPREADSHEET(file.name))
    if b"\0" in file.head or not file.head:
        return spreadsheet
    if _NEVER(file.basename) and not spreadsheet:
        return False
    try:
        shape = find_shape(file.path, {})
    except (ValueError, OSError):
        return spreadsheet or bool(_DATA(file.name))
    if shape is None:
        return bool(spreadsheet or _ONLY_DATA(file.name)) and has_no_rows(file.path)
    if spreadsheet:
        return True
    labels = shape.numeric.count(False)
    if len(shape.title) > _MAX_TITLE_LINES or labels > bool(shape.names and _DATA(file.name)):
        return False
    if len(shape.rows) <= len(shape.title):
        return False
    odd = [row for row in shape.rows + _last_rows(file.path, shape) if not shape.fits(row) and row != shape.names]
    mostly_numbers = 2 * sum(map(shape.fits, shape.rows)) > len(shape.rows)
    if any(not is_number(first := shape.dialect.pointed(row[0])) and not _BROKEN_NUMBER(first) for row in odd):
        return mostly_numbers and bool(_ONLY_DATA(file.name))
    last_only = len({tuple(row) for row in odd}) == 1 and odd[-1:] == _last_rows(file.path, shape)[-1:]
    return not odd or last_only or (bool(_DATA(file.name)) and mostly_numbers)


def _last_rows(path: str, shape: Shape) -> list[list[str]]:
    with open_binary(path) as stream:
        start = stream.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
        lines = stream.read(_TAIL_BYTES).decode("utf-8-sig", "replace").splitlines()[bool(start) :]
    kept = [line for line in lines if not is_blank(line) and not is_comment(line)]
    return [shape.dialect.cells(line) for line in kept[-min(len(shape.rows), 3) :]]


def _load(file: File, model: File | None) -> Frame:
    if b"\0" in file.head:
        raise ValueError("it is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    ours = None if model is None else find_shape(model.path, model.options)
    shape = find_shape(file.path, file.options, ours)
    if shape is None:
        raise ValueError("it has no rows of numbers")
    if len(shape.numeric) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} columns")
    names = _names(shape, file, ours)
    if ours is not None and model is not None:
        kinds = dict(zip(_names(ours, model, None), ours.numeric, strict=True))
        shape = shape._replace(numeric=[kinds.get(*column) for column in zip(names, shape.numeric, strict=True)])
    expect_text(os.path.getsize(file.path) * (1 if model else 2))
    columns, damage, empty = _columns(file.path, shape, is_reference=model is None)
    # A separator at the end of each line makes a column of nothing.
    blank = not (shape.names and shape.names[-1]) and not any(row[-1] for row in shape.rows)
    fields = dict(zip(names, columns, strict=True))
    if blank and columns[-1].dtype.kind == "f" and all(np.isnan(block).all() for block in columns[-1].blocks()):
        del fields[names[-1]]
    if ours is not None and not ours.names and len(fields) > len(ours.numeric):
        raise ValueError(f"it has {len(fields)} columns; the reference has {len(ours.numeric)}, without names")
    find_history(fields, increasing=model is None)
    if damage is not None and all(field.rows is None for field in fields.values()):
        raise ValueError(damage)
    # Without times, a row is known only by its place, which an empty row above it shifts.
    inner = [place for place in empty if place < columns[0].size]
    if inner and all(field.rows is None for field in fields.values()):
        if ours is not None and model is not None:
            wanted, _, places = _columns(model.path, ours, is_reference=False)
            if places and places[0] == wanted[0].size:
                raise ValueError(f"it has an empty row after {inner[0]} rows; the reference has those only at its end")
        fields[_unused("empty_rows", fields)] = Field.of(inner, role=Role.GRID)
    stated = (one for line in shape.title for one in _stated(line, shape.dialect.decimal))
    counts: Counter[str] = Counter()
    for name, token in islice(stated, limits.MAX_FIELDS):
        stem, role = ("title_bookkeeping", Role.INFO) if is_bookkeeping(name) else ("title", Role.VALUE)
        counts[stem] += 1
        key = stem if counts[stem] == 1 else f"{stem}#{counts[stem]}"
        fields[_unused(key, fields)] = Field.of(parse_numbers([token])[0], role=role)
    return Frame(fields, damage=damage and f"{file.name}: {damage}")


def _unused(name: str, names: Collection[str]) -> str:
    while name in names:
        name = f"@{name}"
    return name


def _stated(line: str, decimal: str) -> Iterator[tuple[str, str]]:
    """The numbers of a title line, with any names. In prose, as in `run 7`, a whole number is a label."""
    if all(map(str.isdecimal, line.split())):
        yield from (("", token) for token in line.split())
        return
    for match in _STATED.finditer(re.sub(r"(?<=\d),(?=\d)", ".", line) if decimal == "," else line):
        if match["sign"] or not match["number"].isdecimal():
            yield match["name"] or "", match["number"]


def _names(shape: Shape, file: File, ours: Shape | None) -> list[str]:
    width = len(shape.numeric)
    names = file.options.get("columns", shape.names or [""] * width)
    if len(names) != width:
        raise ValueError(f"it has {width} columns, but the rubric names {len(names)}")
    if ours is not None and "columns" not in file.options:
        spelling = {name.casefold(): name for name in ours.names}
        if len(spelling) == len(ours.names):
            names = [name if name in ours.names else spelling.get(name.casefold(), name) for name in names]
        # Without a true header on both sides, columns pair by position, unless a name says otherwise.
        wanted = ours.names or [""] * len(ours.numeric)
        if (shape.commented or ours.commented) and len(wanted) == width:
            in_place = all(name == want or name not in wanted for name, want in zip(names, wanted, strict=True))
            names = wanted if in_place or not any(names) else names
    seen: Counter[str] = Counter()
    distinct = []
    for number, name in enumerate(names, 1):
        name = name or f"column{number}"
        while name in seen:
            seen[name] += 1
            name = f"{name}#{seen[name] + 1}"
        seen[name] = 0
        distinct.append(name)
    return distinct


def _columns(path: str, shape: Shape, is_reference: bool) -> tuple[list[Field], str | None, list[int]]:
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
