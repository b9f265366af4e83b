"""Holding parsed or unpacked numbers, in memory while they are few and in a temporary file after that."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import IO

import numpy as np

from sciverify.data.field import Field, Printed
from sciverify.data.sources import Computed, InMemory, Source
from sciverify.readers.everyday.precision import keeps_to

BYTES_IN_MEMORY = 16 << 20
_EXACT_INTEGERS = 2**53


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
        self.file.write(np.ascontiguousarray(values).data)
        return lambda: self._fetch(offset, size, dtype)

    def _fetch(self, offset: int, size: int, dtype: np.dtype) -> np.ndarray:
        assert self.file is not None
        self.file.flush()
        return np.frombuffer(os.pread(self.file.fileno(), size, offset), dtype)


class Column:
    """Numbers that arrive piece by piece. `whole` and `printed` start as guesses, which every piece must bear out."""

    def __init__(self, spill: Spill, whole: bool, printed: Printed | None) -> None:
        self.spill, self.whole, self.printed = spill, whole, printed
        self.has_gaps = self.signed = self.unsigned = False
        self.pieces: list[Callable[[], np.ndarray]] = []
        self.offsets = [0]

    def append(self, values: np.ndarray, tokens: Callable[[], Sequence[str]]) -> None:
        """`tokens` gives the same values as text, for integers that a float cannot hold."""
        if not len(values):
            return
        if self.printed is not None and not keeps_to(values, self.printed):
            self.printed = None
        if self.whole and np.abs(values).max() < _EXACT_INTEGERS:
            self.whole = bool((values == np.rint(values)).all())
        elif self.whole:
            self.whole = False
            with suppress(ValueError, OverflowError):
                exact = [int(token) for token in tokens()]
                self.unsigned |= max(exact) >= 2**63  # as checksums are
                values, self.whole = np.array(exact, np.uint64 if self.unsigned else np.int64), True
        self.signed |= self.whole and bool(values.min() < 0)
        self.pieces.append(self.spill.keep(values))
        self.offsets.append(self.offsets[-1] + len(values))

    def field(self, axes: tuple[str, ...]) -> Field:
        whole = self.whole and not (self.signed and self.unsigned)
        dtype = np.dtype(np.float64 if not whole else np.uint64 if self.unsigned else np.int64)

        def load(index: int) -> np.ndarray:
            return self.pieces[index]().astype(dtype, copy=False)

        source: Source = Computed(self.offsets, lambda: nullcontext(load))
        if len(self.pieces) == 1 and self.spill.file is None:
            source = InMemory(np.ascontiguousarray(load(0)))
        fills = (np.nan,) if self.has_gaps else ()
        return Field((self.offsets[-1],), dtype, source, axes, printed=self.printed, fills=fills)
