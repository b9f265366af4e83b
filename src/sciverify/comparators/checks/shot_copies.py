"""Whether shots were copied from an earlier frame or file. Each sample by itself would look right."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sciverify.comparators.checks.exact import Counts, rate_test
from sciverify.data.statistics import Statistic

OWN_SEED = "give each file or frame of samples a seed of its own"
_MOST_KEPT = 1 << 18
_CANDIDATES_SHARE = 16  # times that


class Earlier:
    """The hashes of the shots that each side has shown so far. Of too many, the smallest."""

    def __init__(self) -> None:
        self.theirs = self.ours = np.empty(0, np.uint64)
        self.last: tuple[np.ndarray, np.ndarray] | None = None  # sorted only once there is a next sample

    def test(self, name: str, theirs: Counts, ours: Counts, alpha: float) -> list[Statistic]:
        """Take in the hashes of the next sample, and test them unless they are the first.

        An independent sample meets the candidate's earlier shots as often as the reference's sample does. The
        candidate may also repeat itself as often as the reference does, which may use one seed throughout.
        """
        last, self.last = self.last, (theirs.events, ours.events)
        if last is None:
            return []
        self.ours = _union(self.ours, last[1])[:_MOST_KEPT]
        self.theirs = _union(self.theirs, last[0])[: _CANDIDATES_SHARE * _MOST_KEPT]
        if len(self.ours) == _MOST_KEPT:
            self.theirs = self.theirs[self.theirs <= self.ours[-1]]
        allowed = max(_among(ours.events, self.theirs), _among(ours.events, self.ours))
        found = rate_test(name, (_among(theirs.events, self.theirs), theirs.trials), (allowed, ours.trials), alpha)
        return [found if found.candidate > found.reference else replace(found, passed=True, p_value=1.0, rates=())]


def _union(ordered: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """`union1d` would sort them all anew."""
    merged = np.sort(np.concatenate([ordered, np.sort(hashes)]), kind="stable")
    return np.delete(merged, np.flatnonzero(merged[1:] == merged[:-1]))


def _among(hashes: np.ndarray, ordered: np.ndarray) -> int:
    hashes = np.sort(hashes)  # which keeps the searches in cache
    return int(np.count_nonzero(ordered.searchsorted(hashes, "right") - ordered.searchsorted(hashes)))
