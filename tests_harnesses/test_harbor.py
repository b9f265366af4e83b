"""The example task under Harbor's own verifier. A folder stands in for each container."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harbor.models.task.config import TaskOS
from harbor.models.task.task import Task
from harbor.models.trial.paths import TrialPaths
from harbor.trial.trial import resolve_verifier_environment_definition
from harbor.verifier.verifier import RewardFileNotFoundError, Verifier

KEYS = {"reward", "equivalence_pass", "floor", "reward_repair", "case_gyre", "case_shock"}


def build(context, root, path):
    """Carry out a Dockerfile's instructions below `root`."""
    for line in (context / "Dockerfile").read_text().splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "WORKDIR":
            (workdir := root / rest.lstrip("/")).mkdir(parents=True)
        elif instruction == "COPY":
            source, target = rest.split()
            shutil.copytree(context / source, workdir / target, dirs_exist_ok=True)
        elif instruction == "RUN":
            subprocess.run(rest, shell=True, cwd=workdir, env={**os.environ, "PATH": path}, check=True)
        else:
            assert instruction in ("FROM", "#")


class Container:
    os = TaskOS.LINUX

    def __init__(self, root, path):
        self.root, self.env = root, {"PATH": path, "LOGS_DIR": str(root / "logs")}

    def is_path_mounted(self, *paths):
        return True

    async def exec(self, command, **options):
        command = command.replace("/tests/", f"{self.root}/tests/").replace("/logs/", f"{self.root}/logs/")
        done = subprocess.run(command, shell=True, env=self.env)
        done.return_code = done.returncode
        return done


@pytest.fixture(scope="module")
def built(tmp_path_factory, pytestconfig):
    work = tmp_path_factory.mktemp("harbor")
    subprocess.run(["sh", pytestconfig.rootpath / "examples/harbor/assemble.sh", work / "task"], check=True)
    subprocess.run([sys.executable, "-m", "venv", work / "python"], check=True)
    path = f"{work}/python/bin:{os.defpath}"
    build(work / "task" / "tests", work / "verifier", path)
    build(work / "task" / "environment", work / "agent", path)
    return work, path


@pytest.fixture
def container(built, tmp_path):
    root = shutil.copytree(built[0] / "verifier", tmp_path / "root")
    (root / "logs" / "verifier").mkdir(parents=True)
    (root / "logs" / "artifacts").mkdir()
    return Container(root, built[1])


def verify(built, container):
    paths = TrialPaths(container.root / "logs")
    return asyncio.run(Verifier(Task(built[0] / "task"), paths, container, skip_tests_upload=True).verify()).rewards


def test_harbor_builds_the_verifier_from_the_tests_folder(built):
    task = Task(built[0] / "task")
    definition = resolve_verifier_environment_definition(task.config, task.paths, None)
    assert definition.bundled_tests
    assert Path(definition.directory) == task.paths.tests_dir
    assert [path.name for path in (built[0] / "agent" / "app").iterdir()] == ["unfixed"]


def test_the_oracle_earns_everything(built, container):
    subprocess.run([built[0] / "task" / "solution" / "solve.sh"], env=container.env, check=True)
    assert verify(built, container) == dict.fromkeys(KEYS, 1) | {"floor": 0.5}
    assert (container.root / "logs" / "verifier" / "report.json").exists()


@pytest.mark.parametrize(("name", "reward"), [("unfixed", 0.5), ("garbage", 0), ("links", 0), ("absent", 0)])
def test_a_bad_candidate_earns_nothing(built, container, candidates, name, reward):
    if name != "absent":
        shutil.copytree(candidates[name][0], container.root / "logs" / "artifacts", symlinks=True, dirs_exist_ok=True)
    rewards = verify(built, container)
    assert (rewards.keys(), rewards["reward"], rewards["reward_repair"]) == (KEYS, reward, 0)


def test_a_broken_task_leaves_no_reward(built, container):
    (container.root / "logs" / "verifier" / "reward.json").write_text('{"reward": 1}')
    (container.root / "tests" / "reference" / "gyre" / "state.0000000000.t001.nc").write_bytes(b"CDF\x01cut")
    with pytest.raises(RewardFileNotFoundError):
        verify(built, container)
