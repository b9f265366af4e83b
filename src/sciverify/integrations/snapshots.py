"""Objects in memory in one .npz file, bit for bit.

What is stored are the fields that `compare` reads from them, so a baseline loses nothing that a comparison would see.
"""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Role
from sciverify.data.run import Run
from sciverify.data.special import Refused, Words
from sciverify.integrations import snapshots_v1
from sciverify.readers.arrays import fields_in, run_of_fields

VERSION = 2
_LAYOUT = "layout.json"
_Arrays = dict[str, np.ndarray]


def save(data: Any, path: Path) -> None:
    """Equal data gives equal bytes, so refreshing a baseline that has not changed leaves no trace."""
    if isinstance(data, Run):
        raise TaskError("a baseline is made from the path of a run, not from what `read` returns")
    arrays: _Arrays = {}
    fields = fields_in("", data)
    names = {field: name for name, field in fields.items()}
    layout = {"version": VERSION, "fields": {name: _describe(field, names, arrays) for name, field in fields.items()}}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_LAYOUT), json.dumps(layout))
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
                np.save(stream, values, allow_pickle=False)


def load(path: Path) -> Any:
    """What to pass as the reference."""
    try:
        with path.open("rb") as stream, np.load(stream) as arrays:
            layout = json.loads(arrays[_LAYOUT])
            if layout["version"] == 1:
                return snapshots_v1.build(layout["data"], arrays)
            if layout["version"] != VERSION:
                raise ValueError(f"it has version {layout['version']!r}, which this release cannot read")
            fields: dict[str, Field] = {}
            for name, node in layout["fields"].items():
                fields[name] = _build(node, fields, arrays)
            return run_of_fields(fields)
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise TaskError(f"the baseline {path} cannot be read: {error}") from error


def _describe(field: Field, names: Mapping[Field, str], arrays: _Arrays) -> dict[str, Any]:
    name = names[field] or "values"
    node: dict[str, Any] = {key: getattr(field, key) for key in ("shape", "axes", "role", "units", "labels")}
    node["history"] = field.rows is not None
    node["coordinates"] = {key: names[place] for key, place in field.coordinates().items()}
    node["fills"] = [_store(np.asarray(fill), f"{name}.fill{n}", arrays) for n, fill in enumerate(field.fills)]
    if isinstance(field.source, Refused):
        node["refused"] = field.source.cause
    elif isinstance(field, Words):
        node["words"] = field.words()
    else:
        node["values"] = _store(field.stored().reshape(field.shape), name, arrays)
    if field.mask is not None:
        mask = Field(field.shape, np.dtype(bool), field.mask)
        node["mask"] = _store(mask.stored().reshape(field.shape), f"{name}.mask", arrays)
    return node


def _store(values: np.ndarray, name: str, arrays: _Arrays) -> str:
    while name in arrays or name == _LAYOUT:
        name += "_"
    arrays[name] = values.view(values.dtype.str)  # `np.save` warns of an enum's labels, which the layout has
    return name


def _build(node: Mapping[str, Any], fields: Mapping[str, Field], arrays: Mapping[str, np.ndarray]) -> Field:
    if "refused" in node:
        field = Refused(node["refused"]).field()
    elif "words" in node:
        field = Words.lazy(tuple(node["shape"]), node["words"].copy)
    else:
        field = Field.of(arrays[f"{node['values']}.npy"])
    return replace(
        field,
        axes=tuple(node["axes"]),
        role=Role(node["role"]),
        units=node["units"],
        labels=node["labels"],
        rows=np.arange(field.shape[0]) if node["history"] else None,
        coordinates=lambda: {key: fields[name] for key, name in node["coordinates"].items()},
        fills=tuple(arrays[f"{name}.npy"][()] for name in node["fills"]),
        mask=Field.of(arrays[f"{node['mask']}.npy"]).source if "mask" in node else None,
    )
