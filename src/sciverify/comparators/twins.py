"""Equal bytes need parsing only once."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from sciverify.comparators.counterpart import Counterpart
from sciverify.data.access import open_descriptor
from sciverify.data.run import Entry, Frame, Run
from sciverify.readers.registry import FORMATS

_TEXT_FORMATS = {name for name, format in FORMATS.items() if format.text}
_FIRST_BYTES, _BYTES_AT_ONCE = 1 << 14, 1 << 18


def parsing_once(candidate: Run, reference: Run) -> tuple[Run, Run]:
    """Both runs again. A candidate's frame of text that has the reference's bytes is now the reference's frame.

    The runs must be as their files were read: a frame that was changed afterwards would go unnoticed.
    """
    latest: dict[Entry, Frame] = {}

    def our_frame(entry: Entry) -> Frame:
        if (frame := latest.get(entry)) is None:
            latest.clear()
            frame = latest[entry] = entry.loader()
        return frame

    def their_frame(entry: Entry, twin: Entry) -> Frame:
        paths = [candidate.paths[name] for name in entry.files], [reference.paths[name] for name in twin.files]
        return our_frame(twin) if all(map(_same_bytes, *paths)) else entry.loader()

    counterpart, their_series, our_series = Counterpart(candidate, reference), {}, {}
    for name, theirs in counterpart.partners.items():
        if (ours := reference[name]).format != theirs.format or ours.format not in _TEXT_FORMATS:
            continue
        entries = dict(theirs.entries)
        for (key, entry), our_key in zip(theirs.entries.items(), counterpart.entries(ours), strict=True):
            if (twin := ours.entries.get(our_key)) is not None and _named_alike(entry.files, twin.files, counterpart):
                entries[key] = Entry(entry.files, partial(their_frame, entry, twin))
        their_series[theirs.name] = replace(theirs, entries=entries)
        remembered = {key: Entry(entry.files, partial(our_frame, entry)) for key, entry in ours.entries.items()}
        our_series[name] = replace(ours, entries=remembered)
    if not our_series:
        return candidate, reference
    return (
        replace(candidate, series=candidate.series | their_series),
        replace(reference, series=reference.series | our_series),
    )


def _named_alike(theirs: Sequence[str], ours: Sequence[str], counterpart: Counterpart) -> bool:
    return theirs == ours or (counterpart.lone and len(theirs) == len(ours) == 1)


def _same_bytes(candidate: str, reference: str) -> bool:
    with ExitStack() as stack:
        theirs, their_size = open_descriptor(candidate)
        stack.callback(os.close, theirs)
        ours, size = open_descriptor(reference)
        stack.callback(os.close, ours)
        done, step = 0, _FIRST_BYTES
        while their_size == size > done and (chunk := os.read(ours, step)) and chunk == os.read(theirs, step):
            done, step = done + len(chunk), _BYTES_AT_ONCE
        return their_size == size == done
