"""Comparing a case under a rubric of our own, without parsing the same bytes twice."""

from __future__ import annotations

import os
from collections.abc import Sequence

from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import Progress, compare_runs
from sciverify.data.access import Watch, open_binary
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.data.run import Entry, Frame, Key, Run, Series, with_loader
from sciverify.readers.registry import FORMATS
from sciverify.scoring.cache import REFERENCES, Stamp
from sciverify.scoring.task import Case

_TEXT_FORMATS = {name for name, format in FORMATS.items() if format.text}
_CHUNK = 1 << 18


def compare_case(case: Case, root: str, stamp: Stamp | None, progress: Progress | None) -> Comparison:
    """Compare the case's sub-folder of `root` with its reference, whose frames are kept under `stamp`."""
    folder, task = os.path.join(root, case.name), case.cache_key
    listed = REFERENCES.get((task, "run"), stamp, lambda: open_reference(case.reference, case.rubric))
    latest: dict[tuple[str, Key], Frame] = {}

    def our_frame(series: Series, key: Key, entry: Entry) -> Frame:
        if (place := (series.name, key)) not in latest:
            latest.clear()
            latest[place] = REFERENCES.get((task, place), stamp, entry.loader)
        return latest[place]

    def their_frame(series: Series, key: Key, entry: Entry) -> Frame:
        ours = listed.series.get(series.name)
        if ours is not None and ours.format == series.format and series.format in _TEXT_FORMATS:
            twin = ours.entries.get(key)
            if twin is not None and twin.files == entry.files and _same_bytes(found, listed, entry.files):
                return our_frame(ours, key, twin)
        return entry.loader()

    reference, watch = with_loader(listed, our_frame), Watch(root)
    found = open_candidate(folder, reference, case.rubric, confined_to=root, watch=watch)
    comparison = compare_runs(with_loader(found, their_frame), reference, case.rubric, strict=True, progress=progress)
    return comparison if (change := watch.change()) is None else as_unreadable(comparison, change)


def as_unreadable(comparison: Comparison, cause: str) -> Comparison:
    """Nothing that was found counts, and no frame passes."""
    series = tuple(SeriesResult(one.name, 1, None, (None,)) for one in comparison.series)
    return Comparison((Finding(Outcome.UNREADABLE, "", "", message=cause),), series, comparison.not_compared)


def _same_bytes(candidate: Run, reference: Run, names: Sequence[str]) -> bool:
    for name in names:
        with open_binary(candidate.paths[name]) as theirs, open_binary(reference.paths[name]) as ours:
            while (chunk := ours.read(_CHUNK)) == theirs.read(_CHUNK):
                if not chunk:
                    break
            else:
                return False
    return True
