"""Auditing a task."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from sciverify.api.verifier import PathLike, Verifier, check_unfixed_folder
from sciverify.comparators.pairing import Progress
from sciverify.data.errors import TaskError
from sciverify.scoring.floor import Floor
from sciverify.tuning.auditing import Audit, audit_cases


def audit(
    reference: PathLike,
    rubrics: PathLike | None = None,
    *,
    profile: PathLike | None = None,
    cases: str | Sequence[str] | None = None,
    fixed: PathLike | None = None,
    unfixed: PathLike | None = None,
    floor: float | PathLike | Floor | None = None,
    agent_dir: PathLike | None = None,
    checks: Sequence[Any] = (),
    progress: Progress | None = None,
) -> Audit:
    """Say whether a task is fit to train on. A reference or rubric that cannot be graded with raises TaskError.

    Args:
        reference, rubrics, profile, cases, checks: As for `Verifier`.
        fixed: The output of the official fix, which must score 1.
        unfixed: The output of the unfixed build, which must leave room for reward.
        floor: The floor that training will use. ScienceIDE's profiles take `floor.json` from beside the rubrics.
        agent_dir: A folder that the policy can read, which must hold no graded reference output.

    Example:
        >>> task = "examples/repair-task"
        >>> result = audit(f"{task}/reference", f"{task}/rubrics", fixed=f"{task}/repaired", unfixed=f"{task}/unfixed")
        >>> result.sound, result.floor, result.lazy["zeros"].reward
        (True, 0.5, 0.0)
    """
    for name, folder in (("fixed", fixed), ("unfixed", unfixed), ("agent_dir", agent_dir)):
        if folder is not None and not os.path.isdir(folder):
            raise TaskError(f"{name}={os.fspath(folder)!r} is not a folder")
    task: dict[str, Any] = {"profile": profile, "cases": cases, "checks": checks, "cache": False}
    # Any floor will do for the fix, which is held to the gate that training uses; the unfixed build is let through it.
    strict, raw = Verifier(reference, rubrics, floor=0.0, **task), Verifier(reference, rubrics, raw=True, **task)
    if unfixed is not None:
        check_unfixed_folder(unfixed, raw)
    runs = {"fixed": (strict, fixed), "unfixed": (raw, unfixed)}
    given = {name: one.grade(folder, progress=progress) for name, (one, folder) in runs.items() if folder is not None}
    beside = os.path.join(os.path.dirname(os.path.abspath(rubrics or reference)), "floor.json")
    if floor is None and strict.terms.reward.needs_floor and os.path.lexists(beside):
        floor = beside
    elif isinstance(floor, str | os.PathLike) and not os.path.isfile(floor):
        raise TaskError(f"the floor file {os.fspath(floor)} does not exist; `sciverify floor` writes one")
    stored: float | TaskError | None
    try:
        stored = None if floor is None else Verifier(reference, rubrics, floor=floor, **task).floor
    except TaskError as error:
        stored = error
    agent = None if agent_dir is None else os.fspath(agent_dir)
    return audit_cases(strict.profile, strict._cases, given, stored, agent, progress)
