"""Grading candidates against a task."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sciverify.comparators import backend
from sciverify.comparators.inputs import open_reference
from sciverify.comparators.pairing import Progress
from sciverify.data.errors import TaskError
from sciverify.scoring.grading import Grade, grade_case
from sciverify.scoring.profile import CheckRule, load_profile, profile_names
from sciverify.scoring.shaping import checked_weights
from sciverify.scoring.task import infer_profile, load_cases, own_name

if TYPE_CHECKING:
    from sciverify.scoring.floor import Floor

PathLike = str | os.PathLike[str]


class Verifier:
    """A task, loaded once to grade many candidates.

    A bad candidate earns a low score with its cause named. A bad reference, rubric or floor raises TaskError.
    A verifier can be shared between threads, and pickled.

    Args:
        reference: A folder with a sub-folder for each case.
        rubrics: A folder that may hold `<case>/rubric.toml`. A case without one gets the default rule.
        profile: The name of a profile, or a .toml file. By default `standard`, or what ScienceIDE's rubrics imply.
        cases: The cases to grade; by default all.
        floor: A number, a floor file or a `Floor`. Without one there is no `reward_repair`; ScienceIDE's profiles
            then take `floor.json` from beside the rubrics folder, and refuse to grade if there is none.
        raw: Grade without a floor, whatever the profile.
        weights: How much each case counts in `reward`. One that is not named counts 1.
        digit_credit: Give a case that is complete but inaccurate up to 0.9, by its matching digits.
        checks: Custom checks for every case, as docs/profiles.md describes them.
        cache: Keep parsed references for the next candidate, until their files change.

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
        profile: PathLike | None = None,
        cases: str | Sequence[str] | None = None,
        floor: float | PathLike | Floor | None = None,
        raw: bool = False,
        weights: Mapping[str, float] | None = None,
        digit_credit: bool = False,
        checks: Sequence[Any] = (),
        cache: bool = True,
    ) -> None:
        if not isinstance(raw, bool) or not isinstance(digit_credit, bool):
            raise TaskError(f"raw={raw!r} and digit_credit={digit_credit!r} must each be true or false")
        if raw and floor is not None:
            raise TaskError("raw=True grades without a floor; leave out one of them")
        names = [cases] if isinstance(cases, str) else None if cases is None else list(cases)
        self.reference, self._cache = _absolute(reference, "reference"), cache
        self._rubrics = None if rubrics is None else _absolute(rubrics, "rubrics")
        terms = infer_profile(self._rubrics, names) if profile is None else load_profile(profile)
        self.terms = terms._replace(checks=(*terms.checks, *map(CheckRule, checks)), raw=raw)
        self.profile = terms.name if profile is None or not os.fspath(profile).endswith(".toml") else own_name(terms)
        self._cases = load_cases(self.reference, self._rubrics, names, self.terms)
        self.weights, self.digit_credit = checked_weights(weights, self.cases), digit_credit
        if digit_credit:
            if any(case.contract for case in self._cases):
                raise TaskError(f"the profile {self.profile} does not count digits; leave out digit_credit")
            self._cases = tuple(case._replace(digit_credit=True) for case in self._cases)
        self._floor = None if floor is None else self._checked(floor)
        # A verifier without a usable floor can still measure one, so this fault waits until it is asked to grade.
        self._floor_fault = ""
        if floor is None and terms.reward.needs_floor and not raw:
            try:
                self._floor = self._checked(self._floor_beside_rubrics())
            except TaskError as error:
                self._floor_fault = str(error)
        self.floor = None if self._floor is None else self._floor.floor

    @property
    def cases(self) -> list[str]:
        return [case.name for case in self._cases]

    def grade(self, candidate: PathLike, *, progress: Progress | None = None) -> Grade:
        """Grade a folder that has a sub-folder for each case. No link is followed out of it."""
        if self._floor_fault:
            raise TaskError(self._floor_fault)
        return self._grade(_absolute(candidate, "candidate"), progress)

    async def agrade(self, candidate: PathLike) -> Grade:
        """As `grade`, in a thread, so that the event loop stays free.

        Example:
            >>> import asyncio
            >>> asyncio.run(Verifier("examples/repair-task/reference").agrade("examples/repair-task/repaired")).reward
            1.0
        """
        import asyncio

        return await asyncio.to_thread(self.grade, candidate)

    def measure_floor(self, unfixed: PathLike, *, progress: Progress | None = None) -> Floor:
        """Grade the unfixed build's output, and record its reward with the terms that it was earned under."""
        check_unfixed_folder(unfixed, self)
        return self.floor_of(self._grade(_absolute(unfixed, "unfixed"), progress))

    def floor_of(self, unfixed: Grade, straw_status: str | None = None) -> Floor:
        """The floor that this grade of the unfixed build sets. `straw_status` is only recorded."""
        from sciverify.scoring.floor import Floor

        if unfixed.reward >= 1:
            raise TaskError(
                "the unfixed build scores 1, which leaves no room for reward; tighten the rubrics or add a case"
            )
        scores = {name: case.score for name, case in unfixed.cases.items()}
        record = unfixed.reward, self.profile, self._fingerprints(), scores
        if straw_status is None and not unfixed.terms.needs_floor:
            return Floor(*record, None, None, self.weights, self.digit_credit)
        per_check = {unfixed.terms.key_of(name): scores[name] for name in scores}
        return Floor(*record, straw_status or "ok", per_check, self.weights, self.digit_credit)

    def _grade(self, folder: str, progress: Progress | None) -> Grade:
        backend.begin_job()
        results = {case.name: grade_case(case, folder, progress, self._cache) for case in self._cases}
        extras = {}
        if self.terms.reward.keys:
            from sciverify.scoring.scienceide.extras import extra_rewards

            extras = extra_rewards(self.terms, results, self._floor, folder, self.reference)
        return Grade(results, self.floor, self.terms.reward, extras, self.weights)

    def _checked(self, floor: float | PathLike | Floor) -> Floor:
        from sciverify.scoring.floor import Floor

        if isinstance(floor, str | os.PathLike):
            floor = Floor.load(floor)
        if not isinstance(floor, Floor):
            return Floor(floor)
        if floor.profile is not None or floor.rubrics is not None:
            floor.check_applies(self._name_for(floor.profile), self._fingerprints(), self.weights, self.digit_credit)
        if self.terms.reward.refuse_failed_floor and (floor.straw_status or "").startswith("measurement_failed"):
            raise TaskError("the floor's measurement failed; measure it again with `sciverify floor`")
        return floor

    def _name_for(self, recorded: str | None) -> str:
        """Shipped profiles that differ only in name, such as MITgcm's six, accept each other's floors."""
        other = recorded != self.profile and recorded in profile_names()
        return recorded if recorded and other and load_profile(recorded).terms == self.terms.terms else self.profile

    def _floor_beside_rubrics(self) -> str:
        path = os.path.join(os.path.dirname(self._rubrics or self.reference), "floor.json")
        if not os.path.lexists(path):
            raise TaskError(
                f"the profile {self.profile} needs a floor: give --floor or --floor-file, or write {path} with "
                "`sciverify floor`; --raw-floor-measurement grades without one"
            )
        return path

    def _fingerprints(self) -> dict[str, str]:
        return {case.name: case.fingerprint for case in self._cases}


def grade(candidate: PathLike, reference: PathLike, **options: Any) -> Grade:
    """Grade one candidate. The options are those of `Verifier`.

    Example:
        >>> grade("examples/repair-task/repaired", "examples/repair-task/reference").reward
        1.0
    """
    return Verifier(reference, **{"cache": False, **options}).grade(candidate)


def check_unfixed_folder(unfixed: PathLike, verifier: Verifier) -> None:
    """A mistyped path, or one a level off, must not pass for a build that wrote nothing, and so set a floor of 0."""
    if not os.path.isdir(unfixed):
        raise TaskError(f"{unfixed} is not a folder; if the unfixed build wrote nothing, give an empty one")

    def has_a_case(*folder: PathLike) -> bool:
        return any(os.path.isdir(os.path.join(*folder, case)) for case in verifier.cases)

    if not (names := set(os.listdir(unfixed))) or has_a_case(unfixed):
        return
    # A build that crashed may leave a log beside the cases, so only what is graded shows a folder to be a case's.
    runs = (open_reference(case.reference, case.rubric) for case in verifier._cases if case.contract is None)
    graded = (file.partition("/")[0] for run in runs for series in run.series.values() for file in series.files)
    too_deep = os.path.basename(os.path.abspath(unfixed)) in verifier.cases or not names.isdisjoint(graded)
    if too_deep or any(has_a_case(unfixed, name) for name in names):
        raise TaskError(
            f"{unfixed} has no folder for any case ({', '.join(verifier.cases)}); give the folder that holds them, "
            "or an empty one if the unfixed build wrote nothing"
        )


def _absolute(path: PathLike, what: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise TaskError(f"{what}={path!r} must be the path of a folder")
    return os.path.abspath(path)
