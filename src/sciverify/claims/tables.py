"""A document's tables, and the cell that a table, a row and a column name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from sciverify.answers.notation import tidy
from sciverify.claims.names import Names, in_arabic, shortened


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

    @cached_property
    def _row_names(self) -> Names:
        return Names(f"row of {self.name}", _names_of_rows(self.rows))

    @cached_property
    def _column_names(self) -> Names:
        return Names(f"column of {self.name}", map(_names_of_column, self.columns))


def _names_of_rows(rows: tuple[tuple[str, ...], ...]) -> Iterator[list[str]]:
    group = ""
    for row in rows:
        name = row[0]
        yield [name, " / ".join(row[:2]), " / ".join(row[:3]), f"{group} / {name}", *shortened(name)]
        # A row with nothing but a name heads those below it.
        group = name if set(row) <= {name, ""} else group


def _names_of_column(levels: tuple[str, ...]) -> list[str]:
    full = " / ".join(levels)
    return [full, " ".join(levels), *levels[-1:], *chain.from_iterable(map(shortened, [full, *levels]))]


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
        table = self.tables[self._table_names.find(in_arabic(cell.table))]
        return table, table._row_names.find(cell.row), table._column_names.find(cell.column)

    @cached_property
    def _table_names(self) -> Names:
        names = ([table.name, table.name.removeprefix("Table "), table.label, table.caption] for table in self.tables)
        return Names("table", names)

    @cached_property
    def linear_prose(self) -> str:
        """All sections, one to a line, with one spelling for each symbol."""
        return "\n".join(map(tidy, self.sections.values()))
