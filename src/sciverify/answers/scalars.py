"""One value against another: a number or an expression, with a unit or a label if it has one."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from sciverify.answers.algebra import compare_expressions
from sciverify.answers.evaluation import Value, evaluate, is_real, same_value, to_fraction
from sciverify.answers.expressions import Tree, nodes_of, read_expression, symbols_of
from sciverify.answers.notation import FUNCTIONS, UPRIGHT, depths, unmarked
from sciverify.answers.quantities import SCALE_WORDS, Number, leading_quantity, with_smaller_units
from sciverify.answers.questions import asked_unit, works_in
from sciverify.answers.units import Unit, conversion, leading_unit, read_unit
from sciverify.answers.verdicts import Context, Result, Unreadable, different, equivalent, undecided

SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
).split()
# After a number, these words change or deny it; they do not say what it counts.
_NOT_LABELS = re.compile(
    r"(?:or|and|not|no|is|are|was|if|but|maybe|perhaps|possibly|probably|unless|except|wrong|incorrect|more|less|fewer|"
    r"least|most|than|plus|minus|over|above|below|under|squared|cubed|factorial|power|root|half|halves|third|quarter|"
    r"fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth|thousandth|dozen|lakh|crore|negative|mod|modulo|"
    r"twice|double|divided|multiplied|repeating|recurring|imaginary|per|infinity|alpha|beta|gamma|delta|theta|lambda|"
    rf"omega|sigma|hbar|\w+ty|{'|'.join([*SCALE_WORDS, *SMALL_NUMBERS, *FUNCTIONS])})s?"
)
_DIRECTIONS = re.compile(
    r"north|south|east|west|left|right|up|down|above|below|(?:counter|anti)?-?clockwise|[id][ne]crease|loss|gain|"
    r"profit|(?:in|out|for|back|to)ward|away|attract|repuls|releas|absorb|\b[ab]c|\b[ap]m"
)
_ELEVATION = re.compile(r"(?:above|below) the horizontal")
_ORDINAL = re.compile(r"(?<=\d) ?(?:\^ ?\( ?)?⟪? ?(?:st|nd|rd|th)\b ?⟫?(?: ?\))?")
_CONVERSION_NOISE = Fraction(1, 10**12)
_DIGITS_FOR_EXACT_GOLD = 4


@dataclass(frozen=True)
class Scalar:
    """``algebra`` is the whole text read as an expression, where its unit might as well be symbols (``2 m g``)."""

    tree: Tree
    printed: Number | None = None
    uncertainty: Number | None = None
    unit: Unit | None = None
    label: str = ""
    algebra: Tree | None = None


def changes_a_number(words: str) -> bool:
    words = _ELEVATION.sub("", words.lower())
    return "times " in words or any(map(_NOT_LABELS.fullmatch, re.findall("[a-z]+", words)))


def is_label(words: str, text: str) -> bool:
    """Whether ``words``, which end ``text``, only say what its value is of."""
    if re.fullmatch(r"(?:of |(?=.*\d))[A-Z](?:[A-Z][a-z]?|[a-z]|_\(\d\d?\)|_?\d){0,12}+", words):
        return bool(re.search(r"(?:mol|g|L|moles|grams)⟫? ⟪?(?:of|[A-Z])", text))
    is_set_apart = UPRIGHT in text or re.search(r"[a-zA-Z][a-z]{3}|[Dd]ay|[Mm]en", text.partition(" ")[2])
    return bool(
        is_set_apart
        and re.fullmatch(r"\(?(?:(?:[A-Za-z][a-z'-]{2,}+|of|to|in) ?){1,4}\)?", words[:60])
        and len(words) < 60
        and not changes_a_number(words)
    )


def _as_algebra(text: str, unit: Unit | None) -> Tree | None:
    if not unit or UPRIGHT in text or not re.fullmatch(r"(?:(?:mg|[A-Za-z])(?![A-Za-z])|[^A-Za-z°%μΩÅ])+", unit.text):
        return None
    try:
        return read_expression(text)
    except Unreadable:
        return None


def _with_suffix(text: str) -> Scalar | None:
    """An expression that is followed by a unit or a label."""
    depth = list(depths(text))
    for cut in list(re.finditer(r"(?<=\S)(?: |(?=[⟪°%]))(?=[⟪°%A-Za-zμΩÅ])", text))[-6:]:
        head, tail = text[: cut.start()], text[cut.end() :]
        unit, rest = leading_unit(unmarked(tail, " "))
        if depth[cut.end()] or not (is_label(rest, text) if rest else unit):
            continue
        try:
            tree = read_expression(head)
        except Unreadable:
            continue
        # In "sin 45°" and "1 + 2 m", what follows belongs to the last number alone.
        has_open_end = tree[0] == "sum" and head[-1] != ")"
        binds_to_last_term = tail[0] != UPRIGHT and (has_open_end or re.search(r"(?:sin|cos|tan|cot|sec|csc)", head))
        if (tail[0] == UPRIGHT or not symbols_of(tree)) and not binds_to_last_term:
            return Scalar(tree, unit=unit, label=rest, algebra=_as_algebra(text, unit))
    return None


@lru_cache(maxsize=4096)
def read_scalar(text: str) -> Scalar:
    text = _ORDINAL.sub(" ", text).strip()
    text = re.sub(
        rf"(?i)^⟪? ?({'|'.join(SMALL_NUMBERS)})\b(?= ?⟫?$)", lambda n: str(SMALL_NUMBERS.index(n[1].lower())), text
    )
    quantity = leading_quantity(text)
    quantity = quantity and with_smaller_units(quantity)
    if quantity and (not quantity.rest or is_label(quantity.rest, text)):
        number, unit = quantity.number, quantity.unit
        printed = number if number.place else None
        return Scalar(
            ("number", number.value), printed, quantity.uncertainty, unit, quantity.rest, _as_algebra(text, unit)
        )
    return _with_suffix(text) or Scalar(read_expression(text))


def _rounds_to(value: Fraction, number: Number) -> bool:
    low, high = number.interval
    return low <= value < high if number.value > 0 else low < value <= high


def _compare_values(value: Value, answer: Scalar, gold: Scalar, context: Context, converted: bool) -> Result:
    """Compare the answer's ``value``, already in the gold's unit."""
    expected = evaluate(gold.tree, {})
    if same_value(value, expected):
        return equivalent("the values agree")
    if not is_real(value) or not is_real(expected) or ("constant", "∞") in nodes_of(answer.tree) + nodes_of(gold.tree):
        return different("the values differ")
    value, expected = to_fraction(value), to_fraction(expected)
    rtol = Fraction(context.rtol) + (_CONVERSION_NOISE if converted else 0)
    if abs(value - expected) <= Fraction(context.atol) + rtol * abs(expected):
        return equivalent("the values agree within the tolerance")
    printed = gold.printed
    # A whole number with no unit is a count, and a zero is a zero.
    if printed and expected and (gold.unit or printed.place != 1):
        if not _rounds_to(value, printed):
            return different("the value lies outside the gold's rounding interval")
        coarse = printed.significant_digits < 2
        if (coarse and not gold.unit) or (not answer.printed and (coarse or printed.place == 1)):
            return undecided("the value rounds to the gold, which has too few digits to tell")
        return equivalent("the value rounds to the gold")
    if not printed and answer.printed and answer.printed.value and expected.denominator != 1:
        scale = abs(value / answer.printed.value)
        digits = answer.printed.significant_digits
        if (
            answer.printed.place != 1
            and digits >= 3
            and _rounds_to(expected, Number(value, answer.printed.place * scale))
        ):
            if digits >= _DIGITS_FOR_EXACT_GOLD:
                return equivalent(f"the answer is the gold rounded to {digits} digits")
            return undecided("the answer is the gold rounded to only 3 digits")
    return different("the values differ")


def _compare_in_units(answer: Scalar, gold: Scalar, source: Unit, target: Unit, context: Context) -> Result:
    factors = conversion(source, target, difference=context.temperature_difference)
    if factors is None:
        if conversion(source.without("radian"), target.without("radian")):
            return undecided(f"{source.text} and {target.text} differ by an angle, which may hide a factor of 2π")
        return different(f"{source.text} and {target.text} measure different things")
    scale, shift = factors
    tree = answer.tree if scale == 1 else ("product", ("number", scale), answer.tree)
    if symbols_of(answer.tree, gold.tree):
        return undecided("the temperature scales differ") if shift else compare_expressions(tree, gold.tree)
    if gold.uncertainty and not answer.uncertainty:
        return undecided("the answer lacks the gold's uncertainty")
    if gold.uncertainty and answer.uncertainty and not _rounds_to(answer.uncertainty.value * scale, gold.uncertainty):
        return different("the uncertainties differ")
    value = evaluate(("sum", tree, ("number", shift)) if shift else tree, {})
    return _compare_values(value, answer, gold, context, converted=scale != 1 or shift != 0)


def _compare_with_one_unit(answer: Scalar, gold: Scalar, unit: Unit, context: Context) -> Result:
    """One side has ``unit`` and the other none: find what the bare number means."""
    radian, asked = read_unit("rad"), read_unit(context.unit) if context.unit else asked_unit(context.question)
    meanings: list[Unit]
    if context.unit and asked:
        meanings = [asked]
    elif unit.is_percent:
        meanings = [Unit(), unit] if re.search(r"(?i)per ?cent|%", context.question) else [Unit()]
    elif radian and unit.dimension == radian.dimension:
        has_pi = ("constant", "π") in nodes_of(gold.tree if answer.unit else answer.tree)
        meanings = [radian] if has_pi else [asked] if asked and conversion(asked, unit) else [unit, radian]
    elif asked and conversion(asked, unit):
        meanings = [asked]
    elif not unit.dimension:
        meanings = [Unit()]
    elif gold.unit and not asked and works_in(context.question, unit):
        meanings = [unit]
    elif gold.unit:
        return undecided(f"the answer has no unit, and the gold is in {unit.text}")
    elif asked or answer.algebra:
        return undecided(f"the gold has no unit, and the question does not ask for {unit.text}")
    else:
        meanings = [unit]
    results = [_compare_in_units(answer, gold, answer.unit or bare, gold.unit or bare, context) for bare in meanings]
    return next(filter(None, results), results[0])


def _compare_labels(answer: Scalar, gold: Scalar) -> Result:
    first, second = (
        {word.removesuffix("s") for word in re.findall(r"\w+", re.sub(r"[_()]", "", s.label.lower()))}
        for s in (answer, gold)
    )
    if first and not answer.unit and gold.unit:
        return undecided(f"{answer.label!r} is not a known unit")
    said, directions = (_DIRECTIONS.findall(side.label.lower()) for side in (answer, gold))
    if not (first <= second or second <= first) or (directions and said != directions):
        return undecided(f"the answer does not say {gold.label!r}")
    return equivalent("the labels agree")


def _units_are_symbols(answer: Scalar, gold: Scalar, gold_text: str, kind: str) -> bool:
    """Whether letters that could be units are algebra: in an expression, a term such as ``2h``, or a weight ``m g``."""
    if kind == "expression" or symbols_of(answer.tree, gold.tree):
        return True
    if not answer.algebra or not gold.algebra:
        return False
    is_weight = {"m", "g"} <= symbols_of(gold.algebra) & symbols_of(answer.algebra) and "/" not in gold_text
    return is_weight or (kind != "quantity" and bool(re.match(r"-?\d+[A-Za-z]", gold_text)))


def compare_scalars(answer_text: str, gold_text: str, context: Context) -> Result:
    answer, gold = read_scalar(answer_text), read_scalar(gold_text)
    if _units_are_symbols(answer, gold, gold_text, context.kind):
        answer, gold = (Scalar(side.algebra) if side.algebra else side for side in (answer, gold))
    if answer.uncertainty and not gold.uncertainty:
        if not answer.unit:
            return different("the answer gives two values")
        if answer.printed and 0 < 10 * abs(answer.printed.value) < answer.uncertainty.value:
            return undecided("the answer's uncertainty is over ten times its value")
    if answer.unit and gold.unit:
        result = _compare_in_units(answer, gold, answer.unit, gold.unit, context)
    elif unit := answer.unit or gold.unit:
        result = _compare_with_one_unit(answer, gold, unit, context)
    else:
        result = _compare_in_units(answer, gold, Unit(), Unit(), context)
    labels = _compare_labels(answer, gold)
    return labels if result and not labels else result


def approximates(rounded_text: str, exact_text: str, context: Context) -> bool:
    """Whether one side of ``a = b`` or ``a ≈ b`` only restates the other, to however few digits."""
    rounded, exact = read_scalar(rounded_text), read_scalar(exact_text)
    if not rounded.printed:
        return False
    loose = replace(context, atol=float(min(rounded.printed.place, Fraction(10) ** 300)) / 2, unit=None, question="")
    unit = rounded.unit or exact.unit or Unit()
    source = exact.unit or (Unit() if unit.is_percent else unit)
    return bool(_compare_in_units(exact, rounded, source, rounded.unit or unit, loose))
