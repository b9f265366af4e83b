"""Arrays of records, whose members are fields."""

from __future__ import annotations

import math
from dataclasses import replace
from operator import itemgetter

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.special import Refused, Words
from sciverify.data.views import Mapped

_BYTES_AT_ONCE = 16 << 20
_MAX_TEXT_BYTES = 256 << 20


def members(name: str, field: Field) -> dict[str, Field]:
    """An array of any dtype as fields: itself, or each member of its records as `name/member`."""
    if field.dtype.kind in "biufc":
        return {name: field}
    if field.dtype.kind in "mM":
        ticks = Mapped(field.source, lambda times: times.astype(np.int64))
        return {name: replace(field, dtype=np.dtype(np.int64), source=ticks, units=field.dtype.name)}
    if field.dtype.kind in "SU":
        words = Words.lazy(field.shape, lambda: _stored_words(field), axes=field.axes, role=Role.INFO)
        return {name: words}
    if field.dtype.names is None or field.dtype.itemsize > _BYTES_AT_ONCE:
        return {name: Refused(f"{name or 'the array'} has the type {field.dtype}, which is not read").field()}
    found: dict[str, Field] = {}
    for member in field.dtype.names:
        dtype = field.dtype[member]
        source = Mapped(
            field.source, itemgetter(member), math.prod(dtype.shape), _BYTES_AT_ONCE // max(field.dtype.itemsize, 1)
        )
        axes = () if dtype.shape else field.axes
        part = replace(field, shape=field.shape + dtype.shape, dtype=dtype.base, source=source, axes=axes)
        found |= members(f"{name}/{member}" if name else member, part)
    return found


def check_text_size(size: int) -> None:
    if size > _MAX_TEXT_BYTES:
        raise ValueError(f"an array of text may have at most {_MAX_TEXT_BYTES} bytes")


def _stored_words(field: Field) -> list[str]:
    check_text_size(field.size * field.dtype.itemsize)
    return as_words(field.stored())


def as_words(values: np.ndarray) -> list[str]:
    return [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in np.ravel(values)]
