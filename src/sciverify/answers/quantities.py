"""The one reader of printed numbers with units, for answers, claims and table cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from sciverify.answers.limits import MAX_ANSWER_CHARS, MAX_EXPONENT
from sciverify.answers.notation import plain, unmarked
from sciverify.answers.units import Unit, conversion, leading_unit
from sciverify.answers.verdicts import Unreadable

SCALE_WORDS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_DIGITS = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|[1-9]\d{0,2}(?: \d{3})+(?!\d)|\d+)(?:\.\d+(?: \d{3}\b)*)?|\.\d+)"
_TEN = r"10 ?\^ ?(?:\( ?[-+]? ?\d+ ?\)|[-+]?\d+)"
_SCALE = rf"[eE][-+]?\d+| ?[×x·*] ?{_TEN}| (?:{'|'.join(SCALE_WORDS)})s?\b"
_NUMBER = re.compile(
    rf"(?P<open>\( ?)?(?P<sign>[-+] ?)?[€£¥]?(?:(?P<ten>{_TEN})|(?P<digits>{_DIGITS})(?:\((?P<last>\d{{1,2}})\))?"
    rf"(?:(?P<own>{_SCALE})?(?: ?%)? ?± ?(?P<error>{_DIGITS}))?)(?(open) ?\))(?P<scale>{_SCALE})?"
)


@dataclass(frozen=True)
class Number:
    """An exact value, and the size of its last printed place."""

    value: Fraction
    place: Fraction

    @property
    def interval(self) -> tuple[Fraction, Fraction]:
        return self.value - self.place / 2, self.value + self.place / 2

    @property
    def significant_digits(self) -> int:
        return len(str(abs(int(self.value / self.place)))) if self.place else 0


@dataclass(frozen=True)
class Quantity:
    """A printed number with its ± part and unit, if it has them, and the text that follows.

    >>> speed = read_quantity("(1.50 ± 0.02) × 10³ m/s")
    >>> float(speed.number.value), float(speed.number.place), float(speed.uncertainty.value), speed.unit.text
    (1500.0, 10.0, 20.0, 'm/s')
    """

    number: Number
    uncertainty: Number | None = None
    unit: Unit | None = None
    rest: str = ""


def _power_of_ten(scale: str | None) -> Fraction:
    if not scale:
        return Fraction(1)
    written = re.search(r"([-+]?\d+)\)?$", scale.replace(" ", ""))
    exponent = int(written[1]) if written else SCALE_WORDS[scale.strip().removesuffix("s")]
    if abs(exponent) > MAX_EXPONENT:
        raise Unreadable(f"an exponent is larger than {MAX_EXPONENT}")
    return Fraction(10) ** exponent


def _number(digits: str, scale: Fraction) -> Number:
    digits = re.sub("[, ]", "", digits)
    return Number(Fraction(digits) * scale, abs(scale) / 10 ** len(digits.partition(".")[2]))


def _quantity(found: re.Match[str], following: str, prose: bool) -> Quantity:
    sign = -1 if "-" in (found["sign"] or "") else 1
    scale = _power_of_ten(found["scale"])
    if found["ten"]:
        number = Number(sign * scale * _power_of_ten(found["ten"]), Fraction(0))
    else:
        number = _number(found["digits"], sign * (_power_of_ten(found["own"]) if found["own"] else scale))
    uncertainty = _number(found["error"], scale) if found["error"] else None
    if found["last"]:
        uncertainty = Number(int(found["last"]) * number.place, number.place)
    unit, rest = leading_unit(re.sub(r"^-(?!\.?\d)", "", following) if prose else following, prose)
    if unit and not uncertainty and (error := re.match(rf"± ?({_DIGITS})", rest)):
        # The unit may come twice, as in "5.0 m ± 0.2 m".
        error_unit, after = leading_unit(rest[error.end() :], prose)
        if factors := conversion(error_unit or unit, unit, difference=True):
            return Quantity(number, _number(error[1], factors[0]), unit, after)
    return Quantity(number, uncertainty, unit, rest)


def leading_quantity(text: str, prose: bool = False) -> Quantity | None:
    """The quantity that linear ``text`` starts with."""
    text = unmarked(text, " ")
    found = _NUMBER.match(text)
    if not found or (found["last"] and "." not in found["digits"]):
        return None
    return _quantity(found, text[found.end() :], prose)


def with_smaller_units(quantity: Quantity) -> Quantity:
    """Read "2 h 30 min" as 150 min."""
    while quantity.unit and quantity.number.value > 0 and quantity.rest[:1].isdigit():
        part = leading_quantity(quantity.rest)
        factors = conversion(quantity.unit, part.unit) if part and part.unit else None
        if not part or not factors or factors[1] or part.number.value >= factors[0]:
            break
        quantity = replace(
            part, number=replace(part.number, value=quantity.number.value * factors[0] + part.number.value)
        )
    return quantity


def find_quantities(text: str) -> Iterator[tuple[str, Quantity]]:
    """Each quantity in linear prose, with the text before it. Digits in names and powers are not quantities."""
    text, end = unmarked(text, " "), 0
    for start in re.finditer(r"(?<![\w.^])(?<![\^_]\()(?<![\^_]\(-)(?<!\^-)(?<![a-zA-Z]-)(?=[-+(]?[€£¥]?\.?\d)", text):
        if start.start() >= end and (found := _NUMBER.match(text, start.start())):
            end = found.end()
            quantity = _quantity(found, text[end : end + 200], prose=True)
            yield text[: found.start()], quantity
            if quantity.uncertainty and not (found["error"] or found["last"]):
                end = text.index("±", end) + 3


def read_quantity(text: str) -> Quantity | None:
    r"""Read a number with an optional ± part and unit from LaTeX, Unicode or ASCII. Anything else gives ``None``.

    >>> read_quantity(r"1{,}250\,\mathrm{kJ}") == read_quantity("1250 kJ")
    True
    >>> read_quantity("about five") is None
    True
    """
    try:
        quantity = leading_quantity(plain(text)) if len(text) <= MAX_ANSWER_CHARS else None
    except Unreadable:
        return None
    return quantity if quantity and not quantity.rest else None
