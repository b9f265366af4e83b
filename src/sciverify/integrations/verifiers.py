"""A task for verifiers."""

from typing import Any

from sciverify.data.extras import needing
from sciverify.integrations.sandboxes import grade_in_sandbox
from sciverify.integrations.tasks import headline

with needing("verifiers"):
    import verifiers.v1 as vf


class SimulationData(vf.TaskData):  # type: ignore[misc]
    """Adds what to grade, and against what.

    Attributes:
        task: A reference folder on the host, or `Verifier`'s arguments.
        candidate: The folder in the runtime that has a sub-folder for each case.
        reward_key: By default `reward_repair` if the task has a floor, else `reward`.
    """

    task: str | dict[str, Any]
    candidate: str = "output"
    reward_key: str | None = None


class SimulationTask(vf.Task[SimulationData]):  # type: ignore[misc]
    """Has one reward, `sciverify`. Every reward key is also a metric, and the feedback goes into `trace.info`.

    A bad candidate earns a low score; a broken task raises.

    Example:
        >>> task = SimulationTask(SimulationData(prompt="Fix the solver.", task="examples/repair-task/reference"))
        >>> [reward.__name__ for reward in task.hooks("reward")]
        ['sciverify']
    """

    @vf.reward
    async def sciverify(self, trace: vf.Trace, runtime: vf.Runtime) -> float:
        async def run(command: list[str]) -> str:
            return (await runtime.run(command, {})).stdout

        grade = await grade_in_sandbox(self.data.task, self.data.candidate, run, runtime.read)
        # verifiers would add up every value of a mapping that a reward returns.
        trace.record_metrics({f"sciverify/{key}": value for key, value in grade.rewards.items()})
        trace.info["sciverify"] = grade.feedback
        return headline(grade.rewards, self.data.reward_key)
