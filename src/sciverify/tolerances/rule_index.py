"""Finding the rules that name a field without trying them all, since a calibrated rubric has one for each field."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from sciverify.data.field import Role
from sciverify.data.patterns import has_wildcard, leading_parts
from sciverify.data.run import full_name
from sciverify.tolerances.rubric import Rule


class RuleIndex:
    """Files a pattern under its text if that has no wildcard but for a final `/*`. The others are always tried."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._literal: dict[str, list[tuple[int, Rule]]] = defaultdict(list)
        self._wild: list[tuple[int, Rule]] = []
        for number, rule in enumerate(rules):
            for pattern in rule.match:
                text = pattern.removesuffix("/*")
                shelf = self._wild if has_wildcard(text) else self._literal[text]
                shelf.append((number, Rule((pattern,), skip=rule.skip)))

    def naming(self, series: str, files: Sequence[str], name: str, role: Role) -> dict[int, list[str]]:
        """The patterns that name this field, by the number of their rule, last rule first."""
        if not (self._wild or self._literal):
            return {}
        tried = list(self._wild)
        if self._literal:
            paths = series, *files
            texts = name, f"{series}/{name}", full_name(series, name), *paths, *(p.rpartition("/")[2] for p in paths)
            for part in {part for text in texts for part in leading_parts(text)}:
                tried += self._literal.get(part, ())
        found: dict[int, list[str]] = defaultdict(list)
        for number, rule in tried:
            found[number] += rule.patterns_naming(series, files, name, role)
        return {number: found[number] for number in sorted(found, reverse=True) if found[number]}
