"""Applying a rubric's rules to a field: which of its cells are held to which tolerance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sciverify.comparators.areas import Area, Claims, Survey, row_selector
from sciverify.comparators.check import BLOCK, Select
from sciverify.comparators.clocks import Clocks
from sciverify.comparators.elapsed import first_times, time_share
from sciverify.comparators.places import between
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.patterns import leading_parts
from sciverify.data.run import Entry, Frame, Key, Run, full_name
from sciverify.readers.registry import FORMATS
from sciverify.tolerances.rubric import Range, Rubric, Rule
from sciverify.tolerances.rule_index import RuleIndex
from sciverify.tolerances.tolerance import Tolerance

if TYPE_CHECKING:
    from sciverify.comparators.checks.dating import Dating

_SUMMED, _OF_STEP = 1e-12, 0.01  # the round-off of a time that is a sum of many steps, and its limit


class Place:
    """One entry of a reference series.

    Attributes:
        clock: The name of the field that holds its times.
        turn: Does to another run's field of some name what was done to the reference's, to put time first.
    """

    def __init__(
        self,
        series: str,
        files: Sequence[str],
        key: Key,
        frame: Frame,
        turn: Callable[[str, Field], Field] = lambda _, field: field,
    ) -> None:
        self.series, self.files, self.key, self.frame, self.turn = series, files, key, frame, turn
        times = {name: field for name, field in frame.fields.items() if field.role is Role.TIME}
        self.clock = next(iter(times), None)
        self._clocks = (
            Clocks({name: one for name, one in times.items() if one.rows is not None}) if len(times) > 1 else None
        )
        self._read: dict[str | None, tuple[np.ndarray, np.ndarray | None]] = {}

    @property
    def several_histories(self) -> bool:
        return self._clocks is not None and self._clocks.several

    def of(self, name: str) -> Place:
        """The same place with the clock of this field, which differs only among several histories."""
        if self._clocks is None or not self.several_histories or (field := self.frame.fields[name]).rows is None:
            return self
        own = copy(self)
        own.clock = self._clocks.of(name, field)
        return own

    def keys(self, field: Field) -> np.ndarray:
        """The key of the frame, NaN if it has none; or of each of the field's rows."""
        return np.array([np.nan if self.key is None else self.key]) if field.rows is None else field.rows

    def times(self, field: Field) -> np.ndarray:
        """The time of the frame, or of each of the field's rows; NaN where it is not known."""
        if self.clock not in self._read:  # once for all the frame's fields
            clock = None if self.clock is None else self.frame.fields[self.clock]
            self._read[self.clock] = (
                (np.empty(0), None) if clock is None else (clock.stored().astype(float), clock.rows)
            )
        times, timed_rows = self._read[self.clock]
        if not len(times) or (timed_rows is None) != (field.rows is None):
            return np.full(1 if field.rows is None else len(field.rows), np.nan)
        if timed_rows is None or field.rows is None:
            return times[:1]
        if timed_rows is field.rows or np.array_equal(timed_rows, field.rows):
            return times[: len(timed_rows)]
        rows = np.searchsorted(timed_rows, field.rows).clip(max=len(timed_rows) - 1)
        return np.where(timed_rows[rows] == field.rows, times[rows], np.nan)

    def during(self, field: Field, ends: Range) -> np.ndarray:
        """Whether the frame, or each row, lies in this range of times. Round-off does not move one out of it."""
        times = self.times(field)
        if self.clock is None or (dtype := self.frame.fields[self.clock].dtype).kind != "f":
            return between(times, ends)
        steps = np.diff(times)
        most = _OF_STEP * steps.min(initial=np.inf, where=steps > 0)
        first, last = (
            min(max(float(np.finfo(dtype).eps) / 2, _SUMMED) * abs(end), most) for end in np.nan_to_num(ends).tolist()
        )
        return between(times, (ends[0] - first, ends[1] + last))


class Zone(NamedTuple):
    """Cells that share a tolerance: those in `rows` (all, if None) and in `inside`, but not `outside`.

    `rule` gave the zone, unless it is a default. With `check`, that judges the cells in place of the pointwise rule.
    `outside` has the areas of the field's rules, and how many of them came before this zone.
    """

    tolerance: Tolerance
    allow_nan: bool = False
    rows: np.ndarray | None = None
    inside: Area | None = None
    outside: tuple[Claims, int] | None = None
    rule: Rule | None = None
    check: str | None = None

    def selector(self, field: Field) -> Select | None:
        """For the field in the order in which it is compared, which need not be that in which it is stored."""
        if self.outside is not None:
            claims, taken = self.outside
            inside: Select | None = claims.selector(field, taken, self.inside)
        else:
            inside = None if self.inside is None else self.inside.selector(field)
        in_rows = row_selector(field, self.rows)
        if inside is None or in_rows is None:
            return inside or in_rows
        return lambda start, stop: inside(start, stop) & in_rows(start, stop)

    def within(self, rows: np.ndarray | None) -> Zone:
        return self._replace(rows=_both(self.rows, rows))

    def spoilt_by(self, rows: np.ndarray) -> Zone:
        """What fails for lack of these rows. One wrong row fails all under a norm, so leaving it out must too."""
        return self.within(rows) if self.tolerance.norm == "pointwise" else self


class _Rest(NamedTuple):
    """The cells of a field that later rules have not taken."""

    rows: np.ndarray | None = None
    outside: tuple[Claims, int] | None = None
    empty: bool = False

    def without(self, rows: np.ndarray | None, inside: Area | None) -> _Rest:
        if inside is not None:
            claims = Claims() if self.outside is None else self.outside[0]
            claims.areas.append(inside._replace(rows=rows))
            return self._replace(outside=(claims, len(claims.areas)))
        left = None if rows is None else _both(self.rows, ~rows)
        return _Rest(left, self.outside, self.empty or left is None or not left.any())

    def share(self, zone: Zone) -> list[Zone]:
        """The part of this zone that lies in the rest, if any does."""
        if self.empty:
            return []
        zone = zone._replace(rows=_both(self.rows, zone.rows), outside=self.outside)
        return [zone] if zone.rows is None or zone.rows.any() else []


_ALL = _Rest()
_ONLY_IF_NAMED = "a count or solver detail, compared only if a rule names it"
_RULES = {format.check: Rule(("*",), check=format.check) for format in FORMATS.values() if format.check}
_USUAL_CHECKS = {name: _RULES[format.check] for name, format in FORMATS.items() if format.check}


class Zoning:
    """A rubric at work on one reference. It remembers which rules have matched."""

    def __init__(self, rubric: Rubric, reference: Run | None = None) -> None:
        self.rubric, self.reference = rubric, reference
        self.by_time = any(rule.check or rule.times for rule in rubric.rules)
        self.end_times: dict[tuple[str, str, bool], np.ndarray] = {}
        self.index = RuleIndex(rubric.rules)
        self.includes = RuleIndex([Rule((pattern, f"{pattern}/*")) for pattern in rubric.include])
        self.last_to_compare = max((number for number, rule in enumerate(rubric.rules) if not rule.skip), default=-1)
        self.unopened: dict[str, int] = {}  # the last rule that left each series' files closed
        self.unmatched = {
            (number, pattern) for number, rule in enumerate(rubric.rules) if rule.required for pattern in rule.match
        }
        self.unmatched_includes = set(rubric.include)
        self.names: dict[str, None] = {}
        self.places: dict[str, None] = {}
        self.survey = lru_cache(1)(Survey)

    def open(self, series: str, key: Key, entry: Entry) -> tuple[Place, Dating | None]:
        """A frame of the reference. If a rule has a use for times, its plain arrays are given theirs."""
        place = Place(series, entry.files, key, entry.load())
        if not self.by_time:
            return place, None
        from sciverify.comparators.checks.dating import Dating

        dating = Dating.of(place, self.rubric.rules)
        return Place(series, entry.files, key, dating.frame(place.frame), dating.turn), dating

    def reason_not_to_open(self, series: str, files: Sequence[str], key: Key) -> str | None:
        """Why this entry is left out, if the last rule skips all of it. Its files may then be unreadable."""
        if self.last_to_compare == len(self.rubric.rules) - 1:
            return None
        covering = self.index.covering(series, files)
        for number in covering:
            rule = self.rubric.rules[number]
            in_range = rule.frames is None or (key is not None and rule.frames[0] <= key <= rule.frames[1])
            if number > self.last_to_compare and in_range and not (rule.times or rule.region or rule.index):
                self.unmatched -= {(other, one) for other in covering if other <= number for one in covering[other]}
                self.unopened[series] = max(number, self.unopened.get(series, 0))
                return _skip_reason(rule)
        return None

    def zones(self, place: Place, name: str, field: Field, format: str = "") -> list[Zone] | str:
        """The zones of a field, or the reason why it is not compared."""
        rubric = self.rubric
        if not rubric.rules and not rubric.include and format not in _USUAL_CHECKS:
            return _ONLY_IF_NAMED if field.role is Role.INFO else [Zone(self._default(place, name, field))]
        self.names[full_name(place.series, name)] = None
        place = place.of(name)
        zones: list[Zone] = []
        rest = unskipped = _ALL
        reason = ""
        asked = place.series, place.files, name, field.role
        for number, patterns in self.index.naming(*asked).items() if self.index else ():
            rule = rubric.rules[number]
            reach = self._reach(rule, place, field)
            if reach is None:
                continue
            self.unmatched -= {(number, pattern) for pattern in patterns}
            rows, inside = reach
            zone = Zone(rule.tolerance or self._default(place, name, field), rule.allow_nan, rows, inside, rule=rule)
            if rule.skip:
                reason = reason or _skip_reason(rule)
                unskipped = unskipped.without(rows, inside)
            elif rule.check is None:
                zones += rest.share(zone)
            else:
                zones += unskipped.share(zone._replace(check=rule.check))
                if rule.check == "horizon" and (early := before_horizon(rule, place, field)).any():
                    zones += rest.share(zone.within(None if field.rows is None else early))
            rest = rest.without(rows, inside)
        included = [rubric.include[number] for number in self.includes.naming(*asked)] if self.includes else []
        self.unmatched_includes.difference_update(included)
        if field.role is Role.VALUE and rubric.include and not included:
            return "not among the included names"
        if field.role is Role.INFO and not included:
            reason = reason or _ONLY_IF_NAMED
        elif not rest.empty:
            usual = _USUAL_CHECKS.get(format) if field.role is Role.VALUE else None
            check = None if usual is None else usual.check
            zones.append(Zone(self._default(place, name, field), False, rest.rows, None, rest.outside, usual, check))
        return zones or reason

    def _default(self, place: Place, name: str, field: Field) -> Tolerance:
        if field.role is not Role.TIME:
            return self.rubric.default_for(field)

        entries = {} if self.reference is None else self.reference[place.series].entries

        def end(last: bool) -> np.ndarray:
            """Skipped frames count, so that a skip cannot narrow the tolerance of the others."""
            if (key := (place.series, name, last)) not in self.end_times:
                own = Entry((), lambda: place.frame)
                order = reversed(list(entries)) if last else iter(entries)
                self.end_times[key] = first_times(name, (own if one == place.key else entries[one] for one in order))
            return self.end_times[key]

        return self.rubric.default_for(field, lambda share: time_share(share, field, end, max(len(entries), 1)))

    def _reach(self, rule: Rule, place: Place, field: Field) -> tuple[np.ndarray | None, Area | None] | None:
        """The rows and the region that a rule covers in this field; None if it covers nothing."""
        rows = None
        if rule.frames is not None:
            rows = between(place.keys(field), rule.frames)
        if rule.times is not None:
            rows = _both(rows, place.during(field, rule.times))
        if rows is not None and not rows.any():
            return None
        if rule.region or rule.index:
            self.places |= dict.fromkeys([f"region.{name}" for name in self.survey(field).coordinates()])
            self.places |= dict.fromkeys([f"index.{axis}" for axis in field.axis_names])
            inside = self.survey(field).region(rule)
            blocks = ((start, min(start + BLOCK, field.size)) for start in range(0, field.size, BLOCK))
            if inside is None or not any(inside(*block).any() for block in blocks):
                return None
        return (None if field.rows is None else rows), Area(
            rule, None, self.survey
        ) if rule.region or rule.index else None

    def check_all_rules_matched(self) -> None:
        # Patterns that a skip overrules cannot be checked against fields that were never listed.
        unmatched = [
            (number, pattern)
            for number, pattern in self.unmatched
            if all(self.unopened.get(series, -1) < number for series in leading_parts(pattern) if series != pattern)
        ]
        if not unmatched and not self.unmatched_includes:
            return
        advice = f"Its fields are {', '.join(list(self.names)[:40])}{', ...' * (len(self.names) > 40)}."
        if self.unmatched_includes:
            raise TaskError(f"include = {min(self.unmatched_includes)!r} matches nothing in the reference. {advice}")
        number, pattern = min(unmatched)
        rule = self.rubric.rules[number]
        if rule.frames or rule.times or rule.region or rule.index:
            advice += " Check the rule's ranges too"
            advice += f"; these fields have {', '.join(self.places)}." if self.places else "."
        raise TaskError(f"rule {number + 1} (match = {pattern!r}) matches nothing in the reference. {advice}")


def before_horizon(rule: Rule, place: Place, field: Field) -> np.ndarray:
    """Whether the frame, or each row, is held pointwise. Keys stand in for times that are not known."""
    until = rule.options["until"]
    return np.where(np.isnan(place.times(field)), ~(place.keys(field) > until), place.during(field, (-np.inf, until)))


def _skip_reason(rule: Rule) -> str:
    return rule.reason or "skipped by the rubric"


def _both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first & second
