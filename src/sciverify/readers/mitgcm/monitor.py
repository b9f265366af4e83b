"""The %MON lines of MITgcm's standard output."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, claim_whole, open_binary
from sciverify.data.field import Printed
from sciverify.data.layout import places_by_value
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.data.special import Refused
from sciverify.readers.files import File
from sciverify.readers.mitgcm.legs import join_named_legs
from sciverify.readers.mitgcm.printout import MONITOR_LABEL, Label, Printout, number_or_nan
from sciverify.readers.mitgcm.quantities import statistics_fields
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.text import decoded, line_chunks

_MONITOR = re.compile(rf"{MONITOR_LABEL.pattern}\s*+\S++\s*+")
_NOT_YET_COMPUTED = ("forcing_", "trAdv_CFL_")
_SPREADSHEETS = (".csv", ".tsv")
DIGITS = Printed(14)


class _Column(NamedTuple):
    """The iterations at which a label was printed, ascending, and its line at each."""

    iterations: np.ndarray
    lines: np.ndarray

    def only(self, chosen: np.ndarray) -> _Column:
        return _Column(self.iterations[chosen], self.lines[chosen])


class _Leg(NamedTuple):
    start: int
    columns: dict[Label, _Column]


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


def _load(file: File) -> Frame:
    log = Printout(line_chunks(file.path))
    claim(file.path, 256 * len(log.restarts), f"{len(log.restarts)} restarts")
    end, damage = _sound_part(log)
    numbers: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    refused = {}
    for label, column in sorted(_joined(list(_legs(log, end))).items(), key=lambda item: item[1].lines[0]):
        if label.of_solver:
            numbers.update(_solver_numbers(log, label, column))
            continue
        if faults := dict(_faults(log, column)):  # which cost a candidate only their own rows
            damage = f"{label.names[0]}: {next(iter(faults.values()))}"
            if not len((column := column.only(~np.isin(column.lines, list(faults)))).lines):
                refused[label.names[0]] = Refused(f"{file.name}: {damage}").field()
                continue
        numbers[label.names[0]] = column.iterations, log.values[column.lines]
    if not 0 < len(numbers) <= limits.MAX_FIELDS:
        raise ValueError("the log has too many names" if numbers else damage or "it has no whole block of %MON lines")
    return Frame(statistics_fields(numbers, DIGITS) | refused, damage=damage and f"{file.name}: {damage}")


def _sound_part(log: Printout) -> tuple[int, str | None]:
    """How many lines can be given to an iteration, and why the rest cannot."""
    end = len(log.kinds) if log.unfinished is None else log.unfinished
    stated = np.flatnonzero(_states_iteration(log)[:end])
    values = log.values[stated]
    for line in stated[~((abs(values) < limits.EXACT_INTEGERS) & (values == np.rint(values)))][:1]:
        return int(line), "the value of a `_tsnumber` line is not a whole number"
    return end, None if log.unfinished is None else "the log is cut short inside a block of %MON lines"


def _states_iteration(log: Printout) -> np.ndarray:
    return np.array([label.names[0].endswith("_tsnumber") for label in log.labels], bool)[log.kinds]


def _legs(log: Printout, end: int) -> Iterator[_Leg]:
    """Each line belongs to the iteration stated above it. The solver's, and those above the first, to the next."""
    states_iteration = _states_iteration(log)
    of_solver = np.array([label.of_solver for label in log.labels], bool)[log.kinds]
    undated = not states_iteration.any()
    for start, stop in pairwise([0, *(restart for restart in log.restarts if restart <= end), end]):
        lines, stated = np.arange(start, stop), states_iteration[start:stop]
        if undated and start < stop == end:
            yield _leg(log, 0, _Column(np.zeros_like(lines), lines))
        elif stated.any():
            iterations, above = log.values[lines[stated]].astype(np.int64), np.cumsum(stated)
            blocks = np.where(of_solver[start:stop], above, np.maximum(above - 1, 0))
            every = _Column(iterations.take(blocks, mode="clip"), lines)
            yield _leg(log, int(iterations[0]), every.only(blocks < len(iterations)))


def _leg(log: Printout, start: int, every: _Column) -> _Leg:
    columns: dict[Label, _Column] = {}
    for column in map(every.only, places_by_value(log.kinds[every.lines])):
        label = log.labels[log.kinds[column.lines[0]]]
        # A correct run may have been restarted at any leg's first block, and then has not computed these yet.
        if label.names[0].startswith(_NOT_YET_COMPUTED):
            column = column.only(column.iterations != start)
        columns.update(_once_in_each_iteration(label, column))
    return _Leg(start, columns)


def _once_in_each_iteration(label: Label, column: _Column) -> Iterator[tuple[Label, _Column]]:
    """A name that comes again in one iteration, as in adjoint runs, must not hide its earlier value."""
    if len(column.lines) and not np.count_nonzero(column.iterations[1:] <= column.iterations[:-1]):
        yield label, column
        return
    iterations, _ = column = column.only(np.argsort(column.iterations, kind="stable"))
    if label.of_solver:
        yield label, column.only(np.append(iterations[1:] != iterations[:-1], True))
        return
    earlier = np.arange(len(iterations)) - np.searchsorted(iterations, iterations)
    if earlier.max(initial=0) >= limits.MAX_FIELDS:
        raise ValueError("the log has too many names")
    for count, chosen in enumerate(places_by_value(earlier), 1):
        yield label if count == 1 else Label((f"{label.names[0]}#{count}",)), column.only(chosen)


def _joined(legs: list[_Leg]) -> dict[Label, _Column]:
    if len(legs) == 1:
        return legs[0].columns
    blocks: list[tuple[int, dict[int, dict[Label, int]]]] = []
    for leg in legs:
        blocks.append((leg.start, defaultdict(dict)))
        for label, column in leg.columns.items():
            for iteration, line in zip(column.iterations.tolist(), column.lines.tolist(), strict=True):
                blocks[-1][1][iteration][label] = line
    joined = join_named_legs(blocks)
    return {label: _Column(np.array([*lines]), np.array([*lines.values()])) for label, lines in joined.items()}


def _solver_numbers(
    log: Printout, label: Label, column: _Column
) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    """By name, the iterations and the values. Few rubrics compare these, so a word that is no number is only NaN."""
    rows = [decoded(log.texts[line]).split() for line in column.lines.tolist()]
    for place, name in enumerate(label.names):
        if words := [row[place] if row[place].isascii() else "" for row in rows if len(row) > place]:
            values = parse_numbers(words, number_or_nan)
            yield name, (column.iterations[[len(row) > place for row in rows]], values)


def _faults(log: Printout, column: _Column) -> Iterator[tuple[int, str]]:
    """The lines whose word is no number, each with the cause."""
    for line in column.lines[np.isnan(log.values[column.lines])].tolist():
        try:
            parse_numbers([decoded(log.texts[line]).strip()])
        except ValueError as error:
            yield line, str(error)
