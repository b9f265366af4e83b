"""Making series of files that stand alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from sciverify.data.run import Entry, Frame, Series
from sciverify.readers.files import File


def one_frame_each(files: Iterable[File], load: Callable[[File], Frame]) -> Iterator[Series]:
    """A series for each file."""
    for file in files:
        yield Series(file.name, file.format, {None: Entry((file.name,), partial(load, file))})
