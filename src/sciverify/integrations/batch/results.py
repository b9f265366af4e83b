"""The results file: one line for each episode, appended as it comes."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import IO, Any

from sciverify.data.errors import TaskError

VERSION = 1
Result = Mapping[str, Any]


class Results:
    """Holds a lock, so that two batches cannot both grade an episode. The lock ends with the process."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if os.path.exists(path) and not os.path.isfile(path):
            raise TaskError(f"{path} must be a regular file, since a batch resumes from it")
        self.path = os.path.realpath(path)
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        self._stream = _locked(self.path)

    def close(self) -> None:
        self._stream.close()

    def resume(self, keep: Callable[[Result], bool]) -> None:
        """Show each earlier result to `keep`, and remove those that it refuses and one that a kill cut short."""
        self._stream.seek(0)
        dropped, ended = set(), True
        for number, line in enumerate(self._stream, 1):
            result = self._parse(number, line)
            if result is None or not keep(result):
                dropped.add(number)
            ended = line.endswith(b"\n")
        if dropped or not ended:
            self._rewrite_without(dropped)

    def append(self, results: Iterable[Result]) -> None:
        lines = (json.dumps({"version": VERSION, **result}, allow_nan=False) + "\n" for result in results)
        self._stream.write("".join(lines).encode())
        self._stream.flush()

    def _parse(self, number: int, line: bytes) -> Result | None:
        try:
            result = json.loads(line)
        except (ValueError, RecursionError):
            if not line.strip(b"\0 \r\n") or (line.startswith(b"{") and not line.endswith(b"\n")):
                return None
            result = None
        if not (
            isinstance(result, dict) and "id" in result and (_is_reward(result.get("rewards")) or "error" in result)
        ):
            raise TaskError(f"line {number} of {self.path} is not a batch result; remove it, or write to another file")
        if result.get("version", VERSION) != VERSION:
            raise TaskError(f"{self.path} has version {result['version']!r}, which this release cannot read")
        return result

    def _rewrite_without(self, dropped: set[int]) -> None:
        folder, name = os.path.split(self.path)
        draft = _locked(os.path.join(folder, f".{name}.draft"))
        draft.truncate(0)
        self._stream.seek(0)
        draft.writelines(line.rstrip() + b"\n" for number, line in enumerate(self._stream, 1) if number not in dropped)
        draft.flush()
        os.fsync(draft.fileno())
        os.replace(draft.name, self.path)
        self._stream.close()
        self._stream = draft


def _is_reward(rewards: Any) -> bool:
    return isinstance(rewards, dict) and isinstance(rewards.get("reward"), int | float)


def _locked(path: str) -> IO[bytes]:
    stream = open(path, "a+b")  # noqa: SIM115
    # Some cluster file systems have no locks.
    with suppress(OSError):
        try:
            fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            stream.close()
            raise TaskError(f"another batch is writing {path}; wait for it, or write to another file") from error
    return stream
