"""One comparison as the template and the page's script take it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sciverify.comparators.examination import Examination, Frames, Name
from sciverify.comparators.ledger import Settled
from sciverify.data.field import Role
from sciverify.data.findings import Comparison, Finding
from sciverify.reports.html.measures import STEPS, Measures, measure
from sciverify.reports.html.pictures import picture
from sciverify.reports.html.proposals import Proposals
from sciverify.reports.json_report import plain
from sciverify.reports.terminal import printable

_LINES_IN_A_CHART = 8


class Limits(NamedTuple):
    """How much of a comparison is shown, so that a page's size does not grow with the run."""

    rows: int
    charts: int
    pictures: int

    @classmethod
    def shared_by(cls, sections: int) -> Limits:
        return cls(min(200, 600 // sections), min(8, 24 // sections), min(6, 24 // sections))


class Row(NamedTuple):
    """A field that was compared cell by cell.

    Attributes:
        ratio: Its largest error over bound, if that was measured.
        obstacle: Another failure of the field or its series, such as a missing frame.
        frames: Its checks, if they were kept.
    """

    finding: Finding
    ratio: float | None
    obstacle: Finding | None
    frames: Frames

    @property
    def name(self) -> Name:
        return self.finding.series, self.finding.field

    @property
    def first(self) -> Settled:
        return next(iter(self.frames.values()))[0]

    @property
    def is_value(self) -> bool:
        return self.first.check.reference.role is Role.VALUE

    @property
    def result(self) -> Finding:
        return self.obstacle if self.obstacle and self.finding.passed else self.finding


def rows_of(result: Comparison | Examination) -> list[Row]:
    """Worst first."""
    comparison, fields = (result.comparison, result.fields) if isinstance(result, Examination) else (result, {})
    obstacles = {(fault.series, fault.field): fault for fault in comparison.failures[::-1] if not _is_by_cell(fault)}
    rows = []
    for finding in filter(_is_by_cell, comparison.findings):
        frames = fields.get(name := (finding.series, finding.field), {})
        ratios = (settled.ratio for checks in frames.values() for settled in checks)
        ratio = finding.error_over_bound or max(ratios, default=None)
        rows.append(Row(finding, ratio, obstacles.get(name) or obstacles.get((finding.series, "")), frames))
    return sorted(rows, key=lambda row: (row.finding.passed, -(row.ratio or 0), row.result.passed))


def _is_by_cell(finding: Finding) -> bool:
    return not finding.statistics and bool(finding.cells if finding.passed else finding.worst)


def section(result: Comparison | Examination, limits: Limits, has_rubric: bool) -> dict[str, Any]:
    """A bare comparison gets its tables. An examination also gets plots and the control for another tolerance."""
    comparison = result.comparison if isinstance(result, Examination) else result
    rows = rows_of(result)
    checks = [finding for finding in comparison.findings if finding.statistics]
    view = {
        "comparison": comparison,
        "limit": limits.rows,
        "rows": rows,
        "faults": [finding for finding in comparison.failures if not (finding.worst or finding.statistics)],
        "checks": sorted(checks, key=lambda finding: finding.passed),
        "pictures": [],
        "data": None,
    }
    if not isinstance(result, Examination):
        return view
    shown = rows[: limits.rows]
    measures = {row.name: measure(row.frames) for row in shown if row.frames}
    pictures = _pictures([row for row in shown if row.frames], limits.pictures)
    data = {
        "charts": _charts(shown, measures)[: limits.charts],
        "pictures": [drawn for _, drawn in pictures],
        "control": _control(result, shown, measures, has_rubric),
    }
    return view | {"pictures": pictures, "data": plain(data)}


def _pictures(rows: Sequence[Row], count: int) -> list[tuple[Row, dict[str, Any]]]:
    """The worst fields. Values in space come before histories, which the charts over time show already."""

    def interest(row: Row) -> tuple[bool, bool]:
        field = row.first.check.reference
        return not row.is_value, field.rows is not None and math.prod(field.shape[1:]) <= _LINES_IN_A_CHART

    failed = [row for row in rows if not row.finding.passed]
    pictures: list[tuple[Row, dict[str, Any]]] = []
    for row in sorted(failed or [row for row in rows if row.ratio] or rows, key=interest):
        if len(pictures) == (count if failed else math.ceil(count / 3)):
            break
        if (drawn := picture(row.frames, row.finding.worst)) is not None:
            pictures.append((row, drawn))
    return pictures


def _charts(rows: Sequence[Row], measures: Mapping[Name, Measures]) -> list[dict[str, Any]]:
    """The worst fields of each series. Series of one field share a chart, as do the times and grids that fail."""
    telling = [row for row in rows if row.ratio and row.frames and (row.is_value or not row.finding.passed)]
    moving = [row for row in telling if len(measures[row.name].places) > 1]
    sizes = Counter(row.finding.series for row in rows if row.frames and row.is_value)
    groups: dict[tuple[str, bool], list[Row]] = defaultdict(list)
    for row in sorted(moving, key=lambda row: (row.finding.passed, not row.is_value)):
        series = row.finding.series
        title = "Times and grids" if not row.is_value else series if series and sizes[series] > 1 else "Fields"
        groups[title, measures[row.name].timed].append(row)
    return [
        {
            "title": printable(title),
            "label": "time" if timed else "frame",
            "more": max(len(members) - _LINES_IN_A_CHART, 0),
            "lines": [
                {
                    "name": printable(
                        row.finding.field if title == row.finding.series else row.finding.name or "values"
                    ),
                    "x": measures[row.name].places,
                    "y": [float(f"{ratio:.6g}") for ratio in measures[row.name].ratios],
                }
                for row in members[:_LINES_IN_A_CHART]
            ],
        }
        for (title, timed), members in groups.items()
    ]


def _control(
    examination: Examination, rows: Sequence[Row], measures: Mapping[Name, Measures], has_rubric: bool
) -> dict[str, Any] | None:
    if not measures:
        return None
    proposals = Proposals(examination, measures)
    fields = []
    for row in rows:
        obstacle = row.finding if row.frames and measures[row.name].needs[-1] == math.inf else row.obstacle
        entry: dict[str, Any] = {"passed": row.finding.passed, "obstacle": obstacle and obstacle.outcome}
        if row.frames and obstacle is not row.finding and (pattern := proposals.pattern(row.name)):
            entry |= {
                "pattern": pattern,
                "needs": [need for need in measures[row.name].needs if need],
                "scale": row.first.magnitude,
                "value": row.is_value,
                "allowNan": proposals.allows_nan(row.name),
            }
        fields.append(entry)
    inherited = examination.rubric.tolerance
    return {
        "steps": STEPS,
        "rtol": inherited.rtol if inherited and inherited.rtol else 1e-8,
        "fields": fields,
        "otherFailures": len(examination.comparison.failures) - sum(not row.finding.passed for row in rows),
        "head": "" if has_rubric else "version = 1\n\n",
        "resets": proposals.resets(),
        "tail": proposals.repeated_skips(),
    }
