"""The quantity in a cell, with the unit and scale that its header, its row or the caption gives."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from sciverify.answers.quantities import SCALE_WORDS, Number, Quantity, leading_quantity
from sciverify.answers.units import Unit, leading_unit, read_unit
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.tables import Table

SUFFIXES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9}
_NOTE = re.compile(
    r"(?<![\^_])\(((?:[^()]|\([^()]*\))+)\)|\[([^]]+)\]|(?:, | / |\bin (?:units of )?)([^,;]+?)(?=[,;]|\.?$|\. )|(%)"
)
_SCALE = re.compile(rf"(?:in |[×x] ?)?(10\^\(?[-+]?\d+\)?|1e[-+]?\d+|1,?000|{'|'.join(SCALE_WORDS)})s?(?: of)?(?= |$)")
_TRAILER = re.compile(r"(?:[*†‡§↑↓×x]|\^ ?\(?[a-z*†‡·]+\)?|[(\[].*[)\]]|[A-Za-z]{3,}| )*")


@dataclass(frozen=True)
class Reading:
    """A cell's quantity, and the words that describe it. In ``12 (4.1%)``, the bracket is its ``share``."""

    quantity: Quantity
    description: str
    share: Quantity | None = None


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


def read_cell(table: Table, row: int, column: int) -> Reading:
    cells, levels = table.rows[row], table.columns[column]
    quantity = leading_quantity(re.sub(r"(?<=\d) \(.*\)$", "", cells[column]), prose=True)
    if not quantity or not (_TRAILER.fullmatch(quantity.rest[:80]) or quantity.rest in SUFFIXES):
        raise Unreadable(f"the cell {cells[column]!r} in {table.name} is not one number")
    description = " ".join([*levels, cells[0], table.caption])
    share = re.fullmatch(r"[\d, ]+ \(([\d.]+) ?(%?)\)", cells[column])
    if share and (share[2] or re.search(r"\b(?:[nN]|No\.?) \(%\)", description)):
        return Reading(quantity, description, leading_quantity(f"{share[1]}%"))
    unit_column = [
        cell for cell, name in zip(cells, table.columns, strict=True) if re.fullmatch("(?i)units?", " ".join(name))
    ]
    places = [*reversed(levels), *(f"({cell})" for cell in unit_column), cells[0]]
    # A caption's unit is for tables of one quantity, not for a count beside columns that have units of their own.
    if not any(_note_on(level) for others in table.columns[1:] for level in others):
        places.append(table.caption)
    named_by_unit = [(Fraction(1), unit) for level in levels if len(level) > 3 and (unit := read_unit(level))]
    scale, unit = next(filter(None, [*map(_note_on, places), *named_by_unit]), (Fraction(1), None))
    return Reading(replace(scaled(quantity, scale), unit=quantity.unit or unit), description)
