"""What an importer makes of a rubric, and the parts that importers share."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.data.sources import InMemory
from sciverify.scoring.folder import Folder
from sciverify.tolerances.rubric import Rubric, Rule
from sciverify.tolerances.tolerance import Tolerance

if TYPE_CHECKING:
    from sciverify.scoring.judging import Judgement, Reference

Fields = Mapping[str, Field]
_HELD_VALUES = 1 << 16


class Contract(Protocol):
    """Which files of a case count, what form they must have, and how they pair. It pickles, and never changes."""

    @property
    def rubric(self) -> Rubric:
        """The case's default tolerance."""

    def terms(self, folder: str) -> Any:
        """All of the rubric, and of the folder that it lies in, that decides a score, as plain data."""

    def read_reference(self, output: Folder, task: Folder) -> Any:
        """Parse and vet the reference. Raises Mismatch or TaskError."""

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        """Compare a candidate. Mismatch ends the case with that one finding."""


class Tally:
    """Gathers the findings of a case, one file at a time. Each file is a series."""

    def __init__(self, progress: Progress | None, margins: bool = False) -> None:
        self.progress, self.margins = progress, margins
        self.findings: list[Finding] = []
        self.series: dict[str, SeriesResult] = {}

    def compare(self, name: str, theirs: Fields, ours: Fields, rubric: Rubric, by_row: bool = False) -> list[Finding]:
        """Compare a file's fields. It is one unit of the score, unless each of its rows is."""
        candidate, reference = (_run(name, Frame(fields)) for fields in (theirs, ours))
        result = compare_runs(candidate, reference, rubric, strict=True, margins=self.margins, progress=self.progress)
        self.add(name, *result.findings)
        if by_row:
            (self.series[name],) = result.series
        return list(result.findings)

    def add(self, name: str, *findings: Finding) -> None:
        self.findings += findings
        failed = (name in self.series and self.series[name].failed) or not all(finding.passed for finding in findings)
        self.series[name] = SeriesResult(name, 1, None, (None,) if failed else ())

    def fail(self, name: str, outcome: Outcome, cause: str, field: str = "") -> None:
        self.add(name, Finding(outcome, name, field, message=cause.removeprefix(f"{name}: "), frames=(None,)))

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """What is wrong with the candidate's file fails that file, and the others are still examined."""
        try:
            yield
        except Mismatch as error:
            self.fail(name, error.outcome, str(error).removeprefix(f"{name} is "))
        except ReadError as error:
            self.fail(name, Outcome.UNREADABLE, str(error))

    def comparison(self) -> Comparison:
        return Comparison(tuple(self.findings), tuple(self.series.values()), {})

    @property
    def conforming(self) -> bool:
        """Whether every file has the right form, whatever its values."""
        values = Outcome.PASSED, Outcome.OUT_OF_BOUND, Outcome.WRONG_TIME, Outcome.WRONG_GRID
        return all(finding.outcome in values for finding in self.findings)


def _run(name: str, frame: Frame) -> Run:
    return Run({name: Series(name, "arrays", {None: Entry((), lambda: frame)})})


def largest_error(findings: list[Finding]) -> float:
    return max((finding.max_error for finding in findings), default=0.0)


def bound_fraction(findings: list[Finding]) -> float:
    return max((finding.error_over_bound or 0.0 for finding in findings), default=0.0)


def tolerance_of(table: Mapping[str, Any], prefix: str = "", required: tuple[str, ...] = ("atol",)) -> Tolerance:
    """The `atol` and `rtol` of a table. One that is not required is 0 by default."""
    values = {key: table[prefix + key] if key in required else table.get(prefix + key, 0.0) for key in ("atol", "rtol")}
    return Tolerance(**values)


def rule_for(name: str, tolerance: Tolerance | None = None, skip: bool = False) -> Rule:
    """A rule for the field of exactly this name."""
    literal = "".join(f"[{character}]" if character in "*?[" else character for character in name)
    return Rule((literal,), tolerance, skip)


def count(value: Any, key: str, least: int = 0) -> int:
    if type(value) is not int or value < least:
        raise TaskError(f"{key}={value!r} must be a whole number of at least {least}")
    return value


def strings(value: Any, key: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise TaskError(f"{key}={value!r} must be a list of strings")
    return tuple(value)


def file_names(value: Any, key: str) -> tuple[str, ...]:
    """At least one distinct path, each inside the case's folder."""
    names = strings(value, key)
    outside = any(not name or os.path.isabs(name) or ".." in name.split("/") for name in names)
    if outside or not names or len(set(names)) < len(names):
        raise TaskError(f"{key}={value!r} must name files in the case's folder: at least one, and each only once")
    return names


def check_finite(values: Field | np.ndarray) -> None:
    for block in values.blocks() if isinstance(values, Field) else [values]:
        if not np.isfinite(block).all():
            raise Mismatch(Outcome.NON_FINITE, "it holds a NaN or an infinity")


def vetted(field: Field) -> Field:
    """A reference's field, which must be finite. A small one moves into memory."""
    if field.size <= _HELD_VALUES:
        values = field.stored()
        field = replace(field, dtype=values.dtype, source=InMemory(values))
    check_finite(field)
    return field


def check_shape(theirs: tuple[int, ...], ours: tuple[int, ...]) -> None:
    if theirs != ours:
        raise Mismatch(Outcome.WRONG_SHAPE, f"its shape is {theirs}; the reference has {ours}")


def is_number(value: Any) -> bool:
    """Whether a value from TOML or JSON is a finite number, which true and false are not."""
    return (type(value) is int and abs(value) < 2**1023) or (type(value) is float and math.isfinite(value))
