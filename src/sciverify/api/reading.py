"""Reading a run."""

from __future__ import annotations

import os
from typing import Any

from sciverify.data.errors import ReadError
from sciverify.data.run import Entry, Run
from sciverify.readers.opening import open_run


def read(path: str | os.PathLike[str], format: str | None = None, **options: Any) -> Run:
    """Open a folder, a file, or the files that share a stem such as `T.0000000120`.

    Every file's header and length is checked now; binary values are read when they are asked for. Raises ReadError
    for a damaged file, and if there is nothing to read. `options` are those of a `[[read]]` table, such as
    `dtype` for raw binary.

    Example:
        >>> run = read("examples/repair-task/reference/shock")
        >>> run["srtube.out1"].frame(3).fields["rho"].to_numpy().shape
        (128,)
    """
    run = open_run(os.fspath(path), format=format, reads=[("*", options)] if options else (), discover=True)
    if not run.series:
        reasons = "".join(f"; {name}: {reason}" for name, reason in list(run.skipped.items())[:5])
        raise ReadError(f"{path} holds no output that can be read{reasons}")
    for series in run.series.values():
        for cause in series.errors.values():
            raise ReadError(cause)
        series.entries = {key: _loaded(entry) for key, entry in series.entries.items()}
    return run


def _loaded(entry: Entry) -> Entry:
    frame = entry.load()
    return Entry(entry.files, lambda: frame)
