"""A calibration or an audit, as text and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sciverify.reports.json_report import VERSION, plain
from sciverify.reports.terminal import printable, table
from sciverify.reports.text import left_out_lines

if TYPE_CHECKING:
    from sciverify.scoring.grading import Grade
    from sciverify.tuning.auditing import Audit
    from sciverify.tuning.calibration import Calibration
    from sciverify.tuning.evidence import Trial
    from sciverify.tuning.sensitivity import Sensitivity

_ROWS = 12
_REMEDIES = {
    "reference": "Mend the reference or the rubric, so that each graded frame has data and a copy of it passes.",
    "fixed": "See why the fix fails with `sciverify compare`; if it is right, give it to `sciverify calibrate`.",
    "floor": "Once the unfixed build fails a case, measure the floor again with `sciverify floor`.",
    "lazy": "Tighten the rubric of each case that a lazy candidate passes, or grade more of its output.",
    "bounds": "Tighten those bounds, as `sciverify calibrate` does, or skip a quantity that is only round-off.",
    "leak": "Move those files out of the policy's reach, or give inputs that it needs a rule with skip = true.",
}


def calibration_text(calibration: Calibration, everything: bool = False) -> str:
    """The verdict on each run, the quantities with new rules or nearest to their bounds, and the warnings."""
    quantities = sorted(calibration.quantities.values(), key=lambda one: (one.kind == "default", one.margin))
    changed = sum(quantity.kind not in ("default", "authored") for quantity in quantities)
    verdict = "NOT SEPARATED" if calibration.inseparable else "CALIBRATED"
    lines = [f"{verdict}: {changed} of {len(quantities)} quantities need a rule of their own", ""]
    lines += [f"  {printable(trial.verdict)}" for trial in (*calibration.accepted, *calibration.rejected)]
    shown = quantities if everything else [one for one in quantities if one.noise or one.kind != "default"][:_ROWS]
    rows = [
        [
            quantity.name or "(array)",
            quantity.kind + ", last digit" * quantity.last_digit + ", grows" * (len(quantity.stages) > 1),
            f"{quantity.magnitude:.1e}",
            f"{quantity.noise:.1e}",
            _number(quantity.bound, ".1e"),
            _number(quantity.margin if quantity.noise else None),
            _number(min(quantity.rejects.values(), default=None)),
        ]
        for quantity in shown
    ]
    if rows:
        lines += ["", *table(("quantity", "tolerance", "size", "noise", "bound", "margin", "wrong/bound"), rows, 2)]
        lines += _more(len(quantities) - len(rows))
    if calibration.warnings:
        lines += ["", *(f"Warning: {printable(warning)}" for warning in calibration.warnings)]
    return "\n".join(lines)


def calibration_report(calibration: Calibration) -> dict[str, Any]:
    return {
        "version": VERSION,
        "accepted": [_trial(trial) for trial in calibration.accepted],
        "rejected": [_trial(trial) for trial in calibration.rejected],
        "inseparable": calibration.inseparable,
        "warnings": list(calibration.warnings),
        "quantities": plain(list(calibration.quantities.values())),
    }


def audit_text(audit: Audit, everything: bool = False) -> str:
    """The verdict and its reasons, what each candidate earns, the bluntest bounds, and what is not graded."""
    verdict = "SOUND: the task is fit to train on" if audit.sound else "UNSOUND: the task is not fit to train on"
    lines = [f"{verdict} (profile {printable(audit.profile)})"]
    for title, problems in (("Fault", audit.faults), ("Warning", audit.warnings)):
        lines += [""] * bool(problems) + [f"{title}: {printable(problem.message)}" for problem in problems]
    remedies = [f"  {remedy}" for topic, remedy in _REMEDIES.items() if any(one.topic == topic for one in audit.faults)]
    lines += ["", "What to do:", *remedies] if remedies else []
    grades = {**audit.grades, **{f"lazy: {name}": grade for name, grade in audit.lazy.items()}}
    rows = [
        [name, _number(grade.reward, ".4g"), _number(grade.reward_repair, ".4g"), _cases_passed(grade)]
        for name, grade in grades.items()
    ]
    lines += ["", *table(("candidate", "reward", "reward_repair", "cases passed"), rows)]
    quantities = sorted(audit.quantities, key=lambda one: (one.round_off, -(one.smallest_error or 0), -one.hidden))
    rows = [_sensitivity_row(one) for one in quantities[: None if everything else _ROWS]]
    if rows:
        lines += ["", *table(("quantity", "size", "smallest error caught", "values below bound"), rows)]
        lines += _more(len(quantities) - len(rows))
    lines += left_out_lines(audit.uncovered, everything, "Not graded:")
    unchecked = {
        "the official fix (--fixed)": "fixed" not in audit.grades,
        "the floor (--unfixed)": "unfixed" not in audit.grades,
        "leaks (--agent-dir)": audit.leaks is None,
    }
    if names := [name for name, lacking in unchecked.items() if lacking]:
        lines += ["", f"Not checked: {', '.join(names)}"]
    return "\n".join(lines)


def audit_report(audit: Audit) -> dict[str, Any]:
    return {
        "version": VERSION,
        "sound": audit.sound,
        "profile": audit.profile,
        "faults": plain(audit.faults),
        "warnings": plain(audit.warnings),
        "floor": audit.floor,
        "grades": {name: grade.rewards for name, grade in audit.grades.items()},
        "lazy": {name: grade.rewards for name, grade in audit.lazy.items()},
        "quantities": plain(audit.quantities),
        "uncovered": dict(audit.uncovered),
        "leaks": plain(audit.leaks),
    }


def _sensitivity_row(one: Sensitivity) -> list[str]:
    name = f"{one.case}: {one.name or '(array)'}"
    smallest = f"{one.smallest_error:.1e}" if one.smallest_error else "any"
    if one.check:
        return [name, "-", one.check if one.smallest_error is None else f"{one.check}, {smallest}", "-"]
    if one.round_off:
        return [name, f"{one.magnitude:.1e}", "only round-off", "-"]
    return [name, f"{one.magnitude:.1e}", smallest, f"{one.hidden:.0%}"]


def _cases_passed(grade: Grade) -> str:
    return f"{sum(case.passed for case in grade.cases.values())} of {len(grade.cases)}"


def _trial(trial: Trial) -> dict[str, Any]:
    return {
        "run": trial.run,
        "passed": trial.comparison.passed,
        "error_over_bound": plain(trial.error_over_bound),
        "quantity": trial.quantity,
        "cause": trial.comparison.cause,
    }


def _number(value: float | None, form: str = ".3g") -> str:
    return "-" if value is None else format(value, form)


def _more(count: int) -> list[str]:
    return [f"  ... and {count} more; --all lists them"] if count > 0 else []
