"""The standard profile's score for one case."""

from __future__ import annotations

from sciverify.data.findings import Comparison, SeriesResult

PARTIAL_CREDIT = 0.5


def standard_score(comparison: Comparison) -> float:
    """1 for a pass. Otherwise half the share of frames that pass in the worst series."""
    if comparison.passed:
        return 1.0
    return PARTIAL_CREDIT * min(map(_share_passed, comparison.series), default=0.0)


def _share_passed(series: SeriesResult) -> float:
    if series.frames == 1:
        return 0.0 if series.failed else 1.0
    # Any build gets the initial state right, so it earns nothing.
    failed = sum(key != series.first_frame for key in series.failed)
    return (series.frames - 1 - failed) / (series.frames - 1)
