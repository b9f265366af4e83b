"""What calibrating and auditing share, so that neither loads the other."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sciverify.tolerances.rubric import Rubric

NOISE_ONLY_SHARE = 1e-5
"""A quantity that holds nothing but noise is at most this share of the run's largest."""


def without_tolerances(rubric: Rubric) -> Rubric:
    """A rubric that compares the same cells as this one, but by the default rule."""
    rules = tuple(rule if rule.check else replace(rule, tolerance=None) for rule in rubric.rules)
    return replace(rubric, tolerance=None, time=None, grid=None, rules=rules)


def listed(names: Iterable[str], limit: int = 5) -> str:
    names = [name or "the array" for name in names]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
