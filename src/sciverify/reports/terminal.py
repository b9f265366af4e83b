"""Plain tables and a progress line for a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from typing import TextIO

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


def printable(text: str) -> str:
    """Text from a file, with control characters and undecodable bytes spelled out so that they cannot act."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    )


def table(heading: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """Lines of aligned columns: the first few to the left, the others to the right."""
    cells = [list(heading), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  "
        + "  ".join(
            cell.ljust(width) if n < text_columns else cell.rjust(width)
            for n, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


class ProgressLine:
    """One line on standard error that appears once a job has run for a second, and is erased when it ends."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._due = time.monotonic() + _QUIET_SECONDS
        self._label, self._values, self._shown = "", 0, False

    def __enter__(self) -> ProgressLine | None:
        return self if self._stream.isatty() else None

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._write("")

    def frame(self, done: int, total: int, series: str) -> None:
        self._label = f"frame {done + 1} of {total}, {printable(series)}"
        self.values(0)

    def values(self, count: int) -> None:
        self._values += count
        if (now := time.monotonic()) >= self._due:
            self._due, self._shown = now + _REFRESH_SECONDS, True
            self._write(f"{self._values:,} values compared; {self._label}")

    def _write(self, line: str) -> None:
        width = os.get_terminal_size(self._stream.fileno()).columns or 80
        self._stream.write(f"\r{line[: width - 1]}\x1b[K")
        self._stream.flush()
