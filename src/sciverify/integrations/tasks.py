"""What every adapter does: load a task from plain values, grade a folder that may be absent, and pick one number."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import sciverify as sv
from sciverify.data.errors import TaskError

if TYPE_CHECKING:
    from sciverify import Grade, Verifier

Task: TypeAlias = "Verifier | str | os.PathLike[str] | Mapping[str, Any]"
Candidate: TypeAlias = str | os.PathLike[str] | None

TASK_KEYS = ("reference", "rubrics", "profile", "cases", "floor", "raw", "weights", "digit_credit")


def load_task(task: Task) -> Verifier:
    """A verifier from a reference folder, or from `Verifier`'s arguments as a mapping or a JSON object.

    Loading is cheap, since parsed references are kept by the process and not by the verifier.

    Example:
        >>> load_task({"reference": "examples/repair-task/reference", "cases": ["shock"]}).cases
        ['shock']
    """
    if isinstance(task, sv.Verifier):
        return task
    if isinstance(task, str) and task.startswith("{"):
        try:
            task = json.loads(task)
        except ValueError as error:
            raise TaskError(f"the task {task!r} is not valid JSON: {error}") from error
    if not isinstance(task, Mapping):
        return sv.Verifier(task)
    return sv.Verifier(**task_settings(task))


def task_settings(task: Mapping[str, Any]) -> dict[str, Any]:
    """Checked arguments for `Verifier`. A dataset gives None for what a row lacks, and an array for a list."""
    settings = {key: _plain(value) for key, value in task.items() if value is not None}
    if unknown := [key for key in settings if key not in TASK_KEYS]:
        raise TaskError(f"the key {unknown[0]!r} is unknown; a task has {', '.join(TASK_KEYS)}")
    if "reference" not in settings:
        raise TaskError("the task has no reference; give the folder with the right output")
    cases = settings.get("cases", [])
    if not isinstance(cases, str | list) or not all(isinstance(case, str) for case in cases):
        raise TaskError(f"cases={cases!r} must be a list of names")
    return settings


def grade_folder(verifier: Verifier, candidate: Candidate) -> Grade:
    """A candidate that names no folder is graded as one that wrote nothing, so a broken task still raises."""
    absent = candidate is None or (isinstance(candidate, str) and (not candidate or "\0" in candidate))
    return verifier.grade(os.devnull if absent else candidate)  # type: ignore[arg-type]


def headline(rewards: Mapping[str, Any], key: str | None) -> float:
    """The reward to train on: by default `reward_repair` if the task has a floor, else `reward`."""
    key = key or ("reward_repair" if "reward_repair" in rewards else "reward")
    if rewards.get(key) is None:
        present = ", ".join(name for name, value in rewards.items() if value is not None) or "nothing"
        hint = "; reward_repair needs a floor" * (key == "reward_repair")
        raise TaskError(f"the rewards have no key {key!r}; they hold {present}{hint}")
    return rewards[key]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if item is not None}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value
