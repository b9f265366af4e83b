import json

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

from sciverify.integrations.inspect_ai import simulation_scorer


@solver
def copy_run():
    async def solve(state, generate):
        await sandbox().exec(["cp", "-RP", state.input_text, "output"])
        return state

    return solve


def evaluate(samples, scorer, folder):
    task = inspect_ai.Task(samples, solver=copy_run(), scorer=scorer, sandbox="local", fail_on_error=False)
    [log] = inspect_ai.eval(task, model="mockllm/model", log_dir=str(folder), display="none")
    return log, {sample.id: sample for sample in log.samples}


def test_every_candidate_is_scored(task, candidates, tmp_path):
    samples = [Sample(str(folder), id=name) for name, (folder, _) in candidates.items()]
    log, done = evaluate(samples, simulation_scorer(task), tmp_path)
    scores = {name: next(iter(sample.scores.values())) for name, sample in done.items()}
    assert {name: score.value for name, score in scores.items()} == {name: one[1] for name, one in candidates.items()}
    assert [scores[name].metadata["reward"] for name in candidates] == [1, 0.5, 0, 0, 0]
    assert "Case 'shock'" in scores["unfixed"].explanation
    assert log.results.scores[0].metrics["mean"].value == 1 / len(candidates)


def test_only_the_sample_with_a_broken_task_is_unscored(task, broken_task, candidates, tmp_path):
    targets = {"sound": json.dumps(task), "broken": broken_task["reference"]}
    samples = [Sample(str(candidates["repaired"][0]), id=name, target=target) for name, target in targets.items()]
    log, done = evaluate(samples, simulation_scorer(), tmp_path)
    assert "case gyre" in done["broken"].error.message
    assert not done["broken"].scores
    assert log.results.scores[0].metrics["mean"].value == 1


def test_the_snippet(run_snippet):
    run_snippet("Inspect AI")
