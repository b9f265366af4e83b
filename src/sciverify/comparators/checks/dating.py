"""Plain arrays as histories and snapshots, for the checks that follow a quantity through time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.values import most_values
from sciverify.comparators.zones import Place
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame
from sciverify.readers.everyday.roles import is_time, snapshot_clock
from sciverify.tolerances.check_options import KINDS
from sciverify.tolerances.rubric import Rule


class Dating(NamedTuple):
    """The fields whose first axis is time, and the one that holds the times. A snapshot has only the latter."""

    names: tuple[str, ...] = ()
    clock: str | None = None

    @classmethod
    def of(cls, place: Place, rules: Sequence[Rule]) -> Dating:
        fields, clock = place.frame.fields, place.frame.clock
        if (moment := _moment(place, rules)) is not None:
            return cls((), moment)
        if place.key is not None or (clock is not None and not clock.shape):
            return cls()
        followed = {
            name: rule
            for rule in rules
            for name, field in fields.items()
            if rule.check and KINDS[rule.check].over_time and field.shape
            if rule.patterns_naming(place.series, place.files, name, field.role)
            if len(field.shape) > 1 or field.rows is not None or "weights" not in rule.options
        }
        named = sorted({rule.options["time"] for rule in followed.values() if "time" in rule.options})
        if len(named) > 1 or any(name not in fields or len(fields[name].shape) != 1 for name in named):
            raise TaskError(f"time = {' and '.join(map(repr, named))} must name one field with one axis, in the file")
        lengths = {fields[name].shape[:1] for name in followed}
        usual = [name for name, field in fields.items() if field is clock or (clock is None and is_time(name))]
        for name in named or usual:
            if fields[name].shape in lengths:
                return cls(tuple(own for own, field in fields.items() if field.shape[:1] == fields[name].shape), name)
        if named:
            raise TaskError(f"time = {named[0]!r} is not as long as the first axis of {', '.join(followed)}")
        return cls(tuple(followed))

    def fields(self, fields: Mapping[str, Field], reference: Frame) -> Mapping[str, Field]:
        """One that is far longer than the reference's stays as it is, and so fails on its shape."""
        dated = dict(fields)
        if not self.names and self.clock is not None and self.clock in fields:
            dated[self.clock] = replace(fields[self.clock], role=Role.TIME)
        for name in self.names:
            if (
                name in fields
                and (field := fields[name]).shape
                and field.shape[0] <= most_values(reference.fields[name])
            ):
                rows = np.arange(field.shape[0]) if field.rows is None else field.rows
                role = Role.TIME if name == self.clock else Role.VALUE if field.role is Role.TIME else field.role
                dated[name] = replace(field, rows=rows, role=role)
        return dated

    def frame(self, frame: Frame) -> Frame:
        return frame._replace(fields=self.fields(frame.fields, frame))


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
