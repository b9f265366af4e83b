"""What a task's author may change about a reward: the weight of each case, and credit for matching digits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Finding, Outcome

DIGIT_CEILING = 0.9
# With a far smaller weight, a failing case would vanish in the rounding of the reward.
MAX_WEIGHT_RATIO = 1000
_NEAR_MISSES = (Outcome.OUT_OF_BOUND, Outcome.WRONG_TIME, Outcome.WRONG_GRID)


def checked_weights(weights: Any, cases: Sequence[str]) -> dict[str, float] | None:
    """The weight of every case, which is 1 unless given. None if all are equal."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping):
        raise TaskError(f"weights={weights!r} must map the names of cases to numbers")
    for name, weight in weights.items():
        if name not in cases:
            raise TaskError(f"there is a weight for {name!r}, but the graded cases are {', '.join(cases)}")
        if isinstance(weight, bool) or not isinstance(weight, Real) or weight <= 0 or not weight < 1e300:
            raise TaskError(
                f"the weight {weight!r} of {name} must be a positive number; to drop a case, list the others"
            )
    full = {name: float(weights.get(name, 1)) for name in cases}
    lightest, heaviest = min(full.values()), max(full.values())
    if heaviest > MAX_WEIGHT_RATIO * lightest:
        raise TaskError(f"the weights {full} may differ by a factor of {MAX_WEIGHT_RATIO} at most")
    return None if lightest == heaviest else full


def with_digit_credit(score: float, comparison: Comparison) -> float:
    """Move a failing score towards DIGIT_CEILING, by the share of the needed digits that its worst field has.

    Output that is incomplete, unreadable or not finite anywhere gains nothing, so hiding a bad field never pays.
    """
    share = min(map(_share_of_digits, comparison.failures), default=0.0)
    return score + max(DIGIT_CEILING - score, 0.0) * share


def _share_of_digits(finding: Finding) -> float:
    """Only the error depends on the candidate. With `finding.digits`, spoiling the largest value could pay."""
    needed, ratio = finding.digits_needed, finding.error_over_bound
    if finding.outcome not in _NEAR_MISSES or not needed or ratio is None or not ratio >= 1:
        return 0.0
    return max(1 - math.log10(ratio) / needed, 0.0)
