"""`check`: extract the final answer, pick the rules for the gold's kind, and ask a judge if they cannot decide."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sciverify.answers import chemistry, choices, sequences
from sciverify.answers.commitment import NoAnswer, calls_it_a_bound
from sciverify.answers.extra import MissingExtra
from sciverify.answers.extraction import final_answer, gold_answer
from sciverify.answers.judges import Judge, ask
from sciverify.answers.limits import MAX_ANSWER_CHARS, MAX_RESPONSE_CHARS, OutOfTime, time_limit
from sciverify.answers.mathematics import compare_mathematics
from sciverify.answers.notation import plain, tidy, unmarked
from sciverify.answers.questions import asks_bound, asks_rewriting, asks_temperature_change, quotes
from sciverify.answers.rivals import rival_of
from sciverify.answers.units import read_unit
from sciverify.answers.verdicts import Context, Result, Unreadable, different, equivalent, undecided
from sciverify.answers.words import compare_words, same_text
from sciverify.data.errors import TaskError


def _verbatim(text: str) -> str:
    """Raw text without LaTeX wrappers. In SMILES, a backslash is a bond and not a command."""
    text = re.sub(r"(?i)^(?:[a-z]{5,}, )?smiles\s*[:=]?\s+|</?smiles>", "", text)
    text = re.sub(r" \([a-z ]{5,}\)$", "", text)
    return re.sub(r"\\(?:text\w*|math\w+|ce)\{(.*)\}", r"\1", text).replace("\\#", "#").strip("`$ ")


def _compare_linear(answer: str, gold: str, context: Context) -> Result:
    if same_text(answer, gold):
        return equivalent("the answers are written alike")
    words, kind = compare_words(answer, gold, context), context.kind
    if words and (kind in ("", "text") or context.synonyms):
        return words
    if kind == "chemicalequation" or (not kind and chemistry.is_reaction(gold)):
        return chemistry.compare_reactions(answer, gold)
    if kind == "sequence" or (not kind and (sequences.is_sequence(gold) or sequences.is_sequence(answer))):
        return sequences.compare_sequences(answer, gold)
    if kind == "chemicalformula" or (not kind and chemistry.is_formula(gold) and chemistry.is_formula(answer)):
        return chemistry.compare_formulas(answer, gold, context.question)
    # Capitals in a row are a name or a code, in which order matters: "IV" is not "VI".
    are_codes = all(re.fullmatch(r"(?:[A-Z]+\d*){2,}", unmarked(side)[:12]) for side in (answer, gold))
    if (kind == "text" and not re.search(r"\d|,| and ", gold)) or (are_codes and kind != "expression"):
        return words
    result = compare_mathematics(answer, gold, context)
    is_task = result and re.search(r"..[-+/^!(].|.[-+/^(]..", answer) and asks_rewriting(context.question)
    if is_task and quotes(context.question, answer) and not quotes(context.question, gold):
        return undecided("the answer repeats the expression in the question")
    return result


def _compare_option(answer: str, option: str, context: Context) -> Result:
    try:
        return _compare_linear(answer, option, replace(context, kind="", question=""))
    except Unreadable as error:
        return undecided(str(error))


def _compare(answer: str, gold: str, context: Context) -> Result:
    if answer == gold:
        return equivalent("the answers are written alike")
    if max(len(answer), len(gold)) > MAX_ANSWER_CHARS:
        return undecided(f"an answer is longer than {MAX_ANSWER_CHARS} characters")
    options = choices.read_options(context.question[-8000:])
    asks_smiles = "smiles" in context.question.lower() and not options and re.fullmatch(r"\S*[CNOcno]\S*", gold)
    if context.kind == "smiles" or (not context.kind and (asks_smiles or chemistry.is_structure(_verbatim(gold)))):
        return chemistry.compare_structures(_verbatim(answer), _verbatim(gold))
    answer, gold = (plain(sequences.without_header(text)).removesuffix(".").strip() for text in (answer, gold))
    compare = partial(_compare_option, context=context)
    if context.kind == "multiplechoice" or (not context.kind and choices.is_choice(gold, options, compare)):
        return choices.compare_choices(answer, gold, options, compare)
    return _compare_linear(answer, gold, context)


def _is_gold(value: str, gold: str, context: Context) -> bool:
    with suppress(Unreadable):
        return bool(_compare(value, gold, context))
    return False


def _by_rules(response: str, gold: str, context: Context, timeout: float) -> Result:
    if len(response) > MAX_RESPONSE_CHARS:
        return different(f"the response is longer than {MAX_RESPONSE_CHARS:,} characters")
    try:
        # A gold in words may itself hold "is" or "either".
        bare = response.strip(" \n.")
        is_bare = " " in gold and bare.casefold() == gold.casefold()
        before, answer, after = ("", bare, "") if is_bare else final_answer(response)
    except NoAnswer as error:
        return different(str(error))
    try:
        with time_limit(timeout):
            result = _compare(answer, gold, context)
            if result and calls_it_a_bound(before, answer, after) and not asks_bound(gold + context.question):
                result = undecided("the answer is only a bound")
            if result and (rival := rival_of(before, answer, after, partial(_is_gold, gold=gold, context=context))):
                result = undecided(f"the response also offers {rival}")
    except (Unreadable, MissingExtra) as error:
        result = undecided(str(error))
    except OutOfTime:
        result = undecided(f"the comparison took more than {timeout:g} s")
    except RecursionError:
        result = undecided("the answer is nested too deeply")
    return replace(result, answer=answer)


_KINDS = {kind: kind for kind in "quantity expression smiles chemicalformula chemicalequation sequence text".split()}
_KINDS |= dict.fromkeys(("multiplechoice", "choice", "mcq"), "multiplechoice")
_KINDS |= {"inchi": "smiles", "dna": "sequence", "rna": "sequence", "protein": "sequence", "peptide": "sequence"}


def check(
    response: str,
    gold: str,
    question: str | None = None,
    answer_type: str | None = None,
    *,
    rtol: float = 0.0,
    atol: float = 0.0,
    unit: str | None = None,
    temperature_difference: bool | None = None,
    synonyms: Collection[Collection[str]] = (),
    judge: Judge | None = None,
    timeout: float = 2.0,
) -> Result:
    r"""Judge whether a response ends in the gold answer.

    No response raises an exception, and none is run as code. An empty gold or a bad option raises `TaskError`.

    Args:
        response: The whole response, or a bare answer.
        gold: The trusted answer.
        question: Supplies the options of a multiple choice, and the unit or order that it asks for.
        answer_type: ``Quantity``, ``Expression``, ``MultipleChoice``, ``ChemicalFormula``, ``ChemicalEquation``,
            ``SMILES``, ``Sequence`` or ``Text``. With any other value, the gold's form decides.
        rtol: A number also passes if ``|answer - gold| <= atol + rtol * |gold|``.
        atol: As above, in the gold's unit.
        unit: The unit of a number that is written without one.
        temperature_difference: Whether 1 °C is 1 K. By default the question decides.
        synonyms: Groups of names that mean the same.
        judge: Asked when the rules give ``undecided``.
        timeout: Seconds of CPU time for the rules.

    >>> check(r"So the distance is $\boxed{1500\,\mathrm{m}}$.", "1.5 km").verdict
    'equivalent'
    >>> check("5 kg", "5 m").reason
    'kg and m measure different things'
    """
    if not all(math.isfinite(bound) and bound >= 0 for bound in (rtol, atol)) or not timeout > 0:
        raise TaskError(f"rtol={rtol} and atol={atol} must be finite and at least 0, and timeout={timeout} above 0")
    if unit is not None and not read_unit(unit := tidy(unit)):
        raise TaskError(f"unit={unit!r} is not a known unit; write it as in 'kJ/mol'")
    if any(isinstance(group, str) for group in synonyms):
        raise TaskError("synonyms must be groups of names, such as [['table salt', 'NaCl']]")
    try:
        expected = gold_answer(gold) if isinstance(gold, str) else ""
    except NoAnswer as error:
        raise TaskError(f"gold={gold[:80]!r} has a box that is never closed") from error
    if not expected:
        raise TaskError(f"gold={gold!r} holds no answer; give it as text")
    question = question or ""
    is_difference = asks_temperature_change(question) if temperature_difference is None else temperature_difference
    kind = _KINDS.get(re.sub("[^a-z]", "", (answer_type or "").lower()), "")
    result = _by_rules(response, expected, Context(question, kind, rtol, atol, unit, is_difference, synonyms), timeout)
    return ask(judge, question, gold, response, result) if judge and result.verdict == "undecided" else result
