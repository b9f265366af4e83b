"""Rubrics for OpenEnv."""

from __future__ import annotations

import asyncio
import logging
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.data.extras import needing
from sciverify.integrations.tasks import Candidate, Task, grade_folder, headline, load_task

with needing("openenv"):
    from openenv.core.rubrics import Rubric


class SimulationRubric(Rubric):  # type: ignore[misc]
    """Grades a folder once `observation.done`, and gives 0 until then. Use one for each environment.

    It puts the rewards and the feedback into `observation.metadata["sciverify"]`. A bad candidate earns a low score.
    A task that breaks after it was loaded gives None, and a logged error.

    Attributes:
        verifier: The loaded task, from a `Verifier`, a reference folder or `Verifier`'s arguments as a mapping.
        candidate: The folder to grade. An environment may set it, and `verifier`, anew in each `reset`.
        reward_key: By default `reward_repair` if the task has a floor, else `reward`.

    Example:
        >>> from openenv.core.env_server import Observation
        >>> rubric = SimulationRubric("examples/repair-task/reference", "examples/repair-task/repaired")
        >>> rubric(None, Observation(done=False)), rubric(None, Observation(done=True))
        (0.0, 1.0)
    """

    def __init__(self, task: Task, candidate: Candidate, *, reward_key: str | None = None) -> None:
        super().__init__()
        self.verifier, self.candidate, self.reward_key = load_task(task), candidate, reward_key

    def forward(self, action: Any, observation: Any) -> Any:
        if not observation.done:
            return 0.0
        try:
            grade = grade_folder(self.verifier, self.candidate)
        except TaskError as error:
            # The policy sees the observation, and the message may quote the reference.
            logging.getLogger("sciverify").error("could not grade: %s", error)
            return None
        observation.metadata["sciverify"] = {"rewards": grade.rewards, "feedback": grade.feedback}
        return headline(grade.rewards, self.reward_key)


class AsyncSimulationRubric(SimulationRubric):
    """The same for `step_async`. It grades in a thread."""

    async def forward(self, action: Any, observation: Any) -> float | None:
        return await asyncio.to_thread(super().forward, action, observation)
