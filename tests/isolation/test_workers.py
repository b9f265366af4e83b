"""A file that crashes or hangs a C library costs its case the score, and nothing else."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from isolation import hostile_library

import sciverify as sv
from sciverify.scoring import workers
from sciverify.testing.writers import write_athdf, write_mds

PLENTY = workers.Allowance(60, 1 << 32)


@pytest.fixture
def task(tmp_path):
    for side in ("candidate", "reference"):
        for case in ("hdf5", "mds"):
            (tmp_path / side / case).mkdir(parents=True)
        write_athdf(tmp_path / side / "hdf5" / "run.out1.00000.athdf", {"rho": np.ones((1, 4, 4))})
        write_mds(tmp_path / side / "mds" / "T", np.ones((2, 2)))
    return tmp_path


@pytest.fixture
def hostile(monkeypatch):
    """A pool of its own, in which every worker has the hostile library."""
    start = workers._Worker.__init__

    def start_hostile(worker):
        start(worker)
        workers._pool.idle.append(worker)
        workers.run_in_worker(PLENTY, hostile_library.install)
        workers._pool.idle.remove(worker)

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "_pool", workers._Pool())
    monkeypatch.setattr(workers._Worker, "__init__", start_hostile)
    monkeypatch.setattr("sciverify.comparators.backend._kernels", None)
    monkeypatch.setattr("sciverify.comparators.backend._choice", "numpy")
    monkeypatch.setenv("SCIVERIFY_WORKER_SECONDS", "1")
    yield
    for worker in workers._pool.idle:
        worker.close()


def spoil(folder, ending):
    with open(folder / "hdf5" / "run.out1.00000.athdf", "ab") as stream:
        stream.write(ending)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [(b"crash", "crashed (Segmentation fault"), (b"hang.", "limit of 1 s"), (b"bloat", "Unable to allocate")],
)
def test_a_hostile_candidate_loses_only_its_case(task, hostile, ending, cause):
    spoil(task / "candidate", ending)
    verifier = sv.Verifier(task / "reference")
    grade = verifier.grade(task / "candidate")
    assert (grade.cases["hdf5"].score, grade.cases["hdf5"].outcome, grade.cases["mds"].score) == (0, "unreadable", 1)
    assert cause in grade.cases["hdf5"].cause
    assert verifier.grade(task / "reference").reward == 1


def test_a_reference_that_crashes_the_library_is_a_fault_of_the_task(task, hostile):
    spoil(task / "reference", b"crash")
    with pytest.raises(sv.TaskError, match="case hdf5: reading the reference's files crashed"):
        sv.grade(task / "candidate", task / "reference")


def test_a_worker_that_something_else_killed_costs_nothing(task, hostile):
    os.kill(workers.run_in_worker(PLENTY, os.getpid), signal.SIGKILL)
    assert sv.grade(task / "candidate", task / "reference").reward == 1


def test_the_caller_never_opens_the_candidates_hdf5_files(task, monkeypatch):
    monkeypatch.setattr("h5py.File", lambda *_, **__: pytest.fail("opened in the caller's process"))
    verifier = sv.Verifier(task / "reference")
    with ThreadPoolExecutor(8) as threads:
        assert {grade.reward for grade in threads.map(verifier.grade, [task / "candidate"] * 16)} == {1}
    assert 0 < len(workers._pool.idle) <= os.cpu_count()


def test_progress_and_warmth_reach_across(task, use_backend):
    use_backend("numba")
    seen = []

    class Progress:
        def frame(self, done, total, series):
            seen.append(series)

        def values(self, count):
            seen.append(count)

    sv.Verifier(task / "reference", cases=["hdf5"]).grade(task / "candidate", progress=Progress())
    assert {"run.out1", 16} <= set(seen)
    assert workers.run_in_worker(PLENTY, hostile_library.kernels_are_loaded)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_uses_workers_of_its_own():
    ours = workers.run_in_worker(PLENTY, os.getpid)
    if not (child := os.fork()):
        try:
            os._exit(workers.run_in_worker(PLENTY, os.getpid) == ours)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert workers.run_in_worker(PLENTY, os.getpid) == ours


def test_the_command_survives_too(task):
    spoil(task / "candidate", b"crash")
    program = "from isolation import hostile_library as h; h.install(); from sciverify.cli import console; console()"
    arguments = "grade", "--candidate", task / "candidate", "--reference", task / "reference"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    rewards = json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments], env=environment))
    assert (rewards["case_hdf5"], rewards["case_mds"]) == (0, 1)


def test_only_a_call_that_does_not_return_is_taken_for_a_hang():
    brief = PLENTY._replace(call_seconds=0.15)
    assert workers.run_in_worker(brief, hostile_library.calls, 0.01, 30) == "done"
    assert workers.run_in_worker(brief, hostile_library.calls, 0.3, 1, False) == "done"
    assert workers.run_in_worker(PLENTY, hostile_library.calls, 0.2, 1) == "done"
    with pytest.raises(workers.WorkerDied, match="for one call") as death:
        workers.run_in_worker(brief, hostile_library.calls, 60, 1)
    assert (death.value.stalled, death.value.crashed) == (True, False)


def test_a_hung_call_is_stopped_long_before_the_limit_of_the_case(task, hostile, monkeypatch):
    monkeypatch.delenv("SCIVERIFY_WORKER_SECONDS")
    spoil(task / "candidate", b"stall")
    cases = sv.grade(task / "candidate", task / "reference").cases
    assert (cases["hdf5"].score, cases["mds"].score) == (0, 1)
    assert "limit of 1 s for one call" in cases["hdf5"].cause
