"""xarray objects as fields, with their dimension names, coordinates and units."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import xarray as xr

from sciverify.data.boxes import sliceable
from sciverify.data.field import Field
from sciverify.data.sources import WINDOW
from sciverify.data.special import Words
from sciverify.readers.everyday.labels import declared_labels, enum_labels
from sciverify.readers.everyday.netcdf import FILL_ATTRIBUTES, described, within_range
from sciverify.readers.everyday.records import as_words
from sciverify.readers.everyday.roles import frame_of
from sciverify.readers.objects import field_of_dates, without_units


def fields_of(name: str, data: xr.Dataset | xr.DataArray | xr.DataTree | xr.Variable) -> dict[str, Field]:
    """A DataArray's own name does not count. Its coordinates, like a dataset's variables, go under `name/`."""
    prefix = f"{name}/" if name else ""
    if isinstance(data, xr.DataTree):
        fields = fields_of(name, data.to_dataset(inherit=False))
        for key, child in data.children.items():
            fields |= fields_of(f"{prefix}{key}", child)
        return fields
    if isinstance(data, xr.Variable):
        data = xr.DataArray(data)
    variables = {f"{prefix}{key}": coordinate.variable for key, coordinate in data.coords.items()}
    coordinates = set(variables)
    if isinstance(data, xr.DataArray):
        variables[name] = data.variable
    else:
        variables |= {f"{prefix}{key}": values.variable for key, values in data.data_vars.items()}
    fields = {key: _field(variable) for key, variable in variables.items()}
    return dict(frame_of(fields, coordinates=coordinates).fields)


def _field(variable: xr.Variable) -> Field:
    axes, kind = tuple(map(str, variable.dims)), variable.dtype.kind
    if kind in "mM":
        return field_of_dates(variable.values, axes)
    if kind not in "biufc" or not isinstance(variable.dtype, np.dtype):
        # The text of one of cftime's dates leaves out its calendar.
        first = next(variable[(slice(1),) * variable.ndim].values.flat, None)
        calendar = getattr(first, "calendar", variable.attrs.get("calendar"))
        labels = None if calendar is None else declared_labels({"calendar": calendar})
        return Words.lazy(variable.shape, lambda: as_words(variable.values), axes=axes, labels=labels)
    attributes = variable.attrs
    # A corner shows whether the data is a quantity, without loading it.
    if (units := without_units(variable[(slice(1),) * variable.ndim].data)[1]) is not None:
        variable, attributes = xr.Variable(axes, without_units(variable.data)[0]), {**attributes, "units": units}
    if variable.size <= WINDOW:
        field = Field.of(variable.values, axes=axes)
    else:  # it may be on disk, and larger than memory
        source = sliceable(variable.shape, lambda: nullcontext(lambda box: variable[box].values))
        field = Field(variable.shape, variable.dtype, source, axes)
    field = described(field, attributes)
    field.labels = {**(field.labels or {}), **enum_labels(np.dtype(variable.encoding.get("dtype", variable.dtype)))}
    if not {"scale_factor", "add_offset", "_Unsigned"} & {*variable.encoding, *attributes}:  # or the range is as stored
        field = within_range(field, attributes)
    # xarray has turned the cells that these marked into NaN.
    masked = kind == "f" and any(variable.encoding.get(key) is not None for key in FILL_ATTRIBUTES)
    return replace(field, fills=(*field.fills, np.nan)) if masked else field
