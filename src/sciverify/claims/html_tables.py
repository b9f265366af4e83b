"""The HTML tables in which Markdown documents hold cells that span rows or columns."""

from html.parser import HTMLParser

from sciverify.answers.notation import tidy
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.grids import Grid, Row, check_size, span


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.grids: list[Grid] = []
        self.from_above: dict[tuple[int, int], str] = {}
        self.text: list[str] = []
        self.spans: tuple[int, int] | None = None
        self.size = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.end_cell(tag)
        if tag == "table":
            self.grids.append(Grid([]))
            self.from_above = {}
        elif tag == "tr" and self.grids:
            self.grids[-1].rows.append(Row(below_rule=True))
            self.fill_from_above()
        elif tag in ("td", "th") and self.grids and self.grids[-1].rows:
            given = dict(attrs)
            self.text, self.spans = [], (span(given.get("rowspan") or "1"), span(given.get("colspan") or "1"))
        elif tag == "caption":
            self.text = []
        else:
            self.text.append({"sub": "<sub>", "sup": "<sup>", "br": " ", "p": " ", "s": "~~", "del": "~~"}.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self.end_cell(tag)
        if tag == "caption" and self.grids:
            self.grids[-1].caption = tidy("".join(self.text))
        self.text.append(f"</{tag}>" if tag in ("sub", "sup") else "")

    def handle_data(self, data: str) -> None:
        self.text.append(data)

    def end_cell(self, tag: str) -> None:
        """HTML lets the next cell, or the end of the row, close a cell."""
        if self.spans and tag in ("td", "th", "tr", "table"):
            rows, (height, width), text = self.grids[-1].rows, self.spans, tidy("".join(self.text))
            column, self.size = len(rows[-1].cells), self.size + height * width
            check_size(self.size)
            self.from_above |= {(len(rows) + i, column + j): text for i in range(height) for j in range(width)}
            rows[-1].has_span |= width > 1
            self.spans = None
            self.fill_from_above()

    def fill_from_above(self) -> None:
        rows = self.grids[-1].rows
        while (place := (len(rows), len(rows[-1].cells))) in self.from_above:
            rows[-1].cells.append(self.from_above.pop(place))


def read_html_tables(source: str) -> list[Grid]:
    reader = _Reader()
    try:
        reader.feed(source + "</table>")
    except AssertionError as error:  # how html.parser refuses a marked section that it does not know
        raise Unreadable(f"malformed HTML: {error}") from error
    return [grid for grid in reader.grids if grid.rows]
