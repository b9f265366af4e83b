"""Any HDF5 file, NetCDF-4 included. Links and storage that lead to other files are never followed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import h5py
import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Refused, Words
from sciverify.readers.everyday.bookkeeping import is_bookkeeping
from sciverify.readers.everyday.netcdf import (
    Stored,
    attribute_fields,
    described,
    load_netcdf,
    netcdf_frame,
    within_range,
)
from sciverify.readers.everyday.records import as_words, check_text_size, members
from sciverify.readers.everyday.roles import find_history, frame_of, is_time
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File
from sciverify.readers.hdf5 import (
    HARMLESS_CHUNK_BYTES,
    attribute,
    chunk_bytes,
    dataset_sources,
    open_file,
    open_headers,
    stored_elsewhere,
)
from sciverify.readers.hdf5_chunks import box_reader
from sciverify.readers.netcdf_classic import Header, Variable

_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"
_STRUCTURAL = ("DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "_Netcdf4Coordinates", "_Netcdf4Dimid")
_MAX_LINK_STEPS = 128


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, load)


def load(file: File, model: File | None) -> Frame:
    with open_headers(file.path) as root:
        contents = Contents(file.path, root, model)
        if file.format == "netcdf" or "_NCProperties" in root.attrs:
            return netcdf_frame(contents.variables, contents.unlimited, contents.attributes)
    fields: dict[str, Field] = {}
    attributes = dict(contents.attributes)
    for name, (field, own) in contents.variables.items():
        # The reference's fill value holds for both sides. A candidate's says only how it stores its numbers.
        if model is None and name in contents.fills:
            field = replace(field, fills=(contents.fills[name],))
        fields |= members(name, within_range(described(field, own), own))
        attributes |= {f"{name}@{key}": own[key] for key in own if key not in ("_FillValue", "missing_value")}
    for name, value in attributes.items():
        key = name.rpartition("@")[2]
        role = Role.INFO if is_bookkeeping(key) else Role.VALUE
        clock = is_time(key) and np.size(value) == 1 and bool(contents.variables)
        for member, field in attribute_fields(name, value, Role.TIME if clock else role).items():
            fields.setdefault(member, field)
    frame = frame_of(fields)
    find_history(fields, increasing=model is None)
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


class Contents:
    """The datasets of an open file by path, its groups' attributes as `group@name`, and its unlimited dimensions."""

    def __init__(self, path: str, root: h5py.File, model: File | None = None) -> None:
        self.path, self.model = path, model
        self.variables: dict[str, Stored] = {}
        self.attributes: dict[str, Any] = {}
        self.unlimited: set[str] = set()
        self.fills: dict[str, Any] = {}
        self._root = root["/"]
        self._datasets: dict[str, h5py.Dataset] = {}
        self._links = 0
        self._walk(root, "", (root["/"].id,))
        self._names = {dataset.id: _own_name(dataset) for dataset in self._datasets.values()}
        for name, dataset in self._datasets.items():
            attributes = _attributes(path, dataset)
            is_scale = str(attributes.get("CLASS")) == "DIMENSION_SCALE" and dataset.ndim == 1
            if is_scale and dataset.maxshape == (None,):
                self.unlimited.add(self._names[dataset.id])
            if not str(attributes.get("NAME")).startswith(_ONLY_A_DIMENSION):
                field = self._field(name, dataset)
                if not isinstance(field.source, Refused):
                    field.axes = (self._names[dataset.id],) if is_scale else self._axes(dataset)
                    declared = dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
                    if declared and dataset.dtype.kind in "iuf" and dataset.fillvalue != 0:
                        self.fills[name] = dataset.fillvalue
                self.variables[name.replace(_RENAMED, "")] = Stored(field, attributes)

    def _walk(self, group: h5py.Group, place: str, ancestors: tuple[Any, ...]) -> None:
        if len(ancestors) > limits.MAX_FOLDER_DEPTH:
            raise ValueError(f"its groups are nested more than {limits.MAX_FOLDER_DEPTH} deep")
        self._links += len(group)
        if self._links > limits.MAX_FIELDS:
            raise ValueError(f"it holds more than {limits.MAX_FIELDS} objects")
        claim(self.path, 1024 * len(group), f"{self._links} or more objects", place)
        self.attributes |= {f"{place[:-1]}@{key}": value for key, value in _attributes(self.path, group).items()}
        for key in group.id:
            if b"/" in key:
                continue
            name, item = place + key.decode(errors="replace"), self._follow(group, key)
            if isinstance(item, str):
                self._refuse(name, item)
            elif isinstance(item, h5py.Group):
                if item.id not in ancestors:
                    self._walk(item, f"{name}/", (*ancestors, item.id))
            elif isinstance(item, h5py.Dataset):
                if stored_elsewhere(item):
                    self._refuse(name, "keeps its values in other files, which are not read")
                else:
                    self._datasets[name] = item

    def _follow(self, item: h5py.HLObject, key: bytes) -> h5py.HLObject | str:
        """What a link leads to, or why it is not followed. Step by step, since the library would leave the file."""
        left = [key]
        for _ in range(_MAX_LINK_STEPS):
            if not left:
                return item
            if (step := left.pop()) in (b"", b"."):
                continue
            if not isinstance(item, h5py.Group) or not item.id.links.exists(step):
                return "is a link to nothing"
            link = item.id.links.get_info(step).type
            if link == h5py.h5l.TYPE_HARD:
                item = item[step]
            elif link == h5py.h5l.TYPE_SOFT:
                target = item.id.links.get_val(step)
                item = self._root if target.startswith(b"/") else item
                left += reversed(target.split(b"/", _MAX_LINK_STEPS))
            else:
                return "is a link to another file, which is not followed"
        return f"is a link that loops, or takes more than {_MAX_LINK_STEPS} steps"

    def _refuse(self, name: str, cause: str) -> Field:
        self.variables[name] = Stored(Refused(f"{self.path}: {name} {cause}").field(), {})
        return self.variables[name].field

    def _field(self, name: str, dataset: h5py.Dataset) -> Field:
        dtype, shape = dataset.dtype, dataset.shape
        if shape is None:
            return Field.of(np.empty(0))
        # A chunk is unpacked whole, so a small file could otherwise make us allocate gigabytes.
        chunk = chunk_bytes(dataset)
        if self.model is not None and chunk > HARMLESS_CHUNK_BYTES and chunk > 4 * self._largest_in_reference:
            return self._refuse(name, "has chunks far larger than the reference's arrays")
        if h5py.check_string_dtype(dtype) or h5py.check_ref_dtype(dtype):
            return Words.lazy(shape, partial(_words, self.path, dataset.name), role=Role.INFO)
        return Field(shape + dtype.shape, dtype.base, dataset_sources(self.path, dataset)[0])

    @cached_property
    def _largest_in_reference(self) -> int:
        assert self.model is not None
        fields = load_netcdf(self.model, None).fields.values()
        return max((field.size * field.dtype.itemsize for field in fields), default=0)

    def _axes(self, dataset: h5py.Dataset) -> tuple[str, ...]:
        """The names of the dimension scales, or else the dimension labels; none unless every axis has one."""
        names: list[Any] = []
        if "DIMENSION_LIST" in dataset.attrs:
            for scales in dataset.attrs["DIMENSION_LIST"]:
                local = len(scales) and type(scales[0]) is h5py.Reference and scales[0]
                names.append(local and self._names.get(h5py.h5r.dereference(scales[0], dataset.id)))
        if not (names and all(names)) and "DIMENSION_LABELS" in dataset.attrs:
            names = as_words(dataset.attrs["DIMENSION_LABELS"])
        return tuple(names) if all(names) and len(names) == dataset.ndim and not dataset.dtype.shape else ()


def _own_name(dataset: h5py.Dataset) -> str:
    """The last part of its path, which a soft link to it does not change."""
    return str(h5py.h5i.get_name(dataset.id).decode(errors="replace").rpartition("/")[2])


def _attributes(path: str, item: h5py.HLObject) -> dict[str, Any]:
    """Those that are one text, or hold numbers."""
    found: dict[str, Any] = {}
    if count := len(item.attrs):
        claim(path, 512 * count, f"{count} attributes on one object", item.name)
    for key in item.attrs:
        try:
            value = None if key in _STRUCTURAL or key == "_nc3_strict" else attribute(path, item, key)
        except (OSError, TypeError):  # a type that h5py cannot convert
            continue
        array = np.asarray(value)
        if array.dtype.kind in "biufc":
            found[key] = array.reshape(())[()] if array.size == 1 else array
        elif array.dtype.names or (array.dtype.hasobject and array.size and isinstance(array.flat[0], np.ndarray)):
            found[key] = array.reshape(()) if array.size == 1 else array
        elif array.size == 1 and isinstance(array.item(), str | bytes):
            found[key] = as_words(array)[0]
    return found


def _words(path: str, name: str) -> list[str]:
    with open_file(path) as file:
        check_text_size(file[name].nbytes)
        return as_words(box_reader(file[name])(()))
