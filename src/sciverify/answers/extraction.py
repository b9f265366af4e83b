"""Find the one final answer in a whole response."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from sciverify.answers.commitment import REFUSAL, SENTENCE_END, NoAnswer, check_commitment
from sciverify.answers.extra import MissingExtra
from sciverify.answers.marks import Mark, unwrapped, with_listed_values, with_neighbours
from sciverify.answers.notation import plain, unmarked
from sciverify.answers.quantities import SCALE_WORDS
from sciverify.answers.scalars import changes_a_number
from sciverify.answers.units import leading_unit
from sciverify.answers.verdicts import Unreadable

_WINDOW = 16_384
_BOX = re.compile(r"\\(?:boxed|fbox)\s*(\{)?")
_OPENING_TAG = r"(?is)<(answer|final_answer|solution)>"
_TAG = re.compile(rf"{_OPENING_TAG}((?:(?!<\1>).)*?)</\1>")
_CLOSING_JSON = re.compile(r'(?ms)^\{\s*".*\}(?=\s*(?:```\s*)?\Z)')
_ANSWER_KEY = re.compile(r"(?i)(?:final[_ ]?)?answer")
_LABEL = re.compile(
    r"(?im)答案(?:[是为][:：]?|[:：])|\bfinal result\**:|"
    r"\banswers?\**(?: \d| to [^\n:.]{1,40}?)?(?P<firm>\**[ \t]*[:：=]|\**[ \t]*$(?<![a-z,] answer))|"
    r"\b(?:answers?|correct (?:option|choice))(?: to [^\n:.]{1,40}?)? (?:is|are|would be|should be|must be)\b:?|"
    r"^####(?= *[-$\d][^\n]*\s*\Z)"
)
_FENCE = re.compile(r"```[\w-]*\n(.*?)```", re.DOTALL)
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]+)\*\*")
_COPULA = re.compile(
    r"(?i)\b(?:is|are|equals|gives|get|obtain|becomes|yields|(?:rises|falls|increases|decreases|drops|changes) by|"
    r"comes (?:to|out at)|choose|pick|select|go with|with SMILES|"
    r"therefore|thus|hence|so)\b(?: equal to| given by| at(?= \$?\())?[:,]?(?=\s)"
)
_VERB_OF_AMOUNT = re.compile(
    r"\b(?:has|have|had|needs?|earns?|costs?|takes?|makes?|pays?|spends?|weighs?|contains?|will be|was|were)"
    r"(?= \\?\$?\d)"
)
_EXPLANATION = re.compile(
    r",? \(?(?:because|since|(?<=, )as(?! well| is\b)|as (?:the|it|this|shown|expected|required)|"
    r"which|due to|see(?!\D*\d)|attained|achieved|occurring|and (?:it|this) is(?= [a-z]{4}))\b"
)
_BARE_LINES = re.compile(r"(?:\n(?=[^\n]*\d|[A-J](?:\n|\Z))(?:(?![A-Za-z]{3})[^\n]){1,30}(?=\n|\Z))+")
_OPENING_OPTION = re.compile(r"(?:\(?[A-J][.)]?|\*\*\(?[A-J](?:[.)][^*\n]*)?\*\*)(?=\n\n[A-Z][a-z])")
_DEFINITION = re.compile(r"\bwhere \S+ $")
_OPTION_IS_RIGHT = re.compile(
    r"(?:^|(?<=[Oo]ption )|(?<=[Cc]hoice )|(?<=, ))(\(?[A-J]\)?) is (?:the )?(?:correct|right)\b"
)


def _box(text: str, box: re.Match[str]) -> Mark:
    if not box[1]:
        content = re.split(r"[\s$]", text[box.end() :], maxsplit=1)[0]
        return Mark(box.start(), box.end() + len(content), content)
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return Mark(box.start(), brace.end(), text[box.end() : brace.start()])
    raise NoAnswer("the response is cut off inside a box")


def _boxes(text: str) -> list[Mark]:
    marks: list[Mark] = []
    while box := _BOX.search(text, marks[-1].end if marks else 0):
        marks.append(_box(text, box))
    return marks


def _with_unit(text: str, mark: Mark) -> Mark:
    """A mark with the unit, or the text of its option, that is written just after it."""
    after = SENTENCE_END.split(text[mark.end : mark.end + 60], maxsplit=1)[0].strip(" .$*")
    with suppress(Unreadable, MissingExtra):
        after = re.sub("^(?:each|every) ", "per ", unmarked(plain(after), " "))
        if re.fullmatch("[A-J]", mark.text) and after[:1].isdigit():
            return Mark(mark.start, mark.end, f"({mark.text}) {after}")
        unit, word = leading_unit(after, prose=True)[0], after.partition(" ")[0]
        if word in SCALE_WORDS or unit:
            suffix = unit.text if unit else word
            return replace(mark, text=f"{mark.text} \\text{{{suffix[1:] if suffix.startswith('1/') else suffix}}}")
    return mark


def _tags(text: str) -> list[Mark]:
    marks = [Mark(*tag.span(), tag[2]) for tag in _TAG.finditer(text)]
    if re.search(_OPENING_TAG, text[marks[-1].end if marks else 0 :]):
        raise NoAnswer("the response is cut off inside an answer tag")
    return marks or _json_answer(text)


def _json_answer(text: str) -> list[Mark]:
    """The answer field, with any unit, of an object that ends the response."""
    if not (found := _CLOSING_JSON.search(text)):
        return []
    try:
        # Models seldom escape LaTeX, and JSON would read `\\frac` as a form feed.
        escaped = re.sub(r'\\(["\\])|\\(?!u[0-9a-fA-F]{4})', lambda mark: mark[0] if mark[1] else "\\\\", found[0])
        fields = json.loads(escaped, object_pairs_hook=list, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return []
    answers = [value for key, value in fields if _ANSWER_KEY.fullmatch(key)]
    if len(answers) != 1 or not isinstance(answers[0], str):
        return []
    if any(re.search("(?i)answer|alternat", key) and not _ANSWER_KEY.fullmatch(key) for key, _ in fields):
        raise NoAnswer("the response offers a rival answer")
    units = [value for key, value in fields if key.lower() in ("unit", "units") and isinstance(value, str)]
    return [Mark(*found.span(), " ".join([*answers, *units]).strip())]


def _stated(text: str, start: int, value_start: int) -> Mark:
    """What is stated from ``value_start``: a block, a list, or the rest of the sentence."""
    rest = text[value_start:].lstrip(" \t\n*:") if text[value_start:].lstrip(" *:")[:1] == "\n" else text[value_start:]
    offset = len(text) - len(rest)
    if block := _FENCE.match(rest) or re.match(r"(?s)\s*(?:\$\$|\\\[)(.*?)(?:\$\$|\\\])", rest):
        return Mark(start, offset + block.end(), block[1])
    if items := re.match(r"(?:- .+\n?){2,}", rest):
        return Mark(start, offset + items.end(), ", ".join(line[2:] for line in items[0].splitlines()))
    # In "C. Neutron", the full stop ends no sentence.
    letter = re.match(r"[\s*]*[A-J]\.\** +(?=\S)", rest)
    ends = (pattern.search(rest, letter.end() if letter else 0, 4000) for pattern in (SENTENCE_END, _EXPLANATION))
    end = min((found.start() for found in ends if found), default=len(rest))
    if more := _BARE_LINES.match(rest, end):
        return Mark(start, offset + more.end(), rest[: more.end()].replace("\n", ", "))
    return Mark(start, offset + end, rest[:end])


def _labelled(text: str, enclosed: list[Mark]) -> list[Mark]:
    marks: list[Mark] = []
    for label in list(_LABEL.finditer(text))[-8:]:
        mark = _stated(text, label.start(), label.end())
        overlaps = any(other.start < mark.end and mark.start < other.end for other in enclosed)
        # After a box, "this answer is consistent with..." is a remark and not a new answer.
        is_remark = (enclosed or marks) and label["firm"] is None and re.match(r"\s*(?!not\b)[a-z]{3}", mark.text)
        if not overlaps and not is_remark and (mark.text.strip("*: \n") or not enclosed):
            marks = [*(earlier for earlier in marks if earlier.end <= mark.start), mark]
    return marks


def _is_only_result(before: str, mark: Mark, after: str) -> bool:
    """Whether a mark holds the one number that its sentence arrives at, and the next words leave it as it is."""
    others = after if before.endswith("= ") else before + after
    has_only_number = re.search(r"\d", mark.text) and not re.search(r"\d", others)
    words = re.match(r" [a-z]+(?: [a-z]+)?", after)
    return bool(has_only_number and words and not changes_a_number(words[0]))


def _unlabelled(text: str) -> Mark:
    """With no box, tag or label: a closing block or bold phrase, else what the last sentence states."""
    fences = list(_FENCE.finditer(text))
    if fences and not text[fences[-1].end() :].strip():
        return Mark(fences[-1].start(), len(text), fences[-1][1])
    bold = [Mark(*found.span(), found[1]) for found in _BOLD.finditer(text)]
    if bold and not text[bold[-1].end :].strip(". "):
        return with_neighbours(text, [mark for mark in bold if not mark.text.endswith(":")] or bold)
    if (option := _OPENING_OPTION.match(text)) and not re.search(r"\b[B-H]\b|\bA\b(?! [a-z])", text[option.end() :]):
        return Mark(0, option.end(), option[0])
    return _last_sentence(text, bold[-1] if bold else None)


def _last_sentence(text: str, bold: Mark | None) -> Mark:
    prose = re.sub(r"\\(?:text\w*|mbox)\s*\{[^{}]*\}", lambda found: "_" * len(found[0]), text)
    start = max((found.end() for found in SENTENCE_END.finditer(prose)), default=0)
    if option := _OPTION_IS_RIGHT.search(prose[start:]):
        return Mark(start + option.start(), start + option.end(), option[1])
    verbs = sorted([*_COPULA.finditer(prose, start), *_VERB_OF_AMOUNT.finditer(prose, start)], key=re.Match.start)
    verbs = [verb for verb in verbs if not _DEFINITION.search(prose, max(verb.start() - 20, 0), verb.start())]
    is_open = text.endswith("?") or re.match(r"(?i)(?:if|suppose|assume|let|first)\b", prose[start:])
    if (
        bold
        and bold.start >= start
        and not is_open
        and _is_only_result(text[start : bold.start], bold, text[bold.end :])
    ):
        return _with_unit(text, bold)
    if verbs and not re.match(r"(?i)\**(?:yes|no)\b", text):
        if is_open:
            raise NoAnswer("the response stops before it states an answer")
        explanation = _EXPLANATION.search(prose, verbs[0].end())
        verb = [verb for verb in verbs if not explanation or verb.end() <= explanation.start()][-1]
        return _stated(text, verb.start(), verb.end())
    if equation := re.compile(r"(?:[A-Za-z]{2,} ){1,12}[a-z]{2,}[,:] (?=[^,=]{1,12}=)").match(prose, start):
        return _stated(text, equation.end(), equation.end())
    after_prose = start and re.search(r"[a-z]{3} [a-z]{2,} [a-z]{2}", prose[:start]) and not text.startswith(">")
    return Mark(start, len(text), text[start:]) if after_prose else Mark(0, len(text), text)


def final_answer(response: str) -> tuple[str, str, str]:
    """The final answer, between the text before and after it. Raises `NoAnswer` with the reason if there is none."""
    text = response.replace("\r\n", "\n").rpartition("</think>")[2]
    if "<think>" in text:
        raise NoAnswer("the response is cut off inside its reasoning")
    text = text[-_WINDOW:].replace("<|begin_of_box|>", "<answer>").replace("<|end_of_box|>", "</answer>")
    text = re.sub(r"(?:<\|\w+\|>|</s>)$|[✅✓✔∎]", "", text.replace("。", ". ").strip()).strip()
    boxes = _boxes(text)
    boxes[-1:] = [_with_unit(text, box) for box in boxes[-1:]]
    tags = [tag for tag in _tags(text) if not any(tag.start < box.start < tag.end for box in boxes)]
    marks = sorted([*boxes, *tags, *_labelled(text, boxes + tags)], key=lambda mark: mark.start)
    mark = with_neighbours(text, marks or [_unlabelled(text)])
    check_commitment(text[: mark.start], mark.text, text[mark.end :])
    mark = with_listed_values(text, mark) if marks and marks[-1] in boxes else mark
    if not mark.text:
        raise NoAnswer("the response gives no answer")
    before, answer, after = text[: mark.start], mark.text, text[mark.end :]
    if marks and marks[-1] in tags and (_LABEL.search(answer) or _COPULA.search(answer)):
        lead, answer, tail = final_answer(answer)
        return before + lead, answer, f"{tail} {after}"
    if not marks and REFUSAL.search(before):
        raise NoAnswer("the response declines to answer")
    return before, answer, after


def gold_answer(gold: str) -> str:
    """The gold without its box, delimiters and full stop."""
    boxes = _boxes(gold)
    return ", ".join(unwrapped(box.text) for box in boxes) if boxes else unwrapped(gold)


def extract_answer(response: str) -> str | None:
    r"""The final answer of a response, or ``None`` if the response is empty, cut off, hedged or withdrawn.

    >>> extract_answer(r"First I got \boxed{3}. Wait, I dropped a term: \boxed{4}.")
    '4'
    >>> extract_answer("The answer is either 3 or 4.") is None
    True
    """
    try:
        return final_answer(response)[1]
    except NoAnswer:
        return None
