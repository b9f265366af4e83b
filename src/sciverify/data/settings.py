"""Settings from the environment."""

from __future__ import annotations

import os

from sciverify.data.errors import TaskError


def whole_number(name: str, default: int, least: int = 0) -> int:
    """The environment variable's value, or TaskError."""
    setting = os.environ.get(name, str(default))
    if not setting.isdecimal() or int(setting) < least:
        raise TaskError(f"{name}={setting!r} must be a whole number" + (f" above {least - 1}" if least else ""))
    return int(setting)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
