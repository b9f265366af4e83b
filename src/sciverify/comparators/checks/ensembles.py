"""Whether a chaotic run could be one more member of an ensemble of accepted runs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from sciverify.comparators.checks.exact import POWER
from sciverify.comparators.checks.invariants import WORDS, reduced
from sciverify.comparators.checks.quantity import Quantity, verdict_of
from sciverify.comparators.checks.tracer import Tracer
from sciverify.comparators.checks.traces import Trace
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.inputs import open_candidate
from sciverify.comparators.matching import Mismatch
from sciverify.data.errors import ReadError
from sciverify.data.findings import Finding
from sciverify.data.statistics import Statistic

_USUAL = ("mean", "std")
_FEWEST_MEMBERS = 5
_SPARE_MEMBERS = 5  # beyond the number of summaries, for their joint test


class Ensemble(NamedTuple):
    """Summaries of accepted runs, a row for each run. Both tests are exact if the summaries are normal.

    `noise` is the round-off of each summary, which its spread is never taken to be under.
    """

    members: np.ndarray
    noise: np.ndarray

    @property
    def joint(self) -> bool:
        count, summaries = self.members.shape
        return summaries > 1 and count >= summaries + _SPARE_MEMBERS

    @property
    def spread(self) -> np.ndarray:
        """The standard error with which the members predict one more run."""
        spread = np.hypot(self.members.std(axis=0, ddof=1), self.noise)
        return spread.clip(min=1e-300) * math.sqrt(1 + 1 / len(self.members))

    def each(self, names: list[str], run: np.ndarray, alpha: float) -> list[Statistic]:
        """Student's prediction interval for each summary."""
        freedom, centre, spread = len(self.members) - 1, self.members.mean(axis=0), self.spread
        share = alpha / (1 + self.joint) / len(names)
        p_values = np.nan_to_num(2 * special.stdtr(freedom, -np.abs(run - centre) / spread))
        detectable = spread * (special.stdtrit(freedom, POWER) - special.stdtrit(freedom, share / 2))
        return [
            Statistic(name, p_value >= share, theirs, ours, None, p_value, share, change)
            for name, p_value, theirs, ours, change in zip(
                names, p_values.tolist(), run.tolist(), centre.tolist(), detectable.tolist(), strict=True
            )
        ]

    def together(self, run: np.ndarray, alpha: float) -> list[Statistic]:
        """Hotelling's test on all principal components, which sees a broken relation between usual-looking values."""
        if not self.joint:
            return []
        count, summaries = self.members.shape
        centre, spread = self.members.mean(axis=0), self.spread
        scaled = (self.members - centre) / spread
        covariance = scaled.T @ scaled / (count - 1) + np.diag((self.noise / spread) ** 2)
        variances, components = np.linalg.eigh(covariance)
        scores = ((run - centre) / spread) @ components
        distance = float((scores**2 / variances.clip(min=1e-14)).sum()) / (1 + 1 / count)
        ratio = distance * (count - summaries) / (summaries * (count - 1))
        p_value = float(np.nan_to_num(special.fdtrc(summaries, count - summaries, ratio)))
        name = "the distance of all summaries from the ensemble"
        return [Statistic(name, p_value >= alpha / 2, math.sqrt(distance), 0.0, None, p_value, alpha / 2)]


def ensemble(quantities: list[Quantity]) -> Iterator[Finding]:
    tracers = [Tracer(quantity) for quantity in quantities]
    alpha, statistics = sum(one.alpha for one in quantities), quantities[0].options.get("statistic", _USUAL)
    names = [
        [tracer.name(WORDS[one], column) for one in statistics for column in range(len(tracer.components))]
        for tracer in tracers
    ]
    sizes, every = [len(own) for own in names], [name for own in names for name in own]
    accepted = Ensemble(_members(tracers), np.repeat([tracer.noise for tracer in tracers], sizes))
    nothing = np.zeros(len(every))
    if accepted.members.any() and all(
        one.passed for one in accepted.each(every, nothing, alpha) + accepted.together(nothing, alpha)
    ):
        raise quantities[0].error(
            f"{len(accepted.members)} runs are too few to reject even a run of zeros; "
            "add members, or raise false_reject_rate"
        )
    summaries = []
    faults: list[Finding | None] = []
    for tracer, size in zip(tracers, sizes, strict=True):
        try:
            summaries.append(_summaries(tracer, tracer.trace()))
            faults.append(None)
        except (Mismatch, ReadError) as fault:
            summaries.append(np.full(size, np.nan))
            faults.append(tracer.quantity.fault(fault))
    run = np.concatenate(summaries)
    tests = iter(accepted.each(every, run, alpha))
    joint = [] if any(faults) else accepted.together(run, alpha)
    for tracer, size, failure in zip(tracers, sizes, faults, strict=True):
        own = [next(tests) for _ in range(size)]
        yield failure or tracer.quantity.finding(verdict_of(own + joint, tracer.cells))


def _members(tracers: list[Tracer]) -> np.ndarray:
    """The reference is a member too. A run that is listed twice would narrow the ensemble, so it counts once."""
    first = tracers[0].quantity
    case = first.case
    with first.blaming_task():
        rows = [np.concatenate([_summaries(tracer, tracer.reference) for tracer in tracers])]
    for path in first.options["members"]:
        member, own = Counterpart(open_candidate(path, case.reference, case.rubric), case.reference), []
        for tracer in tracers:
            with tracer.quantity.blaming_task(f"the member {path}"):
                own.append(_summaries(tracer, tracer.trace(member)))
        rows.append(np.concatenate(own))
        if not np.isfinite(rows[-1]).all():
            raise first.error(f"the values of the member {path} are too large to add up")
    members = np.unique(rows, axis=0)
    if len(members) < _FEWEST_MEMBERS:
        raise first.error(f"the ensemble has {len(members)} different runs, and needs at least {_FEWEST_MEMBERS}")
    return members


def _summaries(tracer: Tracer, trace: Trace) -> np.ndarray:
    quantity, trace = tracer.quantity, tracer.while_bounded(trace).whole()
    return np.concatenate([reduced(quantity, trace, one) for one in quantity.options.get("statistic", _USUAL)])
