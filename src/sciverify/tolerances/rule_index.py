"""Finding the rules that name a field without trying them all, since a calibrated rubric has one for each field."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter

from sciverify.data.field import Role
from sciverify.data.patterns import has_wildcard, leading_parts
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

    def __bool__(self) -> bool:
        return bool(self._wild or self._literal)

    def naming(self, series: str, files: Sequence[str], name: str, role: Role) -> dict[int, list[str]]:
        """The patterns that name this field, by the number of their rule, last rule first."""
        names = name, f"{series}/{name}"
        return self._found(names, (series, *files), lambda rule: rule.patterns_naming(series, files, name, role))

    def covering(self, series: str, files: Sequence[str]) -> dict[int, list[str]]:
        """Likewise those that name every field of a frame."""
        return self._found((), (series, *files), lambda rule: rule.patterns_covering(series, files))

    def _found(
        self, names: Sequence[str], paths: Sequence[str], matching: Callable[[Rule], list[str]]
    ) -> dict[int, list[str]]:
        tried = list(self._wild)
        if self._literal:
            texts = *names, *paths, *(path.rpartition("/")[2] for path in paths)
            for part in {part for text in texts for part in leading_parts(text)}:
                tried += self._literal.get(part, ())
        found: dict[int, list[str]] = {}
        for number, rule in sorted(tried, key=itemgetter(0), reverse=True):
            if patterns := matching(rule):
                found.setdefault(number, []).extend(patterns)
        return found
