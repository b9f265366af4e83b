"""What a worker does: grade a few episodes of one task. Paths go in, and small results come out."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sciverify.data.errors import SciverifyError, TaskError
from sciverify.integrations.tasks import grade_folder, load_task

if TYPE_CHECKING:
    from sciverify import Grade


class Chunk(NamedTuple):
    """`candidates` pairs each folder with whether the driver sees it. `token` keeps Dask from reusing a result."""

    task: str
    candidates: Sequence[tuple[str | None, bool]]
    token: str


Reply = tuple[list[dict[str, Any]], float]
"""A result for each candidate, and the seconds that one took on average."""


def grade_chunk(chunk: Chunk) -> Reply:
    verifier = cache(lambda: load_task(chunk.task))
    results, start = [], time.perf_counter()
    for candidate, exists in chunk.candidates:
        try:
            if exists and not os.path.lexists(candidate or ""):
                raise TaskError(f"the worker cannot see {candidate}; all machines need the same paths")
            results.append(_result(grade_folder(verifier(), candidate)))
        except Exception as error:
            results.append({"error": str(error) if isinstance(error, SciverifyError) else f"unexpected {error!r}"})
    return results, (time.perf_counter() - start) / len(results)


def _result(grade: Grade) -> dict[str, Any]:
    cases = {name: {"score": case.score, "outcome": str(case.outcome)} for name, case in grade.cases.items()}
    return {"rewards": grade.rewards, "cases": cases, "feedback": grade.feedback}


def serve() -> None:
    """Answer each line of standard input, which ends when the driver does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What a custom check prints must not be taken for a reply, nor may a child keep a dead worker's pipe open.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.register_at_fork(after_in_child=replies.close)
    with suppress(BrokenPipeError), replies:
        for line in sys.stdin:
            replies.write(json.dumps(grade_chunk(Chunk(*json.loads(line)))).encode() + b"\n")
            replies.flush()
