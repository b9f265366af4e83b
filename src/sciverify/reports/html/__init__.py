"""Results as one HTML page that holds all it needs and makes no request."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sciverify import __version__
from sciverify.comparators.examination import Examination
from sciverify.data.findings import Comparison
from sciverify.reports.html.section import Limits, rows_of, section
from sciverify.reports.terminal import printable
from sciverify.reports.text import cell_lines, finding_line

if TYPE_CHECKING:
    from sciverify.scoring.grading import Grade

_MAX_SECTIONS = 24
_MAX_TEXT = 2000
_DECADES = 6


class Trial(NamedTuple):
    """A run that a calibration was given, as one known to be right or to be wrong."""

    name: str
    right: bool


def comparison_page(examination: Examination, candidate: str, reference: str, has_rubric: bool) -> str:
    """The page of one comparison. With no rubric file, the lines that it offers are a whole one."""
    view = section(examination, Limits.shared_by(1), has_rubric)
    return _render("comparison.html", view=view, candidate=candidate, reference=reference)


def grade_page(grade: Grade, examine: Callable[[str], tuple[Comparison | Examination, bool]]) -> str:
    """The page of a grade. `examine` gives the evidence on a case, and whether it has a rubric file."""
    cases = sorted(grade.cases.values(), key=lambda case: case.score)
    limits = Limits.shared_by(min(len(cases), _MAX_SECTIONS))
    views = [section(result, limits, rubric) for result, rubric in (examine(c.name) for c in cases[:_MAX_SECTIONS])]
    return _render("grade.html", grade=grade, cases=cases, views=views)


def calibration_page(
    rubric: str, trials: Sequence[Trial], examine: Callable[[str], Examination], warnings: Sequence[str] = ()
) -> str:
    """The page of a calibration: where each run lies under the `rubric`, which is the text that was written."""
    limits = Limits.shared_by(min(len(trials), _MAX_SECTIONS))
    comparisons = []
    views: list[dict[str, Any]] = []
    marks: dict[str, list[tuple[Trial, float]]] = {}
    for trial in trials:
        examination = examine(trial.name)
        comparisons.append(examination.comparison)
        if len(views) < _MAX_SECTIONS:
            views.append(section(examination, limits, has_rubric=True))
        for row in rows_of(examination):
            marks.setdefault(row.finding.name, []).append((trial, row.ratio or 0.0))
    noise = {name: max((ratio for trial, ratio in found if trial.right), default=0.0) for name, found in marks.items()}
    return _render(
        "calibration.html",
        rubric=[printable(line) for line in rubric.splitlines()],
        runs=list(zip(trials, comparisons, strict=True)),
        misjudged=sum(trial.right != result.passed for trial, result in zip(trials, comparisons, strict=True)),
        fields=[
            (name, noise[name], marks[name])
            for name in sorted(marks, key=lambda name: -noise[name])
            if any(ratio for _, ratio in marks[name])
        ],
        views=views,
        warnings=warnings,
    )


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": _number, "on_log_axis": _on_log_axis}
    environment.globals |= {"finding_line": finding_line, "cell_lines": cell_lines, "version": __version__}
    return environment


def _as_text(value: Any) -> Any:
    """Names from files can be long, and hold control characters and undecodable bytes."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return printable(value if len(value) <= _MAX_TEXT else f"{value[:_MAX_TEXT]}...")


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def _on_log_axis(ratio: float) -> float:
    """Where an error over bound lies, in per cent of an axis that has the bound in its middle."""
    decades = math.log10(ratio) if ratio > 0 else -math.inf
    return round(50 + 48 * max(-1, min(1, decades / _DECADES)), 1)
