"""Grading one case, and combining the cases into a reward."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sciverify.comparators.pairing import Progress
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Outcome
from sciverify.scoring.cache import Stamp, stamp_of
from sciverify.scoring.profile import RewardTerms
from sciverify.scoring.shaping import with_digit_credit
from sciverify.scoring.task import Case

_STANDARD_TERMS = RewardTerms()


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One case's score, and the comparison behind it.

    Attributes:
        rung: What the profile calls this result, such as `nonconforming`.
        details: Figures that the profile's report adds.
    """

    name: str
    score: float
    comparison: Comparison
    rung: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.comparison.passed

    @property
    def outcome(self) -> Outcome:
        return self.comparison.outcome

    @property
    def cause(self) -> str:
        return self.comparison.cause


@dataclass(frozen=True, slots=True)
class Grade:
    """What a candidate earned. Without a floor, `floor` and `reward_repair` are None.

    Attributes:
        extras: The profile's further reward keys, such as `speedup`.
        weights: How much each case counts, unless all count the same.
    """

    cases: Mapping[str, CaseResult]
    floor: float | None = None
    terms: RewardTerms = _STANDARD_TERMS
    extras: Mapping[str, float] = field(default_factory=dict)
    weights: Mapping[str, float] | None = None

    @property
    def reward(self) -> float:
        """The weighted mean of the case scores."""
        weights = self.weights or dict.fromkeys(self.cases, 1.0)
        total = math.fsum(weights[name] * case.score for name, case in self.cases.items())
        return self.terms.rounded(total / math.fsum(weights.values()))

    @property
    def reward_repair(self) -> float | None:
        if self.floor is None:
            return None
        from sciverify.scoring.floor import normalize_reward

        return self.terms.rounded(normalize_reward(self.reward, self.floor))

    @property
    def passed(self) -> bool:
        return all(case.passed for case in self.cases.values())

    @property
    def feedback(self) -> str:
        """A short text for the policy. It names the failing cases, fields and frames, and no value of the reference."""
        from sciverify.scoring.feedback import feedback

        return feedback({name: case.comparison for name, case in self.cases.items()})

    @property
    def rewards(self) -> dict[str, float]:
        """The flat object of finite numbers that a harness reads."""
        rewards = {"reward": self.reward, "equivalence_pass": int(self.passed)}
        if self.floor is not None:
            rewards |= {"floor": self.floor, "reward_repair": self.reward_repair or 0.0}
        return {**rewards, **self.extras, **{self.terms.key_of(name): case.score for name, case in self.cases.items()}}


def grade_case(case: Case, candidate: str, progress: Progress | None = None, cache: bool = False) -> CaseResult:
    """Grade the case's sub-folder of `candidate`. The arguments and the result pickle, so any process can do it.

    With `cache`, the process keeps the parsed reference until one of its files changes.
    """
    profile = case.profile
    stamp: Stamp | None = stamp_of(*filter(None, (case.reference, case.folder))) if cache else None
    try:
        if case.contract or case.checks or profile.gate or profile.links == "none":
            from sciverify.scoring.judging import judge

            comparison, bonus, label, details = judge(case, candidate, stamp, progress)
        else:
            from sciverify.scoring.protection import compare_protected

            comparison, bonus, label, details = compare_protected(case, candidate, stamp, progress), False, "", {}
    except TaskError as error:
        raise TaskError(f"case {case.name}: {error}") from error
    rung, score = profile.ladder.climb(comparison, bonus)
    if case.digit_credit:
        score = with_digit_credit(score, comparison)
    return CaseResult(case.name, profile.reward.rounded(score), comparison, label or rung, dict(details))
