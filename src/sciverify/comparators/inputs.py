"""Opening a reference and a candidate, each with the blame that is its due."""

from __future__ import annotations

import os
from typing import Any

from sciverify.data.errors import ReadError, TaskError
from sciverify.data.run import Run
from sciverify.readers.arrays import run_of_arrays
from sciverify.tolerances.rubric import Rubric


def open_reference(source: Any, rubric: Rubric, format: str | None = None, discover: bool = False) -> Run:
    """A path, a run or arrays as the reference. Raises TaskError if that fails. `discover` tries all plug-ins."""
    try:
        return _open(source, rubric, format=format, discover=discover)
    except ReadError as error:
        raise TaskError(f"the reference cannot be read: {error}") from error


def open_candidate(
    source: Any, reference: Run, rubric: Rubric, format: str | None = None, confined_to: str | None = None
) -> Run:
    """A path, a run or arrays as the candidate. If that fails, the run is empty and says why."""
    try:
        return _open(source, rubric, format=format, reference=reference, confined_to=confined_to)
    except ReadError as error:
        return Run({}, error=str(error))


def _open(source: Any, rubric: Rubric, **options: Any) -> Run:
    if isinstance(source, Run):
        return source
    if not isinstance(source, str | os.PathLike):
        return run_of_arrays(source)
    from sciverify.readers.opening import open_run

    return open_run(os.fspath(source), reads=rubric.reads, named=rubric.patterns, **options)
