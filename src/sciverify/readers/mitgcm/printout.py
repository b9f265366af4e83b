"""Finding the values in MITgcm's standard output. Every block repeats its labels, so each is looked at only once."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.layout import places_by_value
from sciverify.readers.numerals import fortran_real
from sciverify.readers.rows import parse_cells
from sciverify.readers.text import decoded

_RANK = r"(?: *+\d++: |\[\d++(?:,\d++)?\](?:<stdout>:| ))?"  # as srun and mpirun can put before each line
MONITOR_LABEL = re.compile(_RANK + r"(?:\(PID\.TID [\d.]+\))?\s*+%MON\s++([^\s=]++)\s*+=")
_SOLVER = re.compile(r"(cg2d_\w{1,16}_res|cg2d_iters(?=\(min,last\))|cg2d: Sum\(rhs\),rhsMax)[^=]{0,80}+=")
_SOLVER_NAMES = {
    "cg2d_iters": ("cg2d_iters_min", "cg2d_iters_last"),
    "cg2d: Sum(rhs),rhsMax": ("cg2d_sum_rhs", "cg2d_rhsMax"),
}
_NEWLINE, _EQUALS = b"\n="
_NOTHING, _BANNER, _BEGIN, _END = range(-4, 0)  # the kinds of line that have no value


class Label(NamedTuple):
    """The names of a line's values. Only the solver's lines have more than one."""

    names: tuple[str, ...]
    of_solver: bool = False


class Printout:
    """The lines of a log that have values, in the order in which they were printed.

    Attributes:
        kinds: For each line, its place in `labels`.
        values: The number after each label. Where it is NaN, as for the solver, `texts` has all that follows.
        restarts: The place of the first line after each start of the model.
        unfinished: If the log ends inside a block, the place of that block's first line.
    """

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._places: dict[Label, int] = defaultdict(count().__next__)
        self._lines = 0
        self.texts: dict[int, bytes] = {}
        self.restarts: list[int] = []
        self.unfinished: int | None = None
        parts = list(map(self._read, chunks)) or [self._read(b"")]
        self.kinds, self.values = map(np.concatenate, zip(*parts, strict=True))
        self.labels = list(self._places)

    def _read(self, text: bytes) -> tuple[np.ndarray, np.ndarray]:
        text = text if text.endswith(b"\n") else text + b"\n"
        starts, cuts, ends = _cut_at_equals(text)
        kinds = self._kinds(text, starts, cuts)
        lines = np.flatnonzero(kinds >= 0)
        single = ~np.array([label.of_solver for label in self._places], bool)[kinds[lines]]
        values = np.full(len(lines), np.nan)
        values[single] = _numbers(text, cuts[lines[single]], ends[lines[single]])
        odd = np.flatnonzero(np.isnan(values))
        texts = [text[cut:end] for cut, end in zip(cuts[lines[odd]].tolist(), ends[lines[odd]].tolist(), strict=True)]
        sound = [
            not one or len(decoded(own).split()) == 1 for one, own in zip(single[odd].tolist(), texts, strict=True)
        ]
        if not all(sound):
            lines, values = (np.delete(column, odd[np.logical_not(sound)]) for column in (lines, values))
        self.texts.update(
            zip((self._lines + np.flatnonzero(np.isnan(values))).tolist(), compress(texts, sound), strict=True)
        )
        self.restarts += (self._lines + np.searchsorted(lines, np.flatnonzero(kinds == _BANNER))).tolist()
        for last in np.flatnonzero((kinds > _NOTHING) & (kinds < 0))[-1:]:
            self.unfinished = self._lines + int(np.searchsorted(lines, last)) if kinds[last] == _BEGIN else None
        self._lines += len(lines)
        return kinds[lines], values

    def _kinds(self, text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        seen: dict[bytes, int] = defaultdict(count().__next__)
        places = np.empty(len(starts), np.intp)
        for lines, labels in _by_length(text, starts, stops):
            places[lines] = np.fromiter(map(seen.__getitem__, labels.tolist()), np.intp, len(lines))
        kinds = np.array([self._kind(decoded(label)) for label in seen])
        if len(self._places) > limits.MAX_FIELDS:
            raise ValueError("the log has too many names")
        return kinds[places]

    def _kind(self, label: str) -> int:
        if "MON" in label:
            if match := MONITOR_LABEL.match(label):
                return self._places[Label((match[1],))]
            if " MONITOR " in label and "//" in label:
                return _BEGIN if "Begin MONITOR" in label else _END
        elif "cg2d" in label and (match := _SOLVER.search(label)):
            return self._places[Label(_SOLVER_NAMES.get(match[1], (match[1],)), of_solver=True)]
        elif "MITgcm UV" in label:
            return _BANNER
        return _NOTHING


def _cut_at_equals(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each line starts, where it goes on after its first equals sign, and where the next starts."""
    characters = np.frombuffer(text, np.uint8)
    marks = np.flatnonzero((characters == _NEWLINE) | (characters == _EQUALS))
    newlines = np.flatnonzero(characters[marks] == _NEWLINE)
    ends = marks[newlines] + 1
    return np.append(0, ends[:-1]), marks[np.append(0, newlines[:-1] + 1)] + 1, ends


def _by_length(text: bytes, starts: np.ndarray, stops: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length, the places of the pieces that have it, and those pieces as one array."""
    for places in places_by_value(lengths := stops - starts):
        length = int(lengths[places[0]])
        yield places, np.ndarray(len(text) - length + 1, f"V{length}", text, strides=(1,))[starts[places]]


def _numbers(text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Of these pieces, which end their lines. NaN for any that is not one number."""
    values = np.empty(len(starts))
    if groups := list(_by_length(text, starts, stops)):
        places, pieces = zip(*groups, strict=True)
        cells = b"".join(pieces).replace(b"\0", b"?")
        values[np.concatenate(places)] = parse_cells(cells, [True], "\n", number_or_nan)[0][0]
    return values


def number_or_nan(word: str) -> float:
    try:
        return fortran_real(word)
    except ValueError:
        return math.nan
