"""Which episodes go to which lane next."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sciverify.integrations.batch.episodes import Episode, Index

_CHUNK_SECONDS = 0.25
_CHUNKS_PER_SECOND = 100  # from all lanes together, which a Dask scheduler keeps up with
_MAX_CHUNK = 256


class Job(NamedTuple):
    """Episodes of one task, with how many processes they have ended and how many workers were lost with them."""

    episodes: list[Episode]
    deaths: int = 0
    losses: int = 0


@dataclass(slots=True)
class _Queue:
    task: str
    left: int
    last_line: int = 0
    seconds: float = float("inf")
    lanes: int = 0


class Plan:
    """A lane stays with a task, whose reference it has parsed. It joins another lane's only when no task is new."""

    def __init__(self, index: Index, waiting: Mapping[str, int]) -> None:
        self._index = index
        self._new = deque(_Queue(task, count) for task, count in waiting.items())
        self._begun: dict[str, _Queue] = {}
        self._of_lane: dict[Hashable, _Queue] = {}
        self.retries: deque[Job] = deque()

    def next_job(self, lane: Hashable, lanes: int) -> Job | None:
        if self.retries:
            return self.retries.popleft()
        queue = self._of_lane.get(lane)
        if queue is None or not queue.left:
            if self._new:
                queue = self._new.popleft()
                self._begun[queue.task] = queue
            elif self._begun:
                queue = max(self._begun.values(), key=lambda queue: queue.left / (queue.lanes + 1))
            else:
                return None
            queue.lanes += 1
            self._of_lane[lane] = queue
        size = int(min(max(_CHUNK_SECONDS, lanes / _CHUNKS_PER_SECOND) / queue.seconds, _MAX_CHUNK))
        episodes = list(self._index.of_task(queue.task, queue.last_line, max(1, size)))
        queue.left, queue.last_line = queue.left - len(episodes), episodes[-1].line
        if not queue.left:
            del self._begun[queue.task]
        return Job(episodes)

    def timed(self, task: str, seconds: float) -> None:
        """Chunks at most double, since an episode that wrote nothing says little about the next one."""
        if (queue := self._begun.get(task)) is not None:
            queue.seconds = max(seconds, min(queue.seconds, _CHUNK_SECONDS / 4) / 2)
