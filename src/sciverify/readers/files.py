"""Listing the files of a run."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sciverify.data import limits
from sciverify.data.errors import ReadError

_HEAD_BYTES = 16384


@dataclass(slots=True)
class File:
    """A regular file of a run.

    Attributes:
        name: Its place in the run, with forward slashes.
        format: The name of the format to whose reader it is being offered.
        claimed: Its format is settled, so the reader must take it whatever it looks like.
        named: An argument or a rule asks for it, which free-form logs and the like need in order to count.
        options: How the rubric says to read it.
    """

    name: str
    path: str
    format: str = ""
    claimed: bool = False
    named: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    _head: bytes | None = None

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def folder(self) -> str:
        """Empty, or ending in a slash."""
        return self.name[: self.name.rfind("/") + 1]

    @property
    def head(self) -> bytes:
        """The first bytes, by which a reader recognises its files; none if the file cannot be opened."""
        if self._head is None:
            try:
                with open(self.path, "rb", buffering=0) as stream:
                    self._head = stream.read(_HEAD_BYTES)
            except OSError:
                self._head = b""
        return self._head


def list_folder(root: str, confined_to: str | None = None, prefix: str = "") -> tuple[list[File], dict[str, str]]:
    """The files below a folder whose names start with `prefix`, and the entries passed over, each with the reason.

    With `confined_to`, no link is followed out of that folder.
    """
    files: list[File] = []
    skipped: dict[str, str] = {}
    waiting: list[tuple[str, str, tuple[str, ...]]] = [(root, "", (os.path.realpath(root),))]
    seen = 0
    while waiting:
        folder, place, ancestors = waiting.pop()
        if len(ancestors) > limits.MAX_FOLDER_DEPTH:
            raise ReadError(f"{root}: folders are nested more than {limits.MAX_FOLDER_DEPTH} deep")
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    seen += 1
                    if seen > limits.MAX_FILES:
                        raise ReadError(f"{root}: more than {limits.MAX_FILES} files")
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
                    elif any(_inside(ancestor, os.path.realpath(entry.path)) for ancestor in ancestors):
                        skipped[name] = "a link back to a folder above it"
                    else:
                        waiting.append((entry.path, f"{name}/", (*ancestors, os.path.realpath(entry.path))))
        except OSError as error:
            if confined_to is None or not place:
                raise ReadError(f"{folder}: {error.strerror}") from error
            skipped[place.rstrip("/")] = str(error.strerror)
    return sorted(files, key=lambda file: file.name), skipped


def refusal(path: str, confined_to: str | None) -> str | None:
    """Why this path cannot be read as a file or folder, if it cannot."""
    if confined_to is not None and not _inside(os.path.realpath(path), os.path.realpath(confined_to)):
        return "a link that leads out of the candidate, which grading does not follow"
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        return f"a broken link ({error.strerror})" if os.path.islink(path) else error.strerror
    return None if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else "not a regular file"


def _inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
