"""What a calibration found, and what its user should be warned of."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sciverify.comparators.examination import Name
from sciverify.data.field import Role
from sciverify.data.findings import Comparison
from sciverify.data.run import full_name
from sciverify.tuning.bounds import HEADROOM, Stage, largest_bound
from sciverify.tuning.common import listed
from sciverify.tuning.noise import Noise

# Shares of a quantity's size. An instability in the corpus amplifies double-precision round-off to 5e-9.
_ROUND_OFF, _SINGLE_ROUND_OFF = 1e-7, 1e-4
_THIN_MARGIN = 3
_LISTED = 12


@dataclass(frozen=True)
class Trial:
    """One given run, compared under the calibrated rubric."""

    run: str
    comparison: Comparison

    @cached_property
    def ratios(self) -> dict[Name, float]:
        """Each quantity's largest error over its bound. Infinite where it fails in something other than its values."""
        ratios: dict[Name, float] = {}
        for finding in self.comparison.findings:
            name = finding.series, finding.field
            ratio = finding.error_over_bound or (0.0 if finding.passed else math.inf)
            ratios[name] = max(ratio, ratios.get(name, 0.0))
        return ratios

    @property
    def error_over_bound(self) -> float:
        """The largest of those: at most 1 for a run that passes."""
        return max(self.ratios.values(), default=0.0)

    @property
    def quantity(self) -> str:
        """Where that is."""
        return full_name(*max(self.ratios, key=self.ratios.__getitem__)) if self.error_over_bound else ""

    @property
    def verdict(self) -> str:
        """All that in one line."""
        verdict, ratio = f"{'Accepts' if self.comparison.passed else 'Rejects'} {self.run}", self.error_over_bound
        if ratio == math.inf:
            return f"{verdict}: {self.comparison.cause}"
        where = f" in {self.quantity}" if self.quantity else ""
        return f"{verdict}: error/bound {ratio:.3g}{where}" if ratio else verdict


@dataclass(frozen=True, slots=True)
class Quantity:
    """One field over all its frames.

    Attributes:
        kind: `calibrated` or `noise only` with a new rule; `default` if it needs none; `authored` if it keeps the
            tolerance of the rubric's author, and `overruled` if that one did not suit the runs.
        magnitude: The largest |r|. `noise` is the largest |a - r| of the accepted runs.
        bound: The bound on the largest value in the last frame. For an author's tolerance, the bound at the cell that
            came nearest to it, if any differs.
        margin: Bound over error, at the cell of an accepted run that came nearest to its bound.
        rejects: The largest error over bound of each wrong run that fails here.
        last_digit: The accepted runs differ by no more than the last stored digit.
    """

    name: str
    kind: str
    magnitude: float
    noise: float
    bound: float | None
    margin: float
    stages: tuple[Stage, ...]
    rejects: Mapping[str, float]
    last_digit: bool

    def remark(self, stage: Stage | None = None) -> str:
        if stage is not None and stage.frames is not None:
            return f"noise grows with time, and is only {stage.noise:.1e} in these frames"
        words = f"noise {self.noise:.1e} on values up to {self.magnitude:.1e}, margin {self.margin:.3g}"
        words = words if self.noise else "no noise seen"
        words += "; only the last stored digit differs" * self.last_digit
        words += "; it holds nothing but noise" * (self.kind == "noise only")
        words += "; replaces the tolerance given above" * (self.kind == "overruled")
        if nearest := min((ratio for ratio in self.rejects.values() if ratio < math.inf), default=None):
            words += f"; nearest wrong run at {nearest:.3g} times the bound"
        return words


def evidence_for(
    noises: Mapping[Name, Noise],
    stages: Mapping[Name, Sequence[Stage]],
    kind_of: Callable[[Name], str],
    accepted: Sequence[Trial],
    rejected: Sequence[Trial],
) -> dict[Name, Quantity]:
    nearest = {}
    findings = (finding for trial in accepted for finding in trial.comparison.findings if finding.error_over_bound)
    for finding in sorted(findings, key=lambda finding: finding.error_over_bound or 0.0):
        if not finding.check:
            nearest[finding.series, finding.field] = finding.worst
    quantities = {}
    for name, noise in noises.items():
        cell, kind = nearest.get(name), kind_of(name)
        bounds = [cell.bound] if cell else []
        bounds += [] if kind == "authored" else [largest_bound(noise, stages[name][0].tolerance)]
        quantities[name] = Quantity(
            full_name(*name),
            kind,
            noise.magnitude,
            noise.largest,
            max(bounds, default=None),
            cell.bound / cell.error if cell else math.inf,
            () if kind == "authored" else tuple(stages[name]),
            {trial.run: trial.ratios[name] for trial in rejected if trial.ratios.get(name, 0.0) > 1},
            bool(noise.flip_share) and not noise.net,
        )
    return quantities


def warnings_about(
    quantities: Mapping[Name, Quantity],
    noises: Mapping[Name, Noise],
    accepted: Sequence[Trial],
    rejected: Sequence[Trial],
) -> Iterator[str]:
    values = {name: noise for name, noise in noises.items() if noise.role is Role.VALUE}
    if checked := {one.name: None for one in accepted[0].comparison.findings if one.check}:
        yield f"Checks other than the pointwise rule are not calibrated: {listed(checked)}."
    if not checked or any(noise.largest for noise in values.values()):
        yield from _too_little_noise(values, accepted)
    signal = {name: noise for name, noise in values.items() if quantities[name].kind != "noise only"}
    for trial in accepted:
        shares = {
            name: noise.by_run[trial.run] / (max(noise.magnitude, noise.scale) or noise.net)
            for name, noise in signal.items()
            if noise.by_run.get(trial.run, 0.0)
            > max(noise.magnitude, noise.scale) * (_SINGLE_ROUND_OFF if noise.single_precision else _ROUND_OFF)
        }
        if shares:
            name = max(shares, key=shares.__getitem__)
            yield (
                f"{trial.run} differs by far more than round-off: by {shares[name]:.1e} of the size of "
                f"{quantities[name].name or 'the array'}. Make sure that it is right."
            )
    if hidden := [
        quantities[name].name
        for name, noise in signal.items()
        if quantities[name].kind != "default" and 0 < noise.magnitude <= (quantities[name].bound or 0.0)
    ]:
        yield f"The bound is larger than the values themselves, so zeros would pass, for {listed(hidden)}."
    if overruled := [quantity.name for quantity in quantities.values() if quantity.kind == "overruled"]:
        yield f"The rubric's own tolerance misjudges these runs, so a new rule replaces it for {listed(overruled)}."
    for trial in rejected:
        if trial.comparison.passed:
            yield f"{trial.run} cannot be told apart from the accepted runs, and passes."
        elif not any(finding.cells for finding in trial.comparison.findings):
            yield f"{trial.run} holds none of the reference's values, so it tests no bound. Is it the right folder?"
        elif trial.error_over_bound < _THIN_MARGIN:
            yield f"{trial.run} fails by a factor of only {trial.error_over_bound:.2g}, so other runs may be misjudged."
    yield from dict.fromkeys(
        f"{note}. `grade` refuses that unless a rule has allow_nan = true."
        for note in accepted[0].comparison.notes
        if "holds NaN" in note
    )


def _too_little_noise(values: Mapping[Name, Noise], accepted: Sequence[Trial]) -> Iterator[str]:
    advice = "Add a run from another compiler, set of flags or number of ranks."
    identical = [trial.run for trial in accepted if not any(trial.run in noise.by_run for noise in values.values())]
    fields = [noise for noise in values.values() if not noise.history]
    if len(identical) == len(accepted):
        yield f"The accepted runs are identical to the reference, so they show no noise. {advice}"
    elif fields and not any(noise.largest for noise in fields):
        yield f"The accepted runs change only histories; their fields are identical to the reference's. {advice}"
    elif identical:
        yield f"Identical to the reference, and so no evidence of noise: {listed(identical)}."


def summary_lines(
    quantities: Mapping[Name, Quantity], accepted: Sequence[Trial], rejected: Sequence[Trial], warnings: Sequence[str]
) -> list[str]:
    """The closing comment of the rubric."""
    lines = [
        f"From `sciverify calibrate`: bounds are {HEADROOM} times the noise, or the default rule if that is wider.",
        '--update rewrites these "#:" lines and the rules whose reason is "calibrated", and keeps all else.',
        "",
    ]
    lines += [trial.verdict for trial in (*accepted, *rejected)]
    lines += [f"Warning: {warning}" for warning in warnings]
    for kind, title in (("authored", "The rubric's own tolerance"), ("default", "The default rule")):
        group = sorted((one for one in quantities.values() if one.kind == kind), key=lambda one: one.margin)
        noisy = [quantity for quantity in group if quantity.noise][:_LISTED]
        if group:
            lines += ["", f"{title} holds for {len(group)} of the {len(quantities)} quantities"]
            lines[-1] += "; nearest to their bounds:" if noisy else "."
        width = max((len(quantity.name) for quantity in noisy), default=0)
        lines += [f"  {quantity.name:{width}}  {quantity.remark()}" for quantity in noisy]
    return lines
