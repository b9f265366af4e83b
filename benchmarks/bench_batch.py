"""`sciverify batch` on episodes of the example's size, and on HDF5 ones, against one command for each."""

import json
import resource
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import SCIVERIFY, Row, command, duration, peak_memory, race, speedup

from sciverify.integrations.batch import grade_batch
from sciverify.testing.writers import write_athdf

EXAMPLE = Path(__file__).parents[1] / "examples" / "repair-task"
EPISODES, FEW = 10_000, 1_500
HDF5_EPISODES = 1_000
TASKS = 10
# Each task is one case: an Athena++ run in text, or an MITgcm run in NetCDF. No candidate has the reference's bytes.
KINDS = [("shock", "repaired", 1), ("gyre", "repaired", 1), ("shock", "unfixed", 0), ("gyre", "unfixed", 1)]


def episode(work: Path, n: int) -> dict:
    case, candidate, _ = KINDS[n % len(KINDS)]
    return {"id": n, "candidate": str(EXAMPLE / candidate), "reference": str(work / f"{n % TASKS}"), "cases": [case]}


def rewards_in(results: Path) -> list[tuple[int, float]]:
    with results.open() as lines:
        return sorted((result["id"], result["rewards"]["reward"]) for result in map(json.loads, lines))


def check(results: Path, count: int) -> None:
    assert rewards_in(results) == [(n, KINDS[n % len(KINDS)][2]) for n in range(count)]
    results.unlink()


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def hdf5(work: Path) -> Row:
    """A case with HDF5 files is graded in a further process, which each of the batch's workers keeps."""
    values = np.random.default_rng(0).standard_normal((4, 5, 8, 16, 16))
    factors = {"reference": 1, "right": 1 + 1e-14, "wrong": 1.001}
    for name, factor in factors.items():
        (case := work / name / "blast").mkdir(parents=True)
        for frame, fields in enumerate(values * factor):
            named = dict(zip(("rho", "press", "vel1", "vel2", "vel3"), fields, strict=True))
            write_athdf(case / f"blast.out1.{frame:05}.athdf", named, (8, 8, 8), time=frame)
    candidates, reference, results = [work / "wrong", work / "right"], work / "reference", work / "results.jsonl"
    lines = ({"id": n, "candidate": str(candidates[n % 2]), "reference": str(reference)} for n in range(HDF5_EPISODES))
    (work / "episodes.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    ours = seconds(command(SCIVERIFY, "batch", work / "episodes.jsonl", "--out", results)) / HDF5_EPISODES
    assert rewards_in(results) == [(n, n % 2) for n in range(HDF5_EPISODES)]
    times = race(
        {"one command each": command(SCIVERIFY, "grade", "--candidate", candidates[1], "--reference", reference)}
    )
    return speedup(
        f"Batch of {HDF5_EPISODES:,} episodes of four `.athdf` files, per episode",
        {"sciverify": ours, **times},
        target=10,
    )


def run(work: Path) -> Iterator[Row]:
    for task in range(TASKS):
        shutil.copytree(EXAMPLE / "reference", work / str(task))
    results = work / "results.jsonl"

    def batch(count: int, *options: object) -> list[object]:
        (path := work / f"{count}.jsonl").write_text("".join(json.dumps(episode(work, n)) + "\n" for n in range(count)))
        return [SCIVERIFY, "batch", path, "--out", results, *options]

    def on_cores(workers: int) -> float:
        taken = seconds(command(*batch(FEW, "--workers", workers)))
        check(results, FEW)
        return taken / FEW

    def one_command_each() -> None:
        for case, candidate, _ in KINDS:
            command(SCIVERIFY, "grade", "--candidate", EXAMPLE / candidate, "--reference", work / "0", "--case", case)()

    each = race({"commands": one_command_each}, rounds=3)["commands"] / len(KINDS)
    yield peak_memory(f"Batch of {FEW:,} episodes: peak memory of the largest process", *batch(FEW))
    check(results, FEW)
    arguments, start = batch(EPISODES), time.perf_counter()
    yield peak_memory(f"Batch of {EPISODES:,} episodes: peak memory of the largest process", *arguments)
    ours = (time.perf_counter() - start) / EPISODES
    check(results, EPISODES)
    yield speedup(
        f"Batch of {EPISODES:,} text and NetCDF episodes, per episode",
        {"sciverify": ours, "one command each": each},
        target=20,
    )

    yield speedup(
        "Batch on two cores against one, per episode", {"sciverify": on_cores(2), "one core": on_cores(1)}, target=1.7
    )

    before = resource.getrusage(resource.RUSAGE_SELF)
    grade_batch(work / f"{FEW}.jsonl", results)
    spent = sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - sum(before[:2])
    check(results, FEW)
    yield Row("Batch: the driver's processor time, per episode", duration(spent / FEW), "")
    yield hdf5(work / "hdf5")
