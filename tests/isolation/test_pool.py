"""The life of a worker: its limits, its replies, and what becomes of it. They are forked here, which is quick."""

import faulthandler
import os
import resource
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from types import SimpleNamespace

import pytest

import sciverify as sv
from sciverify.data import isolation
from sciverify.scoring import workers

PLENTY = workers.Allowance(100, 1 << 30)


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    monkeypatch.setattr(isolation, "may_fork", True)
    monkeypatch.setattr(workers.threading, "active_count", lambda: 1)
    monkeypatch.setattr(workers, "_pool", workers._Pool())
    yield workers._pool
    workers._stop_idle_workers()


def call(function, *arguments, **options):
    return workers.run_in_worker(PLENTY, function, *arguments, **options)


def is_gone(pid):
    """Whether it has ended and been waited for."""
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return False
    return True


def limits():
    kinds = resource.RLIMIT_CPU, resource.RLIMIT_CORE
    return *map(resource.getrlimit, kinds), signal.getitimer(signal.ITIMER_REAL)[0], time.process_time()


def chatter():
    workers.tell_caller("note", 1, 2)
    workers.tell_caller("note", 3)
    return "done"


def test_a_worker_gives_results_news_and_errors_and_lives_on():
    pid, notes = call(os.getpid), []
    assert call(chatter, listener=SimpleNamespace(note=lambda *words: notes.append(words))) == "done"
    assert notes == [(1, 2), (3,)]
    with pytest.raises(ZeroDivisionError):
        call(divmod, 1, 0)
    call(signal.raise_signal, signal.SIGINT)
    call(signal.raise_signal, signal.SIGPROF)
    assert call(os.getpid) == pid != os.getpid()


def test_a_job_has_its_processor_time_and_sixty_times_that_on_the_clock():
    (seconds, _), core, clock, used = call(limits)
    assert seconds - used == pytest.approx(100.5, abs=0.6)
    assert (core, clock) == ((0, 0), pytest.approx(6000, abs=50))


def limits_around_a_shorter_one():
    before = limits()
    with workers._time_limit(10):
        during = limits()
    return before, during, limits()


def test_no_limit_outlasts_its_job():
    before, during, after = call(limits_around_a_shorter_one)
    assert during[0] < before[0] == after[0] and after[2] == 0


@pytest.mark.parametrize("alarm", [signal.SIGXCPU, signal.SIGVTALRM])
def test_an_alarm_ends_a_worker_whatever_the_caller_had_made_of_it(pool, alarm):
    handler = signal.signal(alarm, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [alarm])
    try:
        call(os.getpid)
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [alarm])
        signal.signal(alarm, handler)
    with pytest.raises(workers.WorkerDied) as death:
        call(signal.raise_signal, alarm)
    assert not death.value.crashed and not pool.idle


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ((os._exit, 0), "status 0"),
        ((sys.exit,), "status 1"),
        ((bytes, 2 << 30), "Abort"),
        ((signal.raise_signal, 1), "Hangup"),
    ],
)
def test_any_other_end_is_a_crash(job, cause):
    if job[0] is bytes and sys.platform != "linux":
        pytest.skip("memory is limited on Linux only")
    call(faulthandler.disable)
    with pytest.raises(workers.WorkerDied, match=cause) as death:
        call(*job)
    assert death.value.crashed


def test_a_worker_ends_quietly_when_its_pipe_closes(pool):
    descriptors = len(os.listdir("/dev/fd"))
    call(os.getpid)
    assert pool.idle.pop().close() == 0
    assert len(os.listdir("/dev/fd")) == descriptors


def test_a_worker_whose_caller_is_interrupted_is_ended(pool):
    def interrupt(*_):
        raise KeyboardInterrupt

    pid = call(os.getpid)
    with pytest.raises(KeyboardInterrupt):
        call(chatter, listener=SimpleNamespace(note=interrupt))
    assert is_gone(pid) and not pool.idle


def test_a_worker_that_died_while_idle_is_found_dead(pool):
    os.kill(pid := call(os.getpid), signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(workers.WorkerDied, match="Killed"):
        call(os.getpid)


def test_idle_workers_end_with_the_caller():
    pid = call(os.getpid)
    workers._stop_idle_workers()
    assert is_gone(pid)


@pytest.mark.parametrize(("cores", "slots"), [(3, 3), (None, 1)])
def test_there_is_a_worker_for_each_core(monkeypatch, cores, slots):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    free = workers._Pool().slots
    assert [free.acquire(blocking=False) for _ in range(slots + 1)] == [True] * slots + [False]


@pytest.mark.parametrize(("may_fork", "threads"), [(False, 1), (True, 2)])
def test_a_process_that_may_have_other_work_is_not_forked(monkeypatch, tmp_path, may_fork, threads):
    """Nor does the new interpreter import from the working folder, read the caller's input or start BLAS threads."""
    started, start = [], subprocess.Popen
    monkeypatch.setattr(isolation, "may_fork", may_fork)
    monkeypatch.setattr(workers.threading, "active_count", lambda: threads)
    monkeypatch.setattr(subprocess, "Popen", lambda *words, **how: started.append(how) or start(*words, **how))
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pickle.py").write_text("raise SystemExit(7)")
    assert call(os.getenv, "OPENBLAS_NUM_THREADS") == "1"
    assert call(eval, "__import__('sys').flags.safe_path")
    assert [how["stdin"] for how in started] == [subprocess.DEVNULL]


def test_a_worker_that_cannot_start_is_no_fault_of_the_candidate(monkeypatch):
    monkeypatch.setattr(workers, "serve", lambda *_: os._exit(7))
    with warnings.catch_warnings(action="error"), pytest.raises(sv.SciverifyError, match="status 7"):
        call(os.getpid)
