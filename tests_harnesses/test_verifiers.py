import asyncio

import pytest
import verifiers.v1 as vf
from verifiers.v1.errors import TaskError
from verifiers.v1.runtimes.subprocess import SubprocessConfig, SubprocessRuntime
from verifiers.v1.trace import AgentInfo, TraceTask

from sciverify.integrations.verifiers import SimulationData, SimulationTask


async def scored(task, folder):
    data = SimulationData(prompt="Repair it.", task=task)
    trace = vf.Trace(task=TraceTask(type="SimulationTask", data=data), agent=AgentInfo(config=vf.AgentConfig()))
    runtime = SubprocessRuntime(SubprocessConfig())
    await runtime.start()
    try:
        await runtime.run(["cp", "-RP", str(folder), "output"], {})
        await SimulationTask(data).score(trace, runtime)
    finally:
        await runtime.stop()
    return trace


def test_rollouts_are_scored_side_by_side(task, candidates):
    async def run():
        return await asyncio.gather(*(scored(task, folder) for folder, _ in candidates.values()))

    traces = dict(zip(candidates, asyncio.run(run()), strict=True))
    for name, trace in traces.items():
        assert (list(trace.rewards), trace.reward) == (["sciverify"], candidates[name][1])
        assert trace.metrics.keys() == traces["repaired"].metrics.keys()
    assert [trace.metrics["sciverify/reward"] for trace in traces.values()] == [1, 0.5, 0, 0, 0]
    assert "Case 'shock'" in traces["unfixed"].info["sciverify"]
    assert "sciverify/case_gyre" in traces["unfixed"].model_dump_json()


def test_a_broken_task_is_an_error(broken_task, candidates):
    with pytest.raises(TaskError, match="case gyre"):
        asyncio.run(scored(broken_task, candidates["repaired"][0]))


def test_the_snippet(run_snippet):
    run_snippet("verifiers")
