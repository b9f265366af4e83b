"""Sharing work among threads. They end with the call, so forking stays safe."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar

from sciverify.data.settings import usable_cores, whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4
_MIN_BLOCKS_PER_THREAD = 2


def thread_limit() -> int:
    return whole_number("SCIVERIFY_THREADS", min(usable_cores(), _MAX_THREADS))


def in_threads(work: Callable[[Sequence[int]], Result], blocks: Sequence[int]) -> list[Result]:
    """Run `work` on consecutive shares of the blocks."""
    count = len(blocks) // _MIN_BLOCKS_PER_THREAD
    if count < 2 or (count := min(count, thread_limit())) < 2:
        return [work(blocks)]
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def run(share: int) -> None:
        try:
            results[share] = work(blocks[len(blocks) * share // count : len(blocks) * (share + 1) // count])
        except BaseException as error:
            errors[share] = error

    threads = [threading.Thread(target=run, args=(share,), daemon=True) for share in range(1, count)]
    for thread in threads:
        thread.start()
    run(0)
    for thread in threads:
        thread.join()
    if errors:
        raise errors[min(errors)]
    return [results[share] for share in range(count)]


def ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """As `map`, with threads that keep a few items ahead. Errors come in their turn. Close it to stop early."""
    if (count := thread_limit()) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    def start_each() -> Iterator[Future[Result]]:
        try:
            for item in items:
                yield pool.submit(work, item)
        except Exception as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            yield failed

    with ThreadPoolExecutor(count) as pool:
        started: deque[Future[Result]] = deque()
        for future in start_each():
            started.append(future)
            if len(started) > 2 * count:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
