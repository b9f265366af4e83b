"""Keeping parsed frames in memory, for jobs that walk the same runs many times."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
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

        def kept_series(series: Series) -> Series:
            entries = {
                key: entry._replace(loader=partial(self._frame, (label, series.name, key, entry.files), entry.loader))
                for key, entry in series.entries.items()
            }
            return replace(series, entries=entries)

        return replace(run, series={name: kept_series(series) for name, series in run.series.items()})

    def _frame(self, place: Hashable, load: Callable[[], Frame]) -> Frame:
        if place not in self._frames:
            frame = load()
            size = sum(map(_weight, frame.fields.values()))
            if size > self._room:
                return frame
            self._room -= size
            self._frames[place] = frame._replace(fields={name: _read_once(one) for name, one in frame.fields.items()})
        return self._frames[place]


def _weight(field: Field) -> int:
    """Values that lie in a file just as they are needed stay there: reading them again costs no more than keeping."""
    return _FIELD_BYTES + (0 if type(field.source) is InFile else field.size * field.dtype.itemsize)


def _read_once(field: Field) -> Field:
    """Not before its first use, since a rule may skip a field that cannot be read. Other sources carry a meaning."""
    if type(field) is not Field or type(field.source) not in (Joined, Computed, Deferred):
        return field
    return replace(field, dtype=field.dtype.newbyteorder("="), source=Deferred(lambda: InMemory(field.stored())))
