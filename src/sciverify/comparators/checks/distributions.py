"""Whether two samples, or two histograms, come from one distribution."""

from __future__ import annotations

import hashlib
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.special import betainc, ndtri

from sciverify.comparators.checks.exact import POWER, Counts, rates_test, surely_moved
from sciverify.comparators.checks.frames import Frames
from sciverify.comparators.checks.histories import need_same_span
from sciverify.comparators.checks.moments import SHORT_AXIS, Moment, Sampling, as_wide_as_theirs, moments, row_reader
from sciverify.comparators.checks.pooling import persistence, pooled_distance
from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, verdict_of
from sciverify.comparators.checks.round_off import without_round_off
from sciverify.comparators.checks.shot_copies import OWN_SEED
from sciverify.comparators.checks.values import as_floats, components, finite, lengthened, present, read
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.data.statistics import Statistic

_MAX_TOTAL = 10**13
_ROUND_OFF = 5e-7

_Row = TypeVar("_Row")
_Pairs = dict[str, tuple[np.ndarray, np.ndarray]]  # their samples and ours, for each component


class _Motion:
    """A steady distribution looks the same in a frame that was only copied from an earlier one."""

    def __init__(self, changes: Callable[[Moment, Moment], float]) -> None:
        """`changes` says how many of the reference's samples differ between two frames."""
        self.changes = changes
        self.first: dict[bytes, Moment] = {}  # for each frame of theirs, where it first came

    def watch(self, theirs: np.ndarray, part: Moment, alpha: float) -> None:
        """If both sides change equally often, the reference has all of n changes with a chance of 2^-n."""
        first = self.first.setdefault(hashlib.sha256((theirs + 0).tobytes()).digest(), part)  # -0.0 becomes 0.0
        if first is not part and self.changes(first, part) > math.log2(len(self.first) / alpha):
            message = f"it has stopped changing, or repeats an earlier frame, though the reference goes on; {OWN_SEED}"
            raise Mismatch(Outcome.OUT_OF_BOUND, message)

    def can_tell(self, counts: np.ndarray, alpha: float) -> bool:
        """A few counts can repeat by chance."""
        return bool(np.log1p(np.sort(counts)[:-1]).sum() / 2 > math.log(max(len(self.first), 1) / alpha))


def _changed_samples(*parts: Moment, in_any_order: bool = False) -> float:
    """Changes by round-off do not count."""
    old, new = (np.concatenate(list(_samples(part.field, part.selected()).values())) for part in parts)
    if len(old) != len(new) or not len(old):
        return math.inf
    pairs = [(old, new), (np.sort(old), np.sort(new))] if in_any_order else [(old, new)]
    return min(int(np.sum(abs(b - a) > _ROUND_OFF * np.minimum(abs(a), np.ptp(a)))) for a, b in pairs)


def _watch_rows(theirs: Field, history: Moment, alpha: float) -> None:
    """Rows that are too small for a test of their own can still be too large to repeat."""
    rows = theirs.shape[0]
    if theirs.size > rows * math.log2(rows / alpha):
        motion, their_row, our_row = _Motion(_changed_samples), row_reader(theirs), row_reader(history.field)
        for row in range(rows):
            values = np.concatenate(list(_samples(their_row(row), None).values()))
            if len(values):
                motion.watch(values, history._replace(field=our_row(row)), alpha / rows)


def _changed_counts(*parts: Moment) -> float:
    old, new = (_bins(part.field).events for part in parts)
    return int(abs(new - old).sum()) / 2 if len(old) == len(new) else math.inf


def distribution(quantity: Quantity) -> Iterator[Finding]:
    """Kolmogorov and Smirnov's test, on each component of each frame."""
    effect, motion = quantity.options["effect"], _Motion(_changed_samples)
    in_any_order = _Motion(partial(_changed_samples, in_any_order=True))
    pools: dict[int, list[tuple[Moment, _Pairs]]] = defaultdict(list)

    def partner(part: Part) -> Field:
        theirs, selected = quantity.partner(part), part.selected()
        if damage := quantity.frame(part).damage:
            raise Mismatch(Outcome.UNREADABLE, damage)
        share = quantity.options["samples"] / _size(part.field, selected) if "samples" in quantity.options else 1
        part = as_wide_as_theirs(quantity, part)
        need_same_span(quantity, part, math.ceil(share * len(part.frames)) if share < 1 else None)
        free = selected is None and part.field.layout is None
        return lengthened(theirs, part.field) if free else quantity.cells_of(part, theirs)

    def judge(part: Moment) -> Verdict:
        selected = part.selected()
        with quantity.blaming_task():
            ours, our_slices = _samples(part.field, selected), _slices(part.field, selected, part.field)
        alpha = part.alpha / len(ours) / (2 if our_slices else 1)
        for sample in ours.values():
            if not _enough(needed := part.samples or len(sample), len(sample), alpha):
                raise quantity.error(f"{min(needed, len(sample))} samples are too few to tell it from a constant")
        field = replace(part.partner(), axes=part.field.axes)
        theirs = _samples(field, selected)
        statistics, pairs = [], {}
        for column, *sides in zip(theirs, theirs.values(), ours.values(), strict=True):
            sample, own = pairs[column] = without_round_off(sides[0], sides[1], part.field.dtype)
            if len(sample) < (needed := part.samples or len(own)):
                raise Mismatch(Outcome.MISSING, f"it has {len(sample):,} samples, and {needed:,} are needed")
            expected = np.mean(own != sample[0]) * min(len(sample), len(own))
            if sample.min() == sample.max() and expected > -2 * math.log(alpha):
                raise Mismatch(Outcome.OUT_OF_BOUND, "all its samples are equal, though the reference's differ")
            statistics.append(
                _distance_test(f"the distance between the distributions{column}", sample, own, alpha, effect)
            )
        their_slices, level = _slices(field, selected, part.field), part.alpha / 2 / max(len(our_slices), 1)
        share = min((part.samples or math.inf) / max(map(len, ours.values())), 1)
        for name, own in our_slices.items():
            if name not in their_slices or not len(own):
                continue
            # Half its share, since a shorter axis is cut unevenly. Gaps in the reference make the count random.
            count, least = len(their_slices[name]), share * len(own) / 2
            if count < least and (read(part.field)[1] is None or _falls_short(count, least, len(own), level)):
                raise Mismatch(Outcome.MISSING, f"it has {count:,} samples{name}; the reference has {len(own):,}")
            if count:
                pair = without_round_off(their_slices[name], own, part.field.dtype)
                statistics.append(_distance_test(f"the distance between the distributions{name}", *pair, level, effect))
        if part.field.rows is not None and selected is None and field.shape == part.field.shape:
            _watch_rows(field, part, alpha)
        whole = [np.concatenate(list(side.values())) for side in (theirs, ours)]
        motion.watch(whole[0], part, alpha)
        if in_any_order.can_tell(np.unique(whole[1], return_counts=True)[1], alpha):
            in_any_order.watch(np.sort(whole[0]), part, alpha)
        if part.pool is not None and all(one.passed for one in statistics):
            pools[part.pool].append((part, pairs))
        return verdict_of(statistics, sum(map(len, ours.values())))

    findings = quantity.frame_by_frame(judge, moments(quantity, Sampling(_size, _row_is_enough, partner, by_time=True)))
    return _with_pools(quantity, list(findings), pools, partial(_pooled_distances, effect=effect))


def _with_pools(
    quantity: Quantity,
    findings: list[Finding],
    pools: dict[int, list[tuple[Moment, _Row]]],
    tests: Callable[[list[tuple[Moment, _Row]], float], Iterator[Statistic]],
) -> Iterator[Finding]:
    """Only rows that have passed are pooled, so that a wrong row neither spoils the others nor excuses them."""
    for rows in pools.values():
        verdict = verdict_of(list(tests(rows, quantity.alpha / len(quantity.parts) / 2)), 0)
        if verdict.message:
            findings.append(quantity.finding(verdict, Frames.joined([row.frames for row, _ in rows])))
        elif findings[-1].passed:
            findings[-1] = replace(findings[-1], statistics=(*findings[-1].statistics, *verdict.statistics))
    return iter(findings)


def _pooled_distances(rows: list[tuple[Moment, _Pairs]], alpha: float, effect: float) -> Iterator[Statistic]:
    columns = dict.fromkeys(column for _, pairs in rows for column in pairs)
    alpha, inflation = alpha / len(columns), persistence([row for row, _ in rows])
    for column in columns:
        distance, variance = pooled_distance([pairs[column] for _, pairs in rows if column in pairs])
        p_value = min(2 * math.exp(-2 * distance**2 / (variance * inflation)), 1)
        name = f"the distance between the distributions{column} over all rows"
        yield _distance(name, distance, p_value, variance * inflation, alpha, effect)


def _falls_short(count: int, needed: float, ours: int, alpha: float) -> bool:
    """Whether a Poisson count is surely under a share of the reference's, which is as noisy."""
    return bool(betainc(ours, count + 1, ours / (ours + needed)) < alpha)


def histogram(quantity: Quantity) -> Iterator[Finding]:
    """Exact tests on the share of each bin, on the share up to each bin, and on the total."""
    quantity.need_whole_fields()
    effect, motion = quantity.options["effect"], _Motion(_changed_counts)
    pools: dict[int, list[tuple[Moment, tuple[int, int]]]] = defaultdict(list)

    def partner(part: Part) -> Field:
        return quantity.cells_of(part._replace(field=replace(part.field, rows=None)), quantity.partner(part))

    def judge(part: Moment) -> Verdict:
        with quantity.blaming_task():
            ours = _bins(part.field)
        needed, alpha = part.samples or ours.trials, part.alpha / 3
        if not _enough(needed, ours.trials, alpha):
            raise quantity.error(f"{min(needed, ours.trials)} samples are too few to tell two histograms apart")
        theirs = _bins(part.partner())
        if motion.can_tell(ours.events, alpha):
            motion.watch(theirs.events, part, alpha)
        shape = tuple(length for length in part.field.shape if length > 1 and part.field.layout is None)
        shape = shape or ours.events.shape
        running = [_running_sums(side, shape) for side in (theirs, ours)]
        # In fine bins a large change is spread so thinly that no one bin need differ by `effect`.
        in_one_bin = 0.0 if surely_moved(theirs, ours, alpha) >= effect else effect
        statistics = [
            rates_test("bins", lambda at: f"bin {_place(at, shape)}", theirs, ours, alpha, in_one_bin),
            rates_test(
                "running sums", lambda at: f"bins 0 to {_place(at, shape)}", running[0], running[1], alpha, effect
            ),
        ]
        if part.samples is None:
            statistics.append(_total_test("the total", theirs.trials, ours.trials, alpha))
            if part.pool is not None and all(one.passed for one in statistics):
                pools[part.pool].append((part, (theirs.trials, ours.trials)))
        elif theirs.trials < needed and (
            _falls_short(theirs.trials, needed, ours.trials, alpha) or not part.total_reached()
        ):
            raise Mismatch(Outcome.MISSING, f"it has {theirs.trials:,} samples, and {needed:,} are needed")
        return verdict_of(statistics, len(ours.events))

    findings = quantity.frame_by_frame(
        judge, moments(quantity, Sampling(_total, _row_is_enough, partner, by_time=False))
    )
    return _with_pools(quantity, list(findings), pools, _pooled_total)


def _pooled_total(rows: list[tuple[Moment, tuple[int, int]]], alpha: float) -> Iterator[Statistic]:
    """The shares are not pooled: counts do not show whether the rows count the same particles."""
    theirs, ours = map(sum, zip(*(totals for _, totals in rows), strict=True))
    yield _total_test("the total over all rows", theirs, ours, alpha)


def _total_test(name: str, theirs: int, ours: int, alpha: float) -> Statistic:
    """Samples can fall outside the bins, so totals may differ as much as two Poisson counts do."""
    total = rates_test(name, str, Counts(np.array([theirs]), theirs + ours), np.array([0.5]), alpha)
    return replace(total, candidate=theirs, reference=ours, detectable=4 * (total.detectable or 0) * ours, rates=())


def _running_sums(side: Counts, shape: tuple[int, ...]) -> Counts:
    """Along every axis: the samples in the box from the first bin to each."""
    sums = side.events.reshape(shape)
    for axis in range(len(shape)):
        sums = sums.cumsum(axis)
    return Counts(sums.ravel(), side.trials)


def _place(position: int, shape: tuple[int, ...]) -> int | tuple[int, ...]:
    return position if len(shape) == 1 else tuple(map(int, np.unravel_index(position, shape)))


def _enough(theirs: int, ours: int, alpha: float) -> bool:
    """One value, written over and over, is at least 1/2 from a continuous distribution."""
    return min(theirs, ours) > 0 and _critical_distance(1 / theirs + 1 / ours, alpha) < 0.5


def _row_is_enough(size: int, alpha: float) -> bool:
    return _enough(size, size, alpha / 100)  # leaves room for the row's tests to share the level


def _size(field: Field, selected: np.ndarray | None) -> int:
    return min(map(len, _samples(field, selected).values()), default=0)


def _total(field: Field, _selected: np.ndarray | None) -> int:
    return _bins(field).trials if read(field)[0].any() else 0


def _distance_test(name: str, theirs: np.ndarray, ours: np.ndarray, alpha: float, effect: float) -> Statistic:
    from scipy.stats import ks_2samp

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        result = ks_2samp(theirs, ours)
    return _distance(
        name, float(result.statistic), float(result.pvalue), 1 / len(theirs) + 1 / len(ours), alpha, effect
    )


def _distance(name: str, distance: float, p_value: float, variance: float, alpha: float, effect: float) -> Statistic:
    """`variance` is `1/m + 1/n`, for so many independent samples on each side."""
    # Each side's distribution function has a standard error of at most 1 / (2 sqrt(n)).
    margin = float(ndtri(POWER)) * math.sqrt(variance) / 2
    detectable = max(_critical_distance(variance, alpha), effect) + margin
    return Statistic(name, p_value >= alpha or distance < effect, distance, 0.0, None, p_value, alpha, detectable)


def _critical_distance(variance: float, alpha: float) -> float:
    return math.sqrt(math.log(2 / alpha) / 2 * variance)


def _samples(field: Field, selected: np.ndarray | None) -> dict[str, np.ndarray]:
    """The values of each component that the rule covers, by the words that name it."""
    values, absent = finite(field, selected)
    if values.dtype.kind == "c":
        raise Mismatch(Outcome.WRONG_LABEL, "it holds complex numbers, which have no order")
    count = components(field)
    chosen = np.broadcast_to(True if selected is None else selected, values.shape)
    kept = chosen & present(absent)
    return {
        f" of component {column}" * (count > 1): as_floats(values[column::count][kept[column::count]]).astype(float)
        for column in range(count)
        if selected is None or chosen[column::count].any()
    }


def _slices(field: Field, selected: np.ndarray | None, like: Field) -> dict[str, np.ndarray]:
    """The samples that pooling would mix: at each index of a short axis, and in each stretch of a history."""
    count = components(field)
    shape = like.shape[: -1 if count > 1 else None]
    cuts = {
        axis: min(length, SHORT_AXIS)
        for axis, length in enumerate(shape)
        if 1 < length < math.prod(shape) and (length <= SHORT_AXIS or (axis == 0 and like.rows is not None))
    }
    if not cuts or like.layout is not None:
        return {}
    values, absent = read(field)
    grid = np.where(present(absent, selected), values, np.nan).reshape(*field.shape[: len(shape)], count)
    return {
        f" of component {column}" * (count > 1)
        + f" in part {number + 1} of {parts} along {like.axis_names[axis]}": piece[~np.isnan(piece)].astype(float)
        for axis, parts in cuts.items()
        for column in range(count)
        for number, piece in enumerate(np.array_split(grid[..., column], parts, axis))
        if piece.size
    }


def _bins(field: Field) -> Counts:
    values, absent = finite(field)
    if absent is not None or values.dtype.kind == "c" or (values < 0).any() or (values % 1).any():
        raise Mismatch(Outcome.OUT_OF_BOUND, "its bins must hold counts: whole numbers of at least 0")
    if not 0 < (total := values.sum(dtype=float)) <= _MAX_TOTAL:
        raise Mismatch(Outcome.OUT_OF_BOUND, f"its bins must hold from 1 to {_MAX_TOTAL:.0e} samples in all")
    return Counts(values.astype(np.int64), int(total))
