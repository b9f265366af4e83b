"""What each adapter adds to a warm `Verifier.grade`, and the pytest fixture to `compare`."""

import asyncio
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, expect, overhead, race

import sciverify as sv
from sciverify.integrations.baselines import Baseline
from sciverify.integrations.sandboxes import grade_in_sandbox
from sciverify.integrations.trl import SimulationReward
from sciverify.integrations.verl import compute_score

EXAMPLE = Path(__file__).parents[1] / "examples" / "repair-task"
TASK = {"reference": str(EXAMPLE / "reference"), "rubrics": str(EXAMPLE / "rubrics"), "floor": 0.5}
GRADE = "`Verifier.grade`"


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    for candidate, reward in (("repaired", 1), ("unfixed", 0)):
        yield from harnesses(work, str(EXAMPLE / candidate), reward)
    for size in (1_000, 4_000_000):
        yield pytest_baseline(work, size)


def harnesses(work: Path, candidate: str, reward: float) -> Iterator[Row]:
    verifier, trl = sv.Verifier(**TASK), SimulationReward(TASK)

    async def run_here(command: list[str]) -> str:
        return subprocess.run(command, capture_output=True, text=True).stdout

    async def read_here(path: str, size: int) -> bytes:
        return Path(path).read_bytes()

    def copy_and_grade() -> float | None:
        earned = verifier.grade(copy := shutil.copytree(candidate, work / "copy")).reward_repair
        shutil.rmtree(copy)
        return earned

    floors = {GRADE: lambda: verifier.grade(candidate).reward_repair, "copying the folder and grading": copy_and_grade}
    adapters = {
        "The verl adapter, which loads the task each time": (
            lambda: compute_score("", "", TASK, {"candidate": candidate})["score"],
            GRADE,
        ),
        "The TRL adapter": (lambda: trl(completions=[""], candidate=[candidate])[0], GRADE),
        "The sandbox adapter of Inspect AI and verifiers, on this machine": (
            lambda: asyncio.run(grade_in_sandbox(TASK, candidate, run_here, read_here)).reward_repair,
            "copying the folder and grading",
        ),
    }
    for name, (ours, floor) in adapters.items():
        jobs = {"sciverify": ours, floor: floors[floor]}
        times = race({key: expect(lambda job=job: job() == reward) for key, job in jobs.items()}, calls=5)
        yield overhead(f"{name}: the {Path(candidate).name} example task", times, floor, 1.5)


def pytest_baseline(work: Path, size: int) -> Row:
    values, limit = {"u": np.random.default_rng(0).standard_normal(size)}, "np.load + assert_allclose"
    Baseline(work, f"test_{size}").check(values)

    def by_hand() -> None:
        with np.load(work / f"test_{size}.npz") as stored:
            np.testing.assert_allclose(values["u"], stored["u"], rtol=1e-10)

    jobs = {"sciverify": lambda: Baseline(work, f"test_{size}").check(values), limit: by_hand}
    return overhead(f"The pytest fixture: a baseline of {size:,} values", race(jobs), limit)
