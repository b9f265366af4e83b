"""The rounding that a column of text has earned an allowance for.

Digits alone prove nothing: `1.5` may be exact, and the shortest form of a float is. So a column earns an allowance only
if its numbers show that a format rounded them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sciverify.data.field import Printed

SAMPLE = 60
_REAL = re.compile(r"[+-]?(\d*+)\.?(\d*+)(?:[eEdDqQ]([+-]?\d+)|([+-]\d{3}))?")
_ROUND_TRIP_DIGITS = 16
_LEAST_DECIMALS, _LEAST_LAST_DIGITS = 4, 3


class _Token(NamedTuple):
    digits: str
    decimals: int
    exponent: int | None

    @property
    def form(self) -> tuple[int, bool]:
        return self.decimals, self.exponent is not None

    @property
    def formatted(self) -> bool:
        """Whether the shortest form would be different: no padding zero, and no exponent near 0."""
        if self.exponent is not None and -5 < self.exponent < 5:
            return True
        return self.decimals > 1 and self.digits[-1:] in ("", "0")


def is_whole(tokens: Sequence[str]) -> bool:
    return all(token.lstrip("+-").isdecimal() for token in tokens)


def form_of(token: str) -> tuple[int, bool] | None:
    """A number's count of decimals, and whether it has an exponent."""
    return next((parsed.form for parsed in _parsed([token])), None)


def earned_precisions(columns: Sequence[Sequence[str]]) -> list[Printed | None]:
    """From a sample of each column. `keeps_to` must confirm the result for all its values."""
    parsed = [_parsed(tokens) for tokens in columns]
    uniform = [tokens[0].form if len({token.form for token in tokens}) == 1 else None for tokens in parsed]
    proven = {
        form for form, tokens in zip(uniform, parsed, strict=True) if form and any(one.formatted for one in tokens)
    }
    return [_precision(tokens, form, form in proven) for tokens, form in zip(parsed, uniform, strict=True)]


def _parsed(tokens: Sequence[str]) -> list[_Token]:
    return [
        _Token((match[1] + match[2]).lstrip("0"), len(match[2]), int(power[:9]) if power else None)
        for match in map(_REAL.fullmatch, tokens)
        if match and (match[1] or match[2])
        for power in [match[3] or match[4]]
    ]


def _precision(tokens: list[_Token], form: tuple[int, bool] | None, proven: bool) -> Printed | None:
    digits = max((len(token.digits) for token in tokens), default=0)
    fixed = form is not None and not form[1]
    if not proven:
        fullest = [token for token in tokens if fixed or len(token.digits) == digits]
        varied = len({token.digits[-1:] for token in fullest if token.decimals >= _LEAST_DECIMALS})
        if varied < _LEAST_LAST_DIGITS or 2 * len(fullest) < sum(bool(token.digits) for token in tokens):
            return None
    if form is not None and fixed:
        return Printed(_ROUND_TRIP_DIGITS, form[0]) if form[0] else None
    return Printed(digits) if 0 < digits < _ROUND_TRIP_DIGITS else None


@np.errstate(all="ignore")
def keeps_to(values: np.ndarray, printed: Printed) -> bool:
    """Whether no value has more digits than this."""
    if printed.decimals is not None:
        units = values * np.float64(10) ** printed.decimals
    else:
        decades = np.log10(np.abs(values).clip(1e-290, 1e308))
        units = values * _POWERS.take(printed.digits - 1 + 320 - np.floor(decades).astype(np.intp), mode="clip")
    return not (np.abs(units - np.rint(units)) > 1e-15 * np.abs(units).clip(min=1e5)).any()


_POWERS = np.array([float(f"1e{power}") for power in range(-320, 309)])
