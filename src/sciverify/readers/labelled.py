"""xarray objects as fields, with their dimension names, coordinates and units."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np
import xarray as xr
from xarray.indexes import PandasMultiIndex

from sciverify.data.boxes import sliceable
from sciverify.data.field import Field, Role
from sciverify.data.sources import WINDOW, Source
from sciverify.data.special import Words
from sciverify.readers.arrays import merged
from sciverify.readers.cells import cell_fields
from sciverify.readers.everyday.labels import declared_labels, enum_labels
from sciverify.readers.everyday.netcdf import FILL_ATTRIBUTES, described, within_range
from sciverify.readers.everyday.records import as_words
from sciverify.readers.everyday.roles import frame_of
from sciverify.readers.objects import below, declared, without_units

_COMPUTED_BYTES = 256 << 20


def fields_of(name: str, data: xr.Dataset | xr.DataArray | xr.DataTree | xr.Variable) -> dict[str, Field]:
    """A DataArray's own name does not count. Its coordinates, like a dataset's variables, go under `name/`."""
    if isinstance(data, xr.DataTree):
        children = (fields_of(below(name, key), child) for key, child in data.children.items())
        return merged([fields_of(name, data.to_dataset(inherit=False)), *children])
    if isinstance(data, xr.Variable):
        data = xr.DataArray(data)
    # The levels of a stacked axis are coordinates too. Its tuples only repeat them, as text that allows no round-off.
    stacks = [key for key in data.dims if isinstance(data.xindexes.get(key), PandasMultiIndex)]
    places = merged(_fields(below(name, key), one.variable) for key, one in data.coords.items() if key not in stacks)
    own = (
        {name: data}
        if isinstance(data, xr.DataArray)
        else {below(name, key): one for key, one in data.data_vars.items()}
    )
    fields = merged([places, *(_fields(key, one.variable) for key, one in own.items())])
    frame_of(fields, coordinates=places)
    return merged([fields, {below(name, key): _text(data[key].variable, Role.INFO) for key in stacks}])


def _fields(name: str, variable: xr.Variable) -> dict[str, Field]:
    kind = variable.dtype.kind
    if kind in "biufc" and isinstance(variable.dtype, np.dtype):
        return {name: _numbers(variable)}
    if kind in "SU":
        return {name: _text(variable, Role.VALUE)}
    # `values` would make floats of pandas' integers with gaps.
    fields = cell_fields(name, variable.values if isinstance(variable.dtype, np.dtype) else variable.data)
    for field in fields.values():
        if field.shape[: variable.ndim] == variable.shape:
            field.axes = (*map(str, variable.dims), *field.axis_names[variable.ndim :])
    return fields if kind in "mM" else {key: declared(field, variable.attrs) for key, field in fields.items()}


def _text(variable: xr.Variable, role: Role) -> Words:
    axes, labels = tuple(map(str, variable.dims)), declared_labels(variable.attrs)
    return Words.lazy(variable.shape, lambda: as_words(variable.values), axes=axes, role=role, labels=labels)


def _numbers(variable: xr.Variable) -> Field:
    axes, kind = tuple(map(str, variable.dims)), variable.dtype.kind
    attributes = variable.attrs
    # A corner shows whether the data is a quantity, without loading it.
    if (units := without_units(variable[(slice(1),) * variable.ndim].data)[1]) is not None:
        variable, attributes = xr.Variable(axes, without_units(variable.data)[0]), {**attributes, "units": units}
    if variable.size <= WINDOW:
        field = Field.of(variable.values, axes=axes)
    else:  # it may be on disk, and larger than memory
        field = Field(variable.shape, variable.dtype, _source(variable), axes)
    field = described(field, attributes)
    field.labels = {**(field.labels or {}), **enum_labels(np.dtype(variable.encoding.get("dtype", variable.dtype)))}
    if not {"scale_factor", "add_offset", "_Unsigned"} & {*variable.encoding, *attributes}:  # or the range is as stored
        field = within_range(field, attributes)
    # xarray has turned the cells that these marked into NaN.
    masked = kind == "f" and any(variable.encoding.get(key) is not None for key in FILL_ATTRIBUTES)
    return replace(field, fills=(*field.fills, np.nan)) if masked else field


def _source(variable: xr.Variable) -> Source:
    """Any box of a Dask array may cost as much as all of it, so those boxes are large, and threads share them."""
    if variable.chunks is None:
        return sliceable(variable.shape, lambda: nullcontext(lambda box: variable[box].values))
    in_use: WeakValueDictionary[str, np.ndarray] = WeakValueDictionary()
    lock = threading.Lock()

    def compute(box: tuple[slice, ...]) -> np.ndarray:
        with lock:
            if (values := in_use.get(str(box))) is None:
                # Views keep only the array that owns the memory alive.
                values = in_use[str(box)] = np.require(variable[box].values, requirements=["C", "O"])
            return values

    return sliceable(variable.shape, lambda: nullcontext(compute), _COMPUTED_BYTES // variable.dtype.itemsize)
