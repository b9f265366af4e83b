"""A reader of scalar expressions in linear spelling. It builds a tree of tuples and evaluates nothing."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import Any

from sciverify.answers.limits import MAX_EXPONENT, MAX_NESTING
from sciverify.answers.notation import FUNCTIONS, UPRIGHT, unmarked
from sciverify.answers.verdicts import Unreadable

# ("number", Fraction), ("symbol", name), ("constant", name), ("call", name, *trees) or (operation, *trees)
Tree = tuple[Any, ...]

_GREEK_NAMES = "alpha beta gamma delta epsilon theta lambda sigma omega phi psi rho tau mu nu pi".split()
_SPELLED = {name: unicodedata.lookup(f"greek small letter {name.replace('mb', 'm')}") for name in _GREEK_NAMES}
_SPELLED |= {"hbar": "ħ", "infinity": "∞", "infty": "∞", "inf": "∞", "oo": "∞"}
_TOKEN = re.compile(
    rf"(\s*)(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|\.\d+|{'|'.join(FUNCTIONS)}|(?:{'|'.join(_SPELLED)})(?![a-z])"
    r"|Δ ?[A-Za-z]|[^\W\d_][\u0300-\u036f\u20d7]*|\S)"
)
_SUBSCRIPT = re.compile(r"_ ?(?:\(((?:[^()]|\([^()]*\))*)\)|(\d+|[a-z]{3,}|\w))")
_REWRITES = (
    (r"(?<![\d.^_/)])(\d+) ?\(\((\d+)\)/\((\d+)\)\)", lambda n: f"({n[1]}+{n[2]}/{n[3]})" if _proper(n) else n[0]),
    (r"(?<![\d.^_/)])(\d+) (\d+)/(\d+)", lambda n: f"({n[1]}+{n[2]}/{n[3]})" if _proper(n) else n[0]),
    (r"(\d*)\.(\d*)(?:\((\d+)\)|(\d))\u0305", lambda n: _recurring(n[1], n[2], n[3] or n[4])),
    (r"(\d+) ?° ?(\d+) ?'(?: ?([\d.]+) ?(?:''|\"))?", lambda n: f"({n[1]}+{n[2]}/60+{n[3] or 0}/3600)°"),
    (r"⟪ ?(" + "|".join(FUNCTIONS) + r"|[eiπ]) ?⟫", r" \1"),
)
_BRACKETS = {"(": (")", None), "[": ("]", None), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceil"), "|": ("|", "abs")}
_MINUS_ONE: Tree = ("number", Fraction(-1))


def _proper(mixed: re.Match[str]) -> bool:
    return int(mixed[2]) < int(mixed[3])


def _recurring(whole: str, fixed: str, cycle: str) -> str:
    return f"({whole or 0}.{fixed or 0}+{cycle}/{'9' * len(cycle)}{'0' * len(fixed)})"


def _inverse(tree: Tree) -> Tree:
    return ("power", tree, _MINUS_ONE)


def _joined(operation: str, operands: list[Tree]) -> Tree:
    return operands[0] if len(operands) == 1 else (operation, *operands)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth, self.open_bars = text, 0, 0, 0

    def peek(self) -> str:
        found = _TOKEN.match(self.text, self.position)
        return found[2] if found else ""

    def take(self, *expected: str) -> str:
        found = _TOKEN.match(self.text, self.position)
        if not found or (expected and found[2] not in expected):
            return ""
        self.position = found.end()
        return found[2]

    def refuse(self) -> Unreadable:
        rest = unmarked(self.text[self.position :])
        return Unreadable(f"cannot read {rest[:30]!r} as mathematics" if rest else "an expression ends too early")

    def at_factor(self) -> bool:
        token = self.peek()
        return token[:1].isalnum() or token in ("(", "[", "⌊", "⌈", "√", "∞") or (token == "|" and not self.open_bars)

    def ratio(self) -> Tree:
        tree = self.sum()
        return ("product", tree, _inverse(self.sum())) if self.take(":") else tree

    def sum(self) -> Tree:
        terms = [self.product()]
        while self.peek() in ("+", "-"):
            terms.append(self.product())
        return _joined("sum", terms)

    def product(self) -> Tree:
        factors = [self.signed()]
        while True:
            if self.take("*", "·", "×"):
                factors.append(self.signed())
            elif self.take("/", "÷"):
                divisor = [self.signed()]
                # "h/2m" divides by 2m, but "1/2m" and "h/2 m" multiply by m.
                coefficient = factors[-1][0] == divisor[0][0] == "number"
                while not coefficient and self.text[self.position : self.position + 1].isalpha():
                    divisor.append(self.power())
                factors.append(_inverse(_joined("product", divisor)))
            elif self.at_factor():
                if self.peek()[0].isdigit() and self.text[self.position - 1].isdigit():
                    raise self.refuse()
                factors.append(self.power())
            else:
                return _joined("product", factors)

    def signed(self) -> Tree:
        sign = self.take("+", "-")
        tree = self.power()
        if sign != "-":
            return tree
        return ("number", -tree[1]) if tree[0] == "number" else ("product", _MINUS_ONE, tree)

    def power(self) -> Tree:
        self.depth += 1
        if self.depth > 2 * MAX_NESTING:
            raise Unreadable("the expression is nested too deeply")
        tree = self.atom()
        while mark := self.take("!", "°", "%"):
            if mark == "!" and self.peek() == "!":
                raise self.refuse()
            degree = ("product", ("constant", "π"), ("number", Fraction(1, 180)))
            scale = degree if mark == "°" else ("number", Fraction(1, 100))
            tree = ("factorial", tree) if mark == "!" else ("product", tree, scale)
        if self.take("^"):
            tree = ("power", tree, self.signed())
        self.depth -= 1
        return tree

    def arguments(self, closing: str) -> list[Tree]:
        outer_bars, self.open_bars = self.open_bars, closing == "|"
        trees = [self.ratio()]
        while self.take(","):
            trees.append(self.ratio())
        if not self.take(closing):
            raise self.refuse()
        self.open_bars = outer_bars
        return trees

    def atom(self) -> Tree:
        if not self.at_factor() and self.peek() != "|" and not re.match(r"\.\d", self.peek()):
            raise self.refuse()
        token = self.take()
        if token in _BRACKETS:
            closing, operation = _BRACKETS[token]
            inside, *others = self.arguments(closing)
            if others:
                raise Unreadable("a list stands where a value should")
            return (operation, inside) if operation else inside
        if token[0].isdecimal() or token[0] == ".":
            if abs(int(token.lower().partition("e")[2] or 0)) > MAX_EXPONENT:
                raise Unreadable(f"an exponent is larger than {MAX_EXPONENT}")
            return ("number", Fraction(token))
        if token == "√":
            return ("sqrt", self.power())
        return self.function(token) if token in FUNCTIONS else self.symbol(_SPELLED.get(token, token))

    def function(self, name: str) -> Tree:
        base = [self.atom()] if name == "log" and self.take("_") else []
        exponent = self.signed() if self.take("^") else None
        name = re.sub("^arc", "a", name)
        if exponent == _MINUS_ONE and name[:3] in ("sin", "cos", "tan", "cot"):
            name, exponent = f"a{name}", None
        is_fraction = re.match(r"\s*\(\([^()]*\)/\([^()]*\)\) ?π", self.text[self.position :])
        if not is_fraction and (opening := self.take("(", "[", "{")):
            arguments = self.arguments({"(": ")", "[": "]", "{": "}"}[opening])
        else:
            factors = [self.signed()]
            while self.at_factor() and self.peek() not in (*FUNCTIONS, "(", "["):
                factors.append(self.power())
            arguments = [_joined("product", factors)]
        tree = (name, *arguments, *base)
        return ("power", tree, exponent) if exponent else tree

    def symbol(self, name: str) -> Tree:
        name = name.replace(" ", "")
        if subscript := _SUBSCRIPT.match(self.text, self.position):
            name += "_" + unmarked(subscript[1] or subscript[2] or "").replace(" ", "")
            self.position = subscript.end()
        elif name not in "πei∞" and (index := re.match(r"\d(?![\d.])", self.text[self.position :])):
            name += f"_{index[0]}"
            self.position += 1
        while self.take("'"):
            name += "'"
        if name in ("π", "e", "i", "∞"):
            return ("constant", name)
        # "g(x)" applies a function, but "g(1 + x)" multiplies.
        applied = name[0] == "f" or (
            name[0] in "ghuyFGHPφψΓζ" and re.match(r"\([^-+()]*\)", self.text[self.position :])
        )
        return ("call", name, *self.arguments(")")) if applied and self.take("(") else ("symbol", name)


@lru_cache(maxsize=4096)
def read_expression(text: str) -> Tree:
    """The tree of linear ``text``.

    >>> read_expression("2x")
    ('product', ('number', Fraction(2, 1)), ('symbol', 'x'))
    """
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    letters = re.sub("|".join([*FUNCTIONS, *_SPELLED]), " ", _SUBSCRIPT.sub(" ", text))
    # Words are not products of letters: "stop" must not equal "pots".
    if UPRIGHT in letters or re.search(
        r"[A-Za-z][a-z]{4}|\b(?:or|and|not|mod|if|is|no|yes)\b|[\u3000-\u9fff]", letters
    ):
        raise Unreadable("free text needs a judge")
    if re.search(r"(?<![a-z])d(?:\^\(?\d\)?)? ?\w?\)?/\(?d ?[^\W\d]", letters):
        raise Unreadable("derivatives need a judge")
    parser = _Parser(text)
    tree = parser.ratio()
    if parser.peek():
        raise parser.refuse()
    return tree


def nodes_of(tree: Tree) -> list[Tree]:
    return [tree, *(node for branch in tree[1:] if isinstance(branch, tuple) for node in nodes_of(branch))]


def symbols_of(*trees: Tree) -> set[str]:
    return {node[1] for tree in trees for node in nodes_of(tree) if node[0] == "symbol"}
