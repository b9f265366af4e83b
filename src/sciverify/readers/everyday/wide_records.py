"""Records of many members, sorted by member once rather than read whole for each."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.sources import Computed, Read, Source
from sciverify.data.threads import in_threads
from sciverify.readers.everyday.columns import Spill

BYTES_IN_CACHE = 1 << 19
LEAST_MEMBERS = 12  # sorting takes about as long as this many passes
_MEMBERS_BEFORE_SORTING = 2
_BYTES_AT_ONCE = 8 << 20
SPARE_BYTES = 256 << 20  # since a reference that is compressed justifies far less than it holds

# Only each thread's latest candidate and reference stay sorted, so that a run's frames do not pile up.
_thread = threading.local()


class WideRecords:
    """Sorts its records once several members have been asked for in a row."""

    def __init__(self, source: Source, dtype: np.dtype, count: int) -> None:
        self.source, self.dtype, self.count = source, dtype, count
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._asked: set[str] = set()
        self._sorted: dict[str, Source] | None = None

    def sorted_member(self, member: str) -> Source | None:
        if (own := weakref.ref(self)) not in (latest := getattr(_thread, "latest", ())):
            _thread.latest = *latest[-1:], own
            for earlier in filter(None, (one() for one in latest[:-1])):
                earlier._forget()
        with self._lock:
            self._asked.add(member)
            if self._sorted is None and len(self._asked) > _MEMBERS_BEFORE_SORTING:
                self._sorted = {}
                with suppress(OSError, ReadError):  # a full disk is no fault of the file, and a fault will come again
                    self._sorted = self._sort()
            return (self._sorted or {}).get(member)

    def _sort(self) -> dict[str, Source]:
        starts = range(0, self.count, max(_BYTES_AT_ONCE // self.dtype.itemsize, 1))
        shares = in_threads(partial(self._sort_stretches, Spill(), starts.step), starts)
        stretches = [stretch for share in shares for stretch in share]

        def column(member: str) -> Source:
            offsets = [start * math.prod(self.dtype[member].shape) for start in (*starts, self.count)]
            return Computed(offsets, lambda: nullcontext(lambda index: stretches[index][member]()))

        return {member: column(member) for member in self.dtype.names or ()}

    def _sort_stretches(self, spill: Spill, length: int, starts: Sequence[int]) -> list[dict[str, Callable]]:
        stretches, step = [], max(BYTES_IN_CACHE // self.dtype.itemsize, 1)
        with self.source.open() as read:
            for start in starts:
                stop = min(start + length, self.count)
                columns = {member: np.empty(stop - start, self.dtype[member]) for member in self.dtype.names or ()}
                for first in range(start, stop, step):
                    records = read(first, min(first + step, stop))
                    for member, column in columns.items():
                        column[first - start : first - start + step] = records[member]
                stretches.append({member: spill.keep(column.reshape(-1)) for member, column in columns.items()})
        return stretches


class Member:
    """One member of wide records. `unsorted` picks it out of them."""

    def __init__(self, records: WideRecords, name: str, unsorted: Source) -> None:
        self.records, self.name, self.unsorted = records, name, unsorted

    def open(self) -> AbstractContextManager[Read]:
        return (self.records.sorted_member(self.name) or self.unsorted).open()
