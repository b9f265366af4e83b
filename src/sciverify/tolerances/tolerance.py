"""How far a candidate's value may lie from the reference's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from sciverify.data.errors import TaskError

TERMS = ("rtol", "atol", "stol", "ulps", "rounding")
CHOICES = {"scale": ("series", "frame", "auto"), "norm": ("pointwise", "l1", "l2", "linf")}


def _is_finite_size(value: Real) -> bool:
    try:
        return 0 <= float(value) < math.inf
    except OverflowError:  # TOML's integers have no limit
        return False


@dataclass(frozen=True, slots=True)
class Tolerance:
    """The bound `|c - r| <= atol + rtol*|r| + stol*scale + ulps*ulp(r) + rounding*unit(r)`.

    Attributes:
        stol: A share of the field's scale, which is the largest |r| over what `scale` names.
        ulps: Units in the last place of the reference's own floating-point type.
        rounding: Units of the rounding that storage added: one float32 ulp, or the last digit of text that prints
            six or more. Nothing for binary float64.
        scale: `series` is this field in all frames, and `frame` in its own frame. `auto` is this field and its group
            in all frames, 0 if all those values have one strict sign, and at least the reader's hint.
        norm: With `l1` (mean), `l2` (root mean square) or `linf` (maximum), the bound holds between the norm of
            `c - r` and the norm of `r`, and not in every cell.

    Example:
        >>> Tolerance(rtol=1e-8, atol=1e-12).stol
        0.0
    """

    rtol: float = 0.0
    atol: float = 0.0
    stol: float = 0.0
    ulps: float = 0.0
    rounding: float = 0.0
    scale: str = "series"
    norm: str = "pointwise"

    def __post_init__(self) -> None:
        for name in TERMS:
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite_size(value):
                raise TaskError(f"{name}={value!r} is not a tolerance; use a finite number of at least 0, like 1e-8")
            object.__setattr__(self, name, float(value))
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise TaskError(f"{name}={getattr(self, name)!r} is unknown; use one of {', '.join(choices)}")
        if self.norm != "pointwise" and (self.ulps or self.rounding):
            raise TaskError(f"ulps and rounding bound single cells, so they cannot go with norm={self.norm!r}")


DEFAULT = Tolerance(rtol=1e-11, stol=1e-9, rounding=1, scale="auto")
EXACT = Tolerance()
