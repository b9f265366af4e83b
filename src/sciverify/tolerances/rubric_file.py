"""Rubrics as TOML."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.tolerances.rubric import FALSE_REJECT_RATE, Range, Rubric, Rule
from sciverify.tolerances.tolerance import CHOICES, DEFAULT, TERMS, Tolerance

VERSION = 1
_TOLERANCE_KEYS = (*TERMS, *CHOICES, "builtin")
_RULE_KEYS = ("match", "check", "frames", "times", "region", "index", "reason")


def load_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a TOML file that belongs to the task."""
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as stream:
            return tomllib.loads(stream.read())
    except OSError as error:
        raise TaskError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise TaskError(f"{path} is not valid TOML in UTF-8: {error}") from error


def load_rubric(path: str | os.PathLike[str], default: Tolerance | None = None) -> Rubric:
    """Read a rubric file. Raises TaskError, naming the file and the key, for anything that it does not understand."""
    return parse_rubric(load_document(path), str(path), default)


def parse_rubric(document: Mapping[str, Any], origin: str = "the rubric", default: Tolerance | None = None) -> Rubric:
    """Build a rubric from the contents of its file. `default` takes the place of its `[tolerance]`.

    Paths in the rubric are relative to the folder of `origin`.

    Example:
        >>> rubric = parse_rubric({"version": 1, "tolerance": {"rtol": 1e-10}, "rule": [{"match": "u", "atol": 1e-14}]})
        >>> rubric.rules[0].tolerance == Tolerance(rtol=1e-10, atol=1e-14)
        True
    """
    where = ""
    try:
        check_keys(document, ("version", "include", "tolerance", "time", "grid", "rule", "read", "false_reject_rate"))
        version = document.get("version")
        if type(version) is not int or version != VERSION:
            found = "has no version" if version is None else f"has version {version!r}, which this release cannot read"
            raise TaskError(f"it {found}; start the file with `version = {VERSION}`")
        include = _patterns(document["include"], "include") if "include" in document else ()
        rate = document.get("false_reject_rate", FALSE_REJECT_RATE)
        if not isinstance(rate, float) or not 1e-30 <= rate <= 0.5:
            raise TaskError(f"false_reject_rate={rate!r} must be a number from 1e-30 to 0.5, like 1e-6")
        rule_tables, read_tables = _tables(document, "rule"), _tables(document, "read")
        defaults = {}
        for name in ("tolerance", "time", "grid"):
            where = f", [{name}]"
            check_keys(document.get(name, {}), (*_TOLERANCE_KEYS, "reason"))
            defaults[name] = _tolerance(document.get(name, {}), None)
        defaults["tolerance"] = default or defaults["tolerance"]
        rules, reads = [], []
        for number, table in enumerate(rule_tables, 1):
            where = f", rule {number}"
            rules.append(_rule(table, defaults["tolerance"], os.path.dirname(origin)))
        for number, table in enumerate(read_tables, 1):
            where = f", read {number}"
            options = {key: value for key, value in table.items() if key not in ("match", "reason")}
            reads += [(pattern, options) for pattern in _patterns(table.get("match"), "match")]
    except TaskError as error:
        raise TaskError(f"{origin}{where}: {error}") from error
    return Rubric(defaults["tolerance"], tuple(rules), defaults["time"], defaults["grid"], include, tuple(reads), rate)


def check_keys(table: Any, known: Iterable[str]) -> None:
    """Refuse a key that would otherwise be ignored, and suggest the one that was meant."""
    if not isinstance(table, Mapping):
        raise TaskError(f"expected a table of keys and values, found {table!r}")
    known = list(known)
    for key in table:
        if key not in known:
            from difflib import get_close_matches

            close = get_close_matches(str(key).lower(), known, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"
            raise TaskError(f"unknown key {key!r}; {advice}")


def _tolerance(table: Mapping[str, Any], inherited: Tolerance | None) -> Tolerance | None:
    given = {key: table[key] for key in (*TERMS, *CHOICES) if key in table}
    if _flag(table, "builtin"):
        inherited = DEFAULT
    elif not given:
        return None
    if inherited is None and not given.keys() & TERMS:
        raise TaskError(f"{' and '.join(given)} needs a bound to go with it, such as rtol")
    return Tolerance(**(asdict(inherited) if inherited else {}) | given)


def _rule(table: Mapping[str, Any], default: Tolerance | None, folder: str) -> Rule:
    check, options = table.get("check", "pointwise"), {}
    if check == "pointwise":
        check_keys(table, (*_RULE_KEYS, *_TOLERANCE_KEYS, "skip", "allow_nan"))
    else:
        from sciverify.tolerances.check_options import kind_of

        kind = kind_of(check)
        check_keys(table, (*_RULE_KEYS, *kind.keys, *(_TOLERANCE_KEYS if kind.by_cell else ())))
        options = kind.options(check, table, folder)
        if not kind.by_cell:
            table = {key: table[key] for key in _RULE_KEYS if key in table}
    rule = Rule(
        match=_patterns(table.get("match"), "match"),
        tolerance=_tolerance(table, default),
        skip=_flag(table, "skip"),
        allow_nan=_flag(table, "allow_nan"),
        frames=_range(table["frames"], "frames") if "frames" in table else None,
        times=_range(table["times"], "times") if "times" in table else None,
        region=_ranges(table, "region"),
        index=_ranges(table, "index"),
        reason=str(table.get("reason", "")),
        check=None if check == "pointwise" else check,
        options=options,
    )
    if rule.skip and rule.tolerance is not None:
        raise TaskError("skip = true cannot go with a tolerance; remove one of them")
    return rule


def _tables(document: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    tables = document.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, Mapping) for table in tables):
        raise TaskError(f"write each {key} under a heading [[{key}]], with double brackets")
    return tables


def _patterns(value: Any, key: str) -> tuple[str, ...]:
    patterns = [value] if isinstance(value, str) else value
    if not isinstance(patterns, list) or not patterns or not all(isinstance(item, str) and item for item in patterns):
        raise TaskError(f'{key} must be a name pattern such as "vel*", or a list of them; found {value!r}')
    return tuple(patterns)


def _flag(table: Mapping[str, Any], key: str) -> bool:
    value = table.get(key, False)
    if not isinstance(value, bool):
        raise TaskError(f"{key}={value!r} must be true or false, without quotes")
    return value


def _range(value: Any, key: str) -> Range:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) != 2 or not all(type(end) in (int, float) for end in ends) or not ends[0] <= ends[1]:
        raise TaskError(f"{key}={value!r} must be one number, or a range [first, last]; inf leaves an end open")
    return ends[0], ends[1]


def _ranges(table: Mapping[str, Any], key: str) -> dict[str, Range]:
    ranges = table.get(key, {})
    if not isinstance(ranges, Mapping):
        raise TaskError(f"{key}={ranges!r} must give a range for each name, as in {key} = {{ x = [0, 8] }}")
    return {name: _range(value, f"{key}.{name}") for name, value in ranges.items()}
