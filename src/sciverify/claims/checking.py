"""Does a claim's rounding interval meet the one computed from its cells?"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from sciverify.answers.notation import plain, unmarked
from sciverify.answers.quantities import Number, Quantity
from sciverify.answers.units import Unit, conversion
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.cells import SUFFIXES, Reading, read_cell, scaled
from sciverify.claims.statements import Claim, Stated, numbers_in, stated_by
from sciverify.claims.tables import Document

Interval = tuple[Fraction, Fraction]

_OF_A_CHANGE = re.compile(
    r"(?i)bias|anomal|change|difference|error|rise|increase|drop|warming|cooling|offset|Δ|rms|\bmae"
)
# After a number, anything else may be a unit that was misspelled.
_SHORT_WORDS = "a an and as at but by for from in is of on or over than the to vs was when with each more less".split()
_LONG_WORD = "[A-Za-z][a-z]{4,}"
_OF_A_COUNT = re.compile(r"(?i)param|token|sample|step|size|count|number|example|event|user|iteration|#")
_RELATIVE = ("ratio", "relative_increase", "relative_decrease")


@dataclass(frozen=True)
class ClaimResult:
    """A verdict on a claim, with its reason. It is true only if the claim is ``consistent``.

    >>> bool(ClaimResult("undecided", "more than one row of Table 1 is named 'Ours'"))
    False
    """

    verdict: Literal["consistent", "mismatch", "undecided"]
    reason: str

    def __bool__(self) -> bool:
        return self.verdict == "consistent"


def _converted(interval: Interval, factors: tuple[Fraction, Fraction]) -> Interval:
    scale, shift = factors
    return interval[0] * scale + shift, interval[1] * scale + shift


def _ratio(top: Interval, bottom: Interval) -> Interval:
    if bottom[0] <= 0 <= bottom[1]:
        raise Unreadable("the cell to divide by may be zero")
    corners = [numerator / denominator for numerator in top for denominator in bottom]
    return min(corners), max(corners)


def _computed(operation: str, operands: list[Quantity]) -> tuple[Interval, Unit | None]:
    """The interval that the cells allow, and its unit."""
    unit = next((operand.unit for operand in operands if operand.unit), None)
    factors = [conversion(operand.unit or Unit(), unit or Unit()) for operand in operands]
    if operation == "ratio" and None in factors:
        top, bottom = operands
        quotient = (top.unit or Unit()).times(bottom.unit or Unit(), -1)
        name = "/".join(operand.unit.text if operand.unit else "1" for operand in operands)
        return _ratio(top.number.interval, bottom.number.interval), replace(quotient, text=name)
    if None in factors:
        raise Unreadable("the cells measure different things")
    first, *others = (_converted(q.number.interval, f) for q, f in zip(operands, factors, strict=True) if f)
    if operation in _RELATIVE:
        low, high = _ratio(first, others[0])
        ends = {"ratio": (low, high), "relative_increase": (low - 1, high - 1)}
        return ends.get(operation, (1 - high, 1 - low)), Unit()
    if operation == "difference":
        return (first[0] - others[0][1], first[1] - others[0][0]), unit
    return (first[0] + sum(low for low, _ in others), first[1] + sum(high for _, high in others)), unit


def _shown(interval: Interval, unit: Unit | None) -> str:
    low, high = (f"{Decimal(end.numerator) / end.denominator:.7g}" for end in interval)
    return f"{low} to {high} {unit.text if unit else ''}".strip()


def _meets(claimed: Number, actual: Interval, bound: int) -> bool:
    # Intervals that only touch do not meet, or 312 would pass for 313.
    low, high = (claimed.value, claimed.value) if bound else claimed.interval
    return actual == (low, high) or ((bound > 0 or actual[0] < high) and (bound < 0 or low < actual[1]))


def _in_claims_unit(actual: Interval, unit: Unit | None, claimed: Quantity, difference: bool) -> Iterator[Interval]:
    """Each thing that the cells may mean in the claim's unit. There is none if the dimensions differ."""
    if not claimed.unit:
        word = re.match(r"[\\^/]?[^\W\d]+|\^", claimed.rest)
        if word and unit and unit.dimension and word[0] not in _SHORT_WORDS and not re.fullmatch(_LONG_WORD, word[0]):
            raise Unreadable(f"{word[0]!r} is not a known unit")
        yield actual
        if unit and unit.is_percent:
            yield _converted(actual, (unit.size, Fraction(0)))
    elif factors := conversion(unit or Unit(), claimed.unit, difference=difference):
        yield _converted(actual, factors)
    elif not unit:
        raise Unreadable(f"the claim is in {claimed.unit.text}, but the source gives no unit")


def _without_suffix(quantity: Quantity) -> Quantity:
    """Read "3.5M" as a count. Where both sides have such a letter, it may stay molar, kelvin or bytes."""
    suffix = quantity.unit.text if quantity.unit else quantity.rest.partition(" ")[0]
    return replace(scaled(quantity, SUFFIXES[suffix]), unit=None, rest="") if suffix in SUFFIXES else quantity


def _with_suffixes_read(quantities: list[Quantity], description: str) -> list[Quantity]:
    """The claim and its operands, with K, M and B as counts unless they are units here."""
    claimed, units = quantities[0], {quantity.unit.text for quantity in quantities if quantity.unit}
    is_kelvin = "K" in units and not _OF_A_COUNT.search(description)
    if units <= SUFFIXES.keys() and not is_kelvin and not re.search(r"(?i)conc|molar|\[(?!\d)", description):
        quantities = list(map(_without_suffix, quantities))
    word = re.match(r"[kMGTmμn]?([A-Za-z]{2,})", quantities[0].rest)
    noted = word and re.search(rf"\(([kMGTmμn]?{word[1]})[)/]", description)
    if word and noted and not claimed.unit and noted[1] != word[0]:
        raise Unreadable(f"{word[0]!r} and {noted[1]!r} are not known units")
    return quantities


def _compare(claimed: Quantity, bound: int, operation: str, readings: list[Reading]) -> ClaimResult:
    in_percent = claimed.unit and claimed.unit.is_percent
    operands = [(in_percent and operation not in _RELATIVE and r.share) or r.quantity for r in readings]
    description = " ".join(reading.description for reading in readings)
    claimed, *operands = _with_suffixes_read([claimed, *operands], description)
    are_percentages = in_percent and any(abs(operand.number.value) > 1 for operand in operands)
    if operation == "uncertainty":
        if not operands[0].uncertainty:
            raise Unreadable("the cell has no ± part")
        operands = [replace(operands[0], number=operands[0].uncertainty)]
    actual, unit = _computed(operation, operands)
    unit = unit or (claimed.unit if are_percentages else None)
    is_difference = operation in ("difference", "uncertainty") or bool(_OF_A_CHANGE.search(description))
    meanings = list(_in_claims_unit(actual, unit, claimed, is_difference))
    source = "the other statement gives" if operation == "stated" else "the table gives"
    if not meanings:
        return ClaimResult("mismatch", f"{source} {_shown(actual, unit)}, which is another kind of quantity")
    met = [meaning for meaning in meanings if _meets(claimed.number, meaning, bound)]
    reason = f"{source} {_shown((met or meanings)[0], claimed.unit or (None if met and met[0] != actual else unit))}"
    if met and claimed.uncertainty and operation in ("cell", "stated") and operands[0].uncertainty:
        spread = _compare(replace(claimed, number=claimed.uncertainty, uncertainty=None), 0, "uncertainty", readings)
        if not spread:
            return ClaimResult("mismatch", f"for the ± part, {spread.reason}")
    return ClaimResult("consistent" if met else "mismatch", reason)


def _compare_bounds(stated: Stated, operation: str, reading: Reading) -> ClaimResult:
    """A cell such as ``<0.001`` proves only that bound and looser ones."""
    if operation == "cell" and stated.bound == reading.bound:
        limit = replace(reading.quantity, number=Number(reading.quantity.number.value, Fraction(0)))
        if _compare(stated.quantity, stated.bound, operation, [replace(reading, quantity=limit)]):
            return ClaimResult("consistent", "the table's bound implies the claim's")
    raise Unreadable("a cell gives only a bound")


def _other_statement(document: Document, quotation: str) -> Reading:
    # A quotation may not start or end inside a number.
    words = " ?".join(map(re.escape, unmarked(plain(quotation)).replace(" ", "")))
    pattern = rf"(?!(?<=[\d.,-])\d){words}(?!(?<=\d)[.,]?\d)"
    if not re.search(pattern, document.linear_prose):
        raise Unreadable(f"the document does not say {quotation!r}")
    numbers = numbers_in(quotation)
    if len(numbers) != 1 or numbers[0].bound:
        raise Unreadable(f"against={quotation!r} must state exactly one number")
    return Reading(numbers[0].quantity, quotation)


def check_claim(document: Document, claim: Claim | Mapping[str, Any]) -> ClaimResult:
    """Check a claim against the document. A cell that is missing, ambiguous or not a number leaves it undecided.

    >>> from sciverify.claims import parse_document
    >>> paper = parse_document("Run | Time (ms)\\n-|-\\nFast | 145", format="markdown")
    >>> cells = [{"table": "Table 1", "row": "Fast", "column": "Time (ms)"}]
    >>> check_claim(paper, {"claim_text": "it takes 0.16 s", "claimed": "0.16", "cells": cells})
    ClaimResult(verdict='mismatch', reason='the table gives 0.1445 to 0.1455 s')
    """
    claim = claim if isinstance(claim, Claim) else Claim.from_dict(claim)
    try:
        stated = stated_by(claim)
        if claim.against:
            readings = [_other_statement(document, claim.against)]
        else:
            readings = [read_cell(*document.locate(cell)) for cell in claim.cells]
        if any(reading.bound for reading in readings):
            return _compare_bounds(stated, claim.operation, readings[0])
        return _compare(stated.quantity, stated.bound, claim.operation, readings)
    except Unreadable as error:
        return ClaimResult("undecided", str(error))
