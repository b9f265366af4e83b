"""Finding the times and coordinates among a file's arrays."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.patterns import groups_of
from sciverify.data.run import Frame
from sciverify.data.special import Words

MAX_HISTORY_ROWS = 1_000_000
# A capital T is more often a temperature.
_TIME = re.compile(r"(?:t|(?i:times?))(?:\s*[(\[].*[)\]])?")


def is_time(name: str) -> bool:
    return _TIME.fullmatch(name.rpartition("/")[2]) is not None


def snapshot_clock(frame: Frame, numbered: bool) -> str | None:
    """The one number that is named like a time, in a frame that has no other times and holds more than that number.

    Readers leave it a value, since it may be a result and tolerances for values should reach it.
    """
    values = [name for name, field in frame.fields.items() if field.role is Role.VALUE]
    named = [name for name in values if is_time(name) and frame.fields[name].dtype.kind in "iuf"]
    if frame.clock is not None or len(named) != 1 or len(values) < 2:
        return None
    field = frame.fields[named[0]]
    single = not field.shape or (numbered and field.size == 1)
    return named[0] if single and field.rows is None and not isinstance(field, Words) else None


def frame_of(fields: Mapping[str, Field], records: Collection[str] = (), coordinates: Collection[str] = ()) -> Frame:
    """Give arrays their roles, and make a history of those whose first axis is time.

    Args:
        records: Axes that are time whatever their names.
        coordinates: Fields that are coordinates, besides those that are named after their one axis.
    """
    places = {
        name: field for name, field in fields.items() if name in coordinates or field.axes == (name.rpartition("/")[2],)
    }
    if not any(field.role is Role.VALUE for name, field in fields.items() if name not in places):
        places = {}
    rows: dict[int, np.ndarray] = {}
    for name, field in fields.items():
        timed = bool(field.axes) and (field.axes[0] in records or is_time(field.axes[0]))
        if timed and field.shape[0] <= MAX_HISTORY_ROWS:
            if field.shape[0] not in rows:
                rows[field.shape[0]] = np.arange(field.shape[0])
            field.rows = rows[field.shape[0]]
        if name in places:
            clock = field.axes == (name.rpartition("/")[2],) and timed
            field.role = Role.TIME if clock and not isinstance(field, Words) else Role.GRID
    for name, field in fields.items():
        if places and field.axes:
            field.coordinates = lambda name=name, field=field: _coordinates(name, field, places)  # type: ignore[misc]
    return Frame(fields)


def _coordinates(name: str, field: Field, places: Mapping[str, Field]) -> dict[str, Field]:
    lengths = dict(zip(field.axes, field.shape, strict=True))
    return {
        own.rpartition("/")[2]: place
        for own, place in places.items()
        if place.axes
        and place.dtype.kind in "iuf"
        and name.startswith(own[: own.rfind("/") + 1])
        and tuple(map(lengths.get, place.axes)) == place.shape
    }


def find_history(fields: Mapping[str, Field], increasing: bool = True) -> None:
    """Where no axis is named time: a 1-D array of that name dates the arrays of its length in its group.

    That includes inner groups, unless their own times do. A candidate's times need not be `increasing`, since wrong
    ones should cost only their own rows.
    """
    clocks: dict[str, Field] = {}
    for name, field in fields.items():
        if is_time(name) and field.dtype.kind in "iuf":
            clocks.setdefault(groups_of(name)[0], field)
    members: dict[str, list[Field]] = {group: [] for group in clocks}
    for name, field in fields.items() if clocks else ():
        for group in members.keys() & groups_of(name):
            members[group].append(field)
    for group in sorted(clocks, key=len, reverse=True):
        _date(clocks[group], members[group], increasing)


def _date(clock: Field, fields: list[Field], increasing: bool) -> None:
    if len(clock.shape) != 1 or clock.rows is not None or not 1 <= clock.size <= MAX_HISTORY_ROWS:
        return
    dated = [one for one in fields if one.rows is None and one.shape[:1] == clock.shape and one.axes[:1] == clock.axes]
    if not any(field.role is Role.VALUE and field is not clock for field in dated):
        return
    if increasing and not (clock.size > 1 and ((times := clock.stored())[1:] > times[:-1]).all()):
        return
    clock.role, rows = Role.TIME, np.arange(clock.size)
    for field in dated:
        field.rows = rows
