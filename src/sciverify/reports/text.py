"""A comparison as a physicist reads it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sciverify.reports.terminal import printable, table

if TYPE_CHECKING:
    from sciverify.data.findings import Cell, Comparison, Finding
    from sciverify.data.statistics import Interval, Statistic

_ROWS = 12
_DETAILED = 3
_NAMES = 4


def comparison_text(comparison: Comparison, everything: bool = False) -> str:
    """The verdict, where the runs first diverge, the worst fields and cells, and what was left out."""
    limit = None if everything else _ROWS
    failures = comparison.failures
    measured = [finding for finding in comparison.findings if finding.cells]
    sizes = {finding.name: finding.cells for finding in sorted(measured, key=lambda finding: finding.cells)}
    cells = sum(sizes.values())
    scope = f"{cells:,} values in {len(sizes)} field{'s' * (len(sizes) != 1)}"
    verdict = "pass their checks" if any(finding.check for finding in measured) else "are within their bounds"
    lines = [f"EQUIVALENT: {scope} {verdict}" if comparison.passed else f"DIFFERENT: compared {scope}"]
    if (first := comparison.first_failure) is not None and any(key is not None for key in first.frames):
        lines.append(f"First divergence: {printable(first.name)}{_when(first)}")
    if faults := [finding for finding in failures if finding.worst is None and not finding.statistics]:
        lines += ["", *(f"  {finding_line(finding)}" for finding in faults[:limit]), *_more(faults, limit)]
    over = [finding for finding in failures if finding.worst is not None]
    passing = sorted(
        (finding for finding in measured if finding.passed and finding.digits is not None),
        key=lambda finding: (finding.digits, -finding.max_error),
    )
    shown = over + passing if everything or not failures else over
    if shown:
        heading = ("field", "result", "from frame", "cells over", "of", "max error", "error/bound", "digits")
        lines += ["", *table(heading, [_row(finding) for finding in shown[:limit]], 2), *_more(shown, limit)]
    for finding in over[: None if everything else _DETAILED]:
        lines += ["", f"  {finding_line(finding)}", *(f"    {line}" for line in cell_lines(finding.worst))]
    checked = [finding for finding in failures if finding.statistics]
    if everything or not failures:
        checked += [finding for finding in measured if finding.passed and finding.statistics]
    for finding in checked[:limit]:
        title = printable(f"{finding.name or 'the array'}: passed") if finding.passed else finding_line(finding)
        lines += ["", f"  {title} [{finding.check}]", *(f"    {line}" for line in statistic_lines(finding, everything))]
    lines += _more(checked, limit)
    lines += left_out_lines(comparison.not_compared, everything)
    if comparison.notes:
        lines += ["", *(f"Note: {printable(note)}" for note in comparison.notes[:limit])]
    return "\n".join(lines)


def finding_line(finding: Finding) -> str:
    return printable(f"{finding.name or 'the array'}{_when(finding)}: {finding.message}")


def cell_lines(cell: Cell | None) -> list[str]:
    if cell is None:
        return []
    place = [] if cell.frame is None else [f"frame {cell.frame}"]
    place += [f"level {cell.level}"] * bool(cell.level)
    place += [f"{axis}={index}" for axis, index in cell.index.items()]
    coordinates = ", ".join(f"{name}={value:.6g}" for name, value in cell.coordinates.items())
    candidate, reference = ("masked" if value is None else repr(value) for value in (cell.candidate, cell.reference))
    return [
        printable(f"worst cell: {', '.join(place) or 'its only value'}{f' ({coordinates})' if coordinates else ''}"),
        f"candidate {candidate}, reference {reference}, bound {cell.bound:.3g}",
    ]


def statistic_lines(finding: Finding, everything: bool = False) -> list[str]:
    """What a check measured, failures first, with the events that differ most."""
    lines = []
    statistics = sorted(finding.statistics, key=lambda statistic: statistic.passed)
    for statistic in statistics[: None if everything else _ROWS]:
        lines.append(f"{'ok  ' if statistic.passed else 'FAIL'} {statistic.name}: {_measure(statistic)}")
        if everything or not statistic.passed or len(statistics) == 1:
            lines += [
                f"       {rate.label}: {_interval(rate.candidate)} against {_interval(rate.reference)}"
                for rate in statistic.rates[: None if everything else _DETAILED]
            ]
    return [printable(line) for line in lines]


def _measure(statistic: Statistic) -> str:
    parts = [] if statistic.rates else [f"{statistic.candidate:.6g} against {statistic.reference:.6g}"]
    if statistic.bound is not None:
        parts.append(f"bound {statistic.bound:.3g}")
    if statistic.p_value is not None:
        parts.append(f"p = {statistic.p_value:.2g}, threshold {statistic.threshold:.2g}")
    if statistic.detectable is not None:
        parts.append(f"a change of {statistic.detectable:.2g}{' in a rate' * bool(statistic.rates)} would show")
    return "; ".join(parts)


def _interval(interval: Interval) -> str:
    ends = "" if interval.low == interval.high else f" ({interval.low:.3g} to {interval.high:.3g})"
    return f"{interval.rate:.4g}{ends}"


def left_out_lines(not_compared: Mapping[str, str], everything: bool, title: str = "Not compared:") -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in not_compared.items():
        by_reason[reason].append(name)
    lines = ["", title] if by_reason else []
    for reason, names in by_reason.items():
        shown = names if everything else names[:_NAMES]
        more = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
        lines.append(printable(f"  {', '.join(shown)}{more} ({reason})"))
    return lines


def _when(finding: Finding) -> str:
    frame = next((key for key in finding.frames if key is not None), None)
    return (
        ""
        if frame is None
        else f", from frame {frame}" + ("" if finding.time is None else f" (t = {finding.time:.6g})")
    )


def _row(finding: Finding) -> list[str]:
    return [
        finding.name or "(array)",
        finding.outcome.replace("_", " "),
        next((str(key) for key in finding.frames if key is not None), "-"),
        f"{finding.cells_over:,}",
        f"{finding.cells:,}",
        f"{finding.max_error:.2e}",
        "-" if finding.error_over_bound is None else f"{finding.error_over_bound:.3g}",
        str(finding.digits),
    ]


def _more(items: list[Finding], limit: int | None) -> list[str]:
    return [f"  ... and {len(items) - limit} more"] if limit is not None and len(items) > limit else []
