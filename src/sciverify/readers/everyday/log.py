"""Numbers inside free-form text, each named by the words before it. A log counts only when it is named."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, count, islice
from operator import itemgetter

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim
from sciverify.data.layout import places_by_value
from sciverify.data.run import Frame, Run, Series
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.precision import SAMPLE, Earned, earned_precisions, is_whole
from sciverify.readers.everyday.series import check_options, file_series
from sciverify.readers.files import File
from sciverify.readers.numerals import DIGITS_AS_ZEROS, parse_numbers
from sciverify.readers.text import AFTER_STRAY_BYTE, decoded, line_chunks

# A sign is always taken: Fortran's fixed-width numbers can touch, and `1.5 - 0.2i` has blanks.
_NUMBER = re.compile(
    rf"((?:[+-] {{0,16}}+(?:[ij]\*)?|(?<![\w.])|{AFTER_STRAY_BYTE})"
    r"(?:(?:\d+\.\d*|\.\d+)[+-]\d{3}(?![\d.])|(?:\d+\.?\d*|\.\d+)(?:[edq][+-]?\d+)?|(?:nan|inf(?:inity)?)\b))",
    re.IGNORECASE | re.ASCII,
).finditer
_AFTER_SIGN = re.compile(r" |[ij]\*", re.IGNORECASE)
_TIMESTAMP = re.compile(r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?")
_CLAUSE_END = re.compile(r"[,;|]|\s\s")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    check_options(
        files,
        pattern=(
            lambda pattern: isinstance(pattern, str) and re.compile(pattern).groupindex,
            r"a regular expression with named groups, such as 'energy = (?P<energy>\S+)'",
        ),
    )
    return file_series((file for file in files if file.claimed or _is_log(file)), reference, _load)


def _is_log(file: File) -> bool:
    return bool(file.head) and b"\0" not in file.head and not file.name.endswith(".xdmf")


def _load(file: File, model: File | None) -> Frame:
    columns: dict[str, Column] = {}
    spill, pattern = Spill(), re.compile(file.options["pattern"]) if "pattern" in file.options else None
    for text in map(decoded, line_chunks(file.path)):
        found = _captured(text, pattern) if pattern else _labelled(text)
        claim(file.path, 64 * len(found.keys() - columns.keys()), f"{len(found)} labels", len(columns), dear=True)
        for name, tokens in found.items():
            if name not in columns:
                if len(columns) == limits.MAX_FIELDS:
                    raise ValueError(f"it has numbers under more than {limits.MAX_FIELDS} different labels")
                printed = partial(_precision, "\n".join(tokens[:SAMPLE])) if model is None else None
                columns[name] = Column(spill, is_whole(tokens[:SAMPLE]), printed)
            columns[name].append(parse_numbers(tokens), tokens.copy)
    if not columns:
        raise ValueError("it holds no numbers" + (" that match the pattern" if pattern else ""))
    if pattern and model is None and (unused := pattern.groupindex.keys() - columns.keys()):
        raise ValueError(f"the group {min(unused)!r} of the pattern matches nothing")
    return Frame({name: column.field(("occurrence",)) for name, column in columns.items()})


def _precision(sample: str) -> Earned:
    return earned_precisions([sample.split("\n")])[0]


def _captured(text: str, pattern: re.Pattern[str]) -> dict[str, list[str]]:
    """Each group's first match in each line. Groups that are alternatives match in different places."""
    matches = list(filter(None, map(pattern.search, text.split("\n"))))
    found = {name: [one[name] or _later(one, name) for one in matches] for name in pattern.groupindex}
    return {name: own for name, tokens in found.items() if (own := [one for one in tokens if one is not None])}


def _later(first: re.Match[str], name: str) -> str | None:
    return next((match[name] for match in first.re.finditer(first.string) if match[name] is not None), None)


def _labelled(text: str) -> dict[str, list[str]]:
    """The numbers under each label, in the order of their lines."""
    text = text.replace("\N{MINUS SIGN}", "-")
    lines = text.split("\n")
    tokens: dict[str, list[str]] = defaultdict(list)
    groups: dict[str, list[list[int]]] = defaultdict(list)
    for kind, alike in _lines_by_kind(text).items():
        kind = _TIMESTAMP.sub(lambda stamp: " " * len(stamp[0]), kind)
        spans, gaps = _spans_and_gaps(kind)
        for group in _by_labels(lines, alike, [gap for gap in gaps if "0" in kind[gap]]):
            own = list(map(lines.__getitem__, group))
            for name, span in zip(_names(_TIMESTAMP.sub("  ", own[0][gap]) for gap in gaps), spans, strict=True):
                found = map(itemgetter(span), own)
                tokens[name] += map(partial(_AFTER_SIGN.sub, ""), found) if _AFTER_SIGN.search(kind[span]) else found
                groups[name].append(group)
    return {name: _in_line_order(own, groups[name]) for name, own in tokens.items()}


def _lines_by_kind(text: str) -> dict[str, list[int]]:
    """Lines that differ only in digits and exponents have numbers in the same places, so each kind is searched once."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    forms = np.fromiter(map(numbers.__getitem__, text.translate(DIGITS_AS_ZEROS).split("\n")), np.intp)
    kinds: dict[str, int] = defaultdict(count().__next__)
    merged = np.array([kinds[form.replace("e-", "e+").replace("E-", "E+")] for form in numbers])
    return dict(zip(kinds, (lines.tolist() for lines in places_by_value(merged[forms])), strict=True))


def _spans_and_gaps(line: str) -> tuple[list[slice], list[slice]]:
    """Where its numbers are, and the text before each."""
    spans = [slice(*match.span()) for match in islice(_NUMBER(line), limits.MAX_FIELDS + 1)]
    if len(spans) > limits.MAX_FIELDS:
        raise ValueError(f"a line has more than {limits.MAX_FIELDS} numbers")
    ends = [0, *(span.stop for span in spans)]
    return spans, [slice(end, span.start) for end, span in zip(ends, spans, strict=False)]


def _in_line_order(tokens: list[str], groups: list[list[int]]) -> list[str]:
    """They come group by group, and the lines of each ascend."""
    if len(groups) == 1:
        return tokens
    order = np.argsort(np.fromiter(chain.from_iterable(groups), np.intp, len(tokens)), kind="stable")
    return list(map(tokens.__getitem__, order.tolist()))


def _by_labels(lines: list[str], numbers: list[int], labels: list[slice]) -> Iterable[list[int]]:
    """Tell apart lines whose labels hold digits, such as `x1` and `x2`."""
    if not labels:
        return [numbers]
    groups, key = defaultdict(list), itemgetter(*labels)
    for number in numbers:
        groups[key(lines[number])].append(number)
    return groups.values()


def _names(gaps: Iterable[str]) -> Iterator[str]:
    """Numbers that follow one another without words between them are `label`, `label#2` and so on."""
    label, place = "number", 0
    for gap in gaps:
        words = _label(gap[-200:])
        label, place = (words, 1) if words else (label, place + 1)
        yield label if place == 1 else f"{label}#{place}"


@lru_cache(maxsize=1024)
def _label(before: str) -> str:
    clauses = (" ".join(re.findall(r"\w+", clause)) for clause in reversed(_CLAUSE_END.split(before)))
    return next(filter(None, clauses), "")
