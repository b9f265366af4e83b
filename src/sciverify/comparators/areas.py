"""Which cells lie in a rule's ranges, worked out once for all the rules on a field."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from sciverify.comparators.check import Select
from sciverify.comparators.matching import Mismatch
from sciverify.comparators.places import Lookup, between, coordinate_lookup
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.tolerances.rubric import Rule


class Survey:
    """The places of one field's cells. It remembers up to 16 MB of them, and the owners of 33 million cells."""

    def __init__(self, field: Field) -> None:
        coordinates = cache(field.coordinates)
        locate = lru_cache(2)(lambda start, stop: field.locate(np.arange(start, stop)))

        @cache
        def lookup(name: str | int) -> Lookup:
            return _root_index(field, name) if isinstance(name, int) else coordinate_lookup(field, coordinates()[name])

        self.field, self.coordinates = field, coordinates
        self._values = lru_cache(16)(lambda name, start, stop: lookup(name)(*locate(start, stop)).copy())
        self._owners: dict[Claims, Select] = {}

    def region(self, rule: Rule) -> Select | None:
        """Selects the cells in `region` and `index`. None if the field lacks one of the coordinates or axes."""
        axes, values = self.field.axis_names, self._values
        if not all(name in self.coordinates() for name in rule.region) or not rule.index.keys() <= set(axes):
            return None
        tests = [*rule.region.items(), *((axes.index(axis), ends) for axis, ends in rule.index.items())]
        return lambda *block: np.logical_and.reduce([between(values(name, *block), ends) for name, ends in tests])

    def selector(self, area: Area) -> Select:
        inside, in_rows = self.region(area.rule), row_selector(self.field, area.rows)
        if inside is None:
            raise Mismatch(Outcome.WRONG_GRID, "it lacks the coordinates or axes that a rule names")
        return inside if in_rows is None else lambda start, stop: inside(start, stop) & in_rows(start, stop)

    def owners(self, claims: Claims) -> Select:
        """For each cell, the number of the first area that holds it; or else the number of areas."""
        if claims not in self._owners:
            tests = [self.selector(area) for area in claims.areas]

            def owners(start: int, stop: int) -> np.ndarray:
                found = np.full(stop - start, len(tests), np.min_scalar_type(len(tests)))
                for number in reversed(range(len(tests))):
                    found[tests[number](start, stop)] = number
                return found

            self._owners[claims] = lru_cache(256)(owners)
        return self._owners[claims]


Surveyor = Callable[[Field], Survey]
"""Keeps only the latest survey. Selectors outlive their frame, so they ask for it anew and hold none."""


class Area(NamedTuple):
    """The cells within a rule's `region` and `index` ranges, in `rows` (all, if None)."""

    rule: Rule
    rows: np.ndarray | None = None
    survey: Surveyor = Survey

    def selector(self, field: Field) -> Select:
        self.survey(field).selector(self)  # a field without the coordinates fails here, not in a scan
        return lambda start, stop: self.survey(field).selector(self)(start, stop)


class Claims:
    """Areas of one field, in the order in which they take their cells."""

    def __init__(self) -> None:
        self.areas: list[Area] = []

    def selector(self, field: Field, taken: int, inside: Area | None) -> Select:
        """The cells that the first `taken` areas leave: all, or those `inside`."""
        survey = self.areas[0].survey
        survey(field).owners(self)
        if inside is not None and taken < len(self.areas) and self.areas[taken].rule is inside.rule:
            return lambda *block: survey(field).owners(self)(*block) == taken
        within = None if inside is None else inside.selector(field)
        return lambda *block: (survey(field).owners(self)(*block) >= taken) & (within is None or within(*block))


def row_selector(field: Field, rows: np.ndarray | None) -> Select | None:
    if rows is None or rows.all():
        return None
    width = math.prod(field.shape[1:]) or 1

    def select(start: int, stop: int) -> np.ndarray:
        first, last = start // width, -(-stop // width)
        if not rows[first:last].any():
            return np.zeros(stop - start, bool)
        return rows[first:last].repeat(np.diff((np.arange(first, last + 1) * width).clip(start, stop)))

    return select


def _root_index(field: Field, axis: int) -> Lookup:
    refined = field.layout is not None and field.layout.refined[axis]
    return lambda levels, indices: indices[:, axis] >> levels if refined else indices[:, axis]
