"""Equality of expressions and of equations, tested at seeded sample points."""

import random
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from sciverify.answers.evaluation import Point, Undefined, evaluate, same_value
from sciverify.answers.expressions import Tree, nodes_of, symbols_of
from sciverify.answers.verdicts import Result, different, equivalent, undecided

_ATTEMPTS = 96
_STEPWISE = {"abs", "floor", "ceil", "min", "max", "gcd", "lcm"}
_COUNTING = {"factorial", "binom", "gcd", "lcm"}


def sample_points(*trees: Tree, signed: bool = False) -> Iterator[Point]:
    """Points over several scales, seeded by the trees, so that no answer can be fitted to them in advance.

    Symbols are positive, as lengths and masses are. With ``signed``, those that look like coordinates take both signs.
    """
    nodes = [node for tree in trees for node in nodes_of(tree)]
    operations, names = {node[0] for node in nodes}, sorted(symbols_of(*trees))
    alternating = [node[2] for node in nodes if node[0] == "power" and node[1][0] == "number" and node[1][1] < 0]
    whole = symbols_of(*alternating, *(node for node in nodes if node[0] in _COUNTING))
    whole |= set("nmkN") if operations & {"floor", "ceil"} else set()
    either_sign = set(names) if len(names) == 1 or operations & _STEPWISE else set("xyz")
    generator = random.Random(str([hash(node[1]) if node[0] == "number" else node[0] for node in nodes]))
    scales: list[Fraction | int] = [1, 4, 1, 12, 4, 60]
    if operations & _STEPWISE:
        # max(x, 100) has a corner that only points near 100 can find.
        scales += sorted({2 * abs(node[1]) for node in nodes if node[0] == "number" and node[1]})[-6:]
    for attempt in range(_ATTEMPTS):
        point = {}
        for name in names:
            scale = scales[attempt % len(scales)]
            if name in whole:
                point[name] = Fraction(generator.randint(1, 8 + int(scale)))
            else:
                sign = generator.choice((-1, 1)) if signed and name in either_sign else 1
                point[name] = sign * scale * Fraction(generator.randint(100, 9972), 9973)
        yield point


def _agreements(answer: Tree, gold: Tree, *, signed: bool, real: bool) -> Iterator[bool]:
    has_modulus = any(node[0] == "abs" for node in nodes_of(gold))
    for point in sample_points(answer, gold, signed=signed):
        try:
            expected = evaluate(gold, point, real)
            # ln(x) is not ln|x|, but for negative x it is no fault of 2 ln(x) that ln(x^2) has a value.
            yield same_value(evaluate(answer, point, real and signed and not has_modulus), expected)
        except Undefined:
            continue


def compare_expressions(answer: Tree, gold: Tree) -> Result:
    if answer == gold:
        return equivalent("the expressions agree")
    operations = {node[0] for node in nodes_of(answer) + nodes_of(gold)}
    needed = 48 if operations & _STEPWISE else 8
    for real in (True, False):
        agreed = 0
        for agrees in islice(_agreements(answer, gold, signed=False, real=real), needed):
            if not agrees:
                if symbols_of(answer) - symbols_of(gold) and symbols_of(gold) - symbols_of(answer):
                    return undecided("the expressions use different symbols")
                if {"log", "ln"} <= operations:
                    return undecided("the expressions differ if log has base 10")
                return different("the expressions differ")
            agreed += 1
        if agreed >= 4:
            if real and not all(islice(_agreements(answer, gold, signed=True, real=True), max(needed, 16))):
                return undecided("the expressions agree only for positive values")
            return equivalent("the expressions agree at every sample point")
    return undecided("the expressions cannot be evaluated at enough points")
