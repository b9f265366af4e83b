"""Tables that are equal up to the order of their rows, such as particles written by several ranks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sciverify.comparators.checks.cellwise import Cellwise, by_frame
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import beyond_floats, by_row, finite, need_real, read
from sciverify.comparators.differences import printed_unit
from sciverify.comparators.matching import Mismatch, match_cells
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.findings import Finding
from sciverify.data.special import Words
from sciverify.tolerances.tolerance import EXACT

_NEIGHBOURS = 16
_COARSEST_FLOAT = 4096  # two steps of double precision at 2**64

_Column = tuple[np.ndarray, np.ndarray | None]
"""A field's values by row, and which of them stand for no data."""


def unordered(quantities: list[Quantity]) -> list[Finding]:
    """The fields of one frame are the columns of one table, so their rows move together.

    Pairing the rows is only a search: the pointwise rule then judges the pairs, so a poor search cannot pass anything.
    """
    cellwise = Cellwise(quantities[0].case)
    for quantity in quantities:
        quantity.need_whole_fields()
        for part in quantity.parts:
            if not part.field.shape or not part.field.size or part.field.layout is not None:
                raise quantity.error("it has no rows")
    for table in by_frame(quantities, lambda _, part: part.field.shape[0]):
        ours = [_ours(*column) for column in table]
        try:
            theirs = [_theirs(*column) for column in table]
        except (Mismatch, ReadError) as fault:
            for column in table:
                cellwise.fail(*column, fault)
            continue
        table = [(quantity, _coded(part)) for quantity, part in table]
        columns = [_to_search(part, *sides) for (_, part), *sides in zip(table, theirs, ours, strict=True)]
        order = _pairing(*map(np.hstack, zip(*columns, strict=True)))
        for (quantity, part), (values, absent) in zip(table, theirs, strict=True):
            cellwise.add(quantity, part, values[order].ravel(), None if absent is None else absent[order].ravel())
    return cellwise.findings("unordered")


def _ours(quantity: Quantity, part: Part) -> _Column:
    field = part.field
    with quantity.blaming_task():
        values, absent = (_codes(field, field), None) if isinstance(field, Words) else finite(field)
    return by_row(values, absent, field.shape[0])


def _theirs(quantity: Quantity, part: Part) -> _Column:
    ours, theirs = part.field, replace(quantity.partner(part), rows=None)
    if damage := quantity.frame(part).damage:
        raise ReadError(damage)
    if isinstance(ours, Words) and isinstance(theirs, Words) and theirs.shape == ours.shape:
        values, absent = _codes(theirs, ours), None
    else:
        values, absent = read(match_cells(theirs, ours).candidate)
        need_real(values, ours)
        values = values.astype(complex) if ours.dtype.kind == "c" else values
    return by_row(values, absent, ours.shape[0])


def _coded(part: Part) -> Part:
    """Words are searched and judged as numbers that must be equal."""
    if not isinstance(part.field, Words):
        return part
    codes = Field.of(_codes(part.field, part.field), rows=part.field.rows)
    return part._replace(field=codes, zone=part.zone._replace(tolerance=EXACT))


def _codes(text: Words, ours: Words) -> np.ndarray:
    """Each word's place among the reference's, or -1."""
    try:
        places = {word: place for place, word in enumerate(sorted(set(ours.words())))}
        return np.array([places.get(word, -1) for word in text.words()], np.int64).reshape(text.shape)
    except (ValueError, OSError) as error:
        raise ReadError(str(error)) from error


def _to_search(part: Part, theirs: _Column, ours: _Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both sides as floats, with their bounds. Integers that floats cannot tell apart go by their ranks."""
    floats = _real(*ours)
    bounds = _bounds(part, floats)
    if theirs[0].dtype.kind not in "iu" or not (beyond_floats(ours[0]) & (bounds < _COARSEST_FLOAT)).any():
        return _real(*theirs), floats, bounds
    known = np.unique(ours[0])
    middles = (known[:-1] >> 1) + (known[1:] >> 1) + (known[:-1] & known[1:] & 1)
    ranks = [_real(np.searchsorted(middles, side.astype(known.dtype)), absent) for side, absent in (theirs, ours)]
    return ranks[0], ranks[1], np.zeros_like(bounds)


def _real(values: np.ndarray, absent: np.ndarray | None) -> np.ndarray:
    """Finite real columns to search by."""
    values = values if absent is None else np.where(absent, 0, values)
    columns = np.hstack([values.real, values.imag]) if values.dtype.kind == "c" else values
    return np.nan_to_num(columns.astype(float), posinf=1e300, neginf=-1e300)


def _bounds(part: Part, ours: np.ndarray) -> np.ndarray:
    """About what the pointwise rule will allow."""
    tolerance, field, size = part.zone.tolerance, part.field, np.abs(ours)
    unit = float(np.finfo(field.dtype).eps) if field.dtype.kind in "fc" else 0.0
    share = tolerance.rtol + (tolerance.ulps + tolerance.rounding) * unit
    printed = tolerance.rounding * printed_unit(size, field.printed) if field.printed else 0.0
    return tolerance.atol + share * size + tolerance.stol * size.max() + printed


def _pairing(theirs: np.ndarray, ours: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each of our rows, one of theirs."""
    # Values that lie within the bound of each other sort as equal, so round-off cannot overrule a later column.
    keys = np.empty((2, ours.shape[1], len(ours)), np.int64)
    for column in range(ours.shape[1]):
        rank = np.argsort(ours[:, column])
        values, reach = ours[rank, column], bounds[rank, column]
        apart = np.diff(values) > reach[1:] + reach[:-1]
        edges = (values[1:] / 2 + values[:-1] / 2)[apart]
        keys[:, column] = [np.searchsorted(edges, side[:, column]) for side in (theirs, ours)]
    their_rank, our_rank = (
        np.lexsort((*side.T[::-1], *key[::-1])) for side, key in zip((theirs, ours), keys, strict=True)
    )
    order = np.empty(len(ours), np.int64)
    order[our_rank] = their_rank
    fits = (np.abs(theirs[order] - ours) <= bounds).all(axis=1)
    return order if fits.all() else order[_rematched(theirs[order], ours, bounds, fits)]


def _rematched(theirs: np.ndarray, ours: np.ndarray, bounds: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Where bounds overlap, sorting is not enough: find the most pairs among near neighbours."""
    from scipy.spatial import KDTree

    count = len(ours)
    units = np.maximum(bounds.max(axis=0), np.abs(ours).max(axis=0) * 1e-16 + 1e-300)
    points = (theirs / units).clip(-1e150, 1e150)
    kept = _few_of_each(points, fits)
    # Without `eps`, the search visits every row that is exactly as far as the last neighbour.
    found = KDTree(points[kept]).query(ours / units, _NEIGHBOURS, eps=1e-4, p=np.inf, distance_upper_bound=1.001)[1]
    near = kept[found.clip(max=len(kept) - 1)]
    rows, columns = [np.flatnonzero(fits)], [np.flatnonzero(fits)]
    for other in near.T:
        close = (np.abs(theirs[other] - ours) <= bounds).all(axis=1)
        rows.append(np.flatnonzero(close))
        columns.append(other[close])
    order = _most_pairs(np.concatenate(rows), np.concatenate(columns), count)
    order[order < 0] = np.setdiff1d(np.arange(count), order)
    return order


def _few_of_each(points: np.ndarray, paired: np.ndarray) -> np.ndarray:
    """Of equal rows, which a tree cannot split, only as many as one search returns; those without a partner first."""
    rank = np.lexsort((paired, *points.T))
    surplus = (points[rank[_NEIGHBOURS:]] == points[rank[:-_NEIGHBOURS]]).all(axis=1)
    return np.delete(rank, _NEIGHBOURS + np.flatnonzero(surplus))


def _most_pairs(rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """For each row a column, or -1. It is a flow, since SciPy's bipartite matching can take minutes on crowded rows."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    each, source, sink = np.arange(count), 2 * count, 2 * count + 1
    tails = np.concatenate([np.full(count, source), rows, count + each], dtype=np.int32)
    heads = np.concatenate([each, count + columns, np.full(count, sink)], dtype=np.int32)
    graph = csr_array((np.ones(len(tails), np.int32), (tails, heads)), (sink + 1, sink + 1))
    flow = maximum_flow(graph, source, sink).flow.tocoo()
    used = (flow.data > 0) & (flow.row < count)
    order = np.full(count, -1)
    order[flow.row[used]] = flow.col[used] - count
    return order
