"""Find a table, a row or a column by any of the ways in which its name may be written."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from sciverify.answers.notation import plain, unmarked
from sciverify.answers.units import read_unit
from sciverify.answers.verdicts import Unreadable

_NOTE = r" [(\[]((?:[^][()]|\([^()]*\))*)[])]"
_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ARABIC = {"X" * (number // 10) + _ONES[number % 10]: str(number) for number in range(1, 40)}


def in_arabic(name: str) -> str:
    """``Table 4`` for ``Table IV``."""
    return re.sub(r"^((?i:table) )?([IVX]+)$", lambda found: (found[1] or "") + _ARABIC.get(found[2], found[2]), name)


def bare(name: str) -> str:
    """A name without its units and citations."""
    return re.sub(f"(?: /)?{_NOTE}", "", name)


def shortened(name: str) -> list[str]:
    """A name without its brackets, then without its arrows and footnote marks too, and up to its comma."""
    short = bare(name)
    return [short, re.sub(r"[↑↓†‡]|\^\(?[a-z*†‡]\)?$", "", short), name.partition(", ")[0]]


@lru_cache(maxsize=65_536)
def name_key(name: str) -> str:
    """A name without the markup and spaces in which two spellings of it may differ."""
    try:
        name = unmarked(plain(name))
    except Unreadable:
        name = name.strip()
    return re.sub(r"[\s^_(){}*]|-(?=-)", "", name).rstrip(".")


def _same_notes(short: str, full: str) -> bool:
    """Whether the brackets of two names agree: "(m/s)" is "(meter per second)", but "(small)" is not "(large)"."""
    mine, theirs = ([read_unit(note) or name_key(note) for note in re.findall(_NOTE, name)] for name in (short, full))
    return all(note in theirs for note in mine)


class Names:
    """An index of things that each have a full name, which comes first, and short ones."""

    def __init__(self, what: str, names: Iterable[list[str]]) -> None:
        self.what, self.names = what, list(names)
        self.places: defaultdict[tuple[bool, bool, str], set[int]] = defaultdict(set)
        for place, spellings in enumerate(self.names):
            for rank, name in enumerate(spellings):
                if key := name_key(name):
                    self.places[rank > 0, False, key].add(place)
                    self.places[rank > 0, True, key.casefold()].add(place)

    def find(self, name: str) -> int:
        """The one thing with this name: by its full name if any has it, else by a short one; by exact case first."""
        for is_short, key in ((False, name_key(name)), (True, name_key(name)), (True, name_key(bare(name)))):
            for is_folded in (False, True):
                found = list(self.places.get((is_short, is_folded, key.casefold() if is_folded else key), ()))
                if len(found) > 1:
                    raise Unreadable(f"more than one {self.what} is named {name!r}")
                if found and (not is_short or _same_notes(name, " ".join(self.names[found[0]]))):
                    return found[0]
        known = ", ".join(repr(spellings[0]) for spellings in self.names[:12])
        raise Unreadable(f"no {self.what} is named {name!r}; there are: {known or 'none'}")
