"""Walking the reference: finding each series, frame and field in the candidate, and having it checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol

from sciverify.comparators.check import Check
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.graded import GradedFrames
from sciverify.comparators.ledger import Ledger, Margins
from sciverify.comparators.matching import Mismatch, Pair, lacking_rows, match_cells
from sciverify.comparators.rereading import RecentBlocks
from sciverify.comparators.zones import Place, Zone, Zoning
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Comparison, Finding, Outcome
from sciverify.data.run import Entry, Frame, Key, Run, Series, full_name, span
from sciverify.tolerances.rubric import Rubric

if TYPE_CHECKING:
    from sciverify.comparators.checks.engine import Checks

# In the corpus, round-off that an instability amplified reaches 8.3 default bounds, and the subtlest defect 27.
_ROUND_OFF_LIKE = 15
_PLACES = Role.TIME, Role.GRID


class Progress(Protocol):
    def frame(self, done: int, total: int, series: str) -> None: ...

    def values(self, count: int) -> None: ...


def compare_runs(
    candidate: Run,
    reference: Run,
    rubric: Rubric,
    *,
    strict: bool = False,
    margins: Margins | Ledger = False,
    progress: Progress | None = None,
) -> Comparison:
    """Compare two runs. The whole reference is read whatever the candidate holds, so its faults always raise.

    Args:
        strict: As for grading, an undeclared NaN in the reference is a fault of the task.
        margins: Measure error over bound for the fields that pass too, at the cost of a second pass. A job that
            walks one reference many times gives a new ledger, which has margins of its own.
    """
    ledger = margins if isinstance(margins, Ledger) else Ledger(margins)
    return _Walk(candidate, reference, rubric, strict, ledger, progress).run()


class _Walk:
    def __init__(
        self, candidate: Run, reference: Run, rubric: Rubric, strict: bool, ledger: Ledger, progress: Progress | None
    ) -> None:
        self.candidate, self.reference, self.strict, self.progress = candidate, reference, strict, progress
        self.theirs = Counterpart(candidate, reference)
        self.rubric = rubric
        self.checks: Checks | None = None
        self.zoning = Zoning(rubric, reference)
        self.ledger = ledger
        self.recent = RecentBlocks()
        self.not_compared = dict(reference.skipped)
        self.graded = GradedFrames()
        self.reference_cells = 0
        self.notes: dict[str, None] = {}

    def run(self) -> Comparison:
        total, done = sum(len(series.entries) for series in self.reference.series.values()), 0
        for series in self.reference.series.values():
            for file, cause in series.errors.items():
                reason = self.zoning.reason_not_to_open(series.name, (file,), None)
                if reason is None:
                    raise _unreadable(cause)
                self.not_compared[file] = reason
            if extra := [str(key) for key in self.theirs.entries(series) if key not in series.entries]:
                self.not_compared[f"{series.name} frames {span(extra)}"] = "only in the candidate"
            for key, entry in series.entries.items():
                if self.progress is not None:
                    self.progress.frame(done, total, series.name)
                self._entry(series, key, entry)
                done += 1
        self.zoning.check_all_rules_matched()
        findings = self.ledger.findings()
        if self.checks is not None:
            findings = self.checks.findings(findings)
        if not self.reference_cells and (self.strict or all(finding.passed for finding in findings)):
            left_out = "".join(f"; {name}: {reason}" for name, reason in list(self.not_compared.items())[:5])
            raise TaskError(f"the reference holds no values to compare{left_out}")
        self._list_extras()
        self._note_round_off(findings)
        return Comparison(tuple(findings), self.graded.results(findings), self.not_compared, tuple(self.notes))

    def _entry(self, series: Series, key: Key, entry: Entry) -> None:
        if reason := self.zoning.reason_not_to_open(series.name, entry.files, key):
            self.not_compared.update(dict.fromkeys(entry.files or (series.name,), reason))
            return
        try:
            place, dating = self.zoning.open(series.name, key, entry)
            zones = self._zones(place, series.format)
        except ReadError as error:
            raise _unreadable(str(error)) from error
        if not zones:
            return
        checked = [name for name, own in zones.items() for zone in own if zone.check]
        if checked:
            self.reference_cells += sum(place.frame.fields[name].size for name in checked)
            zones = self._checks().take(series, place, zones)
        try:
            frame = self.theirs.frame(series, key, place.frame, keep=bool(checked))
        except Mismatch as absence:
            for name, field_zones in zones.items():
                for zone in field_zones:
                    self._fail(place, name, zone, absence, whole_frame=True)
            return
        partners = self._their_fields(frame, place)
        partners = partners if dating is None else dating.fields(partners, place.frame)
        for name, field_zones in zones.items():
            pair = partial(_pair, partners.get(name), place.frame.fields[name])
            paired = cache(pair) if len(field_zones) > 1 else pair
            for zone in field_zones:
                self._field(place, name, zone, paired, frame.damage)

    def _zones(self, place: Place, format: str) -> dict[str, list[Zone]]:
        """What is compared in this frame. Its time and grid count only together with some value."""
        chosen, graded = {}, False
        for name, field in place.frame.fields.items():
            zones = self.zoning.zones(place, name, field, format)
            if isinstance(zones, str):
                self.not_compared[full_name(place.series, name)] = zones
                continue
            chosen[name], graded = zones, graded or field.role not in _PLACES
            self.graded.add(place, name, field, zones)
        return chosen if graded else {}

    def _checks(self) -> Checks:
        if self.checks is None:
            from sciverify.comparators.checks.engine import Checks
            from sciverify.comparators.checks.quantity import Case

            case = Case(self.reference, self.theirs, self.rubric, self.strict, self.ledger.margins, self.notes)
            self.checks = Checks(case)
        return self.checks

    def _their_fields(self, frame: Frame, place: Place) -> Mapping[str, Field]:
        partners = self.theirs.fields(frame, place.frame, place.series)
        paired = {id(field) for field in partners.values()}
        for name, field in frame.fields.items():
            if id(field) not in paired:
                self.not_compared[full_name(place.series, name)] = "only in the candidate"
        return partners

    def _field(self, place: Place, name: str, zone: Zone, paired: Callable[[], Pair], damage: str | None) -> None:
        ours = place.frame.fields[name]
        try:
            pair = paired()
            if pair.extra_rows:
                self.not_compared[f"{place.series} rows"] = f"{pair.extra_rows} more in the candidate"
            wanted = True if zone.rows is None else zone.rows
            found = zone if pair.found is None else zone._replace(rows=pair.found & wanted)
            self._check(place, name, found, pair.candidate, pair.reference)
        except Mismatch as mismatch:
            if mismatch.rows is None:
                self._fail(place, name, zone, mismatch)
            elif (wrong := mismatch.rows & (True if zone.rows is None else zone.rows)).any():
                self._fail(place, name, zone._replace(rows=wrong), mismatch)
            else:  # the wrong words are in rows that this zone leaves out
                self._check(place, name, zone, ours, ours)
        except ReadError as error:
            self._fail(place, name, zone, Mismatch(Outcome.UNREADABLE, str(error)))
        else:
            if (lost := pair.lost(zone.rows)) is not None:
                self._fail(place, name, zone.spoilt_by(lost), lacking_rows(lost, damage), not place.several_histories)

    def _fail(self, place: Place, name: str, zone: Zone, fault: Mismatch, whole_frame: bool = False) -> None:
        ours = place.frame.fields[name]
        self._check(place, name, zone, None, ours)
        failed = self.ledger.fault(place.series, "" if whole_frame else name, fault.outcome, str(fault))
        failed.add(ours, place.key, place.of(name).times(ours), zone.rows)

    def _check(self, place: Place, name: str, zone: Zone, theirs: Field | None, ours: Field) -> None:
        progress = None if self.progress is None else self.progress.values
        foresee = partial(self.ledger.foresee, place.series, name)
        if zone.rows is not None or zone.inside or zone.outside:
            theirs, ours = theirs and self.recent.keeping(theirs), self.recent.keeping(ours)
        check = Check(theirs, ours, zone.tolerance, zone.selector(ours), progress, foresee)
        self.ledger.add(place, name, check)
        if ours.role not in _PLACES:
            self.reference_cells += check.whole.cells
            if ours.layout is not None and not ours.layout.max_level and ours.layout.size < math.prod(ours.shape):
                self.notes[f"{place.series}: the reference's tiles leave gaps, which are not compared"] = None
        if check.whole.reference_nan and not zone.allow_nan:
            label = full_name(place.series, name) or "the array"
            if self.strict:
                raise TaskError(
                    f"the reference has NaN in {label}; if that is intended, give it a rule with allow_nan = true"
                )
            self.notes[f"{label}: the reference holds NaN, which matches only NaN in the same cell"] = None

    def _list_extras(self) -> None:
        paired = {series.name for series in self.theirs.partners.values()}
        for name in self.candidate.series.keys() - paired:
            self.not_compared.update(dict.fromkeys(self.candidate[name].files or [name], "only in the candidate"))
        for name, reason in self.candidate.skipped.items():
            self.not_compared.setdefault(name, f"in the candidate: {reason}")
        self.not_compared = dict(sorted(self.not_compared.items()))

    def _note_round_off(self, findings: list[Finding]) -> None:
        failures = [finding for finding in findings if not finding.passed]
        ratios = [math.inf if finding.check else finding.error_over_bound or math.inf for finding in failures]
        if ratios and max(ratios) <= _ROUND_OFF_LIKE and self.ledger.only_default_tolerance_failed:
            self.notes[
                f"Every error is within {_ROUND_OFF_LIKE} times the default bound, which looks like amplified "
                "round-off. If this run is known to be right, `sciverify calibrate` sets tolerances from it."
            ] = None


def _pair(theirs: Field | None, ours: Field) -> Pair:
    if theirs is None:
        raise Mismatch(Outcome.MISSING, "the candidate lacks this field")
    return match_cells(theirs, ours, any_order=True)


def _unreadable(cause: str) -> TaskError:
    return TaskError(f"the reference cannot be read: {cause}. To leave a file out, exclude it or give it a skip rule")
