"""Optional dependencies: a missing one is named with the command that installs it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sciverify.data.errors import TaskError


class MissingExtra(TaskError, ImportError):
    """A package of one of sciverify's extras is not installed."""


def missing(module: str, extra: str) -> MissingExtra:
    """The command lists the extra's own packages, so it works wherever sciverify came from and needs no clone."""
    import shlex
    from importlib import metadata, util

    try:
        declared = [line.partition(";") for line in metadata.requires("sciverify") or ()]
    except metadata.PackageNotFoundError:
        declared = []
    packages = [name.strip() for name, _, marker in declared if f"extra == '{extra}'" in marker.replace('"', "'")]
    # uv makes environments without pip.
    pip = [sys.executable, "-m", "pip", "install"]
    installer = pip if util.find_spec("pip") else ["uv", "pip", "install", "--python", sys.executable]
    command = shlex.join([*installer, *(packages or [f".[{extra}]"])])
    return MissingExtra(f"{module} is not installed. It is in sciverify's extra [{extra}]; run: {command}")


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing(error.name or "a package", extra) from error
