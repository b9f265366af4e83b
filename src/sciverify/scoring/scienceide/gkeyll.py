"""The Gkeyll environment: listed fields and time series, component by component."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Finding, Outcome
from sciverify.readers.gkeyll import parser
from sciverify.scoring.folder import Folder
from sciverify.scoring.judging import Judgement, Reference
from sciverify.scoring.ladder import count_frames
from sciverify.scoring.profile import choice
from sciverify.scoring.scienceide.contract import (
    Fields,
    Tally,
    bound_fraction,
    check_finite,
    check_shape,
    count,
    file_names,
    is_number,
    largest_error,
    rule_for,
    tolerance_of,
)
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import Tolerance

_SERIES, _FIELD = "gkyl-dynvec", "gkyl-field-v1"


class Listed(NamedTuple):
    """An entry of the rubric's `files`. A component with no tolerance is skipped."""

    path: str
    is_field: bool
    components: int
    overrides: Mapping[int, Tolerance | None]


class Samples(NamedTuple):
    """One file. `values` has a row for each component. A field has one time, or none, and the edges of its grid."""

    values: np.ndarray
    times: np.ndarray
    shape: tuple[int, ...]
    edges: np.ndarray

    def fields(self) -> Fields:
        fields = {f"component {number}": Field.of(row) for number, row in enumerate(self.values)}
        return fields | ({"edges": Field.of(self.edges, role=Role.GRID)} if self.edges.size else {})


class Gkeyll:
    def __init__(self, document: Mapping[str, Any], files: Mapping[str, Any]) -> None:
        comparison = document["comparison"]
        self.tolerance = tolerance_of(comparison)
        self.rubric = Rubric(self.tolerance, grid=self.tolerance)
        self.time_fraction = comparison.get("time_tolerance_fraction", 1e-8)
        if not is_number(self.time_fraction) or self.time_fraction < 0:
            raise TaskError(f"time_tolerance_fraction={self.time_fraction!r} must be a finite number of at least 0")
        file_names([entry["path"] for entry in comparison["files"]], "files")
        self.files = [_listed(entry) for entry in comparison["files"]]

    def terms(self, folder: str) -> Any:
        files = [
            [*file[:3], {index: bound and [bound.atol, bound.rtol] for index, bound in file.overrides.items()}]
            for file in self.files
        ]
        return [self.tolerance.atol, self.tolerance.rtol, self.time_fraction, files]

    def read_reference(self, output: Folder, task: Folder) -> list[Samples]:
        found = [output.read(file.path, partial(_parse, file.is_field)) for file in self.files]
        for file, ours in zip(self.files, found, strict=True):
            width, skipped = len(ours.values), list(file.overrides.values()).count(None)
            if file.components not in (0, width) or max(file.overrides, default=0) >= width or skipped == width:
                raise TaskError(f"the rubric's components do not fit the {width} of {file.path}, or leave none")
            if not ours.values.size or _decreases(ours.times):
                raise TaskError(f"the reference's {file.path} has no samples, or its times decrease")
        return found

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        if not any(output.has(file.path) for file in self.files):
            raise Mismatch(Outcome.NO_OUTPUT, "none of the graded files is there")
        tally, compared, same_axes = Tally(progress, margins=True), [], True
        for file, ours in zip(self.files, reference.parsed, strict=True):
            with tally.attempt(file.path):
                theirs = output.read(file.path, partial(_parse, file.is_field))
                check_shape(theirs.shape, ours.shape)
                if theirs.values.dtype != ours.values.dtype:
                    raise Mismatch(Outcome.WRONG_LABEL, f"it holds {theirs.values.dtype}, not {ours.values.dtype}")
                if file.is_field and not ours.times.size:
                    theirs = theirs._replace(times=ours.times)
                same_axes &= np.array_equal(theirs.times, ours.times) and np.array_equal(theirs.edges, ours.edges)
                compared += self._compare(tally, file, theirs, ours)
        if not compared and tally.conforming:
            tally.findings.append(Finding(Outcome.MISSING, "", "", message="no file has the reference's times"))
        comparison = tally.comparison()
        passed, total = count_frames(comparison.series)
        unmoved = comparison.passed and not largest_error(compared)
        exact = unmoved and all(_same_bytes(output, reference.output, file.path) for file in self.files)
        details = {
            "conformance_ok": tally.conforming,
            "frames_ok": passed,
            "frames_scored": total,
            "timebase_ok": tally.conforming and same_axes,
            "exact_bytes": exact,
            "value": largest_error(compared),
            "bound_fraction": bound_fraction(compared),
        }
        return Judgement(comparison, tally.conforming and same_axes, details=details)

    def _compare(self, tally: Tally, file: Listed, theirs: Samples, ours: Samples) -> list[Finding]:
        partners = pair_in_time(theirs.times, ours.times, self.time_fraction)
        if partners is None:
            tally.fail(file.path, Outcome.WRONG_TIME, "a time of the reference has no sample in the candidate", "time")
            if not file.is_field:
                return []
        elif len(theirs.times) > len(ours.times):
            theirs = theirs._replace(values=theirs.values.take(partners, axis=1))
        rules = tuple(rule_for(f"component {index}", bound, not bound) for index, bound in file.overrides.items())
        return tally.compare(file.path, theirs.fields(), ours.fields(), replace(self.rubric, rules=rules))


@np.errstate(all="ignore")
def pair_in_time(theirs: np.ndarray, ours: np.ndarray, fraction: float) -> np.ndarray | None:
    """For each time of the reference, the first unused sample of the candidate within the slack; None if one has none.

    Example:
        >>> pair_in_time(np.array([0.0, 0.5, 1.0, 1.0]), np.array([0.0, 1.0, 1.0]), 1e-8).tolist()
        [0, 2, 3]
    """
    steps = np.arange(len(ours))
    if np.array_equal(theirs, ours):
        return steps
    if _decreases(theirs):
        return None
    slack = fraction * (ours[-1] - ours[0] or np.abs(ours).max())
    partners = np.maximum.accumulate(np.searchsorted(theirs, ours - slack) - steps) + steps
    return partners if partners[-1] < len(theirs) and (np.abs(theirs[partners] - ours) <= slack).all() else None


def _decreases(times: np.ndarray) -> bool:
    return bool((times[1:] < times[:-1]).any())


def _same_bytes(output: Folder, reference: Folder, name: str) -> bool:
    return output.read(name, read_bytes) == reference.read(name, read_bytes)


def _listed(entry: Mapping[str, Any]) -> Listed:
    overrides: dict[int, Tolerance | None] = {
        count(int(index), "component_tolerances"): tolerance_of(table, required=("atol", "rtol"))
        for index, table in (entry.get("component_tolerances") or {}).items()
    }
    overrides |= {count(index, "skip_components"): None for index in entry.get("skip_components") or ()}
    is_field = choice("format", entry.get("format", _SERIES), (_SERIES, _FIELD)) == _FIELD
    return Listed(entry["path"], is_field, count(entry.get("components_per_sample") or 0, "components"), overrides)


def _time_of(header: parser.Header) -> list[float]:
    """The frame's time, if its metadata gives one."""
    try:
        time = header.meta().get("time")
    except (ValueError, TypeError):
        return []
    return [time] if isinstance(time, int | float) else []


def _parse(is_field: bool, path: str) -> Samples:
    file = parser.parse(path)
    if is_field and isinstance(file, parser.GridFile) and file.header[:2] == (1, parser.FileType.FIELD):
        values, time = Field(file.shape, file.dtype, file.source).stored(), _time_of(file.header)
        times, edges = np.array(time, float), np.array([file.lower, file.upper])
        samples = Samples(values.reshape(-1, file.shape[-1]).T.copy(), times, (*file.cells, *file.shape), edges)
    elif not is_field and isinstance(file, parser.Dynvector):
        if file.damage:
            raise ValueError(file.damage)
        # A long run appends thousands of chunks, which are quicker to cut from memory than to read one by one.
        data = read_bytes(path)
        times, values = (
            np.concatenate([np.frombuffer(data, part.dtype, size, part.offset) for part, size in parts])
            for parts in (
                [(chunk.times, chunk.samples) for chunk in file.chunks],
                [(chunk.values, chunk.samples * file.components) for chunk in file.chunks],
            )
        )
        samples = Samples(values.reshape(-1, file.components).T.copy(), times, (file.components,), np.empty(0))
    else:
        raise ValueError(f"it is not a {_FIELD if is_field else _SERIES} file")
    for array in (samples.values, samples.times, samples.edges):
        check_finite(array)
    return samples
