"""The text files of MITgcm's statistics diagnostics."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from sciverify.data.access import claim
from sciverify.data.errors import ReadError
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.files import File
from sciverify.readers.mitgcm.legs import join_named_legs
from sciverify.readers.mitgcm.monitor import DIGITS
from sciverify.readers.mitgcm.quantities import statistics_fields
from sciverify.readers.rows import parse_table
from sciverify.readers.text import read_text

_NAME = re.compile(r"(.+)\.(\d{10})\.txt")
_RECORD = re.compile(
    r"field\s*:\s*([^\s;:]++)\s*;\s*Iter\s*=\s*(-?\d+)\s*;\s*region\s*#\s*(\d+)\s*;\s*nb\.Lev\s*=\s*(\d+)\s*k\s*\|.*"
)
COLUMNS = ("mean", "sd", "min", "max", "vol")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    groups: dict[str, list[tuple[int, File]]] = defaultdict(list)
    for file in files:
        if file.claimed or (b"# header of file:" in file.head and b"# Nb of levels" in file.head):
            name = _NAME.fullmatch(file.name)
            groups[name[1] if name else file.name].append((int(name[2]) if name else 0, file))
    for series, legs in groups.items():
        entry = Entry(tuple(file.name for _, file in legs), partial(_load, legs))
        yield Series(series, "mitgcm-statistics", {None: entry})


def parse(path: str) -> dict[int, dict[str, np.ndarray]]:
    """By iteration and field, an array of [column, level]. Level 0 is the whole volume; regions but 0 get a suffix."""
    text = read_text(path)
    _, *parts = _RECORD.split(text)
    records: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for name, iteration, region, levels, body in zip(*[iter(parts)] * 5, strict=True):
        claim(path, 512, "many records", (name, iteration, region))
        table, _, cut_short = parse_table(body.encode(), 0, len(COLUMNS) + 1)
        rows = 1 if int(levels) == 1 else int(levels) + 1
        if cut_short or table.shape[1] != rows:
            raise ValueError(f"{name} at iteration {iteration} is cut short, or has other than {rows} rows")
        if (table[0] != np.arange(rows)).any():
            raise ValueError(f"the levels of {name} at iteration {iteration} are out of order")
        records[int(iteration)][name if region == "0" else f"{name}_region{region}"] = table[1:]
    if not records:
        raise ValueError("the file has no records")
    return records


def _load(legs: list[tuple[int, File]]) -> Frame:
    parsed = []
    for start, file in legs:
        try:
            parsed.append((start, parse(file.path)))
        except ValueError as error:
            raise ReadError(f"{file.name}: {error}") from error
    columns = {
        f"{name}_{column}": (np.array(list(rows)), np.array([table[number] for table in rows.values()]))
        for name, rows in join_named_legs(parsed).items()
        for number, column in enumerate(COLUMNS)
    }
    return Frame(statistics_fields(columns, DIGITS))
