"""The reward function for TRL's GRPO trainers."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sciverify.data.errors import TaskError
from sciverify.integrations.tasks import Task, grade_folder, headline, load_task

if TYPE_CHECKING:
    from sciverify import Grade, Verifier

_log = logging.getLogger("sciverify")


class SimulationReward:
    """Grades the output of each completion. It can be pickled if `run` can.

    A bad or missing candidate earns a low score. Only a sample whose task is broken gets None, and a logged error.

    Args:
        task: A `Verifier`, a reference folder, or `Verifier`'s arguments as a mapping. By default each sample's own,
            from the dataset's column `task`.
        run: `run(completion, folder, sample)` writes the completion's output into an empty folder; `sample` is its
            row of the dataset. Without it, the folder is the `candidate` attribute of the rollout's environment, or
            else the column `candidate`.
        reward_key: By default `reward_repair` if the task has a floor, else `reward`.

    Example:
        >>> reward = SimulationReward({"reference": "examples/repair-task/reference", "floor": 0.5})
        >>> reward(completions=["a", "b"], candidate=["examples/repair-task/repaired", None])
        [1.0, 0.0]
    """

    def __init__(
        self,
        task: Task | None = None,
        *,
        run: Callable[[Any, str, Mapping[str, Any]], object] | None = None,
        reward_key: str | None = None,
    ) -> None:
        self.__name__ = "sciverify"
        self.verifier = None if task is None else load_task(task)
        self.run, self.reward_key = run, reward_key
        if self.verifier is not None:
            # A broken task must stop the run now, and not turn every reward into None.
            headline(grade_folder(self.verifier, None).rewards, reward_key)

    def __call__(
        self, prompts: Sequence[Any] = (), completions: Sequence[Any] = (), *_: Any, **columns: Any
    ) -> list[float | None]:
        if self.verifier is None and "task" not in columns:
            raise TaskError("the dataset has no column 'task'; add one, or give SimulationReward a task")
        environments = columns.get("environments") or ()
        if any(hasattr(environment, "candidate") for environment in environments):
            columns["candidate"] = [getattr(environment, "candidate", None) for environment in environments]
        if self.run is None and "candidate" not in columns:
            raise TaskError("there is no output to grade; give run=, or the environment an attribute `candidate`")
        lists = {name: values for name, values in {**columns, "prompt": prompts}.items() if isinstance(values, list)}
        grades = [
            self._grade(completion, {name: values[index] for name, values in lists.items() if index < len(values)})
            for index, completion in enumerate(completions)
        ]
        if log_extra := columns.get("log_extra"):
            log_extra("sciverify", [grade.feedback if grade else "The task is broken." for grade in grades])
        return [headline(grade.rewards, self.reward_key) if grade else None for grade in grades]

    def _grade(self, completion: Any, sample: Mapping[str, Any]) -> Grade | None:
        try:
            verifier = self.verifier or load_task(sample["task"])
            return self._run(verifier, completion, sample) if self.run else grade_folder(verifier, sample["candidate"])
        except TaskError as error:
            _log.error("could not grade: %s", error)
            return None

    def _run(self, verifier: Verifier, completion: Any, sample: Mapping[str, Any]) -> Grade:
        assert self.run is not None
        with TemporaryDirectory(prefix="sciverify-", ignore_cleanup_errors=True) as folder:
            try:
                self.run(completion, folder, sample)
            except Exception as error:
                _log.warning("running a completion failed, so what it wrote until then is graded: %r", error)
            return verifier.grade(folder)
