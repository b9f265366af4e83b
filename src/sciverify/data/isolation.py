"""How a reader says that it is about to hand a file to a C library, which a hostile file can crash or hang."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

_protected = ContextVar("sciverify_protected", default=False)

may_fork = False
"""Set by the command, which has one thread and no one else's memory, and so need not start a new interpreter."""
in_worker = False
call_seconds = 0.0
"""Set by a worker for each job: what `brief_calls` allows. 0 is no limit."""
_BEAT_SECONDS = 0.02


class IsolationNeeded(BaseException):
    """Asks grading to start the case again in a worker process. Not an Exception, so that no reader swallows it."""


def before_native_parser() -> None:
    """Call this first. It does nothing in a worker, or when comparing one's own runs."""
    if _protected.get():
        raise IsolationNeeded


@contextmanager
def protected_process() -> Iterator[None]:
    """Within this, no reader may enter a native parser."""
    token = _protected.set(True)
    try:
        yield
    finally:
        _protected.reset(token)


@contextmanager
def brief_calls() -> Iterator[None]:
    """In a worker's main thread, a library call that computes for `call_seconds` without returning ends the process.

    Python runs a signal's handler only between calls. So one timer keeps putting off another, until a call hangs.
    """
    import threading

    if not call_seconds or threading.current_thread() is not threading.main_thread():
        yield
        return
    import signal

    outer_handler = signal.signal(signal.SIGPROF, lambda *_: signal.setitimer(signal.ITIMER_VIRTUAL, call_seconds))
    signal.siginterrupt(signal.SIGPROF, False)
    outer_beat = signal.setitimer(signal.ITIMER_PROF, _BEAT_SECONDS, _BEAT_SECONDS)
    outer_limit = signal.setitimer(signal.ITIMER_VIRTUAL, call_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *outer_beat)
        signal.signal(signal.SIGPROF, outer_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, *outer_limit)


def memory_limit(extra_bytes: int) -> AbstractContextManager[None]:
    """In a worker on Linux, allocations fail once the process has grown by this much. Elsewhere it does nothing."""
    if not in_worker or sys.platform != "linux":
        return nullcontext()
    import resource

    with open("/proc/self/statm", "rb", buffering=0) as stream:
        return lowered(resource.RLIMIT_DATA, int(stream.read().split()[5]) * resource.getpagesize() + extra_bytes)


@contextmanager
def lowered(limit: int, most: int) -> Iterator[None]:
    """Within this, the process has no more than `most` of a resource."""
    import resource

    soft, hard = resource.getrlimit(limit)
    resource.setrlimit(limit, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(limit, (soft, hard))
