"""Telling tables from the logs, input decks and programs beside them."""

from __future__ import annotations

import os
import re

from sciverify.data.access import open_binary
from sciverify.readers.everyday.dialect import Shape, is_blank, is_comment, is_number
from sciverify.readers.everyday.table_shape import has_no_rows, shape_of
from sciverify.readers.files import File

is_spreadsheet = re.compile(r"\.[ct]sv$", re.IGNORECASE).search
_DATA = re.compile(r"\.(dat|tab|txt|asc)$", re.IGNORECASE).search
_NEVER = re.compile(
    r"\.(log|err|in|inp|ini|par|nml|cfg|conf|pid|json|jsonl|toml|ya?ml|xml|xdmf|md|sh|py|lua|c|h|cpp|f|f90)$"
    r"|^(athinput|slurm-|std(out|err)|(input|log|version|data\.\w+)$)",
    re.IGNORECASE,
).search
_ONLY_DATA = re.compile(r"\.(dat|tab|asc)$", re.IGNORECASE).search
_NO_RESULT = re.compile(
    r"(in|inputs?|params?|parameters?|config|settings|log|timings?|timers?|perf|performance)[\W_\d]", re.IGNORECASE
).match
_BROKEN_NUMBER = re.compile(r"(?!--)[\d.*+-][\d.*+eEdD-]*").fullmatch
_NUMBER_FIRST = re.compile(rb"(?:.*+\n)??-?\d[\d.eE+-]*+[,;\t]").match  # in one of the first two lines
_MAX_TITLE_LINES, _TAIL_BYTES = 12, 2048


def is_table(file: File) -> bool:
    """A damaged table must be taken, so that it is reported; a log or an input deck must not."""
    if file.options.keys() - {"format"}:
        return "pattern" not in file.options
    spreadsheet = bool(is_spreadsheet(file.name))
    if b"\0" in file.head or not file.head:
        return spreadsheet
    if spreadsheet and _NUMBER_FIRST(file.head):
        return True
    if _NEVER(file.basename) and not spreadsheet:
        return False
    try:
        shape = shape_of(file)
    except (ValueError, OSError):
        return spreadsheet or bool(_DATA(file.name))
    if shape is None:
        return bool(spreadsheet or _ONLY_DATA(file.name)) and has_no_rows(file.path)
    if spreadsheet:
        return True
    if len(shape.title) > _MAX_TITLE_LINES:
        return False
    if _ONLY_DATA(file.name) and not _NO_RESULT(file.basename) and all(map(shape.fits, shape.rows)):
        return True
    # R leaves the column of row names out of its header.
    named = shape.names or any(line.count('"') == 2 * len(shape.numeric) - 2 > 0 for line in shape.title[-1:])
    if shape.numeric.count(False) > bool(named and _DATA(file.name)) or len(shape.rows) <= len(shape.title):
        return False
    if shape.mixes_marks and _DATA(file.name):
        return True
    odd = [row for row in shape.rows + _last_rows(file.path, shape) if not shape.fits(row) and row != shape.names]
    mostly_numbers = 2 * sum(map(shape.fits, shape.rows)) > len(shape.rows)
    firsts = shape.dialect.all_pointed(row[0] for row in odd if row)
    if any(not is_number(first) and not _BROKEN_NUMBER(first) for first in firsts):
        return mostly_numbers and bool(_ONLY_DATA(file.name))
    last_only = len({tuple(row) for row in odd}) == 1 and odd[-1:] == _last_rows(file.path, shape)[-1:]
    return not odd or last_only or (bool(_DATA(file.name)) and mostly_numbers)


def _last_rows(path: str, shape: Shape) -> list[list[str]]:
    with open_binary(path) as stream:
        start = stream.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
        lines = stream.read(_TAIL_BYTES).decode("utf-8-sig", "replace").splitlines()[bool(start) :]
    kept = [line for line in lines if not is_blank(line) and not is_comment(line)]
    return [shape.dialect.cells(line) for line in kept[-min(len(shape.rows), 3) :]]
