"""Any HDF5 file, NetCDF-4 included."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Words
from sciverify.readers.everyday.bookkeeping import is_bookkeeping
from sciverify.readers.everyday.hdf5_contents import Contents
from sciverify.readers.everyday.netcdf import (
    FILL_ATTRIBUTES,
    Stored,
    attribute_fields,
    described,
    netcdf_frame,
    within_range,
)
from sciverify.readers.everyday.records import add_fields, members
from sciverify.readers.everyday.roles import find_history, frame_of, is_time
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File
from sciverify.readers.hdf5 import open_headers
from sciverify.readers.netcdf_classic import Header, Variable


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, load)


def load(file: File, model: File | None) -> Frame:
    with open_headers(file.path) as root:
        contents = Contents(file.path, root, model)
        is_netcdf = file.format == "netcdf" or "_NCProperties" in root.attrs
    if is_netcdf:
        return netcdf_frame(file.path, contents.variables, contents.unlimited, contents.attributes)
    return hdf5_frame(file.path, contents.variables, contents.attributes, contents.fills, increasing=model is None)


def hdf5_frame(
    path: str | None,
    variables: Mapping[str, Stored],
    attributes: Mapping[str, Any],
    fills: Mapping[str, Any],
    increasing: bool = True,
) -> Frame:
    """Datasets, and the numeric attributes of them and of their groups. The arguments are as in `Contents`."""
    fields: dict[str, Field] = {}
    attributes = dict(attributes)
    for name, (field, own) in variables.items():
        # The reference's fill value holds for both sides. A candidate's says only how it stores its numbers.
        if name in fills:
            field = replace(field, fills=(fills[name],))
        add_fields(fields, members(name, within_range(described(field, own), own, path) if own else field, path))
        add_fields(attributes, {f"{name}@{key}": own[key] for key in own if key not in FILL_ATTRIBUTES})
    for name, value in attributes.items():
        key = name.rpartition("@")[2]
        role = Role.INFO if is_bookkeeping(key) else Role.VALUE
        clock = is_time(key) and np.size(value) == 1 and bool(variables)
        add_fields(fields, attribute_fields(name, value, Role.TIME if clock else role))
    frame = frame_of(fields)
    find_history(fields, increasing)
    return frame


def netcdf_header(path: str) -> Header:
    """The root group of a NetCDF-4 file, in the form that a classic file has."""
    with open_headers(path) as root:
        contents = Contents(path, root)
    dimensions: dict[str, int] = {}
    variables = {}
    for name, (field, attributes) in contents.variables.items():
        if "/" not in name:
            dimensions |= dict(zip(field.axes, field.shape, strict=False))
            dtype = np.dtype("S1") if isinstance(field, Words) else field.dtype
            stride = math.prod(field.shape[1:]) * dtype.itemsize if contents.unlimited & {*field.axes[:1]} else 0
            variables[name] = Variable(path, field.axes, field.shape, dtype, {**attributes}, 0, stride, field.source)
    own = {name[1:]: value for name, value in contents.attributes.items() if name.startswith("@")}
    return Header(dimensions, own, variables)
