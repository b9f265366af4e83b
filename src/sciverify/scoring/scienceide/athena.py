"""The Athena++ environments: listed tables, or a history and the blocks of one final frame."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Finding, Outcome
from sciverify.scoring.folder import Folder
from sciverify.scoring.judging import Judgement, Reference
from sciverify.scoring.ladder import count_frames
from sciverify.scoring.profile import from_table
from sciverify.scoring.scienceide import athena_files
from sciverify.scoring.scienceide.contract import (
    Fields,
    Tally,
    check_shape,
    count,
    file_names,
    largest_error,
    rule_for,
    strings,
    tolerance_of,
)
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import EXACT, Tolerance

_MASK = b"<TIMESTAMP>"


class Settings(NamedTuple):
    """A profile's `[files]` table."""

    output_id: str = "out1"
    block_mib: int = 128
    history_mib: int = 32
    stamp: str = ""
    history_by_row: bool = False
    history_columns: Sequence[str] = ()
    vtk_variables: str = "cons"
    vtk_fields: Sequence[str] = ()


class Parsed(NamedTuple):
    """One file.

    Attributes:
        header: What must equal the reference's.
        shared: What all blocks of a frame have in common.
        columns: For a table, the names of the columns that make up each field.
    """

    name: str
    data: bytes
    fields: Fields
    shape: tuple[int, ...]
    header: Any = None
    shared: Any = None
    columns: Mapping[str, Sequence[str]] = {}


class Athena(NamedTuple):
    """Either `frames` lists the tables, or there is a history and a set of `blocks` files."""

    settings: Settings
    tolerance: Tolerance
    frames: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    history: str = ""
    history_tolerance: Tolerance = EXACT
    blocks: int = 0
    extension: str = "tab"
    column_groups: tuple[tuple[tuple[int, ...], Tolerance], ...] = ()

    @property
    def rubric(self) -> Rubric:
        return Rubric(self.tolerance, time=self.tolerance, grid=self.tolerance)

    def terms(self, folder: str) -> Any:
        bounds = [self.tolerance, self.history_tolerance, *(tolerance for _, tolerance in self.column_groups)]
        columns = [listed for listed, _ in self.column_groups]
        return [self.frames, self.masks, self.history, self.blocks, columns, [[one.atol, one.rtol] for one in bounds]]

    def read_reference(self, output: Folder, task: Folder) -> list[Parsed]:
        files = [self._parse(output, name, None) for name in self._names(output)]
        self._check_blocks_agree(files)
        return files

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        tally, pairs = Tally(progress), []
        for name, ours in zip(self._names(output), reference.parsed, strict=True):
            with tally.attempt(ours.name):
                theirs = self._parse(output, name, ours)
                check_shape(theirs.shape, ours.shape)
                if theirs.header != ours.header:
                    raise Mismatch(Outcome.WRONG_LABEL, "its comments (time, cycle, names) differ from the reference's")
                by_row = ours.name == self.history and self.settings.history_by_row
                tally.compare(ours.name, theirs.fields, ours.fields, self._rubric_of(ours), by_row)
                pairs.append((theirs, ours))
        columns = {file.name: file.columns for file in reference.parsed}
        tally.findings = [_named_by_column(finding, columns[finding.series]) for finding in tally.findings]
        if not tally.conforming:
            return Judgement(tally.comparison())
        self._check_blocks_agree([theirs for theirs, _ in pairs])
        comparison, error = tally.comparison(), largest_error(tally.findings)
        # A profile's stamps lie in comments, so they cannot account for a difference in the values.
        exact = (not error or bool(self.masks)) and all(self._same(theirs, ours) for theirs, ours in pairs)
        passed, total = count_frames(comparison.series)
        details = {"conformance_ok": True, "frames_ok": passed, "frames_scored": total, "exact_bytes": exact}
        return Judgement(comparison, exact, details=details | {"value": error, "worst_abs": error})

    def _names(self, output: Folder) -> list[str]:
        """The graded files, in the order in which they pair."""
        entries = output.names()
        pattern = rf".+\.block([0-9]+)\.{re.escape(self.settings.output_id)}\.([0-9]{{5}})\.{self.extension}"
        found = [name for name in entries if name.endswith(f".{self.extension}") and not name.startswith(".")]
        blocks = [] if self.frames else [match for name in found if (match := re.fullmatch(pattern, name))]
        if not blocks and {self.history, *self.frames}.isdisjoint(entries):
            raise Mismatch(Outcome.NO_OUTPUT, "none of the graded files is there")
        if self.frames:
            if extra := sorted(set(entries).difference(self.frames)):
                raise Mismatch(Outcome.WRONG_CELLS, f"only the listed tables may be there, but so is {extra[0]}")
            return list(self.frames)
        blocks.sort(key=lambda match: int(match[1]))
        numbered = len(found) == len(blocks) == self.blocks and all(int(one[1]) == n for n, one in enumerate(blocks))
        if not numbered or len({match[2] for match in blocks}) > 1:
            raise Mismatch(
                Outcome.MISSING if len(found) < self.blocks else Outcome.WRONG_CELLS,
                f"the {len(found)} .{self.extension} files are not the blocks 0 to {self.blocks - 1} of one frame",
            )
        return [self.history, *(match[0] for match in blocks)]

    def _parse(self, output: Folder, name: str, ours: Parsed | None) -> Parsed:
        def parse(path: str) -> Parsed:
            data = read_bytes(path)
            if ours is not None and data == ours.data:
                return ours._replace(name=name)
            if name == self.history:
                return self._history(data)
            return self._table(name, data) if self.extension == "tab" else self._vtk(name, data)

        limit = self.settings.history_mib if name == self.history else self.settings.block_mib
        return output.read(name, parse, limit << 20, ours and ours.name)

    def _table(self, name: str, data: bytes) -> Parsed:
        table = athena_files.parse_table(data)
        comments = [self._masked(comment).strip() for comment in table.comments]
        if not any(b"Athena++" in comment for comment in table.comments[: None if self.frames else 1]):
            raise ValueError("the comment `# Athena++ data ...` is missing")
        names, labels = athena_files.column_names(table), athena_files.labels(comments)
        header = comments if self.frames else (comments[0].split(), names, labels)
        # Columns that share a tolerance are one field: a field for each would cost more than parsing them.
        groups = defaultdict(list)
        for column in range(len(names)):
            listing = (number for number, (listed, _) in enumerate(self.column_groups) if column in listed)
            groups[next((f"group {number}" for number in listing), "")].append(column)
        fields = {
            key: Field.of(table.columns[group] if len(groups) > 1 else table.columns, axes=("column", "row"))
            for key, group in groups.items()
        }
        columns = {key: [names[column] for column in group] for key, group in groups.items()}
        return Parsed(name, data, fields, table.columns.shape[::-1], header, (len(names), labels), columns)

    def _history(self, data: bytes) -> Parsed:
        table = athena_files.parse_history(data)
        names, wanted = athena_files.labels(table.heading[1:]), list(self.settings.history_columns)
        if wanted and names != wanted:
            raise ValueError(f"its columns are not {' '.join(wanted)}")
        # The first row is the initial state, which is not compared.
        values, rows = table.columns[:, 1:], np.arange(1, table.columns.shape[1])
        fields = {
            "": Field.of(values.T.copy(), axes=("row", "column"), rows=rows),
            "time": Field.of(values[0], axes=("row",), rows=rows, role=Role.TIME),
        }
        return Parsed(self.history, data, fields, table.columns.shape[::-1], names, columns={"": names})

    def _vtk(self, name: str, data: bytes) -> Parsed:
        fields = athena_files.parse_vtk(data, self.settings.vtk_variables, self.settings.vtk_fields)
        time, cycle = (fields[key].stored().item() for key in ("time", "cycle"))
        shape = tuple(fields[f"x{number}"].size for number in (1, 2, 3))
        return Parsed(name, data, fields, shape, shared=(round(time, 14), cycle))

    def _check_blocks_agree(self, files: Sequence[Parsed]) -> None:
        for file in () if self.frames else files[2:]:
            if file.shared != files[1].shared:
                cause = f"{file.name} and {files[1].name} differ in their time, cycle or columns"
                raise Mismatch(Outcome.WRONG_LABEL, cause)

    def _rubric_of(self, file: Parsed) -> Rubric:
        if file.name == self.history:
            return Rubric(self.history_tolerance, time=self.history_tolerance)
        bounds = {f"group {number}": bound for number, (_, bound) in enumerate(self.column_groups)}
        rules = tuple(rule_for(name, bound) for name, bound in bounds.items() if name in file.fields)
        return replace(self.rubric, rules=rules)

    def _same(self, theirs: Parsed, ours: Parsed) -> bool:
        if theirs.name != ours.name:
            return False
        return theirs.data == ours.data or self._masked(theirs.data) == self._masked(ours.data)

    def _masked(self, data: bytes) -> bytes:
        for pattern in self.masks:
            data = re.sub(pattern.encode(), _MASK, data)
        return re.sub(self.settings.stamp.encode(), rb"\1" + _MASK, data) if self.settings.stamp else data


def _named_by_column(finding: Finding, columns: Mapping[str, Sequence[str]]) -> Finding:
    """A failure of several columns takes the name of the worst."""
    if finding.worst is None or finding.field not in columns:
        return finding
    index = dict(finding.worst.index)
    return replace(
        finding, field=columns[finding.field][index.pop("column")], worst=replace(finding.worst, index=index)
    )


def frames(document: Mapping[str, Any], files: Mapping[str, Any]) -> Athena:
    key = "wall_timestamp_regexes"
    masks = strings(document.get("canonicalization", {}).get(key, []), key)
    for pattern in masks:
        _compiled(pattern)
    names = file_names(document["output_contract"]["frames"], "frames")
    return Athena(_settings(files), tolerance_of(document["tolerances"]), names, masks)


def tables(document: Mapping[str, Any], files: Mapping[str, Any]) -> Athena:
    groups = tuple(
        (tuple(count(column, "columns") for column in group["columns"]), tolerance_of(group, "", ("atol", "rtol")))
        for group in document["tolerances"].get("tab_column_groups") or ()
    )
    return _block_set(document, files, "tab", document["output_contract"])._replace(column_groups=groups)


def vtk_blocks(document: Mapping[str, Any], files: Mapping[str, Any]) -> Athena:
    return _block_set(document, files, "vtk", document)


def _block_set(document: Mapping[str, Any], files: Mapping[str, Any], kind: str, counts: Mapping[str, Any]) -> Athena:
    blocks, history = (tolerance_of(document["tolerances"], f"{part}_", ("atol", "rtol")) for part in (kind, "history"))
    return Athena(
        _settings(files),
        blocks,
        history=file_names([document["output_contract"]["history"]], "history")[0],
        history_tolerance=history,
        blocks=count(counts[key := f"expected_final_{kind}_blocks"], key, 1),
        extension=kind,
    )


def _settings(files: Mapping[str, Any]) -> Settings:
    settings = from_table(Settings, files, "the profile's [files]")
    if settings.stamp and not _compiled(settings.stamp).groups:
        raise TaskError("the profile's stamp needs a group, for the part that stays as written")
    return settings


def _compiled(pattern: str) -> re.Pattern[bytes]:
    try:
        return re.compile(pattern.encode())
    except re.error as error:
        raise TaskError(f"{pattern!r} is not a regular expression: {error}") from error
