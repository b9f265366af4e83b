"""A calibration or an audit, as text and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sciverify.reports.json_report import VERSION, plain
from sciverify.reports.terminal import printable, table
from sciverify.tuning.evidence import Trial, verdict_line

if TYPE_CHECKING:
    from sciverify.tuning.calibration import Calibration

_ROWS = 12


def calibration_text(calibration: Calibration, everything: bool = False) -> str:
    """The verdict on each run, the quantities with new rules or nearest to their bounds, and the warnings."""
    quantities = sorted(calibration.quantities.values(), key=lambda one: (one.kind == "default", one.margin))
    changed = sum(quantity.kind not in ("default", "authored") for quantity in quantities)
    verdict = "NOT SEPARATED" if calibration.inseparable else "CALIBRATED"
    lines = [f"{verdict}: {changed} of {len(quantities)} quantities need a rule of their own", ""]
    lines += [f"  {printable(verdict_line(trial))}" for trial in (*calibration.accepted, *calibration.rejected)]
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
