"""The value of an expression at a point: exact while it is rational, otherwise to 60 digits.

Every step has a bounded cost, which a computer algebra system cannot promise for ``9^9^9^9``.
"""

import math
import random
import threading
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from sciverify.answers.expressions import Tree
from sciverify.answers.extra import load
from sciverify.answers.limits import MAX_BITS, check_time
from sciverify.answers.verdicts import Unreadable

Value = Any  # a Fraction, or a real or complex number of mpmath
Point = Mapping[str, Value]

_NOISE = 1e-45
_SMALLEST_TERM = 1e-35
_MAX_FACTORIAL = 3_000
_local = threading.local()


class Undefined(Unreadable):
    """The expression has no value here, or none within the limits."""


def _mp() -> Any:
    # mpmath changes a context's precision while it works, so threads cannot share one.
    if not hasattr(_local, "context"):
        _local.context = load("mpmath").MPContext()
        _local.context.dps = 60
    return _local.context


def inexact(value: Value) -> Value:
    return _mp().mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def is_real(value: Value) -> bool:
    return not value.imag


def to_fraction(value: Value) -> Fraction:
    if not is_real(value) or (not isinstance(value, Fraction) and not _mp().isfinite(value)):
        raise Undefined("the value is not a finite real number")
    return value if isinstance(value, Fraction) else Fraction(*load("mpmath.libmp").to_rational(value.real._mpf_))


def same_value(first: Value, second: Value) -> bool:
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return first == second
    first, second = inexact(first), inexact(second)
    return first == second or abs(first - second) < _NOISE * min(abs(first), abs(second))


def _alike(values: list[Value]) -> list[Value]:
    return values if all(isinstance(value, Fraction) for value in values) else [inexact(value) for value in values]


def _bounded(value: Value) -> Value:
    if isinstance(value, Fraction):
        bits = max(value.numerator.bit_length(), value.denominator.bit_length())
    else:
        bits = abs(_mp().mag(value)) if value and not _mp().isinf(value) else 0
        value = value.real if abs(value.imag) < _NOISE * abs(value.real) else value
    if not bits <= MAX_BITS:
        raise Undefined("a number is too large to evaluate")
    return value


def _sum(terms: list[Value]) -> Value:
    total, *others = terms = _alike(terms)
    for term in others:
        total = _bounded(total + term)
    if isinstance(total, Fraction):
        return total
    sizes = [abs(term) for term in terms if term]
    if sizes and min(sizes) < _SMALLEST_TERM * max(sizes):
        raise Undefined("a term is too small to be seen beside the others")
    return Fraction(0) if abs(total) <= _NOISE * max(sizes, default=0) else total


def _product(factors: list[Value]) -> Value:
    total, *others = _alike(factors)
    for factor in others:
        total = _bounded(total * factor)
    return total


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        if abs(exponent) * (max(abs(base.numerator), base.denominator).bit_length() - 1) > MAX_BITS:
            raise Undefined("a power is too large to evaluate")
        return base**exponent.numerator
    if abs(exponent) > MAX_BITS:
        raise Undefined("a power is too large to evaluate")
    if isinstance(exponent, Fraction) and exponent.denominator % 2 and is_real(base) and base.real < 0:
        return (-1) ** (exponent.numerator % 2) * _power(-base, exponent)
    return _mp().power(inexact(base), inexact(exponent))


def _integer(value: Value) -> int:
    if not isinstance(value, Fraction) or value.denominator != 1:
        raise Undefined("a whole number is needed")
    return value.numerator


def _rounded(name: str, value: Value) -> Fraction:
    exact = to_fraction(value)
    if not isinstance(value, Fraction) and abs(value) > 1 / _SMALLEST_TERM:
        raise Undefined("a number is too large to round")
    nearest = Fraction(round(exact))
    return nearest if same_value(value, nearest) else Fraction(getattr(math, name)(exact))


def _apply(name: str, values: list[Value]) -> Value:
    call: list[Any] = [name, *values]
    match call:
        case "sum", *_:
            return _sum(values)
        case "product", *_:
            return _product(values)
        case "power", base, exponent:
            return _power(base, exponent)
        case "sqrt" | "cbrt", value:
            return _power(value, Fraction(1, 2 if name == "sqrt" else 3))
        case "root", value, index:
            return _power(value, 1 / index)
        case "abs", value:
            return abs(value)
        case "floor" | "ceil", value:
            return _rounded(name, value)
        case "min" | "max", _, _, *_:
            return (min if name == "min" else max)(values, key=to_fraction)
        case "gcd" | "lcm", first, second:
            return Fraction(getattr(math, name)(_integer(first), _integer(second)))
        case "factorial", count if _integer(count) <= _MAX_FACTORIAL:
            return Fraction(math.factorial(_integer(count)))
        case "binom", total, chosen if _integer(total) <= _MAX_FACTORIAL:
            return Fraction(math.comb(_integer(total), _integer(chosen)))
        case "ln", value:
            return _mp().ln(inexact(value))
        case "log" | "lg", value, *base if len(base) < 2:
            return _mp().log(inexact(value), inexact(base[0]) if base else 10)
        case _, value if name not in ("factorial", "binom", "root", "min", "max", "gcd", "lcm") and abs(value) < 10**4:
            result = getattr(_mp(), name)(inexact(value))
            periodic = name in ("sin", "cos", "tan", "cot", "sec", "csc")
            if periodic and abs(result) > 1 / _NOISE:
                raise Undefined(f"{name} has a pole here")
            return Fraction(0) if periodic and abs(result) < _NOISE * abs(inexact(value)) else result
    raise Undefined(f"{name} cannot be evaluated for these arguments")


def _unknown_function(name: str, arguments: list[Value]) -> Value:
    """A fixed function with no symmetry, so that f(a) equals only f(a)."""
    draw = random.Random(name).random
    return sum(_mp().atan(inexact(argument) * draw() + draw()) for argument in arguments) + 4


def evaluate(tree: Tree, point: Point, real: bool = False) -> Value:
    """The value of ``tree``. With ``real``, a step that leaves the real numbers makes it undefined."""
    kind, *operands = tree
    if kind == "number":
        return operands[0]
    if kind == "symbol":
        return point[operands[0]]
    if kind == "constant":
        return +getattr(_mp(), {"π": "pi", "e": "e", "i": "j", "∞": "inf"}[operands[0]])
    check_time()
    values = [evaluate(operand, point, real) for operand in operands if isinstance(operand, tuple)]
    try:
        value = _bounded(_unknown_function(operands[0], values) if kind == "call" else _apply(kind, values))
    except (ArithmeticError, ValueError) as error:
        raise Undefined("the expression has no value") from error
    if not isinstance(value, Fraction) and _mp().isinf(value) and tree[-1] != ("constant", "∞"):
        raise Undefined("the expression has no finite value")
    if real and not is_real(value):
        raise Undefined("the value is not real")
    return value
