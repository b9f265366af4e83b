"""One comparison as the template and the page's script take it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sciverify.comparators.examination import Examination, Name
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
    """A field that was compared cell by cell. `ratio` is its largest error over bound, if that was measured."""

    finding: Finding
    ratio: float | None

    @property
    def name(self) -> Name:
        return self.finding.series, self.finding.field


def rows_of(result: Comparison | Examination) -> list[Row]:
    """Worst first."""
    comparison, fields = (result.comparison, result.fields) if isinstance(result, Examination) else (result, {})
    rows = []
    for finding in comparison.findings:
        if not finding.check and (finding.cells if finding.passed else finding.worst):
            ratios = (
                one.ratio for checks in fields.get((finding.series, finding.field), {}).values() for one in checks
            )
            rows.append(Row(finding, max(ratios, default=finding.error_over_bound)))
    return sorted(rows, key=lambda row: (row.finding.passed, -(row.ratio or 0)))


def section(result: Comparison | Examination, limits: Limits, has_rubric: bool) -> dict[str, Any]:
    """A bare comparison gets its tables. An examination also gets plots and the control for another tolerance."""
    comparison = result.comparison if isinstance(result, Examination) else result
    rows = rows_of(result)
    listed = {id(row.finding) for row in rows}
    checks = [finding for finding in comparison.findings if finding.statistics or (finding.check and finding.passed)]
    view = {
        "comparison": comparison,
        "limit": limits.rows,
        "rows": rows,
        "faults": [finding for finding in comparison.failures if id(finding) not in listed and not finding.statistics],
        "checks": sorted(checks, key=lambda finding: finding.passed),
        "pictures": [],
        "data": None,
    }
    if not isinstance(result, Examination):
        return view
    shown = rows[: limits.rows]
    measures = {row.name: measure(result.fields[row.name]) for row in shown if row.name in result.fields}
    pictures = _pictures(result, [row for row in shown if row.name in measures], limits.pictures)
    data = {
        "charts": _charts(shown, measures)[: limits.charts],
        "pictures": [drawn for _, drawn in pictures],
        "control": _control(result, shown, measures, has_rubric),
    }
    return view | {"pictures": pictures, "data": plain(data)}


def _pictures(examination: Examination, rows: Sequence[Row], count: int) -> list[tuple[Row, dict[str, Any]]]:
    """The worst fields. Values in space come before histories, which the charts over time show already."""

    def interest(row: Row) -> tuple[bool, ...]:
        field = next(iter(examination.fields[row.name].values()))[0].check.reference
        return row.finding.passed, field.role is not Role.VALUE, field.rows is not None and len(field.shape) == 1

    failed = [row for row in rows if not row.finding.passed]
    pictures: list[tuple[Row, dict[str, Any]]] = []
    for row in sorted(failed or [row for row in rows if row.ratio] or rows, key=interest):
        if len(pictures) == (count if failed else math.ceil(count / 2)):
            break
        if (drawn := picture(examination.fields[row.name])) is not None:
            pictures.append((row, drawn))
    return pictures


def _charts(rows: Sequence[Row], measures: Mapping[Name, Measures]) -> list[dict[str, Any]]:
    """The worst fields of each series. Series of one field, such as MITgcm's, share a chart."""
    moving = [row for row in rows if row.ratio and row.name in measures and len(measures[row.name].places) > 1]
    groups: dict[tuple[str, bool], list[Row]] = defaultdict(list)
    for row in moving:
        alone = sum(other.finding.series == row.finding.series for other in moving) == 1
        groups["" if alone else row.finding.series, measures[row.name].timed].append(row)
    return [
        {
            "title": printable(series),
            "label": "time" if timed else "frame",
            "more": max(len(members) - _LINES_IN_A_CHART, 0),
            "lines": [
                {
                    "name": printable((series and row.finding.field) or row.finding.name or "the array"),
                    "x": measures[row.name].places,
                    "y": [float(f"{ratio:.6g}") for ratio in measures[row.name].ratios],
                }
                for row in members[:_LINES_IN_A_CHART]
            ],
        }
        for (series, timed), members in groups.items()
    ]


def _control(
    examination: Examination, rows: Sequence[Row], measures: Mapping[Name, Measures], has_rubric: bool
) -> dict[str, Any] | None:
    if not measures:
        return None
    proposals = Proposals(examination)
    own = {id(row.finding) for row in rows_of(examination)}
    failures = examination.comparison.failures
    obstacles = {(fault.series, fault.field): fault.outcome for fault in failures[::-1] if id(fault) not in own}
    fields = []
    for row in rows:
        finding = row.finding
        obstacle = obstacles.get(row.name) or obstacles.get((finding.series, ""))
        entry: dict[str, Any] = {"passed": finding.passed, "obstacle": obstacle and obstacle.replace("_", " ")}
        if row.name in measures:
            needs, first = measures[row.name].needs, next(iter(examination.fields[row.name].values()))[0]
            if needs[-1] == math.inf:
                entry["obstacle"] = finding.outcome.replace("_", " ")
            elif (pattern := proposals.pattern(row.name)) is not None:
                entry |= {
                    "pattern": pattern,
                    "needs": needs[: sum(need > 0 for need in needs)],
                    "scale": first.magnitude,
                    "value": first.check.reference.role is Role.VALUE,
                    "allowNan": proposals.allows_nan(row.name),
                }
        fields.append(entry)
    inherited = examination.rubric.tolerance
    return {
        "steps": STEPS,
        "rtol": inherited.rtol if inherited and inherited.rtol else 1e-8,
        "fields": fields,
        "otherFailures": len(failures) - sum(not row.finding.passed for row in rows),
        "head": "" if has_rubric else "version = 1\n\n",
        "resets": proposals.resets(),
        "tail": proposals.repeated_skips(),
    }
