"""What a policy may be told about its grade.

Only names, frame numbers and outcomes go in. A finding's message, error or time would give the reference away.
"""

from __future__ import annotations

from collections.abc import Mapping

from sciverify.data.findings import Comparison, Finding, Outcome

_CASES = 5
_NAME_LENGTH = 80
_PHRASES = {
    Outcome.UNREADABLE: "cannot be read",
    Outcome.MISSING: "is missing or incomplete",
    Outcome.WRONG_SHAPE: "has the wrong shape",
    Outcome.WRONG_CELLS: "covers the wrong cells",
    Outcome.WRONG_LABEL: "has the wrong units or labels",
    Outcome.NON_FINITE: "has a misplaced NaN or infinity",
    Outcome.WRONG_MASK: "is masked in the wrong cells",
    Outcome.WRONG_GRID: "is not the expected grid",
    Outcome.OUT_OF_BOUND: "is outside its tolerance",
    Outcome.WRONG_TIME: "is not the expected time",
}


def feedback(cases: Mapping[str, Comparison]) -> str:
    """How many cases pass, then a line for each of the first few that fail."""
    failed = [name for name, comparison in cases.items() if not comparison.passed]
    lines = [f"{len(cases) - len(failed)} of {len(cases)} cases passed."]
    lines += [f"Case {_quoted(name)}: {_cause(cases[name])}." for name in failed[:_CASES]]
    if len(failed) > _CASES:
        lines.append(f"{len(failed) - _CASES} more failed.")
    return "\n".join(lines)


def _cause(comparison: Comparison) -> str:
    first = comparison.first_failure
    if first is None or comparison.outcome is Outcome.NO_OUTPUT:
        return "no output was found"
    gravest, others = comparison.failures[0], len(comparison.failures) - 1
    if gravest.outcome is not first.outcome:
        return f"{_failure(first)}; {_failure(gravest)}"
    return _failure(first) + f", and {others} more failed" * bool(others)


def _failure(finding: Finding) -> str:
    frame = next((f" from frame {key}" for key in finding.frames if key is not None), "")
    phrase = _PHRASES.get(finding.outcome, "fails its check")
    return f"{_quoted(finding.name) if finding.name else 'the output'} {phrase}{frame}"


def _quoted(name: str) -> str:
    return repr(name if len(name) <= _NAME_LENGTH else f"...{name[-_NAME_LENGTH:]}")
