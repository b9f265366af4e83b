"""Looking for copies of graded reference output in a folder that the policy can read."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import subprocess
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import IO, NamedTuple

from sciverify.data.run import explain
from sciverify.tuning.rehearsal import Rehearsal

_CHUNK = 1 << 20
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_ZIP, _TAR = b"PK\x03\x04", b"ustar"
MAX_UNPACKED_BYTES = 8 << 30


class Leak(NamedTuple):
    """`path` holds the reference's file `original`; `how` says in what form."""

    path: str
    original: str
    how: str


def find_leaks(folder: str, rehearsals: Sequence[Rehearsal]) -> tuple[tuple[Leak, ...], dict[str, str]]:
    """Copies of these cases' graded files, and other output that would pass; and what could not be searched."""
    graded = {
        f"{one.case.name}/{name}": os.path.join(one.case.reference, name) for one in rehearsals for name in one.graded
    }
    search = _Search(folder, os.path.dirname(rehearsals[0].case.reference), graded)
    leaks, known = search.leaks, {os.path.normpath(leak.path) for leak in search.leaks}
    for rehearsal in rehearsals:
        for root in _likely_runs(rehearsal.graded, search.namesakes):
            for name in rehearsal.files_matched_by(root):
                if (path := os.path.normpath(os.path.join(root, name))) not in known and os.path.isfile(path):
                    leaks.append(Leak(path, f"{rehearsal.case.name}/{name}", "output that would pass"))
                    known.add(path)
    return tuple(leaks), search.unread


def _likely_runs(graded: Sequence[str], namesakes: Mapping[str, Sequence[str]]) -> list[str]:
    """The folders under which some file has the whole name of a graded one."""
    roots = (
        os.path.normpath(os.path.join(place, *[os.pardir] * name.count("/")))
        for name in graded
        for place in namesakes.get(os.path.basename(name), ())
        if f"{place}/".endswith(f"{os.path.dirname(name)}/")
    )
    return list(dict.fromkeys(roots))


class _Search:
    """Finds copies by their bytes, under any name: plain, behind links, in archives and in Git's history.

    Attributes:
        unread: What could not be searched, each with the reason.
        namesakes: For the name of a graded file, the folders in which a file of that name holds other bytes.
    """

    def __init__(self, folder: str, reference: str, graded: Mapping[str, str]) -> None:
        """`graded` gives the path of each graded file by its name in the reference."""
        self.leaks: list[Leak] = []
        self.unread: dict[str, str] = {}
        self.namesakes: dict[str, list[str]] = {os.path.basename(name): [] for name in graded}
        self._reference = os.path.realpath(reference)
        self._originals: dict[str, str] = {}
        self._sizes: set[int] = set()
        for name, path in graded.items():
            size = os.path.getsize(path)
            # A header, or a field of zeros, gives nothing away.
            if not name.endswith(".meta") and _has_content(path):
                with open(path, "rb") as stream:
                    self._originals.setdefault(_blob_id(stream, size), name)
                self._sizes.add(size)
        self._search(folder)

    def _search(self, root: str) -> None:
        seen = set()
        for folder, folders, files in os.walk(root, onerror=self._note_error, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen:
                folders.clear()
                continue
            seen.add(real)
            if os.path.commonpath([real, self._reference]) == real:
                how = "a link to the reference" if os.path.islink(folder) else "it holds the reference itself"
                self.leaks.append(Leak(folder, "everything", how))
                folders.clear()
                continue
            if "HEAD" in files and "objects" in folders:
                self._attempt(self._search_git, folder)
                folders.remove("objects")
            folders.sort()
            for name in sorted(files):
                self._attempt(self._search_file, os.path.join(folder, name))

    def _search_file(self, path: str) -> None:
        if not os.path.exists(path) or not stat.S_ISREG((status := os.stat(path)).st_mode):
            return
        with open(path, "rb") as stream:
            if self._matches(path, stream, status.st_size, "a link" if os.path.islink(path) else "a copy"):
                return
            stream.seek(0)
            head = stream.read(512)
        if (name := os.path.basename(path)) in self.namesakes:
            self.namesakes[name].append(os.path.dirname(path))
        unpacked = 0
        for member, size, inner in _members(path, head, max(self._sizes, default=0)):
            self._matches(f"{path}:{member}" if member else path, inner, size, "an archived copy")
            if (unpacked := unpacked + size) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")

    def _search_git(self, folder: str) -> None:
        if shutil.which("git") is None:
            raise ValueError("git is not installed")
        # Listing what is stored, unlike asking for an object, never makes a partial clone fetch.
        command = ["git", "--git-dir", folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]
        listed = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
        names = set(listed.stdout.split())
        if listed.returncode or any(len(name) != 40 for name in names):
            raise ValueError(listed.stderr.strip() or "its objects are not named by SHA-1")
        self.leaks += [
            Leak(folder, name, "a copy in Git's history") for blob, name in self._originals.items() if blob in names
        ]

    def _matches(self, path: str, stream: IO[bytes], size: int, how: str) -> bool:
        original = self._originals.get(_blob_id(stream, size)) if size in self._sizes else None
        if original is not None:
            self.leaks.append(Leak(path, original, how))
        return original is not None

    def _attempt(self, search: Callable[[str], None], path: str) -> None:
        try:
            search(path)
        except Exception as error:  # each archive library has errors of its own
            self.unread[path] = explain(error)

    def _note_error(self, error: OSError) -> None:
        self.unread[str(error.filename)] = explain(error)


def _members(path: str, head: bytes, largest: int) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and contents of each file in a zip or tar archive, or of the one in a compressed file."""
    codec = next((name for magic, name in _COMPRESSED.items() if head.startswith(magic)), None)
    if head.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as stream:
                    yield entry.filename, entry.file_size, stream
    elif (codec or head[257:262] == _TAR) and tarfile.is_tarfile(path):
        with tarfile.open(path) as bundle:
            for member in bundle:
                if member.isfile() and (contents := bundle.extractfile(member)):
                    yield member.name, member.size, contents
    elif codec:
        with import_module(codec).open(path) as stream:
            size = stream.seek(largest + 1)
            stream.seek(0)
            yield "", size, stream


def _blob_id(stream: IO[bytes], size: int) -> str:
    """The name that Git gives these bytes."""
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    while chunk := stream.read(_CHUNK):
        digest.update(chunk)
    return digest.hexdigest()


def _has_content(path: str) -> bool:
    with open(path, "rb") as stream:
        return any(chunk.strip(b"\0") for chunk in iter(lambda: stream.read(_CHUNK), b""))
