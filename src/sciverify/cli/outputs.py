"""Making way for the files that a command writes."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable, Sequence

from sciverify.data.errors import TaskError
from sciverify.data.storage import remove_stale


def clear_outputs(args: Namespace, options: Sequence[str], inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Delete what an earlier run left under these options. A slip that would cost an input or an output is refused."""
    read = {os.path.realpath(path) for path in inputs if path}
    written: dict[str, str] = {}
    slips = []
    for option in options:
        if not (path := getattr(args, option)):
            continue
        target = os.path.realpath(path)
        if os.path.isdir(target):
            slips.append(f"--{option} {path} is a folder; name a file")
        elif target in read:
            slips.append(f"--{option} {path} is both an input and an output; write to another file")
        else:
            remove_stale(path)
            # A pipe or a device is still there, and takes any number of outputs.
            if not os.path.exists(path) and written.setdefault(target, option) != option:
                slips.append(f"--{written[target]} and --{option} both name {path}; give each its own file")
    if slips:
        raise TaskError(slips[0])
