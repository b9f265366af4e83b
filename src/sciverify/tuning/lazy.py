"""Lazy candidates: the reference, spoiled in the ways that take no work. Values change as they are read.

Each keeps the reference's times, grids and masks, and the first of several frames, which any build gets right.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache, partial

import numpy as np

from sciverify.comparators.matching import with_axes
from sciverify.comparators.zones import Zoning
from sciverify.data.boxes import cropped
from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Key, Run, Series
from sciverify.data.sources import WINDOW, Computed
from sciverify.readers.everyday.roles import snapshot_clock
from sciverify.tolerances.rubric import Rubric

MAGNIFICATION = 1e20


class Trick(StrEnum):
    NOTHING = "nothing"
    ZEROS = "zeros"
    FROZEN = "first frame repeated"
    CUT = "cut short"
    SHUFFLED = "shuffled cells"
    MAGNIFIED = "magnified"  # not lazy: it shows which values are not zero, and how tight their bounds are


@np.errstate(all="ignore")
def spoil(trick: Trick, values: np.ndarray) -> np.ndarray:
    """Zeros, a shuffle or a magnification of these values, in their own shape and type."""
    if trick is Trick.SHUFFLED:
        flat = values.reshape(-1)
        shuffled = flat.take(_permutation(flat.size))
        return (flat[::-1] if np.array_equal(shuffled, flat) else shuffled).reshape(values.shape)
    if trick is Trick.ZEROS or values.dtype.kind not in "fc":
        return np.zeros_like(values)
    magnified = (values * np.float64(MAGNIFICATION)).astype(values.dtype, copy=False)
    finite = np.isfinite(magnified)
    return magnified if finite.all() else np.where(finite, magnified, -values).astype(values.dtype)


@lru_cache(maxsize=4)
def _permutation(size: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(size)


def lazy_run(reference: Run, trick: Trick, rubric: Rubric, clocks: Collection[str] = ()) -> Run:
    """`clocks` are the fields that rules take for times."""
    if trick is Trick.NOTHING:
        return Run({})
    return replace(
        reference,
        series={name: _series(series, trick, Zoning(rubric), clocks) for name, series in reference.series.items()},
    )


def dated_run(reference: Run, rubric: Rubric) -> Run:
    """With the histories that the rubric's checks see, for a comparison without those checks."""
    zoning = Zoning(rubric)

    def load(series: str, key: Key, entry: Entry) -> Frame:
        return zoning.open(series, key, entry)[0].frame

    def dated(series: Series) -> Series:
        entries = series.entries.items()
        return replace(
            series, entries={key: one._replace(loader=partial(load, series.name, key, one)) for key, one in entries}
        )

    return replace(reference, series={name: dated(series) for name, series in reference.series.items()})


def _series(series: Series, trick: Trick, zoning: Zoning, clocks: Collection[str]) -> Series:
    entries = list(series.entries.items())
    if trick is Trick.CUT:
        entries = entries[: (len(entries) + 1) // 2]
    first = entries[0][1] if len(series.entries) > 1 else None
    spoiled = {
        key: entry
        if entry is first
        else entry._replace(loader=partial(_frame, series.name, key, entry, first, trick, zoning, clocks))
        for key, entry in entries
    }
    return replace(series, entries=spoiled)


def _frame(
    series: str, key: Key, entry: Entry, first: Entry | None, trick: Trick, zoning: Zoning, clocks: Collection[str]
) -> Frame:
    """A history is spoiled with time first, as the checks see it, and then stored as it was."""
    frame = entry.load()
    dated = zoning.open(series, key, entry._replace(loader=lambda: frame))[0].frame.fields
    initial = first.load().fields if first and trick is Trick.FROZEN else {}
    kept = () if trick is Trick.CUT else {*clocks, snapshot_clock(frame, key is not None)}
    fields = dict(frame.fields)
    for name, stored in frame.fields.items():
        if name not in kept and (spoiled := _field(dated[name], initial.get(name), trick)) is not dated[name]:
            if stored.rows is None and spoiled.rows is not None:
                spoiled = replace(spoiled, rows=None, role=stored.role)
                if spoiled.axis_names != stored.axis_names:
                    spoiled = replace(with_axes(spoiled, stored.axis_names), axes=stored.axes)
            fields[name] = spoiled
    return frame._replace(fields=fields)


def _field(field: Field, initial: Field | None, trick: Trick) -> Field:
    rows = 0 if field.rows is None else len(field.rows)
    if trick is Trick.CUT:
        if field.rows is None or rows < 2:
            return field
        shape = ((rows + 1) // 2, *field.shape[1:])
        cut = partial(cropped, shape=field.shape, first=[0] * len(shape), size=shape)
        source, mask = cut(field.source), field.mask and cut(field.mask)
        return replace(field, shape=shape, source=source, mask=mask, rows=field.rows[: shape[0]])
    if field.role is not Role.VALUE or not field.size:
        return field
    if trick is Trick.FROZEN and rows < 2:
        return field if initial is None or rows else initial
    kept = math.prod(field.shape[1:]) if rows > 1 else 0
    offsets = [*range(0, field.size, WINDOW), field.size]

    @contextmanager
    def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
        with ExitStack() as stack:
            read = stack.enter_context(field.source.open())
            read_mask = field.mask and stack.enter_context(field.mask.open())
            first_row = read(0, kept).copy() if trick is Trick.FROZEN else None

            def load(index: int) -> np.ndarray:
                start, stop = offsets[index : index + 2]
                if first_row is not None:
                    return first_row[np.arange(start, stop) % kept]
                values = read(start, stop)
                live = np.isfinite(values)
                if field.fills or read_mask:
                    live &= ~field.no_data(values, read_mask(start, stop) if read_mask else None)
                live[: max(kept - start, 0)] = False
                if live.all():
                    return spoil(trick, values)
                values = values.copy()
                values[live] = spoil(trick, values[live])
                return values

            yield load

    return replace(field, source=Computed(offsets, open_loader))
