"""Whether two equations have the same solutions. Each is given as its residual: left side minus right side."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

from sciverify.answers.algebra import sample_points
from sciverify.answers.evaluation import Point, Undefined, Value, evaluate, inexact, same_value, to_fraction
from sciverify.answers.expressions import Tree, nodes_of, symbols_of
from sciverify.answers.extra import load
from sciverify.answers.limits import check_time
from sciverify.answers.verdicts import Result, decide, equivalent, undecided

_sympy_lock = threading.Lock()  # SymPy may set mpmath's global precision while it works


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


def _occurrences(tree: Tree, name: str) -> int:
    return nodes_of(tree).count(("symbol", name))


def _as_function(tree: Tree, name: str, point: Point) -> Any:
    """A SymPy expression in one unknown. All else is evaluated first, so SymPy meets no number beyond the limits."""
    sympy = load("sympy")
    if not _occurrences(tree, name):
        value = evaluate(tree, point, real=True)
        if value and not 1e-60 < abs(value) < 1e60:
            raise Undefined("a number is too large to solve with")
        is_simple = isinstance(value, Fraction) and value.denominator < 10 and abs(value) < 10
        return sympy.Rational(value) if is_simple else sympy.Float(inexact(value), 60)
    if tree[0] == "symbol":
        return sympy.Symbol("unknown", real=True)
    invertible = {"sum": sympy.Add, "product": sympy.Mul, "power": sympy.Pow, "sqrt": sympy.sqrt, "ln": sympy.log}
    if tree[0] not in invertible:
        raise Undefined(f"{tree[0]} cannot be inverted")
    return invertible[tree[0]](*(_as_function(operand, name, point) for operand in tree[1:]))


def _solutions(tree: Tree, name: str, point: Point) -> list[Any]:
    """The real solutions, by undoing one operation after another. Only a coordinate may be negative."""
    sympy = load("sympy")
    unknown = sympy.Symbol("unknown", real=True)
    try:
        subject, found = load("sympy.solvers.solveset").invert_real(_as_function(tree, name, point), 0, unknown)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise Undefined(f"the equation cannot be solved for {name}") from error
    check_time()
    if subject != unknown or not (found.is_empty or isinstance(found, sympy.FiniteSet)):
        raise Undefined(f"the equation cannot be solved for {name}")
    roots = (root.evalf(60) for root in found)
    return sorted(root for root in roots if root.is_real and (name in "xyz" or root > 0))


def _is_small(tree: Tree, name: str) -> bool:
    """Whether ``name`` occurs once, under so few powers and logarithms that undoing them takes bounded time."""
    path = [node for node in nodes_of(tree) if _occurrences(node, name)]
    steep = [node for node in path if node[0] == "ln" or (node[0] == "power" and node[2][0] != "number")]
    exponents = [node[2][1] for node in path if node[0] == "power" and node[2][0] == "number"]
    is_tame = len(exponents) < 4 and all(Fraction(1, 9) < abs(exponent) < 9 for exponent in exponents)
    return _occurrences(tree, name) == 1 and len(path) < 12 and len(steep) < 2 and is_tame


def _same_solutions(answer: Tree, gold: Tree, name: str, points: list[Point]) -> Iterator[bool]:
    for point in points if _is_small(answer, name) and _is_small(gold, name) else ():
        with suppress(Undefined):
            with _sympy_lock:
                mine, theirs = _solutions(answer, name, point), _solutions(gold, name, point)
            if mine or theirs:
                pairs = zip(mine, theirs, strict=False)
                yield len(mine) == len(theirs) and all(abs(a - b) <= 1e-40 * abs(b) for a, b in pairs)


def compare_equations(answer: Tree, gold: Tree) -> Result:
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
    # With one unknown, the positive root alone would pass for both roots.
    agreements = [
        same for name in sorted(names if len(names) > 1 else ()) for same in _same_solutions(answer, gold, name, points)
    ]
    if len(agreements) >= 3 and all(agreements):
        return equivalent("one formula is the other rearranged")
    return undecided("the equations do not have the same solution for a common symbol")
