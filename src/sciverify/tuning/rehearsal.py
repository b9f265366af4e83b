"""Grading the reference and lazy candidates for one case, under any profile."""

from __future__ import annotations

from dataclasses import replace

from sciverify.comparators.examination import Name
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.ledger import Ledger, Margins, Memory, Settled
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison
from sciverify.data.run import Run
from sciverify.scoring.grading import CaseResult
from sciverify.scoring.task import Case
from sciverify.tolerances.rubric import Rubric
from sciverify.tuning.common import without_tolerances
from sciverify.tuning.coverage import Coverage, coverage_of
from sciverify.tuning.keeping import Keeper
from sciverify.tuning.lazy import Trick, dated_run, lazy_run
from sciverify.tuning.round_off import is_round_off
from sciverify.tuning.stretches import Stretches


class Rehearsal:
    """One case, with its reference graded as a candidate. Raises TaskError if the task is at fault.

    Attributes:
        graded: The reference's files that count. `uncovered` is the output that does not, each with the reason.
        stretches: How each tolerance fared against the lazy candidate of zeros, once that has been tried.
        round_off: Whether each quantity looks like round-off, once zeros have been tried under the default rule.
        coverage: Of each graded quantity. Empty under an imported rubric.
    """

    def __init__(self, case: Case, keeper: Keeper, progress: Progress | None) -> None:
        self.case, self.progress = case, progress
        self.graded: list[str] = []
        self.stretches = Stretches()
        self.round_off: dict[Name, bool] = {}
        self.coverage: dict[str, Coverage] = {}
        self._clocks = [rule.options["time"] for rule in case.rubric.rules if "time" in rule.options]
        self._run: Run | None = None
        self._memory: Memory = {}
        self._by_default: dict[tuple[Trick, bool], Comparison] = {}
        if case.contract is None:
            self._run = keeper.kept(open_reference(case.reference, case.rubric), case.name)
            self.reference = self._in_memory(self._run)
            self.uncovered = dict(self.reference.comparison.not_compared)
            counted = {series.name for series in self.reference.comparison.series}
            names = (name for series in self._run.series.values() if series.name in counted for name in series.files)
            self.graded = [name for name in names if name not in self.uncovered]
            self.coverage = coverage_of(self._run, case.rubric)
            for name, own in self.coverage.items():
                if own.skipped:
                    self.uncovered.setdefault(name, f"the rubric skips {100 * own.skipped:.3g}% of its cells")
            if case.checks or case.profile.gate:
                self.reference = self._on_disk(None)[0]
        else:
            from pathlib import Path

            from sciverify.scoring.scienceide.gates import Gate

            self.reference = self._on_disk(None)[0]
            root = Path(case.reference)
            files = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}
            self.graded = [series.name for series in self.reference.comparison.series if series.name in files]
            gate = Gate(**case.profile.gate)
            needed = {gate.marker, gate.status_file, *(name.removesuffix(".data") + ".meta" for name in self.graded)}
            self.uncovered = dict.fromkeys(sorted(files - needed - set(self.graded)), "the rubric does not grade it")

    def attempt(self, trick: Trick) -> CaseResult | None:
        """What the trick earns. None if there is nothing to play it on, such as a second frame."""
        if self._run is None:
            result, applies = self._on_disk(trick)
            return result if applies else None
        if trick in (Trick.FROZEN, Trick.CUT) and all(one.frames < 2 for one in self.reference.comparison.series):
            return None
        result = self._in_memory(
            lazy_run(self._run, trick, self.case.rubric, self._clocks), trick is Trick.ZEROS and self.stretches.add
        )
        pointwise = not any(finding.check for finding in result.comparison.findings)
        uniform = trick is Trick.SHUFFLED and result.passed and pointwise and self.under_default_rule(trick)
        return None if uniform else result

    def under_default_rule(self, trick: Trick, checks: bool = True) -> Comparison | None:
        """The trick's comparison without the rubric's tolerances, which tells a change from round-off."""
        if self._run is None:
            return None
        if (trick, checks) not in self._by_default:
            rubric = without_tolerances(self.case.rubric)
            rules = [replace(rule, tolerance=None) for rule in rubric.rules]
            if not checks:
                rules = [replace(rule, check=None, options={}, required=False) for rule in rules]
            rubric, margins = replace(rubric, rules=tuple(rules)), trick is Trick.ZEROS and self._note_round_off
            run = self._run if checks else dated_run(self._run, self.case.rubric)
            lazy = lazy_run(run, trick, rubric, self._clocks)
            self._by_default[trick, checks] = compare_runs(lazy, run, rubric, margins=margins)
        return self._by_default[trick, checks]

    def files_matched_by(self, folder: str) -> list[str]:
        """The graded files, first frames aside, for which a folder laid out like the case holds output that passes."""
        rubric = self.case.rubric if self.case.contract is None else Rubric()
        try:
            ours = self._run or open_reference(self.case.reference, rubric)
            comparison = compare_runs(open_candidate(folder, ours, rubric), ours, rubric)
        except TaskError:
            return []  # an imported rubric can grade files that no reader takes
        matched: set[str] = set()
        for series in comparison.series:
            entries, unmatched = ours[series.name].entries, {series.first_frame, *series.failed}
            for key, entry in entries.items():
                if not series.failed if len(entries) == 1 else key not in unmatched:
                    matched.update(entry.files)
        return [name for name in self.graded if name in matched and not name.endswith(".meta")]

    def _note_round_off(self, settled: Settled) -> None:
        name = settled.series, settled.name
        self.round_off[name] = self.round_off.get(name, True) and is_round_off(settled)

    def _in_memory(self, candidate: Run, margins: Margins = False) -> CaseResult:
        case, profile = self.case, self.case.profile
        assert self._run is not None
        ledger = Ledger(margins, self._memory)
        comparison = compare_runs(
            candidate, self._run, case.rubric, strict=True, margins=ledger, progress=self.progress
        )
        rung, score = profile.ladder.climb(comparison)
        return CaseResult(case.name, profile.reward.rounded(score), comparison, rung)

    def _on_disk(self, trick: Trick | None) -> tuple[CaseResult, bool]:
        from sciverify.tuning.forgery import grade_forged

        return grade_forged(self.case, self.graded, trick, self.progress)
