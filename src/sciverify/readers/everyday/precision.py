"""The rounding that a column of text has earned an allowance for.

Digits alone prove nothing: `1.5` may be exact, and the shortest form of a float is. So a column earns an allowance only
if its numbers show that a format rounded them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sciverify.data.decades import POWERS, ZEROTH, decade_of
from sciverify.data.field import Printed
from sciverify.data.layout import distinct

SAMPLE = 60
_REALS = re.compile(r"^[+-]?(?=\.?\d)(\d*+)\.?(\d*+)(?:[eEdDqQ]([+-]?\d+)|([+-]\d{3}))?$", re.MULTILINE).findall
_ROUND_TRIP_DIGITS = 16
_LEAST_DECIMALS, _LEAST_LAST_DIGITS = 4, 3


Form = tuple[int, bool]
"""A number's count of decimals, and whether it has an exponent."""


class _Sample(NamedTuple):
    """For each finite number of a column: its significant digits, its count of decimals, and its exponent as text."""

    digits: list[str]
    decimals: list[int]
    exponents: list[str]

    @classmethod
    def of(cls, tokens: Sequence[str]) -> _Sample:
        parts = _REALS("\n".join(tokens))
        return cls(
            [(whole + fraction).lstrip("0") for whole, fraction, _, _ in parts],
            [len(fraction) for _, fraction, _, _ in parts],
            [lettered or bare for _, _, lettered, bare in parts],
        )

    @property
    def most_digits(self) -> int:
        return max(map(len, self.digits), default=0)

    @property
    def form(self) -> Form | None:
        """The form that all have, if there is one."""
        forms = set(zip(self.decimals, map(bool, self.exponents), strict=True))
        return forms.pop() if len(forms) == 1 else None

    @property
    def formatted(self) -> bool:
        """Whether some number's shortest form would be different: it has no padding zero, and no exponent near 0."""
        return any(
            (exponent and -5 < int(exponent[:9]) < 5) or (decimals > 1 and digits[-1:] in ("", "0"))
            for digits, decimals, exponent in zip(*self, strict=True)
        )


def is_whole(tokens: Iterable[str]) -> bool:
    """Whether there are some, and all are integers."""
    token = ""
    for token in tokens:
        if not token.lstrip("+-").isdecimal():
            return False
    return bool(token)


def form_of(token: str) -> Form | None:
    return _Sample.of([token]).form


class Earned(NamedTuple):
    """What a sample shows. If its numbers are `short`, and not padded, later values can say as much as their text."""

    printed: Printed | None
    short: bool


def earned_precisions(columns: Sequence[Sequence[str]]) -> list[Earned]:
    """From a sample of each column. `keeps_to` must confirm the result for all its values."""
    samples = [(sample, sample.form, sample.formatted) for sample in map(_Sample.of, columns)]
    proven = {form for _, form, formatted in samples if form and formatted}
    return [
        Earned(_precision(sample, form, form in proven), not formatted and sample.most_digits < _ROUND_TRIP_DIGITS)
        for sample, form, formatted in samples
    ]


def precision_of_values(pieces: Iterable[np.ndarray]) -> Printed | None:
    """From distinct values all over a column. Its first rows may all be `1`, as where a wave has not yet arrived."""
    values = _some(np.concatenate([np.empty(0), *map(_some, pieces)]))
    return _precision(_Sample.of([repr(value) for value in values.tolist()]), None, proven=False)


def _some(values: np.ndarray) -> np.ndarray:
    values = distinct(values[np.isfinite(values)])
    return values[:: max(len(values) // SAMPLE, 1)]


def _precision(sample: _Sample, form: Form | None, proven: bool) -> Printed | None:
    digits = sample.most_digits
    fixed = form is not None and not form[1]
    if not proven:
        numbers = zip(sample.digits, sample.decimals, strict=True)
        fullest = [(own, decimals) for own, decimals in numbers if fixed or len(own) == digits]
        varied = len({own[-1:] for own, decimals in fullest if decimals >= _LEAST_DECIMALS})
        if varied < _LEAST_LAST_DIGITS or 2 * len(fullest) < sum(map(bool, sample.digits)):
            return None
    if form is not None and fixed:
        return Printed(_ROUND_TRIP_DIGITS, form[0]) if form[0] else None
    return Printed(digits) if 0 < digits < _ROUND_TRIP_DIGITS else None


@np.errstate(all="ignore")
def keeps_to(values: np.ndarray, printed: Printed) -> bool:
    """Whether no value has more digits than this."""
    size = np.abs(values)
    if printed.decimals is not None:
        size *= np.float64(10) ** printed.decimals
    else:
        # Values too small to be scaled up to whole numbers count as part of the lowest decade that can.
        size *= POWERS[:-1].take(printed.digits - 1 + 2 * ZEROTH - decade_of(size).clip(ZEROTH - 290), mode="clip")
    excess = np.abs(size - np.rint(size))
    return not (excess > 1e-15 * np.maximum(size, 1e5, out=size)).any()
