"""What the rules assume of Pint, mpmath, SymPy and RDKit."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import product

import mpmath
import pytest

from sciverify.answers import check, units

SYMBOLS = {"z": -21, "a": -18, "f": -15, "u": -6, "h": 2, "T": 12, "P": 15, "E": 18, **units._SI_PREFIXES}
WORDS = {"": 0, "nano": -9, "milli": -3, "kilo": 3, "mega": 6}
NAMED = (
    "metre m, gram g, amp A, ampere A, kelvin K, mole mol, newton N, pascal Pa, joule J, watt W, coulomb C, volt V, "
    "farad F, ohm Ω, weber Wb, tesla T, litre L, dalton Da, gray Gy, bar bar, calorie cal, parsec pc, electronvolt eV"
)


def is_multiple(word, power, symbol):
    unit, base = units.read_unit(word), units.read_unit(symbol)
    return unit.dimension == base.dimension and abs(unit.size / base.size / Fraction(10) ** power - 1) < 1e-12


def test_a_prefix_only_scales_its_unit():
    for (prefix, power), symbol in product(SYMBOLS.items(), units._PREFIXED.split()):
        assert prefix + symbol in units._RARELY_UNITS or is_multiple(prefix + symbol, power, symbol), prefix + symbol
    for (prefix, power), entry, plural in product(WORDS.items(), NAMED.split(", "), ("", "s")):
        name, symbol = entry.split()
        assert is_multiple(prefix + name + plural, power, symbol), prefix + name + plural


def test_the_units_that_do_without_pint_have_its_sizes():
    words = map("".join, product(units._SI_PREFIXES, units._SI_BASE | units._SI_DERIVED))
    for word in [*words, *units._PLAIN_SIZES.keys() - {"1"}]:
        assert units._named(word) == units._from_pint(word), word


def test_a_common_answer_loads_no_heavy_package():
    script = r"""
import sys
from sciverify.answers import check
assert check(r"\boxed{1.5\,\mathrm{kJ/mol}}", "1500 J/mol")
assert not {"pint", "sympy", "rdkit", "numpy", "ssl"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("digits", [3, 200])
def test_threads_neither_use_nor_change_the_global_precision(digits):
    pairs = [
        (r"\sqrt{2} + \sqrt{3}", r"\sqrt{5 + 2\sqrt{6}}", True),
        (r"\pi + 10^{-20}", r"\pi", False),
        (r"h = \frac{v^2}{2g}", r"v = \sqrt{2gh}", True),
        (r"h = \frac{v^2}{2.0000001g}", r"v = \sqrt{2gh}", False),
        ("OC(C)=O", "CC(=O)O", True),
        ("1 kcal", "4184 J", True),
    ] * 4
    with mpmath.workdps(digits), ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda pair: bool(check(*pair[:2], timeout=60)) == pair[2], pairs))
        assert mpmath.mp.dps == digits
