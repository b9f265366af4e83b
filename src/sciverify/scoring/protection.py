"""Moving a case to a worker process when its files need a native parser, and finding whose fault a crash is."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sciverify.comparators import backend
from sciverify.comparators.pairing import Progress
from sciverify.data import limits
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Outcome
from sciverify.data.isolation import IsolationNeeded, protected_process
from sciverify.data.settings import whole_number
from sciverify.readers.files import files_below
from sciverify.scoring.cache import Stamp
from sciverify.scoring.runs import compare_case
from sciverify.scoring.task import Case

if TYPE_CHECKING:
    from sciverify.scoring.workers import Allowance

# A candidate's call counts as hung only if every call on the reference is this many times shorter.
_CALL_MARGIN = 5


def compare_protected(case: Case, root: str, stamp: Stamp | None, progress: Progress | None) -> Comparison:
    """As `compare_case`, but whatever the candidate's files do to a C library, this process lives."""
    try:
        with protected_process():
            return compare_case(case, root, stamp, progress)
    except IsolationNeeded:
        pass
    from sciverify.scoring.workers import Allowance

    size = sum(map(os.path.getsize, filter(os.path.isfile, files_below(case.reference))))
    seconds = whole_number("SCIVERIFY_WORKER_SECONDS", limits.WORKER_SECONDS, 1) + size / limits.WORKER_BYTES_PER_SECOND
    memory = limits.WORKER_BYTES + size * limits.WORKER_BYTES_PER_BYTE
    # Custom checks run in the caller's process, and need not pickle.
    case = case._replace(checks=(), profile=case.profile._replace(checks=()))
    allowance = Allowance(seconds, memory, max(seconds / limits.WORKER_SECONDS, 1))
    return _compare_in_worker(allowance, case, root, stamp, progress)


def _compare_in_worker(
    allowance: Allowance, case: Case, root: str, stamp: Stamp | None, progress: Progress | None
) -> Comparison:
    from sciverify.scoring.workers import WorkerDied, run_in_worker

    job = _in_worker, case, backend.is_warm()
    try:
        try:
            return run_in_worker(allowance, *job, root, stamp, progress is not None, listener=progress)
        except WorkerDied as death:
            if not death.crashed:
                raise
            # Something else may have killed that worker. A file that crashes one crashes the next too.
            return run_in_worker(allowance, *job, root, stamp, False)
    except WorkerDied as death:
        cause = f"reading the candidate's files {death}"
    try:
        strict = allowance._replace(call_seconds=allowance.call_seconds / _CALL_MARGIN)
        alone = run_in_worker(strict, *job, os.devnull, None, False)
    except WorkerDied as death:
        if death.stalled:
            # The reference needs long calls too, so they are no sign of a hang.
            return _compare_in_worker(allowance._replace(call_seconds=0), case, root, stamp, None)
        raise TaskError(f"reading the reference's files {death}") from death
    findings = tuple(replace(finding, outcome=Outcome.UNREADABLE, message=cause) for finding in alone.findings)
    return replace(alone, findings=findings)


class _Relay:
    """Passes a worker's progress on to the caller."""

    def __getattr__(self, method: str) -> Any:
        from sciverify.scoring.workers import tell_caller

        return partial(tell_caller, method)


def _in_worker(case: Case, warm: bool, root: str, stamp: Stamp | None, watched: bool) -> Comparison:
    if warm:
        backend.warm_up()
    backend.begin_job()
    return compare_case(case, root, stamp, _Relay() if watched else None)
