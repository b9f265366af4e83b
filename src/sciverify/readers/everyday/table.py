"""Delimited and whitespace tables. Each column is a field."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.readers.everyday.bookkeeping import is_bookkeeping
from sciverify.readers.everyday.dialect import Dialect, Shape, find_shape, shape_of
from sciverify.readers.everyday.roles import find_history
from sciverify.readers.everyday.series import are_names, check_options, file_series, is_count
from sciverify.readers.everyday.table_detection import is_spreadsheet, is_table
from sciverify.readers.everyday.table_rows import read_columns
from sciverify.readers.files import File
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.text import AFTER_STRAY_BYTE

# A number, perhaps after its name; not a part of a word, a date, a time of day or a version.
_STATED = re.compile(
    r"(?:(?<!\w)(?P<name>\w{1,64}+)\s*+)??(?P<sign>(?:=|(?<!\d):)\s*+)?"
    rf"(?:(?<![\w.+/-])|{AFTER_STRAY_BYTE})(?<!\d:)"
    r"(?P<number>[+-]?(?:(?:\d++\.\d*+|\.\d++)(?:[eEdD][+-]?\d++)?+|\d++(?:[eEdD][+-]?\d++)?+(?!\w)))(?![.:/-]\d)",
    re.ASCII,
)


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
    takes = is_table if reference is None or reference.lone else lambda file: is_spreadsheet(file.name)
    return file_series((file for file in files if file.claimed or takes(file)), reference, _load)


def _load(file: File, model: File | None) -> Frame:
    if b"\0" in file.head:
        raise ValueError("it is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    ours = None if model is None else shape_of(model)
    shape = shape_of(file) if model is None else find_shape(file.path, file.options, ours)
    if shape is None:
        raise ValueError("it has no rows of numbers")
    if len(shape.numeric) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} columns")
    names = _names(shape, file, ours)
    if ours is not None and model is not None:
        kinds = dict(zip(_names(ours, model, None), ours.numeric, strict=True))
        shape = shape._replace(numeric=[kinds.get(*column) for column in zip(names, shape.numeric, strict=True)])
    columns, damage, empty = read_columns(file.path, shape, is_reference=model is None)
    for column, units in zip(columns, shape.units, strict=True):
        column.units = units
    # A separator at the end of each line makes a column of nothing.
    blank = not (shape.names and shape.names[-1]) and not any(row[-1] for row in shape.rows)
    fields = dict(zip(names, columns, strict=True))
    if blank and columns[-1].dtype.kind == "f" and all(np.isnan(block).all() for block in columns[-1].blocks()):
        del fields[names[-1]]
    if ours is not None and not ours.names and len(fields) > len(ours.numeric):
        raise ValueError(f"it has {len(fields)} columns; the reference has {len(ours.numeric)}, without names")
    find_history(fields, increasing=model is None)
    timed = any(field.rows is not None for field in fields.values())
    if damage is not None and not timed:
        raise ValueError(damage)
    # Without times, a row is known only by its place, which an empty row above it shifts.
    inner = [place for place in empty if place < columns[0].size]
    if inner and not timed and ours is not None and model is not None:
        wanted, _, places = read_columns(model.path, ours, is_reference=False)
        if places and places[0] == wanted[0].size:
            raise ValueError(f"it has an empty row after {inner[0]} rows; the reference has those only at its end")
    # A candidate's times need not increase, so it can have times where the reference has none.
    if inner and (not timed or model is not None):
        fields[_unused("empty_rows", fields)] = Field.of(inner, role=Role.GRID)
    for name, field in _title_fields(shape):
        fields[_unused(name, fields)] = field
    return Frame(fields, damage=damage and f"{file.name}: {damage}")


def _title_fields(shape: Shape) -> Iterator[tuple[str, Field]]:
    stated = (one for line in shape.title for one in _stated(line, shape.dialect))
    counts: Counter[str] = Counter()
    for name, token in islice(stated, limits.MAX_FIELDS):
        stem, role = ("title_bookkeeping", Role.INFO) if is_bookkeeping(name) else ("title", Role.VALUE)
        counts[stem] += 1
        yield stem if counts[stem] == 1 else f"{stem}#{counts[stem]}", Field.of(parse_numbers([token])[0], role=role)


def _unused(name: str, names: Collection[str]) -> str:
    while name in names:
        name = f"@{name}"
    return name


def _stated(line: str, dialect: Dialect) -> Iterator[tuple[str, str]]:
    """The numbers of a title line, with any names. In prose, as in `run 7`, a whole number is a label."""
    if all(map(str.isdecimal, line.split())):
        yield from (("", token) for token in line.split())
        return
    if dialect.decimal == ",":
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    if dialect.delimiter != " ":  # a cell of its own, as in `steps,100`, states it
        mark = re.escape(dialect.delimiter)
        line = re.sub(rf"(?:^|{mark})(?=\d++(?:{mark}|\s*+$))", " =", line)
    for match in _STATED.finditer(line):
        if match["sign"] or not match["number"].isdecimal():
            yield match["name"] or "", match["number"]


def _names(shape: Shape, file: File, ours: Shape | None) -> list[str]:
    width = len(shape.numeric)
    names = file.options.get("columns", shape.names or [""] * width)
    if len(names) != width:
        raise ValueError(f"it has {width} columns, but the rubric names {len(names)}")
    if ours is not None and "columns" not in file.options:
        spelling, known = {name.casefold(): name for name in ours.names}, {*(ours.names or [""])}
        if len(spelling) == len(ours.names):
            names = [name if name in known else spelling.get(name.casefold(), name) for name in names]
        # Without a true header on both sides, columns pair by position, unless a name says otherwise.
        wanted = ours.names or [""] * len(ours.numeric)
        if (shape.commented or ours.commented) and len(wanted) == width:
            in_place = all(name == want or name not in known for name, want in zip(names, wanted, strict=True))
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
