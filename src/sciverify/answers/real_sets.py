"""Subsets of the real line, written as intervals, inequalities or set-builder notation.

The ends of both sets are ranked by value, and SymPy does the set algebra on the ranks.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from itertools import islice
from typing import Any

from sciverify.answers.algebra import sample_points
from sciverify.answers.evaluation import Point, Undefined, evaluate, same_value, to_fraction
from sciverify.answers.expressions import Tree, read_expression, symbols_of
from sciverify.answers.extra import load
from sciverify.answers.limits import check_time
from sciverify.answers.notation import brackets_around, split_outside_brackets, unmarked
from sciverify.answers.verdicts import Result, Unreadable, decide, undecided

INEQUALITY = "[<>≤≥≠]"
MIRRORED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "≠": "≠", "=": "="}
_PHRASES = (
    (r"(?i)\b(?:the set of )?all real(?: number)?s?(?: x\b)?|\breal numbers", "ℝ"),
    (r"(?i)\bno (?:real )?(?:solution|root)s?|\b(?:the )?empty set|^\{ ?\}$", "∅"),
    (r"(?i)\bexcept(?: for)?\b|(?<=ℝ) ?[-\\](?= ?\{)", "∖"),
    (r"ℝ ?\^ ?\(?\+\)?", "(0,∞)"),
    (r"(?<=[)\]}]) ?[Uu] ?(?=[(\[{])", "∪"),
    (r"^R(?= ?∖)|(?<=∈) ?R\b", "ℝ"),
)
_MAX_ENDS = 32

Ranks = Callable[[Tree], Any]
Builder = Callable[[Ranks], Any]


def spelled(text: str) -> str:
    text = unmarked(text, " ")
    for phrase, symbol in _PHRASES:
        text = re.sub(phrase, symbol, text)
    return text


def is_real_set(text: str) -> bool:
    """Whether the text can only be a set. ``(1, 2)`` alone may also be a point."""
    return bool(re.search(rf"{INEQUALITY}|[∪∩∖∈ℝ∅]|∞ ?[,)\]]", spelled(text))) or brackets_around(text) in ("(]", "[)")


class _Reader:
    """Reads a set into a function that builds it from the ranks of its ends."""

    def __init__(self, text: str) -> None:
        self.sympy = load("sympy")
        self.ends: list[Tree] = []
        self.variables: set[str] = set()
        self.build = self.union(spelled(text))
        if len(self.variables) > 1 or len(self.ends) > _MAX_ENDS or self.variables & symbols_of(*self.ends):
            raise Unreadable("this is not a set of values of one variable")

    def end(self, text: str) -> Tree:
        self.ends.append(read_expression(text))
        return self.ends[-1]

    def union(self, text: str) -> Builder:
        check_time()
        if len(sides := split_outside_brackets(text, r"∈| = (?=[({\[ℝ∅])")[0]) == 2 and re.fullmatch(r"\w+", sides[0]):
            self.variables |= {sides[0]} if "∈" in text else set()
            text = sides[1]
        operations = (
            (r",? ?\bor\b|∪", self.sympy.Union),
            (r",? ?\b(?:and|but)\b|∩|[,;]", self.sympy.Intersection),
            ("∖", lambda whole, *holes: whole - self.sympy.Union(*holes)),
        )
        for separator, combine in operations:
            pieces, joints = split_outside_brackets(text, separator)
            if joints:
                # Intervals side by side, and rays that a comma separates, are listed and not intersected.
                listed = all(map(brackets_around, pieces)) or set(joints) <= {",", ";"}
                return self.combined(pieces, combine, listed and not {"∩", "∖"} & set(joints))
        return self.bracketed(text) if brackets_around(text) else self.condition(text)

    def combined(self, pieces: list[str], combine: Callable[..., Any], listed: bool) -> Builder:
        builders = [self.union(piece) for piece in pieces]

        def build(rank: Ranks) -> Any:
            members = [builder(rank) for builder in builders]
            result = combine(*members)
            return self.sympy.Union(*members) if listed and result.is_empty else result

        return build

    def bracketed(self, text: str) -> Builder:
        inside = text[1:-1].strip()
        if text[0] == "{" and (builder := re.fullmatch(r"(\w) ?(?:∈ ?ℝ ?)?[|:](.+)", inside)):
            self.variables.add(builder[1])
            return self.union(builder[2].strip())
        pieces = split_outside_brackets(inside, "[,;]")[0]
        if len(pieces) == 1 and is_real_set(inside):
            return self.union(inside)
        ends = [self.end(piece) for piece in pieces]
        if text[0] == "{":
            return lambda rank: self.sympy.FiniteSet(*map(rank, ends))
        if len(ends) != 2 or text[0] not in "([":
            raise Unreadable("an interval has two ends")
        return lambda rank: self.sympy.Interval(*map(rank, ends), text[0] == "(", text[-1] == ")")

    def condition(self, text: str) -> Builder:
        line = self.sympy.Interval(-self.sympy.oo, self.sympy.oo)
        if text in ("ℝ", "∅"):
            return lambda _: line if text == "ℝ" else self.sympy.EmptySet
        sides, signs = split_outside_brackets(text, f"{INEQUALITY}|=")
        if len(sides) == 3:
            return self.between(sides, signs)
        if len(sides) == 1:
            sides, signs = ["", text], ["="]
        elif len(sides) > 3:
            raise Unreadable("this is not a set of values of one variable")
        elif sides[1] == "x" or not re.fullmatch(r"[^\W\d]\w*(?:\(\w+\))?", sides[0].replace("π", "0")):
            sides, signs = sides[::-1], [MIRRORED[signs[0]]]
        return self.bound(sides[0], signs[0], sides[1])

    def between(self, sides: list[str], signs: list[str]) -> Builder:
        first, second = self.bound(sides[1], MIRRORED[signs[0]], sides[0]), self.bound(sides[1], signs[1], sides[2])
        return lambda rank: first(rank) & second(rank)

    def bound(self, variable: str, sign: str, limit: str) -> Builder:
        if not re.fullmatch(r"(?:[^\W\d]\w*(?:\(\w+\))?)?", variable):
            raise Unreadable("an inequality is not solved for its variable")
        self.variables |= {variable} - {""}
        ends = [self.end(limit.replace("±", choice)) for choice in ("+-" if "±" in limit and sign in "=≠" else "±")]
        oo, interval = self.sympy.oo, self.sympy.Interval

        def build(rank: Ranks) -> Any:
            if sign in "=≠":
                points = self.sympy.FiniteSet(*map(rank, ends))
                return points if sign == "=" else interval(-oo, oo) - points
            end = rank(ends[0])
            return interval(-oo, end, True, sign == "<") if sign in "<≤" else interval(end, oo, sign == ">", True)

        return build


def _ranks(ends: list[Tree], point: Point) -> Ranks:
    values = {end: evaluate(end, point, real=True) for end in ends}
    sympy, ranks, previous = load("sympy"), {}, None
    finite = [end for end, value in values.items() if isinstance(value, Fraction) or abs(value) != float("inf")]
    for position, end in enumerate(sorted(finite, key=lambda end: to_fraction(values[end]))):
        ranks[end] = ranks[previous] if previous and same_value(values[end], values[previous]) else position
        previous = end
    return lambda end: ranks[end] if end in ranks else sympy.oo if values[end] > 0 else -sympy.oo


def compare_real_sets(answer_text: str, gold_text: str) -> Result:
    answer, gold = _Reader(answer_text), _Reader(gold_text)
    if len(answer.variables | gold.variables) > 1:
        return undecided("the sets are of different variables")
    ends, agreed = answer.ends + gold.ends, 0
    needed, tried = (4, 18) if symbols_of(*ends) else (1, 1)
    for point in islice(sample_points(*ends, signed=True), tried):
        try:
            rank = _ranks(ends, point)
        except Undefined:
            continue
        expected = gold.build(rank)
        # Where a parameter empties the gold, any other empty set would match it.
        if expected.is_empty and gold.ends:
            continue
        agreed += 1
        if answer.build(rank) != expected:
            return decide(False, "sets")
    return decide(True, "sets") if agreed >= needed else undecided("the ends of the sets cannot be evaluated")
