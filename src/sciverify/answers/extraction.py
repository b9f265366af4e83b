"""Find the one final answer in a whole response."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from sciverify.answers.extra import MissingExtra
from sciverify.answers.notation import plain, unmarked
from sciverify.answers.quantities import SCALE_WORDS
from sciverify.answers.units import read_unit
from sciverify.answers.verdicts import Unreadable

_WINDOW = 16_384
_BOX = re.compile(r"\\(?:boxed|fbox)\s*(\{)?")
_OPENING_TAG = r"(?is)<(answer|final_answer|solution)>"
_TAG = re.compile(rf"{_OPENING_TAG}((?:(?!<\1>).)*?)</\1>")
_LABEL = re.compile(
    r"(?im)\banswers?\**(?: to [^\n:.]{1,40}?)?(?P<firm>\**[ \t]*[:：=]|\**[ \t]*$(?<![a-z,] answer))|"
    r"\b(?:answers?|correct (?:option|choice))(?: to [^\n:.]{1,40}?)? (?:is|are|would be|should be|must be)\b:?|"
    r"^####(?= *[-$\d][^\n]*\s*\Z)"
)
_FENCE = re.compile(r"```[\w-]*\n(.*?)```", re.DOTALL)
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]+)\*\*")
_COPULA = re.compile(
    r"(?i)\b(?:is|are|equals|gives|get|obtain|becomes|yields|(?:rises|falls|increases|decreases|drops|changes) by|"
    r"comes (?:to|out at)|choose|pick|select|with SMILES|"
    r"therefore|thus|hence|so)\b(?: equal to| given by| at(?= \$?\())?[:,]?(?=\s)"
)
_SENTENCE_END = re.compile(r"(?<!approx)(?<!\bsq)(?<!i\.e)(?<!e\.g)[.!?][*$]*\s+(?=[A-Z*#])|\n")
_EXPLANATION = re.compile(
    r",? \(?(?:because|since|as (?:the|it|this|shown|expected|required)|"
    r"which|due to|and (?:it|this) is(?= [a-z]{4}))\b"
)
_CLAUSE = re.compile(r"(?i)[,;] (?:and|so)\b|\b(?:thus|hence|therefore)\b")
_HEDGE = re.compile(
    r"(?i)\b(?:(?<!who )(?<!that )either(?! (?:case|way))|maybe|perhaps|possibly|"
    r"(?:might|may|could)(?: also| well)? be(?! [a-z]+e[dn]\b)|unsure|guess|"
    r"not (?:entirely |quite )?(?:sure|certain)|alternatively|another (?:possible )?(?:answer|possibility)|"
    r"also (?:possible|acceptable))\b"
)
_WITHDRAWAL = re.compile(
    r"(?i)\b(?:wait(?! times?\b)|actually|on reflection|"
    r"on second thought|scratch that|correction|retract|withdraw|disregard|"
    r"(?:that|this|it|which|answer)(?: is|'s| was| seems| must be) (?:wrong|incorrect|false|not (?:right|correct))|"
    r"(?:cannot|can't|unable to|do not|don't) (?:tell|determine|decide|know|answer|say|be sure)|instead|no,|"
    r"i (?:made an? (?:mistake|error)|was wrong|meant?)|(?:true|real|correct|right) (?:value|result|one) is|"
    r"(?:however|but)\b[^.]{0,100}(?:should|must) be|(?:can't|cannot) be (?:right|correct)|take (?:that|it) back)(?!\w)"
)
_DENIAL = re.compile(
    r"(?i)(?:\bnot|n't|\bnever|\bcannot|\\neq?|≠|\s[<>]|\\[lg]eq?|\b(?:at least|at most|than))"
    r"(?: be| is| equal(?: to)?|:)?[\s$*(\\]*\Z|\b(?:wrong|incorrect) (?:\w+ ){0,2}\W*\Z|"
    r"(?:not|n't) (?:tell|think|believe|true|say|know|claim|the case|clear)\b|"
    r"\b(?:doubt|mistake(?! [a-z]+ [a-z]+)|rule out|eliminate|exclude|neither|nor)\b(?: \w+)?\W*\Z|"
    r"\bdoubt (?:that|the)\b"
)
_EARLIER_RIVAL = re.compile(
    r"(?:\d(?: \S{1,6})?|\b[A-J]\)?|\$),? or (?:(?:it|the \w+) (?:is )?|[^a-z]{0,12}|\w ?= ?\W*)\Z"
)
_BARE_LINES = re.compile(r"(?:\n(?=[^\n]*\d|[A-J](?:\n|\Z))(?:(?![A-Za-z]{3})[^\n]){1,30}(?=\n|\Z))+")
_MOST_REPEATS = 4
_DANGLING = re.compile(r"(?i)(?:\b(?:the|of|is|to|and|or|but|with|that|we|so|if|then|let me \w+)|[,=+(]|\.\.\.|…)\s*\Z")
_CONNECTIVE = re.compile(r"(?i)\b(?:or|and|if|otherwise)\b")
_PUNCTUATION = re.compile(r"(?i)(?:[\s$,;.*/()\[\]-]|\\q?quad|\\text\{|\\|\}|\w(?:_\S+)? ?=|\w\)|and|or|the|final)*+")
_OPTION_IS_RIGHT = re.compile(
    r"(?:^|(?<=[Oo]ption )|(?<=[Cc]hoice )|(?<=, ))(\(?[A-J]\)?) is (?:the )?(?:correct|right)\b"
)
_WRAPPERS = (*((mark, mark) for mark in ("**", "*", "`", "$$", "$", '"')), ("\\(", "\\)"), ("\\[", "\\]"))


class NoAnswer(Exception):
    """The response commits to no answer: it is empty, cut off, hedged or withdrawn."""


@dataclass(frozen=True)
class _Mark:
    start: int
    end: int
    text: str


def _unwrapped(text: str) -> str:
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


def _box(text: str, box: re.Match[str]) -> _Mark:
    if not box[1]:
        content = re.split(r"[\s$]", text[box.end() :], maxsplit=1)[0]
        return _Mark(box.start(), box.end() + len(content), content)
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return _Mark(box.start(), brace.end(), text[box.end() : brace.start()])
    raise NoAnswer("the response is cut off inside a box")


def _boxes(text: str) -> list[_Mark]:
    marks: list[_Mark] = []
    while box := _BOX.search(text, marks[-1].end if marks else 0):
        marks.append(_box(text, box))
    return marks


def _with_unit(text: str, box: _Mark) -> _Mark:
    """A box with the unit that is written just after it."""
    after = _SENTENCE_END.split(text[box.end : box.end + 60], maxsplit=1)[0].strip(" .$*")
    with suppress(Unreadable, MissingExtra):
        if after and (after in SCALE_WORDS or read_unit(after := unmarked(plain(after), " "), prose=True)):
            return replace(box, text=f"{box.text} \\text{{{after}}}")
    return box


def _tags(text: str) -> list[_Mark]:
    marks = [_Mark(*tag.span(), tag[2]) for tag in _TAG.finditer(text)]
    if re.search(_OPENING_TAG, text[marks[-1].end if marks else 0 :]):
        raise NoAnswer("the response is cut off inside an answer tag")
    return marks


def _stated(text: str, start: int, value_start: int) -> _Mark:
    """What is stated from ``value_start``: a block, a list, or the rest of the sentence."""
    rest = text[value_start:].lstrip(" \t\n*:") if text[value_start:].lstrip(" *:")[:1] == "\n" else text[value_start:]
    offset = len(text) - len(rest)
    if block := _FENCE.match(rest) or re.match(r"(?s)\s*(?:\$\$|\\\[)(.*?)(?:\$\$|\\\])", rest):
        return _Mark(start, offset + block.end(), block[1])
    if items := re.match(r"(?:- .+\n?){2,}", rest):
        return _Mark(start, offset + items.end(), ", ".join(line[2:] for line in items[0].splitlines()))
    ends = [found.start() for pattern in (_SENTENCE_END, _EXPLANATION) for found in pattern.finditer(rest, 0, 4000)]
    # In "C. Neutron", the full stop ends no sentence.
    end = min(
        (end for end in ends if rest[end] == "\n" or not re.fullmatch(r"[\s*]*[A-J]", rest[:end])), default=len(rest)
    )
    if more := _BARE_LINES.match(rest, end):
        return _Mark(start, offset + more.end(), rest[: more.end()].replace("\n", ", "))
    return _Mark(start, offset + end, rest[:end])


def _labelled(text: str, enclosed: list[_Mark]) -> list[_Mark]:
    marks: list[_Mark] = []
    for label in list(_LABEL.finditer(text))[-8:]:
        mark = _stated(text, label.start(), label.end())
        overlaps = any(other.start < mark.end and mark.start < other.end for other in enclosed)
        # After a box, "this answer is consistent with..." is a remark and not a new answer.
        is_remark = (enclosed or marks) and label["firm"] is None and re.match(r"\s*(?!not\b)[a-z]{3}", mark.text)
        if not overlaps and not is_remark and (mark.text.strip("*: \n") or not enclosed):
            marks = [*(earlier for earlier in marks if earlier.end <= mark.start), mark]
    return marks


def _unlabelled(text: str) -> _Mark:
    """With no box, tag or label: a closing block or bold phrase, else what the last sentence states."""
    fences = list(_FENCE.finditer(text))
    if fences and not text[fences[-1].end() :].strip():
        return _Mark(fences[-1].start(), len(text), fences[-1][1])
    bold = [_Mark(*found.span(), found[1]) for found in _BOLD.finditer(text)]
    if bold and not text[bold[-1].end :].strip(". "):
        return _with_neighbours(text, [mark for mark in bold if not mark.text.endswith(":")] or bold)
    prose = re.sub(r"\\(?:text\w*|mbox)\s*\{[^{}]*\}", lambda found: "_" * len(found[0]), text)
    start = max((found.end() for found in _SENTENCE_END.finditer(prose)), default=0)
    if option := _OPTION_IS_RIGHT.search(prose[start:]):
        return _Mark(start + option.start(), start + option.end(), option[1])
    verbs = [
        verb for verb in _COPULA.finditer(prose, start) if not re.search(r"\bwhere \S+ $", prose[: verb.start()][-20:])
    ]
    if verbs and not re.match(r"(?i)(?:yes|no)\b", text):
        if text.endswith("?") or re.match(r"(?i)(?:if|suppose|assume|let|first)\b", prose[start:]):
            raise NoAnswer("the response stops before it states an answer")
        explanation = _EXPLANATION.search(prose, verbs[0].end())
        verb = [verb for verb in verbs if not explanation or verb.end() <= explanation.start()][-1]
        return _stated(text, verb.start(), verb.end())
    if equation := re.compile(r"(?:[A-Za-z]{2,} ){1,12}[a-z]{2,}[,:] (?=[^,=]{1,12}=)").match(prose, start):
        return _stated(text, equation.end(), equation.end())
    after_prose = start and re.search(r"[a-z]{3} [a-z]{2,} [a-z]{2}", prose[:start]) and not text.startswith(">")
    return _Mark(start, len(text), text[start:]) if after_prose else _Mark(0, len(text), text)


def _with_neighbours(text: str, marks: list[_Mark]) -> _Mark:
    """The last mark, joined with those offered beside it. An earlier one that the response corrects does not count."""
    last = marks[-1]
    answers, start = [_unwrapped(last.text)], last.start
    for mark in reversed(marks[:-1]):
        gap = text[mark.end : start]
        one_sentence = len(gap) < 80 and not re.search(r"[.!?]\s|\n\n", gap) and not re.search(r"\bso\b|answer", gap)
        is_beside = (one_sentence and _CONNECTIVE.search(gap)) or _PUNCTUATION.fullmatch(gap)
        if not is_beside or _WITHDRAWAL.search(gap):
            break
        answers, start = [_unwrapped(mark.text), *answers], mark.start
    if len(answers) > _MOST_REPEATS and len(set(answers)) == 1:
        raise NoAnswer("the response is caught in a loop")
    return _Mark(start, last.end, ", ".join(dict.fromkeys(answers)))


def _check_commitment(text: str, mark: _Mark) -> None:
    lead, tail = _CLAUSE.split(_SENTENCE_END.split(text[: mark.start])[-1])[-1][-200:], text[mark.end :]
    if re.search(r"(?:[\w$] ?[-+/^]|^\$*[-+])\Z|\d ?[-+] \Z", lead) or re.match(r" ?(?:[-+/] ?\d|\^\{?\d)", tail):
        raise NoAnswer("the box holds only a part of the answer")
    if _DENIAL.search(lead):
        raise NoAnswer("the response denies this answer")
    if _HEDGE.search(f"{lead} {mark.text} {tail}") or _EARLIER_RIVAL.search(lead):
        raise NoAnswer("the response hedges")
    if re.match(r"(?i)[\s$*.,;()\]\\]*(?:text\{ ?)?(?:or\b|\?)", tail):
        raise NoAnswer("the response offers a rival answer")
    after_letter = mark.text if re.match(r"[A-J]\. ", mark.text) else ""
    if _WITHDRAWAL.search(f"{after_letter} {tail}") or re.match(r"(?i)[\s$*\\)]*is (?:not|wrong|incorrect)", tail):
        raise NoAnswer("the response withdraws its answer")
    if _DANGLING.search(tail[-40:]):
        raise NoAnswer("the response is cut off after its answer")


def final_answer(response: str) -> str:
    """The final answer. Raises `NoAnswer` with the reason if there is none."""
    text = response.replace("\r\n", "\n").rpartition("</think>")[2]
    if "<think>" in text:
        raise NoAnswer("the response is cut off inside its reasoning")
    text = re.sub(r"(?:<\|\w+\|>|</s>)$|[✅✓✔∎]", "", text[-_WINDOW:].strip()).strip()
    boxes = _boxes(text)
    boxes[-1:] = [_with_unit(text, box) for box in boxes[-1:]]
    tags = [tag for tag in _tags(text) if not any(tag.start < box.start < tag.end for box in boxes)]
    marks = sorted([*boxes, *tags, *_labelled(text, boxes + tags)], key=lambda mark: mark.start)
    mark = _with_neighbours(text, marks or [_unlabelled(text)])
    _check_commitment(text, mark)
    if not mark.text:
        raise NoAnswer("the response gives no answer")
    if marks and marks[-1] in tags and (_LABEL.search(mark.text) or _COPULA.search(mark.text)):
        return final_answer(mark.text)
    return mark.text


def gold_answer(gold: str) -> str:
    """The gold without its box, delimiters and full stop."""
    boxes = _boxes(gold)
    return ", ".join(_unwrapped(box.text) for box in boxes) if boxes else _unwrapped(gold)


def extract_answer(response: str) -> str | None:
    r"""The final answer of a response, or ``None`` if the response is empty, cut off, hedged or withdrawn.

    >>> extract_answer(r"First I got \boxed{3}. Wait, I dropped a term: \boxed{4}.")
    '4'
    >>> extract_answer("The answer is either 3 or 4.") is None
    True
    """
    try:
        return final_answer(response)
    except NoAnswer:
        return None
