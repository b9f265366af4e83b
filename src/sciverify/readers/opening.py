"""Opening a path as a run: finding its files and handing each to a reader."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from sciverify.data.errors import ReadError
from sciverify.data.run import Run, Series
from sciverify.readers.files import File, list_folder, refusal
from sciverify.readers.registry import FORMATS, find_format

_PAIRED_SUFFIXES = (".meta", ".data")
_REASONS = {
    ".rst": "a restart file",
    ".xdmf": "describes the .athdf file beside it",
    ".data": "binary data without a .meta file",
}


def open_run(
    path: str,
    *,
    format: str | None = None,
    reads: Sequence[tuple[str, Mapping[str, Any]]] = (),
    named: Sequence[str] = (),
    reference: Run | None = None,
    confined_to: str | None = None,
) -> Run:
    """List a folder, a file, or all the files that share a stem such as `T.0000000120`. Frames open later.

    Args:
        format: Read only files of this format; a single file is taken to be in it whatever its name.
        reads: File patterns, with the `format` and options to read them with.
        named: File patterns that the user asked for.
        reference: For a candidate. A file that the reference has too is read in the same format.
        confined_to: A folder out of which no link is followed.
    """
    files, skipped, lone = _find_files(path, confined_to)
    settled = (
        {} if reference is None else {name: ours.format for ours in reference.series.values() for name in ours.files}
    )
    if format is not None:
        find_format(format)
        settled = {file.name: format.lower() for file in files if lone or find_format(format).suggested_by(file)}
    for file in files:
        file.named = lone or any(
            _names_file(pattern, file) for pattern in named if "." in pattern or pattern == file.name
        )
        for pattern, options in reads:
            if _names_file(pattern, file) or (lone and reference is not None):
                file.named, file.options = True, {**file.options, **options}
        if "format" in file.options:
            find_format(file.options["format"])
            settled[file.name] = file.options["format"].lower()
    series, left = _assemble(files, settled, reference, detect=format is None)
    if lone and not series and reference is not None and reference.lone:
        series, left = _assemble(
            files, {file.name: ours.format for file in files for ours in reference.series.values()}, reference
        )
    for file in left:
        other = "not in a format that is compared" if format is None else f"not in the format {format}"
        skipped[file.name] = _REASONS.get(os.path.splitext(file.name)[1], other)
    skipped |= {name: "superseded by a later leg of the run" for one in series.values() for name in one.superseded}
    return Run(series, skipped, lone)


def _find_files(path: str, confined_to: str | None) -> tuple[list[File], dict[str, str], bool]:
    folder, name = os.path.split(path)
    if not os.path.lexists(path) and name and os.path.isdir(folder or ".") and confined_to is None:
        files, skipped = list_folder(folder or ".", prefix=f"{name}.")
        if files:
            return files, skipped, True
    if reason := refusal(path, confined_to):
        raise ReadError(f"{path}: {reason}")
    if os.path.isdir(path):
        return *list_folder(path, confined_to), False
    stem, suffix = os.path.splitext(path)
    paths = [stem + partner for partner in _PAIRED_SUFFIXES] if suffix in _PAIRED_SUFFIXES else [path]
    return [File(os.path.basename(one), one) for one in paths if not refusal(one, confined_to)], {}, True


def _names_file(pattern: str, file: File) -> bool:
    """Whether the pattern, or its part before a field's name, names the file."""
    forms = (pattern, pattern.rpartition("/")[0])
    return any(name == form or fnmatchcase(name, form) for name in (file.name, file.basename) for form in forms)


def _assemble(
    files: list[File], settled: Mapping[str, str], reference: Run | None, detect: bool = True
) -> tuple[dict[str, Series], list[File]]:
    found: dict[str, Series] = {}
    for name, format in FORMATS.items():
        offered = []
        for file in files:
            file.claimed = settled.get(file.name) == name
            if file.claimed or (detect and file.name not in settled and format.suggested_by(file)):
                offered.append(file)
        taken: set[str] = set()
        for series in format.reader().read(offered, reference) if offered else ():
            if series.name in found:
                series.name = f"{series.name}.{name}"
            found[series.name] = series
            taken.update(series.files, series.superseded)
        files = [file for file in files if file.name not in taken]
    return dict(sorted(found.items())), files
