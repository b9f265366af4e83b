"""How a reader says that it is about to hand a file to a C library, which a hostile file can crash or hang."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_protected = ContextVar("sciverify_protected", default=False)

may_fork = False
"""Set by the command, which has one thread and no one else's memory, and so need not start a new interpreter."""
in_worker = False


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
def memory_limit(extra_bytes: int) -> Iterator[None]:
    """In a worker on Linux, allocations fail once the process has grown by this much. Elsewhere it does nothing."""
    if not in_worker or sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    with open("/proc/self/statm", "rb", buffering=0) as stream:
        most = int(stream.read().split()[5]) * resource.getpagesize() + extra_bytes
    resource.setrlimit(resource.RLIMIT_DATA, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
