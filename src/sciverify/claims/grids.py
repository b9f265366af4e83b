"""From the rows, captions and paragraphs that a format's reader finds, to a `Document`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from sciverify.answers.verdicts import Unreadable
from sciverify.claims.tables import Document, Table

_MAX_SPAN = 100
_MAX_HEADER_ROWS = 4
_MAX_CELLS = 1_000_000


@dataclass
class Row:
    """A cell that spans columns or rows is repeated in each."""

    cells: list[str] = field(default_factory=list)
    has_span: bool = False
    below_rule: bool = False
    starts_body: bool = False


@dataclass
class Grid:
    """``number`` is the one printed in the caption, if there is one."""

    rows: list[Row]
    number: str = ""
    caption: str = ""
    label: str = ""


def span(count: str) -> int:
    if not re.fullmatch(r"\d{1,3}", count) or not 0 < int(count) <= _MAX_SPAN:
        raise Unreadable(f"a cell must span 1 to {_MAX_SPAN} columns or rows, not {count[:20]!r}")
    return int(count)


def check_size(cells: int) -> None:
    if cells > _MAX_CELLS:
        raise Unreadable(f"a table has more than {_MAX_CELLS:,} cells")


def _continues_header(above: Row, row: Row) -> bool:
    first, *others = row.cells
    is_data = row.below_rule and any(re.match(r"[-+]?\.?\d", cell) for cell in others)
    are_units = any(others) and all(re.fullmatch(r"(?:[(\[](?![-+\d., ]*[)\]]).*)?", cell) for cell in others)
    return not row.starts_body and (first in ("", above.cells[0]) or are_units or (above.has_span and not is_data))


def _table(grid: Grid, name: str) -> Table:
    rows, size = [row for row in grid.rows if any(row.cells) or row is grid.rows[0]], 1
    while size < min(len(rows) - 1, _MAX_HEADER_ROWS) and _continues_header(rows[size - 1], rows[size]):
        size += 1
    width = max((len(row.cells) for row in rows), default=0)
    check_size(width * len(rows))
    for row in rows:
        row.cells += [""] * (width - len(row.cells))
    for above, row in pairwise(rows[size:]):
        if not row.cells[0] and not row.starts_body:
            row.cells[0] = above.cells[0]
    headers = zip(*(row.cells for row in rows[:size]), strict=True)
    columns = tuple(tuple(dict.fromkeys(filter(None, levels))) for levels in headers)
    return Table(name, grid.caption, columns, tuple(tuple(row.cells) for row in rows[size:]), grid.label)


def document_of(grids: list[Grid], paragraphs: Iterable[tuple[str, str]]) -> Document:
    """Each paragraph comes after its section's title. A table without a number is named by its place."""
    printed, tables = {grid.number for grid in grids}, []
    for place, grid in enumerate(grids, 1):
        is_taken = not grid.number and str(place) in printed
        tables.append(_table(grid, f"Unnumbered {place}" if is_taken else f"Table {grid.number or place}"))
    sections: defaultdict[str, list[str]] = defaultdict(list)
    for title, prose in paragraphs:
        if words := prose.split():
            sections[title] += words
    return Document(tuple(tables), {title: " ".join(words) for title, words in sections.items()})
