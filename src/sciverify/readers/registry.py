"""The known formats. A reader's module is imported only when a file's name suggests it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import NamedTuple, Protocol

from sciverify.data.errors import TaskError
from sciverify.data.run import Run, Series
from sciverify.readers import plugins
from sciverify.readers.files import File


class Reader(Protocol):
    def read(self, files: list[File], reference: Run | None) -> Iterable[Series]:
        """Group the files that are in this format into series. The others are offered to the next reader.

        Parsing belongs in each entry's loader, so that one damaged file costs one frame. `reference` is given when
        the files are a candidate's.
        """


class Format(NamedTuple):
    """How to recognise a format's files, and where its reader is.

    Attributes:
        module: The reader, as `module` or `module:object`.
        names: A regular expression that is searched for in a file's name, in any letter case.
        options: The keys that a `[[read]]` table may give; None if the reader checks them itself.
        magic: First bytes that suggest the format whatever the name.
        any_file: The reader is offered every file that is left, and judges by the contents.
        text: It takes far longer to parse than to read, and a frame depends on nothing but its own files. So a
            candidate's frame that has the reference's bytes is not parsed.
        check: Its values are samples, which differ between correct runs. This check judges them unless a rule does.
    """

    module: str
    names: str
    options: tuple[str, ...] | None = ()
    magic: tuple[bytes, ...] = ()
    any_file: bool = False
    text: bool = False
    check: str | None = None

    def reader(self) -> Reader:
        module, _, attribute = self.module.partition(":")
        return attrgetter(attribute)(import_module(module)) if attribute else import_module(module)

    def suggested(self, files: Iterable[File]) -> list[File]:
        """Those of the files whose name or first bytes suggest this format."""
        search, magic = _search_for(self.names), self.magic
        return [file for file in files if search(file.basename) or (magic and file.head.startswith(magic))]


@cache
def _search_for(names: str) -> Callable[[str], object]:
    return re.compile(names, re.IGNORECASE).search


_EVERYDAY = "sciverify.readers.everyday"

# In the order in which they are offered the files.
FORMATS = {
    "athdf": Format("sciverify.readers.athena.athdf", r"\.athdf$"),
    "athena-tab": Format("sciverify.readers.athena.tab", r"\.tab$", text=True),
    "athena-vtk": Format("sciverify.readers.athena.vtk", r"\.vtk$"),
    "athena-hst": Format("sciverify.readers.athena.history", r"\.hst$", text=True),
    "athena-errors": Format("sciverify.readers.athena.errors", r"\.dat$", text=True),
    "mds": Format("sciverify.readers.mitgcm.mds", r"\.(meta|data)$"),
    "mnc": Format("sciverify.readers.mitgcm.mnc", r"\.t\d{3,}\.nc$"),
    "gkyl": Format("sciverify.readers.gkeyll.runs", r"\.gkyl$"),
    **{
        f"stim-{suffix}": Format("sciverify.readers.stim.shots", rf"\.{suffix}$", None, check="shots")
        for suffix in ("01", "b8", "r8", "ptb64", "hits", "dets")
    },
    "stim-dem": Format("sciverify.readers.stim.models", r"\.dem$"),
    "stim-circuit": Format("sciverify.readers.stim.circuits", r"\.stim$"),
    "sinter": Format("sciverify.readers.stim.sinter", r"\.csv$", check="error_rate"),
    "mitgcm-statistics": Format("sciverify.readers.mitgcm.statistics", r"\.txt$", text=True),
    "netcdf": Format(f"{_EVERYDAY}.netcdf", r"\.(nc|nc4)$", magic=(b"CDF\x01", b"CDF\x02", b"CDF\x05")),
    "hdf5": Format(f"{_EVERYDAY}.hdf5", r"\.(h5|hdf5|he5)$", magic=(b"\x89HDF\r\n\x1a\n",)),
    "npy": Format(f"{_EVERYDAY}.npy", r"\.npy$", magic=(b"\x93NUMPY",)),
    "npz": Format(f"{_EVERYDAY}.npz", r"\.npz$"),
    "raw": Format(
        f"{_EVERYDAY}.raw",
        r"\.(bin|raw)$",
        ("dtype", "shape", "offset", "order", "records", "axes", "fields"),
        any_file=True,
    ),
    "mitgcm-monitor": Format("sciverify.readers.mitgcm.monitor", r"", text=True),
    "json": Format(f"{_EVERYDAY}.documents", r"\.json$", text=True),
    "jsonl": Format(f"{_EVERYDAY}.documents", r"\.(jsonl|ndjson)$", text=True),
    "toml": Format(f"{_EVERYDAY}.documents", r"\.toml$", text=True),
    "table": Format(
        f"{_EVERYDAY}.table",
        r"\.(csv|tsv|dat|tab|txt|asc)$",
        ("delimiter", "decimal", "skip_lines", "columns"),
        any_file=True,
        text=True,
    ),
    "log": Format(f"{_EVERYDAY}.log", r"\.(log|out|txt)$", ("pattern",), any_file=True, text=True),
}


def find_format(name: str) -> Format:
    """The built-in format or plug-in of this name, or a TaskError that lists the known ones."""
    if isinstance(name, str) and name.lower() in FORMATS:
        return FORMATS[name.lower()]
    installed = plugins.installed()
    if not isinstance(name, str) or name.lower() not in installed:
        raise TaskError(f"format={name!r} is unknown; use one of {', '.join({**FORMATS, **installed})}")
    try:
        reader = Format(installed[name.lower()], "").reader()
        names = re.compile(reader.NAMES).pattern  # type: ignore[attr-defined]
        return Format(installed[name.lower()], names, tuple(getattr(reader, "OPTIONS", ())))
    except Exception as error:
        raise TaskError(f"the reader plug-in {name} cannot be loaded: {error!r}") from error


def working_plugins() -> dict[str, Format]:
    """Every installed plug-in but those that fail to load, which cost a warning."""
    formats = {}
    for name in sorted(plugins.installed().keys() - FORMATS.keys()):
        try:
            formats[name] = find_format(name)
        except TaskError as error:
            warnings.warn(str(error), stacklevel=2)
    return formats
