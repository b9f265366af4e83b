"""A place where a response marks an answer, and the other answers that it offers beside that one."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from sciverify.answers.commitment import SENTENCE_END, WITHDRAWAL, NoAnswer, sentence_before
from sciverify.answers.notation import split_outside_brackets

_MOST_REPEATS = 4
_CONNECTIVE = re.compile(r"(?i)\b(?:or|and|if|otherwise|while|whereas|vs|versus|equivalently|i\.e)\b")
_CONDITION = re.compile(r"(?i)^\W*(?:if|assuming|case \w+)\b|\b(?:interpretation|reading|convention)\b")
_OTHERWISE = re.compile(r"(?i)\W*(?:otherwise|if not|else)\b")
_PROSE = re.compile(
    r"((?<![\\\w])(?!and\b)(?:[A-Za-z][a-z]{2,}|[Ss]o|[Ii][fnst]|[Aa][nst]|[Bb][ey]|o[fnr]|to|[Ww]e)\b|:)"
)
_LIST_OPENING = re.compile(r"(?i)is|are|so|thus|hence|therefore|get|gives|:")
_LIST_JOINT = r"[,;](?: *and\b)?(?!\d{3}\b)|\band\b"
_DELIMITER = re.compile(r"\\text\{(?= ?and)|(?<=and) ?\}|[$*]|\\(?:[][(),; ]|q?quad)")
_LISTED_VALUE = re.compile(r"(?=.*\d)(?:\\(?:[dt]?frac|sqrt|pi)|[-+\d./^{}() ])++(?:[A-Za-z/]{1,3})?|\(?[A-J]\)?")
_HERE = "\ue000"  # stands for the box in its list
_ROOT_INDEX = re.compile(r"(?:(?<=^[xλ])|(?<=^\\lambda))(?:_?\{?\d\}?|[₁-₉])$")
_PUNCTUATION = re.compile(r"(?i)(?:[\s$,;.*/()\[\]-]|\\q?quad|\\text\{|\\|\}|\w(?:_\S+)? ?=|\w\)|and|or|the|final)*+")
_WRAPPERS = (*((mark, mark) for mark in ("**", "*", "`", "$$", "$", '"')), ("\\(", "\\)"), ("\\[", "\\]"))


@dataclass(frozen=True)
class Mark:
    start: int
    end: int
    text: str


def unwrapped(text: str) -> str:
    """The text without Markdown emphasis, mathematics delimiters and a closing full stop."""
    for _ in range(4):
        text = re.sub(r"^\*\*\s", "", text.lstrip(": \n")).strip()
        text = text.removesuffix(".") if not text.endswith(("..", "right.")) else text
        for opening, closing in _WRAPPERS:
            inside = text[len(opening) : -len(closing)]
            if text.startswith(opening) and text.endswith(closing) and inside and closing not in inside:
                text = inside
    text = re.sub(r"(?<![\w)])\*\*(?=\S)([^*]+)\*\*", r"\1", text)
    return text.removeprefix("**").removesuffix("**").strip()


def _skeleton(text: str) -> str:
    return re.sub(r"\b\w\b|[\W\d]", "", text)


def _are_side_by_side(text: str, first: Mark, second: Mark) -> bool:
    """Whether two marks are offered together: in one sentence, as like items, or each for a case of its own."""
    gap = text[first.end : second.start]
    if len(gap) > 400 or WITHDRAWAL.search(gap):
        return bool(_PUNCTUATION.fullmatch(gap))
    leads = [sentence_before(text, mark.start) for mark in (first, second)]
    one_sentence = len(gap) < 80 and not re.search(
        r"(?<!vs)(?<!i\.e)[.!?]\s|\n\n|\b(?:so|hence|thus|therefore)\b|answer", gap
    )
    return bool(
        _PUNCTUATION.fullmatch(gap)
        or (one_sentence and _CONNECTIVE.search(gap))
        or (_skeleton(gap) == _skeleton(leads[0]) and not re.search("(?i)=|step", gap))
        or all(map(_CONDITION.search, leads))
        or _OTHERWISE.match(leads[1])
    )


def with_neighbours(text: str, marks: list[Mark]) -> Mark:
    """The last mark, joined with those offered beside it. An earlier one that the response corrects does not count."""
    first = len(marks) - 1
    while first and _are_side_by_side(text, marks[first - 1], marks[first]):
        first -= 1
    answers = [unwrapped(mark.text) for mark in marks[first:]]
    if len(answers) > _MOST_REPEATS and len(set(answers)) == 1:
        raise NoAnswer("the response is caught in a loop")
    return Mark(marks[first].start, marks[-1].end, ", ".join(dict.fromkeys(answers)))


def with_listed_values(text: str, box: Mark) -> Mark:
    r"""A box with the other values of its unknown that are listed around it, as in ``x_1 = 1, x_2 = \boxed{2}``."""
    *opening, before = _PROSE.split(sentence_before(text, box.start))
    after, *closing = _PROSE.split(SENTENCE_END.split(text[box.end : box.end + 200])[0], maxsplit=1)
    named = re.match(r"[^=,]{1,12}=", box.text)
    run = _DELIMITER.sub(" ", f"{before}{named[0] if named else ''}{_HERE}{after}").strip(" .")
    items = split_outside_brackets(run, _LIST_JOINT)[0]
    # Prose may own the values next to it, as in "adding 3 and 4, ..." and "..., 3 more than before".
    if opening and not _LIST_OPENING.fullmatch(opening[-1]):
        items = [item for index, item in enumerate(items) if _HERE in item or (index and "=" in item)]
    if closing and _HERE not in items[-1]:
        items.pop()
    unknowns: defaultdict[str, list[str]] = defaultdict(list)
    name = ""
    for item in items:
        left, equals, value = map(str.strip, item.rpartition("="))
        name = _ROOT_INDEX.sub("", left) if equals else name
        if value.startswith(_HERE) or _LISTED_VALUE.fullmatch(value):
            unknowns[name].append(box.text if value.startswith(_HERE) else value)
    values = next((values for values in unknowns.values() if box.text in values), [box.text])
    return replace(box, text=", ".join(values))
