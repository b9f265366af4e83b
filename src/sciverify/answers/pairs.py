"""Files of answer pairs with SCI-VerifyBench's fields, and the tally of verdicts against their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sciverify.answers.files import parse_json, read_text
from sciverify.answers.verdicts import Result
from sciverify.data.errors import ReadError

MAX_FILE_BYTES = 1_000_000_000
RESPONSE_FIELDS = ("raw_llm_response", "llm_response")


@dataclass(frozen=True)
class Pair:
    place: str
    uid: Any
    question: str
    gold: str
    response: str
    answer_type: str
    domain: str
    label: bool | None


def _pair(record: Any, place: str, number: int, response_fields: Iterable[str]) -> Pair:
    def text(key: str) -> str:
        value = record.get(key)
        if isinstance(value, list | dict):
            raise ReadError(f"{place}: {key!r} must be text")
        return "" if value is None else str(value)

    if not isinstance(record, dict):
        raise ReadError(f"{place}: each line must be one JSON object")
    if not text("gold_answer").strip():
        raise ReadError(f"{place}: 'gold_answer' is missing or empty")
    if not record.keys() & set(response_fields):
        raise ReadError(f"{place}: there is no {' or '.join(map(repr, response_fields))}")
    if (label := record.get("gold_judgment")) not in (None, True, False):
        raise ReadError(f"{place}: 'gold_judgment' must be true or false, not {label!r}")
    response = next(filter(None, map(text, response_fields)), "")
    fields = text("question"), text("gold_answer"), response, text("answer_type"), text("domain")
    return Pair(place, record.get("uid", number), *fields, None if label is None else bool(label))


def read_pairs(path: Path, response_fields: Iterable[str] = RESPONSE_FIELDS) -> list[Pair]:
    """The pairs of a JSONL file. The response is the first of ``response_fields`` that is filled."""
    lines = enumerate(read_text(path, MAX_FILE_BYTES).split("\n"), 1)
    places = ((f"{path}, line {number}", number, line) for number, line in lines if line.strip())
    pairs = [_pair(parse_json(line, place), place, number, response_fields) for place, number, line in places]
    if not pairs:
        raise ReadError(f"{path}: the file holds no pairs")
    return pairs


@dataclass
class Tally:
    """Counts over pairs. An undecided pair counts as rejected."""

    pairs: int = 0
    accepted: int = 0
    undecided: int = 0
    labelled: int = 0
    right: int = 0
    labelled_false: int = 0
    false_accepts: int = 0

    def add(self, result: Result, label: bool | None) -> None:
        self.pairs += 1
        self.accepted += bool(result)
        self.undecided += result.verdict == "undecided"
        self.labelled += label is not None
        self.right += bool(result) is label
        self.labelled_false += label is False
        self.false_accepts += label is False and bool(result)
