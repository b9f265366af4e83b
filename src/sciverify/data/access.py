"""Opening files that may be anything, and holding a candidate's to what the reference justifies."""

from __future__ import annotations

import io
import math
import os
import stat
from collections.abc import Collection, Hashable, Iterable
from functools import cached_property
from typing import BinaryIO

from sciverify.data import limits

LEADS_OUT = "a link that leads out of the candidate, which grading does not follow"
_CHANGED = "the file changed while it was being read"
_WITHOUT_WAITING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)
_DESCRIPTORS = "/proc/self/fd"
_NAMES_DESCRIPTORS = os.path.isdir(_DESCRIPTORS) and hasattr(os, "O_PATH")


class Watch:
    """One candidate while it is read. No file outside `root` is opened, if that is given."""

    def __init__(self, root: str | None) -> None:
        self.root = root and real_path(root)
        self.opened: dict[str, tuple[int, ...]] = {}
        self.spare = limits.SPARE_BYTES

    def admit(self, path: str, descriptor: int, status: os.stat_result) -> None:
        """Judge the open file itself, since its name may have come to mean another after it was listed."""
        stamp, first = _stamp(status), self.opened.get(path)
        if first is None:
            if self.root and not is_inside(real_path(name_of(descriptor, path)), self.root):
                raise OSError(0, LEADS_OUT)
            first = self.opened.setdefault(str(path), stamp)
        if first != stamp:
            raise OSError(0, _CHANGED)

    def change(self) -> str | None:
        """Names a file that is no longer as it was when it was first opened."""
        for path, stamp in self.opened.items():
            try:
                if _stamp(os.stat(path)) == stamp:
                    continue
            except OSError:
                pass
            return f"{os.path.basename(path)}: {_CHANGED}"
        return None


class Share:
    """What some files of the reference justify. Claims past that come out of the whole candidate's spare bytes."""

    def __init__(self, watch: Watch, models: Collection[str]) -> None:
        self.watch, self.models = watch, models
        self.claims: set[Hashable] = set()
        self.claimed = 0

    @cached_property
    def model_bytes(self) -> int:
        return sum(max(_size(path), limits.LEAST_FILE_BYTES) for path in self.models)

    def grant(self, key: Hashable, size: int, cost: int) -> bool:
        """A claim that was granted is free when it is made again."""
        if key not in self.claims:
            # Small claims are justified whatever the models' sizes, which saves asking for those.
            total, least = self.claimed + size, limits.GROWTH * limits.LEAST_FILE_BYTES * len(self.models)
            excess = 0 if total <= least else cost * min(size, max(total - limits.GROWTH * self.model_bytes, 0))
            if excess > self.watch.spare:
                return False
            self.claims.add(key)
            self.claimed += size
            self.watch.spare -= excess
        return True


class Watched(str):
    """The path of a candidate's file. It takes its guards along, through any reader and into any thread."""

    watch: Watch
    share: Share | None

    @classmethod
    def of(cls, path: str, watch: Watch, share: Share | None) -> Watched:
        watched = cls(path)
        watched.watch, watched.share = watch, share
        return watched


def claim(path: str, size: int, what: str, place: Hashable = None, dear: bool = False) -> None:
    """Call this before work that a file's own contents size: as much as parsing `size` bytes of text.

    Raises ValueError if the file is a candidate's, and the reference does not justify that much. `what` words the
    claim, and `place` tells apart claims of one file that have the same words. `dear` work has less to spare.
    """
    share = path.share if isinstance(path, Watched) else None
    if share is not None and not share.grant((str(path), what, place), size, limits.DEAR_COST if dear else 1):
        together = ", which with what was read before is" if share.claimed else ","
        raise ValueError(f"it has {what}{together} far more than the reference's {share.model_bytes} bytes justify")


def justified_bytes(path: str) -> float:
    """How much room a file may take for work that only saves time, and so is left undone rather than claimed."""
    share = path.share if isinstance(path, Watched) else None
    return math.inf if share is None else limits.GROWTH * share.model_bytes


def claim_whole(path: str, stream: BinaryIO | io.FileIO, dear: bool = False) -> int:
    """Claim all of an open file, and give its size."""
    claim_size(path, size := os.fstat(stream.fileno()).st_size, dear)
    return size


def claim_size(path: str, size: int, dear: bool = False) -> None:
    claim(path, max(size, limits.LEAST_FILE_BYTES), f"{size} bytes", dear, dear)


def open_descriptor(path: str) -> tuple[int, int]:
    """A regular file's descriptor, for the caller to close, and its size. Raises OSError; never waits for a pipe."""
    descriptor = os.open(path, _WITHOUT_WAITING)
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            raise OSError(0, "not a regular file")
        if isinstance(path, Watched):
            path.watch.admit(path, descriptor, status)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor, status.st_size


def open_raw(path: str) -> io.FileIO:
    """An unbuffered file, with the guards of `open_descriptor`."""
    return io.FileIO(path, opener=lambda *_: open_descriptor(path)[0])


def open_binary(path: str) -> io.BufferedReader:
    """As `open(path, "rb")`, with the guards of `open_descriptor`."""
    return io.BufferedReader(open_raw(path))


def read_bytes(path: str, most: float = math.inf, dear: bool = False, claimed: bool = False) -> bytes:
    """A whole file, as long as it was when it was opened. Raises ValueError if it has more than `most` bytes."""
    descriptor, size = open_descriptor(path)
    try:
        if not claimed:
            claim_size(path, size, dear)
        if size > most:
            raise ValueError(f"the file is too long: the limit here is {most} bytes")
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def name_of(descriptor: int, path: str) -> str:
    """A name for this open file that nobody can make to mean another, where the system has such names."""
    return f"{_DESCRIPTORS}/{descriptor}" if _NAMES_DESCRIPTORS else path


def real_path(path: str) -> str:
    """As `os.path.realpath`, which takes many times longer than the kernel, above all on chains of links."""
    if not _NAMES_DESCRIPTORS:
        return os.path.realpath(path)
    if os.path.dirname(path) == _DESCRIPTORS:
        return os.readlink(path)
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return os.path.abspath(path)
    try:
        return os.readlink(name_of(descriptor, path))
    finally:
        os.close(descriptor)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def most_entries(models: Iterable[str]) -> int:
    """How many files and folders a candidate may have, when the reference has these files."""
    justified = sum(limits.GROWTH + _size(path) // limits.BYTES_PER_FILE for path in models)
    return min(limits.SPARE_FILES + justified, limits.MAX_FILES)


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:  # a fault of the task, which reading the reference reports
        return 0


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
