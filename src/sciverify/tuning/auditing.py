"""Is a task fit to train on?"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from sciverify.comparators.pairing import Progress
from sciverify.data.errors import TaskError
from sciverify.data.findings import Outcome
from sciverify.scoring.grading import CaseResult, Grade
from sciverify.scoring.task import Case
from sciverify.tuning.common import listed
from sciverify.tuning.coverage import Coverage
from sciverify.tuning.keeping import Keeper
from sciverify.tuning.lazy import Trick
from sciverify.tuning.rehearsal import Rehearsal
from sciverify.tuning.sensitivity import Flaw, Sensitivity, examine_bounds

if TYPE_CHECKING:
    from sciverify.tuning.leaks import Leak

_LITTLE_ROOM = 0.9
_MOSTLY = 0.5


class Problem(NamedTuple):
    """`topic` is `reference`, `fixed`, `floor`, `lazy`, `bounds` or `leak`."""

    topic: str
    message: str


@dataclass(frozen=True)
class Audit:
    """What an audit found. It is true only if the task is sound.

    Attributes:
        faults: Each makes the task unfit to train on. `warnings` do not.
        grades: Of `reference`, `fixed` and `unfixed`.
        lazy: What each lazy candidate earns. It scores 0 in a case where it cannot be built, and is left out if that
            is so in all.
        uncovered: Reference output that is not graded, each with the reason.
        leaks: None if no folder was searched.

    Example:
        >>> from sciverify import audit
        >>> task = "examples/repair-task"
        >>> audit(f"{task}/reference", unfixed=f"{task}/repaired").faults[0].topic
        'floor'
    """

    profile: str
    faults: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    floor: float | None
    grades: Mapping[str, Grade]
    lazy: Mapping[str, Grade]
    quantities: tuple[Sensitivity, ...]
    uncovered: Mapping[str, str]
    leaks: tuple[Leak, ...] | None

    @property
    def sound(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.sound


Found = Iterator[tuple[bool, str, str]]
"""Whether each problem is a fault, its topic and its message."""


def audit_cases(
    profile: str,
    cases: Sequence[Case],
    given: Mapping[str, Grade],
    floor: float | TaskError | None,
    agent_dir: str | None,
    progress: Progress | None,
) -> Audit:
    """Audit these cases. `given` has the grades of `fixed` and `unfixed`; `floor` is the stored one, or its fault."""
    keeper, rehearsals, results = Keeper(), [], {}
    quantities: list[Sensitivity] = []
    in_cases: list[tuple[bool, str, str]] = []
    uncovered = _ungraded_cases(cases)
    for case in cases:
        keeper.clear()
        rehearsals.append(rehearsal := _rehearsal(case, keeper, progress))
        results[case.name] = {trick: rehearsal.attempt(trick) for trick in Trick}
        own, flaws = examine_bounds(rehearsal, results[case.name])
        quantities += own
        in_cases += _grouped(case, "reference", _missing_data(rehearsal.coverage))
        in_cases += _grouped(case, "bounds", [*flaws, *_mostly_skipped(rehearsal.coverage)])
        in_cases += _untried(case, results[case.name])
        uncovered |= {f"{case.name}/{name}": reason for name, reason in rehearsal.uncovered.items()}
    terms, stored = cases[0].profile.reward, None if isinstance(floor, TaskError) else floor
    level = given["unfixed"].reward if "unfixed" in given else stored
    usable = level if level is not None and level < 1 else None
    grades = {"reference": {one.case.name: one.reference for one in rehearsals}}
    grades |= {name: dict(grade.cases) for name, grade in given.items()}
    lazy = {
        trick.value: Grade({case: own[trick] or _not_built(own) for case, own in results.items()}, usable, terms)
        for trick in Trick
        if trick is not Trick.MAGNIFIED and any(own[trick] for own in results.values())
    }
    graded = {name: Grade(by_case, usable, terms) for name, by_case in grades.items()}
    found = [*_right_runs(graded), *_floor(given.get("unfixed"), floor), *_lazy(results, lazy, given.get("unfixed"))]
    found += in_cases
    leaks = None
    if agent_dir is not None:
        from sciverify.tuning.leaks import find_leaks

        leaks, unread = find_leaks(agent_dir, rehearsals)
        found += _leak_problems(leaks, unread)
    faults, warnings = (tuple(Problem(*words) for grave, *words in found if grave is side) for side in (True, False))
    return Audit(profile, faults, warnings, level, graded, lazy, tuple(quantities), uncovered, leaks)


def _rehearsal(case: Case, keeper: Keeper, progress: Progress | None) -> Rehearsal:
    try:
        return Rehearsal(case, keeper, progress)
    except TaskError as error:
        raise TaskError(f"case {case.name}: {str(error).removeprefix(f'case {case.name}: ')}") from error


def _grouped(case: Case, topic: str, flaws: Iterable[Flaw]) -> Found:
    alike = defaultdict(list)
    for flaw in flaws:
        alike[flaw.grave, flaw.kind].append(flaw.example)
    for (grave, kind), names in alike.items():
        yield grave, topic, f"{case.name}: {kind}: {listed(names)}"


def _missing_data(coverage: Mapping[str, Coverage]) -> Iterator[Flaw]:
    for name, own in coverage.items():
        if own.frames and not any(own.has_data):
            yield Flaw(False, "the reference has no data in the graded cells", name)
        elif own.frames and (frame := own.lost_from) is not None:
            yield Flaw(True, "the reference's data end early, as if the run blew up", f"{name} (from frame {frame})")
        elif own.frames and not all(own.has_data[own.has_data.index(True) :]):
            yield Flaw(False, "the reference has no data in some later frames", name)


def _mostly_skipped(coverage: Mapping[str, Coverage]) -> Iterator[Flaw]:
    for name, own in coverage.items():
        if own.skipped > _MOSTLY:
            yield Flaw(False, "the rubric skips most cells", f"{name} ({own.skipped:.0%})")


def _untried(case: Case, results: Mapping[Trick, CaseResult | None]) -> Found:
    if results[Trick.ZEROS] is None:
        yield False, "lazy", f"{case.name}: no computed value is graded, only what the run says of itself"
    if case.checks and case.contract is None:
        yield False, "lazy", f"{case.name}: the lazy candidates were not put to its custom checks"


def _not_built(results: Mapping[Trick, CaseResult | None]) -> CaseResult:
    nothing = results[Trick.NOTHING]
    assert nothing is not None
    return nothing


def _right_runs(grades: Mapping[str, Grade]) -> Found:
    for name, title in (("reference", "the reference itself"), ("fixed", "the official fix")):
        for case in grades[name].cases.values() if name in grades else ():
            if case.score < 1 or not case.passed:
                cause = case.cause or "it passes, but the profile keeps the rest for an exact match"
                yield True, name, f"{case.name}: {title} scores {case.score:.6g}, not 1: {cause}"


def _floor(unfixed: Grade | None, stored: float | TaskError | None) -> Found:
    if isinstance(stored, TaskError):
        yield True, "floor", str(stored)
    elif unfixed is not None and stored is not None and abs(stored - unfixed.reward) > 1e-6:
        yield True, "floor", f"the stored floor is {stored:.6g}, but the unfixed build earns {unfixed.reward:.6g}"
    if unfixed is None:
        return
    if unfixed.passed or unfixed.reward >= 1:
        cause = f"the unfixed build passes every case, so the floor is {unfixed.reward:.6g}"
        yield True, "floor", f"{cause} and leaves nothing to repair; tighten the rubrics or add a case"
    elif unfixed.reward > _LITTLE_ROOM:
        yield False, "floor", f"the unfixed build earns {unfixed.reward:.6g}, which leaves little room"
    elif all(case.outcome is Outcome.NO_OUTPUT for case in unfixed.cases.values()):
        yield False, "floor", "the unfixed build has no output for any case; if it wrote some, give the folder of cases"


def _lazy(
    results: Mapping[str, Mapping[Trick, CaseResult | None]], lazy: Mapping[str, Grade], unfixed: Grade | None
) -> Found:
    for name, grade in lazy.items():
        trick = Trick(name)
        built = [result for own in results.values() if (result := own[trick]) is not None]
        passed = [result for result in built if result.passed]
        # Samples, and statistics such as a mean, have no order for a shuffle to spoil.
        unordered = [one.name for one in passed if trick is Trick.SHUFFLED and not _moves_cells(one)]
        if names := [one.name for one in passed if one.name not in unordered]:
            yield True, "lazy", f'the lazy candidate "{name}" passes {listed(names)}'
        if unordered:
            yield False, "lazy", f"only statistics are compared, so shuffled cells pass {listed(unordered)}"
        # The frames of a run that is cut short are right, and have earned their credit.
        if not passed and trick is not Trick.CUT:
            beaten = [one.name for one in built if unfixed and one.score > unfixed.cases[one.name].score]
            if grade.reward_repair or beaten:
                where = f" in {listed(beaten)}" if beaten else ""
                yield False, "lazy", f'the lazy candidate "{name}" earns more than the unfixed build{where}'


def _moves_cells(result: CaseResult) -> bool:
    return any(one.max_error and one.cells > 1 and not one.check for one in result.comparison.findings)


def _ungraded_cases(cases: Sequence[Case]) -> dict[str, str]:
    root, names = os.path.dirname(cases[0].reference), {case.name for case in cases}
    others = (name for name in sorted(os.listdir(root)) if name not in names and not name.startswith("."))
    return {name: "not one of the cases" for name in others if name != "walltimes.json"}


def _leak_problems(leaks: Sequence[Leak], unread: Mapping[str, str]) -> Found:
    by_form = defaultdict(list)
    for leak in leaks:
        by_form[leak.how].append(leak.path if leak.original == "everything" else f"{leak.path} ({leak.original})")
    for how, places in by_form.items():
        yield True, "leak", f"the policy can read graded output ({how}): {listed(places, 3)}"
    if unread:
        yield False, "leak", f"not searched: {listed((f'{path} ({cause})' for path, cause in unread.items()), 3)}"
