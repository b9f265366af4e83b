"""The list of episodes, indexed on disk so that memory does not grow with it."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from sciverify.data.errors import TaskError
from sciverify.integrations.tasks import task_settings

MAX_LINE_BYTES = 1 << 20
MAX_DEPTH = 32
UNREADABLE = ""
"""Stands for the task of a line that cannot be used."""
_OWN_KEYS = ("id", "candidate", "metadata")

Episodes = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


class Episode(NamedTuple):
    """One line.

    Attributes:
        task: `Verifier`'s arguments as JSON.
        candidate: A folder, or None if the episode wrote nothing. For a line that cannot be used, what is wrong.
        label: What its result repeats: `id`, `digest`, and `metadata` or `line`.
    """

    line: int
    task: str
    candidate: str | None
    label: dict[str, Any]


class Index:
    """Episodes by key, and those that have no result yet by task."""

    def __init__(self, episodes: Episodes) -> None:
        # Without a name, the database is a temporary file that vanishes with the process.
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE episode (line INTEGER PRIMARY KEY, key UNIQUE, task, rest, done DEFAULT 0)")
        self._numbers: dict[str, int] = {}
        self.total = 0
        for number, line in enumerate(_lines(episodes), 1):
            if line.strip():
                self.total += 1
                if not self._add(episode := _parse(number, line)):
                    fault = f"the id {episode.label['id']!r} is taken by an earlier line"
                    self._add(_unusable(number, {"id": None, "digest": episode.label["digest"]}, fault))
        self._db.execute("CREATE INDEX by_task ON episode (task, line)")
        self._tasks = list(self._numbers)

    def close(self) -> None:
        self._db.close()

    def find(self, result: Mapping[str, Any]) -> Episode | None:
        """The episode that a result is for, unless it has one already."""
        return next(self._select("key = ?", _key(result)), None)

    def mark_done(self, episode: Episode) -> None:
        self._db.execute("UPDATE episode SET done = 1 WHERE line = ?", (episode.line,))

    def waiting(self) -> dict[str, int]:
        """How many episodes of each task have no result."""
        counts = self._db.execute("SELECT task, count(*) FROM episode WHERE NOT done GROUP BY task ORDER BY task")
        return {self._tasks[task]: count for task, count in counts}

    def of_task(self, task: str, after_line: int = 0, limit: int = -1) -> Iterator[Episode]:
        return self._select("task = ? AND line > ? ORDER BY line LIMIT ?", self._numbers[task], after_line, limit)

    def _select(self, condition: str, *values: object) -> Iterator[Episode]:
        rows = self._db.execute(f"SELECT line, task, rest FROM episode WHERE NOT done AND {condition}", values)
        return (Episode(line, self._tasks[task], *json.loads(rest)) for line, task, rest in rows)

    def _add(self, episode: Episode) -> bool:
        task = self._numbers.setdefault(episode.task, len(self._numbers))
        row = episode.line, _key(episode.label), task, json.dumps(episode[2:])
        return self._db.execute("INSERT OR IGNORE INTO episode VALUES (?, ?, ?, ?, 0)", row).rowcount == 1


def _key(label: Mapping[str, Any]) -> str:
    return f"line {label.get('line')}" if label["id"] is None else json.dumps(label["id"])


def _lines(episodes: Episodes) -> Iterator[bytes]:
    if not isinstance(episodes, str | os.PathLike):
        yield from (json.dumps(episode, default=os.fspath).encode() for episode in episodes)
        return
    with open(episodes, "rb") as stream:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            yield line
            while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                line = stream.readline(MAX_LINE_BYTES + 1)


def _parse(number: int, line: bytes) -> Episode:
    label: dict[str, Any] = {"id": None, "digest": _digest(line.strip())}
    try:
        if len(line) > MAX_LINE_BYTES:
            raise TaskError(f"it is longer than {MAX_LINE_BYTES} bytes")
        record = json.loads(line)
        if not isinstance(record, dict) or type(record.get("id")) not in (str, int):
            raise TaskError("it must be an object with an id, which is a string or a whole number")
        label["id"] = record["id"]
        _check_depth(record)
        json.dumps(record, allow_nan=False)
        if "metadata" in record:
            label["metadata"] = record.pop("metadata")
        if not isinstance(candidate := record.get("candidate", 0), str | None):
            raise TaskError("its candidate must be a folder, or null for an episode that wrote nothing")
        task = task_settings({key: value for key, value in record.items() if key not in _OWN_KEYS})
        label["digest"] = _digest(json.dumps([candidate, task], sort_keys=True).encode())
        return Episode(number, json.dumps(_anchored(task), sort_keys=True), _absolute(candidate), label)
    except (ValueError, RecursionError) as error:
        return _unusable(number, label, f"it is not one JSON object on one line: {getattr(error, 'msg', error)}")
    except TaskError as error:
        return _unusable(number, label, str(error))


def _check_depth(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise TaskError(f"it is nested more than {MAX_DEPTH} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)


def _unusable(number: int, label: dict[str, Any], fault: str) -> Episode:
    return Episode(number, UNREADABLE, f"line {number}: {fault}", {**label, "line": number})


def _anchored(task: dict[str, Any]) -> dict[str, Any]:
    """Workers may run in another folder."""
    paths = ["reference", "rubrics", "floor", *["profile"] * str(task.get("profile")).endswith(".toml")]
    return task | {key: _absolute(task[key]) for key in paths if key in task}


def _absolute(path: Any) -> Any:
    return os.path.abspath(path) if path and isinstance(path, str) else path


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()
