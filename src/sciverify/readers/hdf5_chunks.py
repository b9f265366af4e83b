"""Unpacking an HDF5 dataset's chunks ourselves, with a faster inflater and outside h5py's lock."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from itertools import product

import h5py
import numpy as np

from sciverify.readers.hdf5_dataset import Dataset

GetBox = Callable[[tuple[slice, ...]], np.ndarray]

_SHUFFLE, _DEFLATE, _CHECKSUM = h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_FLETCHER32
_OVERSIZED = "a chunk unpacks to more than its declared size"
_HARMLESS_STORED_BYTES = 32 << 10
# Below this, Python's work on each chunk costs more than is gained.
_LEAST_CHUNK_BYTES, _LEAST_BARE_BYTES = 16 << 10, 256 << 10
_type_in_memory = lru_cache(maxsize=32)(h5py.h5t.py_create)


def read_whole(dataset: Dataset) -> np.ndarray:
    """A small array of numbers, by the shortest way through the library."""
    if _DEFLATE in dict(_filters(dataset)):
        _refuse_bombs(dataset)
    values = np.zeros(dataset.shape, dataset.dtype)
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, _type_in_memory(values.dtype))
    return values


def box_reader(dataset: Dataset, part: np.dtype | None = None, again: bool = False) -> GetBox:
    """Reads boxes of the dataset, or of `part` of its records. The library runs filters but shuffle and deflate.

    `again` says that an earlier call has accepted the sizes of this dataset's chunks.
    """
    dtype, chunks, described = dataset.dtype, dataset.chunks, _filters(dataset)
    filters = [code for code, _ in described]
    if (
        chunks is None
        or (size := math.prod(chunks) * dtype.itemsize) < (_LEAST_CHUNK_BYTES if filters else _LEAST_BARE_BYTES)
        or dtype.kind not in "iufc"
        or filters not in ([], [_DEFLATE], [_SHUFFLE, _DEFLATE])
        or any(code == _SHUFFLE and values != (dtype.itemsize,) for code, values in described)
        or not dataset.stored_as_numpy
    ):
        if _DEFLATE in filters and not again:
            _refuse_bombs(dataset)
        return (dataset if part is None else dataset.astype(part)).__getitem__
    if dataset.id.get_storage_size() > dataset.id.get_num_chunks() * 2 * size:
        raise OSError(_OVERSIZED)

    @lru_cache(maxsize=1)
    def chunk_at(origin: tuple[int, ...]) -> np.ndarray:
        try:
            skipped_filters, stored = dataset.id.read_direct_chunk(origin)
        except (RuntimeError, OSError):  # never written, so it holds the fill value
            skipped_filters, stored = True, b""
        data = None if skipped_filters else _inflated(stored, size) if filters else stored
        if data is None or len(data) != size:
            if filters and stored:
                _inflated(stored, size)
            return dataset[tuple(slice(first, first + length) for first, length in zip(origin, chunks, strict=True))]
        values = np.frombuffer(data, np.uint8)
        if _SHUFFLE in filters:
            planes, values = values.reshape(dtype.itemsize, -1), np.empty(size, np.uint8)
            for place, plane in enumerate(planes):
                values[place :: dtype.itemsize] = plane
        return values.view(dtype).reshape(chunks)

    def get_box(box: tuple[slice, ...]) -> np.ndarray:
        parts = [tuple(zip(*overlaps, strict=True)) for overlaps in product(*map(_overlaps, box, chunks))]
        if len(parts) == 1:
            return chunk_at(parts[0][0])[parts[0][1]]
        values = np.empty([part.stop - part.start for part in box], dtype)
        for origin, in_chunk, in_box in parts:
            values[in_box] = chunk_at(origin)[in_chunk]
        return values

    return get_box


def _filters(dataset: Dataset) -> list[tuple[int, tuple[int, ...]]]:
    """Each filter's code and settings. Raises OSError for filters that cannot be run, or not safely."""
    filters: list[tuple[int, tuple[int, ...]]] = []
    for code, _, settings, name in map(dataset.storage.get_filter, range(dataset.storage.get_nfilters())):
        _need_filter(code, name)
        if code != _CHECKSUM and _DEFLATE in dict(filters):
            raise OSError("its chunks are packed again after deflate, so their unpacked size cannot be bounded")
        filters.append((code, settings))
    return filters


def _need_filter(code: int, name: bytes) -> None:
    if h5py.h5z.filter_avail(code):
        return
    with suppress(ImportError):
        import_module("hdf5plugin")  # which registers Blosc, LZ4, Zstandard and more
    if not h5py.h5z.filter_avail(code):
        called = f" ({name.decode(errors='replace')[:40]!r})" if name else ""
        raise OSError(
            f"it is compressed with the HDF5 filter {code}{called}, which is not installed; "
            "try `pip install hdf5plugin`, or put the filter's plug-in in HDF5_PLUGIN_PATH"
        )


def _refuse_bombs(dataset: Dataset) -> None:
    """The library inflates a chunk to whatever size it comes to, which can be a thousand times what is stored."""
    room = 2 * math.prod(dataset.chunks) * dataset.dtype.itemsize + 1024  # earlier filters may add to it

    sizes: set[int] = set()
    dataset.id.chunk_iter(lambda chunk: sizes.add(chunk.size))
    if (largest := max(sizes, default=0)) > room:
        raise OSError(_OVERSIZED)
    if largest <= _HARMLESS_STORED_BYTES:
        return
    # `chunk_iter` gives wrong origins if the file is in the latest format and only a later axis is unlimited.
    for origin in product(*(range(0, end, step) for end, step in zip(dataset.shape, dataset.chunks, strict=True))):
        try:
            stored = dataset.id.read_direct_chunk(origin)[1]
        except (RuntimeError, OSError):  # never written
            continue
        _inflated(stored, room)


def _overlaps(part: slice, length: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: where each chunk begins, and what it shares with the box, in its own indices and the box's."""
    return [
        (first, slice(low - first, high - first), slice(low - part.start, high - part.start))
        for first in range(part.start - part.start % length, part.stop, length)
        for low, high in [(max(first, part.start), min(first + length, part.stop))]
    ]


def _inflated(stored: bytes, size: int) -> bytes | None:
    """None for a damaged stream, which the library then judges."""
    from isal import igzip_lib

    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    try:
        data = inflater.decompress(stored, size + 1)
    except igzip_lib.IsalError:  # type: ignore[misc]
        return None
    if len(data) > size:
        raise OSError(_OVERSIZED)
    return data if inflater.eof else None
