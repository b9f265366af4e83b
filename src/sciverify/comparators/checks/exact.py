"""Tests on counts whose p-values are exact or proven upper bounds. Normal approximations fail on rare events."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from sciverify.data.statistics import Interval, Rate, Statistic

POWER = 0.9
_SHOWN = 8
_CONFIDENCE = 0.95


class Counts(NamedTuple):
    """How often each of some events occurred in so many independent trials."""

    events: np.ndarray
    trials: int


def rates_test(
    name: str, label: Callable[[int], str], theirs: Counts, ours: Counts | np.ndarray, alpha: float, effect: float = 0.0
) -> Statistic:
    """Whether any event's rate differs from the reference's, by Fisher's test, or from a known rate, by the binomial.

    Bonferroni's correction holds the false-reject rate to `alpha`, however the events depend on each other.
    Differences under `effect` are passed over.

    Example:
        >>> theirs, ours = Counts(np.array([0, 50]), 1000), Counts(np.array([40, 50]), 1000)
        >>> result = rates_test("bits", "D{}".format, theirs, ours, 1e-6)
        >>> result.passed, result.rates[0].label
        (False, 'D0')
    """
    count = len(theirs.events)
    expected = ours.events / ours.trials if isinstance(ours, Counts) else ours
    matters = np.abs(theirs.events / theirs.trials - expected) >= effect
    if isinstance(ours, Counts):
        p_values = _fisher_where_small(theirs, ours, matters, alpha / count)
    else:
        p_values = np.where(matters, _binomial(theirs, ours), np.inf)
    worst = np.lexsort((-np.abs(theirs.events / theirs.trials - expected), p_values))[:_SHOWN]
    rates = tuple(
        Rate(label(event), interval(theirs, event), interval(ours, event), min(float(p_values[event]) * count, 1.0))
        for event in worst.tolist()
    )
    variance = 1 / theirs.trials + (1 / ours.trials if isinstance(ours, Counts) else 0)
    return _statistic(name, rates, alpha, max(float(_detectable(expected, variance, alpha / count).max()), effect))


def surely_moved(theirs: Counts, ours: Counts, alpha: float) -> float:
    """The probability that has left, or else entered, those exclusive events that `rates_test` finds significant.

    Chernoff's bound on the binomial also bounds the tails of Fisher's test, so this rejects nothing that would pass it.
    """
    both, share = theirs.events + ours.events, theirs.trials / (theirs.trials + ours.trials)
    surprise = special.rel_entr(theirs.events, both * share) + special.rel_entr(ours.events, both * (1 - share))
    moved = (theirs.events / theirs.trials - ours.events / ours.trials)[surprise > math.log(2 * len(both) / alpha)]
    return float(max(moved[moved > 0].sum(), -moved[moved < 0].sum()))


def rate_test(label: str, theirs: tuple[int, int], ours: tuple[int, int], alpha: float) -> Statistic:
    """`rates_test` for one event, given as hits and trials. Arrays would cost several times as much."""
    rate = Rate(label, _clopper_pearson(*theirs), _clopper_pearson(*ours), fisher(*theirs, *ours))
    return _statistic(label, (rate,), alpha, float(_detectable(ours[0] / ours[1], 1 / theirs[1] + 1 / ours[1], alpha)))


def _detectable(rates: np.ndarray | float, variance: float, alpha: float) -> np.ndarray:
    """On the arcsine scale a rate's spread does not depend on the rate."""
    near = np.minimum(rates, 1 - rates)
    far = np.sin(np.minimum(np.arcsin(np.sqrt(near)) + sigmas(alpha) * math.sqrt(variance) / 2, math.pi / 2)) ** 2
    return far - near + variance


def _statistic(name: str, rates: tuple[Rate, ...], alpha: float, detectable: float) -> Statistic:
    first = rates[0]
    passed = first.p_value >= alpha
    return Statistic(
        name, passed, first.candidate.rate, first.reference.rate, None, first.p_value, alpha, detectable, rates
    )


def mean_test(name: str, theirs: np.ndarray, ours: np.ndarray, alpha: float) -> Statistic:
    """Whether the mean of a whole number differs, given how often each side has 0, 1, 2 and so on."""
    values = np.flatnonzero(theirs + ours)
    pooled, sizes = (theirs + ours)[values].astype(float), (int(theirs.sum()), int(ours.sum()))
    means = [float(values @ side[values]) / size for side, size in zip((theirs, ours), sizes, strict=True)]
    centre = np.average(values, weights=pooled)
    deviation = math.sqrt(np.average((values - centre) ** 2, weights=pooled))
    p_value = 1.0
    if means[0] != means[1]:
        scores = (values - centre) / math.copysign(deviation, means[0] - means[1])
        p_value = min(2 * _permutation_bound(scores, pooled, sizes[0], float(scores @ theirs[values])), 1.0)
    own = math.sqrt(np.average((values - means[1]) ** 2, weights=ours[values]))
    needed = math.sqrt(2 * math.log(2 / alpha)) + special.ndtri(POWER)
    detectable = float(needed * own * math.sqrt(1 / sizes[0] + 1 / sizes[1]))
    return Statistic(name, p_value >= alpha, means[0], means[1], None, p_value, alpha, detectable or None)


def sigmas(alpha: float) -> float:
    """How many standard errors a change must be for a two-sided test at this level to show it with `POWER`."""
    return float(special.ndtri(POWER) - special.ndtri(alpha / 2))


def interval(side: Counts | np.ndarray, event: int) -> Interval:
    if not isinstance(side, Counts):
        return Interval(*[float(side[event])] * 3)
    return _clopper_pearson(float(side.events[event]), side.trials)


def _clopper_pearson(count: float, trials: int) -> Interval:
    hits, misses, tail = float(count), float(trials - count), (1 - _CONFIDENCE) / 2
    low = float(special.betaincinv(hits, misses + 1, tail)) if hits else 0.0
    high = float(special.betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0
    return Interval(hits / trials, low, high)


def fisher(theirs: int, their_trials: int, ours: int, our_trials: int) -> float:
    """Twice the smaller tail of Fisher's exact test.

    Example:
        >>> round(fisher(0, 3, 3, 3), 12)
        0.1
    """
    if theirs * our_trials == ours * their_trials:  # a whole mean is also the median
        return 1.0
    if theirs * our_trials < ours * their_trials:
        theirs, their_trials, ours, our_trials = ours, our_trials, theirs, their_trials
    # From the mean outward the terms fall at least as fast as a normal density does.
    smallest = min(theirs + ours, their_trials + our_trials - theirs - ours, their_trials, our_trials)
    steps = np.arange(min(ours, their_trials - theirs, 50 + int(6 * math.sqrt(smallest))), dtype=float)
    term = math.exp(min(float(_log_term(theirs, their_trials, ours, our_trials)), 0.0))
    if not len(steps):
        return min(2 * term, 1.0)
    ratios = (ours - steps) * (their_trials - theirs - steps) / ((theirs + 1 + steps) * (our_trials - ours + 1 + steps))
    return min(2 * term * (1 + float(ratios.cumprod().sum())), 1.0)


def _fisher_where_small(theirs: Counts, ours: Counts, matters: np.ndarray, threshold: float) -> np.ndarray:
    """The p-values of the most suspicious events, and of all that could be under the threshold. Others get infinity."""
    hits, others = theirs.events.astype(float), ours.events.astype(float)
    terms = _log_term(hits, theirs.trials, others, ours.trials)
    pooled = (hits + others) / (theirs.trials + ours.trials)
    scores = np.abs(hits / theirs.trials - others / ours.trials) / np.sqrt(pooled * (1 - pooled) + 1e-300)
    p_values = np.full(len(hits), np.inf)

    def measure(events: np.ndarray) -> None:
        for event in events[matters[events]]:
            p_values[event] = fisher(int(hits[event]), theirs.trials, int(others[event]), ours.trials)

    measure(np.argsort(-scores * matters, kind="stable")[:_SHOWN])
    if p_values.min() >= threshold:
        measure(np.flatnonzero(terms < math.log(threshold)))  # a tail is no smaller than its first term
    return p_values


def _log_term(theirs: np.ndarray | int, their_trials: int, ours: np.ndarray | int, our_trials: int) -> np.ndarray:
    both = _log_choose(their_trials + our_trials, theirs + ours)
    return _log_choose(their_trials, theirs) + _log_choose(our_trials, ours) - both


def _log_choose(total: float, chosen: np.ndarray | float) -> np.ndarray:
    return -math.log(total + 1) - special.betaln(total - chosen + 1.0, chosen + 1.0)


def _binomial(theirs: Counts, rates: np.ndarray) -> np.ndarray:
    hits, misses = theirs.events.astype(float), theirs.trials - theirs.events.astype(float)
    upper = np.where(hits > 0, special.betainc(hits.clip(min=1), misses + 1, rates), 1.0)
    lower = np.where(misses > 0, special.betaincc(hits + 1, misses.clip(min=1), rates), 1.0)
    return (2 * np.minimum(upper, lower)).clip(max=1.0)


def _permutation_bound(scores: np.ndarray, counts: np.ndarray, drawn: int, total: float) -> float:
    """At least the chance that `drawn` items, taken at random from these, have scores that add up to `total` or more.

    Chernoff's bound, on the condition of the number drawn. Let each item be drawn independently with log-odds
    `a + b * score`, b >= 0. The subsets in question then number at most `exp(cost(a, b))` times the chance of drawing
    exactly `drawn`, and by the characteristic function that chance is at most `i0e` of the number's variance.
    Any a and b give a valid bound; Newton's method only makes it tight.
    """
    design, target = np.stack([np.ones_like(scores), scores]), np.array([drawn, total])

    def cost(point: np.ndarray) -> float:
        return float(counts @ np.logaddexp(0, point @ design) - point @ target)

    point = np.array([special.logit(drawn / counts.sum()), 0.0])
    for _ in range(40):
        chances = special.expit(point @ design)
        curvature = (design * counts * chances * (1 - chances)) @ design.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, target - design @ (counts * chances))
        if step @ curvature @ step < 1e-6:  # the cost is convex, so no part of this step gains more
            break
        tries, enough = (point + step / 2**halvings for halvings in range(30)), cost(point) - 1e-6
        better = next((one for one in tries if one[1] >= 0 and cost(one) < enough), None)
        if better is None:
            break
        point = better
    chances = special.expit(point @ design)
    variance = counts @ (chances * (1 - chances))
    return math.exp(min(cost(point) + math.log(special.i0e(variance)) - _log_choose(counts.sum(), drawn), 0.0))
