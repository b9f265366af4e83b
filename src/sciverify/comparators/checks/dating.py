"""Plain arrays as histories and snapshots, for the checks that follow a quantity through time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.values import most_values, read
from sciverify.comparators.clocks import Clocks
from sciverify.comparators.matching import with_axes
from sciverify.comparators.zones import Place
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame
from sciverify.data.special import Refused, Words
from sciverify.readers.everyday.roles import is_time, snapshot_clock
from sciverify.tolerances.check_options import KINDS
from sciverify.tolerances.rubric import Rule


class Dating(NamedTuple):
    """The fields that have an axis of time, and those that hold the times. A snapshot has only the latter.

    `turned` has the reference's fields in which time is not the first axis, with the axis that it is.
    """

    names: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    turned: Mapping[str, tuple[Field, int]] = {}

    @classmethod
    def of(cls, place: Place, rules: Sequence[Rule]) -> Dating:
        fields, clock = place.frame.fields, place.frame.clock
        if (moment := _moment(place, rules)) is not None:
            return cls((), (moment,))
        if place.key is not None or (clock is not None and not clock.shape):
            return cls()
        followed = {
            name: rule
            for rule in rules
            for name, field in fields.items()
            if rule.check and (KINDS[rule.check].over_time or KINDS[rule.check].sampled) and field.shape
            if rule.patterns_naming(place.series, place.files, name, field.role)
            if KINDS[rule.check].over_time or _has_time_axis(name, fields)
            if len(field.shape) > 1 or field.rows is not None or "weights" not in rule.options
        }
        named = sorted({rule.options["time"] for rule in followed.values() if "time" in rule.options})
        if len(named) > 1 or any(name not in fields or len(fields[name].shape) != 1 for name in named):
            raise TaskError(f"time = {' and '.join(map(repr, named))} must name one field with one axis, in the file")
        usual = [name for name, field in fields.items() if field.role is Role.TIME]
        usual += [name for name in fields if is_time(name)]
        clocks = Clocks({name: fields[name] for name in named or usual if len(fields[name].shape) == 1})
        axes = {name: axis for name in followed if (axis := _time_axis(name, fields[name], clocks))}
        _refuse_rules_on_axes(place, rules, axes)
        turning = cls(turned={name: (fields[name], axis) for name, axis in axes.items()})
        dated_by = {name: clocks.of(name, turning.turn(name, field)) for name, field in fields.items()}
        used = tuple(dict.fromkeys(own for name in followed if (own := dated_by[name]) is not None))
        if used:
            return turning._replace(names=tuple(name for name in fields if dated_by[name] in used), clocks=used)
        if named:
            raise TaskError(f"time = {named[0]!r} is not as long as any axis of {', '.join(followed)}")
        for name, rule in followed.items() if clocks.fields else ():
            if rule.options.keys() & {"until", "window"} or "final" in rule.options.get("statistic", ()):
                raise TaskError(
                    f"check = {rule.check!r} needs the times of {name}, but {next(iter(clocks.fields))!r} is not as "
                    'long as any of its axes; name the field that holds them, as in time = "t_out"'
                )
        return turning._replace(names=tuple(followed))

    def turn(self, name: str, field: Field) -> Field:
        """Any run's field with time as its first axis. Axes pair by position unless both sides name them."""
        if name not in self.turned or not _can_turn(field):
            return field
        ours, axis = self.turned[name]
        names = ours.axis_names
        own = field.axes if field.axes and ours.axes else names
        if len(field.shape) != len(names) or {*own} != {*names}:
            return field
        return with_axes(replace(field, axes=own), (names[axis], *names[:axis], *names[axis + 1 :]))

    def fields(self, fields: Mapping[str, Field], reference: Frame) -> Mapping[str, Field]:
        """One that is far longer than the reference's stays as it is, and so fails on its shape."""
        dated = dict(fields)
        for name in () if self.names else fields.keys() & self.clocks:
            dated[name] = replace(fields[name], role=Role.TIME)
        for name in self.names:
            if (
                name in fields
                and (field := self.turn(name, fields[name])).shape
                and field.shape[0] <= most_values(reference.fields[name])
            ):
                rows = np.arange(field.shape[0]) if field.rows is None else field.rows
                role = Role.TIME if name in self.clocks else Role.VALUE if field.role is Role.TIME else field.role
                dated[name] = replace(field, rows=rows, role=role)
        return dated

    def frame(self, frame: Frame) -> Frame:
        return frame._replace(fields=self.fields(frame.fields, frame))


def _refuse_rules_on_axes(place: Place, rules: Sequence[Rule], turned: Iterable[str]) -> None:
    """Putting time first would change what these rules take for rows."""
    for name in turned:
        for rule in rules:
            by_rows = rule.check == "unordered" or rule.options.get("each") in ("row", "column")
            if by_rows and rule.patterns_naming(place.series, place.files, name, place.frame.fields[name].role):
                raise TaskError(
                    f"check = {rule.check!r} goes by the rows of {name}, and another rule by its times, which lie "
                    "along a later axis; store it with time first, or drop one of the rules"
                )


def _time_axis(name: str, field: Field, clocks: Clocks) -> int:
    """By its name, else by its length. SciPy's `solve_ivp` puts time last."""
    if field.rows is not None or len(field.shape) < 2 or not _can_turn(field):
        return 0
    for clock in map(clocks.fields.__getitem__, clocks.near(name, field)):
        if clock.axes and clock.axes[0] in field.axes:
            return field.axes.index(clock.axes[0])
        if clock.size in field.shape and not (clock.axes and field.axes):
            return next(axis for axis in (0, *range(len(field.shape) - 1, 0, -1)) if field.shape[axis] == clock.size)
    return next((axis for axis, own in enumerate(field.axes) if is_time(own)), 0)


def _has_time_axis(name: str, fields: Mapping[str, Field]) -> bool:
    """For an array of samples that its reader has not dated. Times that do not increase are samples themselves."""
    if fields[name].rows is not None or len(fields[name].shape) < 2:
        return False
    times = {own: one for own, one in fields.items() if (is_time(own) or one.role is Role.TIME) and len(one.shape) == 1}
    clocks = Clocks(
        {own: one for own, one in times.items() if not isinstance(one, Words) and (np.diff(read(one)[0]) > 0).all()}
    )
    return _time_axis(name, fields[name], clocks) > 0 or clocks.of(name, fields[name]) is not None


def _can_turn(field: Field) -> bool:
    plain = field.layout is None and not isinstance(field, Words) and not isinstance(field.source, Refused)
    return plain and len({*field.axes}) == len(field.axes)


def _moment(place: Place, rules: Sequence[Rule]) -> str | None:
    """The number that dates this frame, if a rule for one of its other fields has a use for its time."""
    fields, usual = place.frame.fields, snapshot_clock(place.frame, place.key is not None)
    timed = [
        rule
        for rule in rules
        if rule.times or (rule.check and "time" in KINDS[rule.check].frees)
        if any(
            rule.patterns_naming(place.series, place.files, name, fields[name].role) for name in fields if name != usual
        )
    ]
    named = {rule.options["time"] for rule in timed if "time" in rule.options}
    if not named:
        return usual if timed else None
    name, *others = named
    return name if not others and name in fields and not fields[name].shape and place.frame.clock is None else None
