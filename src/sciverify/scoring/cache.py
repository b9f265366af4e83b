"""Parsed references, kept for the next candidate. One bounded cache serves all threads and verifiers of a process."""

from __future__ import annotations

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field
from sciverify.data.run import Run
from sciverify.data.settings import whole_number
from sciverify.data.sources import InFile

Value = TypeVar("Value")
Stamp = tuple[tuple[Any, ...], ...]

DEFAULT_MEGABYTES = 256
_OBJECT_BYTES = 200
_LISTED_FILE_BYTES = 17_000  # with the first bytes, by which a reader knew it
# A file that changes twice within one tick of its file system's clock keeps its times, so it must be older than that.
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class Cache:
    """Drops what was used least recently. Values are shared between threads, so nobody may change them."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._items: OrderedDict[Hashable, tuple[Stamp, Any, int]] = OrderedDict()
        self.bytes = 0

    def get(self, key: Hashable, stamp: Stamp | None, load: Callable[[], Value]) -> Value:
        """What `load` gave when the files last had this stamp. Without a stamp nothing is kept."""
        if stamp is None:
            return load()
        with self._lock:
            held = self._items.get(key)
            if held is not None and held[0] == stamp:
                self._items.move_to_end(key)
                return held[1]
        value, limit = load(), whole_number("SCIVERIFY_CACHE_MB", DEFAULT_MEGABYTES) << 20
        size = weigh(value) + _OBJECT_BYTES
        with self._lock:
            self.bytes -= self._items.pop(key, (None, None, 0))[2]
            if size <= limit:
                self._items[key] = stamp, value, size
                self.bytes += size
            while self.bytes > limit:
                self.bytes -= self._items.popitem(last=False)[1][2]
        return value


REFERENCES = Cache()
if hasattr(os, "register_at_fork"):
    # Another thread may hold the lock at the moment of the fork.
    os.register_at_fork(after_in_child=REFERENCES.clear)


def stamp_of(*folders: str) -> Stamp | None:
    """Changes whenever anything below the folders does. None if that cannot be promised."""
    now = time.time_ns()
    found: list[tuple[Any, ...]] = []
    waiting, seen = list(folders), set()
    try:
        while waiting and len(found) < limits.MAX_FILES:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    status = entry.stat()
                    changed = status.st_ctime_ns
                    if abs(now - changed) < (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
                        return None
                    found.append((entry.path, status.st_ino, status.st_size, status.st_mtime_ns, changed))
                    if entry.is_dir() and (status.st_dev, status.st_ino) not in seen:
                        seen.add((status.st_dev, status.st_ino))
                        waiting.append(entry.path)
    except OSError:
        return None
    return None if waiting else tuple(found)


def weigh(value: Any) -> int:
    """About how many bytes a parsed value holds."""
    if isinstance(value, Field):
        return 4 * _OBJECT_BYTES + (0 if type(value.source) is InFile else value.size * value.dtype.itemsize)
    if isinstance(value, Run):
        return _LISTED_FILE_BYTES * sum(len(series.files) for series in value.series.values())
    if isinstance(value, np.ndarray):
        return _OBJECT_BYTES + value.nbytes
    if isinstance(value, bytes | str):
        return 50 + len(value)
    if isinstance(value, Mapping):
        return _OBJECT_BYTES + sum(map(weigh, value.values()))
    if isinstance(value, tuple | list):
        return 50 + sum(map(weigh, value))
    return value.weight() if hasattr(value, "weight") else 32
