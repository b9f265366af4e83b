"""What the author of a rubric wrote, apart from the rules of an earlier calibration."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import tomlkit
from tomlkit.items import AoT, Comment, Table

_COMMENTS = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(#.*)""")  # a "#" in a string starts none


def authored_parts(text: str, reason: str) -> tuple[list[str], dict[str, list[str]], str]:
    """The text before the new rules, the comments on the rules with this reason, and any last rules that skip."""
    document = tomlkit.parse(text)
    tables = list(document.pop("rule", []))
    tables = [table if isinstance(table, Table) else tomlkit.item(table.unwrap()) for table in tables]
    own = [table for table in tables if table.get("reason") != reason]
    place = max((number + 1 for number, table in enumerate(own) if not table.get("skip")), default=0)
    before, after = (
        tomlkit.dumps({"rule": AoT(part, "rule", parsed=True)}) if part else "" for part in (own[:place], own[place:])
    )
    return [document.as_string(), before], _comments_by_pattern(tables, reason), after


def _comments_by_pattern(tables: Sequence[Table], reason: str) -> dict[str, list[str]]:
    """The author's comments in and above calibrated rules. They are put above the rule that replaces each."""
    comments: dict[str, list[str]] = defaultdict(list)
    above: list[str] = []
    for table in tables:
        if table.get("reason") != reason:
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
