"""A document's tables, and the cell that a table, a row and a column name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sciverify.answers.notation import plain, unmarked
from sciverify.answers.units import read_unit
from sciverify.answers.verdicts import Unreadable

_NOTE = r" [(\[]((?:[^][()]|\([^()]*\))*)[])]"


@dataclass(frozen=True)
class Cell:
    """The names of a cell. A header of two levels is ``Top / Bottom``.

    >>> Cell("Table 1", "Ours", "Accuracy (%)").row
    'Ours'
    """

    table: str
    row: str
    column: str


@dataclass(frozen=True)
class Table:
    """A table without its markup. ``columns`` holds the levels of each header, and each row has a cell under each.

    >>> print(Table("Table 1", "Times.", (("Run",), ("Time (s)",)), (("Fast", "8.0"),)))
    Table 1: Times.
    Run | Time (s)
    Fast | 8.0
    """

    name: str
    caption: str
    columns: tuple[tuple[str, ...], ...]
    rows: tuple[tuple[str, ...], ...]
    label: str = ""

    def __str__(self) -> str:
        lines = [[" / ".join(levels) for levels in self.columns], *self.rows]
        return "\n".join([f"{self.name}: {self.caption}".strip(), *(" | ".join(line) for line in lines)])


@dataclass(frozen=True)
class Document:
    """Tables in order of appearance, and prose by the title of its section.

    >>> from sciverify.claims import parse_document
    >>> parse_document("# Results\\nIt works.", format="markdown").sections
    {'Results': 'It works.'}
    """

    tables: tuple[Table, ...]
    sections: Mapping[str, str]

    def locate(self, cell: Cell) -> tuple[Table, int, int]:
        """The table, row and column of ``cell``. A name that fits none, or several, is `Unreadable`."""
        names = [[[table.name, table.name.split()[-1]], [table.label, table.caption]] for table in self.tables]
        table = self.tables[_find(cell.table, names, "table")]
        rows = [[[row[0]], [" / ".join(row[:2]), " / ".join(row[:3]), _bare(row[0])]] for row in table.rows]
        columns = [
            [[" / ".join(levels)], [" ".join(levels), _bare(" / ".join(levels)), *levels[-1:], *map(_bare, levels)]]
            for levels in table.columns
        ]
        return (
            table,
            _find(cell.row, rows, f"row of {table.name}"),
            _find(cell.column, columns, f"column of {table.name}"),
        )


def _bare(header: str) -> str:
    """A header without its units."""
    return re.sub(f"(?: /)?{_NOTE}", "", header)


def _same_notes(short: str, full: str) -> bool:
    """Whether the brackets of two names agree: "(m/s)" is "(meter per second)", but "(small)" is not "(large)"."""
    mine, theirs = ([read_unit(note) or name_key(note) for note in re.findall(_NOTE, name)] for name in (short, full))
    return all(note in theirs for note in mine)


@lru_cache(maxsize=65_536)
def name_key(name: str) -> str:
    """A name without the markup and spaces in which two spellings of it may differ."""
    try:
        name = unmarked(plain(name))
    except Unreadable:
        name = name.strip()
    return re.sub(r"[\s^_(){}*]", "", name).rstrip(".")


def _find(name: str, candidates: Sequence[Sequence[Sequence[str]]], what: str) -> int:
    """The one candidate with this name: by its full name if any has it, else by a short one; by exact case first."""
    for wanted, tier in ((name_key(name), 0), (name_key(name), 1), (name_key(_bare(name)), 1)):
        keys = [[name_key(own) for own in names[tier] if own] for names in candidates]
        for fold in (str, str.casefold):
            found = [index for index, own in enumerate(keys) if fold(wanted) in map(fold, own)]
            if len(found) > 1:
                raise Unreadable(f"more than one {what} is named {name!r}")
            if found and (tier == 0 or _same_notes(name, candidates[found[0]][0][0])):
                return found[0]
    known = ", ".join(repr(names[0][0]) for names in candidates[:12])
    raise Unreadable(f"no {what} is named {name!r}; there are: {known or 'none'}")


def add_prose(sections: dict[str, str], title: str, prose: str) -> None:
    if prose := " ".join(prose.split()):
        sections[title] = f"{sections.get(title, '')} {prose}".strip()
