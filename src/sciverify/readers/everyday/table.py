"""Delimited and whitespace tables. Each column is a field."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sciverify.data import limits
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.readers.everyday.dialect import Shape
from sciverify.readers.everyday.roles import find_history
from sciverify.readers.everyday.series import are_names, check_options, file_series, is_count
from sciverify.readers.everyday.table_detection import is_spreadsheet, is_table
from sciverify.readers.everyday.table_headings import check_headings, column_names, title_fields
from sciverify.readers.everyday.table_rows import is_empty, read_columns, read_reference
from sciverify.readers.everyday.table_shape import find_shape, shape_of
from sciverify.readers.files import File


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
    ours = None if model is None else _settled_shape(model)
    shape = shape_of(file) if model is None else find_shape(file.path, file.options, ours)
    if shape is None:
        raise ValueError("it has no rows of numbers")
    if len(shape.numeric) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} columns")
    names = column_names(shape, file, ours)
    if ours is not None and model is not None:
        check_headings(shape, ours)
        kinds = dict(zip(column_names(ours, model, None), ours.numeric, strict=True))
        shape = shape._replace(numeric=[kinds.get(*column) for column in zip(names, shape.numeric, strict=True)])
    if model is None:
        (columns, damage, empty, _), settled = read_reference(file.path, shape)
        file.learned = settled.numeric
    else:
        columns, damage, empty, _ = read_columns(file.path, shape, is_reference=False)
    for column, units in zip(columns, shape.units, strict=True):
        column.units = units
    # A separator at the end of each line makes a column of nothing.
    blank = not (shape.names and shape.names[-1]) and not any(row[-1] for row in shape.rows)
    fields = dict(zip(names, columns, strict=True))
    if blank and is_empty(columns[-1]):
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
        wanted, _, places, _ = read_columns(model.path, ours, is_reference=False)
        if places and places[0] == wanted[0].size:
            raise ValueError(f"it has an empty row after {inner[0]} rows; the reference has those only at its end")
    # A candidate's times need not increase, so it can have times where the reference has none.
    if inner and (not timed or model is not None):
        fields[_unused("empty_rows", fields)] = Field.of(inner, role=Role.GRID)
    for name, field in title_fields(shape):
        fields[_unused(name, fields)] = field
    return Frame(fields, damage=damage and f"{file.name}: {damage}")


def _settled_shape(model: File) -> Shape | None:
    """Only all of a reference's rows show the kind of each column. Usually they have just been read."""
    if (shape := shape_of(model)) is None:
        return None
    if model.learned is None:
        model.learned = read_reference(model.path, shape)[1].numeric
    return shape._replace(numeric=model.learned)


def _unused(name: str, names: Collection[str]) -> str:
    while name in names:
        name = f"@{name}"
    return name
