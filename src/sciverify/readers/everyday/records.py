"""Arrays of records, whose members are fields."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TypeVar

import numpy as np

from sciverify.data.access import justified_bytes
from sciverify.data.field import Field, Role
from sciverify.data.sources import Read, Source
from sciverify.data.special import Refused, Words
from sciverify.data.views import Mapped
from sciverify.readers.everyday.labels import enum_labels
from sciverify.readers.everyday.wide_records import BYTES_IN_CACHE, LEAST_MEMBERS, SPARE_BYTES, Member, WideRecords
from sciverify.readers.text import decoded

Item = TypeVar("Item")

_MAX_RECORD_BYTES = 16 << 20
_MAX_TEXT_BYTES = 256 << 20


class Records:
    """Records with strings of any length, which cost that length each time that they are read. `numbers` has none."""

    def __init__(self, whole: Source, numbers: Source) -> None:
        self.whole, self.numbers = whole, numbers

    def open(self) -> AbstractContextManager[Read]:
        return self.whole.open()


def without_objects(dtype: np.dtype) -> np.dtype:
    """The type of `Records.numbers`."""
    if dtype.base.names is None:
        return np.dtype([]) if dtype.hasobject else dtype
    parts = [(name, without_objects(dtype.base[name])) for name in dtype.base.names]
    return np.dtype(([(name, part) for name, part in parts if part.itemsize], dtype.shape))


def add_fields(fields: dict[str, Item], more: Mapping[str, Item]) -> None:
    """As `update`, but a name that is used twice raises ValueError, since one value would hide the other."""
    if twice := fields.keys() & more.keys():
        raise ValueError(f"two values are both named {min(twice)!r}")
    fields.update(more)


def members(name: str, field: Field, path: str | None) -> dict[str, Field]:
    """An array of any dtype as fields: itself, or each member of its records as `name/member`.

    `path` is the file from which it is read, unless it is in memory.
    """
    if field.dtype.kind in "biufc":
        labels = field.dtype.metadata and enum_labels(field.dtype)
        return {name: replace(field, labels={**(field.labels or {}), **labels}) if labels else field}
    if field.dtype.kind in "mM":
        ticks = Mapped(field.source, lambda times: times.astype(np.int64))
        return {name: replace(field, dtype=np.dtype(np.int64), source=ticks, units=field.dtype.name)}
    metadata: Mapping[str, object] = field.dtype.metadata or {}  # where h5py marks strings of any length
    if field.dtype.kind in "SU" or any(metadata.get("vlen") is kind for kind in (str, bytes)):
        words = Words.lazy(field.shape, lambda: _stored_words(field), axes=field.axes, role=Role.INFO)
        return {name: words}
    if field.dtype.names is None or field.dtype.itemsize > _MAX_RECORD_BYTES:
        return {name: Refused(f"{name or 'the array'} has the type {field.dtype}, which is not read").field()}
    found: dict[str, Field] = {}
    wide = None if path is None else _wide(field, path)
    for member in field.dtype.names:
        dtype = field.dtype[member]
        step = max(BYTES_IN_CACHE // max(field.dtype.itemsize, 1), 1)
        picked = partial(Mapped, function=itemgetter(member), growth=math.prod(dtype.shape), step=step)
        source: Source = picked(field.source)
        if isinstance(field.source, Records):
            numbers = picked(field.source.numbers)
            source = Records(source, numbers) if dtype.hasobject else numbers
        if wide is not None and not dtype.hasobject and dtype.itemsize:
            source = Member(wide, member, source)
        axes = () if dtype.shape else field.axes
        part = replace(field, shape=field.shape + dtype.shape, dtype=dtype.base, source=source, axes=axes)
        part.fills = () if dtype.hasobject else tuple(_fills_of(member, field))
        add_fields(found, members(f"{name}/{member}" if name else member, part, path))
    return found


def _wide(field: Field, path: str) -> WideRecords | None:
    source, dtype = field.source, field.dtype
    if isinstance(source, Records):
        source, dtype = source.numbers, without_objects(dtype)
    worthwhile = len(dtype.names or ()) >= LEAST_MEMBERS and not dtype.hasobject
    fits = 0 < field.size * dtype.itemsize <= SPARE_BYTES + justified_bytes(path) if worthwhile else False
    return WideRecords(source, dtype, field.size) if fits else None


def _fills_of(member: str, field: Field) -> Iterator[np.generic]:
    """Its part of the records that mean "no data". A 0 there is only what nobody set."""
    for record in field.fills:
        for fill in np.ravel(record[member])[:1]:
            if fill.dtype.names or (fill.dtype.kind in "iufc" and fill != 0):
                yield fill


def check_text_size(size: int) -> None:
    if size > _MAX_TEXT_BYTES:
        raise ValueError(f"an array of text may have at most {_MAX_TEXT_BYTES} bytes")


def _stored_words(field: Field) -> list[str]:
    check_text_size(field.size * field.dtype.itemsize)
    return as_words(field.stored())


def as_words(values: np.ndarray) -> list[str]:
    return [decoded(item) if isinstance(item, bytes) else str(item) for item in np.ravel(values)]
