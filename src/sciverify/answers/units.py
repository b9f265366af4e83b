"""Units as scientists write them. Pint gives each name its size; this module says which words are units at all.

Pint alone would read ``Nm`` as a yarn count, ``AU`` as absorbance and ``cat`` as a pressure.
"""

import re
import threading
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from sciverify.answers.extra import load
from sciverify.answers.limits import untimed

_PREFIXED = "m g s A K mol Hz N Pa J W C V F Ω S Wb T H L l eV Da M Bq Gy Sv bar cal Wh Ah pc rad Torr G lm lx kat Jy"
_SYMBOL = re.compile(
    rf"[zafpnμumcdhkMGTPE]?(?:{_PREFIXED.replace(' ', '|')})|(?:[kMGTP]|[KMGTP]i)(?:B|bit|bps)|"
    r"[kMG](?:t|yr|bp)|[fpnkMG]b|[kMGTPE]?FLOP[Ss]?|[μm]?Ci|"
    r"B|bit|bps|bp|min|h|hr|d|yr|t|ha|Å|atm|torr|mmHg|inHg|psi|ksi|erg|dyn|ft|in|yd|mi|lb|lbf|oz|gal|mph|kph|rpm|hp|"
    r"Btu|BTU|u|amu|au|ly|cd|sr|cc|c?P|kgf|kn|Eh|D|ppm|sec|deg|arcsec|arcmin|mas|dB|dBm|mag|c|rev"
)
_NAME = re.compile(
    r"(?:atto|femto|pico|nano|micro|milli|centi|deci|hecto|kilo|mega|giga|tera|peta|kibi|mebi|gibi)?"
    r"(?:meter|metre|gram|second|ampere|amp|kelvin|mole|hertz|newton|pascal|joule|watt|coulomb|volt|farad|ohm|siemens|"
    r"weber|tesla|henry|liter|litre|dalton|molar|becquerel|gray|sievert|bar|calorie|parsec|radian|steradian|byte|bit|"
    r"minute|hour|day|week|month|year|decade|century|tonne|hectare|acre|angstrom|atmosphere|torr|erg|dyne|foot|feet|inch|inche|yard|"
    r"mile|pound|ounce|gallon|knot|degree|revolution|horsepower|barn|debye|poise|lumen|lux|candela|curie|percent|"
    r"gauss|sverdrup|decibel|electronvolt|arcsecond|arcminute|slug|hartree|bohr)s?"
)
_RARELY_UNITS = frozenset("am as al ag Em El Es PV zs hbar".split())
_ALIASES = {"AU": "au", "Cal": "kcal", "hrs": "h", "mins": "min", "secs": "s", "lbs": "lb", "yrs": "yr", "Kg": "kg"}
_ALIASES |= {"%": "percent", "°": "degree", "°C": "degC", "°F": "degF", "°K": "K", "KB": "kB", "rev": "revolution"}
_ALIASES |= {"Eh": "hartree", "kn": "knot", "P": "poise", "amps": "A", "kt": "kilotonne"}
_ALIASES |= {"pp": "percent", "‰": "permille", "ppb": "ppb", "Msun": "Msun", "Ma": "Myr", "Ga": "Gyr", "ka": "kyr"}
_DEFINITIONS = (
    "Torr = torr",
    "ppb = 1e-9",
    "Msun = 1.98841e30 kg",
    "Jy = 1e-26 W / m**2 / Hz",
    "si_gauss = 1e-4 T",
    "base_pair = [base_pair]",
    "operation = [operation]",
    "operation_rate = operation / second",
    "ten_years = 10 year",
    *(f"level_{name} = [{name}]" for name in ("dB", "dBm", "mag")),
)
_RENAMED = (
    (r"(.?)G|([a-z]*)gauss", r"\1\2si_gauss"),
    (r"([kMG]?)bp", r"\1base_pair"),
    (r"([kMG])b", r"\1bit"),
    (r"(.?)FLOPS", r"\1operation_rate"),
    (r"(.?)FLOPs?", r"\1operation"),
    (r"decades?", "ten_years"),
    (r"(dBm?|mag)", r"level_\1"),
    (r"decibels?", "level_dB"),
    (r"(.*)electronvolts?", r"\1electron_volt"),
)
_PHRASES = (
    (r"(?i)(?:°|\bdeg(?:rees?)?) ?(?:(?-i:C)\b|celsius|centigrade)|\bcelsius", "°C"),
    (r"(?i)(?:°|\bdeg(?:rees?)?) ?(?:(?-i:F)\b|fahrenheit)|\bfahrenheit", "°F"),
    (r"(?i)\b(?:percentage[- ]points?|per ?cent\b|(?:wt|vol|mol|at)\.? ?%)", "%"),
    (r"μ (?=[A-Za-zΩ])", "μ"),
    (r"\b([kMGm]) Ω", r"\1Ω"),
    (r"\bmm Hg", "mmHg"),
    (r"\bE ?_\(? ?h ?\)?", "Eh"),
    (r"\b([a-zA-Z]{2,}|[NΩL]) ?- ?(?=(?:lbs?|ft|c?m|s|h|hours?|atm|K)\b)", r"\1 "),
    (r"\belectron[- ]volt", "electronvolt"),
    (r"\blight[- ]years?", "ly"),
    (r"M ?_\(?⊙\)?|M☉|solar mass(?:es)?", "Msun"),
    (r"\b(?:sq\.?|square) ([a-zA-Zμ]+)", r"\1^2"),
    (r"\b(?:cu\.?|cubic) ([a-zA-Zμ]+)", r"\1^3"),
    (r" squared\b", "^2"),
    (r" cubed\b", "^3"),
    (r"\bper\b", "/"),
)
_FACTOR = re.compile(r"\s*(?:(°[CFK]?|[%‰]|[A-Za-zμΩÅ]+|1(?= ?/))|(\())")
_POWER = re.compile(r" ?\^ ?(?:\( ?([-+]? ?\d(?:/\d)?) ?\)|([-+]?\d))(?!\d)|(-?[1-4])(?![\d.,])")
_JOINT = re.compile(r"\s*(/)|\s*[·*×]|\.(?=[A-Za-z])|(?=\s*[A-Za-zμΩÅ°(])")
_RUN_TOGETHER = re.compile(r"(k?[NJWV]|kg|Pa|Ω|mol|C)(c?m|s|K|mol|kg|L)")
# One dimension, but not one quantity.
_KINDS = ("hertz", "becquerel", "gray", "sievert")
_SECOND_READINGS = (
    (r"\bms(?= ?\^ ?\(?-)", "m s"),
    (r"\bSv\b", "sverdrup"),
    (r"\b[kMG]b\b", r"\g<0>p"),
    (r"\bkt\b", "kn"),
)
_OFFSETS = {"°C": Fraction("273.15"), "°F": Fraction("459.67") * 5 / 9}
# Pint takes half a second to load, so the commonest units do without it. A test holds them to Pint's sizes.
_SI_BASE = {"m": "meter", "g": "gram", "s": "second", "A": "ampere", "K": "kelvin", "mol": "mole"}
_SI_DERIVED = {
    "N": "kg m/s^2",
    "J": "N m",
    "W": "J/s",
    "Pa": "N/m^2",
    "C": "A s",
    "V": "W/A",
    "L": "dm^3",
    "M": "mol/L",
}
_SI_PREFIXES = {"p": -12, "n": -9, "μ": -6, "m": -3, "c": -2, "d": -1, "": 0, "k": 3, "M": 6, "G": 9}
_SI = re.compile(f"({'|'.join(_SI_PREFIXES)})({'|'.join(_SI_BASE | _SI_DERIVED)})")
_PLAIN_SIZES = {"1": ("1", ""), "%": ("0.01", ""), "°C": ("1", "K"), "min": ("60", "s"), "h": ("3600", "s")}
_pint_lock = threading.Lock()


@dataclass(frozen=True)
class Unit:
    """A size in base units. Angles count as a dimension, which keeps Hz apart from rad/s."""

    size: Fraction = Fraction(1)
    dimension: frozenset[tuple[str, Fraction]] = frozenset()
    offset: Fraction = Fraction(0)
    kind: str = ""
    text: str = field(default="", compare=False)

    def times(self, other: "Unit", power: Fraction | int = 1) -> "Unit":
        powers = dict(self.dimension)
        for base, exponent in other.dimension:
            powers[base] = powers.get(base, Fraction(0)) + exponent * power
        dimension = frozenset(entry for entry in powers.items() if entry[1])
        return Unit(self.size * Fraction(other.size**power), dimension, kind=self.kind or other.kind)

    def without(self, base: str) -> "Unit":
        return replace(self, dimension=frozenset(entry for entry in self.dimension if entry[0] != base), text="")

    @property
    def is_percent(self) -> bool:
        return not self.dimension and self.size == Fraction(1, 100)


@cache
def _registry() -> Any:
    pint = load("pint")
    with untimed():
        registry = pint.UnitRegistry()
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry


def _multiple(factor: str, definition: str) -> Unit:
    if definition in _SI_BASE:
        return Unit(Fraction(factor), frozenset({(_SI_BASE[definition], Fraction(1))}))
    return Unit(Fraction(factor)).times(read_unit(definition) or Unit())


@lru_cache(maxsize=4096)
def _named(word: str) -> Unit | None:
    if word in _PLAIN_SIZES:
        return _multiple(*_PLAIN_SIZES[word])
    if si := _SI.fullmatch(word):
        return _multiple(f"1e{_SI_PREFIXES[si[1]]}", _SI_DERIVED.get(si[2], si[2]))
    if len(word) > 3 and _NAME.fullmatch(word.lower()):
        word = word.lower()
    elif word in _RARELY_UNITS or not (word in _ALIASES or _SYMBOL.fullmatch(word) or _NAME.fullmatch(word)):
        pair = _RUN_TOGETHER.fullmatch(word)
        return read_unit(" ".join(pair.groups())) if pair else None
    return _from_pint(word)


def _from_pint(word: str) -> Unit | None:
    name = _ALIASES.get(word, word)
    name = next((found.expand(new) for old, new in _RENAMED if (found := re.fullmatch(old, name))), name)
    with _pint_lock:
        try:
            name = _registry().get_name(name)
        except load("pint").PintError:
            return None
        size, base = _registry().get_root_units(name, check_nonmult=False)
        powers = load("pint.util").to_units_container(base).items()
    dimension = frozenset((unit, Fraction(power)) for unit, power in powers if unit != "count")
    kind = next((kind for kind in _KINDS if name.endswith(kind)), "")
    exact = Fraction(5, 9) if word == "°F" else Fraction(f"{size:.15g}")
    return Unit(exact, dimension, kind=kind)


def _factor(text: str, start: int, prose: bool) -> tuple[Unit, int] | None:
    found = _FACTOR.match(text, start)
    if not found:
        return None
    word, end = found[1], found.end()
    if found[2]:
        group = _product(text, end, prose)
        if not group or not text[group[1] :].lstrip().startswith(")"):
            return None
        unit, end = group[0], text.index(")", group[1]) + 1
    elif named := None if prose and word == "in" else _named(word):
        unit = named
    elif prose and len(word) > 2 and word.islower() and re.match(r" ?/", text[end:]):
        unit = Unit()  # a thing counted, as in "tokens/s"
    else:
        return None
    if not (power := _POWER.match(text, end)):
        return unit, end
    exponent = Fraction((power[1] or power[2] or power[3]).replace(" ", "").replace("/0", "/1"))
    if word and not _SYMBOL.fullmatch(word) and (pair := _RUN_TOGETHER.fullmatch(word)):
        return (_named(pair[1]) or Unit()).times(_named(pair[2]) or Unit(), exponent), power.end()
    return (Unit().times(unit, exponent), power.end()) if not found[2] or abs(exponent) < 4 else None


def _product(text: str, start: int, prose: bool) -> tuple[Unit, int] | None:
    if text.count("(", 0, start) - text.count(")", 0, start) > 3 or not (first := _factor(text, start, prose)):
        return None
    (unit, end), sign = first, 1
    while (joint := _JOINT.match(text, end)) and (following := _factor(text, joint.end(), prose)):
        if prose and not joint[1] and re.match(r"\s*\(", text[joint.end() :]):
            break
        # All that follows a slash divides: "J/mol K" is J/(mol K).
        sign = -1 if joint[1] else sign
        unit, end = unit.times(following[0], sign), following[1]
    return unit, end


@lru_cache(maxsize=4096)
def leading_unit(text: str, prose: bool = False) -> tuple[Unit | None, str]:
    """The longest unit that linear ``text`` starts with, and what follows it."""
    original = text = text.strip()
    for phrase, symbol in _PHRASES if text else ():
        text = re.sub(phrase, symbol, text)
    text = re.sub(r"^/", "1/", text)
    found = _product(text[:120], 0, prose)
    if not found:
        return None, original
    written = text[: found[1]].strip()
    return replace(found[0], offset=_OFFSETS.get(written, Fraction(0)), text=written), text[found[1] :].strip()


def read_unit(text: str, prose: bool = False) -> Unit | None:
    """The unit that is the whole of linear ``text``."""
    unit, rest = leading_unit(text, prose)
    return None if rest else unit


def _readings(unit: Unit) -> list[Unit]:
    respelled = (re.sub(old, new, unit.text) for old, new in _SECOND_READINGS)
    return [unit, *filter(None, (read_unit(text) for text in respelled if text != unit.text))]


def conversion(source: Unit, target: Unit, *, difference: bool = False) -> tuple[Fraction, Fraction] | None:
    """``(scale, shift)`` that turn a value in ``source`` into one in ``target``, if they measure the same thing."""
    for old in _readings(source):
        for new in _readings(target):
            if old.dimension == new.dimension and (old.kind == new.kind or not old.kind or not new.kind):
                return old.size / new.size, Fraction(0) if difference else (old.offset - new.offset) / new.size
    return None
