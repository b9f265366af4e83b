"""Numbers inside free-form text, each named by the words before it. A log counts only when it is named."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sciverify.data import limits
from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
from sciverify.readers.everyday.columns import Column, Spill
from sciverify.readers.everyday.precision import SAMPLE, earned_precisions, is_whole
from sciverify.readers.everyday.series import check_options, check_size, file_series
from sciverify.readers.files import File
from sciverify.readers.text import parse_numbers, text_chunks

# A sign is always taken, since Fortran's fixed-width numbers can touch.
_NUMBER = re.compile(
    r"((?:[+-]|(?<![\w.]))(?:(?:\d+\.\d*|\.\d+)[+-]\d{3}(?![\d.])|(?:\d+\.?\d*|\.\d+)(?:[edq][+-]?\d+)?"
    r"|(?:nan|inf(?:inity)?)\b))",
    re.IGNORECASE | re.ASCII,
).split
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
    check_size(file, model)
    columns: dict[str, Column] = {}
    spill = Spill()
    for text in text_chunks(file.path):
        found: dict[str, list[str]] = defaultdict(list)
        pattern = file.options.get("pattern")
        for name, token in _labelled(text) if pattern is None else _captured(text, pattern):
            found[name].append(token)
        for name, tokens in found.items():
            if name not in columns:
                if len(columns) == limits.MAX_FIELDS:
                    raise ValueError(f"it has numbers under more than {limits.MAX_FIELDS} different labels")
                printed = earned_precisions([tokens[:SAMPLE]])[0] if model is None else None
                columns[name] = Column(spill, is_whole(tokens[:SAMPLE]), printed)
            columns[name].append(parse_numbers(tokens), tokens.copy)
    if not columns:
        raise ValueError("it holds no numbers" + (" that match the pattern" if "pattern" in file.options else ""))
    fields: dict[str, Field] = {name: column.field(("occurrence",)) for name, column in columns.items()}
    return Frame(fields)


def _captured(text: str, pattern: str) -> Iterable[tuple[str, str]]:
    matches = filter(None, map(re.compile(pattern).search, text.split("\n")))
    return ((name, token) for match in matches for name, token in match.groupdict().items() if token is not None)


def _labelled(text: str) -> Iterator[tuple[str, str]]:
    """Numbers that follow one another without words between them are `label`, `label#2` and so on."""
    for line in _TIMESTAMP.sub("", text.replace("\N{MINUS SIGN}", "-")).split("\n"):
        parts = _NUMBER(line)
        label, count = "number", 0
        for index in range(1, len(parts), 2):
            words = _label(parts[index - 1][-200:])
            label, count = (words, 1) if words else (label, count + 1)
            yield label if count == 1 else f"{label}#{count}", parts[index]


@lru_cache(maxsize=1024)
def _label(before: str) -> str:
    clauses = (" ".join(re.findall(r"\w+", clause)) for clause in reversed(_CLAUSE_END.split(before)))
    return next(filter(None, clauses), "")
