"""Making series of files that each stand alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from sciverify.data import limits
from sciverify.data.errors import TaskError
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.data.views import Growing
from sciverify.readers.files import File

Load = Callable[[File, File | None], Frame]
"""Opens a file. If that is a candidate's, the second is the reference's file that it answers to."""

_NUMBERED = re.compile(r"(.*?)(?<!\d)(\d{3,18})((?:\.[A-Za-z]\w*)*)")


def file_series(files: Iterable[File], reference: Run | None, load: Load) -> Iterator[Series]:
    """A series for each file, except that `u_000.npy`, `u_001.npy` and so on are the frames of `u_###.npy`."""
    groups: dict[str, dict[int | None, File]] = defaultdict(dict)
    for file in files:
        parts = _NUMBERED.fullmatch(file.name)
        if parts is None:
            groups[file.name][None] = file
        else:
            groups[f"{parts[1]}{'#' * len(parts[2])}{parts[3]}"][int(parts[2])] = file
    for name, group in groups.items():
        zero_padded = any(key is not None and len(str(key)) < name.count("#") for key in group)
        numbered = len(group) > 1 and zero_padded if reference is None else name in reference.series
        if numbered and None not in group:
            yield _series(name, dict(sorted(group.items())), reference, load)
        else:
            yield from (_series(file.name, {None: file}, reference, load) for file in group.values())


def _series(name: str, files: Mapping[int | None, File], reference: Run | None, load: Load) -> Series:
    ours = None if reference is None else reference.series.get(name)
    if reference is not None and reference.lone and len(reference.series) == 1:
        (ours,) = reference.series.values()
    format = next(iter(files.values())).format
    models = ours.terms["files"] if ours is not None and ours.format == format else {}
    entries = {
        key: Entry((file.name,), partial(_open, load, file, models.get(key), key)) for key, file in files.items()
    }
    return Series(name, format, entries, terms={"files": files})


def _open(load: Load, file: File, model: File | None, key: int | None) -> Frame:
    frame = load(file, model)
    if len(frame.fields) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} fields")
    if key is not None:
        for field in frame.fields.values():
            if field.rows is not None:
                field.rows, field.source = None, Growing(field.source)
    return frame


def check_options(files: Iterable[File], **checks: tuple[Callable[[Any], object], str]) -> None:
    """Raise TaskError for an option that fails its test. Each test comes with what to use instead."""
    for file in files:
        for name, (test, advice) in checks.items():
            if name not in file.options:
                continue
            try:
                valid = test(file.options[name])
            except (TypeError, ValueError, SyntaxError, re.error):
                valid = False
            if not valid:
                raise TaskError(f"[[read]] for {file.name}: {name}={file.options[name]!r} is not valid; use {advice}")


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value) and 0 < len({*value}) == len(value)
