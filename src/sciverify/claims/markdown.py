"""Pipe tables and sections of a Markdown document, from markdown-it's tokens."""

import re
from typing import Any

from sciverify.answers.extra import load
from sciverify.answers.notation import plain, tidy, unmarked
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.tables import Document, Table, add_prose

_CAPTION = re.compile(r"(?i)(?:table|tab\.)\s*(\w{0,4}\d)?\s*[:.-]\s*(.*)")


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


def _caption(blocks: list[Any], index: int, number: int) -> str:
    """The caption above or below the table: one with the table's number, else one beside no other table."""
    beside = [i for i in (index - 1, index + 1) if 0 <= i < len(blocks) and blocks[i].type in ("paragraph", "heading")]
    captions = [(i, found) for i in beside if (found := _CAPTION.fullmatch(_text(blocks[i])))]
    own = [found for _, found in captions if found[1] == str(number)]
    tables = {i for i in (index - 2, index + 2) if 0 <= i < len(blocks) and blocks[i].type == "table"}
    unshared = [found for i, found in captions if 2 * i - index not in tables]
    return next((found[2] for found in own + unshared), "")


def read_markdown(source: str) -> Document:
    parser = load("markdown_it").MarkdownIt("commonmark").enable("table")
    parser.use(load("mdit_py_plugins.dollarmath").dollarmath_plugin, allow_space=False, allow_digits=False)
    blocks = load("markdown_it.tree").SyntaxTreeNode(parser.parse(source))
    blocks = [node for node in blocks.walk() if node.type in ("heading", "paragraph", "table")]
    tables: list[Table] = []
    sections: dict[str, str] = {}
    title = ""
    for index, block in enumerate(blocks):
        if block.type == "heading":
            title = _text(block)
        elif block.type == "paragraph":
            add_prose(sections, title, _prose(block))
        else:
            header, *rows = (tuple(map(_text, row.children)) for part in block.children for row in part.children)
            number = len(tables) + 1
            columns = tuple((name,) for name in header)
            tables.append(Table(f"Table {number}", _caption(blocks, index, number), columns, tuple(rows)))
    return Document(tuple(tables), sections)
