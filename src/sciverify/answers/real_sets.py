"""Subsets of the real line, written as intervals, inequalities or set-builder notation.

The ends of both sets cut the line into points and gaps. Numbered in order, these slots make each set a finite one.
"""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import islice

from sciverify.answers.algebra import sample_points
from sciverify.answers.evaluation import Point, Undefined, evaluate, same_value, to_fraction
from sciverify.answers.expressions import Tree, read_expression, symbols_of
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

_LINE = frozenset(range(4 * _MAX_ENDS + 1))

Slots = frozenset[int]
Ranks = Mapping[Tree, int]
Builder = Callable[[Ranks], Slots]


def _interval(low: int, high: int, brackets: str) -> Slots:
    return _LINE.intersection(range(low + (brackets[0] == "("), high + (brackets[1] == "]")))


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
            (r",? ?\bor\b|∪", frozenset.union),
            (r",? ?\b(?:and|but)\b|∩|[,;]", frozenset.intersection),
            ("∖", frozenset.difference),
        )
        for separator, combine in operations:
            pieces, joints = split_outside_brackets(text, separator)
            if joints:
                # Intervals side by side, and rays that a comma separates, are listed and not intersected.
                listed = all(map(brackets_around, pieces)) or set(joints) <= {",", ";"}
                return self.combined(pieces, combine, listed and not {"∩", "∖"} & set(joints))
        return self.bracketed(text) if brackets_around(text) else self.condition(text)

    def combined(self, pieces: list[str], combine: Callable[..., Slots], listed: bool) -> Builder:
        builders = [self.union(piece) for piece in pieces]

        def build(rank: Ranks) -> Slots:
            members = [builder(rank) for builder in builders]
            return combine(*members) or frozenset().union(*members if listed else ())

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
            return lambda rank: frozenset(rank[end] for end in ends)
        if len(ends) != 2 or text[0] not in "([":
            raise Unreadable("an interval has two ends")
        return lambda rank: _interval(rank[ends[0]], rank[ends[1]], brackets_around(text))

    def condition(self, text: str) -> Builder:
        if text in ("ℝ", "∅"):
            return lambda _: _LINE if text == "ℝ" else frozenset()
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

        def build(rank: Ranks) -> Slots:
            points = frozenset(rank[end] for end in ends)
            if sign in "=≠":
                return points if sign == "=" else _LINE - points
            side = _interval(-1, min(points), "()") if sign in "<≤" else _interval(min(points), len(_LINE), "()")
            return side | (points & _LINE) if sign in "≤≥" else side

        return build


def _ranks(ends: list[Tree], point: Point) -> Ranks:
    """The slot of each end: odd for finite ones, which leaves the even slots to the gaps."""
    values = {end: evaluate(end, point, real=True) for end in ends}
    infinite = [end for end, value in values.items() if not isinstance(value, Fraction) and abs(value) == float("inf")]
    ranks, previous = {end: len(_LINE) if values[end] > 0 else -1 for end in infinite}, None
    for position, end in enumerate(sorted(values.keys() - infinite, key=lambda end: to_fraction(values[end]))):
        ranks[end] = ranks[previous] if previous and same_value(values[end], values[previous]) else 2 * position + 1
        previous = end
    return ranks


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
        if not expected and gold.ends:
            continue
        agreed += 1
        if answer.build(rank) != expected:
            return decide(False, "sets")
    return decide(True, "sets") if agreed >= needed else undecided("the ends of the sets cannot be evaluated")
