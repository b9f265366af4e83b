"""HDF5 datasets as sources."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.isolation import before_native_parser
from sciverify.data.sources import WINDOW, InFile, Source, sliceable
from sciverify.data.views import Deferred
from sciverify.readers.hdf5_chunks import box_reader

_CHUNK_CACHE_BYTES = 32 << 20
_WINDOW_BYTES = 24 << 20


def open_file(path: str) -> h5py.File:
    """Open without a lock, which read-only and network file systems refuse."""
    before_native_parser()
    return h5py.File(path, "r", locking=False, rdcc_nbytes=_CHUNK_CACHE_BYTES)


def own_dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """A numeric dataset directly in this group whose values are in the file itself. Raises ValueError otherwise."""
    key = name.encode()
    if "/" in name or not group.id.links.exists(key):
        raise ValueError(f"the dataset {name!r} is missing")
    if group.id.links.get_info(key).type != h5py.h5l.TYPE_HARD:
        raise ValueError(f"{name!r} is a link, which is not followed")
    dataset = group[name]
    if isinstance(dataset, h5py.Dataset) and stored_elsewhere(dataset):
        raise ValueError(f"{name!r} keeps its values in other files, which are not read")
    if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biufc" or dataset.shape is None:
        raise ValueError(f"{name!r} is not an array of numbers")
    return dataset


def stored_elsewhere(dataset: h5py.Dataset) -> bool:
    """Ask this before the shape, for which a virtual dataset may open its sources."""
    storage = dataset.id.get_create_plist()
    return storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count() > 0


def dataset_sources(path: str, dataset: h5py.Dataset, split: bool = False) -> list[Source]:
    """The dataset as one source or, with `split`, as one for each index of its first axis."""
    name, dtype, shape = dataset.name, dataset.dtype, dataset.shape[split:]
    leading = [(index,) for index in range(dataset.shape[0])] if split else [()]
    offset = dataset.id.get_offset()
    # Plain storage is read at its offset, which is faster and takes no lock.
    if (
        offset is not None
        and not dtype.hasobject
        and dataset.id.get_storage_size() == dataset.nbytes
        and dataset.id.get_type() == h5py.h5t.py_create(dtype)
    ):
        stride = math.prod(shape) * dtype.itemsize
        return [InFile(path, offset + number * stride, dtype.base) for number in range(len(leading))]

    # A window of whole layers of chunks unpacks each chunk once.
    layer = max(math.prod(shape[1:]) * (dataset.chunks[split] if dataset.chunks and shape else 1), 1)
    window = min(layer * max(WINDOW // 4 // layer, 1), max(_WINDOW_BYTES // dtype.itemsize, 1))

    def through_library(index: tuple[int, ...]) -> Source:
        @contextmanager
        def open_array() -> Iterator[Callable[[tuple[slice, ...]], np.ndarray]]:
            def get_box(box: tuple[slice, ...]) -> np.ndarray:
                try:
                    return get_whole_box((*(slice(n, n + 1) for n in index), *box))
                except OSError as error:
                    raise ReadError(f"{path}: {error}") from error

            with open_file(path) as file:
                get_whole_box = box_reader(file[name])
                yield get_box

        return Deferred(lambda: sliceable(shape, open_array, window))

    return [through_library(index) for index in leading]
