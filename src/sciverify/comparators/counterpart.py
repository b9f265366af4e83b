"""Finding, in another run, what answers to each frame of the reference; or why nothing does."""

from __future__ import annotations

from collections.abc import Mapping

from sciverify.comparators.matching import Mismatch, match_fields, match_series
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.run import Entry, Frame, Key, Run, Series, span


class Counterpart:
    """The candidate, or a member of an ensemble, as the reference sees it."""

    def __init__(self, run: Run, reference: Run) -> None:
        self.run = run
        self.lone = run.lone and reference.lone
        self.partners = match_series(run, reference)
        self._kept: dict[tuple[str, Key], Frame] = {}

    def entries(self, ours: Series) -> Mapping[Key, Entry]:
        theirs = self.partners.get(ours.name)
        if theirs is None:
            return {}
        if self.lone and len(theirs.entries) == len(ours.entries) == 1:
            return dict(zip(ours.entries, theirs.entries.values(), strict=True))
        return theirs.entries

    def frame(self, ours: Series, key: Key, like: Frame, keep: bool = False) -> Frame:
        """Open the frame with this key, which must have the labels of `like`, or raise Mismatch.

        With `keep` it stays open, for checks that come back to it.
        """
        if (kept := self._kept.get((ours.name, key))) is not None:
            return kept
        entry = self.entries(ours).get(key)
        if entry is None:
            raise self._absence(self.partners.get(ours.name), ours.entries[key])
        try:
            theirs = entry.load(allow_damage=True)
        except ReadError as error:
            raise Mismatch(Outcome.UNREADABLE, str(error)) from error
        bare = self.partners[ours.name].format == "arrays"  # which have no way to state a label
        for label, value in like.labels.items():
            found = theirs.labels.get(label, value if bare else None)
            if found != value:
                stated = "not stated" if found is None else repr(found)
                raise Mismatch(Outcome.WRONG_LABEL, f"{label} is {stated}; the reference has {value!r}")
        if keep:
            self._kept[ours.name, key] = theirs
        return theirs

    def fields(self, theirs: Frame, ours: Frame, series: str) -> Mapping[str, Field]:
        """The fields of their frame, by the reference's names."""
        return match_fields(theirs, ours, series if self.lone else None)

    def _absence(self, theirs: Series | None, entry: Entry) -> Mismatch:
        run = self.run
        if run.error is not None:
            return Mismatch(Outcome.NO_OUTPUT, run.error)
        if theirs is not None and theirs.errors:
            return Mismatch(Outcome.UNREADABLE, next(iter(theirs.errors.values())))
        for file in run.skipped if self.lone else entry.files:
            folders = [file[:end] for end, character in enumerate(file) if character == "/"]
            if name := next((name for name in (file, *folders) if name in run.skipped), None):
                return Mismatch(Outcome.UNREADABLE, f"{name}: {run.skipped[name]}")
        if not run.series:
            return Mismatch(Outcome.NO_OUTPUT, "the candidate holds no output that can be compared")
        return Mismatch(Outcome.MISSING, f"missing from the candidate; the reference has {span(entry.files) or 'it'}")
