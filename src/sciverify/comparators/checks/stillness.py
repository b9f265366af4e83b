"""A run that has stopped, gone blank or blown up can keep its totals and extremes, so that must fail by itself."""

from __future__ import annotations

import numpy as np

from sciverify.comparators.checks.traces import Trace
from sciverify.comparators.matching import Mismatch
from sciverify.data.findings import Outcome

FROZEN = "it has stopped changing, or nearly, though the reference goes on"
_SLUGGISH = 0.01  # of the reference's motion
_RUNAWAY = 100  # times the reference's largest value
_ENOUGH_VALUES = 8  # so many do not stand still by chance


def until_frozen(trace: Trace, reference: Trace, noise: float, width: int) -> Trace:
    """Cut at the frame from which on it hardly moves. `width` is the number of values in a frame."""
    frames, sums = trace.reached, reference.sums
    # From one mesh to another the motion is not known, but the change of the spread is a part of it.
    spread = np.sqrt(sums.variance)
    ours = np.where(np.isinf(sums.motion), np.abs(np.diff(spread, axis=0, prepend=spread[:1])), sums.motion)
    ours = np.where(ours > noise, ours, 0.0)[:frames]
    theirs = np.zeros_like(ours)
    np.add.at(theirs, trace.slots, trace.sums.motion)
    slow = theirs < _SLUGGISH * ours
    theirs, moving, ours = (one[::-1].cumsum(axis=0)[::-1] for one in (theirs, ours > 0, ours))
    steps = np.arange(frames, 0, -1)[:, None]
    enough = moving * width >= _ENOUGH_VALUES
    # One number can be quiet for a while by chance, if not exactly so.
    sluggish = (theirs < _SLUGGISH * ours) & ((width >= _ENOUGH_VALUES) | (4 * steps >= reference.reached))
    frozen = (enough & sluggish) | ((theirs == 0) & (moving > 0) & (enough | (steps == frames)))
    if not frozen.any():
        return trace
    # Where the reference speeds up, right frames add up to little too. They count, as in a run that ends there.
    first = int(frozen.any(axis=1).argmax())
    kept_up = 0 if (theirs[first] == 0)[frozen[first]].any() else int(slow[first:, frozen[first]].any(axis=1).argmax())
    return trace.cut(first + kept_up, Mismatch(Outcome.OUT_OF_BOUND, FROZEN))


def until_blank(trace: Trace, reference: Trace, noise: float, width: int) -> Trace:
    """Cut at the first frame that is uniform where the reference's is not."""
    ours = reference.sums
    blank = (trace.sums.high == trace.sums.low) & ((ours.high - ours.low)[trace.slots] > noise)
    if width < _ENOUGH_VALUES or not blank.any():
        return trace
    message = "all its cells hold one value, though the reference's differ"
    return trace.cut(int(trace.slots[blank.any(axis=1).argmax()]), Mismatch(Outcome.OUT_OF_BOUND, message))


def until_blown_up(trace: Trace, scale: float, noise: float) -> Trace:
    """Cut at the first frame that dwarfs `scale`, the reference's largest value."""
    if not (over := trace.sizes > _RUNAWAY * max(scale, noise)).any():
        return trace
    return trace.cut(int(trace.slots[over.argmax()]), Mismatch(Outcome.OUT_OF_BOUND, blown_up(trace, scale)))


def blown_up(trace: Trace, scale: float) -> str:
    return f"it has blown up to {trace.sizes.max():.6g}; the reference stays within {scale:.6g}"
