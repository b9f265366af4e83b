"""Comparing a case under a rubric of our own, without parsing the same bytes twice."""

from __future__ import annotations

import os

from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.comparators.twins import parsing_once
from sciverify.data.access import Watch
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.data.run import Entry, Frame, Key, Series, with_loader
from sciverify.scoring.cache import REFERENCES, Stamp
from sciverify.scoring.task import Case


def compare_case(case: Case, root: str, stamp: Stamp | None, progress: Progress | None) -> Comparison:
    """Compare the case's sub-folder of `root` with its reference, whose frames are kept under `stamp`."""
    folder, task = os.path.join(root, case.name), case.cache_key
    listed = REFERENCES.get((task, "run"), stamp, lambda: open_reference(case.reference, case.rubric))

    def our_frame(series: Series, key: Key, entry: Entry) -> Frame:
        return REFERENCES.get((task, (series.name, key)), stamp, entry.loader)

    reference, watch = with_loader(listed, our_frame), Watch(root)
    found = open_candidate(folder, reference, case.rubric, confined_to=root, watch=watch)
    comparison = compare_runs(*parsing_once(found, reference), case.rubric, strict=True, progress=progress)
    return comparison if (change := watch.change()) is None else as_unreadable(comparison, change)


def as_unreadable(comparison: Comparison, cause: str) -> Comparison:
    """Nothing that was found counts, and no frame passes."""
    series = tuple(SeriesResult(one.name, 1, None, (None,)) for one in comparison.series)
    return Comparison((Finding(Outcome.UNREADABLE, "", "", message=cause),), series, comparison.not_compared)
