"""The checks that a rule can name, and the keys of each."""

from __future__ import annotations

import glob
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sciverify.data.errors import ReadError, TaskError


class Kind(NamedTuple):
    """What must be known of a check before its module is loaded.

    Attributes:
        needs: The rule must give one key of each of these groups. `excludes` are keys of which it may give only one.
        by_cell: It ends in the pointwise rule, and so takes a tolerance.
        statistical: It uses up a share of the false-reject rate.
        over_time: It follows a quantity through time, so a plain array's first axis is taken for time.
        sampled: It takes each row of a history as a sample, so an array's axis of time must come first.
        frees: Which of a frame's `time` and `grid` it makes no sense to hold pointwise.
    """

    keys: tuple[str, ...]
    needs: tuple[tuple[str, ...], ...] = ()
    excludes: tuple[str, ...] = ()
    by_cell: bool = False
    statistical: bool = False
    over_time: bool = False
    sampled: bool = False
    frees: tuple[str, ...] = ("time",)

    def options(self, check: str, table: Mapping[str, Any], folder: str) -> dict[str, Any]:
        """The check's own keys from a rule, with paths made absolute."""
        for group in self.needs:
            if not table.keys() & group:
                raise TaskError(f"check = {check!r} needs {' or '.join(group)}")
        if len(table.keys() & self.excludes) > 1:
            raise TaskError(f"check = {check!r} takes only one of {' and '.join(self.excludes)}")
        options = {key: table[key] for key in self.keys if key in table}
        for key, value in options.items():
            valid, wanted = _VALUES[key]
            if not valid(value):
                raise TaskError(f"{key}={value!r} must be {wanted}")
            if key in ("members", "weights", "statistic"):
                options[key] = tuple(_listed(value))
        if "members" in options:
            found = (path for pattern in options["members"] for path in _find(pattern, folder))
            options["members"] = tuple(dict.fromkeys(found))
        if "model" in options:
            options["model"], *others = _find(options["model"], folder)
            if others:
                raise TaskError(f"model={table['model']!r} must name one file")
        return options


_BOUND = ("rtol", "atol")
_TRACE = ("time", "weights")
KINDS = {
    "drift": Kind((*_BOUND, "stol", "squared", *_TRACE), ((*_BOUND, "stol"),), over_time=True),
    "reduce": Kind((*_BOUND, "statistic", "window", *_TRACE), (("statistic",), _BOUND), over_time=True),
    "rate": Kind((*_BOUND, "expected", "peaks", "window", *_TRACE), (_BOUND,), over_time=True),
    "horizon": Kind(("until", "time"), (("until",),), by_cell=True, over_time=True),
    "interpolate": Kind(("time",), by_cell=True, over_time=True),
    "order": Kind(
        ("atol", "expected", "factor", "resolution", "spacing"), (("atol",),), ("resolution", "spacing"), frees=()
    ),
    "sign": Kind(("each",), by_cell=True, frees=()),
    "phase": Kind(("each",), by_cell=True, frees=()),
    "unordered": Kind((), by_cell=True, frees=()),
    "distribution": Kind(("effect", "samples"), (("effect",),), statistical=True, sampled=True, frees=("time", "grid")),
    "histogram": Kind(("effect", "samples"), (("effect",),), statistical=True, sampled=True),
    "ensemble": Kind(("members", "statistic", "window", *_TRACE), (("members",),), statistical=True, over_time=True),
    "shots": Kind(("shots", "model"), statistical=True),
    "error_rate": Kind(("shots", "errors"), statistical=True),
}
_STATISTICS = ("final", "mean", "min", "max", "std")


def kind_of(check: Any) -> Kind:
    if not isinstance(check, str) or check not in KINDS:
        raise TaskError(f"check={check!r} is unknown; use one of pointwise, {', '.join(KINDS)}")
    return KINDS[check]


def digests(path: str) -> list[str]:
    """Of a file, or of each file in a folder."""
    from hashlib import file_digest

    from sciverify.readers.files import list_folder

    found = []
    try:
        for name in [file.path for file in list_folder(path)[0]] if os.path.isdir(path) else [path]:
            with open(name, "rb") as stream:
                found.append(file_digest(stream, "sha256").hexdigest())
    except (OSError, ReadError) as error:
        raise TaskError(f"{path}, which the rubric names, cannot be read: {error}") from error
    return found


def _find(pattern: str, folder: str) -> list[str]:
    path = os.path.abspath(os.path.join(folder, pattern))
    names = [path] if os.path.exists(path) else sorted(glob.glob(pattern, root_dir=folder or "."))
    if not names:
        raise TaskError(f"{pattern!r} names no file or folder; paths are relative to {os.path.abspath(folder)}")
    return [os.path.abspath(os.path.join(folder, name)) for name in names]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    return _is_number(value) and abs(value) < 1e308


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _is_window(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)) and value[0] < value[1]


def _one_or_more(valid: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: bool(_listed(value)) and all(map(valid, _listed(value)))


_VALUES: dict[str, tuple[Callable[[Any], bool], str]] = {
    key: (valid, wanted)
    for keys, valid, wanted in (
        ("rtol atol stol", lambda value: _is_finite(value) and value >= 0, "a finite number of at least 0"),
        ("expected until", _is_finite, "a finite number"),
        ("factor", lambda value: _is_number(value) and 1 <= value < math.inf, "a finite number of at least 1"),
        ("effect", lambda value: _is_number(value) and 0 <= value < 0.5, "a probability under 0.5, like 0.01"),
        ("shots errors samples", lambda value: type(value) is int and value > 0, "a whole number of at least 1"),
        ("squared peaks", lambda value: isinstance(value, bool), "true or false, without quotes"),
        ("time resolution spacing", _is_name, "the name of a field"),
        ("weights", _one_or_more(_is_name), "the name of a field, or a list of them"),
        ("model", _is_name, "the path of a .dem file"),
        ("members", _one_or_more(_is_name), "a path or a pattern of paths, or a list of them"),
        ("each", lambda value: value in ("frame", "field", "row", "column"), "one of frame, field, row, column"),
        ("statistic", _one_or_more(_STATISTICS.__contains__), f"one or a list of {', '.join(_STATISTICS)}"),
        ("window", _is_window, "a range of times [first, last]; inf leaves an end open"),
    )
    for key in keys.split()
}
