"""The %MON lines of MITgcm's standard output."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim_whole, open_binary
from sciverify.data.field import Printed
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.files import File
from sciverify.readers.mitgcm.legs import join_named_legs
from sciverify.readers.mitgcm.quantities import statistics_fields
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.text import read_text

_MONITOR = re.compile(r"(?:\(PID\.TID [\d.]+\))?\s*+%MON\s++([^\s=]++)\s*+=\s*+(\S++)\s*+")
_SOLVER = re.compile(r"(cg2d_\w{1,16}_res|cg2d_iters(?=\(min,last\))|cg2d: Sum\(rhs\),rhsMax)[^=]{0,80}+=(.*)")
_SOLVER_NAMES = {
    "cg2d_iters": ("cg2d_iters_min", "cg2d_iters_last"),
    "cg2d: Sum(rhs),rhsMax": ("cg2d_sum_rhs", "cg2d_rhsMax"),
}
_NOT_YET_COMPUTED = ("forcing_", "trAdv_CFL_")
_SPREADSHEETS = (".csv", ".tsv")
DIGITS = Printed(14)


class Log(NamedTuple):
    """For each leg of the run, the printed values by iteration and name. `cut_short` says it ends inside a block."""

    legs: list[dict[int, dict[str, str]]]
    cut_short: bool


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    for file in files:
        whole = reference is None and not file.name.endswith(_SPREADSHEETS)
        if file.claimed or _holds_monitor_lines(file, whole):
            entries = {None: Entry((file.name,), partial(_load, file))}
            yield Series(file.name, "mitgcm-monitor", entries, alias=f"{file.folder}%MON")  # type: ignore[arg-type]


def _holds_monitor_lines(file: File, whole: bool) -> bool:
    """A job script can print much before the model starts, so a reference's text files are searched to their end."""
    if b"\0" in (head := file.head) or not (whole or b"(PID.TID " in head or b"%MON " in head):
        return False
    try:
        with open_binary(file.path) as stream:
            claim_whole(file.path, stream)
            pieces = iter(lambda: stream.read(1 << 18) + stream.readline(4096), b"")
            # A search for one byte is many times quicker, and few tables hold this one.
            lines = (piece.decode("utf-8-sig", "replace").splitlines() for piece in pieces if b"%" in piece)
            return any(_MONITOR.fullmatch(line) for some in lines for line in some if "%MON" in line)
    except (ValueError, OSError):  # loading it names the cause
        return True


def parse(path: str) -> Log:
    legs: list[dict[int, dict[str, str]]] = [{}]
    block: dict[str, str] | None = None
    waiting: dict[str, str] = {}  # grid statistics and solver lines come before the block that they belong to
    repeats: dict[tuple[int, str], int] = defaultdict(int)
    open_block = False
    names: dict[str, str] = {}  # by all that stands before the equals sign, which every block repeats
    for line in read_text(path).split("\n"):
        label, _, rest = line.partition("=")
        if (name := names.get(label)) is None and "%MON" in label and (match := _MONITOR.fullmatch(line)):
            name = names[label] = match[1]
        if name is not None and len(words := rest.split()) == 1:
            if name.endswith("_tsnumber"):
                block = legs[-1].setdefault(int(words[0]), {})
                block.update(waiting)
                waiting.clear()
            target = waiting if block is None else block
            # A name that comes again in one iteration, as in adjoint runs, must not hide its earlier value.
            if name in target:
                repeats[id(target), name] += 1
                name = f"{name}#{repeats[id(target), name] + 1}"
            target[name] = words[0]
        elif "MON" in line:
            if " MONITOR " in line and "//" in line:
                open_block = "Begin MONITOR" in line
        elif "cg2d" in line and (match := _SOLVER.search(line)):
            waiting.update(zip(_SOLVER_NAMES.get(match[1], (match[1],)), match[2].split(), strict=False))
        elif "MITgcm UV" in line:
            legs.append({})
            block, open_block = None, False
            waiting.clear()
    if not any(legs) and waiting:
        legs[-1][0] = waiting
    if open_block and block is not None:
        del legs[-1][next(iteration for iteration, values in legs[-1].items() if values is block)]
    return Log([leg for leg in legs if leg], open_block)


def _load(file: File) -> Frame:
    log = parse(file.path)
    for leg in log.legs:
        # A correct run may have been restarted at any leg's first block, and then has not computed these yet.
        first = next(iter(leg))
        leg[first] = {name: value for name, value in leg[first].items() if not name.startswith(_NOT_YET_COMPUTED)}
    printed = join_named_legs([(next(iter(leg)), leg) for leg in log.legs])
    if not 0 < len(printed) <= limits.MAX_FIELDS:
        raise ValueError("the log has no whole block of %MON lines" if not printed else "the log has too many names")
    columns = {name: (np.array(list(values)), parse_numbers(list(values.values()))) for name, values in printed.items()}
    damage = f"{file.name}: the log is cut short inside a block of %MON lines" if log.cut_short else None
    return Frame(statistics_fields(columns, DIGITS), damage=damage)
