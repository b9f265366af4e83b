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

from sciverify.comparators.checks.exact import POWER, Counts, rates_test
from sciverify.comparators.checks.histories import need_same_span
from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, verdict_of
from sciverify.comparators.checks.round_off import without_round_off
from sciverify.comparators.checks.shot_copies import OWN_SEED
from sciverify.comparators.checks.values import as_floats, components, finite, lengthened, present
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.data.statistics import Statistic

_MAX_TOTAL = 10**13
_ROUND_OFF = 5e-7


class _Motion:
    """A steady distribution looks the same in a frame that was only copied from an earlier one."""

    def __init__(self, changes: Callable[[Part, Part], float]) -> None:
        """`changes` says how many of the reference's samples differ between two frames."""
        self.changes = changes
        self.first: dict[bytes, Part] = {}  # for each frame of theirs, where it first came

    def watch(self, theirs: np.ndarray, part: Part, alpha: float) -> None:
        """If both sides change equally often, the reference has all of n changes with a chance of 2^-n."""
        first = self.first.setdefault(hashlib.sha256((theirs + 0).tobytes()).digest(), part)  # -0.0 becomes 0.0
        if first is not part and self.changes(first, part) > math.log2(len(self.first) / alpha):
            message = f"it has stopped changing, or repeats an earlier frame, though the reference goes on; {OWN_SEED}"
            raise Mismatch(Outcome.OUT_OF_BOUND, message)

    def can_tell(self, counts: np.ndarray, alpha: float) -> bool:
        """A few counts can repeat by chance."""
        return bool(np.log1p(np.sort(counts)[:-1]).sum() / 2 > math.log(max(len(self.first), 1) / alpha))


def _changed_samples(*parts: Part, in_any_order: bool = False) -> float:
    """Changes by round-off do not count."""
    old, new = (np.concatenate(list(_samples(part.field, part.selected()).values())) for part in parts)
    if len(old) != len(new):
        return math.inf
    pairs = [(old, new), (np.sort(old), np.sort(new))] if in_any_order else [(old, new)]
    return min(int(np.sum(abs(b - a) > _ROUND_OFF * np.minimum(abs(a), np.ptp(a)))) for a, b in pairs)


def _changed_counts(*parts: Part) -> float:
    old, new = (_bins(part.field).events for part in parts)
    return int(abs(new - old).sum()) / 2 if len(old) == len(new) else math.inf


def distribution(quantity: Quantity) -> Iterator[Finding]:
    """Kolmogorov and Smirnov's test, on each component of each frame."""
    effect, motion = quantity.options["effect"], _Motion(_changed_samples)
    in_any_order = _Motion(partial(_changed_samples, in_any_order=True))

    def judge(part: Part) -> Verdict:
        selected = part.selected()
        with quantity.blaming_task():
            ours = _samples(part.field, selected)
        alpha = quantity.alpha / len(quantity.parts) / len(ours)
        for sample in ours.values():
            needed = quantity.options.get("samples", len(sample))
            # One value, written over and over, is at least 1/2 from a continuous distribution.
            if not len(sample) or _critical_distance(needed, len(sample), alpha) >= 0.5:
                raise quantity.error(f"{min(needed, len(sample))} samples are too few to tell it from a constant")
        partner = quantity.partner(part)
        if damage := quantity.frame(part).damage:
            raise Mismatch(Outcome.UNREADABLE, damage)
        share = quantity.options.get("samples", math.inf) / min(map(len, ours.values()))
        need_same_span(quantity, part, math.ceil(share * len(part.frames)) if share < 1 else None)
        free = selected is None and part.field.layout is None
        partner = lengthened(partner, part.field) if free else quantity.cells_of(part, partner)
        theirs = _samples(replace(partner, axes=part.field.axes), selected)
        statistics = []
        for column, *sides in zip(theirs, theirs.values(), ours.values(), strict=True):
            sample, own = without_round_off(sides[0], sides[1], part.field.dtype)
            if len(sample) < (needed := quantity.options.get("samples", len(own))):
                raise Mismatch(Outcome.MISSING, f"it has {len(sample):,} samples, and {needed:,} are needed")
            expected = np.mean(own != sample[0]) * min(len(sample), len(own))
            if sample.min() == sample.max() and expected > -2 * math.log(alpha):
                raise Mismatch(Outcome.OUT_OF_BOUND, "all its samples are equal, though the reference's differ")
            statistics.append(
                _distance_test(f"the distance between the distributions{column}", sample, own, alpha, effect)
            )
        whole = [np.concatenate(list(side.values())) for side in (theirs, ours)]
        motion.watch(whole[0], part, alpha)
        if in_any_order.can_tell(np.unique(whole[1], return_counts=True)[1], alpha):
            in_any_order.watch(np.sort(whole[0]), part, alpha)
        return verdict_of(statistics, sum(map(len, ours.values())))

    return quantity.frame_by_frame(judge)


def histogram(quantity: Quantity) -> Iterator[Finding]:
    """Exact tests on the share of each bin, on the share up to each bin, and on the total."""
    quantity.need_whole_fields()
    effect, alpha = quantity.options["effect"], quantity.alpha / len(quantity.parts) / 3
    motion = _Motion(_changed_counts)

    def judge(part: Part) -> Verdict:
        with quantity.blaming_task():
            ours = _bins(part.field)
        needed = quantity.options.get("samples", ours.trials)
        if _critical_distance(needed, ours.trials, alpha) >= 0.5:
            raise quantity.error(f"{min(needed, ours.trials)} samples are too few to tell two histograms apart")
        partner = quantity.partner(part)
        theirs = _bins(quantity.cells_of(part._replace(field=replace(part.field, rows=None)), partner))
        if motion.can_tell(ours.events, alpha):
            motion.watch(theirs.events, part, alpha)
        running = [Counts(side.events.cumsum(), side.trials) for side in (theirs, ours)]
        statistics = [
            rates_test("bins", "bin {}".format, theirs, ours, alpha, effect),
            rates_test("running sums", "bins 0 to {}".format, running[0], running[1], alpha, effect),
        ]
        if "samples" not in quantity.options:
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

    return quantity.frame_by_frame(judge)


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


def _bins(field: Field) -> Counts:
    values, absent = finite(field)
    if absent is not None or values.dtype.kind == "c" or (values < 0).any() or (values % 1).any():
        raise Mismatch(Outcome.OUT_OF_BOUND, "its bins must hold counts: whole numbers of at least 0")
    if not 0 < (total := values.sum(dtype=float)) <= _MAX_TOTAL:
        raise Mismatch(Outcome.OUT_OF_BOUND, f"its bins must hold from 1 to {_MAX_TOTAL:.0e} samples in all")
    return Counts(values.astype(np.int64), int(total))
