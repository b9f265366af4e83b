"""A second value of the answer's kind, in the text around it.

Right responses mention other values all the time, so one counts only where the words show that it competes.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from sciverify.answers.chemistry import is_formula
from sciverify.answers.commitment import OR_ABROAD, SENTENCE_END, sentence_before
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


_SOURCE = _any(
    r"(?:my|the)~(?:code|program|script|calculator|gut) simulation colleague friend teacher key manual (?:text)?book "
    r"tables? authors people others (?:another|other|second|different)~(?:method|approach|source)s? some(?=~would)"
)
_SAYS = _any(
    r"says? said gets? got gives gave obtains? finds? print\w+ returns? lists? suggests reports? shows has yields"
)
_ARGUES = _any(
    r"(?:argues?|made|case|votes?)~for insists?~on (?:swears?|argue~that)~it(?:'s|~is) should~accept ,~try "
    r"I~(?:also~(?:got|get|found)|would~(?:pick|choose|say)|lean~towards?) other~hand~,~points~to"
)
_REVISES = _any(
    r"answer~(?:is|becomes) (?:reduces|lowers|raises|changes)~(?:it|this|that|the~answer)~to brings~us~to "
    r"check\w*~again~(?:gives|yields) (?:total|count|result)~(?:rises|falls|drops)~to "
    r"(?:honest|true|real|actual)~\w+~comes~to"
)
_OFFERS = re.compile(
    rf"(?i)(?:\b{_SOURCE} (?:\w+ )?{_SAYS}|(?:\b|(?=,)){_ARGUES}|\b{_REVISES})(?: about| around| option| [a-z]+ly)? \Z"
)
_OTHER_READING = re.compile(
    r"(?i)\b(?:convention|interpret|re-?(?:check|count|comput|calculat)|(?:count|start)ing from)"
)
_SUPPOSES = re.compile(r"If [^,]+, (?:it is|it's|you get) \Z")
_CONCLUDES = r"(?:(?:so|thus|hence|therefore),? )"
_CONDITION = _any(r"when if unless under with without otherwise according assuming counting depending")
_ALSO = _any(r"also too as~well equally just~as instead no~worse")
_IS_GOOD = _any(r"right correct possible plausible likely good valid acceptable reasonable defensible fine an~option")
_FITS = _any(r"works? fits? solves? satisf\w+ match\w*")
_PRAISE = re.compile(
    rf"(?=.*\b{_ALSO}\b)(?:\w+ )?(?:(?:is|be|seems?|looks?|sounds?) (?:{_ALSO} |an? )*{_IS_GOOD}|{_FITS})\b|"
    r"(?:is|be|remains|seems|looks|sounds) (?:(?:the |an? )?(?:right |correct |fair |better )?answer\W*\Z|"
    r"a (?:close second|candidate|possibility)|(?:better|possible|plausible)\W*\Z)|"
    r"(?:could|might) be (?:right|correct)\b|has [\w ]+ going for|wouldn't surprise|can(?:not|'t) be ruled out"
)
_SENTENCE_END = re.compile(rf"{SENTENCE_END.pattern}|\.[*$]* +(?=[\d$])")
_EXPLAINS = re.compile(r"[\s$*\\)]*(?:[a-z]+)?:")  # the answer's parts
_CLAUSE_END = re.compile(rf"\Z|[,;:(—]|(?:{_CONDITION}|{_ALSO}|{_any('for~this here but though')})\b")
_CLAUSE_START = re.compile(
    r"(?i)(?:^|[,;(/—，]|\b(?:and|but|or|that|though|however|then|again|course|versus|vs\.?))(?: about| option)? ?\Z|"
    r"^option \Z"
)
_NAMES_ITS_CASE = re.compile(rf"[\s$*\\)]*(?:{_CONDITION}\b|\([a-z][a-z ]+\))")
_OTHER_LABEL = re.compile(
    r"(?i)\b(?:alt|alternat\w+|backup|fallback|runner.up|(?:second|other) (?:choice|answer|option|possibility))\W*: \Z"
)
_LISTED = re.compile(
    r"(?i)(?:(?<!here )\bare|\bbetween|\bboth|:) ((?:\S+, )*\S+) and \W*\Z|^ *([-*•]) ([^:\n]{1,30})\n *\2 \W*\Z", re.M
)
_REJECTS_OR_CHECKS = re.compile(
    "(?i)\\b"
    + _any(
        r"reject discard extraneous spurious invalid unphysical wrongly incorrect fail violat mistake slip trap forget "
        r"impossible tempting too~[a-z]{3} only~(?:for|if|when) as~(?:required|expected|given) "
        r"(?:is|was|would~be)~wrong(?!\W*$) (?:does|do|is)(?:~not|n't) "
        r"indeed for~example consistent agree confirm within were you~(?:take|use) close~to which~(?:matches|supports)"
    )
)
_NO_UNIT = re.compile(rf"{_CONDITION}|{_any('in at as is are a an am us')}")
_TOKEN = re.compile(r"[,;:](?= )|\S+?(?=[,;:]? |\Z)")
_WORD = re.compile(r"\(?[^\W\d_](?:[^\W\d_A-Z]|['’.-])+[).!?]*|a|I(?:['’]\w+)?|[,;:/—(]")
_MAY_HOLD_A_VALUE = re.compile(rf"[\d$\\=]|\b[A-HJ]\b|[A-Z]\w?[A-Z]|{'|'.join(SMALL_NUMBERS[2:])}")


class _Value(NamedTuple):
    opens: bool  # no other value comes before it in its sentence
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
    # Only the very same words name the same thing: "the average speed" is not "the speed".
    named = "|".join(re.findall(r"(?i)\b(?:the|its|her|his) ([a-z ]+?) is\b", lead)) or "answer"
    subject = rf"(?:the (?:{named}|total|result|count)|it) (?:is|becomes) \Z"
    restated = re.compile(rf"(?i){_CONCLUDES}?{subject}")

    def is_stated(value: _Value, sentence: str) -> bool:
        in_other_reading = _OTHER_READING.search(sentence) and re.search(rf"(?i)\b{subject}", value.before)
        says_it = _OFFERS.search(value.before) or _SUPPOSES.match(value.before)
        return bool(in_other_reading or says_it or (value.opens and restated.match(value.before)))

    def is_other(value: _Value) -> bool:
        is_like = _kind(value.text) in (kind, "number" if isinstance(kind, frozenset) else kind)
        return bool(kind) and value.name in ("", *names) and is_like and not _restates(value.text, own, is_gold)

    for value in _values(listed[1] or listed[3]) if listed else ():
        if is_other(value):
            return value.text
    rival, after_or = None, OR_ABROAD.match(after)
    for number, sentence in enumerate(_SENTENCE_END.split(after[after_or.end() :] if after_or else after)):
        values = list(_values(sentence)) if _MAY_HOLD_A_VALUE.search(sentence) else []
        if not number and values and values[0].before == "=" and is_other(values[0]):
            return values[0].text
        is_remark = _REJECTS_OR_CHECKS.search(sentence) or _EXPLAINS.match(sentence)
        has_cases = bool(not number and _NAMES_ITS_CASE.match(sentence))
        for value in values:
            follows_or = after_or and not number and value.before.count(" ") < 2
            if not is_remark and (follows_or or _is_put_forward(value, has_cases)) and is_other(value):
                return value.text
            # A stated value that others follow is a step of an explanation.
            stated = not is_remark and _CLAUSE_END.match(value.after) and is_stated(value, sentence)
            rival = value.text if stated and is_other(value) else None
    return rival


def _is_put_forward(value: _Value, has_cases: bool) -> bool:
    """Whether it is praised, or given for a case of its own: "15 also fits", "15 if order counts"."""
    if _OTHER_LABEL.search(value.before):
        return True
    is_a_case = _NAMES_ITS_CASE.match(value.after) if has_cases else re.match(r"if\b|when(?! round)", value.after)
    is_right = not value.before and not value.text.isalpha() and re.fullmatch(r"is (?:right|correct)[.!]?", value.after)
    is_praised = is_right or (_PRAISE.match(value.after) and ", but " not in value.after)
    return bool(_CLAUSE_START.search(value.before) and (is_a_case or is_praised))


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
        follows_value = bool(tokens) and not tokens[-1][0] and tokens != [(False, "A")]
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
            yield _Value(place < 2, "=" if equals and not name else before, name, text, after)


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
