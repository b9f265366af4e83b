"""Answers with structure: lists, sets, tuples, matrices, named values and ± pairs."""

import re
from collections.abc import Iterator
from contextlib import suppress

from sciverify.answers.limits import MAX_PARTS, check_time
from sciverify.answers.notation import brackets_around, depths, split_outside_brackets, unmarked
from sciverify.answers.phrases import as_statement, without_prose
from sciverify.answers.quantities import leading_quantity
from sciverify.answers.questions import fixes_order, order_of
from sciverify.answers.real_sets import INEQUALITY, compare_real_sets, is_real_set
from sciverify.answers.scalars import approximates, compare_scalars
from sciverify.answers.statements import (
    Statement,
    compare_as_equations,
    compare_inequalities,
    is_symbolic,
    is_working,
    names_clash,
    read_statement,
    value_of,
    with_arguments_of,
    without_subject,
)
from sciverify.answers.verdicts import Context, Result, Unreadable, all_of, any_of, different, equivalent, undecided
from sciverify.answers.words import compare_words, same_text

_SEPARATOR = r"[,;] ?(?:(?:and|or)\b)?|\b(?:and|or)\b"
_INTERVALS = {"()", "[]", "(]", "[)"}
_THOUSANDS = r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)"


def _signs_expanded(text: str) -> list[str]:
    quantity = leading_quantity(text.rpartition("=")[2].strip()) if "±" in text else None
    is_measurement = quantity and quantity.uncertainty and quantity.unit and not quantity.rest
    if not re.search("[±∓]", text) or is_measurement:
        return [text]
    if text.count("±") > 1 and "∓" not in text and text.count("±") <= 4:
        return [whole for sign in "+-" for whole in _signs_expanded(text.replace("±", sign, 1))]
    return [text.translate(str.maketrans("±∓", signs)) for signs in ("+-", "-+")]


def _parts(text: str, thousands: bool) -> list[str]:
    if thousands:
        depth = list(depths(text))
        text = re.sub(_THOUSANDS, lambda found: found[0] if depth[found.start()] else found[0].replace(",", ""), text)
    pieces = [piece for piece in split_outside_brackets(text, _SEPARATOR)[0] if piece]
    if len(pieces) == 1:
        name, _, value = text.rpartition("=") if "∈" not in text else text.rpartition("∈")
        if brackets_around(value.strip()) == "{}" and "{" not in name:
            return list(dict.fromkeys(_parts(value.strip()[1:-1].strip(), thousands=False)))
        if brackets_around(text) == "{}":
            return _parts(text[1:-1].strip(), thousands=False)
    parts = [part for piece in pieces for part in _signs_expanded(as_statement(piece))]
    if not 0 < len(parts) <= MAX_PARTS:
        raise Unreadable(f"an answer must have from 1 to {MAX_PARTS} parts")
    return parts


def _entries(text: str) -> list[str] | None:
    """The entries of a tuple or vector, the rows of a matrix, or the terms of a ratio such as 1:2:3."""
    factor, opening, matrix = text.partition("⟦")
    if opening and factor.strip("([ ") and brackets_around(opening + matrix):
        scale = f"({factor.strip()}{'1' * (factor.strip() == '-')})"
        return _entries("⟦" + re.sub(r"[^&;]*[^&; ][^&;]*", lambda cell: f"{scale}·({cell[0]})", matrix[:-1]) + "⟧")
    text = re.sub(r"^[ABD-OQ-Z](?= ?\(.*,)|^P(?=\(-?\d.*,)", "", text).strip()
    text = re.sub(r"^(\([^;⟦\[]*\))\^\(?⟪?[T⊤]⟫?\)?$", r"\1", text)  # a column, written as a row
    brackets = brackets_around(text)
    if not brackets:
        terms = split_outside_brackets(text, ":")[0]
        return terms if len(terms) > 2 else None
    inside = text[1:-1].strip()
    if brackets_around(inside) == "⟦⟧":
        return _entries(inside)
    rows = [row for row in split_outside_brackets(inside, ";")[0] if row]
    cells = [split_outside_brackets(row, "&" if brackets == "⟦⟧" else ",")[0] for row in rows]
    if len(cells) == 1:
        return cells[0] if len(cells[0]) > 1 and brackets != "{}" else None
    return [row[0] if len(row) == 1 else f"[{','.join(row)}]" for row in cells] or None


def _compare_sequences(answer: list[str], gold: list[str], context: Context) -> Result:
    if len(answer) != len(gold):
        return different(f"the answer has {len(answer)} parts and the gold {len(gold)}")
    return all_of(_compare(*pair, context) for pair in zip(answer, gold, strict=True))


def _compare_values(answer: str, gold: str, context: Context) -> Result:
    if same_text(answer, gold):
        return equivalent("the answers are written alike")
    entries, gold_entries = _entries(answer), _entries(gold)
    if entries and gold_entries:
        brackets = {brackets_around(answer), brackets_around(gold)}
        is_vector = "⟦" in answer + gold or brackets_around(entries[0]) or re.search("vector|matrix", context.question)
        if len(entries) == 2 and len(brackets & _INTERVALS) == 2 and not is_vector:
            return different("one interval is open and the other closed")
        return _compare_sequences(entries, gold_entries, context)
    if entries or gold_entries:
        return undecided("only one side is a tuple or a matrix")
    if all(re.fullmatch(r"\d\d?:[0-5]\d", side) for side in (answer, gold)):
        return undecided("these may be times of day or ratios")
    try:
        result = compare_scalars(answer, gold, context)
    except Unreadable as error:
        result = undecided(str(error))
    words = compare_words(answer, gold, context)
    are_words = _is_word(answer) and _is_word(gold) and context.kind != "expression"
    return words if are_words or words.verdict != "undecided" else result


def _is_word(text: str) -> bool:
    """Whether a run of letters must not be read as a product: "salt" is not "last"."""
    is_run_of_alphabet = "".join(sorted(text)) in "abcdef"
    return bool(re.fullmatch("[A-Za-z]{3,}", text) and re.search("[aeiou]", text) and not is_run_of_alphabet)


def _compare_chains(answer: Statement, gold: Statement, context: Context) -> Result:
    """Every value that the answer sets equal must be the gold, or a rounding of the one that is."""
    values, targets = list(answer.values), list(gold.values)
    if len(values) > 1 and not any(map(is_symbolic, targets)):
        values = [value for value in values if not is_working(value, values[-1])] or values
    results = [any_of(_compare_values(value, target, context) for target in targets) for value in values]
    matched = next((value for value, result in zip(values, results, strict=True) if result), None)
    if matched is None or len(values) == 1:
        return results[-1]
    has_working = is_symbolic(matched) and not is_symbolic(values[-1])
    for value, result in zip(values, results, strict=True):
        if not result and not approximates(value, matched, context):
            return undecided("the answer goes on to a value that the gold lacks") if has_working else result
    return next(filter(None, results))


def _compare_statements(answer_text: str, gold_text: str, context: Context) -> Result:
    if any(split_outside_brackets(text, INEQUALITY)[1] for text in (answer_text, gold_text)):
        return compare_inequalities(answer_text, gold_text, context)
    answer, gold = (value_of(read_statement(text), context) for text in (answer_text, gold_text))
    answer = with_arguments_of(answer, gold)
    gold = gold if "=" in answer_text else without_subject(gold)
    is_equation = [not side.name and len(side.values) > 1 and is_symbolic(side.values[0]) for side in (answer, gold)]
    if any(is_equation) or names_clash(answer, gold, context.question):
        return compare_as_equations(answer_text, gold_text, context.question)
    return _compare_chains(answer, gold, context)


def _attempt(answer: str, gold: str, context: Context) -> Result:
    check_time()
    if same_text(answer, gold):
        return equivalent("the answers are written alike")
    try:
        return _compare_statements(answer, gold, context)
    except Unreadable as error:
        return undecided(str(error))


def _named_entries(part: str) -> list[str] | None:
    """The entries of a tuple, with their names if it is ``(x, y) = (1, 2)``."""
    statement = read_statement(part)
    entries, names = _entries(statement.values[0]), _entries(statement.name)
    if not entries or len(statement.values) > 1:
        return None
    if names and len(names) == len(entries):
        return [f"{name}={entry}" for name, entry in zip(names, entries, strict=True)]
    return entries


def _in_order(parts: list[str], context: Context) -> list[str] | None:
    """Parts that each name another unknown, in the order in which bare values would be given."""
    statements = [read_statement(part) for part in parts]
    names = [statement.name for statement in statements]
    are_roots = {statement.stem for statement in statements} in ({"x"}, {"λ"})
    if not all(names) or len(set(names)) < len(names) or are_roots or len(names) < 2:
        return None
    return [parts[names.index(name)] for name in order_of(names, context.question)]


def _as_solutions(parts: list[str], context: Context) -> list[str]:
    """Turn ``x = 1, y = 2 or x = 3, y = 4`` into two tuples."""
    stems = [read_statement(part).stem for part in parts]
    size = len(set(stems))
    if not all(stems) or not 1 < size < len(parts) or stems != stems[:size] * (len(parts) // size):
        return parts
    groups = [parts[start : start + size] for start in range(0, len(parts), size)]
    return [f"({','.join(_in_order(group, context) or group)})" for group in groups]


def _compare_unordered(answer: list[str], gold: list[str], context: Context) -> Result:
    unused, outcomes = list(answer), []
    for part in gold:
        results = []
        for candidate in unused:
            results.append(_attempt(candidate, part, context))
            if results[-1]:
                unused.remove(candidate)
                break
        outcomes.append(any_of(results))
    return all_of(outcomes)


def _compare_with_one(answer: list[str], gold: str, context: Context) -> Result:
    """An answer may say one thing twice, as in "1/2 or 0.5". Anything else beside the gold is a rival."""
    results = [_attempt(part, gold, context) for part in answer]
    if any(results) and not all(results):
        return different("the answer has parts that the gold lacks")
    return results[0] if len(results) == 1 else all_of(results)


def _compare_lists(answer: list[str], gold: list[str], context: Context, is_tuple: bool) -> Result:
    if len(answer) != len(gold):
        if re.search("[a-z]{4}|…", unmarked(" ".join(answer + gold)).replace("part ", "")):
            return undecided("free text needs a judge")
        return different(f"the answer has {len(answer)} parts and the gold {len(gold)}")
    named, gold_named = _in_order(answer, context), _in_order(gold, context)
    if named and gold_named:
        mine, theirs = ({read_statement(part).name: part for part in side} for side in (named, gold_named))
        if mine.keys() == theirs.keys():
            named = [mine[name] for name in theirs]
        elif mine.keys() & theirs.keys():
            return undecided("the answers name different unknowns")
    elif not is_tuple and len({read_statement(part).stem for part in named or gold_named or ()}) == 1:
        named = gold_named = None  # indices alone, as in r_1 and r_2, fix no order
    if named or gold_named or is_tuple or fixes_order(context.question):
        return all_of(_attempt(*pair, context) for pair in zip(named or answer, gold_named or gold, strict=True))
    return _compare_unordered(answer, gold, context)


def _compare_parts(answer: list[str], gold: list[str], context: Context) -> Result:
    answer, gold = _as_solutions(answer, context), _as_solutions(gold, context)
    entries = [_named_entries(side[0]) if len(side) == 1 else None for side in (answer, gold)]
    has_names = any(side and "=" in side[0] for side in entries)
    if any(entries) and (len(answer) != len(gold) or (has_names and all(entries))):
        if {*map(brackets_around, [*answer, *gold])} & (_INTERVALS - {"()"}) and max(len(answer), len(gold)) == 2:
            return undecided("one side is an interval and the other two values")
        return _compare_lists(entries[0] or answer, entries[1] or gold, context, is_tuple=True)
    if len(gold) == 1:
        return _compare_with_one(answer, gold[0], context)
    return _compare_lists(answer, gold, context, is_tuple=False)


def _is_chain(text: str) -> bool:
    return bool(split_outside_brackets(text, INEQUALITY)[1]) and not split_outside_brackets(text, _SEPARATOR)[1]


def _readings(answer: str, gold: str, context: Context) -> Iterator[Result]:
    is_same_chain = _is_chain(answer) and _is_chain(gold) and _attempt(answer, gold, context)
    if (is_real_set(answer) or is_real_set(gold)) and not is_same_chain:
        with suppress(Unreadable):
            yield compare_real_sets(answer, gold)
            return
    if {brackets_around(answer), brackets_around(gold)} == {"()", "{}"} and all("," in side for side in (answer, gold)):
        inside = (answer if answer[0] == "{" else gold)[1:-1]
        if split_outside_brackets(inside, ",")[1]:
            yield different("one side is a set and the other a tuple or an interval")
            return
    if re.search(INEQUALITY, gold) and bool(re.search(r"\bor\b", answer)) != bool(re.search(r"\bor\b", gold)):
        raise Unreadable("only one side joins its conditions with 'or'")
    parts, gold_parts = _parts(answer, thousands=True), _parts(gold, thousands=True)
    yield _compare_parts(parts, gold_parts, context)
    if len(parts) == 1 and len(gold_parts) == 2 and " or " in gold:
        # The gold may say one thing twice, as in "1/2 or 0.5".
        yield all_of(_attempt(parts[0], part, context) for part in gold_parts)
    # "100,200" is one number or two; "1,000" is always one.
    if re.search(r"\d,[1-9]\d\d", answer + gold) and not re.search(r"\d,0\d\d", answer + gold):
        yield _compare_parts(_parts(answer, thousands=False), _parts(gold, thousands=False), context)


def _compare(answer: str, gold: str, context: Context) -> Result:
    try:
        return any_of(_readings(answer, gold, context))
    except Unreadable as error:
        return undecided(str(error))


def compare_mathematics(answer: str, gold: str, context: Context) -> Result:
    """Compare two answers in linear spelling."""
    (answer, domain), (gold, gold_domain) = without_prose(answer), without_prose(gold)
    if re.search(r"\+ ?C$", gold) and not re.search(r"\b[cK]\b", gold):  # a constant of integration
        answer = re.sub(r"\+ ?[cK]$", "+ C", answer)
    is_narrowed = "whole" in (domain, gold_domain) and is_real_set(gold) and "integer" not in context.question
    if domain != gold_domain and ((domain and gold_domain) or is_narrowed):
        return undecided("the answers range over different numbers")
    return _compare(answer, gold, context)
