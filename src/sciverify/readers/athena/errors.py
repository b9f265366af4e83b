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
from sciverify.readers.rows import parse_table
from sciverify.readers.text import decoded, read_lines

_HEADER = rb"#\s*(Nx1\s+Nx2\s+Nx3\s+Ncycle\b.*)"
_ROW = re.compile(rb"^[^\S\n]*+[^\s#].*", re.MULTILINE)
_COUNTS = ("Nx1", "Nx2", "Nx3", "Ncycle")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    for file in files:
        if file.claimed or re.search(_HEADER, file.head):
            yield Series(file.name, "athena-errors", {None: Entry((file.name,), partial(_load, file))})


def _load(file: File) -> Frame:
    text = read_lines(file.path)
    header = re.search(_HEADER, text)
    if header is None:
        raise ValueError("the header line `# Nx1  Nx2  Nx3  Ncycle ...` is missing")
    check_distinct(names := decoded(header[1]).split())
    # An isothermal run names the energy's errors in the header, but does not print them.
    isothermal = [name for name in names if name not in ("E_L1", "E_max")]
    first = _ROW.search(text, header.end())
    if first and len(first[0].split()) == len(isothermal) and text.endswith(b"\n"):
        names = isothermal
    table = parse_table(text, header.end(), len(names))
    if table.cut_short or not table.columns.size:
        raise ValueError("the file is cut short")
    columns = dict(zip(names, table.columns, strict=True))
    # The error of a variable that the wave does not move is round-off of the others.
    total = columns[names[min(len(_COUNTS), len(names) - 1)]]
    hint = float(np.max(total, initial=0.0, where=np.isfinite(total)))
    fields = {}
    for name, values in columns.items():
        if name in _COUNTS:
            fields[name] = Field.of(values, axes=("run",), role=Role.INFO if name == "Ncycle" else Role.GRID)
        else:
            fields[name] = Field.of(values, axes=("run",), printed=table.printed, scale_hint=hint)
    return Frame(fields)
