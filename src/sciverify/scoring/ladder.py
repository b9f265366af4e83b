"""Ladders: from what a comparison found to the score of a case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sciverify.data.findings import Comparison, Outcome, SeriesResult


class Rung(NamedTuple):
    """Scores `score + share * (share of frames that pass) + bonus * (0 or 1)`.

    A rung without `outcomes` takes all failures that no other rung names.
    """

    name: str
    outcomes: Sequence[str] = ()
    score: float = 0.0
    share: float = 0.0
    bonus: float = 0.0


class Ladder(NamedTuple):
    """A case stands on the first rung that takes one of its failures. `frames` names the way to count the share."""

    rungs: Sequence[Rung]
    frames: str = "worst-series"

    def climb(self, comparison: Comparison, bonus: bool = False) -> tuple[str, float]:
        """The name of the case's rung, and its score."""
        failures = {finding.outcome for finding in comparison.findings} - {Outcome.PASSED}
        outcomes = failures or {Outcome.PASSED if comparison.passed else Outcome.NO_OUTPUT}
        unnamed = outcomes.difference(*(rung.outcomes for rung in self.rungs))
        rung = next(rung for rung in self.rungs if (outcomes & set(rung.outcomes) if rung.outcomes else unnamed))
        share = SHARES[self.frames](comparison.series) if rung.share and comparison.series else 0.0
        return rung.name, min(rung.score + rung.share * share + rung.bonus * bonus, 1.0)


def count_frames(series: Sequence[SeriesResult]) -> tuple[int, int]:
    """How many frames pass, and how many there are."""
    total = sum(one.frames for one in series)
    return total - sum(len(one.failed) for one in series), total


def _share_of_all(series: Sequence[SeriesResult]) -> float:
    passed, total = count_frames(series)
    return passed / total


SHARES = {"worst-series": lambda series: min(one.share_after_first for one in series), "all": _share_of_all}
