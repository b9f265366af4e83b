"""Writing calibrated rules into a rubric's TOML, beside whatever its author wrote."""

from __future__ import annotations

import glob
import json
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sciverify.comparators.examination import Name
from sciverify.data.field import Role
from sciverify.data.run import full_name
from sciverify.tolerances.rubric import Range, Rubric, matches
from sciverify.tolerances.rubric_file import VERSION, parse_rubric
from sciverify.tolerances.tolerance import DEFAULT, TERMS, Tolerance
from sciverify.tuning.common import CALIBRATED
from sciverify.tuning.noise import Noise

MARK = "#:"
"""Starts the comments that calibration writes, and rewrites. All others are the author's."""
_LINE = 110


class NewRule(NamedTuple):
    pattern: str
    tolerance: Tolerance
    frames: Range | None
    allow_nan: bool
    evidence: str = ""


class Draft:
    """A rubric without what an earlier calibration wrote into it."""

    def __init__(self, text: str | None, origin: str = "the rubric") -> None:
        self._before, self._after = [f"version = {VERSION}"], ""
        self._comments: dict[str, list[str]] = {}
        if text is not None:
            from sciverify.tuning.authored import authored_parts

            lines = (line for line in text.rstrip().split("\n") if not line.lstrip().startswith(MARK))
            self._before, self._comments, self._after = authored_parts(
                "".join(f"{line}\n" for line in lines), CALIBRATED
            )
        self.origin = origin
        self.rubric = self.parse(self.with_rules([]))

    def parse(self, text: str) -> Rubric:
        return parse_rubric(tomllib.loads(text), self.origin)

    def with_rules(self, rules: Sequence[NewRule], summary: Sequence[str] = ()) -> str:
        """The author's rubric with these rules after the author's own, but before any last ones that skip."""
        comments = dict(self._comments)
        texts = [*self._before, *_merged(rules, comments)]
        texts += ["\n".join(line for lines in comments.values() for line in lines), self._after]
        texts.append("\n".join(_comment(line) for line in summary))
        return "\n\n".join(text.strip("\n") for text in texts if text.strip()) + "\n"


def patterns_for(quantities: Mapping[Name, Noise], complete: bool) -> dict[Name, str]:
    """For each quantity, a short pattern that names no other. `complete` says that no field was left out of them."""
    users: Counter[str] = Counter()
    for (series, name), noise in quantities.items():
        paths = (series, *noise.files) if noise.role is Role.VALUE else ()
        users.update({name, f"{series}/{name}", *paths, *(path.rpartition("/")[2] for path in paths)})
    one_series = len({series for series, _ in quantities}) == 1
    patterns = {}
    for (series, name), noise in quantities.items():
        if noise.role is not Role.VALUE:
            # Times and grids answer only to their own name, spelled out.
            patterns[series, name] = name if "/" in name or not series else f"{_escaped(series)}/{name}"
            continue
        short = [name] * one_series + [full_name(series, name)] if complete or not series else []
        # A pattern also matches a name that is spelled just like it.
        unique = [_escaped(one) for one in short if one and sum(users[form] for form in {one, _escaped(one)}) == 1]
        usable = (pattern for pattern in unique if matches(pattern, series, noise.files, name))
        patterns[series, name] = next(usable, _escaped(f"{series}/{name}") if series or name else "*")
    return patterns


def _escaped(name: str) -> str:
    """TOML cannot hold the undecodable bytes of a file's name, so a wildcard stands for each."""
    return glob.escape(name).encode(errors="replace").decode()


def _merged(rules: Sequence[NewRule], comments: dict[str, list[str]]) -> Iterator[str]:
    """One table for all rules that say the same. Those for all frames come first, so that narrower ones override."""
    alike = defaultdict(list)
    for rule in rules:
        alike[rule.tolerance, rule.frames, rule.allow_nan].append(rule)
    for group in sorted(alike.values(), key=lambda group: -(group[0].frames or (0, float("inf")))[1]):
        rule, patterns = group[0], [rule.pattern for rule in group]
        match = _value(rule.pattern if len(group) == 1 else patterns)
        if len(str(patterns)) > _LINE and len(group) > 1:
            match = "\n".join(["[", *(f"    {_value(pattern)}," for pattern in patterns), "]"])
        lines = [line for pattern in patterns for line in comments.pop(pattern, [])]
        lines += ["[[rule]]", f"match = {match}"]
        lines += [f"frames = {_value(rule.frames)}"] if rule.frames else []
        lines += ["allow_nan = true"] if rule.allow_nan else []
        same = all(one.evidence == rule.evidence for one in group)
        lines += [_comment(rule.evidence)] if same else [_comment(f"{one.pattern}: {one.evidence}") for one in group]
        lines.append("builtin = true")
        lines += [
            f"{term} = {value:g}" if term == "rounding" else f"{term} = {value:.1e}"
            for term in TERMS
            if (value := getattr(rule.tolerance, term)) != getattr(DEFAULT, term)
        ]
        yield "\n".join([*lines, f'reason = "{CALIBRATED}"'])


def _value(value: object) -> str:
    """TOML spells strings, integers and lists as JSON does, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return f"{MARK} {text if text.isprintable() else ascii(text)[1:-1]}".rstrip()
