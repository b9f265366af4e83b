"""The known formats. A reader's module is imported only when a file's name suggests it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib import import_module
from typing import NamedTuple, Protocol

from sciverify.data.errors import TaskError
from sciverify.data.run import Run, Series
from sciverify.readers.files import File


class Reader(Protocol):
    def read(self, files: list[File], reference: Run | None) -> Iterable[Series]:
        """Group the files that are in this format into series. The others are offered to the next reader.

        Parsing belongs in each entry's loader, so that one damaged file costs one frame. `reference` is given when
        the files are a candidate's.
        """


class Format(NamedTuple):
    """`names` is a regular expression that is searched for in a file's name, in any letter case."""

    module: str
    names: str

    def reader(self) -> Reader:
        return import_module(self.module)

    def suggested_by(self, file: File) -> bool:
        return re.search(self.names, file.basename, re.IGNORECASE) is not None


# In the order in which they are offered the files.
FORMATS = {
    "athdf": Format("sciverify.readers.athena.athdf", r"\.athdf$"),
    "athena-tab": Format("sciverify.readers.athena.tab", r"\.tab$"),
    "athena-vtk": Format("sciverify.readers.athena.vtk", r"\.vtk$"),
    "athena-hst": Format("sciverify.readers.athena.history", r"\.hst$"),
    "athena-errors": Format("sciverify.readers.athena.errors", r"\.dat$"),
    "mds": Format("sciverify.readers.mitgcm.mds", r"\.(meta|data)$"),
    "mnc": Format("sciverify.readers.mitgcm.mnc", r"\.t\d{3,}\.nc$"),
    "mitgcm-statistics": Format("sciverify.readers.mitgcm.statistics", r"\.txt$"),
    "mitgcm-monitor": Format("sciverify.readers.mitgcm.monitor", r""),
}


def find_format(name: str) -> Format:
    """The format of this name, or a TaskError that lists the known ones."""
    if not isinstance(name, str) or name.lower() not in FORMATS:
        raise TaskError(f"format={name!r} is unknown; use one of {', '.join(FORMATS)}")
    return FORMATS[name.lower()]
