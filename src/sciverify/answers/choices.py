"""Multiple choice: letters, the text of options, or both."""

import re
from collections.abc import Callable
from contextlib import suppress

from sciverify.answers.notation import plain, unmarked
from sciverify.answers.verdicts import Result, Unreadable, decide, different, undecided

Compare = Callable[[str, str], Result]

_MARKER = re.compile(r"(?:(?<=\s)|^|(?<=\{))(?:\(([A-Ja-j])\)|([A-J])[.):](?=\s)|(?<=\n)([a-j])[.)](?=\s))\}?")
_LEAD = re.compile(r"(?i)^(?:both )?(?:the )?(?:correct )?(?:(?:option|choice|letter|answer)s?:? )?")
_LETTER = r"(?:\([A-Ja-j]\)|\[[A-J]\]|[A-Ja-j]\)?)"
_LETTERS = re.compile(rf"{_LETTER}(?:(?:,? and |,? ?[,;&] ?| ){_LETTER})*|[A-J]{{2,6}}")
_RIVAL_LETTERS = re.compile(rf"{_LETTER}(?:(?:,| or|, or| ?/) ?{_LETTER})+")
_SECOND_CHOICE = re.compile(
    r"\b[Oo]r\b|\b(?:none|but|though|however)\b|\([A-J]\)|\b[B-H]\b(?<!\d .)(?<!°.)|"
    r"^(?:and|is|isn|not|cannot|can.t)\b|\bA\b(?! [a-z])"
)
_LETTER_AND_TEXT = re.compile(r"(?:\(([A-Ja-j])\)|([A-J])(?:[.):,]| -(?= [a-zA-Z]{2})| (?=\(|[a-z]{2})))\s*(\S.*)")


def read_options(question: str) -> dict[str, str]:
    """The options of a question by letter, in linear spelling: the last run of markers A, B, C and so on."""
    run: list[re.Match[str]] = []
    for marker in _MARKER.finditer(question):
        letter = (marker[1] or marker[2] or marker[3]).upper()
        if letter == "A":
            run = [marker]
        elif run and letter == chr(ord("A") + len(run)):
            run.append(marker)
    options = {}
    for index, marker in enumerate(run if len(run) > 1 else []):
        end = run[index + 1].start() if index + 1 < len(run) else len(question)
        text = re.sub(r"\\\w+\{$", "", question[marker.end() : end].strip().partition("\n")[0])
        options[chr(ord("A") + index)] = ""
        with suppress(Unreadable):
            options[chr(ord("A") + index)] = plain(text).rstrip(" ,;.")
    return options


def is_choice(gold: str, options: dict[str, str], compare: Compare) -> bool:
    """Whether the gold names options. Without a list of them, only a capital from A to E is taken for one."""
    if not options:
        return bool(re.fullmatch(r"\([A-E]\).*|[A-E](?:[.)] .+)?", unmarked(gold)))
    try:
        return _chosen(gold, options, compare) <= options.keys()
    except Unreadable:
        return False


def _options_saying(text: str, options: dict[str, str], compare: Compare) -> set[str]:
    exact = {letter for letter, option in options.items() if unmarked(option) == text}
    return exact or {letter for letter, option in options.items() if option and compare(text, option)}


def _chosen(answer: str, options: dict[str, str], compare: Compare) -> set[str]:
    """The letters that an answer picks. A letter beside the text of another option picks both."""
    text = _LEAD.sub("", unmarked(answer, " ")).rstrip(" .")
    is_word = len(text) > 1 and text.isalpha() and text in map(unmarked, options.values())
    if _LETTERS.fullmatch(text) and not is_word and (options or text[0] == "(" or text.replace("and", "").isupper()):
        return set(re.findall("[A-J]", text.replace("and", "").upper()))
    if len(saying := _options_saying(text, options, compare)) == 1:
        return saying
    if 1 < len(items := re.split(",? and |, ", text)) <= len(options):
        with suppress(Unreadable):
            return set().union(*(_chosen(item, options, compare) for item in items))
    if not (found := _LETTER_AND_TEXT.fullmatch(text)):
        raise Unreadable("the answer names no single option")
    letter, rest = (found[1] or found[2]).upper(), re.sub(r"^\((.*)\)$", r"\1", found[3])
    saying = _options_saying(rest, options, compare)
    if saying or (options.get(letter) and rest.lower().startswith(unmarked(options[letter]).lower() + ". ")):
        return {letter} if letter in saying else {letter, *saying}
    if _SECOND_CHOICE.search(rest) or re.match("A [a-z]", text):
        raise Unreadable("the answer names more than one option")
    others = [unmarked(option).lower() for key, option in options.items() if key != letter and option]
    if options and (len(rest.split()) < 6 or any(option in rest.lower() for option in others)):
        raise Unreadable(f"the text beside {letter} is not that option's")
    return {letter}


def compare_choices(answer: str, gold: str, options: dict[str, str], compare: Compare) -> Result:
    if re.search("or|/", answer) and _RIVAL_LETTERS.fullmatch(unmarked(answer, " ")):
        return different("the answer hedges between options")
    same = _chosen(answer, options, compare) == _chosen(gold, options, compare)
    texts = [_LETTER_AND_TEXT.fullmatch(unmarked(side, " ")) for side in (answer, gold)]
    if same and not options and texts[0] and texts[1] and not compare(texts[0][3], texts[1][3]):
        return undecided("the letters agree, but the texts beside them do not")
    return decide(same, "choices")
