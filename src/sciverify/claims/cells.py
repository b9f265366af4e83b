"""The quantity in a cell, with the unit and scale that its header, its row or the caption gives."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from sciverify.answers.limits import MAX_ANSWER_CHARS
from sciverify.answers.notation import brackets_around
from sciverify.answers.quantities import SCALE_WORDS, Number, Quantity, leading_quantity, with_smaller_units
from sciverify.answers.units import Unit, leading_unit, read_unit
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.statements import with_decimal_points
from sciverify.claims.tables import Table

SUFFIXES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9}
_NOTE = re.compile(
    r"(?<![\^_])\(((?:[^()]|\([^()]*\))+)\)|\[([^]]+)\]|(?:, | / |\bin (?:units of )?)([^,;]+?)(?=[,;]|\.?$|\. )|(%)"
)
_SCALE = re.compile(rf"(?:in |[×x] ?)?(10\^\(?[-+]?\d+\)?|1e[-+]?\d+|1,?000|{'|'.join(SCALE_WORDS)})s?(?: of)?(?= |$)")
_TRAILER = re.compile(
    r"(?:[*†‡§↑↓×x]|\^ ?\(?[a-z*†‡·]++\)?|[\^_]\( ?[-+][\d.]+\)|± ?[\d.]++|[(\[].*[)\]]|[A-Za-z]{3,}+| )*+"
)
_BOUNDS = {"<": -1, "≤": -1, ">": 1, "≥": 1}


@dataclass(frozen=True)
class Reading:
    """A cell's quantity, and the words that describe it. In ``12 (4.1%)``, the bracket is its ``share``.

    ``bound`` is 1 for a cell such as ``>11``, and -1 for ``<0.001``.
    """

    quantity: Quantity
    description: str
    share: Quantity | None = None
    bound: int = 0


@lru_cache(maxsize=4096)
def _note_on(text: str) -> tuple[Fraction, Unit | None] | None:
    """The scale and unit in a header such as ``Mass (10^3 kg)``. Notes that disagree give nothing."""
    notes = set()
    for found in _NOTE.finditer(text):
        note, scale = re.sub(r"^k[€£]?$", "thousands", next(filter(None, found.groups())).strip()), Fraction(1)
        if written := _SCALE.match(note):
            factor = leading_quantity(written[1] if written[1][0] == "1" else f"1 {written[1]}")
            note, scale = note[written.end() :], factor.number.value if factor else scale
        unit, rest = leading_unit(re.sub(r"^in ", "", note), prose=note != "in")
        is_unit = unit and (not rest or rest[0] in ",;/↑↓" or unit.is_percent or re.match(r"of |CO|[CN]$", rest))
        if is_unit or written:
            notes.add((scale, unit if is_unit else None))
    return notes.pop() if len(notes) == 1 else None


def scaled(quantity: Quantity, scale: Fraction | int) -> Quantity:
    number, error = (n and Number(n.value * scale, n.place * scale) for n in (quantity.number, quantity.uncertainty))
    return replace(quantity, number=number or quantity.number, uncertainty=error)


def _simplified(cell: str) -> str:
    """A cell with its ± part on the line, a point for a raised decimal point, and ``31`` for ``31/412 (7.5%)``."""
    cell = re.sub(r" ?[_^]?\( ?(± ?[\d.]+) ?\)", r" \1", cell)
    return with_decimal_points(re.sub(r"^(\d+) ?/ ?\d+(?= \([\d.]+ ?%?\)$)", r"\1", cell))


def read_cell(table: Table, row: int, column: int) -> Reading:
    cells, levels = table.rows[row], table.columns[column]
    text = _simplified(cells[column][:MAX_ANSWER_CHARS])
    bound, text = _BOUNDS.get(text[:1], 0), text.lstrip("<≤>≥~≈ ")
    quantity = leading_quantity(re.sub(r"(?<=\d) \(.*\)$", "", text), prose=True)
    quantity = quantity and with_smaller_units(quantity)
    # A number in brackets may be a loss, a standard error or an estimate.
    is_bracketed = brackets_around(text)
    if not quantity or is_bracketed or not (_TRAILER.fullmatch(quantity.rest[:80]) or quantity.rest in SUFFIXES):
        raise Unreadable(f"the cell {cells[column]!r} in {table.name} is not one number")
    description = " ".join([*levels, cells[0], table.caption])
    share = re.fullmatch(r"[\d, ]+ \(([\d.]+) ?(%?)\)", text)
    if share and (share[2] or re.search(r"\b(?:[nN]|No\.?) \(%\)", description)):
        return Reading(quantity, description, leading_quantity(f"{share[1]}%"))
    if spread := re.fullmatch(r"(-?[\d.]+) \((\d*\.?\d+)\)", text):  # a mean and its standard deviation
        quantity = leading_quantity(f"{spread[1]} ± {spread[2]}") or quantity
    unit_column = [
        cell for cell, name in zip(cells, table.columns, strict=True) if re.fullmatch("(?i)units?", " ".join(name))
    ]
    places = [*reversed(levels), *(f"({cell})" for cell in unit_column), cells[0]]
    # A caption's unit is for tables of one quantity, not for a count beside columns that have units of their own.
    if not any(_note_on(level) for others in table.columns[1:] for level in others):
        places.append(table.caption)
    named_by_unit = [(Fraction(1), unit) for level in levels if len(level) > 3 and (unit := read_unit(level))]
    scale, unit = next(filter(None, [*map(_note_on, places), *named_by_unit]), (Fraction(1), None))
    return Reading(replace(scaled(quantity, scale), unit=quantity.unit or unit), description, bound=bound)
