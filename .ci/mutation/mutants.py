"""mutmut's operators, applied to every function. Its own runner would skip properties and all decorated functions."""

from __future__ import annotations

import ast
import hashlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

_REWORDINGS = ("string.wrap", "string.lower", "string.upper")
_RENDER = cst.Module([]).code_for_node


class Function(NamedTuple):
    file: str
    name: str
    source: str
    node: cst.FunctionDef
    span: CodeRange

    @property
    def key(self) -> str:
        return f"{self.file}:{self.name}"

    def file_with(self, definition: str) -> str:
        lines = self.source.splitlines(keepends=True)
        return "".join([*lines[: self.span.start.line - 1], definition, *lines[self.span.end.line :]])


class Mutant(NamedTuple):
    """`key` lasts until the function is edited. `lines` are those that a test must reach to see the change."""

    key: str
    function: Function
    lines: range
    old: cst.CSTNode
    new: cst.CSTNode
    wording: bool

    def definition(self) -> str:
        """The changed function, without its decorators."""
        changed = self.function.node.deep_replace(self.old, self.new).with_changes(decorators=(), leading_lines=())
        return textwrap.indent(_RENDER(changed), " " * self.function.span.start.column)

    def describe(self) -> str:
        old, new = (" ".join(_RENDER(node).split()) or type(node).__name__ for node in (self.old, self.new))
        return f"{self.function.file}:{self.lines[0]}: {old} -> {new}"


def mutants_of(package: Path, file: str) -> Iterator[Mutant]:
    source = (package / file).read_text()
    wrapper = MetadataWrapper(cst.parse_module(source), unsafe_skip_copy=True)
    spans = wrapper.resolve(PositionProvider)
    statements = _statement_lines(source)
    for name, node in _functions(wrapper.module.body):
        function = Function(file, name, source, node, spans[node])
        digest = hashlib.sha256(_RENDER(node).encode()).hexdigest()[:8]
        changes = (
            (old, new, kind in _REWORDINGS and (raised or _is_prose(old)))
            for old, raised in _nodes(node)
            for node_type, kind, operator in mutation_operators
            if isinstance(old, node_type)
            for new in operator(old)
        )
        for number, (old, new, wording) in enumerate(changes):
            lines = statements[spans[old].start.line]
            yield Mutant(f"{function.key}:{digest}:{number}", function, lines, old, new, wording)


def _functions(body: list, prefix: str = "") -> Iterator[tuple[str, cst.FunctionDef]]:
    for node in body:
        if isinstance(node, cst.FunctionDef):
            yield prefix + node.name.value, node
        elif isinstance(node, cst.ClassDef):
            yield from _functions(node.body.body, f"{prefix}{node.name.value}.")


def _nodes(node: cst.CSTNode, raised: bool = False) -> Iterator[tuple[cst.CSTNode, bool]]:
    """Each node that can be mutated, and whether it is part of a `raise`."""
    if isinstance(node, cst.Annotation | cst.Decorator):
        return
    if isinstance(node, cst.Call) and getattr(node.func, "value", None) in ("len", "isinstance"):
        return  # as mutmut does
    yield node, raised
    for child in node.children:
        yield from _nodes(child, raised or isinstance(node, cst.Raise))


def _is_prose(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.SimpleString) and len(node.raw_value.split()) > 2


def _statement_lines(source: str) -> dict[int, range]:
    """For each line, the lines of the innermost statement that holds it. An `if` or a loop counts by its head."""
    found = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt):
            head_only = hasattr(node, "body") and not isinstance(node, ast.FunctionDef | ast.Try)
            lines = range(node.lineno, max(node.body[0].lineno, node.lineno + 1) if head_only else node.end_lineno + 1)
            found.update(dict.fromkeys(range(node.lineno, node.end_lineno + 1), lines))
    return found
