"""Moving a case to a worker process when its files need a native parser, and finding whose fault a crash is."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any

from sciverify.comparators import backend
from sciverify.comparators.pairing import Progress
from sciverify.data import limits
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Outcome
from sciverify.data.isolation import IsolationNeeded, protected_process
from sciverify.readers.files import files_below
from sciverify.scoring.cache import Stamp
from sciverify.scoring.runs import compare_case
from sciverify.scoring.task import Case


def compare_protected(case: Case, root: str, stamp: Stamp | None, progress: Progress | None) -> Comparison:
    """As `compare_case`, but whatever the candidate's files do to a C library, this process lives."""
    try:
        with protected_process():
            return compare_case(case, root, stamp, progress)
    except IsolationNeeded:
        pass
    from sciverify.scoring.workers import Allowance, WorkerDied, run_in_worker

    size = sum(map(os.path.getsize, filter(os.path.isfile, files_below(case.reference))))
    allowance = Allowance(
        _base_seconds() + size / limits.WORKER_BYTES_PER_SECOND,
        limits.WORKER_BYTES + size * limits.WORKER_BYTES_PER_BYTE,
    )
    # Custom checks run in the caller's process, and need not pickle.
    job = _in_worker, case._replace(checks=(), profile=case.profile._replace(checks=())), stamp, backend.is_warm()
    try:
        try:
            return run_in_worker(allowance, *job, root, progress is not None, listener=progress)
        except WorkerDied as death:
            if death.timed_out:
                raise
            # Something else may have killed that worker. A file that crashes one crashes the next too.
            return run_in_worker(allowance, *job, root, False)
    except WorkerDied as death:
        cause = f"reading the candidate's files {death}"
    try:
        alone = run_in_worker(allowance, *job, os.devnull, False)
    except WorkerDied as death:
        raise TaskError(f"reading the reference's files {death}") from death
    findings = tuple(replace(finding, outcome=Outcome.UNREADABLE, message=cause) for finding in alone.findings)
    return replace(alone, findings=findings)


class _Relay:
    """Passes a worker's progress on to the caller."""

    def __getattr__(self, method: str) -> Any:
        from sciverify.scoring.workers import tell_caller

        return partial(tell_caller, method)


def _in_worker(case: Case, stamp: Stamp | None, warm: bool, root: str, watched: bool) -> Comparison:
    if warm:
        backend.warm_up()
    backend.begin_job()
    return compare_case(case, root, stamp, _Relay() if watched else None)


def _base_seconds() -> int:
    setting = os.environ.get("SCIVERIFY_WORKER_SECONDS", str(limits.WORKER_SECONDS))
    if not setting.isdecimal() or not int(setting):
        raise TaskError(f"SCIVERIFY_WORKER_SECONDS={setting!r} must be a whole number above 0")
    return int(setting)
