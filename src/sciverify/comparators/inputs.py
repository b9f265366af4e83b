"""Opening a reference and a candidate, each with the blame that is its due."""

from __future__ import annotations

import os
from typing import Any

from sciverify.comparators.counterpart import Counterpart
from sciverify.data.access import Share, Watch, Watched
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.run import Run
from sciverify.tolerances.rubric import Rubric


def open_reference(source: Any, rubric: Rubric, format: str | None = None, discover: bool = False) -> Run:
    """A path, a run or arrays as the reference. Raises TaskError if that fails. `discover` tries all plug-ins."""
    try:
        return _open(source, rubric, format=format, discover=discover)
    except ReadError as error:
        raise TaskError(f"the reference cannot be read: {error}") from error


def open_candidate(
    source: Any,
    reference: Run,
    rubric: Rubric,
    format: str | None = None,
    confined_to: str | None = None,
    watch: Watch | None = None,
) -> Run:
    """A path, a run or arrays as the candidate. If that fails, the run is empty and says why."""
    watch = watch or Watch(confined_to)
    try:
        candidate = _open(source, rubric, format=format, reference=reference, confined_to=confined_to, watch=watch)
    except ReadError as error:
        return Run({}, error=str(error))
    if candidate is not source and candidate.paths and reference.paths:
        _give_shares(candidate, reference, watch)
    return candidate


def _give_shares(candidate: Run, reference: Run, watch: Watch) -> None:
    """Each frame of the candidate may cost what the same frame of the reference justifies."""
    counterpart = Counterpart(candidate, reference)
    for name, theirs in counterpart.partners.items():
        ours, entries = reference[name], counterpart.entries(reference[name])
        # One's own runs may be in formats whose sizes say nothing about each other.
        for key in entries.keys() & ours.entries.keys() if watch.root or theirs.format == ours.format else ():
            share = Share(watch, [reference.paths[file] for file in ours.entries[key].files if file in reference.paths])
            for file in entries[key].files:
                if isinstance(path := candidate.paths.get(file), Watched):
                    path.share = share


def _open(source: Any, rubric: Rubric, **options: Any) -> Run:
    if isinstance(source, Run):
        return source
    if not isinstance(source, str | os.PathLike):
        from sciverify.readers.arrays import run_of_arrays

        return run_of_arrays(source)
    from sciverify.readers.opening import open_run

    return open_run(os.fspath(source), reads=rubric.reads, named=rubric.patterns, **options)
