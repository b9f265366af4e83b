"""How a reader says that it is about to hand a file to a C library, which a hostile file can crash or hang."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_protected = ContextVar("sciverify_protected", default=False)

may_fork = False
"""Set by the command, which has one thread and no one else's memory, and so need not start a new interpreter."""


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
