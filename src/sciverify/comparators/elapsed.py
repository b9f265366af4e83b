"""How much of the values' relative tolerance the times inherit, when their zero may be an epoch long before the run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.run import Entry, explain

_FROM_A_DATE = re.compile(r"\bsince\s+-?\d", re.IGNORECASE)
# A restarted run brings along the error of its earlier legs. It may come to this much of a step.
_OF_STEP, _OF_STEP_FROM_A_DATE = 0.1, 0.01


def time_share(share: float, clock: Field, end: Callable[[bool], np.ndarray], frames: int) -> float:
    """The `rtol` that amounts to `share` of the time that the reference covers, or to a small part of its mean step.

    `clock` is of one of so many `frames`. `end` gives the times in the first of them, or if asked the last.
    """
    times = _known(clock)
    if not len(times) or _from_zero(times) or (frames > 1 and _from_zero(end(False))):
        return share
    steps = len(times) * frames - 1
    if frames > 1:
        times = np.concatenate([end(False), times, end(True)])
    span, dated = float(np.ptp(times)), bool(_FROM_A_DATE.search(clock.units or ""))
    if not span:
        return 0.0 if dated else share
    allowed = max(share * span, (_OF_STEP_FROM_A_DATE if dated else _OF_STEP) * span / steps)
    return min(share, allowed / float(np.abs(times).max()))


def first_times(name: str, entries: Iterable[Entry]) -> np.ndarray:
    """From the first entry that has them. One that a rule skips may be unreadable; the walk reports any other."""
    for entry in entries:
        with suppress(ReadError, TaskError):
            if (clock := entry.load().fields.get(name)) is not None and len(times := _known(clock)):
                return times
    return np.empty(0)


def _from_zero(times: np.ndarray) -> bool:
    return bool(len(times) and times[0] == 0 and times.min() == 0)


def _known(clock: Field) -> np.ndarray:
    try:
        times = clock.stored()
    except (OSError, ValueError) as error:
        raise ReadError(explain(error)) from error
    return times[np.isfinite(times) & ~clock.no_data(times)].real.astype(float)
