"""A folder of output whose files are asked for by name, and may be anything."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from sciverify.comparators.matching import Mismatch
from sciverify.data.access import Share, Watch, Watched, claim_size
from sciverify.data.findings import Outcome
from sciverify.data.run import explain
from sciverify.readers.files import EntryCount, files_below, refusal
from sciverify.scoring.cache import weigh

Value = TypeVar("Value")
_NO_LINKS = "a link, which this profile does not follow"


class Folder:
    """Guards every read. What is wrong with a file comes out as Mismatch, with the outcome and the cause.

    Attributes:
        path: The folder itself. Reading from it directly bypasses the guards.
        watch: For a candidate. No link may lead out of its root.
        model: For a candidate, the reference's folder, whose files set the size that its own may have.
    """

    def __init__(self, path: str, watch: Watch | None = None, links: bool = True, model: str | None = None) -> None:
        self.path, self.watch, self.links, self.model = path, watch, links, model
        self._shares: dict[str, Share] = {}
        self._kept: dict[Hashable, Any] = {}

    def sub_folder(self, name: str, model: str | None = None) -> Folder:
        path, status = self._locate(name)
        if not stat.S_ISDIR(status.st_mode):
            raise Mismatch(Outcome.UNREADABLE, f"{name}: not a folder")
        return Folder(path, self.watch, self.links, model)

    def has(self, name: str) -> bool:
        """Whether there is an entry of this name, of whatever kind."""
        return os.path.lexists(os.path.join(self.path, name))

    def names(self, count: EntryCount | None = None) -> list[str]:
        """The folder's entries, sorted. Several listings can share a `count`."""
        names, count = [], count or self.entry_count()
        try:
            with os.scandir(self.path) as entries:
                for entry in entries:
                    if excess := count.add():
                        raise Mismatch(Outcome.UNREADABLE, f"the folder has {excess}")
                    names.append(entry.name)
        except OSError as error:
            raise Mismatch(Outcome.UNREADABLE, f"the folder cannot be listed: {error.strerror}") from error
        return sorted(names)

    def entry_count(self) -> EntryCount:
        return EntryCount(None if self.model is None else files_below(self.model))

    def file(self, name: str, limit: int | None = None, like: str | None = None) -> str:
        """The path of a regular file of at most `limit` bytes, and not far larger than the reference's file `like`."""
        path, status = self._locate(name)
        if not stat.S_ISREG(status.st_mode):
            raise Mismatch(Outcome.UNREADABLE, f"{name}: not a regular file")
        if limit is not None and status.st_size > limit:
            raise Mismatch(Outcome.UNREADABLE, f"{name}: it has {status.st_size} bytes; at most {limit} are read")
        if self.watch is None:
            return path
        share = None
        if self.model is not None:
            model = os.path.join(self.model, like or name)
            share = self._shares.setdefault(model, Share(self.watch, [model]))
        path = Watched.of(path, self.watch, share)
        try:
            claim_size(path, status.st_size)
        except ValueError as error:
            raise Mismatch(Outcome.UNREADABLE, f"{name}: {error}") from error
        return path

    def read(
        self, name: str, parse: Callable[[str], Value], limit: int | None = None, like: str | None = None
    ) -> Value:
        """`parse(path)`, whose failure for any reason makes the file unreadable."""
        path = self.file(name, limit, like)
        try:
            return parse(path)
        except Mismatch as error:
            raise Mismatch(error.outcome, f"{name}: {error}") from error
        except Exception as error:
            raise Mismatch(Outcome.UNREADABLE, f"{name}: {explain(error)}") from error

    def load(self, name: str, parse: Callable[[str], Value]) -> Value:
        """As `read`, but only once for each file and parser."""
        return self.remember((name, parse), lambda: self.read(name, parse))

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, only once for each key while this folder is kept."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def weight(self) -> int:
        return weigh(dict(self._kept))

    def _locate(self, name: str) -> tuple[str, os.stat_result]:
        path = self.path
        try:
            for part in name.split("/"):
                path = os.path.join(path, part)
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode) or part == "..":
                    reason = refusal(path, self.watch.root if self.watch else None) if self.links else _NO_LINKS
                    if reason:
                        raise Mismatch(Outcome.UNREADABLE, f"{name}: {reason}")
                    status = os.stat(path)
        except FileNotFoundError as error:
            raise Mismatch(Outcome.MISSING, f"{name} is missing") from error
        except (OSError, ValueError) as error:
            raise Mismatch(Outcome.UNREADABLE, f"{name}: {explain(error)}") from error
        return path, status
