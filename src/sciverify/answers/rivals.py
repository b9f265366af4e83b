"""A second value of the answer's kind, in the text around it. Its place in a clause shows whether it is offered."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from sciverify.answers.chemistry import is_formula
from sciverify.answers.commitment import SENTENCE_END, sentence_before
from sciverify.answers.expressions import symbols_of
from sciverify.answers.extra import MissingExtra
from sciverify.answers.limits import check_time
from sciverify.answers.notation import FUNCTIONS, brackets_around, plain, split_outside_brackets, unmarked
from sciverify.answers.scalars import SMALL_NUMBERS, approximates, read_scalar
from sciverify.answers.units import read_unit
from sciverify.answers.verdicts import Context, Unreadable


def _any(words: str) -> str:
    """A pattern for any of these, in which `~` is a space."""
    return f"(?:{'|'.join(words.split())})".replace("~", " ")


_SAYS = _any(
    r"says? said gets? got obtain\w* finds? found computed? calculated? printed prints returns returned lists? listed "
    r"claims? suggests? reports? insists?~on argues?~for (?:made|case)~for points~to shows accepts? picks? "
    r"choose mark prefers? try (?:go|went)~with votes?~for bet~on lean\w*~towards? consider "
    r"(?:key|book)~has (?:method|approach)~\w+s"
)
_BECOMES = _any(r"is be was becomes? equals gives yields to at about around nearer~to closer~to")
_CONDITION = _any(r"when if unless under with without otherwise according assuming counting depending")
_STANDS = _any(r"also too as~well equally instead remains? cannot can't could might may")
_IS_GOOD = _any(
    r"right correct possible plausible likely good fair valid acceptable reasonable defensible fine answer "
    r"second option candidate possibility works? fits? solves? satisf\w+ match\w* going~for ruled~out surprise better"
)
_SENTENCE_END = re.compile(rf"{SENTENCE_END.pattern}|\.[*$]* +(?=[\d$])")
_EXPLAINS = re.compile(r"[\s$*\\)]*:|In [a-z]+s,? (?:this|that) is|In (?:binary|base)")  # its parts, or other units
_CLAUSE_END = re.compile(rf"\Z|[,;:(—]|(?:{_CONDITION}|{_STANDS}|{_any('for~this by here but though')})\b")
# What "we get" is a step of the working.
_SPEAKER = re.compile(rf"(?i)\b(?<!we ){_SAYS}(?: {_any('about around only also either option')})? \Z")
_PRAISE = re.compile(
    rf"(?i)(?:(?:{_STANDS}|is|are|would|wouldn't|has|seems?|looks?|sounds?) (?:[\w']+ ){{0,4}})?{_IS_GOOD}\b"
)
_CLAUSE_START = re.compile(
    r"(?i)(?:^|[,;(/—，]|\b(?:and|but|or|that|though|however|then|again|course|versus|vs\.?))(?: about)? ?\Z"
)
_OTHER_LABEL = re.compile(r"(?i)\b(?:alt\w*|backup|fallback|runner.up|second \w+|other \w+)\W*: \Z")
_LISTED = re.compile(
    r"(?i)(?:(?<!here )\bare|\bbetween|\bboth|:) ((?:\S+, )*\S+) and \W*\Z|^ *([-*•]) (.{1,30})\n *\2 \W*\Z", re.M
)
_REJECTS = re.compile(
    "(?i)\\b"
    + _any(
        r"reject discard extraneous spurious invalid unphysical wrongly incorrect fail violat mistake slip trap forget "
        r"impossible tempting too~[a-z]{3} only~(?:for|if|when) as~(?:required|expected) "
        r"(?:is|was|would~be)~wrong(?!\W*$) (?:does|do|is)(?:~not|n't)"
    )
)
_NO_UNIT = re.compile(rf"{_CONDITION}|{_any('in at as is are a an am us')}")
_TOKEN = re.compile(r"[,;:](?= )|\S+?(?=[,;:]? |\Z)")
_WORD = re.compile(r"\(?[^\W\d_](?:[^\W\d_A-Z]|['’.-])+[).!?]*|a|I(?:['’]\w+)?|[,;:/—(]")
_MAY_HOLD_A_VALUE = re.compile(rf"[\d$\\=]|\b[A-HJ]\b|[A-Z]\w?[A-Z]|{'|'.join(SMALL_NUMBERS[2:])}")


class _Value(NamedTuple):
    before: str
    name: str
    text: str
    after: str


def rival_of(before: str, answer: str, after: str, is_gold: Callable[[str], bool]) -> str | None:
    """A value that the response, which is these three in a row, offers besides ``answer``."""
    listed = _LISTED.search(before[-200:])
    if not listed and not _MAY_HOLD_A_VALUE.search(after):
        return None
    lead, own = _linear(f"{sentence_before(before, len(before))} {answer}"), _linear(answer).rpartition("=")[2].strip()
    kind, names = _kind(own), re.findall(r"(\S+?) ?=", lead)
    subjects = "|".join(["it|this|that|us|answer|total|result|count|value", *re.findall(r"([a-z]{3,}) is\b", lead)])
    same_subject = re.compile(rf"(?i)\b(?:{subjects})(?:'s|(?: [a-z']+){{0,2}} {_BECOMES})(?: now| then| [a-z]+ly)? \Z")

    def is_other(value: _Value) -> bool:
        is_like = _kind(value.text) in (kind, "number" if isinstance(kind, frozenset) else kind)
        return bool(kind) and value.name in ("", *names) and is_like and not _restates(value.text, own, is_gold)

    for value in _values(listed[1] or listed[3]) if listed else ():
        if is_other(value):
            return value.text
    rival = None
    for number, sentence in enumerate(_SENTENCE_END.split(after)):
        values = list(_values(sentence)) if _MAY_HOLD_A_VALUE.search(sentence) else []
        if not number and values and values[0].before == "=" and is_other(values[0]):
            return values[0].text
        for value in () if _REJECTS.search(sentence) or _EXPLAINS.match(sentence) else values:
            if _is_put_forward(value, in_own_sentence=not number) and is_other(value):
                return value.text
            is_stated = same_subject.search(value.before) or _SPEAKER.search(value.before)
            if is_stated and _CLAUSE_END.match(value.after) and is_other(value):
                rival = value.text
        # An explanation may pass through other results on its way back to the answer.
        if rival and values and is_gold(values[-1].text):
            rival = None
    return rival


def _is_put_forward(value: _Value, in_own_sentence: bool) -> bool:
    """Whether it is praised, or stands for a clause of its own: "15 also fits", "15 if order counts"."""
    if _OTHER_LABEL.search(value.before):
        return True
    if not _CLAUSE_START.search(value.before) and not re.search(r"(?i)\boption \Z", value.before):
        return False
    is_a_case = re.match(rf"{_CONDITION}\b|\([a-z]{{3}}" if in_own_sentence else rf"{_CONDITION}\b", value.after)
    return bool(is_a_case or _PRAISE.match(value.after))


def _linear(text: str) -> str:
    text = text.replace("**", "")
    with suppress(Unreadable, MissingExtra):
        return unmarked(plain(text), " ")
    return text


def _values(sentence: str) -> Iterator[_Value]:
    """Each run of mathematics between words, with its unit."""
    check_time()
    tokens: list[tuple[bool, str]] = []
    depth = 0
    for token in _TOKEN.findall(re.sub(r"^\((?=.*[a-z]{3})", "( ", _linear(sentence))):
        bare = token.strip("().!?")
        is_word = bool(_WORD.fullmatch(token)) and bare not in (*FUNCTIONS, *SMALL_NUMBERS[2:])
        follows_value = bool(tokens) and not tokens[-1][0]
        if is_word and follows_value and (depth > 0 if token == "," else _is_unit(bare)):
            is_word = False
        depth = 0 if is_word else depth + sum(map(token.count, "([{")) - sum(map(token.count, ")]}"))
        tokens.append((is_word, token))
    runs = [(is_word, " ".join(token for _, token in run)) for is_word, run in groupby(tokens, lambda one: one[0])]
    for place, (is_word, text) in enumerate(runs):
        if not is_word:
            name, equals, text = map(str.strip, text.rstrip(".?").rpartition("="))
            text = text.removesuffix(")") if text.count(")") > text.count("(") + text.count("[") else text
            before = f"{runs[place - 1][1]} " if place else ""
            after = runs[place + 1][1] if place + 1 < len(runs) else ""
            yield _Value("=" if equals and not name else before, name, text, after)


def _is_unit(word: str) -> bool:
    with suppress(Unreadable, MissingExtra):
        return not _NO_UNIT.fullmatch(word) and bool(read_unit(word, True))
    return False


def _kind(text: str) -> object:
    """Equal for values that could answer one question. None if there is no telling."""
    if re.match(r"\(?[A-J](?:\)|\.|\Z)", text):
        return "letter"
    if brackets_around(text) and split_outside_brackets(text[1:-1], ",")[1]:
        return "tuple"
    with suppress(Unreadable, MissingExtra):
        if is_formula(text):
            return "formula"
        scalar = read_scalar(text)
        if symbols_of(scalar.tree):
            return "expression" if len(text) > 2 else None
        return (scalar.unit and scalar.unit.dimension) or "number"
    return None


def _restates(text: str, answer: str, is_gold: Callable[[str], bool]) -> bool:
    with suppress(Unreadable):
        return is_gold(text) or approximates(text, answer, Context())
    return False
