"""Tables and sections of a Markdown document, from markdown-it's tokens."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sciverify.answers.extra import load
from sciverify.answers.notation import plain, tidy, unmarked
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.grids import Grid, Row, document_of
from sciverify.claims.html_tables import read_html_tables
from sciverify.claims.names import in_arabic
from sciverify.claims.tables import Document

_CAPTION = re.compile(r"(?i)(?:table|tab\.)\s*(\w{0,4}\d(?:\.\d+)*+[a-z]?|(?-i:[IVX]+))?\s*[:.|-]\s*(.*)")


def _piece(token: Any) -> str:
    if token.type.startswith("math_inline"):
        try:
            return unmarked(plain(token.content))
        except Unreadable:
            return token.content
    if token.type == "html_inline":
        return token.content if re.fullmatch("</?su[bp]>", token.content) else " " * token.content.startswith("<br")
    return " " if token.type.endswith("break") else token.content


def _prose(block: Any) -> str:
    return "".join(_piece(node) for node in block.walk() if node.token and node.type != "inline")


def _text(block: Any) -> str:
    return tidy(_prose(block))


def _blocks(node: Any) -> Iterator[Any]:
    for child in node.children:
        yield from [child] if child.type in ("heading", "paragraph", "table", "html_block") else _blocks(child)


def _grids(block: Any) -> list[Grid]:
    if block.type == "html_block":
        return read_html_tables(block.content)
    rows = [row for part in block.children for row in part.children] if block.type == "table" else []
    return [Grid([Row(list(map(_text, row.children)), starts_body=True) for row in rows])] if rows else []


def _captioned(items: list[Grid | str]) -> Iterator[Grid]:
    """Give each grid the caption above it, or else the one below, unless that is the next grid's."""
    padded = ["", *items, "", "", ""]
    captions = {i: found for i, item in enumerate(padded) if isinstance(item, str) and (found := _CAPTION.match(item))}
    grids = {i: item for i, item in enumerate(padded) if isinstance(item, Grid)}
    for place, (index, grid) in enumerate(grids.items(), 1):
        found = _CAPTION.match(grid.caption) or captions.pop(index - 1, None)
        below = captions.get(index + 1)
        if not found and below and (index + 2 not in grids or index + 3 in captions or below[1] == str(place)):
            found = captions.pop(index + 1)
        yield replace(grid, number=in_arabic(found[1] or ""), caption=found[2]) if found else grid


def read_markdown(source: str) -> Document:
    parser = load("markdown_it").MarkdownIt("commonmark").enable("table")
    parser.use(load("mdit_py_plugins.dollarmath").dollarmath_plugin, allow_space=False, allow_digits=False)
    items: list[Grid | str] = []
    paragraphs, title = [], ""
    for block in _blocks(load("markdown_it.tree").SyntaxTreeNode(parser.parse(source))):
        if block.type in ("table", "html_block"):
            items += _grids(block)
            continue
        prose = _prose(block)
        items.append(tidy(prose))
        if block.type == "heading":
            title = tidy(prose)
        else:
            paragraphs.append((title, prose))
    return document_of(list(_captioned(items)), paragraphs)
