"""Worker processes, in which a candidate's file can crash or hang a C library without harm to the caller.

Workers are kept for the next job, with their caches. Each serves one job at a time, and ends when its pipe closes.
"""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, NoReturn, TypeVar

from sciverify.data import isolation
from sciverify.data.errors import SciverifyError

Result = TypeVar("Result")

_READY = b"r"
# Only a stalled disk stops a job that uses no processor time, so the clock is a distant second line of defence.
_WALL_SECONDS_PER_CPU_SECOND = 60
_RESULT, _ERROR, _NEWS = range(3)

# In a worker: the pipe to the caller.
_replies: BinaryIO
_replies_lock = threading.Lock()


class Allowance(NamedTuple):
    """What one job may use. Processor time, unlike the clock, does not run out because the machine is busy."""

    cpu_seconds: float
    memory_bytes: int


class WorkerDied(Exception):
    """A job ended its worker. `timed_out` tells a hang from a crash."""

    def __init__(self, status: int, allowance: Allowance) -> None:
        self.timed_out = -status in (signal.SIGPROF, signal.SIGALRM)
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        super().__init__(
            f"ran past its limit of {allowance.cpu_seconds:.0f} s" if self.timed_out else f"crashed ({ending})"
        )


class _Worker:
    def __init__(self) -> None:
        (jobs_in, jobs_out), (results_in, results_out) = os.pipe(), os.pipe()
        self.jobs, self.results = os.fdopen(jobs_out, "wb"), os.fdopen(results_in, "rb")
        try:
            self.wait, self.kill = self._start(jobs_in, results_out)
        finally:
            os.close(jobs_in)
            os.close(results_out)
        if self.results.read(1) != _READY:
            raise SciverifyError(f"a worker process could not start (exit status {self.close()})")

    def _start(self, jobs: int, results: int) -> tuple[Callable[[], int], Callable[[], None]]:
        if isolation.may_fork and threading.active_count() == 1:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                self.jobs.close()
                self.results.close()
                serve(jobs, results)
            return lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), lambda: os.kill(pid, signal.SIGKILL)
        import subprocess

        # The working folder may be the candidate's, so nothing is imported from it.
        path = [entry for entry in sys.path if entry]
        program = f"import sys; sys.path[:] = {path!r}; from {__name__} import serve; serve({jobs}, {results})"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.DEVNULL,
            pass_fds=(jobs, results),
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        return process.wait, process.kill

    def close(self) -> int:
        for stream in (self.jobs, self.results):
            with suppress(OSError):
                stream.close()
        return self.wait()


class _Pool:
    """No more workers than cores: further threads wait for one, which costs nothing while all cores are busy."""

    def __init__(self) -> None:
        self.idle: list[_Worker] = []
        self.slots = threading.Semaphore(os.cpu_count() or 1)


_pool = _Pool()


def run_in_worker(
    allowance: Allowance, function: Callable[..., Result], *arguments: Any, listener: object = None
) -> Result:
    """Call a module-level function in a worker. Raises what it raises, or WorkerDied.

    The function can call the methods of `listener` through `tell_caller`.
    """
    job = pickle.dumps((allowance, pickle.dumps((function, arguments))))
    pool = _pool
    with pool.slots:
        try:
            worker = pool.idle.pop()
        except IndexError:
            worker = _Worker()
        try:
            worker.jobs.write(job)
            worker.jobs.flush()
            kind, result = pickle.load(worker.results)
            while kind == _NEWS:
                getattr(listener, result[0])(*result[1:])
                kind, result = pickle.load(worker.results)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise WorkerDied(worker.close(), allowance) from None
        except BaseException:
            worker.kill()
            worker.close()
            raise
        pool.idle.append(worker)
    if kind == _ERROR:
        raise result
    return result


def tell_caller(method: str, *arguments: Any) -> None:
    _reply(pickle.dumps((_NEWS, (method, *arguments))))


def serve(jobs: int, results: int) -> NoReturn:
    """A worker's whole life."""
    global _replies
    status, isolation.in_worker = 1, True
    try:
        # Ctrl-C reaches the whole process group, and is the caller's to handle.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with os.fdopen(jobs, "rb") as requests, os.fdopen(results, "wb") as _replies:
            _reply(_READY)
            while requests.peek(1):
                _reply(_run(*pickle.load(requests)))
        status = 0
    finally:
        os._exit(status)


def _run(allowance: Allowance, job: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(job)
        _limit_time(allowance.cpu_seconds)
        with isolation.memory_limit(allowance.memory_bytes):
            outcome = _RESULT, function(*arguments)
    except MemoryError:
        os.abort()
    except Exception as error:
        outcome = _ERROR, error
    finally:
        _limit_time(0)
    return pickle.dumps(outcome)


def _limit_time(seconds: float) -> None:
    """The timers' default action ends the process, even while it is stuck inside a library."""
    import resource

    for timer, alarm, factor in (
        (signal.ITIMER_PROF, signal.SIGPROF, 1),
        (signal.ITIMER_REAL, signal.SIGALRM, _WALL_SECONDS_PER_CPU_SECOND),
    ):
        signal.signal(alarm, signal.SIG_DFL)
        signal.setitimer(timer, seconds * factor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _reply(data: bytes) -> None:
    with _replies_lock:
        _replies.write(data)
        _replies.flush()


@atexit.register
def _stop_idle_workers() -> None:
    while _pool.idle:
        worker = _pool.idle.pop()
        worker.kill()
        worker.close()


def _forget_parents_workers() -> None:
    global _pool
    for worker in _pool.idle:
        worker.jobs.close()
        worker.results.close()
    _pool = _Pool()


os.register_at_fork(after_in_child=_forget_parents_workers)
