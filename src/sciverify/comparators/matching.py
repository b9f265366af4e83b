"""Which series, field, row and cell of the candidate answers to which of the reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.comparators.retile import UncoveredError, align
from sciverify.data.boxes import transposed
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Outcome
from sciverify.data.run import Frame, Run, Series, explain
from sciverify.data.special import Refused, Words
from sciverify.data.views import Growing, PickedRows


class Mismatch(Exception):
    """Two fields cannot be compared value by value. `rows` marks the rows of a history that fail, if not all do."""

    def __init__(self, outcome: Outcome, message: str, rows: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.outcome, self.rows = outcome, rows


class Pair(NamedTuple):
    """Two fields with their stored values in one order.

    Attributes:
        found: Marks the reference's rows that the candidate has, if not all.
        rows: For each row of the reference the candidate's own row that answers to it, unless that is the same.
    """

    candidate: Field
    reference: Field
    found: np.ndarray | None = None
    extra_rows: int = 0
    rows: np.ndarray | None = None

    def lost(self, wanted: np.ndarray | None) -> np.ndarray | None:
        """Marks the wanted rows that the candidate lacks, if there are any. None wants all."""
        if self.found is None:
            return None
        lost = ~self.found if wanted is None else ~self.found & wanted
        return lost if lost.any() else None


def outcome_of(fault: Mismatch | ReadError) -> Outcome:
    return fault.outcome if isinstance(fault, Mismatch) else Outcome.UNREADABLE


def lacking_rows(lost: np.ndarray, damage: str | None = None) -> Mismatch:
    """The fault of a history without the marked rows. `damage` says why it breaks off, if its reader knows."""
    if damage is not None:
        return Mismatch(Outcome.UNREADABLE, damage)
    return Mismatch(
        Outcome.MISSING, f"the candidate lacks {np.count_nonzero(lost)} of the reference's {len(lost)} rows"
    )


def match_series(candidate: Run, reference: Run) -> dict[str, Series]:
    """The candidate's series, by the name of the reference's series that each stands for."""
    if candidate.lone and reference.lone and len(candidate.series) == len(reference.series) == 1:
        return dict(zip(reference.series, candidate.series.values(), strict=True))
    partners = {name: candidate[name] for name in reference.series if name in candidate.series}
    spare: dict[str, tuple[list[Series], list[Series]]] = {}
    for side, run in enumerate((candidate, reference)):
        for series in run.series.values():
            if series.alias is not None and series.name not in partners:
                spare.setdefault(series.alias, ([], []))[side].append(series)
    return partners | {ours[0].name: theirs[0] for theirs, ours in spare.values() if len(theirs) == len(ours) == 1}


def match_fields(candidate: Frame, reference: Frame, lone_series: str | None) -> Mapping[str, Field]:
    """The candidate's fields by the reference's names. A lone file's sole field, if unnamed, pairs with any."""
    partners = {name: candidate.fields[name] for name in reference.fields if name in candidate.fields}
    if lone_series is not None:
        theirs, ours = (
            [name for name, field in frame.fields.items() if field.role is Role.VALUE]
            for frame in (candidate, reference)
        )
        if len(theirs) == len(ours) == 1 and (not theirs[0] or ours[0] in ("", lone_series)):
            partners[ours[0]] = candidate.fields[theirs[0]]
    return partners


def match_cells(candidate: Field, reference: Field, any_order: bool = False) -> Pair:
    """Line up two fields, or raise Mismatch. There is no broadcasting. `any_order` is as in `align`."""
    if isinstance(candidate.source, Refused):
        raise Mismatch(Outcome.UNREADABLE, candidate.source.cause)
    check_meaning(candidate, reference)
    if candidate.axes != reference.axes:
        candidate = _by_axis_name(candidate, reference)
    pair = _match_places(candidate, reference, any_order)
    if isinstance(candidate, Words) or isinstance(reference, Words):
        _match_words(candidate, reference, pair)
    return pair


def check_meaning(candidate: Field, reference: Field) -> None:
    """Raise Mismatch if the two state different units or labels."""
    if None not in (candidate.units, reference.units) and candidate.units != reference.units:
        raise Mismatch(Outcome.WRONG_LABEL, f"its units are {candidate.units!r}; the reference has {reference.units!r}")
    if candidate.labels and reference.labels:
        for label, ours in reference.labels.items():
            if (theirs := candidate.labels.get(label, ours)) != ours:
                raise Mismatch(Outcome.WRONG_LABEL, f"{label} is {theirs[:80]!r}; the reference has {ours[:80]!r}")


def _by_axis_name(candidate: Field, reference: Field) -> Field:
    """The candidate with its axes in the reference's order. Unnamed axes, and a table's rows, pair by position."""
    theirs, ours = candidate.axes, reference.axes
    whole = candidate.layout is None and reference.layout is None
    if sorted(theirs) != sorted(ours):
        if not whole or len(theirs) != len(ours) or ("row",) in (theirs, ours):
            return candidate
    elif candidate.layout is None and len({*ours}) == len(ours) and not isinstance(candidate, Words):
        return with_axes(candidate, ours)
    raise Mismatch(Outcome.WRONG_SHAPE, f"its axes are {theirs}; the reference has {ours}")


def with_axes(field: Field, axes: tuple[str, ...]) -> Field:
    """The field with its named axes in this order."""
    order = [field.axes.index(axis) for axis in axes]
    return replace(
        field,
        shape=tuple(field.shape[axis] for axis in order),
        axes=axes,
        source=transposed(field.source, field.shape, order),
        mask=field.mask and transposed(field.mask, field.shape, order),
        rows=None if order[0] else field.rows,
    )


def _match_words(candidate: Field, reference: Field, pair: Pair) -> None:
    """Raise Mismatch unless the words that both have are equal."""
    if not (isinstance(candidate, Words) and isinstance(reference, Words)):
        kinds = ["text" if isinstance(side, Words) else "numbers" for side in (candidate, reference)]
        raise Mismatch(Outcome.WRONG_LABEL, "it holds {}; the reference has {}".format(*kinds))
    if pair.rows is None and candidate.words == reference.words:
        return
    try:
        ours = reference.words()
    except Exception as error:
        raise TaskError(f"the reference cannot be read: {explain(error)}") from error
    width = math.prod(reference.shape[1:])
    lacking = np.zeros(len(ours), bool) if pair.found is None else ~pair.found.repeat(width)
    try:
        theirs = candidate.words()
        if pair.rows is not None:
            theirs = [theirs[row * width + column] for row in pair.rows.tolist() for column in range(width)]
        if theirs == ours:
            return
        wrong = np.array([theirs[place] != our for place, our in enumerate(ours)], bool) & ~lacking
    except Exception as error:
        raise Mismatch(Outcome.UNREADABLE, explain(error)) from error
    if not wrong.any():
        return
    rows = None if reference.rows is None else np.asarray((wrong | lacking).reshape(-1, width).any(axis=1))
    first = int(wrong.argmax())
    where, their, our = f"item {first}" if reference.shape else "it", theirs[first], ours[first]
    raise Mismatch(Outcome.WRONG_LABEL, f"{where} is {their[:80]!r}; the reference has {our[:80]!r}", rows)


def _match_places(candidate: Field, reference: Field, any_order: bool) -> Pair:
    theirs, ours = candidate.rows, reference.rows
    if theirs is not None and ours is not None and candidate.shape[1:] == reference.shape[1:]:
        if theirs is ours or np.array_equal(theirs, ours):
            return Pair(candidate, reference)
        if not len(theirs):
            raise Mismatch(Outcome.MISSING, "the candidate has no rows")
        rows = np.searchsorted(theirs, ours).clip(max=len(theirs) - 1)
        found = theirs[rows] == ours
        width = math.prod(reference.shape[1:])
        source, mask = (
            PickedRows(candidate.source, width, rows),
            candidate.mask and PickedRows(candidate.mask, width, rows),
        )
        chosen = replace(candidate, shape=reference.shape, source=source, rows=ours, mask=mask)
        return Pair(chosen, reference, None if found.all() else found, len(theirs) - int(found.sum()), rows)
    longer = candidate.shape[:1] > reference.shape[:1] and candidate.shape[1:] == reference.shape[1:]
    if longer and isinstance(reference.source, Growing) and candidate.layout is None:
        extra_rows = candidate.shape[0] - reference.shape[0]
        return Pair(replace(candidate, shape=reference.shape, rows=None), reference, None, extra_rows)
    if candidate.shape != reference.shape:
        raise Mismatch(Outcome.WRONG_SHAPE, f"its shape is {candidate.shape}; the reference has {reference.shape}")
    try:
        return Pair(*align(candidate, reference, any_order))
    except (UncoveredError, ValueError) as error:
        raise Mismatch(Outcome.WRONG_CELLS, str(error)) from error
