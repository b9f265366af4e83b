"""The order of convergence, from a table of errors or from solutions at several resolutions."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, bounded, verdict_of
from sciverify.comparators.checks.values import as_floats, finite
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.data.statistics import Statistic

_FACTOR = 2.0


def order(quantities: list[Quantity]) -> Iterator[Finding]:
    for quantity in quantities:
        quantity.need_whole_fields()
    options = quantities[0].options
    if axis := options.get("resolution") or options.get("spacing"):
        for quantity in quantities:
            if quantity.name != axis:
                yield from quantity.frame_by_frame(lambda part, one=quantity: _from_errors(one, part, axis))  # type: ignore[misc]
            else:
                yield from quantity.frame_by_frame(lambda part, one=quantity: _same_resolutions(one, part, axis))  # type: ignore[misc]
    else:
        verdict = _from_solutions(sorted(quantities, key=lambda quantity: quantity.parts[-1].field.size))
        yield from (quantity.finding(verdict._replace(cells=quantity.parts[-1].field.size)) for quantity in quantities)


def _same_resolutions(quantity: Quantity, part: Part, axis: str) -> Verdict:
    """The reference chooses the resolutions, whatever other rules say of their field."""
    field = part.place.frame.fields[axis]
    with quantity.blaming_task():
        ours = _numbers(field)
    partner = quantity.field_in(quantity.frame(part), part, axis)
    theirs = _numbers(quantity.cells_of(part._replace(field=field), partner))
    if not (np.abs(theirs - ours) <= 1e-5 * np.abs(ours)).all():
        raise Mismatch(Outcome.WRONG_GRID, f"its values of {axis} are not the reference's")
    return Verdict((), "", field.size)


def _from_errors(quantity: Quantity, part: Part, axis: str) -> Verdict:
    field = part.place.frame.fields.get(axis)
    if field is None or field.shape != part.field.shape or len(field.shape) != 1:
        raise quantity.error(f"{axis!r} must be a column beside it, with one value for each error")
    with quantity.blaming_task():
        sizes, ours = _numbers(field), _numbers(part.field)
        if not (sizes > 0).all() or len(np.unique(sizes)) < 2:
            raise Mismatch(Outcome.WRONG_GRID, f"{axis} must have two positive values or more")
        spacings = sizes if "spacing" in quantity.options else 1 / sizes
        expected = _expected(quantity, spacings, ours)
    _same_resolutions(quantity, part, axis)
    theirs = _numbers(quantity.cells_of(part, quantity.partner(part)))
    return verdict_of(_statistics(quantity, spacings, theirs, ours, expected), ours.size)


def _from_solutions(quantities: list[Quantity]) -> Verdict:
    """The error at each resolution is its distance from the next, in the last frame."""
    first = quantities[0]
    if len(quantities) < 3:
        raise first.error("match three resolutions or more, or name a column with `resolution` or `spacing`")
    with first.blaming_task():
        ours = [[_grid(part.field) for part in quantity.parts][-1] for quantity in quantities]
        ratios, errors = zip(*(_distance(*pair) for pair in pairwise(ours)), strict=True)
        if len(set(ratios)) > 1:
            raise Mismatch(Outcome.WRONG_SHAPE, "each resolution must refine the one before by the same factor")
        spacings = float(ratios[0]) ** -np.arange(len(errors))
        expected = _expected(first, spacings, np.array(errors))
    theirs = [[_grid(one.cells_of(part, one.partner(part))) for part in one.parts][-1] for one in quantities]
    their_errors = np.array([_distance(*pair)[1] for pair in pairwise(theirs)])
    # Converging is not enough: it must be to the same solution.
    reach = first.options.get("factor", _FACTOR) * errors[-1]
    limit = bounded("the distance from the finest reference", np.abs(theirs[-1] - ours[-1]).mean(), 0.0, reach)
    return verdict_of([*_statistics(first, spacings, their_errors, np.array(errors), expected), limit], 0)


def _distance(coarse: np.ndarray, fine: np.ndarray) -> tuple[int, float]:
    """The factor between two grids, and the mean difference on the coarser. Cells are averaged and nodes picked."""
    ratios = set()
    for axis, (few, many) in enumerate(zip(coarse.shape, fine.shape, strict=False)):
        if many != few and many % few == 0:
            ratios.add(many // few)
            fine = fine.reshape(*fine.shape[:axis], few, -1, *fine.shape[axis + 1 :]).mean(axis + 1)
        elif many > few > 1 and (many - 1) % (few - 1) == 0:
            ratios.add(step := (many - 1) // (few - 1))
            fine = fine.take(np.arange(0, many, step), axis)
    if len(ratios) != 1 or fine.shape != coarse.shape:
        raise Mismatch(Outcome.WRONG_SHAPE, f"no other grid refines that of {coarse.shape} by one whole factor")
    return ratios.pop(), float(np.abs(fine - coarse).mean())


def _expected(quantity: Quantity, spacings: np.ndarray, ours: np.ndarray) -> float:
    measured = _slope(spacings, ours)
    expected = quantity.options.get("expected", measured)
    if not abs(measured - expected) <= quantity.options["atol"]:
        raise quantity.error(f"the reference's own order is {measured:.3g}")
    return expected


def _statistics(
    quantity: Quantity, spacings: np.ndarray, theirs: np.ndarray, ours: np.ndarray, expected: float
) -> list[Statistic]:
    slope = bounded("the order", _slope(spacings, theirs), expected, quantity.options["atol"])
    # Errors of any size can fall at the right slope.
    excess = bounded(
        "the largest error over the reference's", (theirs / ours).max(), 0.0, quantity.options.get("factor", _FACTOR)
    )
    return [slope, excess]


def _slope(spacings: np.ndarray, errors: np.ndarray) -> float:
    if not ((errors > 0) & (errors < np.inf)).all():
        raise Mismatch(Outcome.OUT_OF_BOUND, "an error is not above 0, so there is no order of convergence")
    return float(np.polyfit(np.log(spacings), np.log(errors), 1)[0])


def _numbers(field: Field) -> np.ndarray:
    values = _grid(field).ravel()
    if values.dtype.kind == "c":
        raise Mismatch(Outcome.WRONG_LABEL, "it holds complex numbers")
    return values


def _grid(field: Field) -> np.ndarray:
    values, absent = finite(field)
    if absent is not None or field.layout is not None or not field.size:
        raise Mismatch(Outcome.WRONG_MASK, "it is empty, or has masked, missing or refined cells")
    return as_floats(values).reshape(field.shape)
