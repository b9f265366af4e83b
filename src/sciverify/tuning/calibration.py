"""Setting a rubric's tolerances from runs that are known to be right, and placing them below runs known to be wrong."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sciverify.comparators import backend
from sciverify.comparators.examination import Name
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.ledger import Ledger, Margins, Memory, Settled
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.errors import TaskError
from sciverify.data.field import Role
from sciverify.data.findings import Comparison, Finding, Outcome
from sciverify.data.run import Run, full_name
from sciverify.data.storage import write_atomically
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import load_document
from sciverify.tuning.bounds import HEADROOM, stages_for, tightened
from sciverify.tuning.common import without_tolerances
from sciverify.tuning.evidence import Quantity, Trial, evidence_for, summary_lines, warnings_about
from sciverify.tuning.keeping import Keeper
from sciverify.tuning.noise import Noise, Survey
from sciverify.tuning.rubric_text import Draft, NewRule, patterns_for

_MEASURABLE = (Outcome.PASSED, Outcome.OUT_OF_BOUND, Outcome.WRONG_TIME, Outcome.WRONG_GRID)
_CLEARLY_REJECTED = 4
_WITNESSES_TRIED = 3
# A wrong run must stand this far above the noise. Round-off near the last bit, and the largest of a few values, are
# erratic, so they need more.
_SEPARATION, _ERRATIC_SEPARATION, _FEW_VALUES = 3, 25, 100


@dataclass(frozen=True)
class Calibration:
    """A calibrated rubric and its evidence. Every given run has been compared under `rubric`, as parsed from `text`.

    Example:
        >>> result = calibrate({"u": [-1.0, 2.0]}, accept=[{"u": [-1.0, 2.000001]}], reject=[{"u": [-1.0, 2.01]}])
        >>> result.quantities["u"].stages[0].tolerance.atol, round(result.rejected[0].error_over_bound)
        (5e-05, 200)
    """

    rubric: Rubric
    text: str
    quantities: Mapping[str, Quantity]
    accepted: tuple[Trial, ...]
    rejected: tuple[Trial, ...]
    warnings: tuple[str, ...]

    @property
    def inseparable(self) -> list[str]:
        """The wrong runs that cannot be told from the accepted ones, and so pass."""
        return [trial.run for trial in self.rejected if trial.comparison.passed]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        if os.path.isfile(path) and not overwrite:
            raise TaskError(f"{path} exists; give overwrite=True to replace it")
        write_atomically(os.path.realpath(path) if os.path.isfile(path) else path, self.text)


def calibrate(
    reference: Any,
    accept: Any,
    *,
    reject: Any = (),
    rubric: str | os.PathLike[str] | None = None,
    format: str | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Give each quantity a bound of 50 times its measured noise, and never less than the default rule unless a wrong
    run calls for that.

    Raises TaskError if an accepted run differs in more than its values: in frames, shapes, masks or NaN.

    Args:
        accept: A list of runs that are known to be right, each anything that `compare` takes.
        reject: A list of runs that are known to be wrong.
        rubric: A rubric file to update. Its comments stay, and its author's tolerances hold where they suit the runs.

    Example:
        >>> task = "examples/repair-task"
        >>> result = calibrate(f"{task}/reference/shock", [f"{task}/repaired/shock"], reject=[f"{task}/unfixed/shock"])
        >>> result.inseparable
        []
    """
    backend.begin_job()
    right, wrong = _labelled(accept, "accept"), _labelled(reject, "reject")
    if not right:
        raise TaskError("accept is empty; give at least one run, other than the reference, that is known to be right")
    draft = Draft(None)
    if rubric is not None:
        load_document(rubric)
        with open(rubric, encoding="utf-8-sig") as stream:
            draft = Draft(stream.read(), os.fspath(rubric))
    return _Calibrator(_Runs(reference, format, progress), draft, right, wrong).run()


def _labelled(runs: Any, what: str) -> dict[str, Any]:
    runs = [runs] if isinstance(runs, str | os.PathLike | Mapping) else runs
    if not isinstance(runs, Sequence):
        runs = list(runs) if isinstance(runs, Iterator) else [runs]
    return {
        os.fspath(run) if isinstance(run, str | os.PathLike) else f"{what}[{number}]": run
        for number, run in enumerate(runs)
    }


class _Runs:
    """Compares runs with the reference, under one rubric after another."""

    def __init__(self, reference: Any, format: str | None, progress: Progress | None) -> None:
        self._reference, self._format, self._progress = reference, format, progress
        self._keeper = Keeper()
        self._opened: tuple[list[str], Run] | None = None
        self._candidates: dict[int, Run] = {}
        self._memory: Memory = {}

    def reference(self, rubric: Rubric) -> Run:
        # Patterns can name files that are otherwise left out.
        if self._opened is None or self._opened[0] != rubric.patterns:
            run = open_reference(self._reference, rubric, self._format)
            self._opened = rubric.patterns, self._keeper.kept(run, "reference")
            self._candidates.clear()
        return self._opened[1]

    def compare(self, run: Any, rubric: Rubric, margins: Margins = True, kind: type[Ledger] = Ledger) -> Comparison:
        ours = self.reference(rubric)
        if id(run) not in self._candidates:
            self._candidates[id(run)] = self._keeper.kept(open_candidate(run, ours, rubric, self._format), id(run))
        ledger = kind(margins, self._memory)
        return compare_runs(self._candidates[id(run)], ours, rubric, margins=ledger, progress=self._progress)


class _Calibrator:
    def __init__(self, runs: _Runs, draft: Draft, right: dict[str, Any], wrong: dict[str, Any]) -> None:
        self.compare, self.draft, self.right, self.wrong = runs.compare, draft, right, wrong
        self.files = {name: tuple(series.files) for name, series in runs.reference(draft.rubric).series.items()}
        self.noise: dict[Name, Noise] = {}
        self.authored: set[Name] = set()  # the quantities with a tolerance of the rubric's author
        self.overruled: set[Name] = set()  # those of them for which it misjudges a run
        self._measure()
        self.patterns = patterns_for(self.noise, complete=not draft.rubric.rules)
        self.noise_only = {name for name, noise in self.noise.items() if _is_noise_only(noise)}
        self.stages = {name: stages_for(noise, name in self.noise_only) for name, noise in self.noise.items()}

    def run(self) -> Calibration:
        rubric = self._rubric(self.overruled)
        rejected = self._trials(self.wrong, rubric)
        for trial in rejected:
            if trial.comparison.outcome is Outcome.NO_OUTPUT and not os.path.isdir(trial.run):
                raise TaskError(f"the rejected run {trial.run} holds nothing to compare: {trial.comparison.cause}")
        close = [trial.run for trial in rejected if trial.error_over_bound < _CLEARLY_REJECTED]
        for run in close:
            self._separate(self.wrong[run])
        if close:
            rubric = self._rubric(self.overruled)
            rejected = self._trials(self.wrong, rubric)
        accepted = self._trials(self.right, rubric)
        for trial in accepted:
            if not trial.comparison.passed:
                raise _unacceptable(trial.run, trial.comparison)
        quantities = evidence_for(self.noise, self.stages, partial(self._kind, self.overruled), accepted, rejected)
        warnings = tuple(warnings_about(quantities, self.noise, accepted, rejected))
        summary = summary_lines(quantities, accepted, rejected, warnings)
        text = self.draft.with_rules(self._rules(self.overruled, quantities), summary)
        by_name = {full_name(*name): quantity for name, quantity in quantities.items()}
        return Calibration(self.draft.parse(text), text, by_name, accepted, rejected, warnings)

    def _measure(self) -> None:
        authors = self.draft.rubric
        bare = without_tolerances(authors)
        for label, run in self.right.items():
            comparison = self.compare(run, bare, partial(self._add_noise, label), Survey)
            if any(failure.outcome not in _MEASURABLE for failure in comparison.failures):
                raise _unacceptable(label, comparison)
            if bare != authors:
                failures = self.compare(run, authors, self._note_author).failures
                self.overruled |= {(failure.series, failure.field) for failure in failures} & self.authored

    def _add_noise(self, run: str, settled: Settled) -> None:
        name, check = (settled.series, settled.name), settled.check
        if name not in self.noise:
            files = self.files[settled.series]
            self.noise[name] = Noise(check.reference.role, check.tolerance, files, settled.magnitude, settled.scale)
        self.noise[name].add(run, settled)

    def _note_author(self, settled: Settled) -> None:
        name = settled.series, settled.name
        if settled.check.tolerance != self.noise[name].default:
            self.authored.add(name)

    def _separate(self, run: Any) -> None:
        """Move one quantity's bound to the geometric middle between the accepted runs and this wrong one."""
        if Trial("", self.compare(run, self._rubric(self.overruled))).error_over_bound >= _CLEARLY_REJECTED:
            return
        for gap, factor, name in sorted(self._gaps(run), reverse=True)[:_WITNESSES_TRIED]:
            if gap < 1:
                return
            before, overruled = self.stages[name], self.overruled | (self.authored & {name})
            self.stages[name] = [tightened(stage, factor) for stage in before]
            passes = partial(self.compare, rubric=self._rubric(overruled), margins=False)
            if not passes(run) and all(map(passes, self.right.values())):
                self.overruled = overruled
                return
            self.stages[name] = before

    def _gaps(self, run: Any) -> Iterator[tuple[float, float, Name]]:
        """For each quantity: how far this wrong run stands out (1 is enough), and the factor for its bound."""
        rubric = self._rubric(overruled=self.authored)
        accepted = self._trials(self.right, rubric)
        for finding in self.compare(run, rubric).findings:
            name, ratio = (finding.series, finding.field), finding.error_over_bound
            if not (ratio and finding.worst and finding.worst.bound) or finding.check:
                continue
            if ratio >= _CLEARLY_REJECTED:  # only the author's tolerance let it pass
                yield math.inf, 1.0, name
                continue
            noise = max(self._last_bits(finding), *(trial.ratios.get(name, 0.0) for trial in accepted))
            erratic = not self._is_widened(name) or finding.cells < _FEW_VALUES
            middle = max(math.sqrt(noise * ratio), ratio / HEADROOM)
            yield ratio / noise / (_ERRATIC_SEPARATION if erratic else _SEPARATION), min(middle, 1.0), name

    def _last_bits(self, finding: Finding) -> float:
        """The least noise that any correct build may show, over the bound."""
        assert finding.worst is not None
        size = max(abs(finding.worst.reference or 0), self.noise[finding.series, finding.field].scale)
        return max(4 * sys.float_info.epsilon * size / finding.worst.bound, sys.float_info.min)

    def _trials(self, runs: Mapping[str, Any], rubric: Rubric) -> tuple[Trial, ...]:
        return tuple(Trial(label, self.compare(run, rubric)) for label, run in runs.items())

    def _rubric(self, overruled: set[Name]) -> Rubric:
        return self.draft.parse(self.draft.with_rules(self._rules(overruled, {})))

    def _rules(self, overruled: set[Name], quantities: Mapping[Name, Quantity]) -> list[NewRule]:
        return [
            NewRule(
                self.patterns[name],
                stage.tolerance,
                stage.frames,
                self._allows_nan(name),
                quantities[name].remark(stage) if quantities else "",
            )
            for name, stages in self.stages.items()
            if self._kind(overruled, name) not in ("default", "authored")
            for stage in stages
        ]

    def _kind(self, overruled: set[Name], name: Name) -> str:
        if name in self.authored:
            return "overruled" if name in overruled else "authored"
        if all(stage.tolerance == self.noise[name].default for stage in self.stages[name]):
            return "default"
        return "noise only" if name in self.noise_only else "calibrated"

    def _is_widened(self, name: Name) -> bool:
        tolerance = self.stages[name][0].tolerance
        return tolerance.atol > 0 or tolerance.rtol > self.noise[name].default.rtol

    def _allows_nan(self, name: Name) -> bool:
        noise = self.noise[name]
        return any(
            rule.allow_nan and rule.patterns_naming(name[0], noise.files, name[1], noise.role)
            for rule in self.draft.rubric.rules
        )


def _unacceptable(run: str, comparison: Comparison) -> TaskError:
    if comparison.outcome in (Outcome.NO_OUTPUT, Outcome.MISSING):
        advice = "Give a complete run that is laid out as the reference is"
    else:
        advice = "Leave that run out, or give the field a rule with skip = true or another check and update that rubric"
    return TaskError(f"no tolerance can accept {run}: {comparison.cause}. {advice}.")


def _is_noise_only(noise: Noise) -> bool:
    """A wrong or chaotic quantity can be as large as its noise too, so it must also look like round-off."""
    return noise.role is Role.VALUE and noise.round_off and noise.net > 0 and noise.net * 10 >= noise.magnitude
