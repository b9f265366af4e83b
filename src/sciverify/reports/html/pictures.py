"""A field's worst frame at a bounded size. Each pixel shows the worst of the cells in it, so one bad cell shows."""

from __future__ import annotations

import math
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from sciverify.comparators.check import Cells
from sciverify.comparators.examination import Frames, signed_errors
from sciverify.comparators.ledger import Settled
from sciverify.comparators.places import coordinate_lookup
from sciverify.data.field import Field
from sciverify.data.findings import Cell
from sciverify.data.layout import Layout

_PIXELS = {1: 512, 2: 192}
_MAX_OUTLINES = 600
# An image has a byte to a pixel: a shade from 0 to _TOP, or one of two marks. plots.js has the same numbers.
_TOP, _NO_DATA, _NOT_FINITE = 252, 253, 254
_DECADES_BELOW_BOUND = 4
# Ranks below any error over bound, so that a pixel shows a compared cell if it has one.
_LEFT_OUT, _MASKED, _EMPTY = -1.0, -2.0, -3.0


@np.errstate(all="ignore")
def picture(frames: Frames, cell: Cell | None) -> dict[str, Any] | None:
    """A line or a plane through the worst cell, and error over bound projected onto it. None for a single value."""
    latest_first = [settled for checks in reversed(list(frames.values())) for settled in checks]
    worst = max(latest_first, key=lambda settled: (cell is not None and settled.key == cell.frame, settled.ratio))
    field = worst.check.reference
    if field.size < 2:
        return None
    view = _View(field, field.size // 2 if worst.position is None else worst.position)
    ranks, projected = np.full(view.pixels, _EMPTY), np.full(view.pixels, _EMPTY)
    positions, values = np.zeros(view.pixels, np.int64), np.full((3, view.pixels), np.nan)
    masks = np.ones((3, view.pixels), bool)
    for settled in frames[worst.key]:
        for cells in settled.check.cells(settled.scale):
            pixels, in_slice = view.place(np.arange(cells.start, cells.start + len(cells.error)))
            rank = _ranks(cells)
            np.maximum.at(projected, pixels, rank)
            chosen = np.flatnonzero(in_slice)
            np.maximum.at(ranks, pixels[chosen], rank[chosen])
            chosen = chosen[rank[chosen] == ranks[pixels[chosen]]]
            chosen = chosen[np.unique(pixels[chosen], return_index=True)[1]]
            if len(chosen):
                errors = signed_errors(cells)[chosen]
                sides = [side[chosen] for side in (cells.reference, cells.candidate)]
                absent = (
                    [np.zeros(len(chosen), bool)] * 2 if cells.absent is None else [a[chosen] for a in cells.absent]
                )
                positions[pixels[chosen]] = cells.start + chosen
                values[:, pixels[chosen]] = [*(abs(side) if side.dtype.kind == "c" else side for side in sides), errors]
                masks[:, pixels[chosen]] = [absent[1], absent[0], np.isnan(errors)]
    shown = view.flatten(ranks)
    ratios = projected[view.flatten(projected)]
    if len(view.axes) == 1:
        drawn = _line(view, worst, positions[shown], values[:, shown], masks[:, shown], ratios, ranks[shown] > _EMPTY)
    else:
        drawn = _images(view, positions[shown][ranks[shown] > _EMPTY], values[:, shown], masks[:, shown], ratios)
    others = [axis for axis, length in enumerate(view.finest) if axis not in view.axes and length > 1]
    return drawn | {
        "frame": worst.key if field.rows is None else None,
        "differs": worst.ratio > 0,
        "slice": ", ".join(f"{field.axis_names[axis]} = {view.index[axis]}" for axis in others),
        "across": ", ".join(field.axis_names[axis] for axis in others),
        "pooled": any(view.finest[axis] > size for axis, size in zip(view.axes, view.sizes[-1], strict=True)),
        "levels": view.layout.max_level + 1,
        "modulus": field.dtype.kind == "c",
    }


class _View:
    """One or two axes of a field, with a raster for each refinement level. The rasters lie end to end."""

    def __init__(self, field: Field, anchor: int) -> None:
        self.field = field
        self.layout = layout = field.layout or Layout(field.shape, [0] * len(field.shape), field.shape)
        self.finest = layout.shape_at(layout.max_level)
        self.axes = _drawn_axes(field, self.finest)
        self.extents = np.array([layout.shape_at(level) for level in range(layout.max_level + 1)])
        self.sizes = np.minimum(self.extents[:, self.axes], _PIXELS[len(self.axes)])
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes.prod(axis=1))])
        self.pixels = int(self.offsets[-1])
        levels, indices = field.locate(np.array([anchor]))
        self.level, self.index = int(levels[0]), indices[0]
        coarsening = (layout.max_level - np.arange(layout.max_level + 1))[:, None] * layout.refined
        self.anchors = self.index << coarsening[self.level] >> coarsening  # its index on every level

    def place(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixel of each of these stored values, and whether it lies in the slice through the anchor."""
        levels, indices = self.field.locate(positions)
        level = levels if self.layout.max_level else 0
        pixels, in_slice = np.zeros(len(positions), np.int64), np.ones(len(positions), bool)
        for number, axis in enumerate(self.axes):
            size = self.sizes[level, number]
            pixels = pixels * size + _rescaled(indices[:, axis], self.extents[level, axis], size)
        for axis in set(range(len(self.finest))) - set(self.axes):
            in_slice &= indices[:, axis] == self.anchors[level, axis]
        return pixels + self.offsets[level], in_slice

    def flatten(self, ranks: np.ndarray) -> np.ndarray:
        """For each pixel of the finest raster, the highest-ranking pixel that covers it on any level."""
        layers = []
        for offset, sizes in zip(self.offsets, self.sizes, strict=False):
            grids = [_rescaled(np.arange(n), n, size) for n, size in zip(self.sizes[-1], sizes, strict=True)]
            layers.append(offset + np.ravel_multi_index(np.ix_(*grids), sizes).ravel())
        covering = np.array(layers)
        return np.take_along_axis(covering, ranks[covering].argmax(axis=0)[None], axis=0)[0]

    def axis(self, axis: int, positions: np.ndarray) -> tuple[str, np.ndarray]:
        """The name of an axis and the place of these cells along it: by coordinate, or else by root-grid index."""
        levels, indices = self.field.locate(positions)
        if (found := _coordinate(self.field, axis)) is not None:
            return found[0], coordinate_lookup(self.field, found[1])(levels, indices).astype(float)
        cells_per_root_cell = self.extents[levels, axis] / self.extents[0, axis]
        return self.field.axis_names[axis], (indices[:, axis] + 0.5) / cells_per_root_cell - 0.5

    def outlines(self) -> list[list[float]]:
        """The mesh blocks that the slice cuts, as shares of the picture: both corners, the vertical axis first."""
        layout = self.layout
        anchors, extents, ends = self.anchors[layout.levels], self.extents[layout.levels], layout.origins + layout.sizes
        cut = np.delete((layout.origins <= anchors) & (anchors < ends), self.axes, axis=1).all(axis=1)
        if not layout.max_level or np.count_nonzero(cut) > _MAX_OUTLINES:
            return []
        return np.hstack([(corner / extents)[cut][:, self.axes] for corner in (layout.origins, ends)]).round(4).tolist()


def _drawn_axes(field: Field, lengths: Sequence[int]) -> list[int]:
    """The two longest axes in space, the vertical one first. Rows and components count only if there is no other."""
    axes = [axis for axis, length in enumerate(lengths) if length > 1]
    spatial = [axis for axis in axes if field.axis_names[axis] != "component" and (axis or field.rows is None)]
    chosen = sorted(sorted(spatial, key=lambda axis: lengths[axis])[-2:]) or axes[:1]
    coordinates = [found[0] for axis in chosen if (found := _coordinate(field, axis))]
    # Gkeyll stores x0 slowest, where the others store it fastest.
    return chosen[::-1] if coordinates[:1] == ["x0"] else chosen


def _coordinate(field: Field, axis: int) -> tuple[str, Field] | None:
    """The first coordinate that runs along this axis alone, and in one direction."""
    for name, values in field.coordinates().items():
        if values.axes == (field.axis_names[axis],):
            refined = values.layout is not None and values.layout.max_level
            if refined or abs(np.sign(np.diff(values.to_numpy().astype(float))).sum()) == field.shape[axis] - 1:
                return name, values
    return None


def _rescaled(indices: np.ndarray, length: Any, size: Any) -> np.ndarray:
    return np.minimum(((indices + 0.5) * (size / length)).astype(np.int64), size - 1)


def _ranks(cells: Cells) -> np.ndarray:
    severity = cells.severity
    ranks = np.where(np.isnan(severity), np.inf, severity).view(np.float64)  # the dtype that `at` is quick for
    if cells.selected is not None:
        ranks[~cells.selected] = _LEFT_OUT
    if cells.absent is not None:
        ranks[cells.absent[0] & cells.absent[1]] = _MASKED
    return ranks


def _line(
    view: _View,
    worst: Settled,
    positions: np.ndarray,
    values: np.ndarray,
    masks: np.ndarray,
    ratios: np.ndarray,
    filled: np.ndarray,
) -> dict[str, Any]:
    kept = filled & (np.diff(positions, prepend=-1) != 0)  # a coarse cell spans several pixels
    ratios = np.maximum.reduceat(ratios, np.flatnonzero(kept))
    label, places = view.axis(view.axes[0], positions[kept])
    if view.field.rows is not None and view.axes == [0] and np.isfinite(worst.times).all():
        label, places = "time", worst.times[view.field.locate(positions[kept])[1][:, 0]]
    reference, candidate, difference = np.ma.MaskedArray(values, masks)[:, kept].tolist()
    return {
        "label": label,
        "x": places.tolist(),
        "reference": reference,
        "candidate": candidate,
        "difference": difference,
        "ratio": np.ma.masked_less(ratios, 0).tolist(),
    }


def _images(
    view: _View, positions: np.ndarray, values: np.ndarray, masks: np.ndarray, ratios: np.ndarray
) -> dict[str, Any]:
    reference, candidate, difference = (row[np.isfinite(row) & ~mask] for row, mask in zip(values, masks, strict=True))
    # The reference sets the colours, so that one wild value cannot wash out both pictures.
    both = reference if len(reference) and np.ptp(reference) else np.concatenate([reference, candidate])
    low, high = (float(both.min()), float(both.max())) if len(both) else (0.0, 0.0)
    largest = float(np.abs(difference).max(initial=0.0))
    decades = max(1, math.ceil(math.log10(ratios.max(initial=1.0, where=ratios < 1e30))))
    logs = np.log10(np.maximum(ratios, 1e-300))
    # The bound lies in the middle, and no cell on either side of it gets the other side's shade.
    shades = np.where(ratios > 1, np.maximum(logs / decades, 0.02), np.minimum(logs / _DECADES_BELOW_BOUND, -0.02))
    axes = []
    for axis in view.axes:
        label, places = view.axis(axis, positions)
        levels, indices = view.field.locate(positions)
        along = (indices[:, axis] + 0.5) / view.extents[levels, axis]
        mark = (view.index[axis] + 0.5) / view.extents[view.level, axis]
        ends = places[[along.argmin(), along.argmax()]].tolist()
        axes.append({"label": label, "ends": ends, "cells": view.finest[axis], "mark": float(mark)})
    return {
        "axes": axes,
        "size": view.sizes[-1].tolist(),
        "outlines": view.outlines(),
        "reference": _image(values[0], masks[0], low, high),
        "candidate": _image(values[1], masks[1], low, high),
        "difference": _image(values[2], masks[2], -largest, largest),
        "ratio": _image(shades, ratios < 0, -1.0, 1.0) | {"ends": [10.0**-_DECADES_BELOW_BOUND, 10.0**decades]},
    }


def _image(values: np.ndarray, masked: np.ndarray, low: float, high: float) -> dict[str, Any]:
    span = high / 2 - low / 2  # halves, which cannot overflow
    shades = np.rint((values / 2 - low / 2) / span * _TOP) if span else np.full(len(values), _TOP / 2)
    codes = np.select([masked, ~np.isfinite(values)], [_NO_DATA, _NOT_FINITE], shades.clip(0, _TOP))
    return {
        "pixels": b64encode(codes.astype(np.uint8).tobytes()).decode(),
        "ends": [low, high],
        "clipped": bool(((codes <= _TOP) & ((shades < 0) | (shades > _TOP))).any()),
    }
