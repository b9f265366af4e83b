"""The index of a rubric's patterns finds just what trying every rule finds."""

from itertools import product

import pytest

from sciverify.data.field import Role
from sciverify.tolerances.rubric import Rule
from sciverify.tolerances.rule_index import RuleIndex

TEXTS = [
    "u",
    "g/u",
    "g",
    "out",
    "a/out",
    "a",
    "a/out/u",
    "a/out/g/u",
    "a/out/g",
    "out.1",
    "a/out.1",
    "T",
    "a/T",
    "",
    "v",
]
PATTERNS = [text + ending for text in [*TEXTS, "*", "?", "[tu]", "a/*t", "*.1"] for ending in ("", "/*")]
RULES = [Rule(tuple(PATTERNS[start::7]), skip=bool(start % 2)) for start in range(7)] + [
    Rule((one,)) for one in PATTERNS
]


@pytest.mark.parametrize("role", [Role.VALUE, Role.TIME])
def test_the_index_agrees_with_trying_every_rule(role):
    index = RuleIndex(RULES)
    for place in product(["a/out", "b/a/T", "out", ""], [(), ("a/out.1",), ("b", "c/g/out.1")], ["u", "g/u", "T", ""]):
        every = [(number, sorted(rule.patterns_naming(*place, role))) for number, rule in enumerate(RULES)]
        found = [(number, sorted(patterns)) for number, patterns in index.naming(*place, role).items()]
        assert found == [(number, patterns) for number, patterns in reversed(every) if patterns]


def test_rules_for_other_fields_are_not_tried(monkeypatch):
    tried = []
    monkeypatch.setattr(Rule, "patterns_naming", lambda rule, *_: tried.append(rule.match) or [])
    RuleIndex([Rule((f"out/u{n}", f"other{n}/*")) for n in range(50)]).naming("out", (), "u7", Role.VALUE)
    assert tried == [("out/u7",)]
