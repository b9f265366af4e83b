"""The parts of the patterns that name fields and files."""

from __future__ import annotations

from collections.abc import Iterator


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def leading_parts(path: str) -> Iterator[str]:
    """`a/b/c`, `a/b` and `a`."""
    yield path
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path


def groups_of(name: str) -> list[str]:
    """The groups that hold an array, innermost first: `a/b`, `a` and the root for `a/b/u`."""
    return [*leading_parts(name), ""][1:]
