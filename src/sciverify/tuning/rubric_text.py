"""Writing calibrated rules into a rubric's TOML, beside whatever its author wrote."""

from __future__ import annotations

import glob
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import AoT, Comment, Table

from sciverify.comparators.examination import Name
from sciverify.data.field import Role
from sciverify.data.run import full_name
from sciverify.tolerances.rubric import Range, Rubric, matches
from sciverify.tolerances.rubric_file import VERSION, parse_rubric
from sciverify.tolerances.tolerance import DEFAULT, TERMS, Tolerance
from sciverify.tuning.noise import Noise

MARK = "#:"
"""Starts the comments that calibration writes, and rewrites. All others are the author's."""
REASON = "calibrated"
_LINE = 110
_COMMENTS = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(#.*)""")  # a "#" in a string starts none


class NewRule(NamedTuple):
    pattern: str
    tolerance: Tolerance
    frames: Range | None
    allow_nan: bool
    evidence: str = ""


class Draft:
    """A rubric without what an earlier calibration wrote into it."""

    def __init__(self, text: str | None, origin: str = "the rubric") -> None:
        lines = (f"version = {VERSION}" if text is None else text).rstrip().split("\n")
        self.text = "".join(f"{line}\n" for line in lines if not line.lstrip().startswith(MARK))
        self.origin = origin
        self.rubric = self.parse(self.with_rules([]))

    def parse(self, text: str) -> Rubric:
        return parse_rubric(tomllib.loads(text), self.origin)

    def with_rules(self, rules: Sequence[NewRule], summary: Sequence[str] = ()) -> str:
        """The author's rubric with these rules after the author's own, but before any last ones that skip."""
        document = tomlkit.parse(self.text)
        tables = list(document.pop("rule", []))
        own = [table if isinstance(table, Table) else tomlkit.item(table.unwrap()) for table in tables]
        comments = _comments_by_pattern(own)
        own = [table for table in own if table.get("reason") != REASON]
        place = max((number + 1 for number, table in enumerate(own) if not table.get("skip")), default=0)
        parts = [document.as_string(), AoT(own[:place], "rule", parsed=True)]
        parts += _merged(rules, comments)
        parts += ["\n".join(line for lines in comments.values() for line in lines), AoT(own[place:], "rule", True)]
        texts = [part if isinstance(part, str) else tomlkit.dumps({"rule": part}) if part else "" for part in parts]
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
        keys: dict[str, Any] = {"match": rule.pattern if len(group) == 1 else tomlkit.item(patterns)}
        if len(str(patterns)) > _LINE and len(group) > 1:
            keys["match"].multiline(True)
        keys |= {"frames": list(rule.frames)} if rule.frames else {}
        keys |= {"allow_nan": True} if rule.allow_nan else {}
        lines = [line for pattern in patterns for line in comments.pop(pattern, [])]
        lines += ["[[rule]]", tomlkit.dumps(keys).rstrip("\n")]
        same = all(one.evidence == rule.evidence for one in group)
        lines += [_comment(rule.evidence)] if same else [_comment(f"{one.pattern}: {one.evidence}") for one in group]
        lines.append("builtin = true")
        lines += [
            f"{term} = {value:g}" if term == "rounding" else f"{term} = {value:.1e}"
            for term in TERMS
            if (value := getattr(rule.tolerance, term)) != getattr(DEFAULT, term)
        ]
        yield "\n".join([*lines, f'reason = "{REASON}"'])


def _comments_by_pattern(tables: Sequence[Table]) -> dict[str, list[str]]:
    """The author's comments in and above calibrated rules. They are put above the rule that replaces each."""
    comments: dict[str, list[str]] = defaultdict(list)
    above: list[str] = []
    for table in tables:
        if table.get("reason") != REASON:
            continue
        match = table.get("match")
        own = comments[str(match[0] if isinstance(match, list) and match else match)]
        own += [*above, table.trivia.comment]
        above = []
        # TOML counts the comments above a heading to the table before it.
        for key, item in table.value.body:
            if isinstance(item, Comment):
                above.append(item.trivia.comment)
            elif key is not None:
                within = _COMMENTS.findall(item.as_string()) if isinstance(item, list) else []
                own += [*above, *within, item.trivia.comment]
                above = []
    comments[""] += above
    return {pattern: [line for line in lines if line] for pattern, lines in comments.items()}


def _comment(text: str) -> str:
    return f"{MARK} {text if text.isprintable() else ascii(text)[1:-1]}".rstrip()
