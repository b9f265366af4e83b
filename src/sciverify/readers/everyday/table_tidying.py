"""Rewriting many lines of a table at once as the plain rows that the fast parsers take.

Each function is quick where it has nothing to do, and leaves alone whatever needs a closer look.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from sciverify.readers.everyday.dialect import COMMENTS, TUPLES_AS_BLANKS, Shape
from sciverify.readers.text import decoded

QUOTED_SEPARATOR = "\x01"
"""Stands for a separator inside a cell, once its quotes are gone."""

_MAX_RUN = 64
_NEWLINE, _QUOTE, _MINUS, _POINT = b'\n"-.'
_TRAILING_REMARK = re.compile(rb" # .*")  # the usual form, which is found ten times quicker than all forms


def _among(characters: str) -> np.ndarray:
    members = np.zeros(256, bool)
    members[list(characters.encode())] = True
    return members


_INDENTS, _DIGITS, _STARTS_NO_ROW = _among(" \t"), _among("0123456789"), _among("".join(COMMENTS) + "\n")


def tidied(text: bytes, shape: Shape) -> Iterator[tuple[bytes, int]]:
    """Ever plainer forms of these lines, each with the number of lines that it leaves out as no rows."""
    text = text if text.endswith(b"\n") else text + b"\n"
    if not shape.dialect.tuples:
        yield text, 0
    text, dropped = _without_remarks(text, shape)
    if shape.dialect.tuples:
        yield text.translate(TUPLES_AS_BLANKS), dropped
        return
    if dropped:
        yield text, dropped
    if b'"' in text:
        yield without_quotes(text, shape.dialect.delimiter), dropped
        return
    if all(shape.numeric) and b"#" in text:
        yield (text := _TRAILING_REMARK.sub(b"", text)), dropped
    if shape.dialect.delimiter == " ":
        yield _spaced(text), dropped


def with_marks_swapped(text: bytes) -> bytes:
    """As `Dialect.pointed`, several times quicker. The two marks differ in one bit."""
    characters = np.frombuffer(text, np.uint8)
    marks = ((characters | 2) == _POINT).view(np.uint8)
    return (characters ^ (marks + marks)).tobytes()


def _past(characters: np.ndarray, places: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The first place, from each of these on, whose character is not `skipped`; or one inside a very long run."""
    for _ in range(_MAX_RUN):
        if not (onward := skipped[characters[places]]).any():
            break
        places = places + onward
    return places


def _without_remarks(text: bytes, shape: Shape) -> tuple[bytes, int]:
    characters = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(characters == _NEWLINE) + 1
    starts = np.concatenate(([0], ends[:-1]))
    doubtful = _STARTS_NO_ROW[characters[_past(characters, starts, _INDENTS)]]
    view, kept, done, dropped = memoryview(text), bytearray(), 0, 0
    is_remark: dict[bytes, bool] = {}
    for start, end in zip(starts[doubtful].data, ends[doubtful].data, strict=True):
        if (line := text[start : end - 1]) not in is_remark:
            is_remark[line] = not line.strip(b" ") or shape.is_remark(decoded(line))
        if is_remark[line]:
            kept += view[done:start]
            done, dropped = end, dropped + 1
    return b"".join([kept, view[done:]]) if dropped else text, dropped


def without_quotes(text: bytes, delimiter: str) -> bytes:
    """With blanks in their place, if each pair of quotes goes round one whole cell."""
    characters, between = np.frombuffer(text, np.uint8), _among(f"{delimiter}\n")
    quotes = np.flatnonzero(characters == _QUOTE)
    if len(quotes) % 2 or QUOTED_SEPARATOR.encode() in text:
        return text
    opening, closing = quotes[::2], quotes[1::2]
    if not (between[characters[opening - 1]].all() and between[characters[closing + 1]].all()):
        return text
    if delimiter == " " and (closing == opening + 1).any():  # an empty cell would vanish
        return text
    bare, separators = characters.copy(), (characters == ord(delimiter)) & (delimiter != "\n")
    if np.logical_or.reduceat(separators | (characters < ord(" ")), quotes)[::2].any():
        inside = np.logical_xor.accumulate(characters == _QUOTE)
        if (inside & (characters < ord(" ")) & ~separators).any():
            return text
        bare[inside & separators] = ord(QUOTED_SEPARATOR)
    bare[quotes] = ord(" ")
    return bare.tobytes()


def _spaced(text: bytes) -> bytes:
    """With a blank between fixed-width numbers that touch, as `Dialect.cells` puts it."""
    characters = np.frombuffer(text, np.uint8)
    signs = np.flatnonzero((characters[1:] == _MINUS) & (characters[:-1] - ord("0") < 10)) + 1
    points = _past(characters, signs + 1, _DIGITS)
    touching = signs[(characters[points] == _POINT) & _DIGITS[characters.take(points + 1, mode="clip")]]
    return np.insert(characters, touching, ord(" ")).tobytes() if len(touching) else text
