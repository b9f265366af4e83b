"""The report of a grade: the reward, and the findings behind each case's score."""

from __future__ import annotations

from typing import Any

from sciverify.reports.json_report import VERSION, comparison_report, plain
from sciverify.scoring.grading import CaseResult, Grade


def grade_report(grade: Grade) -> dict[str, Any]:
    cases = {name: {"score": case.score, **comparison_report(case.comparison)} for name, case in grade.cases.items()}
    report: dict[str, Any] = {"version": VERSION, "rewards": grade.rewards, "cases": cases}
    if grade.terms.report == "list":
        report["checks"] = [_check_row(case) for case in grade.cases.values()]
    elif grade.terms.report == "by-name":
        report["checks"] = {name: _check_row(case) for name, case in grade.cases.items()}
    return report


def _check_row(case: CaseResult) -> dict[str, Any]:
    """A case as ScienceIDE's reports have it."""
    row = {"check": case.name, "outcome": case.rung, "score": case.score, "reason": case.cause}
    return row | {"passed": case.passed, "validator_passed": case.passed} | plain(case.details)
