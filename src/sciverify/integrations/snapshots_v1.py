"""Reading the baselines of version 1, which describe the objects themselves and not their fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np


def build(node: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """The array, mapping or xarray object that was stored."""
    kind = node["kind"]
    if kind == "array":
        values = arrays[f"{node['values']}.npy"]
        values = values.view(_with_enum(values.dtype, node))
        return np.ma.masked_array(values, arrays[f"{node['mask']}.npy"]) if "mask" in node else values
    items = {key: build(item, arrays) for key, item in node.get("items", {}).items()}
    if kind == "mapping":
        return items
    import xarray as xr

    if kind == "dataset":
        coordinates = {key: items.pop(key) for key in node["coordinates"]}
        return xr.Dataset(items, coordinates)
    own = build(node["own"], arrays)
    if kind == "variable":
        stored = {"dtype": _with_enum(own.dtype, node)} if "enum" in node else {}
        return xr.Variable(node["dims"], own, node["attrs"], node["encoding"] | stored)
    if kind == "tree":
        return xr.DataTree(own, items)
    labelled = xr.DataArray(own, items)
    labelled.encoding = own.encoding
    return labelled


def _with_enum(dtype: np.dtype, node: Mapping[str, Any]) -> np.dtype:
    return np.dtype(dtype, metadata={"enum": node["enum"]}) if "enum" in node else dtype
