"""Grade a JSONL list of episodes. Results are appended as they come; run the same command again to resume.

A line has id, candidate and reference, and may have rubrics, profile, cases, floor, raw, weights, digit_credit and
metadata. A result has id and either rewards or error.
Exit status: 0 if every episode was graded, whatever its score; 1 if some are errors; 2 if the batch cannot go on.

Example:
  echo '{"id": 1, "candidate": "out/", "reference": "reference/", "floor": 0.5}' > episodes.jsonl
  sciverify batch episodes.jsonl --out results.jsonl
  sciverify batch episodes.jsonl --out results.jsonl --scheduler tcp://head-node:8786
"""

from __future__ import annotations

import argparse
import sys
import time
from datetime import timedelta

from sciverify.integrations.batch import grade_batch
from sciverify.reports.terminal import ProgressLine

_INTERRUPTED = 130
_TERMINAL_SECONDS, _LOG_SECONDS = 0.1, 10.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("episodes", metavar="EPISODES.jsonl", help="one JSON object on each line")
    parser.add_argument("--out", required=True, metavar="RESULTS.jsonl", help="the results, and where to resume from")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--workers", type=int, metavar="N", help="local processes; by default one for each core")
    place.add_argument("--scheduler", metavar="ADDRESS", help="grade on the workers of this Dask scheduler")
    parser.add_argument("--retry-errors", action="store_true", help="grade again where the earlier result is an error")


class _Progress(ProgressLine):
    """One line that is redrawn on a terminal; in a log, a new one now and then."""

    _first: tuple[float, int] | None = None

    def __call__(self, done: int, total: int, workers: int) -> None:
        now = time.monotonic()
        start, resumed = self._first = self._first or (now, done)
        if now < self._due:
            return
        line = f"{done:,} of {total:,} episodes; " + (
            f"{workers} worker{'s' * (workers > 1)}" if workers else "waiting for workers"
        )
        if done > resumed:
            rate = (done - resumed) / (now - start)
            line += f"; {rate:,.1f} a second; {timedelta(seconds=round((total - done) / rate))} left"
        self._shown = self._stream.isatty()
        self._due = now + (_TERMINAL_SECONDS if self._shown else _LOG_SECONDS)
        if self._shown:
            self._write(line)
        else:
            print(line, file=self._stream, flush=True)


def run(args: argparse.Namespace) -> int:
    options = {key: getattr(args, key) for key in ("workers", "scheduler", "retry_errors")}
    progress = _Progress()
    try:
        with progress:
            summary = grade_batch(args.episodes, args.out, **options, progress=progress)
    except KeyboardInterrupt:
        print("sciverify batch: interrupted; run the same command to resume", file=sys.stderr)
        return _INTERRUPTED
    print(summary)
    return int(summary.errors > 0)
