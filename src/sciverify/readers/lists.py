"""Nested lists as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.special import Words

_SCALARS = (float, int, complex, str, bytes, np.generic)
_TOO_WIDE = "not an array of numbers: no 64-bit type holds all of its integers"
_UNLIKE = (
    "not an array of numbers: its items differ in shape, kind, labels, index or units; "
    "to compare them one by one, pass dict(enumerate(items)), and drop a leftover index with reset_index(drop=True)"
)


def check_depth(depth: int) -> None:
    if depth >= limits.MAX_FOLDER_DEPTH:
        raise ReadError(f"not an array of numbers: it is nested more than {limits.MAX_FOLDER_DEPTH} deep")


def plain_field(values: Sequence[Any]) -> Field | None:
    """Lists of nothing but numbers or of bare arrays. None if an item may mean more than its numbers."""
    first, depth = values, 0
    while isinstance(first, list | tuple) and first:  # before a list that holds itself is unfolded
        check_depth(depth := depth + 1)
        first = first[0]
    shape = [len(values)]
    while not _are_floats(values):
        kinds = set(map(type, values))
        if not kinds or not all(issubclass(kind, list | tuple) for kind in kinds):
            return _of_items(values, kinds, shape)
        if len(lengths := set(map(len, values))) > 1:
            raise ReadError(_UNLIKE)
        shape += lengths
        values = list(chain.from_iterable(values))
    return Field.of(np.fromiter(values, np.float64, len(values)).reshape(shape))


def _are_floats(values: Sequence[Any]) -> bool:
    """Whether a float is followed by real numbers alone. Anything else changes the type of the sum, which is quick."""
    with suppress(Exception), np.errstate(all="ignore"):
        return type(values[0]) is float and type(sum(values)) is float
    return False


def _of_items(items: Sequence[Any], kinds: set[type], shape: list[int]) -> Field | None:
    if kinds == {np.ndarray} and not any(map(attrgetter("dtype.metadata"), items)):
        if len(set(map(attrgetter("shape"), items))) > 1:
            raise ReadError(_UNLIKE)
        kinds = {dtype.type for dtype in set(map(attrgetter("dtype"), items))}
    elif not all(issubclass(kind, _SCALARS) for kind in kinds):
        return None
    values = np.asarray(items)
    # NumPy makes floats of signed and unsigned integers together.
    if (
        values.dtype.kind == "f"
        and values.size
        and all(issubclass(kind, int | np.integer | np.bool_) for kind in kinds)
    ):
        whole = [int(one) for one in np.array(items, object).flat]
        unsigned = min(whole) >= 0 and max(whole) >= 2**63
        values = np.array(whole, np.uint64 if unsigned else None).reshape(values.shape)
        if values.dtype.kind == "f":
            raise ReadError(_TOO_WIDE)
    return Field.of(values.reshape(*shape, *values.shape[1:]))


def stacked(items: Sequence[Mapping[str, Field]]) -> dict[str, Field]:
    """The fields of like items, each with a new first axis. Coordinates are stacked as values are."""
    if any(item.keys() != items[0].keys() for item in items):
        raise ReadError(_UNLIKE)
    return {name: _stacked([item[name] for item in items]) for name in items[0]}


def _stacked(parts: list[Field]) -> Field:
    first = parts[0]
    stated = {label for part in parts for label in (part.labels or {}).items()}
    # The new axis has no name, so the others cannot keep theirs.
    stated |= {
        ("the order of its items' axes", ", ".join(part.axes)) for part in parts if part.axes not in ((), ("row",))
    }
    labels = dict(sorted(stated))
    if len({(part.shape, part.units, isinstance(part, Words)) for part in parts}) > 1 or len(labels) < len(stated):
        raise ReadError(_UNLIKE)
    if texts := [part for part in parts if isinstance(part, Words)]:
        shape = (len(parts), *first.shape)
        return Words.lazy(
            shape, lambda: [word for text in texts for word in text.words()], role=first.role, labels=labels
        )
    values = np.ma.stack([part.to_numpy() for part in parts])
    if values.dtype.kind == "f" and all(part.dtype.kind in "biu" for part in parts):
        raise ReadError(_TOO_WIDE)
    return Field.of(values, role=first.role, units=first.units, labels=labels)
