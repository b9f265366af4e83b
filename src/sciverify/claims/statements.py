"""A claim, and the number that it states."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sciverify.answers.limits import MAX_ANSWER_CHARS
from sciverify.answers.notation import plain
from sciverify.answers.quantities import Number, Quantity, find_quantities
from sciverify.answers.scalars import SMALL_NUMBERS
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.tables import Cell
from sciverify.data.errors import TaskError

MAX_CELLS = 200
_CELL_COUNTS = {"cell": (1, 1), "uncertainty": (1, 1), "sum": (2, MAX_CELLS), "stated": (0, 0)}
_CELL_COUNTS |= dict.fromkeys(("difference", "ratio", "relative_increase", "relative_decrease"), (2, 2))
_WORDS = {word: str(value) for value, word in enumerate(SMALL_NUMBERS)}
_WORDS |= {"twice": "2", "double": "2", "triple": "3", "half": "0.5", "halve": "0.5", "a quarter": "0.25"}
_NUMBER_WORD = re.compile(rf"(?i)\b({'|'.join(_WORDS)})(?:s|d|-?fold)?\b")
_EMPHASIS = re.compile(r"(?<![\w*])(\*\*?)([^*\s][^*]*)\1")
_NEXT_IN_LIST = re.compile(r"(?:, [-\d.]+)*,? ?(?:-|(?:to|and|or|vs\.?|versus) )[-+]?\.?\d")
_ROUGHLY = re.compile(r"(?i)(?:\b(?:about|roughly|approximately|approx\.|around|nearly|almost|some)|[~≈]) ?$")
# "Over 5 runs" and "under 2 V" state no bound, so such words need one of these before them.
_BEFORE_BOUND = r"\b(?:is|are|was|were|by|of|to|in|just|well|still|t(?:ake|ook)s?|(?:score|reach|remain|stay)\w*) "
_BOUNDS = (
    (1, rf"(?:(?:more|greater|higher) than|at least|exceed\w*|{_BEFORE_BOUND}(?:over|above)|[>≥]) ?$"),
    (-1, rf"(?:(?:less|fewer|lower) than|at most|{_BEFORE_BOUND}(?:under|below)|[<≤]) ?$"),
)
_BOUNDS_AFTER = ((1, r"(?i) ?or (?:more|greater|higher|above)\b"), (-1, r"(?i) ?or (?:less|fewer|lower|below)\b"))
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|no(?= \w+ than)|fail\w* to)|n't) (?:(?:be|get|go|\w+ly) )?"
    r"((?:\w+ than|exceed\w*|over|above|under|below)? ?)$"
)


@dataclass(frozen=True)
class Claim:
    """A number in prose, and the cells that should give it. A finding has the same form.

    ``claimed`` picks the number out of ``claim_text``, which supplies its unit, its ± part and words like "about".
    The operation ``stated`` takes no cells, but ``against``: a quotation from the document with one number in it.

    >>> Claim.from_dict({"claimed": "8 s", "cells": [{"table": "1", "row": "Fast", "column": "Time"}]}).operation
    'cell'
    """

    claimed: str
    cells: tuple[Cell, ...] = ()
    operation: str = "cell"
    claim_text: str = ""
    against: str = ""

    def __post_init__(self) -> None:
        if self.operation not in _CELL_COUNTS:
            raise TaskError(f"operation={self.operation!r} is not known; use one of {', '.join(_CELL_COUNTS)}")
        fewest, most = _CELL_COUNTS[self.operation]
        if not fewest <= len(self.cells) <= most:
            count = fewest if fewest == most else f"{fewest} to {most}"
            raise TaskError(f"operation={self.operation!r} takes {count} cells, not {len(self.cells)}")
        if bool(self.against) != (self.operation == "stated"):
            raise TaskError("'against' and operation='stated' go together")

    @classmethod
    def from_dict(cls, record: Any) -> "Claim":
        """A claim from its JSON form. Other keys are ignored."""
        if not isinstance(record, Mapping):
            raise TaskError("a claim must be an object with claim_text, claimed, operation and cells")
        cells = record.get("cells") or []
        if not isinstance(cells, list | tuple) or not all(isinstance(cell, Mapping) for cell in cells):
            raise TaskError("'cells' must be a list of objects with table, row and column")
        return cls(
            _field(record, "claimed"),
            tuple(Cell(*(_field(cell, key) for key in ("table", "row", "column"))) for cell in cells),
            _field(record, "operation", "cell").strip().lower(),
            _field(record, "claim_text", ""),
            _field(record, "against", ""),
        )


def _field(record: Mapping, key: str, default: str | None = None) -> str:
    value = default if record.get(key) is None else record[key]
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TaskError(f"{key!r} is missing" if value is None else f"{key!r} must be text")
    if (isinstance(value, int) and value.bit_length() > 1000) or len(str(value)) > MAX_ANSWER_CHARS:
        raise TaskError(f"{key!r} is longer than {MAX_ANSWER_CHARS} characters")
    return str(value)


@dataclass(frozen=True)
class Stated:
    """A quantity as prose states it. ``bound`` is 1 after "more than" and -1 after "less than".

    One that is ``denied``, as in "is not 5", states nothing that a cell could bear out.
    """

    quantity: Quantity
    bound: int = 0
    denied: bool = False


def _in_context(before: str, quantity: Quantity) -> Stated:
    number = quantity.number
    if _ROUGHLY.search(before) and number.value and number.place >= 1:
        while number.value % (10 * number.place) == 0:
            number = Number(number.value, 10 * number.place)
    plain_before, denials = _DENIAL.subn(r" is \1", before)
    bound = next((side for side, words in _BOUNDS if re.search(words, plain_before, re.IGNORECASE)), 0)
    if not denials:
        bound = bound or next((side for side, words in _BOUNDS_AFTER if re.match(words, quantity.rest)), 0)
    return Stated(replace(quantity, number=number), -bound if denials else bound, bool(denials) and not bound)


def with_decimal_points(text: str) -> str:
    """Some journals print 81.5 as 81·5."""
    return re.sub(r"(?<=\d)·(?=\d)(?!10 ?\^)", ".", text)


def numbers_in(text: str) -> list[Stated]:
    """The numbers of a quotation, which may start or end in the middle of LaTeX's braces."""
    surplus = text.count("{") - text.count("}")
    text = re.sub(r"(?<![\w.}$])(?<!\w )~(?=\d)", "≈", _EMPHASIS.sub(r"\2", html.unescape(text)))
    linear = plain("{" * -surplus + re.sub(r"(?<=[\w$])~", " ", text) + "}" * surplus)
    numbers, unit = [], None
    for before, quantity in reversed(list(find_quantities(with_decimal_points(linear)))):
        # In "52 and 71 kJ", the last number's unit is that of both.
        unit = quantity.unit or (unit if _NEXT_IN_LIST.match(quantity.rest) else None)
        numbers.append(_in_context(before, replace(quantity, unit=unit)))
    return numbers[::-1]


def _in_digits(text: str) -> str:
    return _NUMBER_WORD.sub(lambda word: _WORDS[word[1].lower()], text)


def stated_by(claim: Claim) -> Stated:
    """The claimed number, with what the claim's text adds to it."""
    named = [_the_number(found, claim) for found in numbers_in(claim.claimed) or numbers_in(_in_digits(claim.claimed))]
    if len(named) != 1:
        raise Unreadable(f"claimed={claim.claimed!r} is not one number")
    if not claim.claim_text:
        return named[0]
    wanted = named[0].quantity
    # "3.2" may also pick out "3.2 billion", if nothing in the text is 3.2 itself.
    is_quoted = re.search(rf"(?<![\d.]){re.escape(claim.claimed)}(?!\.?\d)", claim.claim_text)
    for text, by_digits in ((claim.claim_text, False), (_in_digits(claim.claim_text), bool(is_quoted))):
        quoted = (_the_number(found, claim) for found in numbers_in(text))
        matches = [found for found in quoted if _is_quotation_of(found.quantity, wanted, by_digits)]
        if len({(found.quantity.unit, found.quantity.uncertainty) for found in matches}) > 1:
            raise Unreadable(f"claim_text gives {claim.claimed!r} more than once; quote less of it")
        if matches and matches[0].denied:
            raise Unreadable(f"claim_text denies {claim.claimed!r}, and so states no number")
        if matches:
            found = matches[0].quantity
            whole = replace(found, unit=found.unit or wanted.unit, uncertainty=found.uncertainty or wanted.uncertainty)
            return Stated(whole, matches[0].bound)
    raise Unreadable(f"claim_text does not state {claim.claimed!r}")


def _is_quotation_of(quoted: Quantity, wanted: Quantity, by_digits: bool) -> bool:
    first, second = quoted.number, wanted.number
    same_digits = by_digits and first.value * second.place == second.value * first.place
    return (first.value == second.value or same_digits) and len({quoted.unit, wanted.unit} - {None}) < 2


def _the_number(stated: Stated, claim: Claim) -> Stated:
    """Of "a ± b", a claim about an uncertainty states b."""
    quantity = stated.quantity
    if claim.operation == "uncertainty" and quantity.uncertainty:
        return Stated(replace(quantity, number=quantity.uncertainty, uncertainty=None))
    return stated
