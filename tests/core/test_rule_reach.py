"""Exactly which cells each rule of a rubric reaches."""

import math

import numpy as np
import pytest
from core.building import field, frame, history, once, refusal, rubric, run, series

import sciverify as sv
from sciverify.comparators import zones
from sciverify.comparators.areas import Area
from sciverify.comparators.matching import Mismatch
from sciverify.comparators.zones import Place, Zoning
from sciverify.data.field import Role
from sciverify.tolerances.rubric import Rubric, Rule, matches
from sciverify.tolerances.rubric_file import parse_rubric
from sciverify.tolerances.tolerance import DEFAULT, EXACT, Tolerance

ROWS = [10, 20, 30]
PLACED = {"axes": ("row", "i"), "coordinates": lambda: {"x": field([0.5, 1.5], axes=("i",))}}
TABLE = {"t": history(ROWS, [1, 2, 3], role=Role.TIME), "u": history(ROWS, np.ones((3, 2)), **PLACED)}
SKIP = {"skip": True}


def held(rules, fields=TABLE, key=None, format=""):
    """For each cell of `u`: the atol of every zone that holds it, as a digit, or the first letter of its check."""
    zoning = Zoning(parse_rubric(rubric(*({"match": "u"} | rule for rule in rules), tolerance={"atol": 9})))
    ours = fields["u"]
    found = zoning.zones(Place("out", ("out.0",), key, frame(fields)), "u", ours, format)
    if isinstance(found, str):
        return found
    cells = [""] * ours.size
    for zone in found:
        select = zone.selector(ours)
        for cell in range(ours.size) if select is None else np.flatnonzero([*select(0, 3), *select(3, 6)]):
            cells[cell] += zone.check[0] if zone.check else str(int(zone.tolerance.atol))
    return " ".join(cell or "-" for cell in cells)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "9 9 9 9 9 9"),
        ([{}], "9 9 9 9 9 9"),
        ([{"atol": 1}, {"atol": 2}], "2 2 2 2 2 2"),
        ([{"atol": 1}, {"atol": 2, "match": "v"}], "1 1 1 1 1 1"),
        ([{"atol": 1, "frames": [20, 30]}], "9 9 1 1 1 1"),
        ([{"atol": 1, "frames": [0, 99]}], "1 1 1 1 1 1"),
        ([{"atol": 1, "times": [1, 2]}], "1 1 1 1 9 9"),
        ([{"atol": 1, "times": [1, 2], "frames": [20, 30]}], "9 9 1 1 9 9"),
        ([{"atol": 1, "frames": [10, 20]}, {"atol": 2, "frames": [20, 20]}], "1 1 2 2 9 9"),
        ([{"atol": 1, "frames": 10}, {"atol": 2, "frames": 30}], "1 1 9 9 2 2"),
        ([{"atol": 1, "frames": 10}, {"atol": 2}], "2 2 2 2 2 2"),
        ([{"atol": 1}, {"atol": 2, "frames": 30}], "1 1 1 1 2 2"),
        ([{"atol": 1, "region": {"x": [1, 2]}}], "9 1 9 1 9 1"),
        ([{"atol": 1, "index": {"i": 0}}], "1 9 1 9 1 9"),
        ([{"atol": 1, "index": {"row": 2}, "region": {"x": 1.5}}], "9 9 9 9 9 1"),
        ([{"atol": 1, "index": {"i": 0}, "frames": 20}], "9 9 1 9 9 9"),
        ([{"atol": 1, "index": {"j": 0}}, {"atol": 2, "region": {"y": 0}}], "9 9 9 9 9 9"),
        ([{"atol": 1, "frames": 10}, {"atol": 2, "index": {"i": 0}}], "2 1 2 9 2 9"),
        ([{"atol": 1, "index": {"i": 0}}, {"atol": 2, "frames": 10}], "2 2 1 9 1 9"),
        ([{"atol": 1, "index": {"i": 0}}, {"atol": 2, "index": {"row": 0}}], "2 2 1 9 1 9"),
        ([{"atol": 1}, SKIP | {"frames": 20, "index": {"i": 1}}], "1 1 1 - 1 1"),
        ([SKIP, {"atol": 1, "frames": 20}], "- - 1 1 - -"),
        ([{"atol": 1}, SKIP], "skipped by the rubric"),
        ([SKIP | {"reason": "early"}, SKIP | {"reason": "late"}], "late"),
        ([{"atol": 1, "frames": 10}, SKIP | {"frames": [10, 30], "reason": "all"}], "all"),
        ([{"check": "sign"}, {"atol": 1, "frames": 10}, SKIP | {"frames": 30}], "1s 1s s s - -"),
        ([{"check": "sign"}, SKIP | {"index": {"i": 0}, "frames": 10}], "- s s s s s"),
        ([{"check": "sign"}, {"check": "phase"}], "ps ps ps ps ps ps"),
        ([{"check": "horizon", "until": 2, "atol": 1}], "h1 h1 h1 h1 h h"),
        ([{"check": "horizon", "until": 2, "atol": 1, "frames": [20, 30]}], "9 9 h1 h1 h h"),
    ],
)
def test_the_last_rule_holds_each_cell_of_a_history(rules, expected, monkeypatch):
    monkeypatch.setattr(zones, "BLOCK", 2)
    assert held(rules) == expected


@pytest.mark.parametrize(
    ("rule", "key", "time", "expected"),
    [
        ({"frames": [1, 2]}, 2, None, "1"),
        ({"frames": [1, 2]}, 3, None, "9"),
        ({"frames": [0, math.inf]}, None, None, "9"),
        ({"times": [0, 1]}, 5, [1.0, 7.0], "1"),
        ({"times": [0, 1]}, 0, [1.5], "9"),
        ({"times": [0, 1]}, 0, [], "9"),
        ({"times": [0, 1]}, 0, None, "9"),
        ({"check": "horizon", "until": 2}, 2, None, "h1"),
        ({"check": "horizon", "until": 2}, 3, None, "h"),
        ({"check": "horizon", "until": 2}, None, None, "h1"),
    ],
)
def test_ranges_of_frames_and_times_choose_whole_frames(rule, key, time, expected):
    fields = {"u": field([1.0, 2])} | ({} if time is None else {"t": field(time, role=Role.TIME)})
    assert held([rule | {"atol": 1}], fields, key) == f"{expected} {expected}"


def test_a_row_without_a_time_is_in_no_range_of_times():
    rules = [{"atol": 1, "times": [0, 9]}]
    assert held(rules, TABLE | {"t": history([5, 20], [1, 2], role=Role.TIME)}) == "9 9 1 1 9 9"
    assert held(rules, TABLE | {"t": field(1.0, role=Role.TIME)}) == "9 9 9 9 9 9"
    assert held(rules, TABLE | {"u": field([1.0])}) == "9"


def test_shots_are_judged_as_samples_unless_a_rule_says_otherwise():
    shots = {"u": field([1])}
    assert (held([], shots, format="stim-b8"), held([{"atol": 1}], shots, format="stim-b8")) == ("s", "1")
    assert held([], {"u": field([1], role=Role.GRID)}, format="sinter") == "0"


@pytest.mark.parametrize(
    ("rules", "key", "reason"),
    [
        ([SKIP], 2, "skipped by the rubric"),
        ([SKIP | {"frames": [2, 3], "reason": "why"}], 2, "why"),
        ([SKIP | {"frames": [2, 3], "reason": "why"}], 3, "why"),
        ([SKIP | {"frames": [2, 3]}], 1, None),
        ([SKIP | {"frames": [2, 3]}], 4, None),
        ([SKIP | {"frames": [2, 3]}], None, None),
        ([SKIP | {"times": 0}], 2, None),
        ([SKIP | {"region": {"x": 0}}], 2, None),
        ([SKIP | {"index": {"i": 0}}], 2, None),
        ([SKIP | {"match": "u"}], 2, None),
        ([SKIP, {"match": "u"}], 2, None),
        ([SKIP | {"match": "out.2", "reason": "why"}, SKIP | {"match": "u"}], 2, "why"),
    ],
)
def test_a_file_stays_closed_only_if_all_of_it_is_skipped(rules, key, reason):
    zoning = Zoning(parse_rubric(rubric(*({"match": "out"} | rule for rule in rules))))
    assert zoning.reason_not_to_open("out", ("out.2",), key) == reason


def test_a_rule_that_matches_nothing_is_an_error():
    def cause(*rules, fields=TABLE, **tables):
        runs = run({None: fields}, series({0: {"p": [1.0]}}, "pickup"))
        return refusal(sv.compare, runs, runs, rubric=rubric(*rules, {"match": "pickup"} | SKIP, **tables))

    start, fields = "rule 1 (match = 'u') matches nothing in the reference. ", "Its fields are out/t, out/u."
    assert cause({"match": ["pickup/p", "pickup.0"]}, {"match": ["u", "v"]}) == (
        f"rule 2 (match = 'v') matches nothing in the reference. {fields}"
    )
    assert cause(include=["u", "w"]) == f"include = 'w' matches nothing in the reference. {fields}"
    for ranges in ({"frames": 5}, {"times": 5}):
        assert cause({"match": "u"} | ranges) == f"{start}{fields} Check the rule's ranges too."
    for ranges in ({"region": {"x": 5}}, {"index": {"i": 2}}):
        assert cause({"match": "u"} | ranges) == (
            f"{start}{fields} Check the rule's ranges too; these fields have region.x, index.row, index.i."
        )
    for count, end in ((40, "out/f39."), (41, "out/f39, ....")):
        assert cause({"match": "u"}, fields={f"f{n}": [1.0] for n in range(count)}).endswith(end)


def test_include_narrows_values_but_keeps_times_and_can_ask_for_counts():
    runs = once(t=field(1.0, role=Role.TIME), n=field(1, role=Role.INFO), u=[1.0], v=[1.0])
    found = sv.compare(runs, runs, include=["u", "n"])
    assert [one.field for one in found.findings] == ["t", "n", "u"]
    assert found.not_compared == {"out/v": "not among the included names"}
    for pattern in ("ou*", "out.None"):
        assert [one.field for one in sv.compare(runs, runs, include=pattern).findings] == ["t", "u", "v"]
    found = sv.compare(runs, runs, rubric=rubric({"match": "n", "reason": "why"} | SKIP))
    assert found.not_compared == {"out/n": "why"}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    {
        "rho[0]": True,
        "r*": True,
        "B*": False,
        "B?ast": False,
        "[B]last": False,
        "a/b/Blast": True,
        "Blast": True,
        "Blast/*": True,
        "B*/*": True,
        "a/b/Blast/r*": True,
        "a/b/Blast/v*": False,
        "*.tab": True,
        "X.tab": True,
        "X": True,
        "a*": False,
        "b/Blast": False,
        "RHO*": False,
    }.items(),
)
def test_a_pattern_names_a_field_its_series_or_its_file(pattern, expected):
    assert matches(pattern, "a/b/Blast", ("a/b/X.tab", "X"), "rho[0]") == expected


def test_a_field_named_as_its_series_answers_to_both_names():
    assert all(matches(pattern, "a/T", (), "T") for pattern in ("a/T/T", "a/T"))


def test_only_its_own_name_loosens_a_time_but_any_skip_of_the_frame_drops_it():
    patterns = ("*", "t*", "out", "out.0", "t", "a/out/t", "b/t")
    arguments = "a/out", ("out.0",), "t", Role.TIME
    assert Rule(patterns).patterns_naming(*arguments) == ["t", "a/out/t"]
    assert Rule(patterns, skip=True).patterns_naming(*arguments) == ["t", "a/out/t", "*", "out", "out.0"]


def test_each_role_has_its_own_default():
    def defaults(terms, value=1.0):
        return [terms.default_for(field(value, role=role)) for role in (Role.VALUE, Role.TIME, Role.GRID)]

    a, b, c = (Tolerance(atol=n) for n in (1, 2, 3))
    assert defaults(Rubric(a, time=b, grid=c)) == [a, b, c]
    assert defaults(Rubric(a)) == [a, DEFAULT, DEFAULT]
    assert [defaults(Rubric(), value) for value in (1, True, np.uint8(1))] == [[EXACT] * 3] * 3
    for loose in (Tolerance(rtol=0.5, stol=0.25), Tolerance(rtol=0.25, stol=0.5)):
        assert defaults(Rubric(loose)) == [loose, Tolerance(0.5, 0, 1e-9, 0, 1, "auto"), DEFAULT]


def test_narrowing_keeps_the_rubric():
    terms = Rubric(rules=(Rule(("u",)),), include=("v",)).narrowed([], ["w"])
    assert terms.rules[1] == Rule(("w", "w/*"), skip=True, reason="excluded on request", required=False)
    assert (terms.patterns, terms.narrowed(["x"], []).patterns) == (["v", "u"], ["x", "u"])


def test_a_region_cannot_be_chosen_without_its_coordinates():
    with pytest.raises(Mismatch, match=r"^it lacks the coordinates or axes that a rule names$") as caught:
        Area(Rule(("u",), region={"x": (0, 1)})).selector(field([1.0]))
    assert caught.value.outcome == "wrong_grid"
