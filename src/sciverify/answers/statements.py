"""One statement against another: ``v = 3 m/s``, an equation, or a chain of inequalities."""

import re
from dataclasses import dataclass

from sciverify.answers.equations import compare_equations, constant_ratio, residual
from sciverify.answers.expressions import Tree, read_expression, symbols_of
from sciverify.answers.notation import FUNCTIONS, UPRIGHT, split_outside_brackets, unmarked
from sciverify.answers.questions import quotes, wording
from sciverify.answers.real_sets import INEQUALITY, MIRRORED
from sciverify.answers.scalars import approximates, compare_scalars, read_scalar
from sciverify.answers.verdicts import Context, Result, Unreadable, all_of, decide, undecided

_INDEX = r"(?:_ ?(?:\((?:[^()]|\([^()]*\))*\)|\w+)|\d)?"
_SYMBOL = rf"(?:Δ ?)?(?:[^\W\d_π]|[A-Z]{{2,4}}|p[HK]a?|pOH|min|max)[\u0300-\u036f\u20d7]?°?{_INDEX}['°]*"
_NAME = re.compile(
    rf"(?:m? ?∠ ?)?{_SYMBOL}(?: ?\([^=]*\))?|[|⟨] ?{_SYMBOL} ?[|⟩]|[A-Z]\^(?:\(-1\)|T)|\[\w+(?:\^\S+)?\]|"
    r"\(\(d ?\w\)/\(d ?\w\)\)|d\w/d\w|∫[^=]*d ?\w|"
    r"\(\((?P<top>\w)_[^/]{1,8}\)/\((?P=top)_[^/]{1,8}\)\)|(?P<first>\w)_\w/(?P=first)_\w|"
    rf"\({_SYMBOL}(?:\(\w\))?(?:, ?{_SYMBOL}(?:\(\w\))?)+\)|"
    rf"(?!(?:{'|'.join(FUNCTIONS)})\b)(?:[A-Za-z]+ )*[A-Za-z][a-z]{{3,}}(?: \w+)*"
)
_RIVAL_NAMES = [set(names.split()) for names in ("x y z", "min max", "pH pOH", "ΔG ΔH ΔS", "ΔH ΔU")]
_LENGTH = r"(?:[a-w]|[A-Z]{1,2})"
_SUBJECT = re.compile(
    rf"(?:sin|cos|tan)∠?(?:[α-ω]|[A-Z]{{1,3}})|{_LENGTH}[:/]{_LENGTH}|\(\({_LENGTH}\)/\({_LENGTH}\)\)|f\^\(-1\)\(x\)"
)


@dataclass(frozen=True)
class Statement:
    """``name = a = b ≈ c`` has one name and three values. A bare value has no name."""

    name: str
    values: tuple[str, ...]

    @property
    def stem(self) -> str:
        """The name without its index or arguments."""
        return re.sub(r"(?<=.)(?:[_(].*|\d)", "", self.name)


def read_statement(text: str) -> Statement:
    sides = [side for side in split_outside_brackets(text, "[=≈]")[0] if side]
    if not sides:
        raise Unreadable("the answer is empty")
    left = unmarked(sides[0])
    if len(sides) < 2 or len(left) > 60 or not (_NAME.fullmatch(left) or re.fullmatch(r"⟪[A-Za-z ]+⟫", sides[0])):
        return Statement("", tuple(sides))
    if (
        len(left) == 1
        and left in re.findall(r"[^\W\d_](?![_\d])", re.sub("⟪.*?⟫|[a-z]{3,}", "", sides[1]))
        and not _has_unit(sides[1])
    ):
        return Statement("", tuple(sides))
    extreme = re.search(r"(?i)(?<![_(])(?<!\w_\( )\b(m(?:in|ax))(?:imum|imal)?\b", left)
    name = extreme[1].lower() if extreme else re.sub(r"_\((.*?)\)", r"_\1", left).replace(" ", "")
    return Statement(name, tuple(sides[1:]))


def _has_unit(text: str) -> bool:
    try:
        return read_scalar(text).unit is not None
    except Unreadable:
        return True


def is_symbolic(text: str) -> bool:
    try:
        return bool(symbols_of(read_scalar(text).tree))
    except Unreadable:
        return False


def is_working(text: str, result: str) -> bool:
    """Whether ``text`` is a formula, or arithmetic that leaves out the unit of its ``result``."""
    if is_symbolic(text):
        return True
    lacks_unit = _has_unit(result) and not _has_unit(text) and not read_scalar(text).printed
    return lacks_unit and not (result.endswith("%") and approximates(result, text, Context()))


def value_of(statement: Statement, context: Context) -> Statement:
    """Drop a left side that only repeats what the question asks for, as in ``a + b = 5``."""
    left, *others = statement.values
    if others and not statement.name and is_symbolic(left) and quotes(context.question, left):
        return statement if quotes(context.question, f"{left}={others[0]}") else Statement("", tuple(others))
    return statement


def without_subject(gold: Statement) -> Statement:
    """A gold such as ``cos θ = 3/5`` or ``a/b = 2`` names what was asked for, so its value alone answers it."""
    left, *others = gold.values
    return Statement("", tuple(others)) if others and _SUBJECT.fullmatch(left.replace(" ", "")) else gold


def with_arguments_of(answer: Statement, gold: Statement) -> Statement:
    """Rewrite ``f(m) = 2m`` in the variable of the gold's ``f(n)``."""
    mine, theirs = (re.fullmatch(r"(\w)(?:\(([a-z])\)|_([kmn]))", side.name) for side in (answer, gold))
    if not mine or not theirs or mine[1] != theirs[1]:
        return answer
    old, new = mine[2] or mine[3], theirs[2] or theirs[3]
    swap = {old: new, new: old}
    letters = rf"{'|'.join(FUNCTIONS)}|[a-z]"
    return Statement(gold.name, tuple(re.sub(letters, lambda m: swap.get(m[0], m[0]), v) for v in answer.values))


def names_clash(answer: Statement, gold: Statement, question: str) -> bool:
    """Whether the two names stand for different things, as ``x`` and ``y`` or ``v_1`` and ``v_2`` do."""
    names = {answer.name, gold.name}
    if len(names - {""}) < 2:
        return False
    if any("/" in name for name in names):
        return not any("'" in name for name in names)
    if answer.stem == gold.stem:
        return answer.stem not in names and not all(re.fullmatch(r"[xλ]_?\d", name) for name in names)
    letters = set(answer.stem) & set("".join(gold.values)) | set(gold.stem) & set("".join(answer.values))
    is_rearranged = bool(letters) and len(answer.stem + gold.stem) < 5 and is_symbolic(gold.values[0])
    are_known = all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", wording(question)) for name in names)
    are_rivals = any({name.rstrip("°") for name in names} <= rivals for rivals in _RIVAL_NAMES)
    return are_rivals or are_known or is_rearranged


def _residual(text: str) -> Tree:
    sides = split_outside_brackets(text, f"{INEQUALITY}|=")[0]
    if len(sides) != 2 or UPRIGHT in text:
        raise Unreadable("the answer and the gold do not have the same form")
    return residual(*map(read_expression, sides))


def compare_as_equations(answer: str, gold: str, question: str) -> Result:
    expected = _residual(gold)
    if "=" not in answer:
        # "6/x" for "xy = 6": the one symbol that is missing is the subject.
        own = symbols_of(read_expression(answer))
        subjects = symbols_of(expected) - own
        if not own or len(subjects) != 1 or not subjects <= {"y", "r", "ρ"}:
            return undecided("the gold is an equation and the answer is not")
        answer = f"{subjects.pop()}={answer}"
    is_line = re.search(r"equation of|\bline\b|asymptote|directrix|axis", question)
    if len(symbols_of(expected)) == 1 and read_statement(gold).name and not is_line:
        return undecided("the answer does not solve for the gold's unknown")
    return compare_equations(_residual(answer), expected)


def _ascending(text: str) -> tuple[list[str], list[str]]:
    sides, signs = split_outside_brackets(text, f"{INEQUALITY}|=")
    return (sides[::-1], [MIRRORED[sign] for sign in signs[::-1]]) if set(signs) & set(">≥") else (sides, signs)


def compare_inequalities(answer: str, gold: str, context: Context) -> Result:
    (sides, signs), (gold_sides, gold_signs) = _ascending(answer), _ascending(gold)
    if signs != gold_signs:
        return decide(False, "relations") if signs and gold_signs else undecided("only one side is an inequality")
    result = all_of(compare_scalars(*pair, context) for pair in zip(sides, gold_sides, strict=True))
    if result or len(sides) != 2:
        return result
    first, second = (residual(*map(read_expression, pair)) for pair in (sides, gold_sides))
    ratio = constant_ratio(first, second) if len(symbols_of(second)) > 1 else None
    return decide(ratio > 0 or signs == ["≠"], "inequalities") if ratio else result
