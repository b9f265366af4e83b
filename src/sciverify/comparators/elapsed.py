"""How much of the values' relative tolerance the times inherit, when their zero may be an epoch long before the run."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Entry, explain

_FROM_A_DATE = re.compile(r"\bsince\s+-?\d", re.IGNORECASE)
# A restarted run brings along the error of its earlier legs. It may come to this much of a step.
_OF_STEP, _OF_STEP_FROM_A_DATE = 0.1, 0.01


def time_share(share: float, name: str, clock: Field, later: Iterable[Entry], frames: int) -> float:
    """The `rtol` that amounts to `share` of the time that the reference covers, or to a small part of its mean step.

    `clock` is of the first of so many `frames`. `later` has the others, last first; at most one is loaded.
    """
    times = _known(clock)
    if not len(times) or (times[0] == 0 and times.min() == 0):
        return share
    steps = len(times) - 1
    if not steps:
        times, steps = np.append(times, _last(name, later)), frames - 1
    span, dated = float(np.ptp(times)), bool(_FROM_A_DATE.search(clock.units or ""))
    if not span:
        return 0.0 if dated else share
    allowed = max(share * span, (_OF_STEP_FROM_A_DATE if dated else _OF_STEP) * span / steps)
    return min(share, allowed / float(np.abs(times).max()))


def _last(name: str, later: Iterable[Entry]) -> np.ndarray:
    clocks = (clock for entry in later if (clock := entry.load().fields.get(name)) is not None)
    return next(map(_known, clocks), np.empty(0))


def _known(clock: Field) -> np.ndarray:
    try:
        times = clock.stored()
    except (OSError, ValueError) as error:
        raise ReadError(explain(error)) from error
    return times[np.isfinite(times) & ~clock.no_data(times)].real.astype(float)
