"""What stands above a table's rows: the names of its columns, and the numbers that its title states."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from sciverify.data import limits
from sciverify.data.field import Field, Role
from sciverify.readers.everyday.bookkeeping import is_bookkeeping
from sciverify.readers.everyday.dialect import Dialect, Shape
from sciverify.readers.everyday.precision import earned_precisions
from sciverify.readers.files import File
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.text import AFTER_STRAY_BYTE

# A number, perhaps after its name; not a part of a word, a date, a time of day or a version.
_STATED = re.compile(
    r"(?:(?<!\w)(?P<name>\w{1,64}+)\s*+)??(?P<sign>(?:=|(?<!\d):)\s*+)?"
    rf"(?:(?<![\w.+/-])|{AFTER_STRAY_BYTE})(?<!\d:)"
    r"(?P<number>[+-]?(?:(?:\d++\.\d*+|\.\d++)(?:[eEdD][+-]?\d++)?+|\d++(?:[eEdD][+-]?\d++)?+(?!\w)))(?![.:/-]\d)",
    re.ASCII,
)
# A name with any units, or units alone.
_HEADINGS = re.compile(r"(?=[^\s,;|])([^\s,;|(\[]*+)(?: ?(\([^()]{0,64}+\)|\[[^\[\]]{0,64}+\]))?").findall
_WORDS = re.compile(r"[^\W\d]\w*+").findall


def check_headings(theirs: Shape, ours: Shape) -> None:
    """Raise ValueError if a line that is no header of both still shows that the columns mean something else.

    Such lines may be prose, so only the same words in another order, or with other units, count.
    """
    if theirs.names != ours.names and not (theirs.commented and ours.commented):
        return
    width = len(ours.numeric)
    comments = [pair for pair in _from_below(theirs.comments, ours.comments) if len(_HEADINGS(pair[1])) == width]
    for their_line, our_line in _from_below(theirs.title, ours.title) + comments:
        their_words, our_words = _WORDS(their_line.casefold()), _WORDS(our_line.casefold())
        moved = theirs.names == ours.names and their_words != our_words and sorted(their_words) == sorted(our_words)
        if moved or _other_units(_HEADINGS(their_line), _HEADINGS(our_line), width):
            raise ValueError(f"its heading is {their_line.strip()[:80]!r}; the reference has {our_line.strip()[:80]!r}")


def _from_below(theirs: list[str], ours: list[str]) -> list[tuple[str, str]]:
    return [pair for pair in zip(reversed(theirs), reversed(ours), strict=False) if pair[0] != pair[1]]


def _other_units(theirs: list[tuple[str, str]], ours: list[tuple[str, str]], width: int) -> bool:
    if not len(theirs) == len(ours) == width or [name for name, _ in theirs] != [name for name, _ in ours]:
        return False
    units = (["".join(unit[1:-1].split()) for _, unit in pair] for pair in zip(theirs, ours, strict=True))
    stated = [(their, our) for their, our in units if _WORDS(their) and _WORDS(our)]
    return len(stated) > 1 and any(their != our for their, our in stated)  # one pair of brackets may be a remark


def title_fields(shape: Shape) -> Iterator[tuple[str, Field]]:
    stated = (one for line in shape.title for one in _stated(line, shape.dialect))
    counts: Counter[str] = Counter()
    for name, token in islice(stated, limits.MAX_FIELDS):
        stem, role = ("title_bookkeeping", Role.INFO) if is_bookkeeping(name) else ("title", Role.VALUE)
        counts[stem] += 1
        field = Field.of(parse_numbers([token])[0], role=role, printed=earned_precisions([[token]])[0].printed)
        yield stem if counts[stem] == 1 else f"{stem}#{counts[stem]}", field


def _stated(line: str, dialect: Dialect) -> Iterator[tuple[str, str]]:
    """The numbers of a title line, with any names. In prose, as in `run 7`, a whole number is a label."""
    if all(map(str.isdecimal, line.split())):
        yield from (("", token) for token in line.split())
        return
    if dialect.decimal == ",":
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    if dialect.delimiter != " ":  # a cell of its own, as in `steps,100`, states it
        mark = re.escape(dialect.delimiter)
        line = re.sub(rf"(?:^|{mark})(?=\d++(?:{mark}|\s*+$))", " =", line)
    for match in _STATED.finditer(line):
        if match["sign"] or not match["number"].isdecimal():
            yield match["name"] or "", match["number"]


def column_names(shape: Shape, file: File, ours: Shape | None) -> list[str]:
    width = len(shape.numeric)
    names = file.options.get("columns", shape.names or [""] * width)
    if len(names) != width:
        raise ValueError(f"it has {width} columns, but the rubric names {len(names)}")
    if ours is not None and "columns" not in file.options:
        spelling, known = {name.casefold(): name for name in ours.names}, {*(ours.names or [""])}
        if len(spelling) == len(ours.names):
            names = [name if name in known else spelling.get(name.casefold(), name) for name in names]
        # Without a true header on both sides, columns pair by position, unless a name says otherwise.
        wanted = ours.names or [""] * len(ours.numeric)
        if (shape.commented or ours.commented) and len(wanted) == width:
            in_place = all(name == want or name not in known for name, want in zip(names, wanted, strict=True))
            names = wanted if in_place or not any(names) else names
    seen: Counter[str] = Counter()
    distinct = []
    for number, name in enumerate(names, 1):
        name = name or f"column{number}"
        while name in seen:
            seen[name] += 1
            name = f"{name}#{seen[name] + 1}"
        seen[name] = 0
        distinct.append(name)
    return distinct
