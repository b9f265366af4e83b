"""sinter's counts, which are equal when their rates are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

from sciverify.comparators.checks.exact import fisher, rate_test
from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, verdict_of
from sciverify.comparators.checks.values import finite, read
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome

_MAX_COUNT = 10**13  # beyond it, the logarithm of a tail loses its first decimal


def error_rate(quantities: list[Quantity]) -> Iterator[Finding]:
    """`errors` counts among the shots that were kept, and anything else among all shots."""
    count = cache(_count)  # each is needed for all the counts of its task
    for quantity in quantities:
        yield from quantity.frame_by_frame(partial(_judge, quantity, count))


def _judge(quantity: Quantity, count: Callable[[Field, str], int], part: Part) -> Verdict:
    task, slash, kind = quantity.name.rpartition("/")
    fields = part.place.frame.fields
    names = {own: task + slash + own for own in ("shots", "errors", "discards", kind) if task + slash + own in fields}
    if "shots" not in names:
        raise quantity.error(f"there is no count {task + slash}shots beside it")
    with quantity.blaming_task():
        ours = {own: count(fields[name], own) for own, name in names.items()}
        expected = _events(kind, ours)
    needed, alpha = quantity.options.get("shots", ours["shots"]), quantity.alpha / len(quantity.parts)
    if kind == "errors" and ours["errors"]:
        kept = max(needed * expected[1] // ours["shots"], 1)
        too_few = f"{ours['errors']} errors are too few to tell the reference from a run that has none"
        quantity.weakness = too_few if fisher(0, kept, *expected) >= alpha else ""
    quantity.partner(part)  # which holds the frame to its time
    frame = quantity.frame(part)
    theirs = {own: count(quantity.field_in(frame, part, name), own) for own, name in names.items()}
    if theirs["shots"] < needed and theirs.get("errors", 0) < quantity.options.get("errors", math.inf):
        advice = "" if quantity.options else "; if it stops at a number of errors, give that as `errors` in a rule"
        raise Mismatch(Outcome.MISSING, f"it has {theirs['shots']:,} shots, and {needed:,} are needed{advice}")
    if kind == "shots":
        return Verdict((), "", 1)
    return verdict_of([rate_test(kind, _events(kind, theirs), expected, alpha)], 1)


def _count(field: Field, kind: str) -> int:
    if field.size != 1:
        raise Mismatch(Outcome.WRONG_SHAPE, f"{kind} is not one number")
    values, absent = finite(field) if field.dtype.kind in "fc" else read(field)
    value = values.item()
    if absent is not None or values.dtype.kind == "c" or value % 1 or not 0 <= value <= _MAX_COUNT:
        raise Mismatch(Outcome.OUT_OF_BOUND, f"{kind} is not a whole number from 0 to {_MAX_COUNT:.0e}")
    return int(value)


def _events(kind: str, counts: dict[str, int]) -> tuple[int, int]:
    trials = counts["shots"] - (counts.get("discards", 0) if kind == "errors" else 0)
    if trials < max(counts[kind], 1):
        raise Mismatch(Outcome.OUT_OF_BOUND, f"{counts[kind]:,} {kind} in {trials:,} shots are no rate")
    return counts[kind], trials
