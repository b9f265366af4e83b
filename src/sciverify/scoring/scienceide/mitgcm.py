"""The MITgcm environments: every field of the reference's final dump."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.data import limits
from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Outcome
from sciverify.data.sources import InFile, joined
from sciverify.readers.mitgcm.meta import Meta, check_data_size, parse_meta
from sciverify.readers.mitgcm.records import split_records
from sciverify.scoring.folder import Folder
from sciverify.scoring.judging import Judgement, Reference
from sciverify.scoring.scienceide.contract import (
    Fields,
    Tally,
    check_finite,
    check_shape,
    largest_error,
    strings,
    tolerance_of,
    vetted,
)
from sciverify.tolerances.rubric import Rubric

_DUMP = re.compile(r"([A-Za-z0-9_]+)\.([0-9]{10})\.data")


class Dump(NamedTuple):
    """One field of the reference. `records` says which records make each of `fields`, the masked ones too."""

    meta: Meta
    meta_text: bytes
    records: Mapping[str, range]
    fields: Fields


class Final(NamedTuple):
    iteration: str
    dumps: Mapping[str, Dump]


class FinalDump:
    def __init__(self, document: Mapping[str, Any], files: Mapping[str, Any]) -> None:
        comparison = document["comparison"]
        self.tolerance = tolerance_of(comparison)
        self.rubric = Rubric(self.tolerance)
        self.not_graded, self.required = (
            strings(comparison.get(key) or [], key) for key in ("not_graded", "required_fields")
        )
        masked = comparison.get("not_graded_records") or {}
        self.masked = {name: strings(records, "not_graded_records") for name, records in masked.items()}

    def terms(self, folder: str) -> Any:
        return [self.tolerance.atol, self.tolerance.rtol, self.not_graded, self.required, self.masked]

    def read_reference(self, output: Folder, task: Folder) -> Final:
        found = _dumps(output)
        iteration = max(found)
        names = sorted(found[iteration].difference(self.not_graded))
        if lacking := [name for name in self.required if name not in names]:
            raise TaskError(f"the required field {lacking[0]} is not graded at the reference's final iteration")
        dumps = {name: self._reference_dump(output, name, iteration) for name in names}
        if not any(dump.fields for dump in dumps.values()):
            raise TaskError("the rubric leaves nothing of the reference's final dump to compare")
        return Final(iteration, dumps)

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        final: Final = reference.parsed
        iteration, tally, errors = _final_iteration(output, final), Tally(progress), {}
        for name, ours in final.dumps.items():
            file = f"{name}.{iteration}.data"
            with tally.attempt(file):
                meta, path = _open(output, name, iteration, final)
                check_shape((meta.records, *meta.shape), (ours.meta.records, *ours.meta.shape))
                theirs = {key: _field(path, meta, records) for key, records in ours.records.items()}
                compared = ours.fields if iteration == final.iteration else {}
                for key in theirs.keys() - compared:
                    check_finite(theirs[key])
                found = tally.compare(file, theirs, compared, self.rubric) if compared else []
                if found and all(one.outcome in (Outcome.PASSED, Outcome.OUT_OF_BOUND) for one in found):
                    errors[file] = largest_error(found)
        if iteration != final.iteration:
            cause = f"the run ends at iteration {int(iteration)}; the reference ends at {int(final.iteration)}"
            tally.fail("", Outcome.WRONG_TIME, cause)
        details = {
            "files_scored": len(errors),
            "files_ok": sum(not tally.series[file].failed for file in errors),
            "final_iteration_match": iteration == final.iteration,
            "value": max(errors.values(), default=0.0),
            "worst_file": max(sorted(errors), key=errors.__getitem__, default=None),
        }
        return Judgement(tally.comparison(), details=details)

    def _reference_dump(self, output: Folder, name: str, iteration: str) -> Dump:
        meta, path = _open(output, name, iteration, None)
        records, masked = {name: range(meta.records)}, self.masked.get(name, ())
        if meta.names and not meta.records % len(meta.names):
            records = {key: owned.numbers for key, owned in split_records(name, meta).items()}
        else:
            masked = ()
        fields = {
            key: output.read(f"{name}.{iteration}.data", lambda _, owned=owned: vetted(_field(path, meta, owned)))  # type: ignore[misc]
            for key, owned in records.items()
            if key not in masked
        }
        return Dump(meta, output.read(f"{name}.{iteration}.meta", read_bytes), records, fields)


def _dumps(output: Folder) -> dict[str, set[str]]:
    """The names of the fields at each iteration."""
    found = defaultdict(set)
    for match in filter(None, map(_DUMP.fullmatch, output.names())):
        found[match[2]].add(match[1])
    if not found:
        raise Mismatch(Outcome.NO_OUTPUT, "there is no file named <field>.<iteration>.data")
    return found


def _final_iteration(output: Folder, final: Final) -> str:
    """Where the candidate's run ends. Past the reference's end, only a whole file of a graded field shows that."""
    graded = {iteration: names & final.dumps.keys() for iteration, names in _dumps(output).items()}
    for iteration in sorted(graded, reverse=True):
        for name in graded[iteration]:
            with suppress(Mismatch):
                if iteration <= final.iteration or _open(output, name, iteration, final):
                    return iteration
    return final.iteration


def _open(output: Folder, name: str, iteration: str, final: Final | None) -> tuple[Meta, str]:
    """A field's description, and the path of the data that has been found to fit it."""

    def describe(path: str) -> Meta:
        if final is not None and read_bytes(path) == final.dumps[name].meta_text:
            return final.dumps[name].meta
        meta = parse_meta(path)
        return meta._replace(size=meta.shape)

    def check_size(path: str) -> str:
        check_data_size(meta, path)
        return path

    meta = output.read(
        f"{name}.{iteration}.meta", describe, limits.MAX_HEADER_BYTES, final and f"{name}.{final.iteration}.meta"
    )
    return meta, output.read(f"{name}.{iteration}.data", check_size, like=final and f"{name}.{final.iteration}.data")


def _field(path: str, meta: Meta, records: range) -> Field:
    size = math.prod(meta.shape)
    runs = [(records[0], len(records))] if records.step == 1 else [(number, 1) for number in records]
    parts = [InFile(path, first * size * meta.dtype.itemsize, meta.dtype) for first, _ in runs]
    shape = (len(records), *meta.shape) if len(records) > 1 else meta.shape
    axes = ("record",) * (len(records) > 1) + ("k", "j", "i")[-len(meta.shape) :] if len(meta.shape) <= 3 else ()
    return Field(shape, meta.dtype, joined(parts, [size * length for _, length in runs]), axes)
