"""What a case may use in a worker, and who is blamed when the worker dies. The worker is scripted here."""

import os
import pickle
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.isolation import IsolationNeeded
from sciverify.scoring import grading, protection, workers

CRASH, HANG, STALL, DONE = -signal.SIGSEGV, -signal.SIGXCPU, -signal.SIGVTALRM, None
MIB = 1 << 20


@pytest.fixture
def graded(tmp_path, monkeypatch):
    """Grades a right candidate whose jobs end as told. Gives its result, and each job's side and allowance."""
    for side in ("candidate", "reference"):
        (tmp_path / side / "a").mkdir(parents=True)
        np.save(tmp_path / side / "a/x.npy", [1.0])
    with open(tmp_path / "reference/a/core", "wb") as stream:
        stream.truncate(20 * MIB - os.path.getsize(tmp_path / "reference/a/x.npy"))
    (tmp_path / "reference/a/broken").symlink_to("nowhere")
    compare, jobs, endings = protection.compare_case, [], []

    def needs_a_worker(*arguments):
        if not jobs:
            raise IsolationNeeded
        assert (arguments[2] is None) == (arguments[1] == os.devnull), "only the reference alone is read afresh"
        return compare(*arguments)

    def run_in_worker(allowance, function, *arguments, listener=None):
        jobs.append(("reference" if os.devnull in arguments else "candidate", allowance))
        if status := endings.pop(0):
            raise workers.WorkerDied(status, allowance)
        monkeypatch.setattr(workers, "tell_caller", lambda method, *news: getattr(listener, method)(*news))
        return function(*pickle.loads(pickle.dumps(arguments)))

    def grade(*script, progress=None, **options):
        endings[:] = script
        result = (
            sv.Verifier(tmp_path / "reference", **options).grade(tmp_path / "candidate", progress=progress).cases["a"]
        )
        assert not endings
        return result, jobs

    monkeypatch.setattr(grading, "stamp_of", lambda *_: (("settled",),))
    monkeypatch.setattr(protection, "compare_case", needs_a_worker)
    monkeypatch.setattr(workers, "run_in_worker", run_in_worker)
    monkeypatch.delenv("SCIVERIFY_WORKER_SECONDS", raising=False)
    return grade


@pytest.mark.parametrize(("setting", "seconds", "call"), [(None, 40, 2), ("80", 100, 5), ("1", 21, 1.05)])
def test_the_allowance_grows_with_the_reference(graded, monkeypatch, setting, seconds, call):
    if setting:
        monkeypatch.setenv("SCIVERIFY_WORKER_SECONDS", setting)
    assert graded(DONE)[1] == [("candidate", (seconds, (1024 + 8 * 20) * MIB, call))]


def test_a_call_always_has_a_second_and_a_case_some_time(graded, tmp_path, monkeypatch):
    (tmp_path / "reference/a/core").unlink()
    monkeypatch.setenv("SCIVERIFY_WORKER_SECONDS", "0")
    with pytest.raises(sv.TaskError, match="SCIVERIFY_WORKER_SECONDS"):
        graded()
    monkeypatch.setenv("SCIVERIFY_WORKER_SECONDS", "2")
    assert graded(DONE)[1][0][1].call_seconds == 1


@pytest.mark.parametrize(
    ("script", "jobs", "cause"),
    [
        ((CRASH, DONE), [("candidate", 2)] * 2, ""),
        ((CRASH, 3, DONE), [("candidate", 2), ("candidate", 2), ("reference", 0.4)], "crashed (exit status 3)"),
        ((HANG, DONE), [("candidate", 2), ("reference", 0.4)], "limit of 40 s"),
        ((-signal.SIGALRM, DONE), [("candidate", 2), ("reference", 0.4)], "limit of 40 s"),
        ((STALL, DONE), [("candidate", 2), ("reference", 0.4)], "limit of 2 s for one call"),
        ((STALL, STALL, DONE), [("candidate", 2), ("reference", 0.4), ("candidate", 0)], ""),
        ((STALL, STALL, HANG, DONE), [("candidate", 2), ("reference", 0.4), ("candidate", 0), ("reference", 0)], "40"),
    ],
)
def test_a_death_is_the_candidates_only_if_the_reference_reads_well(graded, script, jobs, cause):
    result, run = graded(*script)
    assert [(side, allowance.call_seconds) for side, allowance in run] == jobs
    assert (result.score, result.outcome) == ((0, "unreadable") if cause else (1, "passed"))
    assert cause in result.cause


@pytest.mark.parametrize("ending", [CRASH, HANG])
def test_a_reference_that_ends_its_worker_is_the_tasks_fault(graded, ending):
    with pytest.raises(sv.TaskError, match="reference's files"):
        graded(HANG, ending)


def test_progress_comes_back_and_custom_checks_stay_behind(graded):
    counts, asked = [], []
    progress = SimpleNamespace(frame=lambda *_: None, values=counts.append)
    assert graded(DONE, progress=progress, checks=[lambda run: asked.append(run.case)])[0].passed
    assert (counts, asked) == ([1], ["a", "a"])
