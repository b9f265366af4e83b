"""Where chunks are graded. A lane takes one chunk at a time and, if the pool can promise it, is always one process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.data.extras import needing
from sciverify.data.settings import usable_cores
from sciverify.integrations.batch.worker import Chunk, Reply, grade_chunk

_ROLL_CALL_SECONDS = 1.0


class WorkerDied(Exception):
    """A process ended that was grading one chunk and doing nothing else."""


class Pool(ABC):
    """A lane that vanishes, or fails with one of `losses`, says nothing about its chunk, which is then a `suspect`."""

    losses: tuple[type[Exception], ...] = ()

    @abstractmethod
    def lanes(self) -> Sequence[Any]: ...

    @abstractmethod
    def submit(self, lane: Any, chunk: Chunk, suspect: bool) -> Future[Reply]: ...

    @abstractmethod
    def close(self) -> None: ...


class ExecutorPool(Pool):
    """The caller's executor, which stays open."""

    def __init__(self, executor: Executor, workers: int | None) -> None:
        self._executor = executor
        self._count = workers or getattr(executor, "_max_workers", None) or usable_cores()

    def lanes(self) -> Sequence[int]:
        return range(self._count)

    def submit(self, lane: int, chunk: Chunk, suspect: bool) -> Future[Reply]:
        return self._executor.submit(grade_chunk, chunk)

    def close(self) -> None:
        pass


class LocalPool(Pool):
    """A process for each lane. Unlike in multiprocessing's pools, one that dies takes no other with it."""

    def __init__(self, workers: int | None) -> None:
        self._count = workers or usable_cores()
        self._threads = ThreadPoolExecutor(self._count)
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def lanes(self) -> Sequence[int]:
        return range(self._count)

    def submit(self, lane: int, chunk: Chunk, suspect: bool) -> Future[Reply]:
        if lane not in self._processes:
            threads = str(max(1, usable_cores() // self._count))
            settings = {"OPENBLAS_NUM_THREADS": "1", "SCIVERIFY_THREADS": threads, **os.environ}
            program = f"import sys; sys.path[:] = sys.argv[1:]; from {grade_chunk.__module__} import serve; serve()"
            self._processes[lane] = subprocess.Popen(
                [sys.executable, "-c", program, *sys.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings
            )
        return self._threads.submit(self._ask, lane, self._processes[lane], chunk)

    def close(self) -> None:
        processes = list(self._processes.values())
        for process in processes:
            process.kill()
        self._threads.shutdown()
        for process in processes:
            _reap(process)

    def _ask(self, lane: int, process: Any, chunk: Chunk) -> Reply:
        try:
            process.stdin.write(json.dumps(chunk).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())
        except (OSError, ValueError) as error:
            del self._processes[lane]
            raise WorkerDied(f"exit status {_reap(process)}") from error


def _reap(process: subprocess.Popen[bytes]) -> int:
    with suppress(OSError), process:
        process.kill()
    return process.wait()


def _grade_apart(chunk: Chunk) -> Reply:
    """In a process of its own, so that a crash is known to be this chunk's and costs the cluster no worker."""
    with closing(LocalPool(1)) as pool:
        return pool.submit(0, chunk, True).result()


class DaskPool(Pool):
    """A lane for each thread of each worker. Workers may come and go."""

    def __init__(self, scheduler: Any) -> None:
        with needing("dask"):
            from distributed import Client, KilledWorker
        self.losses = (KilledWorker,)
        self._own = not isinstance(scheduler, Client)
        try:
            self._client: Any = Client(scheduler, set_as_default=False) if self._own else scheduler
        except (OSError, ValueError, TypeError) as error:
            raise TaskError(f"the scheduler {scheduler} cannot be reached: {error}") from error
        self._lanes: list[tuple[str, int]] = []
        self._due = 0.0

    def lanes(self) -> Sequence[tuple[str, int]]:
        if time.monotonic() >= self._due:
            self._lanes = [(worker, n) for worker, threads in self._client.nthreads().items() for n in range(threads)]
            self._due = time.monotonic() + _ROLL_CALL_SECONDS
        return self._lanes

    def submit(self, lane: tuple[str, int], chunk: Chunk, suspect: bool) -> Future[Reply]:
        import asyncio

        # Left to Dask, a chunk that kills its worker would go on to kill others, and wait for ever once none is left.
        future = self._client.submit(_grade_apart if suspect else grade_chunk, chunk, pure=False, workers=[lane[0]])
        # Dask's own executor takes a reply for an exception if its worker dies right after giving it.
        reply = self._client.gather(future, asynchronous=True)
        return asyncio.run_coroutine_threadsafe(reply, self._client.loop.asyncio_loop)

    def close(self) -> None:
        if self._own:
            self._client.close()
