"""Marking a history whose rows are not frames, because its file is one."""

from __future__ import annotations

from contextlib import AbstractContextManager

from sciverify.data.sources import Read, Source


class Growing:
    """The values of a field along whose first axis a longer run has more rows."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def open(self) -> AbstractContextManager[Read]:
        return self.source.open()
