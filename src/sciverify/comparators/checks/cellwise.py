"""For checks that rearrange the candidate, and then hand it to the pointwise rule."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from sciverify.comparators.check import Check
from sciverify.comparators.checks.quantity import Case, Part, Quantity
from sciverify.comparators.ledger import Ledger
from sciverify.comparators.matching import Mismatch, outcome_of
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Finding
from sciverify.data.run import Key

_SAME_TIME = 1e-5  # text may print only six digits
_APART = "which values belong together is not clear, so give each a rule of its own"


class Cellwise:
    def __init__(self, case: Case) -> None:
        self.ledger = Ledger(case.margins)

    def add(self, quantity: Quantity, part: Part, values: np.ndarray, absent: np.ndarray | None) -> None:
        """Hold the candidate's values, which are in the order of the part's field, to the rule's tolerance."""
        flat = Field.of(values if absent is None else np.ma.MaskedArray(values, absent))
        theirs = replace(part.field, dtype=flat.dtype, source=flat.source, mask=flat.mask, fills=())
        check = Check(theirs, part.field, part.zone.tolerance, part.zone.selector(part.field))
        self.ledger.add(part.place, quantity.name, check)

    def fail(self, quantity: Quantity, part: Part, fault: Mismatch | ReadError) -> None:
        """The reference's values count toward the scale all the same."""
        self.ledger.add(
            part.place, quantity.name, Check(None, part.field, part.zone.tolerance, part.zone.selector(part.field))
        )
        failed = self.ledger.fault(part.place.series, quantity.name, outcome_of(fault), str(fault))
        failed.add(part.field, part.place.key, part.place.times(part.field), part.zone.rows)

    def findings(self, check: str) -> list[Finding]:
        return [replace(finding, check=check) for finding in self.ledger.findings()]


def by_frame(
    quantities: Sequence[Quantity], kind: Callable[[Quantity, Part], Hashable]
) -> list[list[tuple[Quantity, Part]]]:
    """The parts of one kind that belong to one frame, in whichever files they lie."""
    kinds: dict[Hashable, dict[Key, list[tuple[Quantity, Part]]]] = defaultdict(lambda: defaultdict(list))
    for quantity in quantities:
        for part in quantity.parts:
            kinds[kind(quantity, part)][part.place.key].append((quantity, part))
    for frames in kinds.values():
        if None in frames and len(frames) > 1:
            numbered = next(group[0][0] for key, group in frames.items() if key is not None)
            raise frames[None][0][0].error(f"it is written once, but {numbered.label} in frames; {_APART}")
        for key, group in frames.items():
            times = [(one, part.frames.times[0]) for one, part in group if key is not None and part.field.rows is None]
            known = [(one, time) for one, time in times if math.isfinite(time)]
            for one, time in known:
                if not math.isclose(time, known[0][1], rel_tol=_SAME_TIME):
                    raise one.error(f"its frame {key} is at another time than that of {known[0][0].label}; {_APART}")
    return [group for frames in kinds.values() for group in frames.values()]
