"""Applying a rubric's rules to a field: which of its cells are held to which tolerance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sciverify.comparators.check import BLOCK, Select
from sciverify.comparators.places import between, region_selector
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Key, full_name
from sciverify.tolerances.rubric import Rubric, Rule
from sciverify.tolerances.tolerance import Tolerance


class Place(NamedTuple):
    """One entry of a reference series."""

    series: str
    files: Sequence[str]
    key: Key
    frame: Frame

    def times(self, field: Field) -> np.ndarray:
        """The time of the frame, or of each of the field's rows; NaN where it is not known."""
        clock = self.frame.clock
        count = 1 if field.rows is None else len(field.rows)
        if clock is None or not clock.size or (clock.rows is None) != (field.rows is None):
            return np.full(count, np.nan)
        if clock.rows is None or field.rows is None:
            return clock.stored()[:1].astype(float)
        rows = np.searchsorted(clock.rows, field.rows).clip(max=len(clock.rows) - 1)
        return np.where(clock.rows[rows] == field.rows, clock.stored()[rows], np.nan)


class Zone(NamedTuple):
    """Cells that share a tolerance: those in `rows` (all, if None) and in `inside`, but in none of `outside`."""

    tolerance: Tolerance
    allow_nan: bool = False
    rows: np.ndarray | None = None
    inside: Select | None = None
    outside: tuple[Select, ...] = ()

    def selector(self, field: Field) -> Select | None:
        tests = [test for test in (self.inside, _row_selector(field, self.rows)) if test is not None]
        if not tests and not self.outside:
            return None
        return lambda start, stop: np.logical_and.reduce(
            [test(start, stop) for test in tests] + [~test(start, stop) for test in self.outside]
        )


class Zoning:
    """A rubric at work on one reference. It remembers which rules have matched."""

    def __init__(self, rubric: Rubric) -> None:
        self.rubric = rubric
        self.unmatched = {
            (number, pattern) for number, rule in enumerate(rubric.rules) if rule.required for pattern in rule.match
        }
        self.unmatched_includes = set(rubric.include)
        self.names: dict[str, None] = {}
        self.places: dict[str, None] = {}

    def reason_not_to_open(self, series: str, files: Sequence[str], key: Key) -> str | None:
        """Why this entry is left out, if the last rule skips all of it. Its files may then be unreadable."""
        for number, rule in reversed(list(enumerate(self.rubric.rules))):
            if not rule.skip:
                return None
            in_range = rule.frames is None or (key is not None and rule.frames[0] <= key <= rule.frames[1])
            if in_range and rule.patterns_covering(series, files) and not (rule.times or rule.region or rule.index):
                # Patterns that this rule overrules cannot be checked against fields that are never listed.
                for earlier, other in enumerate(self.rubric.rules[: number + 1]):
                    inside = [pattern for pattern in other.match if pattern.startswith(f"{series}/")]
                    self.unmatched -= {
                        (earlier, pattern) for pattern in inside + other.patterns_covering(series, files)
                    }
                return _skip_reason(rule)
        return None

    def zones(self, place: Place, name: str, field: Field) -> list[Zone] | str:
        """The zones of a field, or the reason why it is not compared."""
        rubric = self.rubric
        self.names[full_name(place.series, name)] = None
        zones: list[Zone] = []
        rows: np.ndarray | None = None  # those that no later rule has taken
        outside: tuple[Select, ...] = ()
        taken, reason = False, ""
        for number, rule in reversed(list(enumerate(rubric.rules))):
            patterns = rule.patterns_naming(place.series, place.files, name, field.role)
            reach = self._reach(rule, place, field) if patterns else None
            if reach is None:
                continue
            self.unmatched -= {(number, pattern) for pattern in patterns}
            if taken:
                continue
            own_rows, inside = reach
            if rule.skip:
                reason = reason or _skip_reason(rule)
            else:
                zones.append(
                    Zone(
                        rule.tolerance or rubric.default_for(field),
                        rule.allow_nan,
                        _both(rows, own_rows),
                        inside,
                        outside,
                    )
                )
            if inside is not None:
                outside += (Zone(Tolerance(), rows=own_rows, inside=inside).selector(field) or inside,)
            elif own_rows is not None:
                rows = _both(rows, ~own_rows)
            taken = inside is None and (rows is None or own_rows is None or not rows.any())
        included = rubric.patterns_including(place.series, place.files, name, field.role)
        self.unmatched_includes.difference_update(included)
        if field.role is Role.VALUE and rubric.include and not included:
            return "not among the included names"
        if field.role is Role.INFO and not included:
            reason = reason or "a count or solver detail, compared only if a rule names it"
        elif not taken:
            zones.append(Zone(rubric.default_for(field), rows=rows, outside=outside))
        return zones or reason

    def _reach(self, rule: Rule, place: Place, field: Field) -> tuple[np.ndarray | None, Select | None] | None:
        """The rows and the region that a rule covers in this field; None if it covers nothing."""
        rows = None
        if rule.frames is not None:
            keys = np.array([np.nan if place.key is None else place.key]) if field.rows is None else field.rows
            rows = between(keys, rule.frames)
        if rule.times is not None:
            rows = _both(rows, between(place.times(field), rule.times))
        if rows is not None and not rows.any():
            return None
        inside = None
        if rule.region or rule.index:
            self.places |= dict.fromkeys([f"region.{name}" for name in field.coordinates()])
            self.places |= dict.fromkeys([f"index.{axis}" for axis in field.axis_names])
            inside = region_selector(field, rule.region, rule.index)
            blocks = ((start, min(start + BLOCK, field.size)) for start in range(0, field.size, BLOCK))
            if inside is None or not any(inside(*block).any() for block in blocks):
                return None
        return (None if field.rows is None else rows), inside

    def check_all_rules_matched(self) -> None:
        if not self.unmatched and not self.unmatched_includes:
            return
        advice = f"Its fields are {', '.join(list(self.names)[:40])}{', ...' * (len(self.names) > 40)}."
        if self.unmatched_includes:
            raise TaskError(f"include = {min(self.unmatched_includes)!r} matches nothing in the reference. {advice}")
        number, pattern = min(self.unmatched)
        rule = self.rubric.rules[number]
        if rule.frames or rule.times or rule.region or rule.index:
            advice += " Check the rule's ranges too"
            advice += f"; these fields have {', '.join(self.places)}." if self.places else "."
        raise TaskError(f"rule {number + 1} (match = {pattern!r}) matches nothing in the reference. {advice}")


def _skip_reason(rule: Rule) -> str:
    return rule.reason or "skipped by the rubric"


def _both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first & second


def _row_selector(field: Field, rows: np.ndarray | None) -> Select | None:
    if rows is None or rows.all():
        return None
    width = math.prod(field.shape[1:])
    return lambda start, stop: rows[np.arange(start, stop) // width]
