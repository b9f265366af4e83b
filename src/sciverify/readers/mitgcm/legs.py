"""Joining the legs of a run that was restarted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

Name = TypeVar("Name")
Item = TypeVar("Item")


def join_named_legs(legs: Iterable[tuple[int, Mapping[int, Mapping[Name, Item]]]]) -> dict[Name, dict[int, Item]]:
    """Items by name and iteration, from legs in the order in which they ran, each with the iteration it began at.

    A leg supersedes whatever earlier ones wrote after its start. At the start itself an earlier leg's item stands,
    because a run that has only just started has not yet computed everything.
    """
    joined: dict[int, dict[Name, Item]] = {}
    began = None
    for start, leg in legs:
        if began is None or start <= began:
            joined, began = {}, start
        while joined and next(reversed(joined)) > start:
            joined.popitem()
        for iteration in sorted(leg):
            joined[iteration] = {**leg[iteration], **joined.get(iteration, {})}
    by_name: dict[Name, dict[int, Item]] = defaultdict(dict)
    for iteration in sorted(joined):
        for name, item in joined[iteration].items():
            by_name[name][iteration] = item
    return dict(by_name)


def join_legs(legs: Iterable[tuple[int, Mapping[int, Item]]]) -> dict[int, Item]:
    """As `join_named_legs`, with one item for each iteration."""
    named = ((start, {iteration: {"": item} for iteration, item in leg.items()}) for start, leg in legs)
    return join_named_legs(named).get("", {})
