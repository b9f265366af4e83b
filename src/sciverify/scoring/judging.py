"""One case under a profile that has a gate, imported rubrics or custom checks."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.data.access import Watch
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.findings import Comparison, Finding, Outcome
from sciverify.scoring.cache import REFERENCES, Stamp
from sciverify.scoring.folder import Folder
from sciverify.scoring.scienceide.gates import Refusal, admit, check_marker
from sciverify.scoring.task import Case


class Judgement(NamedTuple):
    """`label` is the gate's own name for a case that it refused."""

    comparison: Comparison
    bonus: bool = False
    label: str = ""
    details: Mapping[str, Any] = {}


class Reference(NamedTuple):
    """A reference that has been read and found sound. `parsed` is whatever the contract made of it.

    It holds the `checks` that it passed, so that no other function can come to have their place in its cache key.
    """

    output: Folder
    task: Folder
    checks: tuple[Any, ...]
    parsed: Any = None


def judge(case: Case, candidate: str, stamp: Stamp | None, progress: Progress | None) -> Judgement:
    """The reference is read whatever the candidate holds, so its faults always raise."""
    reference = REFERENCES.get(case.cache_key, stamp, lambda: _read_reference(case))
    watch = Watch(candidate)
    output, refusal = admit(case, candidate, watch)
    if case.contract is None:
        from sciverify.scoring.protection import compare_protected

        root = os.path.dirname(output.path) if output else candidate
        judgement = Judgement(compare_protected(case, root, stamp, progress))
    if output is None:
        assert refusal is not None
        return Judgement(Comparison((_finding(refusal),), (), {}), label=refusal.label)
    if case.contract is not None:
        try:
            judgement = case.contract.judge(output, reference, progress)
        except Mismatch as error:
            return Judgement(Comparison((Finding(error.outcome, "", "", message=str(error)),), (), {}))
    comparison = judgement.comparison
    if case.checks and comparison.outcome is not Outcome.NO_OUTPUT:
        from sciverify.scoring.checks import CaseRun, apply_checks

        run = CaseRun(case.name, output, reference.output, reference.task, case.document)
        comparison = apply_checks(case.checks, run, comparison)
    if change := watch.change():
        from sciverify.scoring.runs import as_unreadable

        return Judgement(as_unreadable(comparison, change))
    if refusal is not None:
        comparison = replace(comparison, findings=(_finding(refusal), *comparison.findings))
    return judgement._replace(comparison=comparison)


def _finding(refusal: Refusal) -> Finding:
    return Finding(refusal.outcome, "", "", message=refusal.cause)


def _read_reference(case: Case) -> Reference:
    output = Folder(case.reference, links=case.profile.links != "none")
    reference = Reference(output, Folder(case.folder or os.devnull), case.checks)
    try:
        check_marker(case.profile, output)
        if case.contract is not None:
            reference = reference._replace(parsed=case.contract.read_reference(output, reference.task))
    except (Mismatch, ReadError) as error:
        raise TaskError(f"the reference cannot be used: {error}") from error
    if case.checks:
        from sciverify.scoring.checks import CaseRun, check_reference

        check_reference(case.checks, CaseRun(case.name, output, output, reference.task, case.document))
    return reference
