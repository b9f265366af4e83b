"""Athena++'s history files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Field, Printed, Role
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.athena.names import check_distinct
from sciverify.readers.files import File
from sciverify.readers.rows import parse_table
from sciverify.readers.text import decoded, read_lines

_COLUMN_LINE = re.compile(rb"#[ \t]*\[\d+\]=.*")
_COMPONENT = re.compile(r"[123]-(mom|KE|ME)")


class History(NamedTuple):
    """The rows after the last header, by column. `cut_short` says that an unfinished last row was left off."""

    columns: dict[str, np.ndarray]
    printed: Printed | None
    cut_short: bool


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    # A restart in a fresh folder writes no header. A candidate may lack one only if the reference does.
    may_be_bare = reference is None or any(series.terms.get("bare") for series in reference.series.values())
    for file in files:
        bare = may_be_bare and b"#" not in file.head
        entry = Entry((file.name,), partial(_load, file, bare))
        yield Series(file.name, "athena-hst", {None: entry}, terms={"bare": bare})


def parse(path: str, bare: bool = False) -> History:
    text, start = read_lines(path), 0
    # A fresh run in the same folder appends a header of its own.
    if headers := list(_COLUMN_LINE.finditer(text, 0, text.find(b"\n", text.rfind(b"#")) + 1 or len(text))):
        names = [name.strip() for name in re.split(r"\[\d+\]=", decoded(headers[-1][0]))[1:]]
        start = headers[-1].end()
    elif bare:
        width = len(text.lstrip().partition(b"\n")[0].split())
        names = ["time", "dt", *(f"column{number}" for number in range(3, width + 1))]
    else:
        raise ValueError("the line of column names, `# [1]=time [2]=dt ...`, is missing")
    check_distinct(names)
    table = parse_table(text, start, len(names))
    if not table.columns.size:
        raise ValueError("the file has no rows")
    return History(dict(zip(names, table.columns, strict=True)), table.printed, table.cut_short)


def _load(file: File, bare: bool) -> Frame:
    history = parse(file.path, bare)
    kept = _current_rows(history)
    columns = history.columns if kept.all() else {name: values[kept] for name, values in history.columns.items()}
    rows, hints = np.arange(np.count_nonzero(kept)), _scale_hints(columns)
    fields = {}
    for number, (name, values) in enumerate(columns.items()):
        component = _COMPONENT.fullmatch(name)
        fields[name] = Field.of(
            values,
            axes=("row",),
            rows=rows,
            role=Role.TIME if number == 0 else Role.VALUE,
            printed=history.printed,
            group=component and f"{file.name}/{component[1]}",
            scale_hint=hints.get(component[1] if component else name, 0.0),
        )
    return Frame(
        fields, damage=f"{file.name}: the file is cut short inside its last row" if history.cut_short else None
    )


@np.errstate(all="ignore")
def _current_rows(history: History) -> np.ndarray:
    """A restart goes back in time, and its rows supersede those that it repeats."""
    times = next(iter(history.columns.values()))
    steps = history.columns.get("dt", np.zeros(len(times)))
    # Rows can also share a time because their step is too small to print. A last step of mere round-off is no step.
    resolution = 0.0 if history.printed is None else history.printed.resolution
    hidden_step = ~(steps <= 1e-12 * np.abs(times)) & ~(steps > resolution * np.abs(times))
    onward = (times[1:] > times[:-1]) | ((times[1:] == times[:-1]) & hidden_step[:-1])
    restarts = np.where(onward, np.nan, times[1:])
    return ~(times >= np.append(np.fmin.accumulate(restarts[::-1])[::-1], np.nan))


@np.errstate(all="ignore")
def _scale_hints(columns: dict[str, np.ndarray]) -> dict[str, float]:
    """Net momentum can be round-off of the motion, one axis' energy of the total, and the last step of the rest."""
    sizes = {kind: sum(columns.get(f"{axis}-{kind}", 0.0) for axis in "123") for kind in ("KE", "ME")}
    sizes |= {"mom": np.sqrt(2 * columns.get("mass", 0.0) * sizes["KE"]), "dt": columns.get("dt", 0.0)}
    return {name: float(np.max(values, initial=0.0, where=np.isfinite(values))) for name, values in sizes.items()}
