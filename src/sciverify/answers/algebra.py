"""Equality of expressions and of equations, tested at seeded sample points."""

import random
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from sciverify.answers.evaluation import Point, Undefined, Value, evaluate, inexact, same_value, to_fraction
from sciverify.answers.expressions import Tree, nodes_of, symbols_of
from sciverify.answers.verdicts import Result, decide, different, equivalent, undecided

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


def residual(left: Tree, right: Tree) -> Tree:
    return ("sum", left, ("product", ("number", Fraction(-1)), right))


def _paired_values(answer: Tree, gold: Tree) -> Iterator[tuple[Value, Value]]:
    for point in islice(sample_points(answer, gold, signed=True), 24):
        try:
            yield inexact(evaluate(answer, point)), inexact(evaluate(gold, point))
        except Undefined:
            continue


def constant_ratio(answer: Tree, gold: Tree) -> Fraction | None:
    """The number other than zero by which one residual is a multiple of the other."""
    pairs = list(_paired_values(answer, gold))
    ratios = [first / second for first, second in pairs if first and second]
    constant = len(ratios) >= 4 and all(bool(first) == bool(second) for first, second in pairs)
    return to_fraction(ratios[0]) if constant and all(same_value(ratio, ratios[0]) for ratio in ratios) else None


def _only_root(tree: Tree, name: str, point: Point) -> Value:
    """The root in ``name`` of a residual of the form (a x + b) / (c x + d), which has just one."""
    places = [inexact(point[name] * factor) for factor in (1, 2, -3, 5)]
    values = [inexact(evaluate(tree, {**point, name: place})) for place in places]
    roots = []
    for start in (0, 1):
        (x0, x1, x2), (y0, y1, y2) = places[start : start + 3], values[start : start + 3]
        # Such a function keeps cross-ratios, which fixes the x that it sends to 0.
        ratio = y0 * (y1 - y2) * (x1 - x0) / (y2 * (y1 - y0) * (x1 - x2))
        roots.append((x0 - ratio * x2) / (1 - ratio))
    if not same_value(*roots) or evaluate(tree, {**point, name: roots[0]}):
        raise Undefined(f"the equation is not linear in {name}")
    return roots[0]


def compare_equations(answer: Tree, gold: Tree) -> Result:
    """Compare two equations, each given as its residual."""
    if constant_ratio(answer, gold):
        return equivalent("one equation is a multiple of the other")
    names = symbols_of(gold)
    if names != symbols_of(answer):
        return undecided("the equations use different symbols")
    points = list(islice(sample_points(answer, gold), 5))
    for name in sorted(names):
        try:
            same = [same_value(_only_root(answer, name, point), _only_root(gold, name, point)) for point in points]
        except (Undefined, ZeroDivisionError):
            continue
        return decide(all(same), f"equations, solved for {name},")
    return undecided("the equations cannot be solved for a common symbol")
