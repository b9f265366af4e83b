"""The parts of the adapters that need no harness. tests_harnesses/ has the rest."""

import asyncio
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import sciverify as sv
from sciverify.integrations import sandboxes
from sciverify.integrations.trl import SimulationReward
from sciverify.integrations.verl import compute_score


def test_importing_an_adapter_loads_neither_numpy_nor_a_harness():
    modules = ", ".join(f"sciverify.integrations.{name}" for name in ("verl", "trl", "batch", "pytest_plugin"))
    program = f"import sys, {modules}; print({{'numpy', 'distributed', 'torch'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(("name", "score"), [("repaired", 1), ("unfixed", 0), ("absent", 0), (None, 0), ("\0", 0)])
def test_verl_grades_a_folder(task, example, name, score):
    sample = {"candidate": name and str(example / name), "harbor_rewards": None}
    for truth in (task, json.dumps(task), {**task, "cases": np.array(["gyre", "shock"]), "rubrics": None}):
        assert compute_score("repair", "reward: 1", truth, sample) == {"score": score, "acc": score}


def test_verl_picks_the_key(task, example):
    sample = {"candidate": str(example / "unfixed")}
    assert compute_score(ground_truth=task["reference"], extra_info=sample)["score"] == 0.5
    assert compute_score(extra_info=sample, task=task, reward_key="case_gyre") == {"score": 1, "acc": 0}
    trial = {"harbor_rewards": {"reward": 0.75, "reward_repair": 0.0, "grader_error": 0}}
    assert compute_score(extra_info=trial) == {"score": 0.75, "acc": 0}
    assert compute_score(extra_info={**trial, "reward_key": "reward_repair"}, reward_key="reward")["score"] == 0


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (None, "neither harbor_rewards nor candidate"),
        ({"harbor_rewards": None}, "neither harbor_rewards nor candidate"),
        ({"harbor_rewards": {}}, "no key 'reward'"),
        ({"harbor_rewards": {"reward": 1, "reward_repair": None}, "reward_key": "reward_repair"}, "needs a floor"),
        ({"harbor_rewards": {"reward": float("nan")}}, "not a finite number"),
        ({"harbor_rewards": {"reward": "1"}}, "not a finite number"),
        ({"harbor_rewards": 1.0}, "must be the object"),
        ({"harbor_rewards": {"reward": 0, "grader_error": 1}}, "task is broken"),
        ({"candidate": None}, "case gyre"),
    ],
)
def test_verl_never_turns_a_fault_into_zero(broken_task, sample, cause):
    with pytest.raises(sv.TaskError, match=cause):
        compute_score("repair", "", broken_task, sample)


def test_verl_notices_a_changed_rubric(task, example, tmp_path):
    (rubric := tmp_path / "shock" / "rubric.toml").parent.mkdir()
    for bound, score in [("1e9", 1), ("0.0", 0)]:
        rubric.write_text(f"version = 1\n[tolerance]\natol = {bound}\n")
        sample = {"candidate": example / "unfixed"}
        assert compute_score("", "", {**task, "rubrics": tmp_path}, sample)["score"] == score


def copy_run(completion, folder, sample):
    shutil.copytree(Path(sample["runs"], completion), folder, dirs_exist_ok=True)


def test_trl_runs_each_completion_after_pickling(task, example):
    reward, logged = pickle.loads(pickle.dumps(SimulationReward(task, run=copy_run))), {}
    columns = {"runs": [example] * 3, "log_extra": logged.__setitem__, "trainer_state": object()}
    assert reward(prompts=["p"] * 3, completions=["repaired", "unfixed", "raises"], **columns) == [1, 0, 0]
    assert [text[:6] for text in logged[reward.__name__]] == ["2 of 2", "1 of 2", "0 of 2"]


def test_trl_gives_none_only_for_a_broken_task(task, broken_task, example, caplog):
    environments = [SimpleNamespace(candidate=example / "repaired")] * 2 + [SimpleNamespace()]
    columns = {"task": [task, broken_task, task], "environments": environments}
    assert SimulationReward()(completions=["a", "b", "c"], **columns) == [1, None, 0]
    assert "case gyre" in caplog.text


def test_trl_refuses_a_wrong_setup_at_once(task, broken_task):
    with pytest.raises(sv.TaskError, match="case gyre"):
        SimulationReward(broken_task)
    with pytest.raises(sv.TaskError, match="no key 'typo'"):
        SimulationReward(task, reward_key="typo")
    with pytest.raises(sv.TaskError, match="no output to grade"):
        SimulationReward(task)(completions=["a"])
    with pytest.raises(sv.TaskError, match="no column 'task'"):
        SimulationReward()(completions=["a"], candidate=[None])


class Sandbox:
    def __init__(self, folder):
        self.folder, self.bytes_read = folder, 0

    async def run(self, command):
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout

    async def read(self, path, size):
        self.bytes_read += size
        return (self.folder / path).read_bytes()

    def reward(self, task, folder="output", **options):
        return asyncio.run(sandboxes.grade_in_sandbox(task, folder, self.run, self.read, **options)).reward


@pytest.fixture
def sandbox(example, tmp_path):
    shutil.copytree(example / "repaired", tmp_path / "box" / "output")
    return Sandbox(tmp_path / "box")


def test_a_sandbox_folder_may_be_named_in_any_way(task, sandbox):
    for name in ("output", "./output/", str(sandbox.folder / "output")):
        assert sandbox.reward(task, name) == 1
    assert sandbox.reward(task, "absent") == 0
    assert Sandbox(sandbox.folder / "output").reward(task, ".") == 1


def test_litter_in_a_sandbox_crowds_nothing_out(task, sandbox, monkeypatch):
    monkeypatch.setattr(sandboxes, "_SPARE_FILES", 0)
    with open(sandbox.folder / "output" / "gyre" / "core", "wb") as core:
        core.truncate(1 << 30)
    for n in range(200):
        (sandbox.folder / "output" / "gyre" / f"a log\n{n}").touch()
        (sandbox.folder / "output" / "gyre" / f"a log {n}").touch()
    assert sandbox.reward(task) == 1
    assert sandbox.bytes_read < 1 << 20


def test_no_link_in_a_sandbox_is_followed(task, sandbox):
    (sandbox.folder / "linked").symlink_to(task["reference"])
    assert sandbox.reward(task, "linked/") == 0
    shutil.rmtree(sandbox.folder / "output" / "shock")
    (sandbox.folder / "output" / "shock").symlink_to(Path(task["reference"], "shock"))
    assert sandbox.reward(task) == 0.5


def test_a_listing_cannot_name_files_outside_its_folder(task, sandbox):
    async def run(command):
        return "5 ./output/../escaped\n5 ./elsewhere/file\n5 ./output\n-5 ./output/a\n15 total\n"

    sandbox.run = run
    assert (sandbox.reward(task), sandbox.bytes_read) == (0, 0)


@pytest.mark.parametrize("step", ["run", "read"])
def test_a_dead_or_stuck_sandbox_scores_zero(task, broken_task, sandbox, monkeypatch, step):
    async def dead(*_):
        raise RuntimeError("the container is gone")

    monkeypatch.setattr(sandboxes, "COPY_SECONDS", 0.2)
    for failure in (lambda *_: asyncio.Event().wait(), dead):
        setattr(sandbox, step, failure)
        assert sandbox.reward(task) == 0
    with pytest.raises(sv.TaskError, match="case gyre"):
        sandbox.reward(broken_task)


def test_a_reference_past_the_sandbox_limit_is_a_fault_of_the_task(task, sandbox):
    with pytest.raises(sv.TaskError, match="raise the sandbox's limit"):
        sandbox.reward(task, max_file_bytes=1000)
