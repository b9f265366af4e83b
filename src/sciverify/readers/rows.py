"""Rows of numbers, parsed many at once: by a compiled kernel where that repays loading it."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, pairwise
from typing import NamedTuple, TypeVar

import fastnumbers
import numpy as np

from sciverify.data.field import Printed
from sciverify.data.threads import ahead
from sciverify.readers.numerals import fortran_real, no_number, parse_numbers, printed_precision
from sciverify.readers.text import BYTES_AT_ONCE, decoded

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_ROWS_AT_ONCE = 4096
_BYTES_IN_CACHE = 1 << 17  # the tokens of more text than this leave the processor's cache
# Loading Numba takes as long as parsing about this much text without it.
_TEXT_THAT_REPAYS_NUMBA = 100 << 20
_TEXT_THAT_REPAYS_KERNEL = 256 << 10  # once Numba itself is loaded
_text_seen = 0


def expect_text(size: int) -> None:
    """Announce text that is about to be parsed, so that a large job starts with the compiled parser."""
    global _text_seen
    _text_seen = max(_text_seen, size)


def parse_plain_rows(text: str, width: int, fortran: bool = True) -> np.ndarray | None:
    """Lines that each hold just `width` numbers, with a row for each column. None for any other text.

    Without `fortran`, `1.0D+00` and `1.0+100` are not numbers.
    """
    if not fortran and ("d" in text or "D" in text):
        return None
    try:
        return parse_cells(text.encode(), [True] * width, " ", fortran_real if fortran else no_number)[0]
    except ValueError:
        return None


def parse_cells(
    lines: bytes | memoryview, numeric: Sequence[bool], delimiter: str, other_number: Callable[[str], float]
) -> tuple[np.ndarray, bytes]:
    """Lines of one width without quotes: an array with a row for each `numeric` column, and the other cells.

    Those come row by row, each with a newline. `other_number` gets the numeric cells that are not numbers as C prints
    them. Raises ValueError.
    """
    lines = lines if lines[-1:] == b"\n" else bytes(lines) + b"\n"
    characters = np.frombuffer(lines, np.uint8)
    expect_text(_text_seen + len(lines))
    if compiled := uses_kernel():
        from sciverify.readers import text_kernel

        count = text_kernel.count_lines(characters)
    else:
        count = 0 if b"\0" in (lines := bytes(lines)) else np.count_nonzero(characters == ord("\n"))
    if not 0 < count * len(numeric) <= len(lines):
        raise ValueError("the lines differ in width")
    columns = np.empty((sum(numeric), count))
    known: dict[bytes, float] = {}

    def on_fail(cell: bytes) -> float:
        return known[cell] if cell in known else known.setdefault(cell, other_number(decoded(cell).strip()))

    numbers = partial(fastnumbers.try_array, dtype=np.float64, on_fail=on_fail)
    if compiled:
        words = text_kernel.parse_rows(characters, ord(delimiter), numeric, columns, numbers)
    else:
        stream, done, pieces = io.BytesIO(lines), 0, []
        while some := stream.read(_BYTES_IN_CACHE) + stream.readline():
            piece, cells = _split_cells(some, numeric, delimiter.encode())
            pieces.append(piece)
            if b"D" in some or b"d" in some:
                cells = _with_c_exponents(cells)
            rows = numbers(cells).reshape(-1, len(columns))
            columns[:, done : (done := done + len(rows))] = rows.T
        words = b"".join(pieces)
    return columns, words


def _split_cells(lines: bytes, numeric: Sequence[bool], delimiter: bytes) -> tuple[bytes, list[bytes]]:
    """The words, each with a newline, and the numeric cells.

    It is one split for all lines, with a mark in place of each line end to check the widths by.
    """
    marked, width = lines.replace(b"\n", delimiter + b"\0" + delimiter), len(numeric)
    count = (len(marked) - len(lines)) // 2
    cells = marked.split() if delimiter == b" " else marked.split(delimiter)[:-1]
    if len(cells) != count * (width + 1) or cells[width :: width + 1] != [b"\0"] * count:
        raise ValueError("the lines differ in width")
    del cells[width :: width + 1]
    if all(numeric):
        return b"", cells
    words = compress(cells, [not kind for kind in numeric] * count)
    return b"\n".join(words) + b"\n", list(compress(cells, list(numeric) * count))


def _with_c_exponents(cells: list[bytes]) -> list[bytes]:
    """The letter after D is E."""
    text = np.frombuffer(bytearray(b"\n".join(cells)), np.uint8)
    text[:-1] += ((text[:-1] | 32) == ord("d")) & ((text[1:] == ord("+")) | (text[1:] == ord("-")))
    return text.tobytes().split(b"\n")


def uses_kernel() -> bool:
    """Whether rows go to the compiled parser, which threads can run side by side."""
    choice = os.environ.get("SCIVERIFY_BACKEND", "auto").lower()
    least = _TEXT_THAT_REPAYS_KERNEL if "numba" in sys.modules else _TEXT_THAT_REPAYS_NUMBA
    return choice == "numba" or (choice != "numpy" and _text_seen >= least)


def parsed_ahead(parse: Callable[[Piece], Result], pieces: Iterable[Piece], several: bool) -> Iterator[Result]:
    """As `map`. Threads help only if there are `several` pieces, and only the compiled parser."""
    return (ahead if several and uses_kernel() else map)(parse, pieces)


class Table(NamedTuple):
    """A row of `columns` for each column. `cut_short` says that an unfinished last row was left off."""

    columns: np.ndarray
    printed: Printed | None
    cut_short: bool


def parse_table(data: bytes, start: int, width: int) -> Table:
    """From `start` on: rows that a program wrote in one format, among comments and blank lines. Raises ValueError."""
    start += data.startswith(b"\n", start)
    if data.endswith(b"\n") and (columns := _plain_table(data, start, width)) is not None:
        ends = data[start : data.find(b"\n", start) + 1] + data[max(data.rfind(b"\n", 0, -1), start) :]
        return Table(columns, _precision_of_rows(decoded(ends), lambda: decoded(data[start:])), False)
    text = decoded(data[start:])
    lines = [line for line in text.split("\n") if line.lstrip()[:1] not in ("", "#")]
    if cut_short := _ends_in_mid_row(text, lines, width):
        lines.pop()
    printed = _precision_of_rows(" ".join(lines[:1] + lines[-1:]), lambda: " ".join(lines))
    return Table(parse_rows(lines, width), printed, cut_short)


def _plain_table(data: bytes, start: int, width: int) -> np.ndarray | None:
    cuts = [start]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + BYTES_AT_ONCE) + 1 or len(data))
    expect_text(len(data))

    def parse(piece: tuple[int, int]) -> np.ndarray:
        return parse_cells(memoryview(data)[slice(*piece)], [True] * width, " ", fortran_real)[0]

    try:
        parts = list(parsed_ahead(parse, pairwise(cuts), len(cuts) > 2))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    except ValueError:
        return None


def parse_rows(lines: Sequence[str], width: int) -> np.ndarray:
    """Lines of `width` numbers between blanks, as one array with a row for each column. Raises ValueError."""
    columns = np.empty((width, len(lines)))
    for first in range(0, len(lines), _ROWS_AT_ONCE):
        plain = parse_plain_rows("\n".join(lines[first : first + _ROWS_AT_ONCE]), width)
        if plain is not None:
            columns[:, first : first + _ROWS_AT_ONCE] = plain
            continue
        rows = list(map(str.split, lines[first : first + _ROWS_AT_ONCE]))
        if set(map(len, rows)) != {width}:
            number = next(number for number, row in enumerate(rows) if len(row) != width)
            raise ValueError(
                f"data row {first + number + 1} has {len(rows[number])} values, but there are {width} columns"
            )
        columns[:, first : first + len(rows)] = parse_numbers(list(chain.from_iterable(rows))).reshape(-1, width).T
    return columns


def _ends_in_mid_row(text: str, lines: Sequence[str], width: int) -> bool:
    if not lines or not text.endswith(lines[-1]):
        return False
    row = lines[-1].split()
    above = lines[-2].split()[-1] if len(lines) > 1 else row[max(len(row) - 2, 0)]
    has_exponent = re.compile(r"[eE][+-]\d\d|nan|inf", re.IGNORECASE).search
    return len(row) < width or bool(has_exponent(above) and not has_exponent(row[-1]))


def _precision_of_rows(ends: str, every_row: Callable[[], str]) -> Printed | None:
    """The first and last rows settle it if the format has a fixed width."""
    sample = [token for token in ends.split() if not token.isdecimal()]
    mantissas = {token.lstrip("+-").lower().find("e") for token in sample}
    return printed_precision(sample[:1] if len(mantissas) == 1 and -1 not in mantissas else every_row().split())
