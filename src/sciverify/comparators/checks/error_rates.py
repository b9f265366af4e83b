"""sinter's counts, which are equal when their rates are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sciverify.comparators.checks.exact import Counts, rates_test
from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, verdict_of
from sciverify.comparators.checks.values import finite
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome

_MAX_COUNT = 10**13  # beyond it, the logarithm of a tail loses its first decimal


def error_rate(quantity: Quantity) -> Iterator[Finding]:
    """`errors` counts among the shots that were kept, and anything else among all shots."""
    return quantity.frame_by_frame(partial(_judge, quantity))


def _judge(quantity: Quantity, part: Part) -> Verdict:
    task, slash, kind = quantity.name.rpartition("/")
    fields = part.place.frame.fields
    names = {own: task + slash + own for own in ("shots", "errors", "discards", kind) if task + slash + own in fields}
    if "shots" not in names:
        raise quantity.error(f"there is no count {task + slash}shots beside it")
    with quantity.blaming_task():
        ours = _counts(names, fields.__getitem__)
        expected = _events(kind, ours)
    needed, label = quantity.options.get("shots", ours["shots"]), lambda _: kind
    alpha = quantity.alpha / len(quantity.parts)
    if kind == "errors" and ours["errors"]:
        none = Counts(np.array([0]), max(needed * expected.trials // ours["shots"], 1))
        too_few = f"{ours['errors']} errors are too few to tell the reference from a run that has none"
        quantity.weakness = too_few if rates_test(kind, label, none, expected, alpha).passed else ""
    quantity.partner(part)  # which holds the frame to its time
    theirs = _counts(names, lambda name: quantity.field_in(quantity.frame(part), part, name))
    if theirs["shots"] < needed and theirs.get("errors", 0) < quantity.options.get("errors", np.inf):
        advice = "" if quantity.options else "; if it stops at a number of errors, give that as `errors` in a rule"
        raise Mismatch(Outcome.MISSING, f"it has {theirs['shots']:,} shots, and {needed:,} are needed{advice}")
    if kind == "shots":
        return Verdict((), "", 1)
    return verdict_of([rates_test(kind, label, _events(kind, theirs), expected, alpha)], 1)


def _counts(names: dict[str, str], field_of: Callable[[str], Field]) -> dict[str, int]:
    counts = {}
    for kind, name in names.items():
        if (field := field_of(name)).size != 1:
            raise Mismatch(Outcome.WRONG_SHAPE, f"{kind} is not one number")
        values, absent = finite(field)
        if absent is not None or values.dtype.kind == "c" or values[0] % 1 or not 0 <= values[0] <= _MAX_COUNT:
            raise Mismatch(Outcome.OUT_OF_BOUND, f"{kind} is not a whole number from 0 to {_MAX_COUNT:.0e}")
        counts[kind] = int(values[0])
    return counts


def _events(kind: str, counts: dict[str, int]) -> Counts:
    trials = counts["shots"] - (counts.get("discards", 0) if kind == "errors" else 0)
    if trials < max(counts[kind], 1):
        raise Mismatch(Outcome.OUT_OF_BOUND, f"{counts[kind]:,} {kind} in {trials:,} shots are no rate")
    return Counts(np.array([counts[kind]]), trials)
