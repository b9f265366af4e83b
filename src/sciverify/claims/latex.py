"""Tables and sections of a LaTeX document, from pylatexenc's nodes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from sciverify.answers.notation import arguments_of, parse_latex, render, tidy, unmarked
from sciverify.claims.grids import Grid, Row, document_of, span
from sciverify.claims.macros import GROUP, expanded_body
from sciverify.claims.tables import Document

_GRIDS = ("tabular", "tabular*", "tabularx", "tabulary", "longtable", "deluxetable", "deluxetable*")
_FLOATS = ("table", "table*", "sidewaystable", "wraptable")
_FIGURES = ("figure", "figure*", "wrapfigure")
_HIDDEN = ("verbatim", "thebibliography")
_HEADINGS = ("chapter", "section", "subsection", "subsubsection")
_RULES = ("hline", "toprule", "midrule", "bottomrule", "cline", "addlinespace")
_PAGE_BREAKS = ("endfirsthead", "endhead", "endfoot", "endlastfoot")
_COLUMN = re.compile(rf"([@!<>]){GROUP}|[A-Za-z](?:\[[^]]*\])?(?:{GROUP})*")


def _command(node: Any) -> str:
    return getattr(node, "macroname", "")


def _environment(node: Any) -> str:
    return getattr(node, "environmentname", "")


def _text(nodes: list[Any]) -> str:
    return re.sub("---?", "-", unmarked(tidy(render(nodes))))


def _joints(grid: Any) -> dict[int, str]:
    """The columns that only continue a number, as after ``r@{.}``, each with the sign that joins it on."""
    joints, column = {}, 0
    specification = "".join(node.latex_verbatim() for nodes in arguments_of(grid)[-1:] for node in nodes)
    for found in _COLUMN.finditer(specification if "*" not in specification else ""):
        column += not found[1]
        if column and found[1] == "@" and (found[2] == "." or "\\pm" in found[2]):
            joints[column] = "." if found[2] == "." else " ± "
    return joints


def _cell(nodes: list[Any]) -> tuple[str, int, int]:
    """A cell's text, and how many columns and rows it spans."""
    spans = {"multicolumn": 1, "multirow": 1}
    content: list[Any] = []
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        if _command(node) in spans:
            size, *_, inside = arguments_of(node)
            # A multirow may also reach upwards, or by a fraction to centre its text.
            if _command(node) == "multicolumn" or _text(size).isdecimal():
                spans[_command(node)] = span(_text(size))
            pending += inside[::-1]
        else:
            content.extend(node.nodelist if _environment(node) in _GRIDS else [node])
    return _text(content).replace(";", " ").strip(), spans["multicolumn"], spans["multirow"]


def _lines(grid: Any) -> list[tuple[set[str], list[list[Any]]]]:
    """For each row, the rules above it and the nodes of its cells. A longtable keeps only its first head."""
    lines: list[tuple[set[str], list[list[Any]]]] = [(set(), [[]])]
    head = None
    for node in grid.nodelist:
        rules, cells = lines[-1]
        if _command(node) in ("\\", "tabularnewline"):
            lines.append((set(), [[]]))
        elif getattr(node, "specials_chars", "") == "&":
            cells.append([])
        elif _command(node) in _PAGE_BREAKS:
            head = len(lines) - 1 if head is None else head
            lines[head:] = [({"midrule"}, [[]])]
        elif _command(node) in _RULES:
            rules.add(_command(node))
        elif _command(node) != "caption":
            cells[-1].append(node)
    return lines


def _rows(grid: Any) -> list[Row]:
    rows, joints = [], _joints(grid)
    from_above: dict[tuple[int, int], str] = {}
    for line, (rules, cells) in enumerate(_lines(grid)):
        row, column = Row(below_rule="hline" in rules, starts_body="midrule" in rules), 0
        for text, width, height in map(_cell, cells):
            text = text or from_above.get((line, column), "")
            from_above |= {(line + below, column): text for below in range(1, height)}
            places = range(column, column + width)
            if column in joints and text:
                row.cells[-1] += joints[column] + text
            row.cells += [text for place in places if place not in joints]
            row.has_span |= width > 1
            column += width
        rows += [row] * any(row.cells)
    return rows


def _walk(nodes: list[Any], holders: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each visible node, with the environments around it that can have a caption, outermost first."""
    for node in nodes:
        yield node, holders
        name = _environment(node)
        if name not in _HIDDEN and not _command(node).endswith("command"):
            inner = (*holders, node) if name in (*_GRIDS, *_FLOATS, *_FIGURES, "subtable") else holders
            for branch in arguments_of(node) if _command(node) else [getattr(node, "nodelist", [])]:
                yield from _walk(branch, inner)


def _grids(body: list[Any]) -> list[Grid]:
    """The grids, numbered as LaTeX numbers their captions. Those that share one are 2a, 2b and so on."""
    # By the float, or the grid outside any: its grids with their subtables, and its captions and labels.
    floats: defaultdict[int, list[tuple[Any, int]]] = defaultdict(list)
    notes: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for node, holders in _walk(body):
        kinds = [_environment(holder) for holder in holders]
        subtable = id(holders[kinds.index("subtable")]) if "subtable" in kinds else 0
        if _environment(node) in _GRIDS and not set(kinds) & set(_GRIDS):
            floats[id(holders[0] if holders else node)].append((node, subtable))
        elif _command(node) in ("caption", "label") and holders and kinds[0] not in _FIGURES:
            owner = subtable or id(holders[0])
            notes[owner, _command(node)] += [_text(nodes) for nodes in arguments_of(node)[-1:]]
            floats.setdefault(id(holders[0]), [])
    grids, counter = [], count(1)
    for owner, members in floats.items():
        captions, labels = notes[owner, "caption"], notes[owner, "label"]
        # A longtable repeats its caption on later pages.
        numbers = [str(next(counter)) for _ in captions[: max(len(members), 1)]]
        for place, (node, subtable) in enumerate(members):
            own = place if len(numbers) == len(members) else 0
            letter = chr(ord("a") + place) if 0 < len(numbers) < len(members) else ""
            caption = " ".join([*captions[own : own + 1], *notes[subtable, "caption"]])
            label = next(iter(notes[subtable, "label"] + labels[own:]), "")
            grids.append(Grid(_rows(node), "".join(numbers[own : own + 1]) + letter, caption, label))
    return grids


def _paragraphs(nodes: list[Any], title: str) -> Iterator[tuple[str, str]]:
    prose: list[Any] = []
    for node in nodes:
        name = _environment(node)
        if not name and _command(node) not in _HEADINGS:
            prose.append(node)
            continue
        yield title, _text(prose)
        prose = []
        if not name:
            title = _text(arguments_of(node)[-1]) if arguments_of(node) else title
        elif name not in _GRIDS + _FLOATS + _HIDDEN:
            yield from _paragraphs(node.nodelist, "Abstract" if name == "abstract" else title)
    yield title, _text(prose)


def read_latex(source: str) -> Document:
    body = parse_latex(expanded_body(source))
    return document_of(_grids(body), _paragraphs(body, ""))
