"""Results as strict JSON. Numbers that JSON lacks are the strings "nan", "inf" and "-inf"."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sciverify.data.findings import Comparison

VERSION = 1


def comparison_report(comparison: Comparison) -> dict[str, Any]:
    first = comparison.first_failure
    return {
        "version": VERSION,
        "passed": comparison.passed,
        "outcome": comparison.outcome,
        "cause": comparison.cause,
        "first_divergence": first and {"name": first.name, "frame": next(iter(first.frames), None), "time": first.time},
        "findings": [
            {"name": finding.name, **plain(finding)}
            for finding in (*comparison.failures, *(finding for finding in comparison.findings if finding.passed))
        ],
        "series": plain(comparison.series),
        "not_compared": dict(comparison.not_compared),
        "notes": list(comparison.notes),
    }


def to_json(report: Any, indent: int | None = 1) -> str:
    return json.dumps(report, indent=indent, allow_nan=False) + "\n"


def plain(value: Any) -> Any:
    """A result as dictionaries, lists, strings and finite numbers."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, complex):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value]
