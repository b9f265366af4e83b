import asyncio

from openenv.core.env_server import Action, Environment, Observation, State
from openenv.core.rubrics import WeightedSum

from sciverify.integrations.openenv import AsyncSimulationRubric, SimulationRubric


class Submit(Action):
    done: bool = True


class Repair(Environment):
    state = State()

    def reset(self, folder=None, **options):
        self.rubric.candidate = folder
        return Observation()

    def step(self, action, **options):
        observation = Observation(done=action.done)
        observation.reward = self._apply_rubric(action, observation)
        return observation

    async def step_async(self, action, **options):
        observation = Observation(done=action.done)
        observation.reward = await self._apply_rubric_async(action, observation)
        return observation


def test_an_episode_is_graded_at_its_end(task, candidates):
    environment = Repair(rubric=SimulationRubric(task, None))
    for folder, reward in candidates.values():
        environment.reset(folder)
        assert environment.step(Submit(done=False)).reward == 0
        last = environment.step(Submit())
        assert last.reward == environment.rubric.last_score == reward
        assert "cases passed" in last.model_dump()["metadata"]["sciverify"]["feedback"]


def test_the_asynchronous_rubric_agrees(task, candidates):
    for folder, reward in candidates.values():
        assert asyncio.run(Repair(rubric=AsyncSimulationRubric(task, folder)).step_async(Submit())).reward == reward


def test_it_combines_with_other_rubrics(task, candidates):
    parts = [SimulationRubric(task, candidates[name][0]) for name in ("repaired", "unfixed")]
    assert Repair(rubric=WeightedSum(parts, [0.75, 0.25])).step(Submit()).reward == 0.75


def test_a_broken_task_gives_no_reward(broken_task, candidates):
    last = Repair(rubric=SimulationRubric(broken_task, candidates["repaired"][0])).step(Submit())
    assert (last.reward, last.metadata) == (None, {})


def test_the_snippet(run_snippet):
    run_snippet("OpenEnv")
