"""Putting two fields that were cut up differently into one order, a window at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sciverify.data.field import Field
from sciverify.data.layout import Layout, distinct
from sciverify.data.sources import Computed, Source, read_box, slabs

# Every tile is opened once for each window that it reaches into, so windows are as large as memory allows.
_WINDOW = 1 << 21
_SMALL_PIECE = 1 << 14


class UncoveredError(Exception):
    """The candidate lacks cells that the reference has."""


def align(candidate: Field, reference: Field) -> tuple[Field, Field]:
    """Two fields of one shape, with their stored values in one order. Cells that the reference lacks drop out."""
    theirs, ours = candidate.layout, reference.layout
    if theirs is ours or (theirs is not None and ours is not None and theirs.same_as(ours)):
        return candidate, reference
    if ours is None or (ours.complete and not ours.max_level):
        return in_grid_order(candidate), in_grid_order(reference)
    windows = _windows_of(ours)
    return _retiled(candidate, windows, windows), _retiled(reference, windows, windows)


def in_grid_order(field: Field) -> Field:
    """An unrefined field without gaps, as one array in C order."""
    if field.layout is None:
        return field
    if field.layout.in_c_order:
        return replace(field, layout=None)
    return _retiled(field, _windows_of(_whole(field.shape)), None)


@lru_cache(maxsize=32)
def _whole(shape: tuple[int, ...]) -> Layout:
    return Layout(shape, [0] * len(shape), shape)


@lru_cache(maxsize=32)
def _windows_of(layout: Layout) -> Layout:
    """The same cells in the same order, in boxes small enough to hold."""
    if np.diff(layout.offsets).max() <= _WINDOW:
        return layout
    boxes = [
        (origin + [part.start for part in slab], [part.stop - part.start for part in slab], level)
        for origin, size, level in zip(layout.origins, layout.sizes.tolist(), layout.levels, strict=True)
        for slab in slabs(size, _WINDOW)
    ]
    origins, sizes, levels = zip(*boxes, strict=True)
    return Layout(layout.shape, origins, sizes, levels, layout.refined.tolist())


def _retiled(field: Field, windows: Layout, result: Layout | None) -> Field:
    stored = field.layout or _whole(field.shape)
    if stored.same_as(windows):
        return replace(field, layout=result)
    plan = _plan(stored, windows)
    window_sizes, offsets = windows.sizes.tolist(), windows.offsets.tolist()

    def gathered(source: Source, dtype: np.dtype) -> Source:
        @contextmanager
        def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
            with source.open() as read:

                def load(window: int) -> np.ndarray:
                    values = np.empty(window_sizes[window], dtype)
                    for place, *piece in plan[window]:
                        values[place] = read_box(read, *piece)
                    return values

                yield load

        computed = Computed(offsets, open_loader)
        computed.serial = len(plan) == 1 or windows.size < _SMALL_PIECE * sum(map(len, plan.values()))
        return computed

    mask = None if field.mask is None else gathered(field.mask, np.dtype(bool))
    return replace(field, source=gathered(field.source, field.dtype), mask=mask, layout=result)


@lru_cache(maxsize=32)
def _plan(stored: Layout, windows: Layout) -> dict[int, list[tuple]]:
    """For each window, the pieces that fill it: their place in it, and the arguments of `read_box`."""
    plan = defaultdict(list)
    lacking, example = 0, ""
    for level in distinct(windows.levels).tolist():
        cuts = [distinct(np.concatenate(pair)) for pair in zip(windows.cuts(level), stored.cuts(level), strict=True)]
        targets, wanted = windows.pieces(level, cuts)
        boxes, offered = stored.pieces(level, cuts)
        corners = np.unravel_index(wanted, [len(cut) for cut in cuts])
        first, last = (np.stack([cut[n + side] for cut, n in zip(cuts, corners, strict=True)], 1) for side in (0, 1))
        order = np.argsort(offered)
        slots = np.searchsorted(offered[order], wanted)
        gaps = np.append(offered[order], -1)[slots] != wanted
        if gaps.any():
            lacking += int((last - first)[gaps].prod(axis=1).sum())
            example = example or f"{tuple(first[gaps][0].tolist())}" + (
                f" on level {level}" if windows.max_level else ""
            )
            continue
        boxes, inside = boxes[order][slots], windows.origins[targets]
        columns = (targets, first - inside, last - inside, stored.offsets[boxes], stored.sizes[boxes])
        columns += (first - stored.origins[boxes], last - first)  # type: ignore[assignment]
        for target, start, stop, *piece in zip(*(column.tolist() for column in columns), strict=True):
            plan[target].append((tuple(map(slice, start, stop)), *piece))
    if lacking:
        cause = "the meshes are refined differently" if stored.max_level or windows.max_level else "a tile is missing"
        raise UncoveredError(
            f"{cause}: {lacking} of the reference's {windows.size} cells are absent, from index {example}"
        )
    return plan
