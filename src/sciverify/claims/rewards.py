"""Rewards for an audit: F-beta over findings, a weighted composite, and potential-based shaping."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sciverify.answers.units import Unit
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.names import name_key
from sciverify.claims.statements import Claim, numbers_in, stated_by
from sciverify.claims.tables import Cell, Document
from sciverify.data.errors import TaskError

MAX_FINDINGS = 1_000


@dataclass(frozen=True)
class AuditScore:
    """F-beta as ``reward``, and the counts behind it. Repeats are not counted.

    >>> score_findings([], [])
    AuditScore(reward=1.0, precision=1.0, recall=1.0, matches=0, findings=0, truths=0)
    """

    reward: float
    precision: float
    recall: float
    matches: int
    findings: int
    truths: int


def _place(cell: Cell, document: Document | None) -> tuple:
    if document is None:
        return tuple(name_key(name) for name in (cell.table.casefold().removeprefix("table"), cell.row, cell.column))
    table, row, column = document.locate(cell)
    return table.name, row, column


def _identity(record: Any, document: Document | None) -> tuple[Hashable, Unit | None]:
    """What makes two findings the same one, and the unit in which this one quotes its number."""
    claim = record if isinstance(record, Claim) else Claim.from_dict(record)
    quantity = stated_by(claim).quantity
    places = [_place(cell, document) for cell in claim.cells]
    others = tuple(other.quantity.number.value for other in numbers_in(claim.against))
    cells = tuple(sorted(places) if claim.operation == "sum" else places)
    return (claim.operation, cells, quantity.number.value, others), quantity.unit


def score_findings(
    findings: Iterable[Any], truths: Iterable[Any], *, beta: float = 0.5, document: Document | None = None
) -> AuditScore:
    """Score the mismatches that a policy reports against the true ones. Both are claims, or their JSON form.

    A finding matches a truth if it has the same operation, cells and claimed number, and names no other unit.
    Repeats are dropped, so matches are one to one. A malformed finding is a false one; a malformed truth raises
    `TaskError`. With ``document``, any name that leads to the right cell counts. With no truths, only silence scores.

    >>> truth = {"claimed": "94.3%", "cells": [{"table": "Table 1", "row": "Ours", "column": "Accuracy"}]}
    >>> score_findings([truth, truth, {"claim_text": "something is off"}], [truth]).precision
    0.5
    """
    if not 0 < beta < math.inf:
        raise TaskError(f"beta={beta} must be a number above 0")
    try:
        expected = dict(_identity(truth, document) for truth in truths)
    except Unreadable as error:
        raise TaskError(f"a truth cannot be read: {error}") from error
    submitted = list(islice(findings, MAX_FINDINGS + 1))
    if len(submitted) > MAX_FINDINGS:
        return AuditScore(0.0, 0.0, 0.0, 0, len(submitted), len(expected))
    reported: dict[Hashable, Unit | None] = {}
    for index, finding in enumerate(submitted):
        try:
            reported.setdefault(*_identity(finding, document))
        except (Unreadable, TaskError):
            reported[index] = None
    matches = sum(key in expected and len({unit, expected[key]} - {None}) < 2 for key, unit in reported.items())
    precision = matches / len(reported) if reported else float(not expected)
    recall = matches / len(expected) if expected else 1.0
    reward = (1 + beta**2) * precision * recall / (beta**2 * precision + recall) if precision else 0.0
    return AuditScore(reward, precision, recall, matches, len(reported), len(expected))


def composite(scores: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """The weighted sum of named scores. Nothing is clipped or rescaled, and a negative weight is a penalty.

    >>> composite({"audit": 0.5, "answer": 1.0}, {"audit": 0.75, "answer": 0.25})
    0.625
    """
    if scores.keys() != weights.keys():
        raise TaskError(f"{sorted(scores.keys() ^ weights.keys())} must have both a score and a weight")
    if not all(map(math.isfinite, [*scores.values(), *weights.values()])):
        raise TaskError("scores and weights must be finite")
    return math.fsum(weights[name] * score for name, score in scores.items())


def coverage(seen: Iterable[Hashable], available: Iterable[Hashable]) -> float:
    """The share of ``available`` that has been seen. Built from sets, a potential cannot be raised by repetition.

    >>> coverage(["Methods", "Methods", "Nowhere"], ["Methods", "Results"])
    0.5
    """
    whole = set(available)
    return len(whole.intersection(seen)) / len(whole) if whole else 0.0


def shaping(before: float, after: float, *, gamma: float = 1.0, done: bool = False) -> float:
    """``gamma * after - before`` for the potentials around one step, unclipped. At the end the potential is 0.

    Discounted by ``gamma``, the shaping of any episode sums to minus its first potential, so no policy gains by it.

    >>> shaping(0.0, 0.5), shaping(0.5, 0.5), shaping(0.5, 0.5, done=True)
    (0.5, 0.0, -0.5)
    """
    if not 0 < gamma <= 1:
        raise TaskError(f"gamma={gamma} is not a discount; use 0 < gamma <= 1")
    return (0.0 if done else gamma * after) - before
