"""Grading one case, and combining the cases into a reward."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Outcome
from sciverify.scoring.floor import normalize_reward
from sciverify.scoring.ladder import standard_score
from sciverify.scoring.task import Case


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One case's score, and the comparison behind it."""

    name: str
    score: float
    comparison: Comparison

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
    """What a candidate earned. Without a floor, `floor` and `reward_repair` are None."""

    cases: Mapping[str, CaseResult]
    floor: float | None = None

    @property
    def reward(self) -> float:
        """The mean case score."""
        return math.fsum(case.score for case in self.cases.values()) / len(self.cases)

    @property
    def reward_repair(self) -> float | None:
        return None if self.floor is None else normalize_reward(self.reward, self.floor)

    @property
    def passed(self) -> bool:
        return all(case.passed for case in self.cases.values())

    @property
    def rewards(self) -> dict[str, float]:
        """The flat object of finite numbers that a harness reads."""
        rewards = {"reward": self.reward, "equivalence_pass": int(self.passed)}
        if self.floor is not None:
            rewards |= {"floor": self.floor, "reward_repair": normalize_reward(self.reward, self.floor)}
        return rewards | {f"case_{name}": case.score for name, case in self.cases.items()}


def grade_case(case: Case, candidate: str, progress: Progress | None = None) -> CaseResult:
    """Grade the case's sub-folder of `candidate`. The arguments and the result pickle, so any process can do it."""
    try:
        reference = open_reference(case.reference, case.rubric)
        theirs = open_candidate(os.path.join(candidate, case.name), reference, case.rubric, confined_to=candidate)
        comparison = compare_runs(theirs, reference, case.rubric, strict=True, progress=progress)
    except TaskError as error:
        raise TaskError(f"case {case.name}: {error}") from error
    return CaseResult(case.name, standard_score(comparison), comparison)
