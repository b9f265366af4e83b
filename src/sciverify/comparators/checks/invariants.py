"""Checks on a quantity's course through time: its drift, its reductions, its rate of growth, and staying alive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.checks.quantity import Quantity, Verdict, bounded, verdict_of
from sciverify.comparators.checks.stillness import blown_up
from sciverify.comparators.checks.tracer import Tracer
from sciverify.comparators.checks.traces import Trace
from sciverify.comparators.matching import Mismatch
from sciverify.data.findings import Finding, Outcome

_BLOW_UP = 10  # times the reference's largest value
_MISSED_PEAKS = 2  # in a row; a small shift in time puts so many between two others
_LEAST_WEIGHT = 1e-3  # of a step


def drift(quantity: Quantity) -> Iterator[Finding]:
    """The total starts at the reference's, and stays where it started."""
    tracer = Tracer(quantity)
    ours = tracer.reference.sums
    if len(quantity.frames) < 2:
        raise quantity.error("drift needs two frames or more")
    totals, size = ours.mean * ours.volume, ours.magnitude[0] * ours.volume[0]
    bounds = _bound(quantity, totals[0]) + quantity.options.get("stol", 0.0) * size
    if not (np.abs(totals - totals[0]) <= bounds).all():
        raise quantity.error(f"the reference itself drifts by {np.abs(totals - totals[0]).max():.3g}, over the bound")
    # A number that is conserved exactly does not move, but the field that it is the total of does, unless it is noise.
    noise = max(tracer.scale, (ours.magnitude * ours.volume).max()) <= quantity.options.get("atol", 0.0)
    trace = tracer.trace(may_rest=tracer.width == 1 or noise)
    if len(trace.slots):
        theirs = trace.sums.mean * trace.sums.volume
        drifts = np.abs(theirs - theirs[0])
        statistics = [
            statistic
            for column, bound in enumerate(bounds.tolist())
            for statistic in (
                bounded(tracer.name("the first total", column), theirs[0, column], totals[0, column], bound),
                bounded(tracer.name("the drift of the total", column), drifts[:, column].max(), 0.0, bound),
            )
        ]
        over = ~((drifts <= bounds) & (np.abs(theirs[0] - totals[0]) <= bounds)).all(axis=1)
        first = int(trace.slots[over.argmax()])
        yield quantity.finding(verdict_of(statistics, tracer.cells), quantity.frames[first:])
    yield from _fault_of(quantity, tracer.while_bounded(trace))


def reduce(quantity: Quantity) -> Iterator[Finding]:
    """Each statistic of the whole course is within the bound of the reference's."""
    tracer, names = Tracer(quantity), quantity.options["statistic"]
    with quantity.blaming_task():
        expected = [reduced(quantity, tracer.reference, name) for name in names]
    trace = tracer.trace(may_rest=tracer.scale <= quantity.options.get("atol", 0.0)).whole()
    statistics = [
        bounded(tracer.name(WORDS[name], column), theirs, ours[column], _bound(quantity, ours[column]))
        for name, ours in zip(names, expected, strict=True)
        for column, theirs in enumerate(reduced(quantity, trace, name).tolist())
    ]
    if all(one.passed for one in statistics):  # else the wrong statistic is the better cause
        tracer.while_bounded(trace).whole()
    yield quantity.finding(verdict_of(statistics, tracer.cells))


def rate(quantity: Quantity) -> Iterator[Finding]:
    """The slope of the logarithm of the amplitude is the reference's, or the expected one."""
    tracer = Tracer(quantity)
    with quantity.blaming_task():
        ours = _fits(quantity, tracer.reference)
    measured = np.array([fit.rate for fit in ours])
    expected = np.full_like(measured, quantity.options["expected"]) if "expected" in quantity.options else measured
    bounds = _bound(quantity, expected)
    if not (np.abs(measured - expected) <= bounds).all():
        raise quantity.error(f"the reference's own rate is {', '.join(f'{one:.6g}' for one in measured)}")
    trace = tracer.trace(may_rest=True).whole()
    theirs = _fits(quantity, trace)
    statistics = [
        bounded(tracer.name("the rate", column), fit.rate, expected[column], bounds[column])
        for column, fit in enumerate(theirs)
    ]
    if all(one.passed for one in statistics):  # else the wrong rate is the better cause
        tracer.while_alive(trace).whole()
        for fit, reference in zip(theirs, ours, strict=True):
            _need_whole_window(fit, reference)
    yield quantity.finding(verdict_of(statistics, tracer.cells))


def horizon(quantity: Quantity) -> Iterator[Finding]:
    """The walk holds the frames up to the horizon pointwise. The later ones must be there, moving and of sane size."""
    tracer, until = Tracer(quantity), quantity.options["until"]
    if len(quantity.times) < 2 or not quantity.during((-math.inf, until))[1]:
        raise quantity.error(f"until={until} leaves no frame after the first to compare, and any build gets that right")
    own = quantity.rule.tolerance
    trace = tracer.trace(may_rest=own is not None and tracer.scale <= own.atol)
    sizes = trace.sizes
    tolerance = quantity.parts[0].zone.tolerance
    bound = _BLOW_UP * max(tracer.scale, tracer.noise, tolerance.atol)
    statistic = bounded("the largest magnitude", sizes.max(initial=0.0), tracer.scale, bound - tracer.scale)
    if (over := sizes > bound).any():
        message = blown_up(trace, tracer.scale)
        yield quantity.finding(
            Verdict([statistic], message, tracer.cells), quantity.frames[trace.slots[over.argmax()] :]
        )
    elif trace.fault is None:
        yield quantity.finding(Verdict([statistic], "", tracer.cells))
    yield from _fault_of(quantity, trace)


WORDS = {
    "final": "the final value",
    "mean": "the mean",
    "min": "the minimum",
    "max": "the maximum",
    "std": "the spread",
}


def reduced(quantity: Quantity, trace: Trace, statistic: str) -> np.ndarray:
    """One number for each component, over the rule's window. Means are weighted by volume and by time."""
    rows = _window(quantity, trace, 1)
    times, sums = trace.times[rows], trace.sums
    if statistic == "final":
        end = quantity.times[trace.slots[rows][-1]]
        return sums.mean[rows][::-1][np.abs(times[::-1] - end).argmin()]
    if statistic in ("min", "max"):
        return sums.low[rows].min(axis=0) if statistic == "min" else sums.high[rows].max(axis=0)
    steps = _steps(times, quantity.times)
    mean = np.average(sums.mean[rows], axis=0, weights=steps)
    if statistic == "mean":
        return mean
    return np.sqrt(np.average(sums.variance[rows] + (sums.mean[rows] - mean) ** 2, axis=0, weights=steps))


def _steps(times: np.ndarray, ours: np.ndarray) -> np.ndarray | None:
    """Each row's weight. Rows at one time share its step, and none weighs nothing, however closely they crowd."""
    moments, moment, repeats = np.unique(times, return_inverse=True, return_counts=True)
    if len(moments) < 2:
        return None
    steps = (np.gradient(moments) / repeats)[moment]
    return steps.clip(min=_LEAST_WEIGHT * np.diff(np.unique(ours)).min(initial=steps.mean()))


def _window(quantity: Quantity, trace: Trace, needed: int) -> np.ndarray:
    """The rows nearest to the reference's frames in the window, so that a frame on its edge counts on both sides."""
    rows = quantity.during(quantity.options.get("window", (-math.inf, math.inf)))[trace.slots]
    if (count := np.count_nonzero(rows)) < needed:
        raise Mismatch(Outcome.MISSING, f"{count} frames lie in the window, and this check needs {needed}")
    return rows


class _Fit(NamedTuple):
    """`peaks` are the times of those that were fitted. `excess` is how far the logarithm ever lies over the line."""

    rate: float
    peaks: np.ndarray
    excess: float


def _fits(quantity: Quantity, trace: Trace) -> list[_Fit]:
    rows, sums = _window(quantity, trace, 2), trace.sums
    fits, by_peaks = [], quantity.options.get("peaks")
    for amplitude in np.hypot(sums.mean, np.sqrt(sums.variance)).T:
        every_time, every_log = trace.times[rows], np.log(amplitude[rows])
        times, logs = _peaks(trace.times, amplitude, rows) if by_peaks else (every_time, every_log)
        if len(times) < 2 or times[0] == times[-1]:
            raise Mismatch(Outcome.OUT_OF_BOUND, "the window holds fewer than two peaks, or times, to fit a rate to")
        if not np.isfinite(logs).all():
            raise Mismatch(Outcome.OUT_OF_BOUND, "the amplitude is 0 in the window, so it has no rate")
        centred = times - times.mean()
        slope = centred @ (logs - logs.mean()) / (centred @ centred)
        excess = (every_log - slope * (every_time - times.mean())).max() - logs.mean()
        fits.append(_Fit(slope, times if by_peaks else times[:0], excess))
    return fits


def _need_whole_window(theirs: _Fit, ours: _Fit) -> None:
    """Two peaks give a slope, and a few rows hardly move one, so a right slope says little of the rest."""
    if not theirs.excess <= ours.excess + math.log(_BLOW_UP):
        over, usual = np.exp([theirs.excess, ours.excess])
        message = f"it rises to {over:.3g} times its fitted exponential; the reference stays within {usual:.3g} times"
        raise Mismatch(Outcome.OUT_OF_BOUND, message)
    stretches = np.searchsorted(theirs.peaks, ours.peaks)
    if len(stretches) and (counts := np.bincount(stretches)).max() > _MISSED_PEAKS:
        missed = ours.peaks[stretches == counts.argmax()]
        message = f"it has no peak from time {missed[0]:.6g} to {missed[-1]:.6g}, where the reference has {len(missed)}"
        raise Mismatch(Outcome.OUT_OF_BOUND, message)


def _peaks(times: np.ndarray, amplitude: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times and logarithms of the local maxima, each from the parabola through three samples."""
    middle = 1 + np.flatnonzero((amplitude[1:-1] > amplitude[:-2]) & (amplitude[1:-1] >= amplitude[2:]) & rows[1:-1])
    before, after = times[middle] - times[middle - 1], times[middle + 1] - times[middle]
    rise, fall = (
        (amplitude[middle] - amplitude[middle - 1]) / before,
        (amplitude[middle + 1] - amplitude[middle]) / after,
    )
    curvature = (fall - rise) / (before + after)
    slope = rise + curvature * before
    shift = np.nan_to_num(-slope / (2 * curvature))
    return times[middle] + shift, np.log(amplitude[middle] + np.nan_to_num(slope * shift / 2))


def _bound(quantity: Quantity, reference: Any) -> Any:
    return quantity.options.get("atol", 0.0) + quantity.options.get("rtol", 0.0) * np.abs(reference)


def _fault_of(quantity: Quantity, trace: Trace) -> Iterator[Finding]:
    if trace.fault is not None:
        yield quantity.fault(trace.fault, quantity.frames[trace.reached :])
