"""Tables and sections of a LaTeX document, from pylatexenc's nodes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from sciverify.answers.notation import arguments_of, parse_latex, render, tidy, unmarked
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.tables import Document, Table, add_prose

_GRIDS = ("tabular", "tabular*", "tabularx", "tabulary", "longtable")
_FLOATS = ("table", "table*", "sidewaystable", "wraptable")
_HIDDEN = ("comment", "verbatim", "thebibliography")
_HEADINGS = ("chapter", "section", "subsection", "subsubsection")
_RULES = ("hline", "toprule", "midrule", "bottomrule", "cline", "cmidrule", "addlinespace", "endhead", "endfirsthead")
_MAX_SPAN = 100
_MAX_EXPANDED = 3_000_000
_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
_DEFINITION = re.compile(rf"(?m)^[ \t]*\\(?:newcommand\*?|def)\{{?\\([A-Za-z]+)\}}?(\[1\]|#1)?{_GROUP}")
# Parentheses are no kind of argument that pylatexenc knows.
_TRIMMED_RULE = re.compile(r"\\cmidrule\s*(?:\[[^]]{0,20}\])?(?:\([^)]{0,40}\))?")


@dataclass
class _Row:
    cells: list[str] = field(default_factory=list)
    has_span: bool = False
    below_midrule: bool = False


def _command(node: Any) -> str:
    return getattr(node, "macroname", "")


def _environment(node: Any) -> str:
    return getattr(node, "environmentname", "")


def _text(nodes: list[Any]) -> str:
    return unmarked(tidy(render(nodes)))


def _descendants(nodes: list[Any]) -> Iterator[Any]:
    """Every node but those inside a grid, a hidden environment or the definition of a command."""
    for node in nodes:
        yield node
        if _environment(node) not in _GRIDS + _HIDDEN and not _command(node).endswith("command"):
            for branch in arguments_of(node) if _command(node) else [getattr(node, "nodelist", [])]:
                yield from _descendants(branch)


def _add_cell(row: _Row, nodes: list[Any]) -> None:
    span = 1
    content: list[Any] = []
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        if _command(node) in ("multicolumn", "multirow"):
            count, *_, inside = arguments_of(node)
            if _command(node) == "multicolumn":
                if not _text(count).isdecimal() or not 0 < int(_text(count)) <= _MAX_SPAN:
                    raise Unreadable(f"\\multicolumn must span 1 to {_MAX_SPAN} columns, not {_text(count)!r}")
                span = int(_text(count))
            pending += inside[::-1]
        else:
            content.extend(node.nodelist if _environment(node) in _GRIDS else [node])
    row.cells += [_text(content).replace(";", " ").strip()] * span
    row.has_span |= span > 1


def _rows(grid: Any) -> list[_Row]:
    rows = [_Row()]
    cell: list[Any] = []
    for node in [*grid.nodelist, None]:
        ends_row = node is None or _command(node) in ("\\", "tabularnewline")
        if ends_row or getattr(node, "specials_chars", "") == "&":
            _add_cell(rows[-1], cell)
            rows += [_Row()] * ends_row
            cell = []
        elif _command(node) in _RULES:
            rows[-1].below_midrule |= _command(node) == "midrule"
        elif _command(node) != "caption":
            cell.append(node)
    return [row for row in rows if any(row.cells)]


def _header_size(rows: list[_Row]) -> int:
    """The rows above the first midrule; without one, the first row and those that only continue it."""
    size = 1
    while (
        size < min(len(rows) - 1, 4)
        and not rows[size].below_midrule
        and (rows[size - 1].has_span or not rows[size].cells[0])
    ):
        size += 1
    return size


def _table(grid: Any, surroundings: list[Any], number: int) -> Table:
    caption, label = (
        next((_text(arguments_of(n)[-1]) for n in surroundings if _command(n) == name and arguments_of(n)), "")
        for name in ("caption", "label")
    )
    rows = _rows(grid)
    size, width = _header_size(rows), max((len(row.cells) for row in rows), default=0)
    cells = [row.cells + [""] * (width - len(row.cells)) for row in rows]
    columns = tuple(tuple(dict.fromkeys(filter(None, levels))) for levels in zip(*cells[:size], strict=True))
    for above, row in pairwise(cells[size:]):
        row[0] = row[0] or above[0]
    return Table(f"Table {number}", caption, columns, tuple(map(tuple, cells[size:])), label)


def _grids(nodes: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each grid, with the nodes among which its caption is."""
    floats = {
        id(inner): node
        for node in _descendants(nodes)
        if _environment(node) in _FLOATS
        for inner in _descendants(node.nodelist)
    }
    for node in _descendants(nodes):
        if _environment(node) in _GRIDS:
            yield node, list(_descendants(floats.get(id(node), node).nodelist))


def _read_prose(nodes: list[Any], sections: dict[str, str], title: str) -> None:
    prose: list[Any] = []
    for node in [*nodes, None]:
        if node is None or _command(node) in _HEADINGS or _environment(node):
            add_prose(sections, title, _text(prose))
            prose = []
        if _command(node) in _HEADINGS and arguments_of(node):
            title = _text(arguments_of(node)[-1])
        elif node is None or not _environment(node):
            prose += [node] * (node is not None)
        elif _environment(node) not in _GRIDS + _FLOATS + _HIDDEN:
            _read_prose(node.nodelist, sections, "Abstract" if _environment(node) == "abstract" else title)


def _expanded(source: str) -> str:
    """The body, with the author's own commands of up to one argument replaced once. Line numbers are kept."""
    definitions = {name: (bool(count), text) for name, count, text in _DEFINITION.findall(source)}
    source = _DEFINITION.sub(lambda found: "\n" * found[0].count("\n"), source)
    preamble, begin, body = source.rpartition("\\begin{document}")
    body = "\n" * preamble.count("\n") + body.partition("\\end{document}")[0] if begin else source
    for name, (has_argument, text) in definitions.items():
        use = re.compile(rf"\\{name}(?![A-Za-z])" + (_GROUP if has_argument else r"(?:\{\})?()"))
        template = text.replace("\\xspace", "").replace("\\", "\\\\").replace("#1", r"\g<1>").replace("\n", " ")
        if len(body) + sum(len(text) + text.count("#1") * len(found) for found in use.findall(body)) > _MAX_EXPANDED:
            raise Unreadable(f"the document's own commands expand to more than {_MAX_EXPANDED:,} characters")
        body = use.sub(template, body)
    return _TRIMMED_RULE.sub(r"\\cline", body)


def read_latex(source: str) -> Document:
    body = parse_latex(_expanded(source))
    sections: dict[str, str] = {}
    _read_prose(body, sections, "")
    return Document(tuple(_table(*found, number) for number, found in enumerate(_grids(body), 1)), sections)
