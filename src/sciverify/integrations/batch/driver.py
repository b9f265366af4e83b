"""Handing out the episodes and recording what comes back."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from sciverify.data.errors import SciverifyError, TaskError
from sciverify.integrations.batch.episodes import UNREADABLE, Episode, Episodes, Index
from sciverify.integrations.batch.plan import Job, Plan
from sciverify.integrations.batch.pools import DaskPool, ExecutorPool, LocalPool, Pool, WorkerDied
from sciverify.integrations.batch.results import Result, Results
from sciverify.integrations.batch.summary import Summary
from sciverify.integrations.batch.worker import Chunk, Reply

Progress = Callable[[int, int, int], object]

# After this many deaths the episode is to blame. One more try, without the candidate, shows whether its task is.
_DEATHS = 3
_LOSSES = 10
_TICK_SECONDS = 0.5


def grade_batch(
    episodes: Episodes,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    executor: Executor | None = None,
    retry_errors: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Grade the episodes that have no result in `out` yet, and append their results.

    A bad line or a broken task gives a result with `error`, and stops nothing else.

    Args:
        episodes: A JSONL file, or its lines as mappings.
        workers: How many local processes to use, by default one for each core; or how many the executor has.
        scheduler: The address of a Dask scheduler, or a client of it.
        executor: Any other place to grade. It is left open.
        retry_errors: Remove the earlier results that are errors, and grade their episodes again.
        progress: Is told how many episodes are done, how many there are, and how many workers.

    Example:
        >>> task = "examples/repair-task"
        >>> episodes = [{"id": 1, "candidate": f"{task}/repaired", "reference": f"{task}/reference"}]
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     grade_batch(episodes, f"{folder}/results.jsonl").graded
        1
    """
    if workers is not None and (type(workers) is not int or workers < 1):
        raise TaskError(f"workers={workers!r} must be at least 1")
    if scheduler is not None and (executor is not None or workers is not None):
        raise TaskError("a scheduler brings its own workers; leave out workers and executor")
    if isinstance(episodes, str | os.PathLike) and os.path.realpath(episodes) == os.path.realpath(out):
        raise TaskError("the results would overwrite the episodes; name another file")
    with ExitStack() as stack:
        index = stack.enter_context(closing(Index(episodes)))
        batch = _Batch(index, stack.enter_context(closing(Results(out))), retry_errors)
        waiting = index.waiting()
        for episode in index.of_task(UNREADABLE) if waiting.pop(UNREADABLE, 0) else ():
            batch.record([episode], [{"error": episode.candidate}])
        if waiting:
            pool = stack.enter_context(closing(_pool(workers, scheduler, executor)))
            batch.run(Plan(index, waiting), pool, progress)
        return batch.summary


def _pool(workers: int | None, scheduler: Any, executor: Executor | None) -> Pool:
    if scheduler is not None:
        return DaskPool(scheduler)
    return LocalPool(workers) if executor is None else ExecutorPool(executor, workers)


class _Batch:
    def __init__(self, index: Index, results: Results, retry_errors: bool) -> None:
        self.index, self.results, self.retry_errors, self.summary = index, results, retry_errors, Summary()
        results.resume(self._keep)

    def record(self, episodes: Sequence[Episode], results: Sequence[Result]) -> None:
        pairs = list(zip(episodes, results, strict=True))
        self.results.append({"id": episode.label["id"], **result, **episode.label} for episode, result in pairs)
        for episode, result in pairs:
            self.summary.add(episode.task, result)

    def run(self, plan: Plan, pool: Pool, progress: Progress | None) -> None:
        running: dict[Any, tuple[Job, Future[Reply]]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        while (done := self.summary.graded + self.summary.errors) < self.index.total:
            with _stopping_the_batch():
                lanes = pool.lanes()
                for lane in lanes:
                    if lane not in running and (job := plan.next_job(lane, len(lanes))):
                        future = pool.submit(lane, _chunk(job), job.losses > 0)
                        future.add_done_callback(lambda _, lane=lane: finished.put(lane))  # type: ignore[misc]
                        running[lane] = job, future
            for lane in running.keys() - lanes:
                job, future = running.pop(lane)
                future.cancel()
                self._lost(job, plan)
            if progress is not None:
                progress(done, self.index.total, len(lanes))
            with suppress(Empty):
                if (lane := finished.get(timeout=_TICK_SECONDS)) in running and running[lane][1].done():
                    self._collect(*running.pop(lane), plan, pool)
        if progress is not None:
            progress(done, done, len(lanes))

    def _collect(self, job: Job, future: Future[Reply], plan: Plan, pool: Pool) -> None:
        with _stopping_the_batch():
            fault = future.exception()
            if not isinstance(fault, (WorkerDied, *pool.losses)):
                results, seconds = future.result()
        if fault is None:
            plan.timed(job.episodes[0].task, seconds)
            if job.deaths == _DEATHS and "rewards" in results[0]:
                results[0] |= {"crashed": True, "feedback": "Reading the output crashed the grader."}
            self.record(job.episodes, results)
        elif not isinstance(fault, WorkerDied):
            self._lost(job, plan)
        elif job.deaths < _DEATHS:
            plan.retries.extend(Job([episode], job.deaths + 1, job.losses) for episode in job.episodes)
        else:
            self.record(job.episodes, [{"error": f"the task kills its worker even without a candidate: {fault}"}])

    def _lost(self, job: Job, plan: Plan) -> None:
        if job.losses + 1 < _LOSSES:
            plan.retries.append(job._replace(losses=job.losses + 1))
        else:
            self.record(job.episodes, [{"error": f"{_LOSSES} workers were lost while grading it"}] * len(job.episodes))

    def _keep(self, result: Result) -> bool:
        """Whether an earlier result stands. One for an episode of another list is left alone."""
        episode = self.index.find(result)
        if episode is None:
            return result["id"] is not None
        changed = result.get("digest", episode.label["digest"]) != episode.label["digest"]
        if "error" in result and (changed or self.retry_errors):
            return False
        if changed:
            raise TaskError(
                f"{self.results.path} has a result for the id {result['id']!r} with another candidate or task; "
                "remove it, or write to another file"
            )
        self.index.mark_done(episode)
        self.summary.add(episode.task, result)
        self.summary.resumed += 1
        return True


def _chunk(job: Job) -> Chunk:
    folders = [None if job.deaths == _DEATHS else episode.candidate for episode in job.episodes]
    return Chunk(job.episodes[0].task, [(one, os.path.lexists(one or "")) for one in folders], os.urandom(8).hex())


@contextmanager
def _stopping_the_batch() -> Iterator[None]:
    """A fault of the pool is no result of any episode."""
    try:
        yield
    except Exception as error:
        raise SciverifyError(f"the workers failed with {error!r}; run the batch again to resume it") from error
