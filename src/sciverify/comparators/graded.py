"""Which frames of each series are graded, and which of those have failed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sciverify.comparators.zones import Place, Zone
from sciverify.data.field import Field, Role
from sciverify.data.findings import Finding, SeriesResult
from sciverify.data.layout import distinct
from sciverify.data.run import Key

History = str | None
"""The name of a clock, in a file that has several."""


class GradedFrames:
    def __init__(self) -> None:
        self._keys: dict[str, set[Key]] = defaultdict(set)
        self._rows: dict[str, dict[History, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        self._histories: dict[tuple[str, str], History] = {}

    def add(self, place: Place, name: str, field: Field, zones: Sequence[Zone]) -> None:
        """A field that is compared. Times and grids make no frame by themselves."""
        history = None
        if field.rows is not None and place.several_histories:
            history = self._histories[place.series, name] = place.of(name).clock
        if field.role is Role.TIME or field.role is Role.GRID:
            return
        keys = self._keys[place.series]
        if field.rows is None:
            keys.add(place.key)
            return
        parts = self._rows[place.series][history]
        for zone in zones:
            if not parts or parts[-1] is not field.rows:  # the columns of a table share their rows
                parts.append(field.rows if zone.rows is None else field.rows[zone.rows])

    def results(self, findings: Sequence[Finding]) -> tuple[SeriesResult, ...]:
        """Of several histories in one file the worst counts, or a long one would hide the failure of a short one."""
        failed: dict[tuple[str, History], set[Key]] = defaultdict(set)
        lost = {(one.series, self._histories.get((one.series, one.field)), id(one.frames)): one for one in findings}
        for (series, history, _), finding in lost.items():
            failed[series, history].update(finding.frames)
        results = []
        for name, keys in self._keys.items():
            each = (
                _result(name, keys, rows, failed[name, None] | failed[name, history] if history else failed[name, None])
                for history, rows in (self._rows[name] or {None: []}).items()
            )
            results += sorted(filter(None, each), key=lambda one: (one.share_after_first, not one.failed))[:1]
        return tuple(results)


def _result(name: str, keys: set[Key], rows: list[np.ndarray], failed: set[Key]) -> SeriesResult | None:
    """A history's static fields, whose key is None, are no frame of their own: every row depends on them."""
    numbers = sorted(key for key in keys if key is not None)
    if rows:
        every = distinct(np.concatenate([*rows, np.array(numbers, np.int64)]))
        if len(every) and not failed:  # without making a list of them
            return SeriesResult(name, len(every), every.item(0), ())
        numbers = every.tolist()
    frames: list[Key] = [*numbers] or [*keys]
    lost = frames if None in failed else filter(failed.__contains__, frames)
    return SeriesResult(name, len(frames), frames[0], tuple(lost)) if frames else None
