"""Comparing a candidate with a reference."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sciverify.comparators import backend
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.comparators.shortcut import prove_arrays
from sciverify.comparators.twins import parsing_once
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison
from sciverify.data.run import Run
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import load_rubric, parse_rubric
from sciverify.tolerances.tolerance import Tolerance

if TYPE_CHECKING:
    from sciverify.comparators.examination import Examination

RubricLike = str | os.PathLike[str] | Mapping[str, Any] | Rubric | None
_HASHABLE = (float, int, type(None))


def compare(
    candidate: Any,
    reference: Any,
    *,
    rubric: RubricLike = None,
    rtol: float | None = None,
    atol: float | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    format: str | None = None,
    read: Mapping[str, Any] | None = None,
    margins: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Compare two files, folders, runs, arrays or mappings of arrays.

    The result passes only if every value of the reference was found in the candidate and lies within its bound.
    NaN matches only NaN in the same cell, and an infinity only the same infinity. Shapes must be equal. A bad
    candidate fails with its cause named; a bad or empty reference, or a bad rubric, raises TaskError.

    Args:
        rubric: A rubric file, or its contents as a mapping.
        rtol, atol: As in NumPy, with the other one 0. They replace the rubric's `[tolerance]`. With neither and no
            rubric, the default rule accepts round-off and nothing more.
        include, exclude: Patterns for the fields or files to compare, and to leave out.
        format: Read the files in this format.
        read: The keys of a `[[read]]` table for every file, such as `dtype` for raw binary.
        margins: Also measure how close the passing fields came to their bounds.
        progress: Is told of each frame and block.

    Example:
        >>> compare([1.0, 2.0 + 1e-13], [1.0, 2.0]).passed
        True
        >>> compare({"u": [1.0, 2.1]}, {"u": [1.0, 2.0]}, rtol=1e-3).cause
        'u: 1 of 2 values are over the bound, by a factor of up to 50'
    """
    backend.begin_job()
    terms = _terms(rubric, rtol, atol, include, exclude, read)
    if not margins and (proof := prove_arrays(candidate, reference, terms)) is not None:
        return proof
    return compare_runs(*_runs(candidate, reference, terms, format), terms, margins=margins, progress=progress)


def examine(
    candidate: Any, reference: Any, *, format: str | None = None, progress: Progress | None = None, **options: Any
) -> Examination:
    """As `compare` with margins, and keep the evidence that a page or a file of differences is made from.

    Example:
        >>> list(examine({"u": [1.0, 2.1]}, {"u": [1.0, 2.0]}).fields)
        [('', 'u')]
    """
    from sciverify.comparators.examination import examine_runs

    backend.begin_job()
    terms = _terms(**options)
    return examine_runs(*_runs(candidate, reference, terms, format), terms, progress=progress)


def assert_close(candidate: Any, reference: Any, **options: Any) -> None:
    """As `compare`, but raise AssertionError with the report unless the candidate passes.

    Example:
        >>> assert_close([1.0, 2.001], [1.0, 2.0], rtol=1e-3)
    """
    __tracebackhide__ = True
    comparison = compare(candidate, reference, **options)
    if not comparison.passed:
        from sciverify.reports.text import comparison_text

        raise AssertionError(comparison_text(comparison))


def _runs(candidate: Any, reference: Any, rubric: Rubric, format: str | None) -> tuple[Run, Run]:
    ours = open_reference(reference, rubric, format, discover=True)
    theirs = open_candidate(candidate, ours, rubric, format)
    if theirs is candidate or ours is reference or not ours.paths or not theirs.paths:
        return theirs, ours
    return parsing_once(theirs, ours)


def _terms(
    rubric: RubricLike = None,
    rtol: float | None = None,
    atol: float | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    read: Mapping[str, Any] | None = None,
) -> Rubric:
    """One rubric that says all that the options do."""
    terms = _rubric(rubric, rtol, atol)
    if include or exclude:
        terms = terms.narrowed(*([some] if isinstance(some, str) else some for some in (include, exclude)))
    if read and not isinstance(read, Mapping):
        raise TaskError(f"read={read!r} must be a mapping, such as {{'dtype': 'float32'}}")
    return replace(terms, reads=(*terms.reads, ("*", read))) if read else terms


def _rubric(rubric: RubricLike, rtol: float | None, atol: float | None) -> Rubric:
    if rubric is None and type(rtol) in _HASHABLE and type(atol) in _HASHABLE:
        return _kept_plain_rubric(rtol, atol)
    given = _plain_rubric(rtol, atol)
    if rubric is None:
        return given
    if isinstance(rubric, Rubric):
        return rubric if given.tolerance is None else replace(rubric, tolerance=given.tolerance)
    if isinstance(rubric, Mapping):
        return parse_rubric(rubric, default=given.tolerance)
    if isinstance(rubric, str | os.PathLike):
        return load_rubric(rubric, default=given.tolerance)
    raise TaskError(f"rubric={rubric!r} must be the path of a rubric file, or its contents as a mapping")


def _plain_rubric(rtol: float | None, atol: float | None) -> Rubric:
    if rtol is None and atol is None:
        return Rubric()
    return Rubric(Tolerance(rtol=0.0 if rtol is None else rtol, atol=0.0 if atol is None else atol))


# Building a rubric would be a large share of the time that two small arrays take.
_kept_plain_rubric = lru_cache(maxsize=64)(_plain_rubric)
