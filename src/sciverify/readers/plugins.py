"""Finding the readers that other packages have installed."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import lru_cache

GROUP = "sciverify.readers"


def installed() -> dict[str, str]:
    """Each plug-in's `module` or `module:object`, by its format's name. None of them is imported."""
    if not any(map(_may_declare_one, sys.path)):
        return {}
    from importlib.metadata import entry_points

    return {point.name.lower(): f"{point.module}:{point.attr or ''}" for point in entry_points(group=GROUP)}


def _may_declare_one(folder: str) -> bool:
    """Importing `importlib.metadata` would add a fifth to the time of a small job, and most have no plug-ins."""
    try:
        return _declares_one(os.path.abspath(folder), os.stat(folder or ".").st_mtime_ns)
    except OSError:
        return False


@lru_cache(maxsize=256)
def _declares_one(folder: str, _changed: int) -> bool:
    """Installing or removing a package changes its folder's time, and so has the folder searched again."""
    for name in os.listdir(folder):
        if name.endswith((".dist-info", ".egg-info")):
            with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as stream:
                if GROUP.encode() in stream.read():
                    return True
    return False
