"""Equality up to a sign or a global phase, as of eigenvectors and wave functions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.cellwise import Cellwise, by_frame
from sciverify.comparators.checks.quantity import Part, Quantity
from sciverify.comparators.checks.values import present, read
from sciverify.comparators.matching import Mismatch
from sciverify.data.errors import ReadError
from sciverify.data.findings import Finding


class _Piece(NamedTuple):
    quantity: Quantity
    part: Part
    values: np.ndarray
    absent: np.ndarray | None
    overlap: np.ndarray


def phase(quantities: list[Quantity]) -> list[Finding]:
    """Turn the candidate by the factor of modulus 1 that brings it nearest to the reference, then compare pointwise."""
    each, check = quantities[0].options.get("each", "frame"), quantities[0].check
    cellwise = Cellwise(quantities[0].case)
    for group in by_frame(quantities, lambda quantity, _: each == "frame" or (quantity.series.name, quantity.name)):
        pieces = []
        for quantity, part in group:
            try:
                pieces.append(_piece(quantity, part, each))
            except (Mismatch, ReadError) as fault:
                cellwise.fail(quantity, part, fault)
        overlap = np.asarray(sum(piece.overlap for piece in pieces))
        for quantity, part, values, absent, _ in pieces:
            if check == "phase" and overlap.dtype.kind == "c":
                values = values * np.exp(-1j * np.angle(overlap))
            elif _has_negative(values, absent):
                values = np.where(overlap.real < 0, -values, values)
            cellwise.add(quantity, part, values.ravel(), absent)
    return cellwise.findings(check)


sign = phase


def _piece(quantity: Quantity, part: Part, each: str) -> _Piece:
    field, selected = part.field, part.selected()
    apart = each in ("row", "column")
    if apart and (len(field.shape) < 2 or field.layout is not None):
        raise quantity.error(f"each={each!r} needs an array with two axes or more")
    ours, gaps = quantity.ours(part)
    values, absent = read(quantity.cells_of(part, quantity.partner(part)))
    products = _scaled(values, ours, gaps) * _scaled(ours, ours, gaps).conj()
    products = np.where(np.isfinite(products) & (True if selected is None else selected), products, 0)
    if not apart:
        size = 1.0 if each == "field" else _size(ours, gaps)
        return _Piece(quantity, part, values, absent, np.asarray(products.sum() * size))
    axes = range(len(field.shape))
    others = tuple(axes[1:] if each == "row" else axes[:-1])
    return _Piece(
        quantity, part, values.reshape(field.shape), absent, products.reshape(field.shape).sum(others, keepdims=True)
    )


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
