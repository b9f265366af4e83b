"""The frames and regions that share a tolerance, so that tight ones cannot disguise loose ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sciverify.comparators.check import Check
from sciverify.comparators.examination import Name
from sciverify.comparators.ledger import Settled
from sciverify.data.field import Role
from sciverify.data.run import Key
from sciverify.tolerances.tolerance import Tolerance
from sciverify.tuning.common import SMALL_REGION, cells_by_row

_QUIET = 1e-5  # of the quantity's size


@dataclass(slots=True)
class _Stretch:
    magnitude: float = 0.0
    ratio: float = 0.0


class Stretches:
    """Gathers the checks of a candidate of zeros, whose error over bound is 1 over the least error that fails.

    Attributes:
        labels: The times and coordinates that were met, which no lazy candidate changes.
    """

    def __init__(self) -> None:
        self.labels: set[Name] = set()
        self._found: dict[Name, dict[Tolerance, _Stretch]] = defaultdict(dict)
        self._frames: dict[Name, dict[tuple[Key, int], list[Check]]] = defaultdict(dict)

    def add(self, settled: Settled) -> None:
        check = settled.check
        if check.reference.role in (Role.TIME, Role.GRID):
            self.labels.add((settled.series, settled.name))
            return
        name = settled.series, settled.name
        self._frames[name].setdefault((settled.key, check.reference.size), []).append(check)
        stretch = self._found[name].setdefault(check.tolerance, _Stretch())
        stretch.magnitude = max(stretch.magnitude, check.whole.max_error)
        stretch.ratio = max(stretch.ratio, settled.ratio)

    def loosest(self, name: Name) -> tuple[float, float]:
        """The least relative error that fails in all stretches but small regions, and that which fails in all."""
        stretches = self._found.get(name, {})
        quiet = _QUIET * max((one.magnitude for one in stretches.values()), default=0.0)
        errors = {key: 1 / one.ratio for key, one in stretches.items() if one.ratio and one.magnitude > quiet}
        if len(errors) < 2:
            return (max(errors.values(), default=0.0),) * 2
        shares = [pair for checks in self._frames[name].values() for pair in _shares(checks, errors)]
        widely = max((error for error, share in shares if share > SMALL_REGION), default=0.0)
        return widely, max((error for error, share in shares if share), default=0.0)


def _shares(checks: list[Check], errors: Mapping[Tolerance, float]) -> Iterator[tuple[float, float]]:
    """Each check's error, with the largest share of a frame's cells that no tighter check holds."""
    checks = sorted((one for one in checks if one.tolerance in errors), key=lambda one: errors[one.tolerance])
    held = [cells_by_row(one.reference, [it.select for it in checks[: n + 1]]) for n, one in enumerate(checks)]
    for check, tighter in zip(checks, [0, *held], strict=False):
        yield errors[check.tolerance], float(((held[-1] - tighter) / held[-1].clip(1)).max(initial=0.0))


def compared_rows(check: Check) -> np.ndarray:
    """Whether the check takes any cell of each row of a history, or of the one frame."""
    return cells_by_row(check.reference, [check.select]) > 0
