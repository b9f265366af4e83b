"""A comparison that keeps its checks, so that a report can look at the cells again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sciverify.comparators.check import Cells
from sciverify.comparators.ledger import Settled
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.findings import Comparison
from sciverify.data.run import Key, Run
from sciverify.data.special import Words
from sciverify.tolerances.rubric import Rubric

Name = tuple[str, str]
"""A series, and a field of it."""
Frames = Mapping[Key, Sequence[Settled]]
"""One field's checks by frame. Those of one frame share their stored order, and divide its cells among them."""


class Examination(NamedTuple):
    """A comparison with the evidence on its numbers. The runs' files must stay in place while it is used."""

    comparison: Comparison
    fields: Mapping[Name, Frames]
    reference: Run
    rubric: Rubric


def examine_runs(
    candidate: Run, reference: Run, rubric: Rubric, *, strict: bool = False, progress: Progress | None = None
) -> Examination:
    """As `compare_runs`, with margins."""
    fields: dict[Name, dict[Key, list[Settled]]] = defaultdict(dict)

    def keep(settled: Settled) -> None:
        if isinstance(settled.check.reference, Words):
            return
        checks = fields[settled.series, settled.name].setdefault(settled.key, [])
        # A rubric's `check` may take a field in another order than the pointwise rule, which is settled first.
        if not checks or checks[0].check.reference.layout is settled.check.reference.layout:
            checks.append(settled)

    comparison = compare_runs(candidate, reference, rubric, strict=strict, margins=keep, progress=progress)
    return Examination(comparison, dict(fields), reference, rubric)


def signed_errors(cells: Cells, out: np.ndarray | None = None) -> np.ndarray:
    """Candidate minus reference, or its modulus if complex. NaN where nothing was compared."""
    if cells.plain:
        return np.subtract(cells.candidate, cells.reference, out=out, dtype=np.float64)
    signs: np.ndarray | int = 1
    if "c" not in (cells.candidate.dtype.kind, cells.reference.dtype.kind):
        below = (cells.candidate < cells.reference) & (cells.error < np.inf)
        signs = 1 - 2 * below.view(np.int8)  # several times quicker than negating under a mask
    errors = np.multiply(cells.error, signs, out=out)
    if cells.absent is not None:
        errors[cells.absent[0] & cells.absent[1]] = np.nan
    if cells.selected is not None:
        errors[~cells.selected] = np.nan
    return errors
