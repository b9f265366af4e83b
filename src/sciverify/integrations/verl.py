"""The reward function for verl and PSRL."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.integrations.tasks import Task, grade_folder, headline, load_task


def compute_score(
    data_source: str | None = None,
    solution_str: str | None = None,
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    *,
    task: "Task | None" = None,
    reward_key: str | None = None,
    **_: Any,
) -> dict[str, float]:
    """Score one sample from `extra_info["harbor_rewards"]`, or by grading the folder `extra_info["candidate"]`.

    The model's text is never read. Every result has the keys `score` and `acc`, whatever the task. A candidate that
    is None, missing or bad earns a low score; a broken task or a missing key raises TaskError.

    Args:
        ground_truth: The sample's task: a reference folder, or `Verifier`'s arguments as a mapping or JSON.
        task: One task for all samples, in place of `ground_truth`.
        reward_key: The reward to train on; `extra_info["reward_key"]` overrides it. By default `reward` of Harbor's
            rewards, and for a folder `reward_repair` if the task has a floor.

    Example:
        >>> task = {"reference": "examples/repair-task/reference", "floor": 0.5}
        >>> compute_score("repair", "", task, {"candidate": "examples/repair-task/unfixed"})
        {'score': 0.0, 'acc': 0.0}
        >>> compute_score("repair", "", "", {"harbor_rewards": {"reward": 1.0, "equivalence_pass": 1}})
        {'score': 1.0, 'acc': 1.0}
    """
    sample = extra_info or {}
    key = sample.get("reward_key") or reward_key
    if (rewards := sample.get("harbor_rewards")) is not None:
        key = key or "reward"
        _check_trial(rewards, key)
    elif "candidate" in sample:
        rewards = grade_folder(load_task(ground_truth if task is None else task), sample["candidate"]).rewards
    else:
        raise TaskError(
            "extra_info has neither harbor_rewards nor candidate: either the Harbor trial gave no reward, or the "
            "output folder was not passed on; candidate=None stands for an episode that wrote nothing"
        )
    score, passed = float(headline(rewards, key)), rewards.get("equivalence_pass")
    return {"score": score, "acc": float(score >= 1 if passed is None else passed)}


def _check_trial(rewards: Any, key: str) -> None:
    if not isinstance(rewards, Mapping):
        raise TaskError(f"harbor_rewards={rewards!r} must be the object in the trial's reward.json")
    if rewards.get("grader_error"):
        raise TaskError("harbor_rewards has grader_error set: the task is broken, so its reward means nothing")
    if not isinstance(value := headline(rewards, key), Real) or not math.isfinite(value):
        raise TaskError(f"harbor_rewards[{key!r}]={value!r} is not a finite number")
