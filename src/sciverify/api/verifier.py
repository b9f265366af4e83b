"""Grading candidates against a task."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from sciverify.comparators import backend
from sciverify.comparators.pairing import Progress
from sciverify.data.errors import TaskError
from sciverify.scoring.floor import Floor
from sciverify.scoring.grading import Grade, grade_case
from sciverify.scoring.task import load_cases

PathLike = str | os.PathLike[str]


class Verifier:
    """A task, loaded once to grade many candidates.

    A bad candidate earns a low score with its cause named. A bad reference, rubric or floor raises TaskError.

    Args:
        reference: A folder with a sub-folder for each case.
        rubrics: A folder that may hold `<case>/rubric.toml`. A case without one gets the default rule.
        cases: The cases to grade; by default all.
        floor: A number, a floor file or a `Floor`. Without one there is no `reward_repair`.

    Example:
        >>> task = "examples/repair-task"
        >>> floor = Verifier(f"{task}/reference").measure_floor(f"{task}/unfixed")
        >>> verifier = Verifier(f"{task}/reference", floor=floor)
        >>> verifier.grade(f"{task}/repaired").reward_repair, verifier.grade(f"{task}/unfixed").reward_repair
        (1.0, 0.0)
    """

    def __init__(
        self,
        reference: PathLike,
        rubrics: PathLike | None = None,
        *,
        profile: str = "standard",
        cases: str | Sequence[str] | None = None,
        floor: float | PathLike | Floor | None = None,
    ) -> None:
        if profile != "standard":
            raise TaskError(f"profile={profile!r} is unknown; use standard")
        self.profile = profile
        names = [cases] if isinstance(cases, str) else None if cases is None else list(cases)
        self._cases = load_cases(
            _absolute(reference, "reference"), None if rubrics is None else _absolute(rubrics, "rubrics"), names
        )
        if isinstance(floor, str | os.PathLike):
            floor = Floor.load(floor)
        if isinstance(floor, Floor):
            floor.check_applies(profile, self._fingerprints())
        elif floor is not None:
            floor = Floor(floor)
        self.floor = None if floor is None else floor.floor

    @property
    def cases(self) -> list[str]:
        return [case.name for case in self._cases]

    def grade(self, candidate: PathLike, *, progress: Progress | None = None) -> Grade:
        """Grade a folder that has a sub-folder for each case. No link is followed out of it."""
        backend.begin_job()
        folder = _absolute(candidate, "candidate")
        return Grade({case.name: grade_case(case, folder, progress) for case in self._cases}, self.floor)

    def measure_floor(self, unfixed: PathLike, *, progress: Progress | None = None) -> Floor:
        """Grade the unfixed build's output, and record its reward with the terms that it was earned under."""
        check_unfixed_folder(unfixed)
        return self.floor_of(self.grade(unfixed, progress=progress))

    def floor_of(self, unfixed: Grade) -> Floor:
        """The floor that this grade of the unfixed build sets."""
        if unfixed.reward >= 1:
            raise TaskError(
                "the unfixed build scores 1, which leaves no room for reward; tighten the rubrics or add a case"
            )
        scores = {name: case.score for name, case in unfixed.cases.items()}
        return Floor(unfixed.reward, self.profile, self._fingerprints(), scores)

    def _fingerprints(self) -> dict[str, str]:
        return {case.name: case.fingerprint for case in self._cases}


def grade(candidate: PathLike, reference: PathLike, **options: Any) -> Grade:
    """Grade one candidate. The options are those of `Verifier`.

    Example:
        >>> grade("examples/repair-task/repaired", "examples/repair-task/reference").reward
        1.0
    """
    return Verifier(reference, **options).grade(candidate)


def check_unfixed_folder(unfixed: PathLike) -> None:
    """A mistyped path must not pass for a build that wrote nothing, and so set a floor of 0."""
    if not os.path.isdir(unfixed):
        raise TaskError(f"{unfixed} is not a folder; if the unfixed build wrote nothing, give an empty one")


def _absolute(path: PathLike, what: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise TaskError(f"{what}={path!r} must be the path of a folder")
    return os.path.abspath(path)
