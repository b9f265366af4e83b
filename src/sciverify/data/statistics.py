"""The numbers by which a rubric's `check` judged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Interval(NamedTuple):
    """A rate with its exact 95% interval. A model's rate is known, so all three are equal."""

    rate: float
    low: float
    high: float


class Rate(NamedTuple):
    """How often one event, such as `D3` or `D3 & D7`, occurs on each side."""

    label: str
    candidate: Interval
    reference: Interval
    p_value: float


@dataclass(frozen=True, slots=True)
class Statistic:
    """One number by which a check judged. It has either a `bound`, or a `p_value` and a `threshold`.

    Attributes:
        bound: How far `candidate` may lie from `reference`.
        p_value: Corrected for the number of things tested under this name. The test rejects below `threshold`, which
            is its share of the case's false-reject rate.
        detectable: About the smallest change in `candidate` that the test would show nine times in ten.
        rates: The events that differ most, worst first.
    """

    name: str
    passed: bool
    candidate: float
    reference: float
    bound: float | None = None
    p_value: float | None = None
    threshold: float | None = None
    detectable: float | None = None
    rates: tuple[Rate, ...] = ()
