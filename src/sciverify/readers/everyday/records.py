"""Arrays of records, whose numeric members are fields."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from sciverify.data.field import Field
from sciverify.data.sources import Read, Source


class Mapped:
    """Another source, with a function applied to each piece. It gives `growth` values for each one."""

    def __init__(self, source: Source, function: Callable[[np.ndarray], np.ndarray], growth: int = 1) -> None:
        self.source, self.function, self.growth = source, function, growth

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read_mapped(start: int, stop: int) -> np.ndarray:
            first, skipped = divmod(start, self.growth)
            values = self.function(read(first, -(-stop // self.growth)))
            return np.ascontiguousarray(values).reshape(-1)[skipped : skipped + stop - start]

        with self.source.open() as read:
            yield read_mapped


def members(name: str, field: Field) -> dict[str, Field]:
    """A numeric field as it is, or the numeric members of its records as `name/member`. Text gives nothing."""
    if field.dtype.kind in "biufc":
        return {name: field}
    found = {}
    for member in field.dtype.names or ():
        dtype = field.dtype[member]
        source = Mapped(field.source, lambda records, key=member: records[key], int(np.prod(dtype.shape)))  # type: ignore[misc]
        axes = () if dtype.shape else field.axes
        part = replace(field, shape=field.shape + dtype.shape, dtype=dtype.base, source=source, axes=axes)
        found |= members(f"{name}/{member}" if name else member, part)
    return found
