"""Stim, DScribe and NEST: arrays and tables, compared pointwise or through a statistic or an element of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.comparators.reductions import STATISTICS, reduce_values, relative_drift
from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Finding, Outcome
from sciverify.scoring.folder import Folder
from sciverify.scoring.judging import Judgement, Reference
from sciverify.scoring.profile import choice
from sciverify.scoring.scienceide.contract import (
    Fields,
    Tally,
    bound_fraction,
    check_finite,
    check_shape,
    count,
    file_names,
    largest_error,
    tolerance_of,
    vetted,
)
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import EXACT, Tolerance

_RAW = {"f64": np.float64, "f32": np.float32}
_TABLE = "table"


class ArrayFile(NamedTuple):
    """How to read one array. `columns` are those of a text file; the format `table` is NEST's stricter text."""

    path: str
    format: str
    skip: int = 0
    comments: tuple[str, ...] = ("#",)
    columns: tuple[int, ...] | None = None

    def parse(self, path: str) -> Field:
        if self.format == "npy":
            from sciverify.readers.everyday import npy

            return npy.parse(path)
        if self.format in _RAW:
            from sciverify.readers.everyday import raw

            return raw.parse(path, _RAW[self.format], offset=self.skip)
        text = read_bytes(path).decode()
        lines = text.splitlines()[self.skip :]
        if self.format == _TABLE:
            return Field.of(_table(lines, self.columns))
        for comment in self.comments:
            lines = [line.partition(comment)[0] for line in lines]
        if not any(map(str.strip, lines)):
            raise ValueError("it has no rows")
        return Field.of(np.loadtxt(lines, comments=None, usecols=self.columns, ndmin=2))

    def parse_reference(self, path: str) -> Field:
        return vetted(self.parse(path))


class View(NamedTuple):
    """What is compared of one array: all its `values`, a statistic, its `drift`, or the element at an index."""

    name: str
    file: ArrayFile
    tolerance: Tolerance
    of: str | int = "values"
    key_columns: int = 0

    def fields(self, field: Field) -> Fields:
        if self.of == "values" and not self.key_columns:
            return {"": field}
        values = field.stored()
        if self.of == "values":
            keys, rest = np.hsplit(values.reshape(field.shape), [self.key_columns])
            return {"keys": Field.of(keys, role=Role.GRID), "": Field.of(rest)}
        check_finite(values)
        if self.of == "drift":
            return {self.name: Field.of(min(relative_drift(values), np.finfo(float).max))}
        if self.of == "mean":
            return {self.name: Field.of(reduce_values(values, "mean"))}
        # Picking the element keeps its type, so large integers stay exact.
        places = {"min": np.argmin, "max": np.argmax, "final": lambda _: -1}
        place = self.of if isinstance(self.of, int) else int(places[self.of](values))  # type: ignore[operator]
        return {self.name: Field.of(values[place])}


class Arrays(NamedTuple):
    views: tuple[View, ...]

    @property
    def rubric(self) -> Rubric:
        return Rubric(self.views[0].tolerance)

    def terms(self, folder: str) -> Any:
        return [[view.file, view.tolerance.atol, view.tolerance.rtol, view.of, view.key_columns] for view in self.views]

    def read_reference(self, output: Folder, task: Folder) -> tuple[dict[ArrayFile, Field], list[Fields]]:
        files = dict.fromkeys(view.file for view in self.views)
        arrays = {file: output.read(file.path, file.parse_reference) for file in files}
        if not any(array.size for array in arrays.values()):
            raise TaskError("the reference holds no values to compare")
        return arrays, [_expected(view, arrays[view.file]) for view in self.views]

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        arrays, expected = reference.parsed
        tally, measured, distances = Tally(progress, margins=True), [], [0.0]
        for file, ours in arrays.items():
            with tally.attempt(file.path):
                theirs = output.read(file.path, file.parse)
                check_shape(theirs.shape, ours.shape)
                if theirs.dtype.kind == "c" and ours.dtype.kind != "c":
                    raise Mismatch(Outcome.WRONG_SHAPE, "its values are complex; the reference's are real")
                for view, fields in zip(self.views, expected, strict=True):
                    if view.file != file or not ours.size:
                        continue
                    found = tally.compare(file.path, view.fields(theirs), fields, Rubric(view.tolerance, grid=EXACT))
                    found = [one for one in found if one.field == view.name]
                    if all(one.outcome is not Outcome.NON_FINITE for one in found):
                        measured += found
                        distances.append(_distance(view, found, fields))
        fraction = bound_fraction(measured)
        details = {"value": fraction, "bound_fraction": fraction, "distance": max(distances)}
        return Judgement(tally.comparison(), details=details)


def _expected(view: View, ours: Field) -> Fields:
    if view.of == "values":
        if view.key_columns and view.key_columns >= ours.shape[-1]:
            raise TaskError(f"key_columns={view.key_columns} leaves no column of {view.file.path} to compare")
        return view.fields(ours)
    inside = isinstance(view.of, str) or view.of < ours.size
    if not ours.size or not inside or (ours.dtype.kind == "c" and isinstance(view.of, str)):
        raise TaskError(f"{view.name} cannot be taken from the {ours.size} {ours.dtype} values of {view.file.path}")
    fields = view.fields(ours)
    if view.of != "drift":
        return fields
    if not fields[view.name].stored().item() <= view.tolerance.atol:
        raise TaskError(f"the reference itself drifts by more than {view.name} allows")
    return {view.name: Field.of(0.0)}


def _distance(view: View, found: list[Finding], ours: Fields) -> float:
    """Relative for a statistic, and absolute for the rest."""
    if view.of in STATISTICS:
        return largest_error(found) / (abs(ours[view.name].stored().item()) or 1.0)
    return 0.0 if view.of == "drift" else largest_error(found)


def _table(lines: list[str], columns: tuple[int, ...] | None) -> np.ndarray:
    """Every token must be a finite number, in the columns that are not compared too."""
    from sciverify.scoring.scienceide.athena_files import plain_numbers

    rows = [row for row in map(str.split, lines) if row and not row[0].startswith("#")]
    if columns is not None and rows:
        check_finite(plain_numbers(" ".join(token for row in rows for token in row)))
        if any(not -len(row) <= column < len(row) for row in rows for column in columns):
            raise ValueError(f"a row lacks the column {columns[0]}")
        rows = [[row[column] for column in columns] for row in rows]
    values = plain_numbers("\n".join(map(" ".join, rows))).T.copy()
    check_finite(values)
    return values


def _file(entry: Mapping[str, Any], key: str, default: str, columns: Any) -> ArrayFile:
    (path,) = file_names([entry[key]], key)
    format = choice("format", entry.get("format", default), ("npy", "text", *_RAW))
    if format != "text":
        return ArrayFile(path, format, count(entry.get("skip_header_bytes", 0), "skip_header_bytes") * (format in _RAW))
    comments = entry.get("comments", "#") or ()
    columns = [columns] if isinstance(columns, int) else columns
    return ArrayFile(
        path,
        format,
        count(entry.get("skip_rows", 0), "skip_rows"),
        (comments,) if isinstance(comments, str) else tuple(comments),
        None if columns is None else tuple(count(column, "column", -(2**31)) for column in columns),
    )


def _contract(views: list[View]) -> Arrays:
    if not views:
        raise TaskError("it lists nothing to compare")
    return Arrays(tuple(views))


def arrays(document: Mapping[str, Any], files: Mapping[str, Any]) -> Arrays:
    comparison = document["comparison"]
    tolerance = tolerance_of(comparison)
    return _contract(
        [View("", _file(entry, "path", "f64", entry.get("columns")), tolerance) for entry in comparison["files"]]
    )


def tables(document: Mapping[str, Any], files: Mapping[str, Any]) -> Arrays:
    comparison = document["comparison"]
    tolerance, keys = tolerance_of(comparison), count(comparison.get("key_columns", 0), "key_columns")
    found = [_file({**entry, "format": "text"}, "path", "text", None) for entry in comparison["files"]]
    return _contract([View("", file._replace(format=_TABLE), tolerance, key_columns=keys) for file in found])


def statistics(document: Mapping[str, Any], files: Mapping[str, Any], required: tuple[str, ...] = ("rtol",)) -> Arrays:
    views = []
    for entry in document["comparison"]["invariants"]:
        if choice("mode", entry.get("mode", "agreement"), ("agreement", "drift")) == "drift":
            of, tolerance = "drift", Tolerance(atol=entry["max_relative_drift"])
        else:
            of = choice("statistic", entry.get("statistic", "final"), STATISTICS)
            tolerance = tolerance_of(entry, required=required)
        views.append(View(str(entry["name"]), _file(entry, "file", "text", entry.get("column", 0)), tolerance, of))
    return _contract(views)


def table_statistics(document: Mapping[str, Any], files: Mapping[str, Any]) -> Arrays:
    views = statistics(document, files, required=()).views
    return _contract([view._replace(file=view.file._replace(format=_TABLE, skip=0)) for view in views])


def indexed(document: Mapping[str, Any], files: Mapping[str, Any]) -> Arrays:
    views = []
    for entry in document["comparison"]["invariants"]:
        file = _file({"file": "output.npy", **entry}, "file", "npy", None)
        views.append(View(str(entry["name"]), file, tolerance_of(entry, required=()), count(entry["index"], "index")))
    return _contract(views)
