"""Arrays, mappings and xarray objects in one .npz file, bit for bit.

NetCDF would change types and times on the way, and cannot hold a mapping of datasets.
"""

from __future__ import annotations

import json
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sciverify.data.errors import TaskError
from sciverify.data.run import Run
from sciverify.readers.everyday.labels import ATTRIBUTES, enum_codes

VERSION = 1
_LAYOUT = "layout.json"
_FILLS = ("_FillValue", "missing_value")
_Arrays = dict[str, np.ndarray]


def save(data: Any, path: Path) -> None:
    """Equal data gives equal bytes, so refreshing a baseline that has not changed leaves no trace."""
    if isinstance(data, Run):
        raise TaskError("a baseline is made from the path of a run, not from what `read` returns")
    arrays: _Arrays = {}
    layout = {"version": VERSION, "data": _describe(data, "", arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_LAYOUT), json.dumps(layout))
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
                np.save(stream, values, allow_pickle=False)


def load(path: Path) -> Any:
    try:
        with path.open("rb") as stream, np.load(stream) as arrays:
            layout = json.loads(arrays[_LAYOUT])
            if layout["version"] != VERSION:
                raise ValueError(f"it has version {layout['version']!r}, which this release cannot read")
            return _build(layout["data"], arrays)
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise TaskError(f"the baseline {path} cannot be read: {error}") from error


def _describe(data: Any, name: str, arrays: _Arrays) -> dict[str, Any]:
    def each(items: Mapping[Any, Any]) -> dict[str, Any]:
        return {str(key): _describe(item, f"{name}/{key}".lstrip("/"), arrays) for key, item in items.items()}

    if xr := sys.modules.get("xarray"):
        if isinstance(data, xr.DataTree):
            own = _describe(data.to_dataset(inherit=False), name, arrays)
            return {"kind": "tree", "own": own, "items": each(data.children)}
        if isinstance(data, xr.Dataset):
            return {"kind": "dataset", "items": each(data.variables), "coordinates": list(map(str, data.coords))}
        if isinstance(data, xr.DataArray):
            own = _describe(data.variable, name, arrays)
            return {"kind": "labelled", "own": own, "items": each(data.coords.variables)}
        if isinstance(data, xr.Variable):
            values, attributes = data.values, data.attrs
            enum = _enum_of(np.dtype(data.encoding.get("dtype", values.dtype)))
            if values.dtype.kind in "OT":
                # The text of one of cftime's dates leaves out its calendar.
                attributes = {"calendar": getattr(next(values.flat, None), "calendar", None)}
                values = np.array(list(map(str, values.flat)), str).reshape(values.shape)
            return {
                "kind": "variable",
                "own": _describe(values, name, arrays),
                "dims": list(map(str, data.dims)),
                "attrs": _chosen(attributes, ("units", *_FILLS, *ATTRIBUTES)),
                "encoding": _chosen(data.encoding, _FILLS),
                **enum,
            }
    if isinstance(data, Mapping):
        return {"kind": "mapping", "items": each(data)}
    values = np.asarray(data)
    bare = values.view(values.dtype.str) if (enum := _enum_of(values.dtype)) else values
    node = {"kind": "array", "values": _store(bare, name or "values", arrays), **enum}
    if np.ma.isMaskedArray(data):
        node["mask"] = _store(np.ma.getmaskarray(data), f"{node['values']}.mask", arrays)
    return node


def _enum_of(dtype: np.dtype) -> dict[str, Any]:
    """The labels that h5py keeps with a type, which `np.save` drops."""
    codes = enum_codes(dtype)
    return {"enum": {str(label): int(code) for label, code in codes.items()}} if codes else {}


def _with_enum(dtype: np.dtype, node: Mapping[str, Any]) -> np.dtype:
    return np.dtype(dtype, metadata={"enum": node["enum"]}) if "enum" in node else dtype


def _chosen(attributes: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    plain = {key: np.asarray(attributes[key]) for key in keys if key in attributes}
    return {key: value.tolist() for key, value in plain.items() if value.dtype.kind in "iufU"}


def _store(values: np.ndarray, name: str, arrays: _Arrays) -> str:
    while name in arrays or name == _LAYOUT:
        name += "_"
    arrays[name] = values
    return name


def _build(node: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    kind = node["kind"]
    if kind == "array":
        values = arrays[f"{node['values']}.npy"]
        values = values.view(_with_enum(values.dtype, node))
        return np.ma.masked_array(values, arrays[f"{node['mask']}.npy"]) if "mask" in node else values
    items = {key: _build(item, arrays) for key, item in node.get("items", {}).items()}
    if kind == "mapping":
        return items
    import xarray as xr

    if kind == "dataset":
        coordinates = {key: items.pop(key) for key in node["coordinates"]}
        return xr.Dataset(items, coordinates)
    own = _build(node["own"], arrays)
    if kind == "variable":
        stored = {"dtype": _with_enum(own.dtype, node)} if "enum" in node else {}
        return xr.Variable(node["dims"], own, node["attrs"], node["encoding"] | stored)
    if kind == "tree":
        return xr.DataTree(own, items)
    labelled = xr.DataArray(own, items)
    labelled.encoding = own.encoding
    return labelled
