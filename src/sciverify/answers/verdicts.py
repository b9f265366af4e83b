"""What a check returns, and the settings that it runs under."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["equivalent", "different", "undecided"]


@dataclass(frozen=True)
class Result:
    """A verdict with its reason and the answer that was judged. Only ``equivalent`` is true and earns a reward.

    >>> result = Result("undecided", "free text needs a judge")
    >>> bool(result), result.reward
    (False, 0.0)
    """

    verdict: Verdict
    reason: str
    answer: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "equivalent"

    @property
    def reward(self) -> float:
        return float(bool(self))


@dataclass(frozen=True)
class Context:
    """What the caller knows besides the two answers."""

    question: str = ""
    kind: str = ""
    rtol: float = 0.0
    atol: float = 0.0
    unit: str | None = None
    temperature_difference: bool = False
    synonyms: Collection[Collection[str]] = ()


class Unreadable(Exception):
    """The rules cannot read or evaluate this text. It becomes an ``undecided`` verdict."""


def equivalent(reason: str) -> Result:
    return Result("equivalent", reason)


def different(reason: str) -> Result:
    return Result("different", reason)


def undecided(reason: str) -> Result:
    return Result("undecided", reason)


def decide(same: bool, subject: str) -> Result:
    """The verdict of a test that settles the matter either way. ``subject`` is a plural noun."""
    return equivalent(f"the {subject} agree") if same else different(f"the {subject} differ")


def all_of(results: Iterable[Result]) -> Result:
    """The verdict on parts that must all match: one that differs settles it."""
    worst = equivalent("every part agrees")
    for result in results:
        if result.verdict == "different":
            return result
        worst = result if worst and not result else worst
    return worst


def any_of(results: Iterable[Result]) -> Result:
    """The verdict on readings of which one must match: it is ``different`` only if all are."""
    tried = []
    for result in results:
        if result:
            return result
        tried.append(result)
    return max(tried, key=lambda result: result.verdict == "undecided")
