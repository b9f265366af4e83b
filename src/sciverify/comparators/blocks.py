"""Reading two fields side by side, with each failure blamed on the side that it belongs to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

import numpy as np

from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.sources import Read

Absent = tuple[np.ndarray, np.ndarray]
"""The candidate's and the reference's cells without data."""
Side = tuple[np.ndarray, np.ndarray | None]
"""Values, and their mask if the field has one."""


class Block:
    """The same stretch of both fields."""

    def __init__(self, start: int, fields: tuple[Field, Field], theirs: Side, ours: Side) -> None:
        self.start, self._fields = start, fields
        (self.candidate, self._their_mask), (self.reference, self._our_mask) = theirs, ours
        self._absent: Absent | None = None

    @property
    def absent(self) -> Absent | None:
        """None if neither field can have cells without data. Most blocks are proven without it."""
        if self._absent is None and any(field.fills or field.mask for field in self._fields):
            self._absent = self._find_absent(*self._fields)
        return self._absent

    def only(self, cell: int) -> Block:
        """One cell, as a block of its own."""
        one = slice(cell, cell + 1)
        sides = (self.candidate, self._their_mask), (self.reference, self._our_mask)
        theirs, ours = ((values[one], None if mask is None else mask[one]) for values, mask in sides)
        return Block(self.start + cell, self._fields, theirs, ours)

    def _find_absent(self, theirs: Field, ours: Field) -> Absent:
        gaps = theirs.no_data(self.candidate, self._their_mask)
        # A NaN that both sides have stays a NaN, even if the candidate alone declares it a fill value.
        if any(fill != fill for fill in theirs.fills) and not ours.fills:
            gaps &= ~np.isnan(self.candidate) | ~np.isnan(self.reference)
        return gaps | ours.no_data(self.candidate), ours.no_data(self.reference, self._our_mask)


def read_blocks(candidate: Field, reference: Field, starts: Iterable[int], length: int) -> Iterator[Block]:
    """Blocks of at most this length. Each may overwrite the last. Raises TaskError only for the reference."""
    size, fields = reference.size, (candidate, reference)
    with _Reader(reference, TaskError) as read_ours, _Reader(candidate, ReadError) as read_theirs:
        for start in starts:
            stop = min(start + length, size)
            ours = read_ours(start, stop)
            yield Block(start, fields, ours if candidate is reference else read_theirs(start, stop), ours)


class _Reader:
    """Opens a field on first use."""

    __slots__ = ("blame", "contexts", "field", "reads")

    def __init__(self, field: Field, blame: type[Exception]) -> None:
        self.field, self.blame = field, blame
        self.contexts: list[AbstractContextManager[Read]] = []
        self.reads: list[Read] = []

    def __enter__(self) -> Callable[[int, int], Side]:
        return self.read

    def __exit__(self, *_: object) -> None:
        for context in reversed(self.contexts):
            context.__exit__(None, None, None)

    def read(self, start: int, stop: int) -> Side:
        reads, mask = self.reads, self.field.mask
        try:
            if not reads:
                for source in (self.field.source,) if mask is None else (self.field.source, mask):
                    reads.append((context := source.open()).__enter__())
                    self.contexts.append(context)
            return reads[0](start, stop), None if mask is None else reads[1](start, stop)
        except Exception as error:
            message = f"the reference cannot be read: {error}" if self.blame is TaskError else str(error)
            raise self.blame(message) from error
