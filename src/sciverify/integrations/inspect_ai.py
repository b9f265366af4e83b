"""The scorer for Inspect AI."""

from typing import Any

from sciverify.data.extras import needing
from sciverify.integrations.sandboxes import grade_in_sandbox
from sciverify.integrations.tasks import headline

with needing("inspect"):
    from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
    from inspect_ai.solver import TaskState
    from inspect_ai.util import SandboxEnvironmentLimits, sandbox


@scorer(metrics=[mean(), stderr()])
def simulation_scorer(
    task: str | dict[str, Any] | None = None, *, candidate: str = "output", reward_key: str | None = None
) -> Scorer:
    """Grade a folder of the sample's sandbox. A bad candidate earns a low score; a broken task raises TaskError.

    The score's explanation is the feedback, and its metadata holds every reward key.

    Args:
        task: A reference folder on the host, or `Verifier`'s arguments. By default the sample's target, which is such
            a folder or a JSON object.
        candidate: The folder in the sandbox that has a sub-folder for each case.
        reward_key: By default `reward_repair` if the task has a floor, else `reward`.

    Example:
        >>> callable(simulation_scorer({"reference": "examples/repair-task/reference", "floor": 0.5}))
        True
    """

    async def score(state: TaskState, target: Target) -> Score:
        box = sandbox()

        async def run(command: list[str]) -> str:
            return (await box.exec(command)).stdout

        async def read(path: str, size: int) -> bytes:
            return await box.read_file(path, text=False)

        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        grade = await grade_in_sandbox(target.text if task is None else task, candidate, run, read, limit)
        return Score(value=headline(grade.rewards, reward_key), explanation=grade.feedback, metadata=grade.rewards)

    return score
