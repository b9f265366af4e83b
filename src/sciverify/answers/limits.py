"""The bounds on the work that one answer can cause. None needs a signal, so they hold in any thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_RESPONSE_CHARS = 1_000_000
MAX_ANSWER_CHARS = 2_000
MAX_NESTING = 30
MAX_PARTS = 64
MAX_EXPONENT = 5_000
MAX_BITS = 40_000

_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


class OutOfTime(Exception):
    """The check has used up its time."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    # The thread's own CPU time, so that a busy machine does not change a verdict.
    token = _deadline.set(time.thread_time() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def untimed() -> Iterator[None]:
    """Work done once, such as an import, must not make the first answer run out of time."""
    start = time.thread_time()
    try:
        yield
    finally:
        _deadline.set(_deadline.get() + time.thread_time() - start)


def check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise OutOfTime
