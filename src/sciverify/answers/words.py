"""Answers in words. The rules accept only the same words; a paraphrase is for a judge."""

import re

from sciverify.answers.notation import unmarked
from sciverify.answers.verdicts import Context, Result, different, equivalent, undecided

_OPPOSITES = [set(pair.split()) for pair in ("yes no", "odd even", "increase decrease", "positive negative")]
_SAME = {"true": "yes", "false": "no", "increases": "increase", "decreases": "decrease", "DNE": "does not exist"}
_NEGATION = re.compile(r"(?i)\b(?:no|not|never|neither|nor|cannot|but|unless|except|or|if|yes)\b|n't")


def same_text(first: str, second: str) -> bool:
    """Whether two linear texts differ only in spaces that separate nothing."""
    return _compact(first) == _compact(second) != ""


def _compact(text: str) -> str:
    text = re.sub(r"(?<!\w) | (?!\w)", "", unmarked(text, " "))
    return re.sub(r"_\((\d)\)(?!\d)", r"_\1", text).replace("∈ℝ", "∈R")


def _normal(text: str) -> str:
    # Case tells Co from CO and mM from mm, so only whole words lose it.
    text = re.sub(r"(?<=[a-z]{2})(?:-(?=[a-z]{2})|!$)|\.$", " ", unmarked(text, " "))
    text = re.sub(r"(?i)(?<=:\d\d) ?([ap])\.?m\b", lambda half: f" {half[1].lower()}m", text)
    words = re.findall(r"\w+|[^\w\s\"`]", text)
    words = [word.lower() if re.fullmatch(r"[A-Za-z][a-z]{2,}|[A-Z]{4,}|YES|No", word) else word for word in words]
    if len(words) > 1 and words[0].lower() in ("the", "a", "an") and len(words[1]) > 2:
        words = words[1:]
    return " ".join(_SAME.get(word, word) for word in words if word != "the")


def _verdict_alone(text: str) -> str:
    """``yes`` for "Yes, it does", but not where a value or a second opinion follows."""
    found = re.fullmatch(r"(yes|no) [,.] ([a-z ']+)", text)
    if not found:
        return text
    reason = re.sub(r"\b(?:not|cannot|no)\b", "", found[2]) if found[1] == "no" else found[2]
    return text if _NEGATION.search(reason) else found[1]


def _names_the_subject(answer: str, gold: str, question: str) -> bool:
    """Whether the gold is a sentence about one person, the question asks who, and the answer is that name."""
    name, _, predicate = unmarked(gold, " ").partition(" ")
    asks_who = re.search(r"(?i)\b(?:who|which)\b", question) and re.search(rf"[a-z,] {re.escape(name)}\b", question)
    is_claim = re.match(r"(?:will|is|was|has|wins|won|\w+ed)\b[a-z ]*\.?$", predicate)
    return bool(
        asks_who and is_claim and not _NEGATION.search(predicate) and name.istitle() and unmarked(answer) == name
    )


def compare_words(answer: str, gold: str, context: Context) -> Result:
    first, second = _normal(answer), _normal(gold)
    if first == second != "" or _names_the_subject(answer, gold, context.question):
        return equivalent("the words agree")
    if any({first, second} <= {_normal(name) for name in group} for group in context.synonyms):
        return equivalent("the two are listed as synonyms")
    if {first, second} & {"yes", "no"}:
        first, second = _verdict_alone(first), _verdict_alone(second)
        if first == second:
            return equivalent(f"both answers are {first}")
    if {first, second} in _OPPOSITES:
        return different("the answers are opposites")
    return undecided("free text needs a judge")
