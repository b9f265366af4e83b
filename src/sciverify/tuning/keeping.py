"""Keeping parsed frames in memory, for jobs that walk the same runs many times."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Key, Run, Series, with_loader
from sciverify.data.sources import Computed, Deferred, InFile, InMemory, Joined

ROOM_BYTES = 64 << 20
_FIELD_BYTES = 2000


class Keeper:
    """Keeps what comes first, until its room is full. Every walk starts over, so evicting would never give a hit."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._frames: dict[Hashable, Frame] = {}
        self._room = ROOM_BYTES

    def kept(self, run: Run, label: Hashable) -> Run:
        """The same run. Those with one label share their frames, however often they are opened."""
        return with_loader(run, partial(self._frame, label))

    def _frame(self, label: Hashable, series: Series, key: Key, entry: Entry) -> Frame:
        place = label, series.name, key, entry.files
        if place not in self._frames:
            frame = entry.loader()
            held = frame.fields
            # Values that lie in a file just as they are needed gain the least, so they may take only half the room.
            if _bytes(held) > self._room - ROOM_BYTES // 2:
                held = {name: one for name, one in held.items() if type(one.source) is not InFile}
            size = _FIELD_BYTES * len(frame.fields) + _bytes(held)
            if size > self._room:
                return frame
            self._room -= size
            fields = {name: _read_once(one) if name in held else one for name, one in frame.fields.items()}
            self._frames[place] = frame._replace(fields=fields)
        return self._frames[place]


def _bytes(fields: Mapping[str, Field]) -> int:
    return sum(field.size * field.dtype.itemsize for field in fields.values())


def _read_once(field: Field) -> Field:
    """Not before its first use, since a rule may skip a field that cannot be read. Other sources carry a meaning."""
    if type(field) is not Field or type(field.source) not in (InFile, Joined, Computed, Deferred):
        return field

    def read() -> InMemory:
        kept.source = source = InMemory(field.stored())
        return source

    kept = replace(field, dtype=field.dtype.newbyteorder("="), source=Deferred(read))
    return kept
