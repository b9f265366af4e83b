"""What each key of a rubric becomes, and what its author is told about a wrong one."""

import hashlib
import math

import pytest
from core.building import refusal, rubric

from sciverify.tolerances.check_options import KINDS
from sciverify.tolerances.rubric import Rubric, Rule
from sciverify.tolerances.rubric_file import load_rubric, parse_rubric
from sciverify.tolerances.tolerance import Tolerance

NO_TOLERANCE = "is not a tolerance; use a finite number of at least 0, like 1e-8"
NO_PATTERN = 'must be a name pattern such as "vel*", or a list of them; found'
NO_RANGE = "must be one number, or a range [first, last]; inf leaves an end open"
NO_RATE = "must be a number from 1e-30 to 0.5, like 1e-6"
NO_WINDOW = "must be a range of times [first, last]; inf leaves an end open"
REDUCE = {"check": "reduce", "statistic": "mean", "atol": 1}


def test_every_key_is_kept():
    ranges = {"frames": [1, 2], "times": 0.5, "region": {"x": [0, math.inf]}, "index": {"i": 3}}
    document = rubric(
        {"match": ["u", "v"], "atol": 2, "allow_nan": True, "reason": "noisy", **ranges},
        {"match": "w", "skip": True, "check": "pointwise"},
        {"match": "b", "builtin": True, "atol": 3},
        {"match": "n", "norm": "l2"},
        {"match": "s", "check": "sign", "each": "row", "atol": 4},
        {"match": "m", "window": [0, 1], "frames": 1, **REDUCE},
        tolerance={"rtol": 0.5, "reason": "why"},
        time={"atol": 5},
        grid={"ulps": 6},
        include="u",
        read=[{"match": ["a", "b"], "format": "raw", "reason": "why"}, {"match": "c", "dtype": "f4"}],
        false_reject_rate=0.5,
    )
    reached = {"frames": (1, 2), "times": (0.5, 0.5), "region": {"x": (0, math.inf)}, "index": {"i": (3, 3)}}
    rules = (
        Rule(("u", "v"), Tolerance(0.5, 2), allow_nan=True, reason="noisy", **reached),
        Rule(("w",), skip=True),
        Rule(("b",), Tolerance(1e-11, 3, 1e-9, 0, 1, "auto")),
        Rule(("n",), Tolerance(0.5, norm="l2")),
        Rule(("s",), Tolerance(0.5, 4), check="sign", options={"each": "row"}),
        Rule(("m",), frames=(1, 1), check="reduce", options={"atol": 1, "statistic": ("mean",), "window": [0, 1]}),
    )
    reads = ("a", {"format": "raw"}), ("b", {"format": "raw"}), ("c", {"dtype": "f4"})
    assert parse_rubric(document) == Rubric(
        Tolerance(0.5), rules, Tolerance(atol=5), Tolerance(ulps=6), ("u",), reads, 0.5
    )
    assert parse_rubric({"version": 1}) == Rubric(false_reject_rate=1e-6)
    assert parse_rubric(rubric(false_reject_rate=1e-30)).false_reject_rate == 1e-30


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"version": None}, ": it has no version; start the file with `version = 1`"),
        ({"version": True}, ": it has version True, which this release cannot read; start the file with `version = 1`"),
        ({"version": 2}, ": it has version 2, which this release cannot read; start the file with `version = 1`"),
        ({"RULES": []}, ": unknown key 'RULES'; did you mean 'rule'?"),
        ({"include": []}, f": include {NO_PATTERN} []"),
        ({"false_reject_rate": 0.6}, f": false_reject_rate=0.6 {NO_RATE}"),
        ({"false_reject_rate": 1e-31}, f": false_reject_rate=1e-31 {NO_RATE}"),
        ({"false_reject_rate": "1"}, f": false_reject_rate='1' {NO_RATE}"),
        ({"rule": {}}, ": write each rule under a heading [[rule]], with double brackets"),
        ({"read": [1]}, ": write each read under a heading [[read]], with double brackets"),
        ({"read": [{}]}, f", read 1: match {NO_PATTERN} None"),
        ({"time": 3}, ", [time]: expected a table of keys and values, found 3"),
        (
            {"grid": {"norm": "l1", "scale": "frame"}},
            ", [grid]: scale and norm needs a bound to go with it, such as rtol",
        ),
        (
            {"tolerance": {"zzz": 1}},
            ", [tolerance]: unknown key 'zzz'; the keys here are rtol, atol, stol, ulps, rounding, scale, norm, "
            "builtin, reason",
        ),
    ],
)
def test_a_wrong_table_is_named(tables, message):
    assert refusal(parse_rubric, {"version": 1} | tables) == f"the rubric{message}"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"match": ["u", ""]}, f"match {NO_PATTERN} ['u', '']"),
        ({"match": [3]}, f"match {NO_PATTERN} [3]"),
        *(({"rtol": value}, f"rtol={value!r} {NO_TOLERANCE}") for value in (-1, True, "1", math.inf, math.nan)),
        pytest.param({"atol": 10**400}, f"atol={10**400} {NO_TOLERANCE}", id="beyond floats"),
        ({"atol": 1, "scale": "all"}, "scale='all' is unknown; use one of series, frame, auto"),
        ({"ulps": 1, "norm": "l1"}, "ulps and rounding bound single cells, so they cannot go with norm='l1'"),
        ({"rounding": 1, "norm": "l1"}, "ulps and rounding bound single cells, so they cannot go with norm='l1'"),
        ({"skip": "false"}, "skip='false' must be true or false, without quotes"),
        ({"skip": True, "atol": 1}, "skip = true cannot go with a tolerance; remove one of them"),
        ({"frames": [2, 1]}, f"frames=[2, 1] {NO_RANGE}"),
        ({"times": [1, 2, 3]}, f"times=[1, 2, 3] {NO_RANGE}"),
        ({"index": {"i": True}}, f"index.i=True {NO_RANGE}"),
        ({"region": [0, 8]}, "region=[0, 8] must give a range for each name, as in region = { x = [0, 8] }"),
        ({"check": "close"}, f"check='close' is unknown; use one of pointwise, {', '.join(KINDS)}"),
        ({"check": []}, f"check=[] is unknown; use one of pointwise, {', '.join(KINDS)}"),
        ({"check": "rate"}, "check = 'rate' needs rtol or atol"),
        ({"check": "rate", "stol": 1}, "unknown key 'stol'; did you mean 'rtol'?"),
        (
            {"check": "order", "atol": 1, "resolution": "n", "spacing": "h"},
            "check = 'order' takes only one of resolution and spacing",
        ),
        *((REDUCE | {"atol": value}, f"atol={value} must be a finite number of at least 0") for value in (True, 1e308)),
        *((REDUCE | {"window": value}, f"window={value} {NO_WINDOW}") for value in ([1, 1], [1], 1, [0, "1"])),
        *(
            (REDUCE | {"weights": value}, f"weights={value!r} must be the name of a field, or a list of them")
            for value in ([], "", ["a", 1])
        ),
    ],
)
def test_a_wrong_rule_is_named(keys, message):
    assert refusal(parse_rubric, rubric({"match": "u"} | keys)) == f"the rubric, rule 1: {message}"


def test_a_file_is_read_with_its_faults_named(tmp_path):
    path = tmp_path / "rubric.toml"
    assert refusal(load_rubric, path) == f"{path}: No such file or directory"
    path.write_text("version =")
    assert refusal(load_rubric, path).startswith(f"{path} is not valid TOML in UTF-8: ")
    path.write_text("version = 2")
    assert refusal(load_rubric, path).startswith(f"{path}: it has version 2")
    path.write_text('version = 1\n[tolerance]\nrtol = 1\n[[rule]]\nmatch = "é"\natol = 2', encoding="utf-8-sig")
    assert load_rubric(path, Tolerance(3)) == Rubric(Tolerance(3), (Rule(("é",), Tolerance(3, 2)),))


def test_files_that_a_rule_names_lie_beside_the_rubric_and_are_digested(tmp_path, monkeypatch):
    def parse(origin=tmp_path / "rubric.toml", **keys):
        return parse_rubric(rubric({"match": "u"} | keys), str(origin))

    (tmp_path / "m[2]").mkdir()
    for name in ("m1.npy", "m[2]/u.npy", "model.dem"):
        (tmp_path / name).write_text(name)
    digests = [hashlib.sha256(name).hexdigest() for name in (b"m1.npy", b"m[2]/u.npy", b"model.dem")]
    ensemble = parse(check="ensemble", members=["m1*", "m[2]", "m1.npy"], weights="w")
    members = str(tmp_path / "m1.npy"), str(tmp_path / "m[2]")
    assert ensemble.rules[0].options == {"members": members, "weights": ("w",)}
    assert ensemble.input_digests() == digests[:2]
    assert parse(check="shots", model="*.dem").input_digests() == digests[2:]
    assert parse(check="shots").input_digests() == []
    assert refusal(parse, check="shots", model="m*").endswith(": model='m*' must name one file")
    assert refusal(parse, check="shots", model="x").endswith(
        f": 'x' names no file or folder; paths are relative to {tmp_path}"
    )
    monkeypatch.chdir(tmp_path)
    assert parse("rubric.toml", check="shots", model="*.dem").input_digests() == digests[2:]
    (tmp_path / "m1.npy").unlink()
    assert refusal(ensemble.input_digests).startswith(f"{members[0]}, which the rubric names, cannot be read: ")
