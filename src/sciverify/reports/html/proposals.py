"""Rules that give a field another tolerance when they are added to a rubric, and change nothing else."""

from __future__ import annotations

import glob
from collections import defaultdict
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

    def __init__(self, examination: Examination, shown: Collection[Name]) -> None:
        self.rubric = examination.rubric
        self.fields: dict[Name, Field] = {
            name: next(iter(frames.values()))[0].check.reference for name, frames in examination.fields.items()
        }
        self.files = {name: tuple(series.files) for name, series in examination.reference.series.items()}
        rules = self.rubric.rules
        self._index = RuleIndex(rules)
        self.naming = {name: sorted(self._rules_naming(name, self.files[name[0]])) for name in self.fields}
        self._named = self._fields_named_by({pattern for name in shown for pattern in _spellings(name)})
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
        unique = (pattern for pattern in _spellings(name) if self._named.get(pattern) == [name])
        return next((tomlkit.string(pattern).as_string() for pattern in unique), None)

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

    def _fields_named_by(self, patterns: Collection[str]) -> dict[str, list[Name]]:
        """The fields that each pattern names in all their frames; none if it names some files of a series."""
        index = RuleIndex([Rule(tuple(patterns))])
        named = defaultdict(list)
        for name, field in self.fields.items():
            for pattern in index.naming(name[0], (), name[1], field.role).get(0, ()):
                named[pattern].append(name)
        for series, files in self.files.items():
            some, whole = (set(index.covering(series, given).get(0, ())) for given in (files, ()))
            for pattern in some - whole:
                named.pop(pattern, None)
        return named

    def _rules_naming(self, name: Name, files: Sequence[str]) -> Collection[int]:
        series, field = name
        return self._index.naming(series, files, field, self.fields[name].role)


def _spellings(name: Name) -> list[str]:
    """Patterns that may name this field, shortest first."""
    whole = "/".join(name)
    patterns = glob.escape(full_name(*name)), glob.escape(whole), whole, "*"
    return [pattern for pattern in patterns if pattern and pattern.isprintable()]


def _ranges(rule: Rule) -> dict[str, Any]:
    return {key: getattr(rule, key) for key in ("frames", "times", "region", "index") if getattr(rule, key)}


def _skip_table(rule: Rule) -> dict[str, Any]:
    return {"match": list(rule.match), **_ranges(rule), "skip": True, "reason": "repeated, as the last rule decides"}
