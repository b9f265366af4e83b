"""HDF5 datasets as sources."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import h5py
import numpy as np

from sciverify.data.access import Watched, claim, name_of, open_raw
from sciverify.data.boxes import sliceable
from sciverify.data.errors import ReadError
from sciverify.data.isolation import before_native_parser, brief_calls, memory_limit
from sciverify.data.run import explain
from sciverify.data.sources import WINDOW, InFile, Source
from sciverify.readers.hdf5_chunks import GetBox, box_reader
from sciverify.readers.hdf5_dataset import Dataset, member

_CHUNK_CACHE_BYTES, _BARE_CACHE_BYTES = 32 << 20, 1 << 20
_WINDOW_BYTES = 24 << 20
_CHUNKS_AT_ONCE = 8192  # the library takes kilobytes for each chunk of one read, however small
HARMLESS_CHUNK_BYTES = 64 << 20
_HARMLESS_ATTRIBUTE_BYTES = 4096
_HEADER_BYTES, _HEADER_BYTES_PER_BYTE = 200 << 20, 64


def open_file(path: str, cache_bytes: int = _CHUNK_CACHE_BYTES) -> h5py.File:
    """Open without a lock, which read-only and network file systems refuse."""
    before_native_parser()
    with open_raw(path) as stream:
        name = name_of(stream.fileno(), path) if isinstance(path, Watched) else path
        try:
            file = h5py.File(name, "r", locking=False, rdcc_nbytes=cache_bytes)
        except OSError as error:
            if "flag values don't match" not in str(error):
                raise
            # The caller has it open, and HDF5 wants the same locking.
            file = h5py.File(name, "r", rdcc_nbytes=cache_bytes)
    if file.mode != "r":
        file.close()
        raise OSError("this process has it open for writing, so it may be incomplete; close it first")
    return file


@contextmanager
def open_headers(path: str) -> Iterator[h5py.File]:
    """For reading all but the values. The library allocates whatever length a string or a list there states."""
    share = path.share if isinstance(path, Watched) else None
    most = share and _HEADER_BYTES + _HEADER_BYTES_PER_BYTE * share.model_bytes
    try:
        with memory_limit(most) if most else nullcontext(), brief_calls(), open_file(path) as file:
            yield file
    except MemoryError as error:
        if not most:
            raise
        cause = f"its groups, datasets and attributes need more than the {most >> 20} MiB that the reference justifies"
        raise ValueError(f"{cause}: {error}".removesuffix(": ")) from error


def attribute(path: str, item: h5py.HLObject, name: str | bytes) -> Any:
    """Raises KeyError if there is none of this name."""
    value = item.attrs[name]
    if (size := np.asarray(value).nbytes) > _HARMLESS_ATTRIBUTE_BYTES:
        claim(path, size, f"an attribute of {size} bytes", (item.name, name))
    return value


def claim_chunks(path: str, dataset: Dataset) -> None:
    """A chunk is unpacked whole, so a small file could otherwise make us allocate gigabytes."""
    if (size := chunk_bytes(dataset)) > HARMLESS_CHUNK_BYTES:
        claim(path, size, f"chunks of {size} bytes", dataset.name)


def chunk_bytes(dataset: Dataset) -> int:
    return math.prod(dataset.chunks or ()) * dataset.dtype.itemsize


def own_dataset(group: h5py.Group, name: str) -> Dataset:
    """A numeric dataset directly in this group whose values are in the file itself. Raises ValueError otherwise."""
    key = name.encode()
    if "/" in name or not group.id.links.exists(key):
        raise ValueError(f"the dataset {name!r} is missing")
    if group.id.links.get_info(key).type != h5py.h5l.TYPE_HARD:
        raise ValueError(f"{name!r} is a link, which is not followed")
    dataset = member(group, key)
    if isinstance(dataset, Dataset) and dataset.stored_elsewhere:
        raise ValueError(f"{name!r} keeps its values in other files, which are not read")
    if not isinstance(dataset, Dataset) or dataset.dtype.kind not in "biufc" or dataset.shape is None:
        raise ValueError(f"{name!r} is not an array of numbers")
    return dataset


def dataset_sources(path: str, dataset: Dataset, split: bool = False, part: np.dtype | None = None) -> list[Source]:
    """The dataset as one source or, with `split`, as one for each index of its first axis.

    Of records that hold strings, `part` can choose the members that are read.
    """
    dtype, shape = dataset.dtype, dataset.shape[split:]
    leading = [(index,) for index in range(dataset.shape[0])] if split else [()]
    offset, stride = dataset.id.get_offset(), math.prod(shape) * dtype.itemsize
    # Plain storage is read at its offset, which is faster and takes no lock.
    whole = offset is not None and dataset.id.get_storage_size() == stride * len(leading)
    if whole and not dtype.hasobject and dataset.stored_as_numpy:
        return [InFile(path, offset + number * stride, dtype.base) for number in range(len(leading))]

    through_library = _ThroughLibrary(path, dataset, part)
    # An element of an array type is several values, and no window cuts through one.
    window = _window(dataset, split) * math.prod(dtype.shape)
    return [sliceable(shape + dtype.shape, partial(through_library.open, index), window) for index in leading]


def _window(dataset: Dataset, split: bool) -> int:
    """How many elements to read at once. Whole layers of chunks unpack each chunk only once."""
    shape, chunks = dataset.shape[split:], dataset.chunks and dataset.chunks[split:]
    layer = max(math.prod(shape[1:]) * (chunks[0] if chunks else 1), 1)
    window = min(layer * max(WINDOW // 4 // layer, 1), max(_WINDOW_BYTES // dataset.dtype.itemsize, 1))
    return window if chunks is None else min(window, _CHUNKS_AT_ONCE * math.prod(chunks))


class _ThroughLibrary:
    """Opens a dataset again, for boxes of it or of one `index` of its first axis."""

    def __init__(self, path: str, dataset: Dataset, part: np.dtype | None) -> None:
        self.path, self.name, self.rank, self.part = path, h5py.h5i.get_name(dataset.id), len(dataset.shape), part
        # Only chunks that must be unpacked are worth keeping.
        self.cache_bytes = _CHUNK_CACHE_BYTES if dataset.storage.get_nfilters() else _BARE_CACHE_BYTES
        self.lock, self.accepted = threading.Lock(), False

    @contextmanager
    def open(self, index: tuple[int, ...]) -> Iterator[GetBox]:
        def get_box(box: tuple[slice, ...]) -> np.ndarray:
            with self._naming_faults():
                return get_whole_box((*(slice(n, n + 1) for n in index), *box)[: self.rank])

        with ExitStack() as stack:
            with self._naming_faults(), self.lock:
                file = stack.enter_context(open_file(self.path, self.cache_bytes))
                get_whole_box = box_reader(member(file, self.name), self.part, self.accepted)
                self.accepted = True
            yield get_box

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ReadError(f"{self.path}: {explain(error)}") from error
