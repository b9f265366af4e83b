"""A table's columns of words. They are cut apart only if they are asked for, since most equal the reference's."""

from __future__ import annotations

import weakref
from functools import cached_property

from sciverify.readers.text import decoded


class WordTable:
    """`text` has each word, perhaps padded, and a newline; row by row."""

    def __init__(self, text: bytes, width: int) -> None:
        self.text, self.width = text, width
        self._latest: tuple[weakref.ref[WordTable], bool] = weakref.ref(self), True

    @cached_property
    def cells(self) -> list[str]:
        return list(map(str.strip, decoded(self.text).split("\n")[:-1]))

    def same_as(self, other: WordTable) -> bool:
        """Each column asks, so the answer is kept."""
        if (latest := self._latest)[0]() is not other:
            latest = self._latest = weakref.ref(other), (self.width, self.text) == (other.width, other.text)
        return latest[1]


class WordColumn:
    """Gives the words of one column. Equal ones give equal words."""

    def __init__(self, table: WordTable, place: int) -> None:
        self.table, self.place = table, place

    def __call__(self) -> list[str]:
        return self.table.cells[self.place :: self.table.width]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordColumn) and self.place == other.place and self.table.same_as(other.table)
