"""Rules that give a field another tolerance when they are added to a rubric, and change nothing else."""

from __future__ import annotations

import glob
from collections.abc import Collection, Sequence
from typing import Any

import tomlkit

from sciverify.comparators.examination import Examination, Name
from sciverify.data.field import Field
from sciverify.data.run import full_name
from sciverify.tolerances.rubric import Rule
from sciverify.tolerances.rule_index import RuleIndex
from sciverify.tolerances.tolerance import EXACT


class Proposals:
    """The last rule wins, so an added rule would bring back cells that the rubric skips: those rules are repeated."""

    def __init__(self, examination: Examination) -> None:
        self.rubric = examination.rubric
        self.fields: dict[Name, Field] = {
            name: next(iter(frames.values()))[0].check.reference for name, frames in examination.fields.items()
        }
        self.files = {name: tuple(series.files) for name, series in examination.reference.series.items()}
        rules = self.rubric.rules
        self._index = RuleIndex(rules)
        self.naming = {name: sorted(self._rules_naming(name, self.files[name[0]])) for name in self.fields}
        # Repeating a skip that a later rule overrules somewhere would leave out cells that are compared now. Checks,
        # and fields that the candidate lacks, have no entry here, so any of their rules may be such a one.
        lacking = any((failure.series, failure.field) not in self.fields for failure in examination.comparison.failures)
        unknown = [number for number, rule in enumerate(rules) if rule.check or (lacking and not rule.skip)]
        self.overruled = {number for number in range(max(unknown, default=0)) if rules[number].skip}
        for numbers in self.naming.values():
            last = max((number for number in numbers if not rules[number].skip), default=0)
            self.overruled.update(number for number in numbers if number < last and rules[number].skip)

    def pattern(self, name: Name) -> str | None:
        """A TOML string that names just this field. None if an added rule could not do what a page says of it."""
        if self.fields[name].dtype.kind == "b" or not self._keeps_its_cells(name):
            return None
        whole = "/".join(name)
        for pattern in (glob.escape(full_name(*name)), glob.escape(whole), whole, "*"):
            if pattern and pattern.isprintable() and self._named_by(pattern) == [name]:
                return tomlkit.string(pattern).as_string()
        return None

    def allows_nan(self, name: Name) -> bool:
        return any(self.rubric.rules[number].allow_nan for number in self.naming[name])

    def resets(self) -> dict[str, str]:
        """The keys, with their values in TOML, that undo what a rule would inherit from `[tolerance]`."""
        inherited = self.rubric.tolerance or EXACT
        return {
            key: tomlkit.item(getattr(EXACT, key)).as_string()
            for key in ("atol", "stol", "ulps", "rounding", "scale", "norm")
            if getattr(inherited, key) != getattr(EXACT, key)
        }

    def repeated_skips(self) -> str:
        # Rules that are not required come from --exclude, and follow the rubric's anyway.
        rules = [
            _skip_table(rule)
            for number, rule in enumerate(self.rubric.rules)
            if rule.skip and rule.required and number not in self.overruled
        ]
        return tomlkit.dumps({"rule": rules}) if rules else ""

    def _keeps_its_cells(self, name: Name) -> bool:
        rules = self.rubric.rules
        if any(rules[number].check for number in self.naming[name]):
            return False
        for number in reversed(self.naming[name]):
            if number in self.overruled:
                return False
            if not rules[number].skip and not _ranges(rules[number]) and number in self._rules_naming(name, ()):
                break
        return True

    def _named_by(self, pattern: str) -> list[Name]:
        """The fields that a pattern names in all their frames; none if it names some files of a series."""
        rule, plain = Rule((pattern,)), pattern == glob.escape(pattern)
        covered = {series for series, files in self.files.items() if rule.patterns_covering(series, files)}
        if not all(rule.patterns_covering(series, ()) for series in covered):
            return []
        likely = (name for name in self.fields if not plain or name[1] in pattern or name[0] in covered)
        return [name for name in likely if rule.patterns_naming(name[0], (), name[1], self.fields[name].role)]

    def _rules_naming(self, name: Name, files: Sequence[str]) -> Collection[int]:
        series, field = name
        return self._index.naming(series, files, field, self.fields[name].role)


def _ranges(rule: Rule) -> dict[str, Any]:
    return {key: getattr(rule, key) for key in ("frames", "times", "region", "index") if getattr(rule, key)}


def _skip_table(rule: Rule) -> dict[str, Any]:
    return {"match": list(rule.match), **_ranges(rule), "skip": True, "reason": "repeated, as the last rule decides"}
