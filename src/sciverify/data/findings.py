"""What a comparison found. Decisions are made on `Outcome`, never on a message."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sciverify.data.run import Key, full_name
from sciverify.data.statistics import Statistic


class Outcome(StrEnum):
    """How a field fared, gravest first."""

    NO_OUTPUT = "no_output"
    UNREADABLE = "unreadable"
    MISSING = "missing"
    WRONG_SHAPE = "wrong_shape"
    WRONG_CELLS = "wrong_cells"  # a missing tile, or another refined mesh
    WRONG_LABEL = "wrong_label"  # units, coordinate system
    NON_FINITE = "non_finite"
    WRONG_MASK = "wrong_mask"
    WRONG_GRID = "wrong_grid"
    OUT_OF_BOUND = "out_of_bound"
    WRONG_TIME = "wrong_time"
    PASSED = "passed"


_GRAVITY = {outcome: rank for rank, outcome in enumerate(Outcome)}


@dataclass(frozen=True, slots=True)
class Cell:
    """One cell of a field. `index` counts on the cell's own refinement level. A value is None if it is masked."""

    frame: Key
    index: Mapping[str, int]
    level: int
    coordinates: Mapping[str, float]
    candidate: complex | None
    reference: complex | None
    error: float
    bound: float


@dataclass(frozen=True, slots=True)
class Finding:
    """The verdict on one field over all its frames, or on a whole frame if `field` is empty.

    Attributes:
        cells: How many values were compared.
        max_error: The largest finite |candidate - reference|.
        digits: Matching digits, up to 16: in the worst cell if the field failed, else against its largest value.
        frames: The frames that failed, in order.
        time: The reference's time in the first of them.
        error_over_bound: The largest error as a multiple of its bound. Measured for fields that fail.
        check: The rubric's `check` that gave this verdict, with its `statistics`. Empty for the pointwise rule.
        digits_needed: How many digits the bound asks for, of the reference's size in the least of the failing frames.
    """

    outcome: Outcome
    series: str
    field: str
    cells: int = 0
    max_error: float = 0.0
    digits: int | None = None
    message: str = ""
    frames: tuple[Key, ...] = ()
    time: float | None = None
    cells_over: int = 0
    cells_non_finite: int = 0
    error_over_bound: float | None = None
    worst: Cell | None = None
    check: str = ""
    statistics: tuple[Statistic, ...] = ()
    digits_needed: float | None = None

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def name(self) -> str:
        return full_name(self.series, self.field)


class SeriesResult(NamedTuple):
    """Which of a series' graded frames failed."""

    name: str
    frames: int
    first_frame: Key
    failed: tuple[Key, ...]

    @property
    def share_after_first(self) -> float:
        """The share of frames that pass. Any build gets the initial state right, so it earns nothing."""
        if self.frames == 1:
            return 0.0 if self.failed else 1.0
        return (self.frames - 1 - len(self.failed) + (self.first_frame in self.failed)) / (self.frames - 1)


@dataclass(frozen=True, slots=True)
class Comparison:
    """The result of comparing a candidate with a reference. It is true only if the candidate passed.

    Attributes:
        not_compared: Files, fields and frames that were left out, each with the reason.
        notes: What else a reader of the verdict should know, such as NaN on both sides.
    """

    findings: tuple[Finding, ...]
    series: tuple[SeriesResult, ...]
    not_compared: Mapping[str, str]
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return any(finding.cells for finding in self.findings) and all(finding.passed for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def failures(self) -> list[Finding]:
        """The findings that failed, gravest first."""
        failed = [finding for finding in self.findings if not finding.passed]
        return sorted(failed, key=lambda finding: (_GRAVITY[finding.outcome], -(finding.error_over_bound or 0)))

    @property
    def first_failure(self) -> Finding | None:
        """The failure that begins earliest: by time if all failures have one, else by frame."""
        failures = self.failures
        if all(finding.time is not None for finding in failures):
            return min(failures, key=lambda finding: finding.time or 0.0, default=None)
        return min(failures, key=lambda finding: (finding.frames[0] or 0) if finding.frames else 0)

    @property
    def outcome(self) -> Outcome:
        """The gravest outcome among the findings."""
        return min((finding.outcome for finding in self.findings), key=_GRAVITY.__getitem__, default=Outcome.NO_OUTPUT)

    @property
    def cause(self) -> str:
        """The gravest failure in one line; empty for a pass."""
        for finding in self.failures:
            named = not finding.name or finding.message.startswith(f"{finding.name}: ")
            return finding.message if named else f"{finding.name}: {finding.message}"
        return ""
