"""Putting two fields that were cut up differently into one order."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sciverify.comparators.gathering import Gathering, Pieces
from sciverify.data.boxes import Transposed, slabs
from sciverify.data.field import Field
from sciverify.data.layout import AxisOrder, Layout, distinct

# A large tile is opened once for each slab that it reaches into, so slabs are as large as memory allows.
_SLAB = 1 << 21
_SMALL_BOX, _PIECES_PER_BOX = 1 << 16, 4


class UncoveredError(Exception):
    """The candidate lacks cells that the reference has."""


def align(candidate: Field, reference: Field, any_order: bool = False) -> tuple[Field, Field]:
    """Two fields of one shape, with their stored values in one order. Cells that the reference lacks drop out.

    Unless both are stored alike, that is C order for a plain grid, and the reference's order for one that is refined
    or has gaps. With `any_order` it is whichever costs least; the layout of the result tells.
    """
    theirs, ours = candidate.layout, reference.layout
    if theirs is None and ours is None:
        return _as_stored(candidate, reference) if any_order else (candidate, reference)
    if theirs is not None and ours is not None and theirs.same_as(ours):
        return candidate, reference
    if ours is None or (ours.complete and not ours.max_level and not (any_order and _cut_alike(theirs, ours))):
        return in_grid_order(candidate), in_grid_order(reference)
    wanted = _in_slabs(ours)
    return _retiled(candidate, wanted, wanted), replace(reference, layout=wanted)


def in_grid_order(field: Field) -> Field:
    """An unrefined field without gaps, as one array in C order."""
    if field.layout is None:
        return field
    if field.layout.in_c_order:
        return replace(field, layout=None)
    return _retiled(field, _in_slabs(_whole(field.shape)), None)


@lru_cache(maxsize=32)
def _cut_alike(theirs: Layout | None, ours: Layout) -> bool:
    """Whether their boxes are small and fill ours in few pieces. Rows against columns would make one for each cell."""
    if theirs is None or theirs.max_level or theirs.largest > _SMALL_BOX:
        return False
    pieces = math.prod(len(cut) - 1 for cut in _cuts(theirs, ours, 0))
    return pieces <= _PIECES_PER_BOX * (len(theirs.origins) + len(ours.origins))


def _cuts(first: Layout, second: Layout, level: int) -> list[np.ndarray]:
    return [distinct(np.concatenate(pair)) for pair in zip(first.cuts(level), second.cuts(level), strict=True)]


def _as_stored(candidate: Field, reference: Field) -> tuple[Field, Field]:
    """Transposing is far slower than comparing, and needless if both sides store their axes in the same order."""
    theirs, ours = candidate.source, reference.source
    if not (isinstance(theirs, Transposed) and isinstance(ours, Transposed) and theirs.order == ours.order):
        return candidate, reference
    if candidate.mask or reference.mask or reference.rows is not None:
        return candidate, reference
    layout = _axis_order(reference.shape, ours.order)
    return replace(candidate, source=theirs.stored, layout=layout), replace(
        reference, source=ours.stored, layout=layout
    )


_axis_order = lru_cache(maxsize=32)(AxisOrder)


@lru_cache(maxsize=32)
def _whole(shape: tuple[int, ...]) -> Layout:
    return Layout(shape, [0] * len(shape), shape)


@lru_cache(maxsize=32)
def _in_slabs(layout: Layout) -> Layout:
    """The same cells in the same order, in boxes small enough to hold."""
    if layout.largest <= _SLAB:
        return layout
    boxes = [
        (origin + [part.start for part in slab], [part.stop - part.start for part in slab], level)
        for origin, size, level in zip(layout.origins, layout.sizes.tolist(), layout.levels, strict=True)
        for slab in slabs(size, _SLAB)
    ]
    origins, sizes, levels = zip(*boxes, strict=True)
    return Layout(layout.shape, origins, sizes, levels, layout.refined.tolist())


def _retiled(field: Field, wanted: Layout, result: Layout | None) -> Field:
    gathering = _gathering(field.layout or _whole(field.shape), wanted)
    mask = field.mask and gathering.source(field.mask, np.dtype(bool))
    return replace(field, source=gathering.source(field.source, field.dtype), mask=mask, layout=result)


@lru_cache(maxsize=32)
def _gathering(stored: Layout, wanted: Layout) -> Gathering:
    """Cut the wanted boxes into pieces that each lie in one stored box."""
    found, lacking, example = [], 0, ""
    for level in distinct(wanted.levels).tolist():
        cuts = _cuts(wanted, stored, level)
        targets, needed = wanted.pieces(level, cuts)
        boxes, offered = stored.pieces(level, cuts)
        corners = np.unravel_index(needed, [len(cut) for cut in cuts])
        first, last = (np.stack([cut[n + side] for cut, n in zip(cuts, corners, strict=True)], 1) for side in (0, 1))
        order = np.argsort(offered)
        slots = np.searchsorted(offered[order], needed)
        gaps = np.append(offered[order], -1)[slots] != needed
        if gaps.any():
            lacking += int((last - first)[gaps].prod(axis=1).sum())
            example = example or f"{tuple(first[gaps][0].tolist())}" + f" on level {level}" * bool(wanted.max_level)
        else:
            found.append((boxes[order][slots], targets, first, last - first))
    if lacking:
        cause = "the meshes are refined differently" if stored.max_level or wanted.max_level else "a tile is missing"
        raise UncoveredError(
            f"{cause}: {lacking} of the reference's {wanted.size} cells are absent, from index {example}"
        )
    return Gathering(stored, wanted, Pieces(*map(np.concatenate, zip(*found, strict=True))))
