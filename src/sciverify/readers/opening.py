"""Opening a path as a run: finding its files and handing each to a reader."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import Any

from sciverify.data.access import Share, Watch, Watched
from sciverify.data.errors import ReadError, SciverifyError, TaskError
from sciverify.data.patterns import has_wildcard, leading_parts
from sciverify.data.run import Run, Series, explain, span
from sciverify.readers.files import File, list_folder, refusal
from sciverify.readers.registry import FORMATS, Format, find_format, working_plugins

_PAIRED_SUFFIXES = (".meta", ".data")
_ONLY_IF_NAMED = ("json", "jsonl", "toml", "log", "raw")
_ARRAY_FORMATS = ("arrays", "npy", "npz", "hdf5", "netcdf", "json")
_REASONS = {
    **dict.fromkeys((".json", ".jsonl", ".toml", ".log"), "compared only if a rule or an argument names it"),
    **dict.fromkeys((".bin", ".raw"), "raw binary, compared only if a [[read]] table describes it"),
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
    discover: bool = False,
    watch: Watch | None = None,
) -> Run:
    """List a folder, a file, or all the files that share a stem such as `T.0000000120`. Frames open later.

    Args:
        format: Read only files of this format; a single file is taken to be in it whatever its name.
        reads: File patterns, with the `format` and options to read them with.
        named: File patterns that the user asked for.
        reference: For a candidate. A file that the reference has too is read in the same format.
        confined_to: A folder out of which no link is followed.
        discover: Offer the files that are left to all installed plug-ins. A reward must not depend on those.
        watch: For a candidate. Every file is opened under it.
    """
    models = None if reference is None or confined_to is None else reference.paths.values()
    files, skipped, lone = _find_files(os.fsdecode(path), confined_to, models)
    if watch is not None:
        share = Share(watch, models) if models else None
        for file in files:
            file.path = Watched.of(file.path, watch, share)
    settled = {} if reference is None else _formats_of_reference(reference, files if lone else [])
    if format is not None:
        chosen = find_format(format)
        settled = {file.name: format.lower() for file in (files if lone else chosen.suggested(files))}
    for pattern, options in reads:
        matching = [file for file in files if _names_file(pattern, file) or (lone and reference is not None)]
        if reference is None and not matching:
            raise TaskError(f"[[read]] with match = {pattern!r} matches no file of the reference")
        for file in matching:
            file.named, file.options = True, {**file.options, **options}
            if "format" in options:
                find_format(options["format"])
                settled[file.name] = options["format"].lower()
    for file in files if lone else _named(files, named):
        file.named = True
    series, left = _assemble(files, settled, reference, detect=format is None, discover=discover)
    if lone and format is None and reference is not None and reference.lone:
        for ours in list(reference.series.values())[:1]:
            guessed = {one.format for one in series.values()} <= {"table", "log"}
            if not series or (guessed and ours.format not in _ARRAY_FORMATS):
                own = {file.name: ours.format for file in files if ours.format != "arrays"}
                series, left = _assemble(files, own, reference)
    for file in left:
        if file.options and reference is None and format is None:
            raise TaskError(f"[[read]] for {file.name}: no reader takes this file; give its format")
        other = "not in a format that is compared" if format is None else f"not in the format {format}"
        if format is None and reference is not None and not reference.lone:
            other = "not like any file of the reference"
        skipped[file.name] = _REASONS.get(os.path.splitext(file.name)[1], other)
    skipped |= {name: "superseded by a later leg of the run" for one in series.values() for name in one.superseded}
    return Run(series, skipped, lone, paths={file.name: file.path for file in files})


def _find_files(
    path: str, confined_to: str | None, models: Collection[str] | None
) -> tuple[list[File], dict[str, str], bool]:
    folder, name = os.path.split(path)
    if not os.path.lexists(path) and name and os.path.isdir(folder or ".") and confined_to is None:
        files, skipped = list_folder(folder or ".", prefix=f"{name}.")
        if files:
            return files, skipped, True
    if reason := refusal(path, confined_to):
        raise ReadError(f"{path}: {reason}")
    if os.path.isdir(path):
        return *list_folder(path, confined_to, models=models), False
    stem, suffix = os.path.splitext(path)
    paths = [stem + partner for partner in _PAIRED_SUFFIXES] if suffix in _PAIRED_SUFFIXES else [path]
    return [File(os.path.basename(one), one) for one in paths if not refusal(one, confined_to)], {}, True


def _named(files: list[File], patterns: Sequence[str]) -> list[File]:
    """The files that these patterns for fields ask for. `blast.*/rho` is about a series, and not about `blast.log`."""
    forms = {form for pattern in patterns for form in leading_parts(pattern)}
    names = {form for form in forms if "." in form and not form.endswith(("*", "?", "]"))}
    wild = list(filter(has_wildcard, names))
    return [
        file
        for file in (files if forms else ())
        if file.name in forms or file.basename in names or any(_names_file(pattern, file) for pattern in wild)
    ]


def _names_file(pattern: str, file: File) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in (file.name, file.basename))


def _formats_of_reference(reference: Run, lone_files: list[File]) -> dict[str, str]:
    """By file name. A lone candidate needs only the same suffix."""
    settled = {name: ours.format for ours in reference.series.values() for name in ours.files}
    if lone_files and reference.lone:
        by_suffix = {os.path.splitext(name)[1]: format for name, format in settled.items()}
        for file in lone_files:
            if (suffix := os.path.splitext(file.name)[1]) in by_suffix.keys() - {".nc"}:
                settled[file.name] = by_suffix[suffix]
    return settled


def _in_turn(asked: Iterable[str], discover: bool) -> Iterator[tuple[str, Format]]:
    """A plug-in that is asked for comes first. Others get only what no built-in format, but for logs, has taken."""
    wanted = sorted({*asked} - FORMATS.keys())
    yield from ((name, find_format(name)) for name in wanted)
    for name, format in FORMATS.items():
        if name == "log" and discover:
            yield from (plugin for plugin in working_plugins().items() if plugin[0] not in wanted)
        yield name, format


def _assemble(
    files: list[File], settled: Mapping[str, str], reference: Run | None, detect: bool = True, discover: bool = False
) -> tuple[dict[str, Series], list[File]]:
    found: dict[str, Series] = {}
    # In a folder, only simulators' formats pair with one another. Files that can pair with nothing are left unopened.
    wanted = None if reference is None or reference.lone else {_family(one.format) for one in reference.series.values()}
    claimed = defaultdict(list)
    for file in files:
        claimed[settled.get(file.name)].append(file)
    free = claimed[None] if detect else []
    for name, format in _in_turn(settled.values(), discover and detect):
        offered = claimed.get(name, [])
        if free and (wanted is None or offered or _family(name) in wanted):
            named = [file for file in free if file.named] if name in _ONLY_IF_NAMED else free
            offered = offered + (named if format.any_file else format.suggested(named))
        if not offered:
            continue
        offered.sort(key=attrgetter("name"))
        for file in offered:
            file.format, file.claimed = name, file.name in settled
        taken: set[str] = set()
        for series in _read(name, format, offered, reference):
            _enter(series, found, reference)
            taken.update(series.files, series.superseded)
        for file in offered if reference is None and format.options is not None else ():
            if file.name in taken and (unknown := file.options.keys() - {"format", *(format.options or ())}):
                known = f"its options are {', '.join(format.options)}" if format.options else "it has none"
                raise TaskError(f"[[read]] for {file.name}: {min(unknown)} is no option of the format {name}; {known}")
        files, free = ([file for file in some if file.name not in taken] for some in (files, free))
        if not files:
            break
    return dict(sorted(found.items())), files


def _enter(series: Series, found: dict[str, Series], reference: Run | None) -> None:
    """Of two series with one name the later gets its format as a suffix, unless the reference's is in that format."""
    if (other := found.get(series.name)) is not None:
        model = None if reference is None else reference.series.get(series.name)
        renamed = other if model is not None and model.format == series.format != other.format else series
        renamed.name += f".{renamed.format}"
        found[other.name] = other
    found[series.name] = series


def _family(format: str) -> str:
    return "athena" if format == "athdf" else format.partition("-")[0]


def _read(name: str, format: Format, files: list[File], reference: Run | None) -> list[Series]:
    reader = format.reader()
    try:
        return list(reader.read(files, reference))
    except SciverifyError:
        raise
    except Exception as error:
        raise ReadError(f"{span([file.name for file in files])}, read as {name}: {explain(error)}") from error
