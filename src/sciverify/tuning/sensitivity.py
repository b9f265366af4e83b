"""What each quantity's bound lets through, as the lazy candidates show it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sciverify.comparators.examination import Name
from sciverify.data.field import Role
from sciverify.data.findings import Comparison, Finding
from sciverify.data.run import Key, full_name
from sciverify.scoring.grading import CaseResult
from sciverify.tolerances.check_options import KINDS
from sciverify.tolerances.rule_index import RuleIndex
from sciverify.tuning.common import CALIBRATED
from sciverify.tuning.coverage import Coverage
from sciverify.tuning.lazy import MAGNIFICATION, Trick
from sciverify.tuning.rehearsal import Rehearsal

_LOOSE, _USELESS = 1e-3, 0.099  # a tenth, however it was rounded
_MOSTLY = 0.5
_LAST_BITS, _MINUTE = 1e-13, 1e-12
_PROPORTIONAL_CHECKS = ("reduce", "drift")
_LOST_CHANGES = {Trick.FROZEN: "change over time", Trick.SHUFFLED: "variation from cell to cell"}


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """One quantity, after its first frame.

    Attributes:
        magnitude: The largest |r|.
        smallest_error: The least relative error that fails if all values have it, in the frames with the loosest
            tolerance. 0 if they must be exact, and None if `check` judges them and does not tell.
        hidden: The share of the values that are not zero, but for which zero would pass.
        round_off: It holds nothing but round-off, so a bound that hides it is right.
    """

    case: str
    name: str
    magnitude: float
    smallest_error: float | None
    hidden: float
    round_off: bool = False
    check: str = ""


class Flaw(NamedTuple):
    """What is wrong with the bounds of a quantity. `kind` groups flaws that are worded alike."""

    grave: bool
    kind: str
    example: str


def examine_bounds(
    rehearsal: Rehearsal, results: Mapping[Trick, CaseResult | None]
) -> tuple[list[Sensitivity], list[Flaw]]:
    found = {trick: _by_name(result.comparison if result else None) for trick, result in results.items()}
    tricks = (Trick.ZEROS, *_LOST_CHANGES)
    # The default rule is asked only about changes that the rubric lets through.
    by_default = {
        trick: _by_name(rehearsal.under_default_rule(trick))
        for trick in tricks
        if any(finding.passed and finding.max_error for finding in found[trick].values())
    }
    zeros = {name: finding for name, finding in found[Trick.ZEROS].items() if name not in rehearsal.stretches.labels}
    if rehearsal.case.contract is not None:  # without what custom checks derive from the files
        zeros = {name: finding for name, finding in zeros.items() if name[0] in rehearsal.graded}
    on_zeros = result.comparison.findings if (result := results[Trick.ZEROS]) else ()
    caught = _caught(on_zeros)
    reasoned = RuleIndex([rule for rule in rehearsal.case.rubric.rules if rule.reason])
    quantities: list[Sensitivity] = []
    flaws: list[Flaw] = []
    for name, zeroed in zeros.items():
        magnified = found[Trick.MAGNIFIED].get(name, zeroed)
        if not zeroed.max_error and magnified.passed:
            continue  # a time, a coordinate, or nothing but zeros
        default = by_default.get(Trick.ZEROS, {}).get(name)
        round_off = zeroed.passed and default is not None and default.passed
        widely, anywhere = rehearsal.stretches.loosest(name)
        quantities.append(quantity := _sensitivity(rehearsal, zeroed, magnified, round_off, widely))
        if round_off:
            continue
        excused = _is_excused(rehearsal, reasoned, zeroed) or _may_be_blunt(rehearsal, zeroed, zeros)
        flaws += _blunt(quantity, zeroed.passed and name not in caught, grave=not excused)
        if anywhere > max(quantity.smallest_error or 0.0, _LOOSE):
            kind = "the bound lets large errors pass in a small region"
            flaws.append(Flaw(False, kind, f"{quantity.name} ({100 * anywhere:.2g}%)"))
        for trick, change in () if zeroed.passed else _LOST_CHANGES.items():
            finding, default = found[trick].get(name), by_default.get(trick, {}).get(name)
            if finding and finding.passed and finding.cells > 1:
                share = finding.max_error / (quantity.magnitude or math.inf)
                if not default.passed if default else share > _LAST_BITS:
                    kind = f"the bound hides all {change}"
                    flaws.append(Flaw(share > _LOOSE, kind, f"{quantity.name} (by {share:.1e} of its size)"))
    flaws += _blind_checks(rehearsal, on_zeros, reasoned)
    flaws += _unguarded_ends(rehearsal, results)
    findings = rehearsal.reference.comparison.findings
    checked = _checked(rehearsal.case.name, findings)
    flaws += _blunt_checks(checked, findings, caught={full_name(*name) for name in caught})
    return quantities + checked, flaws


def _checked(case: str, findings: Sequence[Finding]) -> list[Sensitivity]:
    """A statistic of `reduce` or `drift` follows a common factor on the values, so its bound says which one shows."""
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    for one in (one for one in findings if one.check):
        statistics = one.statistics if one.check in _PROPORTIONAL_CHECKS else ()
        shares[one.name, one.check] += [(it.bound or 0.0) / abs(it.reference) for it in statistics if it.reference]
    return [
        Sensitivity(case, name, math.nan, min(own, default=None), 0.0, check=check)
        for (name, check), own in shares.items()
    ]


def _blunt_checks(checked: Sequence[Sensitivity], findings: Sequence[Finding], caught: set[str]) -> Iterator[Flaw]:
    """Where zeros are not `caught`, the quantity is noise or has a graver flaw."""
    otherwise_judged = {one.name for one in findings if one.check not in _PROPORTIONAL_CHECKS}
    tightest: dict[str, tuple[float, str]] = {}
    for one in checked:
        if one.smallest_error is not None and one.name in caught:
            tightest[one.name] = min((one.smallest_error, one.check), tightest.get(one.name, (math.inf, "")))
    for name, (smallest, check) in tightest.items():
        # A statistic that is no larger than its bound, such as a net momentum, is only meant to stay near zero.
        if smallest >= 1 and name not in otherwise_judged:
            yield Flaw(False, "the check does not hold the size of the values", f"{name} ({check})")
        elif _LOOSE < smallest < 1:
            grave = smallest >= _USELESS and name not in otherwise_judged
            yield Flaw(grave, "the check lets large errors pass", f"{name} ({check}, {100 * smallest:.2g}%)")


def _sensitivity(
    rehearsal: Rehearsal, zeroed: Finding, magnified: Finding, round_off: bool, loosest: float
) -> Sensitivity:
    # Zeros are a relative error of 1, and the bounds depend on the reference alone.
    if not zeroed.passed:
        smallest = 1 / (zeroed.error_over_bound or math.inf)
    else:
        smallest = math.inf if magnified.passed else max(MAGNIFICATION / (magnified.error_over_bound or math.inf), 1.0)
    hidden = 1.0 if zeroed.passed else max(1 - zeroed.cells_over / max(magnified.cells_over, 1), 0.0)
    smallest = max(smallest, loosest)
    return Sensitivity(rehearsal.case.name, zeroed.name, zeroed.max_error, smallest, hidden, round_off)


def _blunt(quantity: Sensitivity, zeros_pass: bool, grave: bool) -> Iterator[Flaw]:
    smallest = quantity.smallest_error or 0.0
    if zeros_pass:
        yield Flaw(
            grave,
            "the bound hides the whole signal, so zeros pass",
            f"{quantity.name} (at most {quantity.magnitude:.1e})",
        )
    elif smallest > _LOOSE:
        yield Flaw(
            grave and smallest >= _USELESS,
            "the bound lets large errors pass",
            f"{quantity.name} ({100 * smallest:.2g}%)",
        )
    if not zeros_pass and quantity.hidden > _MOSTLY:
        yield Flaw(False, "most values are smaller than their bound", f"{quantity.name} ({quantity.hidden:.0%})")


def _caught(findings: Sequence[Finding]) -> dict[Name, set[Key]]:
    """The frames in which each quantity fails, under any of its rules."""
    caught: dict[Name, set[Key]] = defaultdict(set)
    for one in findings:
        if not one.passed:
            caught[one.series, one.field].update(one.frames)
    return dict(caught)


def _blind_checks(rehearsal: Rehearsal, zeros: Sequence[Finding], reasoned: RuleIndex) -> Iterator[Flaw]:
    """These checks measure no single cell, so the default rule says in which frames there was a signal to miss."""
    blind = {(one.series, one.field): one.check for one in zeros if one.passed and not _is_by_cell(one)}
    plain = _by_name(rehearsal.under_default_rule(Trick.ZEROS, checks=False)) if blind else {}
    caught, by_checks = _caught(zeros), _caught([one for one in zeros if not _is_by_cell(one)])
    for name, check in blind.items():
        if (zeroed := plain.get(name)) and zeroed.frames:
            # Cells that fail elsewhere in a frame do not guard the region that is left to the check.
            unguarded = rehearsal.coverage.get(zeroed.name, Coverage()).by_statistics - by_checks.get(name, set())
            missed = set(zeroed.frames) - (caught.get(name, set()) - unguarded)
            if zeroed.frames[-1] in missed or len(missed) > _MOSTLY * len(zeroed.frames):
                example = f"{zeroed.name} ({check}, at most {zeroed.max_error:.1e})"
                yield Flaw(not _is_excused(rehearsal, reasoned, zeroed), "the check lets zeros pass", example)


def _unguarded_ends(rehearsal: Rehearsal, results: Mapping[Trick, CaseResult | None]) -> Iterator[Flaw]:
    """Tight early frames must not disguise a series whose last frame, which is not zero, passes as zeros."""
    zeros, magnified = (results[trick] for trick in (Trick.ZEROS, Trick.MAGNIFIED))
    caught = {series.name: series.failed for series in zeros.comparison.series} if zeros else {}
    last_frames = {
        series.name: series.failed[-1]
        for series in (magnified.comparison.series if magnified else ())
        if caught.get(series.name) and series.failed and series.failed[-1] not in caught[series.name]
    }
    default = rehearsal.under_default_rule(Trick.ZEROS) if last_frames else None
    by_default = {} if default is None else {series.name: series.failed for series in default.series}
    for name, last in last_frames.items():
        if last in by_default.get(name, (last,)):
            yield Flaw(True, "zeros pass in the last frame", name)


def _is_excused(rehearsal: Rehearsal, reasoned: RuleIndex, zeroed: Finding) -> bool:
    """It looks like round-off, and a rule for it gives a reason. Noise that was scaled or printed short has lost that
    look, so for a minute quantity the word of the rubric's author will do."""
    rules = [rule for rule in rehearsal.case.rubric.rules if rule.reason]
    reasons = {rules[number].reason for number in reasoned.naming(zeroed.series, (), zeroed.field, Role.VALUE)}
    if rehearsal.round_off.get((zeroed.series, zeroed.field)):
        return bool(reasons)
    return zeroed.max_error <= _MINUTE and bool(reasons - {CALIBRATED})


def _may_be_blunt(rehearsal: Rehearsal, zeroed: Finding, zeros: Mapping[Name, Finding]) -> bool:
    """An imported rubric has no groups or hints. It may be blunt for one statistic of a file, or for a column that is
    lost in the last bits of another."""
    if rehearsal.case.contract is None:
        return False
    beside = (one.max_error for one in zeros.values() if one.series == zeroed.series)
    return zeroed.cells == 1 or (zeroed.passed and any(zeroed.max_error <= _LAST_BITS * size for size in beside))


def _by_name(comparison: Comparison | None) -> dict[Name, Finding]:
    """The findings that were made cell by cell; of several for one quantity, the one that is furthest over."""
    findings = () if comparison is None else comparison.findings
    found: dict[Name, Finding] = {}
    for one in (one for one in findings if one.cells and _is_by_cell(one)):
        held = found.setdefault((one.series, one.field), one)
        if (one.error_over_bound or 0.0) > (held.error_over_bound or 0.0):
            found[one.series, one.field] = one
    return found


def _is_by_cell(finding: Finding) -> bool:
    return not finding.check or (KINDS[finding.check].by_cell and not finding.statistics)
