"""h5py's and netCDF4's open files, groups and variables, which mean what they would if read by path.

They are read through their own library, since they may have no path, or changes that it does not show yet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sciverify.data.boxes import from_array
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame
from sciverify.data.special import Words
from sciverify.readers.everyday.netcdf import Stored, netcdf_frame
from sciverify.readers.everyday.records import add_fields, as_words
from sciverify.readers.lists import check_depth
from sciverify.readers.objects import below, is_a


def open_fields(name: str, item: Any) -> dict[str, Field]:
    return dict((_hdf5 if is_a(item, "h5py", "HLObject") else _netcdf)(name, item).fields)


def _hdf5(name: str, root: Any) -> Frame:
    import h5py

    from sciverify.readers.everyday.hdf5 import hdf5_frame
    from sciverify.readers.everyday.hdf5_contents import attributes_of, declared_fill
    from sciverify.readers.hdf5_dataset import Dataset

    if not root:
        raise ReadError("part of a file that is closed")
    variables: dict[str, Stored] = {}
    attributes: dict[str, Any] = {}
    fills = {}
    for place, item in _walk(name, root, lambda item: item if isinstance(item, h5py.Group) else {}):
        if item is None:
            raise ReadError(f"a group in which {place} is a link to nothing")
        own = attributes_of(item, {key: key for key in item.attrs}, item.attrs.__getitem__)
        if not isinstance(item, h5py.Dataset):
            add_fields(attributes, {f"{place}@{key}": value for key, value in own.items()})
            continue
        values = np.empty(0) if item.shape is None else item[...]
        add_fields(variables, {place: Stored(_field(values, _axes(item)), own)})
        if (fill := declared_fill(Dataset(item.id))) is not None:
            fills[place] = fill
    return hdf5_frame(None, variables, attributes, fills)


def _axes(dataset: Any) -> tuple[str, ...]:
    """The names of the dimension scales, or else the dimension labels; none unless every axis has one."""
    paths = [dataset.name] if dataset.is_scale else [axis[0].name if len(axis) else "" for axis in dataset.dims]
    names = [path.rpartition("/")[2] for path in paths] if all(paths) else [axis.label for axis in dataset.dims]
    return tuple(names) if all(names) else ()


def _netcdf(name: str, root: Any) -> Frame:
    variables: dict[str, Stored] = {}
    attributes: dict[str, Any] = {}
    unlimited: set[str] = set()
    for place, item in _walk(name, root, lambda item: {**item.variables, **item.groups} if _is_group(item) else {}):
        own = {key: item.getncattr(key) for key in item.ncattrs()}
        if _is_group(item):
            attributes |= {f"{place}@{key}": value for key, value in own.items()}
            unlimited |= {key for key, dimension in item.dimensions.items() if dimension.isunlimited()}
        else:
            variables[place] = Stored(_field(_as_stored(item), item.dimensions), own)
    return netcdf_frame(None, variables, unlimited, attributes)


def _is_group(item: Any) -> bool:
    return is_a(item, "netCDF4", "Dataset")


def _as_stored(variable: Any) -> np.ndarray:
    """The library would mask values that only overshoot their valid range, and unpack in single precision."""
    mask, scale = variable.mask, variable.scale
    variable.set_auto_maskandscale(False)
    try:
        return np.asarray(variable[...])
    finally:
        variable.set_auto_mask(mask)
        variable.set_auto_scale(scale)


def _walk(name: str, item: Any, members: Callable[[Any], Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    check_depth(depth)
    yield name, item
    for key, member in members(item).items():
        yield from _walk(below(name, key), member, members, depth + 1)


def _field(values: np.ndarray, axes: tuple[str, ...]) -> Field:
    axes = axes if len(axes) == values.ndim else ()
    if values.dtype.kind == "O" and all(isinstance(item, str | bytes) for item in values.flat):
        return Words.lazy(values.shape, lambda: as_words(values), axes=axes, role=Role.INFO)
    return Field(values.shape, values.dtype, from_array(values), axes)
