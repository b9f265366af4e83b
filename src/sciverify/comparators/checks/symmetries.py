"""Equality up to a sign or a global phase, as of eigenvectors and wave functions."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from sciverify.comparators.checks.cellwise import Cellwise, by_frame
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import present, read
from sciverify.comparators.matching import Mismatch, lacking_rows, match_cells
from sciverify.data.errors import ReadError
from sciverify.data.findings import Finding

_NEGLIGIBLE = 1e-6
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"
_TURNED = 1.5  # at another phase both parts of a number round differently, which comes to sqrt(2) units


class _Piece(NamedTuple):
    """`overlap` broadcasts against `values`. In a history it has one for each row."""

    quantity: Quantity
    part: Part
    values: np.ndarray
    absent: np.ndarray | None
    overlap: np.ndarray


def phase(quantities: list[Quantity]) -> list[Finding]:
    """Turn the candidate by the factor of modulus 1 that brings it nearest to the reference, then compare pointwise."""
    findings = _turned(quantities, running=False)
    histories = {(one.series.name, one.name): one for one in quantities if one.parts[-1].field.rows is not None}
    if all(one.passed or (one.series, one.field) not in histories for one in findings):
        return findings
    # Wrong late rows would spoil the factor of the early ones, and so earn less than no rows at all.
    again = _turned(quantities, running=True)
    failed = {(one.series, one.field) for one in again if not one.passed}
    by_row = [one for one in again if (one.series, one.field) in failed]
    for one in findings:
        if (name := (one.series, one.field)) in failed:
            continue
        if not one.passed and name in histories:  # no row is wrong by itself, but together they are
            last = histories[name].frames[-1:]
            one = replace(one, frames=tuple(last.keys.tolist()), time=last.first_time)
        by_row.append(one)
    return by_row


sign = phase


def _turned(quantities: list[Quantity], running: bool) -> list[Finding]:
    """If `running`, each row of a history takes the factor that is best for the rows before it."""
    each, check = quantities[0].options.get("each", "frame"), quantities[0].check
    case = quantities[0].case
    cellwise = Cellwise(replace(case, margins=False) if running else case)  # a report hears of each field once
    for group in by_frame(quantities, lambda quantity, _: each == "frame" or (quantity.series.name, quantity.name)):
        pieces = []
        for quantity, part in group:
            try:
                pieces.append(_piece(quantity, part, each, cellwise))
            except (Mismatch, ReadError) as fault:
                cellwise.fail(quantity, part, fault)
        overlaps = [piece.overlap for piece in pieces] if each == "row" else _shared(pieces, running)
        for (quantity, part, values, absent, _), overlap in zip(pieces, overlaps, strict=True):
            if check == "phase" and overlap.dtype.kind == "c":
                values = values * np.exp(-1j * np.angle(overlap))
            elif _has_negative(values.ravel(), absent):
                values = np.where(overlap.real < 0, -values, values)
            if check == "phase" and part.field.dtype.kind == "c" and (own := part.zone.tolerance).rounding:
                part = part._replace(zone=part.zone._replace(tolerance=replace(own, rounding=_TURNED * own.rounding)))
            cellwise.add(quantity, part, values.ravel(), absent)
    return cellwise.findings(check)


def _shared(pieces: list[_Piece], running: bool) -> list[np.ndarray]:
    """The overlap of all the pieces together, for each of them. What has no rows comes before the first row."""
    if not (running and pieces):
        return [np.asarray(sum(piece.overlap.sum(axis=0) for piece in pieces))] * len(pieces)
    keys = [np.array([-np.inf]) if piece.part.field.rows is None else piece.part.field.rows for piece in pieces]
    order = np.argsort(every := np.concatenate(keys))
    totals, every = np.concatenate([piece.overlap for piece in pieces])[order].cumsum(axis=0), every[order]
    totals = np.concatenate([np.zeros_like(totals[:1]), totals])
    sums = ([totals[np.searchsorted(every, own, side)] for side in _SIDES] for own in keys)
    # A row counts toward its own factor only if those before it say next to nothing.
    return [np.where(abs(before) > _NEGLIGIBLE * abs(through), before, through) for before, through in sums]


def _piece(quantity: Quantity, part: Part, each: str, cellwise: Cellwise) -> _Piece:
    """Rows that the candidate lacks fail here, and are left out of the piece."""
    field = part.field
    if each in ("row", "column") and (len(field.shape) < 2 or field.layout is not None):
        raise quantity.error(f"each={each!r} needs an array with two axes or more")
    ours, gaps = quantity.ours(part)
    pair = match_cells(quantity.partner(part), field)
    values, absent = read(pair.candidate)
    if (lost := pair.lost(part.zone.rows)) is not None:
        fault = lacking_rows(lost, quantity.frame(part).damage)
        cellwise.fail(quantity, part._replace(zone=part.zone.spoilt_by(lost)), fault)
        part = part._replace(zone=part.zone.within(~lost))
    selected = part.selected()
    products = _scaled(values, ours, gaps) * _scaled(ours, ours, gaps).conj()
    products = np.where(np.isfinite(products) & (True if selected is None else selected), products, 0)
    rows, columns = (
        field.shape[0] if each == "row" or field.rows is not None else 1,
        field.shape[-1] if each == "column" else 1,
    )
    shape = rows, field.size // (rows * columns or 1), columns
    overlap = products.reshape(shape).sum(axis=1, keepdims=True) * (_size(ours, gaps) if each == "frame" else 1.0)
    return _Piece(quantity, part, values.reshape(shape), absent, overlap)


def _has_negative(values: np.ndarray, absent: np.ndarray | None) -> bool:
    """Whether their type can hold their negatives. The least integer would stay as it is."""
    if values.dtype.kind == "i":
        return not ((values == np.iinfo(values.dtype).min) & present(absent)).any()
    return values.dtype.kind in "fc"


def _size(ours: np.ndarray, gaps: np.ndarray | None) -> float:
    sizes = np.abs(ours)
    return float(sizes.max(initial=0, where=np.isfinite(sizes) & present(gaps)))


def _scaled(values: np.ndarray, ours: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
    """In double precision and near 1, so that products neither overflow nor vanish."""
    scaled = values.astype(np.result_type(values, float)) / (_size(ours, gaps) or 1.0)
    return scaled if gaps is None else np.where(gaps, 0, scaled)
