"""Whether two samples, or two histograms, come from one distribution."""

from __future__ import annotations

import hashlib
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from sciverify.comparators.checks.exact import POWER, Counts, rates_test, surely_moved
from sciverify.comparators.checks.histories import need_same_span
from sciverify.comparators.checks.moments import Moment, Sampling, moments, row_reader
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
_SHORT_AXIS = 9  # up to the components of a tensor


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

    def partner(part: Part) -> Field:
        theirs, selected = quantity.partner(part), part.selected()
        if damage := quantity.frame(part).damage:
            raise Mismatch(Outcome.UNREADABLE, damage)
        share = quantity.options["samples"] / _size(part.field, selected) if "samples" in quantity.options else 1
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
        statistics = []
        for column, *sides in zip(theirs, theirs.values(), ours.values(), strict=True):
            sample, own = without_round_off(sides[0], sides[1], part.field.dtype)
            if len(sample) < (needed := part.samples or len(own)):
                raise Mismatch(Outcome.MISSING, f"it has {len(sample):,} samples, and {needed:,} are needed")
            expected = np.mean(own != sample[0]) * min(len(sample), len(own))
            if sample.min() == sample.max() and expected > -2 * math.log(alpha):
                raise Mismatch(Outcome.OUT_OF_BOUND, "all its samples are equal, though the reference's differ")
            statistics.append(
                _distance_test(f"the distance between the distributions{column}", sample, own, alpha, effect)
            )
        for name, sample in _slices(field, selected, part.field).items():
            if name in our_slices:
                pair = without_round_off(sample, our_slices[name], part.field.dtype)
                level = part.alpha / 2 / len(our_slices)
                statistics.append(_distance_test(f"the distance between the distributions{name}", *pair, level, effect))
        if part.field.rows is not None and selected is None and field.shape == part.field.shape:
            _watch_rows(field, part, alpha)
        whole = [np.concatenate(list(side.values())) for side in (theirs, ours)]
        motion.watch(whole[0], part, alpha)
        if in_any_order.can_tell(np.unique(whole[1], return_counts=True)[1], alpha):
            in_any_order.watch(np.sort(whole[0]), part, alpha)
        return verdict_of(statistics, sum(map(len, ours.values())))

    return quantity.frame_by_frame(judge, moments(quantity, Sampling(_size, _row_is_enough, partner, by_time=True)))


def histogram(quantity: Quantity) -> Iterator[Finding]:
    """Exact tests on the share of each bin, on the share up to each bin, and on the total."""
    quantity.need_whole_fields()
    effect, motion = quantity.options["effect"], _Motion(_changed_counts)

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
            # Samples can fall outside the bins, so totals may differ as much as two Poisson counts do.
            both = Counts(np.array([theirs.trials]), theirs.trials + ours.trials)
            total = rates_test("the total", str, both, np.array([0.5]), alpha)
            detectable = 4 * (total.detectable or 0) * ours.trials
            statistics.append(
                replace(total, candidate=theirs.trials, reference=ours.trials, detectable=detectable, rates=())
            )
        elif theirs.trials < needed:
            raise Mismatch(Outcome.MISSING, f"it has {theirs.trials:,} samples, and {needed:,} are needed")
        return verdict_of(statistics, len(ours.events))

    return quantity.frame_by_frame(judge, moments(quantity, Sampling(_total, _row_is_enough, partner, by_time=False)))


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
    return min(theirs, ours) > 0 and _critical_distance(theirs, ours, alpha) < 0.5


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
    distance, p_value = float(result.statistic), float(result.pvalue)
    # Each side's distribution function has a standard error of at most 1 / (2 sqrt(n)).
    margin = float(ndtri(POWER)) * math.sqrt(1 / len(theirs) + 1 / len(ours)) / 2
    detectable = max(_critical_distance(len(theirs), len(ours), alpha), effect) + margin
    return Statistic(name, p_value >= alpha or distance < effect, distance, 0.0, None, p_value, alpha, detectable)


def _critical_distance(theirs: int, ours: int, alpha: float) -> float:
    return math.sqrt(math.log(2 / alpha) / 2 * (1 / theirs + 1 / ours))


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
        axis: min(length, _SHORT_AXIS)
        for axis, length in enumerate(shape)
        if 1 < length < math.prod(shape) and (length <= _SHORT_AXIS or (axis == 0 and like.rows is not None))
    }
    if not cuts or like.layout is not None:
        return {}
    values, absent = read(field)
    grid = np.where(present(absent, selected), values, np.nan).reshape(-1, *shape[1:], count)
    return {
        f" of component {column}" * (count > 1)
        + f" in part {number + 1} of {parts} along {like.axis_names[axis]}": kept
        for axis, parts in cuts.items()
        for column in range(count)
        for number, piece in enumerate(np.array_split(grid[..., column], parts, axis))
        if len(kept := piece[~np.isnan(piece)].astype(float))
    }


def _bins(field: Field) -> Counts:
    values, absent = finite(field)
    if absent is not None or values.dtype.kind == "c" or (values < 0).any() or (values % 1).any():
        raise Mismatch(Outcome.OUT_OF_BOUND, "its bins must hold counts: whole numbers of at least 0")
    if not 0 < (total := values.sum(dtype=float)) <= _MAX_TOTAL:
        raise Mismatch(Outcome.OUT_OF_BOUND, f"its bins must hold from 1 to {_MAX_TOTAL:.0e} samples in all")
    return Counts(values.astype(np.int64), int(total))
