"""The hook for custom checks: code that judges one run, such as against an exact solution."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sciverify.comparators import cell_rule
from sciverify.comparators.matching import Mismatch
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.scoring.folder import Folder

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class CaseRun(NamedTuple):
    """What a custom check is given. It is called for the reference, which must pass, and then for each candidate.

    Attributes:
        output: The case's folder in the run that is being judged.
        task: The case's folder among the rubrics. What it remembers lasts from one candidate to the next.
        rubric: The contents of the case's rubric file.
    """

    case: str
    output: Folder
    reference: Folder
    task: Folder
    rubric: Mapping[str, Any]


CustomCheck = Callable[[CaseRun], Iterable[Finding | Comparison] | None]


@np.errstate(all="ignore")
def within(name: str, error: ArrayLike, bound: ArrayLike) -> Finding:
    """Passes if there are errors and each is, in absolute value, within its bound. NaN and infinity fail.

    Example:
        >>> within("mass", [1e-9, -3e-8], 1e-8).message
        '1 of 2 values are over the bound'
    """
    errors = np.abs(np.asarray(error) + 0.0).astype(np.float64)  # the least integer has no absolute value
    bounds = np.broadcast_to(np.asarray(bound, np.float64), errors.shape)
    if not errors.size:
        return Finding(Outcome.MISSING, "", name, message="there are no values")
    largest = float(errors.max(initial=0.0, where=np.isfinite(errors)))
    over = errors.size - int(np.count_nonzero(cell_rule.within(errors, bounds, 0.0)))
    if not over:
        return Finding(Outcome.PASSED, "", name, errors.size, largest)
    message = f"{over} of {errors.size} values are over the bound"
    ratio = float(np.nan_to_num(cell_rule.severity(errors, bounds, 0.0), nan=np.inf, posinf=np.inf).max())
    return Finding(
        Outcome.OUT_OF_BOUND, "", name, errors.size, largest, None, message, cells_over=over, error_over_bound=ratio
    )


def resolve(function: Any) -> CustomCheck:
    """The function itself, or the one that `module:name` or `file.py:name` names."""
    if callable(function):
        return function
    try:
        place, _, name = function.rpartition(":")
        is_file = place.endswith(".py")
        found = _run_file(place, os.stat(place).st_mtime_ns)[name] if is_file else getattr(import_module(place), name)
        if not callable(found):
            raise TypeError("it is not a function")
        return found
    except Exception as error:
        raise TaskError(
            f"the check {function!r} cannot be loaded ({error!r}); give a function, module:name or file.py:name"
        ) from error


@lru_cache(maxsize=64)
def _run_file(path: str, _changed: int) -> dict[str, Any]:
    from runpy import run_path

    return run_path(path)


def check_reference(checks: Sequence[Any], run: CaseRun) -> None:
    for finding in apply_checks(checks, run, Comparison((), (), {})).failures:
        raise TaskError(f"the reference fails the check {finding.name}: {finding.message}")


def apply_checks(checks: Sequence[Any], run: CaseRun, comparison: Comparison) -> Comparison:
    """The comparison with one more series, of one frame, for each check that finds anything."""
    findings, series = list(comparison.findings), list(comparison.series)
    for check in map(resolve, checks):
        name = getattr(check, "__name__", type(check).__name__)
        try:
            found = [replace(finding, series=name, field=finding.name) for finding in _flat(check(run))]
        except Mismatch as error:
            found = [Finding(error.outcome, name, "", message=str(error))]
        except Exception as error:
            # The check has worked on the reference, so it is the candidate that has tripped it.
            found = [Finding(Outcome.UNREADABLE, name, "", message=f"it raised {error!r:.300}")]
        if found:
            findings += found
            series.append(SeriesResult(name, 1, None, () if all(finding.passed for finding in found) else (None,)))
    return replace(comparison, findings=tuple(findings), series=tuple(series))


def _flat(results: Iterable[Finding | Comparison] | None) -> Iterator[Finding]:
    for result in () if results is None else [results] if isinstance(results, Finding | Comparison) else results:
        if not isinstance(result, Finding | Comparison):
            raise TypeError(f"a check must give findings or comparisons, not {result!r}")
        yield from result.findings if isinstance(result, Comparison) else [result]
