"""Gkeyll's files as a run: numbered frames, time series and multi-block descriptions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Key, Run, Series
from sciverify.readers.files import File
from sciverify.readers.gkeyll.dynvectors import history
from sciverify.readers.gkeyll.parser import Dynvector, FileType, GridFile, Header, parse
from sciverify.readers.gkeyll.quantities import quantities_of, split

_FRAME = re.compile(r"(.+)_(0|[1-9][0-9]{0,17})\.gkyl", re.DOTALL)
_LABELS = ("polyOrder", "basisType", "topo_file", "app_name", "ndim", "num_blocks")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    grouped: dict[str, dict[Key, File]] = defaultdict(dict)
    for file in files:
        if unknown := file.options.keys() - {"format"}:
            raise TaskError(f"{file.name}: the format gkyl has no option {min(unknown)!r}")
        name, key = _name_and_key(file)
        grouped[name].setdefault(key, file)
    originals = [
        file for ours in (reference.series.values() if reference else ()) for file in ours.terms.get("gkyl_files", ())
    ]
    by_name = {file.name: file for file in originals}
    lone = originals[0] if reference and reference.lone and len(originals) == len(files) == 1 else None
    has_blocks = any(re.search(r"_b[0-9]+-", name) for name in grouped)
    for name, frames in grouped.items():
        entries = {
            key: Entry((file.name,), partial(_load, file, lone or by_name.get(file.name, file), has_blocks))
            for key, file in sorted(frames.items(), key=lambda frame: -1 if frame[0] is None else frame[0])
        }
        yield Series(name, "gkyl", entries, terms={"gkyl_files": list(frames.values())})


def _name_and_key(file: File) -> tuple[str, Key]:
    match = _FRAME.fullmatch(file.name)
    return (match[1], int(match[2])) if match else (file.name.removesuffix(".gkyl"), None)


def _load(file: File, original: File, has_blocks: bool) -> Frame:
    """`original` is the reference's file, which decides how the components are named and grouped."""
    name = _name_and_key(original)[0].rpartition("/")[2]
    stored = parse(file.path)
    if isinstance(stored, Dynvector):
        return Frame(history(stored, _unreserved(name)), damage=stored.damage and f"{file.name}: {stored.damage}")
    meta = (stored if isinstance(stored, Header) else stored.header).meta()
    fields = {"time": Field.of(np.float64(_number(meta, "time")), role=Role.TIME)} if "time" in meta else {}
    labels = {label: str(meta[label]) for label in _LABELS if label in meta}
    if isinstance(stored, GridFile):
        labels["the grid"] = " x ".join(map(str, stored.cells)) + f" cells of {stored.shape[-1]} components"
        model = stored if original is file else parse(original.path)
        quantities = quantities_of(model, name) if isinstance(model, GridFile) else []
        fields |= _bounds(stored)
        whole = _whole(stored)
        fits = sum(quantity.width for quantity in quantities) == whole.shape[-1]
        fields |= split(whole, quantities) if fits else {_unreserved(name): whole}
    elif stored.file_type == FileType.BLOCK_TOPOLOGY:
        shape = (_number(meta, "num_blocks"), _number(meta, "ndim"), 2, 3)
        connections = np.array(meta["connections"], np.int64).reshape(shape)
        fields["connections"] = Field.of(connections, axes=("block", "direction", "edge", "target"))
    else:
        # The values are in the blocks' own files, so without them this file must not earn a pass.
        fields["frame"] = Field.of(_number(meta, "frame"), role=Role.VALUE if has_blocks else Role.INFO)
    return Frame(fields, labels)


def _unreserved(name: str) -> str:
    return "values" if name == "time" or name.endswith("_bounds") else name


def _number(meta: Mapping[str, Any], key: str) -> Any:
    if type(meta.get(key)) not in (int, float):
        raise ValueError(f"the metadata has no number under {key!r}")
    return meta[key]


def _whole(grid: GridFile) -> Field:
    axes = (*(f"i{axis}" for axis in range(len(grid.cells))), "component")
    return Field(grid.shape, grid.dtype, grid.source, axes, grid.layout, coordinates=partial(_centres, grid))


def _bounds(grid: GridFile) -> dict[str, Field]:
    """Each axis has its own scale: velocities can be ten orders of magnitude above lengths."""
    return {
        f"x{axis}_bounds": Field.of(ends, axes=("edge",), role=Role.GRID, scale_hint=abs(ends[1] - ends[0]))
        for axis, ends in enumerate(zip(grid.lower, grid.upper, strict=True))
    }


@np.errstate(all="ignore")
def _centres(grid: GridFile) -> dict[str, Field]:
    centres = {}
    for axis, (cells, lower, upper) in enumerate(zip(grid.cells, grid.lower, grid.upper, strict=True)):
        indices = np.arange(grid.shape[axis]) - (grid.shape[axis] - cells) // 2
        centres[f"x{axis}"] = Field.of(lower + (indices + 0.5) * (upper - lower) / cells, axes=(f"i{axis}",))
    return centres
