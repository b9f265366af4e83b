"""The error tables of Athena++'s test problems: one row for each run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.athena.names import check_distinct
from sciverify.readers.files import File
from sciverify.readers.text import data_lines, ends_in_mid_row, parse_rows, precision_of_rows, read_text

_HEADER = r"#\s*(Nx1\s+Nx2\s+Nx3\s+Ncycle\b.*)"
_COUNTS = ("Nx1", "Nx2", "Nx3", "Ncycle")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    for file in files:
        if file.claimed or re.search(_HEADER.encode(), file.head):
            yield Series(file.name, "athena-errors", {None: Entry((file.name,), partial(_load, file))})


def _load(file: File) -> Frame:
    text = read_text(file.path)
    header = re.search(_HEADER, text)
    if header is None:
        raise ValueError("the header line `# Nx1  Nx2  Nx3  Ncycle ...` is missing")
    names, lines = header[1].split(), data_lines(text[header.end() :])
    check_distinct(names)
    # An isothermal run names the energy's errors in the header, but does not print them.
    isothermal = [name for name in names if name not in ("E_L1", "E_max")]
    if lines and len(lines[0].split()) == len(isothermal) and text.endswith("\n"):
        names = isothermal
    if not lines or ends_in_mid_row(text, lines, len(names)):
        raise ValueError("the file is cut short")
    columns = dict(zip(names, parse_rows(lines, len(names)), strict=True))
    printed = precision_of_rows(lines)
    # The error of a variable that the wave does not move is round-off of the others.
    total = columns[names[min(len(_COUNTS), len(names) - 1)]]
    hint = float(np.max(total, initial=0.0, where=np.isfinite(total)))
    fields = {}
    for name, values in columns.items():
        if name in _COUNTS:
            fields[name] = Field.of(values, axes=("run",), role=Role.INFO if name == "Ncycle" else Role.GRID)
        else:
            fields[name] = Field.of(values, axes=("run",), printed=printed, scale_hint=hint)
    return Frame(fields)
