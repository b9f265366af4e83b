"""Holding parsed or unpacked numbers, in memory while they are few and in a temporary file after that."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import IO

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field, Printed
from sciverify.data.sources import Computed, InMemory, Source
from sciverify.data.special import Refused
from sciverify.readers.everyday.precision import SAMPLE, Earned, keeps_to, precision_of_values

BYTES_IN_MEMORY = 16 << 20

Guess = Callable[[], Earned]
"""Gives the precision that a sample of a column has earned."""


class Spill:
    """Keeps the arrays of one file. The temporary file has no name, and goes with the last field that uses it."""

    def __init__(self) -> None:
        self.held, self.lock = 0, threading.Lock()
        self.file: IO[bytes] | None = None

    def keep(self, values: np.ndarray) -> Callable[[], np.ndarray]:
        with self.lock:
            return self._keep(values)

    def _keep(self, values: np.ndarray) -> Callable[[], np.ndarray]:
        self.held += values.nbytes
        if self.held <= BYTES_IN_MEMORY:
            return lambda: values
        if self.file is None:
            from tempfile import TemporaryFile

            self.file = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self.file.close)
        offset, size, dtype = self.file.tell(), values.nbytes, values.dtype
        self.file.write(np.ascontiguousarray(values).view(np.uint8).data)
        return lambda: self._fetch(offset, size, dtype)

    def _fetch(self, offset: int, size: int, dtype: np.dtype) -> np.ndarray:
        assert self.file is not None
        self.file.flush()
        return np.frombuffer(os.pread(self.file.fileno(), size, offset), dtype)


class _Numbers(Field):
    """Its precision is worked out when it is first asked for, which most passing comparisons never do."""

    __slots__ = ("_printed",)
    _printed: Callable[[], Printed | None] | Printed | None

    @property
    def printed(self) -> Printed | None:
        if callable(printed := self._printed):
            printed = self._printed = printed()
        return printed

    @printed.setter
    def printed(self, printed: Callable[[], Printed | None] | Printed | None) -> None:
        self._printed = printed


class Column:
    """Numbers that arrive piece by piece. `whole` and `printed` are guesses, which every piece must bear out."""

    __slots__ = ("has_gaps", "highest", "lowest", "masks", "offsets", "pieces", "printed", "spill", "whole")

    def __init__(self, spill: Spill, whole: bool, printed: Guess | None) -> None:
        self.spill, self.whole, self.printed = spill, whole, printed
        self.has_gaps, self.lowest, self.highest = False, 0, 0
        self.pieces: list[Callable[[], np.ndarray]] = []
        self.masks: dict[int, Callable[[], np.ndarray]] = {}  # of the pieces that are integers, and have gaps
        self.offsets = [0]

    def append(self, values: np.ndarray, tokens: Callable[[], Sequence[str]], gaps: np.ndarray | None = None) -> None:
        """`tokens` gives the same values as text, for integers that a float cannot hold. `gaps` are NaN in `values`."""
        if not len(values):
            return
        self.has_gaps |= gaps is not None
        integers = self._integers(values if gaps is None else np.where(gaps, 0, values), tokens) if self.whole else None
        self.whole = integers is not None
        if self.whole and gaps is not None:
            self.masks[len(self.pieces)] = self.spill.keep(gaps.copy())
        self.pieces.append(self.spill.keep(values if integers is None else integers))
        self.offsets.append(self.offsets[-1] + len(values))

    def _integers(self, values: np.ndarray, tokens: Callable[[], Sequence[str]]) -> np.ndarray | None:
        """None unless all are whole, and within 64 bits."""
        if np.abs(values).max() < limits.EXACT_INTEGERS:
            self.lowest = min(self.lowest, int(values.min()))
            return integers if ((integers := values.astype(np.int64)) == values).all() else None
        try:
            exact = [int(token) if value else 0 for token, value in zip(tokens(), values.tolist(), strict=True)]
        except ValueError:
            return None
        self.lowest, self.highest = min(self.lowest, *exact), max(self.highest, *exact)
        if self.lowest < -(2**63) or self.highest >= 2**64:
            return None
        if max(exact) < 2**63:
            return np.array(exact, np.int64)
        return np.array(exact, np.uint64) if min(exact) >= 0 else values  # checksums; or a mixture, which is refused

    def field(self, axes: tuple[str, ...]) -> Field:
        unsigned = self.highest >= 2**63
        dtype = np.dtype(np.float64 if not self.whole else np.uint64 if unsigned else np.int64)

        def load(index: int) -> np.ndarray:
            values = self.pieces[index]().astype(dtype, copy=False)
            return np.where(self.masks[index](), np.nan, values) if index in self.masks and not self.whole else values

        def load_mask(index: int) -> np.ndarray:
            length = self.offsets[index + 1] - self.offsets[index]
            return self.masks[index]() if index in self.masks else np.zeros(length, bool)

        source: Source
        if self.whole and unsigned and self.lowest < 0:
            source = Refused(f"no 64-bit type holds both {self.lowest} and {self.highest}, which are in one column")
        else:
            source = self._source(load)
        # NaN is a fill value of integers too, since the other side may write its gaps so.
        fills, mask = (np.nan,) * self.has_gaps, self._source(load_mask) if self.whole and self.has_gaps else None
        field = _Numbers((self.offsets[-1],), dtype, source, axes, fills=fills, mask=mask)
        field.printed = None if self.printed is None else self._precision
        return field

    def _precision(self) -> Printed | None:
        assert self.printed is not None
        guess, short = self.printed()
        if guess is None and short and not self.whole and self.offsets[-1] > SAMPLE:
            guess = precision_of_values(self._floats())
        return guess if guess and all(keeps_to(values, guess) for values in self._floats()) else None

    def _floats(self) -> Iterator[np.ndarray]:
        return (piece().astype(float, copy=False) for piece in self.pieces)

    def _source(self, load: Callable[[int], np.ndarray]) -> Source:
        if len(self.pieces) == 1 and self.spill.file is None:
            return InMemory(np.ascontiguousarray(load(0)))
        return Computed(self.offsets, lambda: nullcontext(load))
