"""Worker processes, in which a candidate's file can crash or hang a C library without harm to the caller.

Workers are kept for the next job, with their caches. Each serves one job at a time, and ends when its pipe closes.
"""

from __future__ import annotations

import atexit
import math
import os
import pickle
import resource
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple, NoReturn, TypeVar

from sciverify.data import isolation
from sciverify.data.errors import SciverifyError

Result = TypeVar("Result")

_READY = b"r"
# Only a stalled disk stops a job that uses no processor time, so the clock is a distant second line of defence.
_WALL_SECONDS_PER_CPU_SECOND = 60
_ALARMS = signal.SIGXCPU, signal.SIGALRM, signal.SIGVTALRM
_RESULT, _ERROR, _NEWS = range(3)

# In a worker: the pipe to the caller.
_replies: BinaryIO
_replies_lock = threading.Lock()


class Allowance(NamedTuple):
    """What one job may use. Processor time, unlike the clock, does not run out because the machine is busy.

    `call_seconds` is for one library call inside `isolation.brief_calls`; 0 is no limit.
    """

    cpu_seconds: float
    memory_bytes: int
    call_seconds: float = 0.0


class WorkerDied(Exception):
    """A job ended its worker. It `stalled` in one call, or ran out of time otherwise, or else `crashed`."""

    def __init__(self, status: int, allowance: Allowance) -> None:
        self.stalled, self.crashed = -status == signal.SIGVTALRM, -status not in _ALARMS
        if self.crashed:
            super().__init__(f"crashed ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})")
        elif self.stalled:
            super().__init__(f"ran past its limit of {allowance.call_seconds:.0f} s for one call of a library")
        else:
            super().__init__(f"ran past its limit of {allowance.cpu_seconds:.0f} s")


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
        # The alarms' default action ends the process, even while it is stuck inside a library.
        for alarm in _ALARMS:
            signal.signal(alarm, signal.SIG_DFL)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (*_ALARMS, signal.SIGPROF))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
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
        isolation.call_seconds = allowance.call_seconds
        with _time_limit(allowance.cpu_seconds), isolation.memory_limit(allowance.memory_bytes):
            outcome = _RESULT, function(*arguments)
    except MemoryError:
        os.abort()
    except Exception as error:
        outcome = _ERROR, error
    return pickle.dumps(outcome)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_REAL, seconds * _WALL_SECONDS_PER_CPU_SECOND)
    try:
        with isolation.lowered(resource.RLIMIT_CPU, math.ceil(time.process_time() + seconds)):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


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
