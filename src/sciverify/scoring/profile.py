"""Profiles: how an environment admits, scores and rewards its cases. They are TOML; docs/profiles.md has the keys."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from sciverify.data.errors import TaskError
from sciverify.data.findings import Outcome
from sciverify.scoring.ladder import SHARES, Ladder, Rung
from sciverify.tolerances.rubric_file import check_keys, load_document

VERSION = 1
OWN_FORM = "toml"
_KEYS = ("version", "description", "extends", "forms", "frames", "links", "gate", "files", "rung", "reward", "check")
_MAX_BASES = 16
_FLAGS = (
    "grader_error",
    "nonconforming",
    "speedup",
    "straw_crashed",
    "straw_floor_was_crash",
    "straw_measurement_failed",
)
# What standard.toml says, as a test holds. Loading a TOML parser for it would take as long as grading a small case.
STANDARD = {
    "forms": [OWN_FORM],
    "frames": "worst-series",
    "links": "inside",
    "rung": [{"name": "failed", "share": 0.5}, {"name": "passed", "outcomes": ["passed"], "score": 1}],
}
Record = TypeVar("Record", bound=tuple)


class RewardTerms(NamedTuple):
    """The `[reward]` table. `decimals` below 0 means no rounding."""

    prefix: str = "case_"
    underscores: bool = False
    decimals: int = -1
    keys: Sequence[str] = ()
    timing: str = "none"
    needs_floor: bool = False
    refuse_failed_floor: bool = False
    report: str = "none"

    def key_of(self, case: str) -> str:
        return self.prefix + (case.replace("-", "_") if self.underscores else case)

    def rounded(self, value: float) -> float:
        return value if self.decimals < 0 else round(value, self.decimals)


class CheckRule(NamedTuple):
    """A `[[check]]` table. `function` is `module:name`, `file.py:name` or, from Python, the function itself."""

    function: Any
    cases: Sequence[str] = ("*",)


class Profile(NamedTuple):
    """`terms` holds all that decides a score, as text: two profiles with equal terms are the same but for the name."""

    name: str
    terms: str
    forms: Sequence[str]
    links: str
    gate: Mapping[str, Any]
    files: Mapping[str, Any]
    ladder: Ladder
    reward: RewardTerms
    checks: tuple[CheckRule, ...]
    raw: bool = False


@lru_cache
def shipped_folder() -> str:
    """The repository's `tolerances/`, which a wheel holds as `sciverify/shipped`."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, "shipped")
    return installed if os.path.isdir(installed) else os.path.normpath(os.path.join(package, "..", "..", "tolerances"))


def profile_names() -> list[str]:
    """The shipped profiles, without the bases that are only there to be extended."""
    files = os.listdir(os.path.join(shipped_folder(), "profiles"))
    return sorted(file.removesuffix(".toml") for file in files if file.endswith(".toml") and file[0] != "_")


def load_profile(name: str | os.PathLike[str]) -> Profile:
    """A shipped profile by its name, or the user's own by a path that ends in `.toml`.

    Example:
        >>> [(rung.name, rung.score) for rung in load_profile("stim-stab").ladder.rungs]
        [('no_output', 0.0), ('nonconforming', 0.0), ('diverged', 0.5), ('passed', 1.0)]
    """
    if not isinstance(name, str | os.PathLike):
        raise TaskError(f"profile={name!r} must be the name of a profile, or the path of a .toml file")
    name = os.fspath(name)
    return _parse(name) if name.endswith(".toml") else _shipped(name)


def from_table(kind: type[Record], table: Any, heading: str) -> Record:
    """A named tuple from a TOML table. Each value must be of the kind of its default."""
    names, defaults = kind._fields, kind._field_defaults  # type: ignore[attr-defined]
    try:
        check_keys(table, names)
        values = {}
        for key in names:
            value, default = table.get(key), defaults.get(key, "")
            if key not in table and key in defaults:
                continue
            if type(default) is float and type(value) is int:
                value = float(value)
            if type(default) is tuple and isinstance(value, list) and all(isinstance(item, str) for item in value):
                value = tuple(value)
            if type(value) is not type(default):
                wanted = {tuple: "a list of strings", dict: "a table", bool: "true or false", str: "a string"}
                found = f"={value!r} must be" if key in table else " is missing; it must be"
                raise TaskError(f"{key}{found} {wanted.get(type(default), 'a number')}")
            values[key] = value
        return kind(**values)
    except TaskError as error:
        raise TaskError(f"{heading}: {error}") from error


def choice(key: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise TaskError(f"{key}={value!r} is unknown; use one of {', '.join(choices)}")
    return value


def _parse(name: str) -> Profile:
    document = _merged(name, "", 0)
    try:
        if not isinstance(forms := document.get("forms"), list) or not forms:
            raise TaskError(f'forms must list the forms of rubric that it reads, such as ["{OWN_FORM}"]')
        reward = from_table(RewardTerms, document.get("reward", {}), "[reward]")
        choice("report", reward.report, ("none", "list", "by-name"))
        choice("timing", reward.timing, ("none", "every-case", "known-cases"))
        for key in reward.keys:
            choice("keys", key, _FLAGS)
        ladder = Ladder(_rungs(document), choice("frames", document.get("frames"), SHARES))
        links = choice("links", document.get("links"), ("inside", "none"))
        checks = tuple(from_table(CheckRule, table, "[[check]]") for table in document.get("check", []))
        gate = document.get("gate", {})
        if gate:
            from sciverify.scoring.scienceide.gates import parse_gate

            parse_gate(gate)
    except TaskError as error:
        raise TaskError(f"the profile {name}: {error}") from error
    terms = json.dumps(document, sort_keys=True, default=str)
    short = os.path.basename(name).removesuffix(".toml")
    return Profile(short, terms, tuple(forms), links, gate, document.get("files", {}), ladder, reward, checks)


_shipped = lru_cache(_parse)


def _merged(name: str, folder: str, depth: int) -> dict[str, Any]:
    """A profile's keys over those of the one that it extends. Tables are merged and lists are replaced."""
    if name == "standard":
        return dict(STANDARD)
    path = os.path.join(folder, name)
    if not name.endswith(".toml"):
        path = os.path.join(shipped_folder(), "profiles", f"{name}.toml")
        if os.path.basename(name) != name or not os.path.isfile(path) or (name[0] == "_" and not depth):
            raise TaskError(f"profile={name!r} is unknown; use a .toml file or one of {', '.join(profile_names())}")
    document = load_document(path)
    try:
        check_keys(document, _KEYS)
        if type(version := document.pop("version", None)) is not int or version != VERSION:
            raise TaskError(f"this release reads files that start with `version = {VERSION}`")
        base = document.pop("extends", "standard")
        if depth > _MAX_BASES or not isinstance(base, str):
            raise TaskError("extends must name another profile, which does not lead back to this one")
        for key in ("rung", "check"):
            if not isinstance(document.get(key, []), list):
                raise TaskError(f"write each {key} under a heading [[{key}]], with double brackets")
    except TaskError as error:
        raise TaskError(f"{path}: {error}") from error
    document.pop("description", None)
    folder = os.path.dirname(os.path.abspath(path))
    for table in document.get("check", []):
        if isinstance(table, dict) and isinstance(table.get("function"), str) and ".py:" in table["function"]:
            table["function"] = os.path.join(folder, table["function"])
    merged = _merged(base, folder, depth + 1)
    for key, value in document.items():
        merged[key] = merged[key] | value if isinstance(value, dict) and isinstance(merged.get(key), dict) else value
    return merged


def _rungs(document: Mapping[str, Any]) -> tuple[Rung, ...]:
    rungs = tuple(from_table(Rung, table, "[[rung]]") for table in document["rung"])
    named = [choice("outcomes", outcome, list(Outcome)) for rung in rungs for outcome in rung.outcomes]
    if len(set(named)) < len(named) or sum(not rung.outcomes for rung in rungs) != 1:
        raise TaskError("each outcome may be on one rung only, and exactly one rung has no outcomes and takes the rest")
    if rungs[-1].outcomes != (Outcome.PASSED,):
        raise TaskError('the last rung must have outcomes = ["passed"]')
    for rung in rungs:
        parts = rung.score, rung.share, rung.bonus
        if not (min(parts) >= 0 and round(sum(parts), 9) <= 1):
            raise TaskError(f"the rung {rung.name}: score, share and bonus must be at least 0, and 1 at most together")
    return rungs
