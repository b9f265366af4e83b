"""Numbers as C, Fortran and Python print them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

import fastnumbers
import numpy as np

from sciverify.data.field import Printed

DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)
# Fortran writes D for E, and drops the letter from a three-digit exponent.
_FORTRAN_REAL = re.compile(r"([+-]?(?:\d++\.?\d*+|\.\d++))(?:[dDqQ]([+-]?\d+)|([+-]\d{3}))")
_PLAIN_REAL = re.compile(r"[+-]?(\d*+)\.?(\d*+)([eEdDqQ][+-]?\d+|[+-]\d{3})?")


def no_number(token: str) -> NoReturn:
    raise ValueError(f"{token[:40]!r} is not a number")


def fortran_real(token: str) -> float:
    match = _FORTRAN_REAL.fullmatch(token) if token.isascii() else None
    return float(f"{match[1]}e{match[2] or match[3]}") if match else no_number(token)


def parse_numbers(tokens: Sequence[str], other_number: Callable[[str], float] = fortran_real) -> np.ndarray:
    """Correctly rounded float64 values of numbers as C, Fortran and Python print them. Raises ValueError."""
    if not "".join(tokens).isascii():
        no_number(next(token for token in tokens if not token.isascii()))
    return fastnumbers.try_array(tokens, dtype=np.float64, on_fail=other_number)


def printed_precision(tokens: Iterable[str]) -> Printed | None:
    """How finely these numbers, all written with one format, are printed. None if they are all whole numbers."""
    digits, decimals, fixed = 0, set(), True
    for token in tokens:
        match = _PLAIN_REAL.fullmatch(token)
        if match is not None and ("." in token or match[3]):
            digits = max(digits, len((match[1] + match[2]).lstrip("0")) or len(match[2]) + 1)
            decimals.add(len(match[2]))
            fixed = fixed and not match[3]
    if not decimals:
        return None
    return Printed(digits, decimals.pop() if fixed and len(decimals) == 1 else None)
