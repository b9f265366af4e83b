"""Writing result files."""

from __future__ import annotations

import os
import threading
from contextlib import suppress


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Write a file, and its folder if need be, so that a reader sees all of it or none."""
    if _is_stream(path):
        with open(path, "w", encoding="utf-8") as stream:
            stream.write(text)
        return
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{name}.{os.getpid()}.{threading.get_ident()}")
    try:
        with open(draft, "x", encoding="utf-8") as stream:
            stream.write(text)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def remove_stale(path: str | os.PathLike[str] | None) -> None:
    """Delete an earlier result, so that it cannot be taken for the result of a job that then fails."""
    if path is not None and os.path.lexists(path) and not _is_stream(path):
        os.unlink(path)


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether the path is a pipe or a device, which is written into and never replaced."""
    standard = os.fspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return standard or (os.path.exists(path) and not os.path.isfile(path))
