"""Names of numbers that describe the job, not its result."""

from __future__ import annotations

import re

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_BOOKKEEPING = re.compile(
    r"(\w+_)?version(_(major|minor|patch|number))?"
    r"|(total_)?(elapsed_)?(wall_?clock|cpu|elapsed|(wall|run)(?=_?time))(_?time)?(_(s|secs?|seconds|ms|hours|used))?"
    r"|time_?stamp|((file|date|time)_)?created(_(at|on))?|((run|build|creation)_)?date|creation_time|pid"
    r"|((mpi|omp)_)?((n|num|number_of)_?)?((mpi|omp)_)?(procs?|processes|processors|ranks|threads|cpus)"
).fullmatch


def is_bookkeeping(name: str) -> bool:
    """The whole name must say so: `pairs_created` and `energy_conversion` are results."""
    return _BOOKKEEPING(_WORD_START.sub("_", name).strip("_").lower()) is not None
