"""A quantity through time: a few numbers for each frame of one run, up to the first frame that cannot be used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.data.errors import ReadError


class Sums(NamedTuple):
    """Each has a row for each frame and a column for each component. `motion` is the change since the frame before."""

    volume: np.ndarray
    mean: np.ndarray
    magnitude: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray
    motion: np.ndarray


@dataclass(slots=True)
class Trace:
    """`slots` has the reference's frame that is nearest to each time. `fault` spoils its frames from `reached` on."""

    times: np.ndarray
    slots: np.ndarray
    sums: Sums
    reached: int
    fault: Mismatch | ReadError | None = None

    @property
    def sizes(self) -> np.ndarray:
        """The largest magnitude in each frame."""
        return np.maximum(np.abs(self.sums.low), np.abs(self.sums.high)).max(axis=1)

    def cut(self, reached: int, fault: Mismatch | ReadError) -> Trace:
        if reached >= self.reached:
            return self
        kept = self.slots < reached
        return Trace(self.times[kept], self.slots[kept], Sums(*(one[kept] for one in self.sums)), reached, fault)

    def whole(self) -> Trace:
        """For a check that needs every frame."""
        if self.fault is not None:
            raise self.fault
        return self
