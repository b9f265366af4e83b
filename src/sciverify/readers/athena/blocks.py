"""Joining the per-block files of a .tab or .vtk frame. They record no position, so coordinates place them."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise, permutations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sciverify.data.boxes import cropped
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Printed, Role
from sciverify.data.layout import shared_layout
from sciverify.data.run import Frame, explain
from sciverify.data.sources import Computed, Source, joined
from sciverify.data.views import summed
from sciverify.readers.athena.names import check_distinct, vector_group
from sciverify.readers.athena.widths import cell_widths, changes_level
from sciverify.readers.files import File
from sciverify.readers.numerals import parse_numbers, printed_precision

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_TITLE = re.compile(r"Athena\+\+ data at time=\s*(\S+)\s+cycle=\s*(\d+)", re.IGNORECASE)
_LEAST_GHOSTS = 2


class Axis(NamedTuple):
    """One axis of a block. `grid` holds what the file stores for each cell: its centre, or its two faces."""

    name: str
    centres: np.ndarray
    grid: dict[str, np.ndarray]


class Block(NamedTuple):
    """One file. `ghosts` is None if the file does not show whether it has ghost zones."""

    title: str
    axes: list[Axis]
    variables: dict[str, Source]
    dtype: np.dtype
    printed: Printed | None = None
    ghosts: bool | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.centres) for axis in self.axes)


def parse_title(title: str) -> tuple[str, int]:
    """The time as printed, and the cycle."""
    match = _TITLE.search(title)
    if match is None:
        raise ValueError("the line `# Athena++ data at time=...  cycle=...` is missing")
    return match[1], int(match[2])


def load_frame(parse: Callable[[str], Block], files: list[File], series: str) -> Frame:
    blocks: list[Block] = []
    signatures = set()
    for file in files:
        try:
            block = parse(file.path)
            signatures.add(
                (parse_title(block.title), block.shape, *(axis.name for axis in block.axes), *block.variables)
            )
            if len(signatures) > 1:
                raise ValueError(f"its time, size or variables differ from those of {files[0].name}")
        except (ValueError, OSError) as error:
            raise ReadError(f"{file.name}: {explain(error)}") from error
        blocks.append(block)
    time, cycle = parse_title(blocks[0].title)
    fields = {
        "time": Field.of(parse_numbers([time])[0], role=Role.TIME, printed=printed_precision([time])),
        "cycle": Field.of(cycle, role=Role.INFO),
    }
    if depth := _ghost_depth(blocks):
        blocks = [_without_ghosts(block, depth) for block in blocks]
    check_distinct([*fields, *(name for axis in blocks[0].axes for name in axis.grid), *blocks[0].variables])
    spans = [_spans(blocks, axis) for axis in range(len(blocks[0].axes))]
    # One block can print too few digits to show the format.
    printed = max(
        (block.printed for block in blocks if block.printed), key=lambda printed: printed.digits, default=None
    )
    join = _join_cells if any(_overlapping(axis_spans) for axis_spans in spans) else _join_grid
    grid, template, sources = join(blocks, spans, printed)
    for field in grid.values():
        field.role, field.printed = Role.GRID, printed
    coordinates = _centres(grid)
    for name, source in sources.items():
        fields[name] = Field(
            template.shape,
            template.dtype,
            source,
            template.axes,
            template.layout,
            printed=printed,
            group=vector_group(series, name),
            coordinates=coordinates,
            volumes=template.volumes,
        )
    return Frame(fields | grid)


def _spans(blocks: Sequence[Block], axis: int) -> list[Axis]:
    """The distinct stretches of this axis that blocks cover, in ascending order."""
    spans = {block.axes[axis].centres.tobytes(): block.axes[axis] for block in blocks}
    return sorted(spans.values(), key=lambda span: span.centres[0])


def _overlapping(spans: Sequence[Axis]) -> bool:
    return len(spans[0].centres) > 1 and any(left.centres[-1] > right.centres[0] for left, right in pairwise(spans))


def _ghost_depth(blocks: Sequence[Block]) -> int:
    """Neighbours on one level share twice as many cells as they have ghost zones."""
    if blocks[0].ghosts is False:
        return 0
    for axis in range(len(blocks[0].axes)):
        spans = _spans(blocks, axis)
        for left, right in permutations([span.centres for span in spans[:32]], 2) if _overlapping(spans) else ():
            shared = int(np.count_nonzero(left > right[0] - (right[1] - right[0]) / 4))
            possible = 2 * _LEAST_GHOSTS <= shared < len(left) and shared % 2 == 0
            if possible and (np.abs(left[-shared:] - right[:shared]) < np.diff(right[: shared + 1]) / 10).all():
                return shared // 2
    return _LEAST_GHOSTS if blocks[0].ghosts else 0


def _without_ghosts(block: Block, depth: int) -> Block:
    first = [depth if length > 1 else 0 for length in block.shape]
    size = [length - 2 * ghosts for length, ghosts in zip(block.shape, first, strict=True)]
    if min(size, default=1) < 1:
        raise ValueError(f"a block of {block.shape} cells has nothing but ghost zones")
    axes = [
        Axis(
            axis.name,
            axis.centres[start : start + length],
            {name: values[start : start + length] for name, values in axis.grid.items()},
        )
        for axis, start, length in zip(block.axes, first, size, strict=True)
    ]
    return block._replace(
        axes=axes,
        variables={name: cropped(source, block.shape, first, size) for name, source in block.variables.items()},
    )


Joining = tuple[dict[str, Field], Field, dict[str, Source]]
"""The grid's fields, a field with the variables' shape and layout, and the variables' values."""


def _join_grid(blocks: Sequence[Block], spans: list[list[Axis]], printed: Printed | None) -> Joining:
    """Blocks on one level, or in a line. Those that differ only along an axis of one cell are the layers of a sum."""
    first, size = blocks[0], math.prod(blocks[0].shape)
    starts = [
        {
            span.centres.tobytes(): start * (length > 1)
            for span, start in zip(axis_spans, accumulate([0] + [length] * len(axis_spans)), strict=False)
        }
        for axis_spans, length in zip(spans, first.shape, strict=True)
    ]
    places = defaultdict(list)
    for number, block in enumerate(blocks):
        places[tuple(start[axis.centres.tobytes()] for start, axis in zip(starts, block.axes, strict=True))].append(
            number
        )
    shape = tuple(
        length * len(axis_spans) if length > 1 else 1 for axis_spans, length in zip(spans, first.shape, strict=True)
    )
    depths = {len(layers) for layers in places.values()}
    if len(places) * size != math.prod(shape) or len(depths) > 1 or (depths != {1} and sum(n > 1 for n in shape) == 3):
        raise ValueError(
            f"the {len(blocks)} blocks do not fill the grid of {shape} cells once; one is missing or repeated"
        )
    for axis_spans in spans:
        _check_no_gap(axis_spans)
    origins = sorted(places)
    order = [number for origin in origins for number in places[origin]]
    sources = {
        name: joined([blocks[number].variables[name] for number in order], [size] * len(order))
        for name in first.variables
    }
    if depths != {1}:
        layers = np.arange(len(order)).reshape(len(origins), -1).tolist()
        sources = {name: summed(source, size, layers, first.dtype) for name, source in sources.items()}
    grid = {
        name: Field.of(np.concatenate([span.grid[name] for span in axis_spans]), axes=(axis_spans[0].name,))
        for axis_spans, length in zip(spans, first.shape, strict=True)
        if length > 1 or len(axis_spans) == 1
        for name in axis_spans[0].grid
    }
    layout = shared_layout(shape, origins, first.shape) if len(origins) > 1 and len(shape) > 1 else None
    template = Field(shape, first.dtype, joined([], []), tuple(axis.name for axis in first.axes), layout)
    lines = [axis_spans for axis_spans, length in zip(spans, first.shape, strict=True) if length > 1]
    if len(lines) == 1 and changes_level(np.array([span.centres for span in lines[0]])):
        template.volumes = lambda: _widths(lines[0], printed).ravel()
    return grid, template, sources


def _widths(spans: Sequence[Axis], printed: Printed | None) -> np.ndarray:
    stored = np.array([list(span.grid.values()) for span in spans], np.float64)
    between_faces = stored[:, 1] - stored[:, 0] if stored.shape[1] == 2 else None
    return cell_widths(np.array([span.centres for span in spans]), between_faces, printed)


def _check_no_gap(spans: Sequence[Axis]) -> None:
    """Neighbours' centres are never much further apart than the centres within them."""
    for left, right in pairwise(spans) if len(spans[0].centres) > 1 else ():
        widest = max(np.diff(left.centres).max(), np.diff(right.centres).max())
        if 0 < 2.2 * widest < right.centres[0] - left.centres[-1]:
            raise ValueError(
                f"a block is missing between {left.centres[-1]:g} and {right.centres[0]:g} along {left.name}"
            )


def _join_cells(blocks: Sequence[Block], spans: list[list[Axis]], printed: Printed | None) -> Joining:
    """A refined mesh, as one list of leaf cells in order of position."""
    first = blocks[0]
    size = math.prod(first.shape)

    along = [[block.axes[axis] for block in blocks] for axis in range(len(spans))]

    def per_cell(axis: int, values: ArrayLike) -> np.ndarray:
        others = tuple(other + 1 for other in range(len(spans)) if other != axis)
        return np.broadcast_to(np.expand_dims(values, others), (len(blocks), *first.shape)).ravel()

    order = np.lexsort([per_cell(axis, [one.centres for one in along[axis]]) for axis in reversed(range(len(spans)))])

    def volumes() -> np.ndarray:
        return np.prod([per_cell(axis, _widths(own, printed)) for axis, own in enumerate(along)], axis=0)[order]

    def in_order(name: str) -> Source:
        stored = Field(
            order.shape, first.dtype, joined([block.variables[name] for block in blocks], [size] * len(blocks))
        )
        return Computed([0, len(order)], lambda: nullcontext(lambda _: stored.stored()[order]))

    grid = {
        name: Field.of(per_cell(axis, [one.grid[name] for one in along[axis]])[order], axes=("cell",))
        for axis, span in enumerate(first.axes)
        for name in span.grid
    }
    return (
        grid,
        Field(order.shape, first.dtype, joined([], []), ("cell",), volumes=volumes),
        {name: in_order(name) for name in first.variables},
    )


def _centres(grid: dict[str, Field]) -> Callable[[], dict[str, Field]]:
    def centres() -> dict[str, Field]:
        found = {name: field for name, field in grid.items() if name.endswith("v")}
        for name, lower in grid.items():
            if name.endswith("f"):
                found[f"{name[:-1]}v"] = Field.of(
                    (lower.stored() + grid[f"{name}_upper"].stored()) / 2, axes=lower.axes
                )
        return dict(sorted(found.items()))

    return centres
