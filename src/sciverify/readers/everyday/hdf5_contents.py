"""What an HDF5 file holds. Links and storage that lead to other files are never followed."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import h5py
import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim
from sciverify.data.field import Field, Role
from sciverify.data.isolation import brief_calls
from sciverify.data.sources import InMemory, Source
from sciverify.data.special import Refused, Words
from sciverify.readers.everyday.netcdf import Stored, load_netcdf
from sciverify.readers.everyday.records import Records, add_fields, as_words, check_text_size, without_objects
from sciverify.readers.files import File
from sciverify.readers.hdf5 import (
    HARMLESS_CHUNK_BYTES,
    attribute,
    chunk_bytes,
    dataset_sources,
    open_file,
)
from sciverify.readers.hdf5_chunks import box_reader, read_whole
from sciverify.readers.hdf5_dataset import Dataset, member
from sciverify.readers.text import decoded

_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"
_STRUCTURAL = frozenset(
    (
        *("DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"),
        *("_Netcdf4Coordinates", "_Netcdf4Dimid", "_NCProperties", "_nc3_strict"),
    )
)
_MAX_LINK_STEPS = 128
# Opening the file again costs more than reading a small dataset, so those are read at once, up to a total.
_SMALL_BYTES, _BYTES_PER_CHUNK, _MOST_HELD_BYTES, _HELD_PER_FILE_BYTE = 256 << 10, 1024, 32 << 20, 4


class Contents:
    """The datasets of an open file by path, its groups' attributes as `group@name`, and its unlimited dimensions.

    `fills` has the fill values that HDF5 itself was given.
    """

    def __init__(self, path: str, root: h5py.File, model: File | None = None) -> None:
        self.path, self.model = path, model
        self.variables: dict[str, Stored] = {}
        self.attributes: dict[str, Any] = {}
        self.unlimited: set[str] = set()
        self.fills: dict[str, Any] = {}
        self._root = member(root, b"/")
        self._datasets: dict[str, Dataset] = {}
        self._links = 0
        self._room = min(_HELD_PER_FILE_BYTE * os.path.getsize(model.path if model else path), _MOST_HELD_BYTES)
        self._walk(self._root, "", (self._root.id,))
        for name, dataset in self._datasets.items():
            self._add_dataset(name, dataset)

    def _walk(self, group: h5py.Group, place: str, ancestors: tuple[Any, ...]) -> None:
        if len(ancestors) > limits.MAX_FOLDER_DEPTH:
            raise ValueError(f"its groups are nested more than {limits.MAX_FOLDER_DEPTH} deep")
        self._links += (count := len(group))
        if self._links > limits.MAX_FIELDS:
            raise ValueError(f"it holds more than {limits.MAX_FIELDS} objects")
        claim(self.path, 1024 * count, f"{self._links} or more objects", place)
        self._add_attributes(place[:-1], group)
        keys: list[bytes] = []
        group.id.links.iterate(keys.append)
        for key in (key for key in keys if b"/" not in key):
            name, item = place + decoded(key), self._follow(group, key)
            if isinstance(item, str):
                self._refuse(name, item)
            elif isinstance(item, h5py.Datatype):
                self._add_attributes(name, item)
            elif isinstance(item, h5py.Group):
                if item.id not in ancestors:
                    self._walk(item, f"{name}/", (*ancestors, item.id))
            elif item.stored_elsewhere:
                self._refuse(name, "keeps its values in other files, which are not read")
            else:
                add_fields(self._datasets, {name: item})

    def _follow(self, item: h5py.HLObject, key: bytes) -> h5py.HLObject | str:
        """What a link leads to, or why it is not followed. Step by step, since the library would leave the file."""
        left = [key]
        for _ in range(_MAX_LINK_STEPS):
            if not left:
                return item
            if (step := left.pop()) in (b"", b"."):
                continue
            if not isinstance(item, h5py.Group) or not (links := item.id.links).exists(step):
                return "is a link to nothing"
            link = links.get_info(step).type
            if link == h5py.h5l.TYPE_HARD:
                item = member(item, step)
            elif link == h5py.h5l.TYPE_SOFT:
                target = links.get_val(step)
                item = self._root if target.startswith(b"/") else item
                left += reversed(target.split(b"/", _MAX_LINK_STEPS))
            else:
                return "is a link to another file, which is not followed"
        return f"is a link that loops, or takes more than {_MAX_LINK_STEPS} steps"

    def _refuse(self, name: str, cause: str) -> None:
        add_fields(self.variables, {name: Stored(Refused(f"{self.path}: {name} {cause}").field(), {})})

    def _add_attributes(self, name: str, item: h5py.HLObject) -> None:
        found = self._attributes(item, self._attribute_names(name, item))
        add_fields(self.attributes, {f"{name}@{key}": value for key, value in found.items()})

    def _attribute_names(self, name: str, item: h5py.HLObject) -> dict[str, bytes]:
        keys: list[bytes] = []
        if count := h5py.h5a.get_num_attrs(item.id):
            claim(self.path, 512 * count, f"{count} attributes on one object", name)
            h5py.h5a.iterate(item.id, keys.append)
        return {decoded(key): key for key in keys}

    def _attributes(self, item: h5py.HLObject, keys: dict[str, bytes]) -> dict[str, Any]:
        return attributes_of(item, keys, partial(attribute, self.path, item))

    def _add_dataset(self, name: str, dataset: Dataset) -> None:
        keys = self._attribute_names(name, dataset)
        attributes = self._attributes(dataset, keys)
        is_scale = str(attributes.get("CLASS")) == "DIMENSION_SCALE" and len(dataset.shape or ()) == 1
        if is_scale and dataset.maxshape == (None,):
            self.unlimited.add(self._names[dataset.id])
        if str(attributes.get("NAME")).startswith(_ONLY_A_DIMENSION):
            return
        chunk = chunk_bytes(dataset) if dataset.chunks else 0
        # A chunk is unpacked whole, so a small file could otherwise make us allocate gigabytes.
        if self.model and chunk > HARMLESS_CHUNK_BYTES and chunk > 4 * self._largest_in_model:
            self._refuse(name, "has chunks far larger than the reference's arrays")
            return
        field = self._field(dataset, chunk)
        field.axes = (self._names[dataset.id],) if is_scale else self._axes(dataset, keys)
        name = name.replace(_RENAMED, "")
        add_fields(self.variables, {name: Stored(field, attributes)})
        if self.model is None and (fill := declared_fill(dataset)) is not None:
            self.fills[name] = fill

    def _field(self, dataset: Dataset, chunk: int) -> Field:
        dtype, shape = dataset.dtype, dataset.shape
        if shape is None:
            return Field.of(np.empty(0))
        if h5py.check_string_dtype(dtype) or h5py.check_ref_dtype(dtype):
            return Words.lazy(shape, partial(_words, self.path, h5py.h5i.get_name(dataset.id)), role=Role.INFO)
        held = self._held(dataset, chunk) if dtype.kind in "biufc" else None
        source = held or dataset_sources(self.path, dataset)[0]
        if dtype.base.names and dtype.hasobject:
            source = Records(source, dataset_sources(self.path, dataset, part=without_objects(dtype))[0])
        return Field(shape + dtype.shape, dtype.base, source)

    def _held(self, dataset: Dataset, chunk: int) -> Source | None:
        """The values of a small dataset. One that cannot be read is a fault only where it is compared."""
        size = math.prod(dataset.shape) * dataset.dtype.itemsize
        if chunks := dataset.chunks:
            count = math.prod(-(-length // step) for length, step in zip(dataset.shape, chunks, strict=True))
            size = count * (chunk + _BYTES_PER_CHUNK)
        with suppress(OSError, RuntimeError):
            if 0 < size <= _SMALL_BYTES and (size := max(size, dataset.id.get_storage_size())) <= self._room:
                self._room -= size
                return InMemory(read_whole(dataset))
        return None

    @cached_property
    def _names(self) -> dict[Any, str]:
        """The last part of each dataset's path, which a soft link to it does not change."""
        return {one.id: decoded(h5py.h5i.get_name(one.id)).rpartition("/")[2] for one in self._datasets.values()}

    @cached_property
    def _largest_in_model(self) -> int:
        assert self.model is not None
        fields = load_netcdf(self.model, None).fields.values()
        return max((field.size * field.dtype.itemsize for field in fields), default=0)

    def _axes(self, dataset: Dataset, attributes: Collection[str]) -> tuple[str, ...]:
        """The names of the dimension scales, or else the dimension labels; none unless every axis has one."""
        names: list[Any] = []
        if "DIMENSION_LIST" in attributes:
            for scales in dataset.attrs["DIMENSION_LIST"]:
                local = len(scales) and type(scales[0]) is h5py.Reference and scales[0]
                names.append(local and self._names.get(h5py.h5r.dereference(scales[0], dataset.id)))
        if not (names and all(names)) and "DIMENSION_LABELS" in attributes:
            names = as_words(dataset.attrs["DIMENSION_LABELS"])
        return tuple(names) if all(names) and len(names) == len(dataset.shape or ()) and not dataset.dtype.shape else ()


def attributes_of(item: h5py.HLObject, keys: Mapping[str, Any], read: Callable[[Any], Any]) -> dict[str, Any]:
    """One text as a string, and anything else as an array or a number."""
    found: dict[str, Any] = {}
    for name, key in keys.items():
        if name in _STRUCTURAL:
            continue
        try:
            array = np.asarray(read(key))
            if not array.shape and array.dtype.kind in "iu":  # h5py drops the labels of a lone enum
                array = np.array(array.item(), item.attrs.get_id(key).dtype)
        except (OSError, TypeError):  # a type that h5py cannot convert
            array = np.array(None)
        if array.size != 1:
            found[name] = array
        elif array.dtype.kind in "SUO" and isinstance(array.item(), str | bytes):
            found[name] = as_words(array)[0]
        else:
            plain = array.dtype.kind in "biufc" and not array.dtype.metadata
            found[name] = array.reshape(())[()] if plain else array.reshape(())
    return found


def declared_fill(dataset: Dataset) -> Any:
    """None for 0, which some libraries declare for every dataset."""
    dtype = dataset.dtype
    if dtype.hasobject or not (dtype.names or dtype.kind in "iufc"):
        return None
    declared = dataset.storage.fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
    return dataset.fillvalue if declared and (dtype.names or dataset.fillvalue != 0) else None


def _words(path: str, name: bytes) -> list[str]:
    with brief_calls(), open_file(path) as file:
        check_text_size((dataset := member(file, name)).nbytes)
        return as_words(box_reader(dataset)(()))
