"""Grading a folder that lies in a sandbox. The policy controlled that sandbox, so nothing it says is trusted."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sciverify.data import limits
from sciverify.data.errors import ReadError, TaskError
from sciverify.integrations.tasks import Task, load_task
from sciverify.readers.files import list_folder

if TYPE_CHECKING:
    from sciverify import Grade, Verifier

Run = Callable[[list[str]], Awaitable[str]]
"""Runs a command in the sandbox and gives what it printed."""
Read = Callable[[str, int], Awaitable[bytes]]
"""Reads a file of the sandbox, which should have this many bytes."""

COPY_SECONDS = 600
_SPARE_FILES = 1000
_READS_AT_ONCE = 8
_WORTH_A_THREAD_BYTES = 1 << 18
# POSIX tools only. `find` follows no link, not even if the folder itself is one.
_LIST = f'find "$1" -type f -exec wc -c {{}} + | head -n {limits.MAX_FILES}'
_LISTED = re.compile(r"^ *([0-9]{1,18}) (.+)$", re.MULTILINE)
_log = logging.getLogger("sciverify")


async def grade_in_sandbox(task: Task, folder: str, run: Run, read: Read, max_file_bytes: int | None = None) -> Grade:
    """Copy the folder's regular files out and grade them, without blocking the event loop.

    Whatever cannot be copied counts as missing, so a policy gains nothing by breaking its sandbox.
    """
    verifier, expected = await asyncio.to_thread(_with_sizes, task)
    if max_file_bytes is not None and (largest := max(expected.values(), default=0)) > max_file_bytes:
        raise TaskError(f"the reference has a file of {largest} bytes; raise the sandbox's limit of {max_file_bytes}")
    root = PurePosixPath(folder)
    with TemporaryDirectory(prefix="sciverify-") as copy:
        try:
            async with asyncio.timeout(COPY_SECONDS):
                listing = await run(["sh", "-c", _LIST, "sh", str(root) if root.is_absolute() else f"./{root}"])
                await _copy(await asyncio.to_thread(_choose, listing, root, expected), root, Path(copy), read)
        except Exception as error:
            _log.warning("%s could not be copied out of the sandbox: %r", folder, error)
        return await asyncio.to_thread(verifier.grade, copy)


def _with_sizes(task: Task) -> tuple[Verifier, dict[str, int]]:
    """The task's verifier, and the size of each file of its reference."""
    verifier = load_task(task)
    reference, cases = verifier.reference, verifier.cases
    try:
        files = {f"{case}/{file.name}": file for case in cases for file in list_folder(f"{reference}/{case}")[0]}
        return verifier, {name: Path(file.path).stat().st_size for name, file in files.items()}
    except (ReadError, OSError) as error:
        raise TaskError(f"the reference cannot be read: {error}") from error


def _choose(listing: str, root: PurePosixPath, expected: Mapping[str, int]) -> dict[str, int]:
    """As many files as the reference justifies. Those most like its own come first, so litter crowds none out."""
    found = {}
    for size, name in _LISTED.findall(listing):
        path = PurePosixPath(name)
        if name != "total" and path.is_relative_to(root):
            inner = path.relative_to(root)
            if inner.parts and not inner.is_absolute() and ".." not in inner.parts:
                found[str(inner)] = int(size)
    kinds = {_kind(name) for name in expected}
    ranked = sorted(found, key=lambda name: (name not in expected, _kind(name) not in kinds, found[name], name))
    chosen, room = {}, limits.GROWTH * sum(expected.values()) + limits.SPARE_BYTES
    for name in ranked[: limits.GROWTH * len(expected) + _SPARE_FILES]:
        if found[name] <= room:
            chosen[name] = found[name]
            room -= found[name]
    return chosen


def _kind(name: str) -> tuple[str, str]:
    return name.partition("/")[0], PurePosixPath(name).suffix


async def _copy(sizes: Mapping[str, int], root: PurePosixPath, target: Path, read: Read) -> None:
    waiting = iter(sizes.items())

    async def copy_some() -> None:
        for name, size in waiting:
            try:
                if len(content := await read(str(root / name), size)) > size:
                    raise ValueError("it is larger than the sandbox said")
                if size < _WORTH_A_THREAD_BYTES:
                    _write(target / name, content)
                else:
                    await asyncio.to_thread(_write, target / name, content)
            except Exception as error:
                _log.warning("%r could not be copied out of the sandbox: %r", name, error)

    await asyncio.gather(*(copy_some() for _ in range(_READS_AT_ONCE)))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
