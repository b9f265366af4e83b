"""Listing the files of a run."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from sciverify.data import limits
from sciverify.data.access import LEADS_OUT, Watched, is_inside, most_entries, open_raw, real_path
from sciverify.data.errors import ReadError

_HEAD_BYTES = 16384


@dataclass(slots=True, eq=False)
class File:
    """A regular file of a run.

    Attributes:
        name: Its place in the run, with forward slashes: its `folder`, empty or ending in one, and its `basename`.
        format: The name of the format to whose reader it is being offered.
        claimed: Its format is settled, so the reader must take it whatever it looks like.
        named: An argument or a rule asks for it, which free-form logs and the like need in order to count.
        options: How the rubric says to read it.
        learned: What the reader of a reference found out that it needs again for each candidate.
    """

    name: str
    path: str
    format: str = ""
    claimed: bool = False
    named: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    folder: str = field(init=False)
    basename: str = field(init=False)
    learned: Any = None
    _head: bytes | None = None

    def __post_init__(self) -> None:
        folder, slash, self.basename = self.name.rpartition("/")
        self.folder = folder + slash

    @property
    def head(self) -> bytes:
        """The first bytes, by which a reader recognises its files; none if the file cannot be opened."""
        if self._head is not None:
            return self._head
        try:
            with open_raw(self.path) as stream:
                head = stream.read(_HEAD_BYTES)
        except OSError:
            head = b""
        # A candidate can have thousands of files that nobody will look at again.
        if self.claimed or not isinstance(self.path, Watched):
            self._head = head
        return head


def list_folder(
    root: str, confined_to: str | None = None, prefix: str = "", models: Iterable[str] | None = None
) -> tuple[list[File], dict[str, str]]:
    """The files below a folder whose names start with `prefix`, and the entries passed over, each with the reason.

    With `confined_to`, no link is followed out of that folder. The reference's files, `models`, limit their number.
    """
    files: list[File] = []
    skipped: dict[str, str] = {}
    waiting: list[tuple[str, str, tuple[str, ...]]] = [(root, "", (real_path(root),))]
    count = EntryCount(models)
    while waiting:
        folder, place, ancestors = waiting.pop()
        if len(ancestors) > limits.MAX_FOLDER_DEPTH:
            raise ReadError(f"{root}: folders are nested more than {limits.MAX_FOLDER_DEPTH} deep")
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if excess := count.add():
                        raise ReadError(f"{root}: {excess}")
                    name = place + entry.name
                    if not name.startswith(prefix):
                        continue
                    if entry.name.startswith("."):
                        skipped[name] = "hidden"
                    elif entry.is_file(follow_symlinks=False):
                        files.append(File(name, entry.path))
                    elif reason := refusal(entry.path, confined_to):
                        skipped[name] = reason
                    elif not entry.is_dir():
                        files.append(File(name, entry.path))
                    elif _is_above(real := real_path(entry.path), ancestors):
                        skipped[name] = "a link back to a folder above it"
                    else:
                        waiting.append((entry.path, f"{name}/", (*ancestors, real)))
        except OSError as error:
            if confined_to is None or not place:
                raise ReadError(f"{folder}: {error.strerror}") from error
            skipped[place.rstrip("/")] = str(error.strerror)
    return sorted(files, key=attrgetter("name")), skipped


class EntryCount:
    """Counts what a listing meets. Most never come near the limit, and so need not look at the reference's files."""

    def __init__(self, models: Iterable[str] | None) -> None:
        self.models, self.seen = models, 0
        self.most = limits.MAX_FILES if models is None else min(limits.SPARE_FILES, limits.MAX_FILES)

    def add(self) -> str | None:
        """Why the listing must stop here, if it must."""
        self.seen += 1
        if self.seen > self.most and self.models is not None:
            self.most, self.models = most_entries(self.models), None
        return f"more than {self.most} files" if self.seen > self.most else None


def files_below(folder: str) -> Iterator[str]:
    """The paths of a trusted folder's files."""
    return (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)


def refusal(path: str, confined_to: str | None) -> str | None:
    """Why this path cannot be read as a file or folder, if it cannot."""
    try:
        mode = os.stat(path).st_mode
        if confined_to is not None and not is_inside(real_path(path), real_path(confined_to)):
            return LEADS_OUT
    except OSError as error:
        return f"a broken link ({error.strerror})" if os.path.islink(path) else error.strerror
    except ValueError as error:  # such as a NUL, which no file's name can hold
        return f"not a path ({error})"
    return None if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else "not a regular file"


def _is_above(folder: str, ancestors: tuple[str, ...]) -> bool:
    return any(is_inside(ancestor, folder) for ancestor in ancestors)
