"""The frames that a check covers. They are arrays, since a history can have millions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Frames:
    """The key of each frame or row, which is None for output that is written once, and its time, or NaN."""

    keys: np.ndarray
    times: np.ndarray

    @classmethod
    def joined(cls, runs: Sequence[Frames]) -> Frames:
        if not runs:
            return cls(np.empty(0, int), np.empty(0))
        return cls(np.concatenate([one.keys for one in runs]), np.concatenate([one.times for one in runs]))

    @property
    def first_time(self) -> float | None:
        return float(self.times[0]) if len(self) and np.isfinite(self.times[0]) else None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: slice | np.ndarray) -> Frames:
        return Frames(self.keys[chosen], self.times[chosen])
