"""What one field has shown over all its frames, and the finding that follows from it."""

from __future__ import annotations

import math

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.findings import Cell, Finding, Outcome
from sciverify.data.layout import distinct
from sciverify.data.run import Key

MAX_DIGITS = 16
_OUTCOME_BY_ROLE = {Role.TIME: Outcome.WRONG_TIME, Role.GRID: Outcome.WRONG_GRID}
Known = dict[bytes, tuple[Key, ...]]
"""Keys by their bytes. The columns of a history tend to fail in the same rows, and then share one tuple."""


class Extent:
    """What the reference's values have shown so far. Every scale that follows from it only grows."""

    __slots__ = ("hint", "magnitude", "signs")

    def __init__(self, magnitude: float = 0.0, signs: int = 0, hint: float = 0.0) -> None:
        self.magnitude, self.signs, self.hint = magnitude, signs, hint

    def include(self, other: Extent) -> None:
        if other.magnitude > self.magnitude:
            self.magnitude = other.magnitude
        if other.hint > self.hint:
            self.hint = other.hint
        self.signs |= other.signs


class FailedFrames:
    """The keys of frames. A history's stay arrays, since it can have millions."""

    def __init__(self) -> None:
        self._keys: set[Key] = set()
        self._rows: list[np.ndarray] = []
        self._first = math.inf, math.nan  # its place in the order, and its time

    def add(self, reference: Field, key: Key, times: np.ndarray, rows: np.ndarray | None = None) -> None:
        """The frame of this field, or these rows of a history. `times` is that of the frame, or of every row."""
        chosen = slice(None) if rows is None else rows
        if reference.rows is None:
            self._keys.add(key)
            self._note(-math.inf if key is None else key, times[0])
        elif len(keys := reference.rows[chosen]):
            if not self._rows or not np.array_equal(keys, self._rows[-1]):
                self._rows.append(keys)
            self._note(keys[0], times[chosen][0])

    def include(self, other: FailedFrames) -> None:
        self._keys |= other._keys
        self._rows += other._rows
        self._note(*other._first)

    def _note(self, place: float, time: float) -> None:
        if place <= self._first[0]:
            self._first = place, time

    def keys(self, known: Known) -> tuple[Key, ...]:
        """In order, with the frame that has no number first."""
        first: tuple[Key, ...] = (None,) if None in self._keys else ()
        numbers = sorted(key for key in self._keys if key is not None)
        if not self._rows:
            return (*first, *numbers)
        rows = distinct(np.concatenate([*self._rows, np.array(numbers, np.int64)]))
        if (data := rows.tobytes()) not in known:
            known[data] = tuple(rows.tolist())
        return first + known[data]

    @property
    def time(self) -> float | None:
        """The reference's time in the first."""
        return float(self._first[1]) if math.isfinite(self._first[1]) else None


class Tally:
    """One field over all its frames. `group` is the extent that it shares with the other components of a vector."""

    cells = over = non_finite = wrong_mask = 0
    max_error = least_ratio = worst_scale = 0.0
    digits_needed: float = MAX_DIGITS
    norm = "pointwise"
    worst: Cell | None = None
    failed: FailedFrames | None = None

    def __init__(self, role: Role, group: Extent | None) -> None:
        self.role, self.extent = role, Extent()
        self.group = group or self.extent

    def finding(self, series: str, name: str, known: Known) -> Finding:
        worst = self.worst
        ratio = None if worst is None else error_over(worst.error, worst.bound)
        if self.failed is None or worst is None:
            digits = matching_digits(self.max_error, max(self.group.magnitude, self.group.hint))
            return Finding(
                Outcome.PASSED, series, name, self.cells, self.max_error, digits, error_over_bound=ratio, worst=worst
            )
        outcome = _OUTCOME_BY_ROLE.get(self.role, Outcome.OUT_OF_BOUND)
        size = max(abs(worst.reference or 0), self.worst_scale)
        excess = f"by a factor of up to {ratio:.3g}" if worst.bound else "which is 0 at the worst of them"
        message = f"{self.over} of {self.cells} values are over the bound, {excess}"
        if self.wrong_mask:
            outcome, message = Outcome.WRONG_MASK, f"{self.wrong_mask} cells are masked on one side only"
        elif self.non_finite:
            outcome = Outcome.NON_FINITE
            message = f"{self.non_finite} of {self.cells} values are a NaN or infinity that the other side lacks"
        elif self.norm != "pointwise":
            message = f"the {self.norm} norm of the error is {worst.error:.3g}, over its bound of {worst.bound:.3g}"
            size = self.extent.magnitude
        return Finding(
            outcome,
            series,
            name,
            self.cells,
            self.max_error,
            matching_digits(worst.error, size),
            message,
            self.failed.keys(known),
            self.failed.time,
            self.over,
            self.non_finite,
            ratio,
            worst,
            digits_needed=self.digits_needed,
        )


def matching_digits(error: float, size: float) -> int:
    if error == 0:
        return MAX_DIGITS
    if not error < size:
        return 0
    return int(min(math.log10(size) - math.log10(error), MAX_DIGITS))


def error_over(error: float, bound: float) -> float:
    return 0.0 if not error else error / bound if bound and error < math.inf else math.inf
