"""The arithmetic from findings to scores, rewards and feedback, and the terms of a floor."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from core.building import refusal

import sciverify as sv
from sciverify.data.findings import Comparison, Finding, Outcome, SeriesResult
from sciverify.scoring.checks import apply_checks, within
from sciverify.scoring.feedback import feedback
from sciverify.scoring.floor import Floor
from sciverify.scoring.grading import CaseResult, Grade
from sciverify.scoring.ladder import Ladder, Rung
from sciverify.scoring.profile import RewardTerms
from sciverify.scoring.runs import as_unreadable
from sciverify.scoring.shaping import checked_weights, with_digit_credit

PASS = Finding(Outcome.PASSED, "out", "u", 1)
WRONG = Finding(Outcome.OUT_OF_BOUND, "out", "u", 1, frames=(None, 3, 4))
MISSING = Finding(Outcome.MISSING, "out", "v", frames=(5,))
RUNGS = (
    Rung("absent", ("no_output", "missing")),
    Rung("wrong", (), 0.125, 0.5, 0.25),
    Rung("right", ("passed",), 1, 0, 1),
)
TWO_SERIES = SeriesResult("a", 5, 0, (0, 4)), SeriesResult("b", 3, 1, ())


def found(*findings, series=()):
    return Comparison(findings, series, {})


@pytest.mark.parametrize(
    ("comparison", "frames", "expected"),
    [
        (found(PASS), "all", ("right", 1)),
        (found(), "all", ("absent", 0)),
        (found(replace(PASS, cells=0)), "all", ("absent", 0)),
        (found(PASS, WRONG, MISSING, series=TWO_SERIES), "all", ("absent", 0)),
        (found(PASS, WRONG), "all", ("wrong", 0.125)),
        (found(WRONG, series=TWO_SERIES), "all", ("wrong", 0.125 + 0.5 * 6 / 8)),
        (found(WRONG, series=TWO_SERIES), "worst-series", ("wrong", 0.125 + 0.5 * 3 / 4)),
        (found(WRONG, series=(SeriesResult("a", 1, 0, ()),)), "worst-series", ("wrong", 0.625)),
        (found(WRONG, series=(SeriesResult("a", 1, 0, (0,)),)), "worst-series", ("wrong", 0.125)),
        (found(WRONG, series=(SeriesResult("a", 2, 0, (0,)),)), "worst-series", ("wrong", 0.625)),
        (as_unreadable(found(PASS, series=TWO_SERIES), "it changed"), "all", ("wrong", 0.125)),
        (as_unreadable(found(PASS, series=TWO_SERIES), "it changed"), "worst-series", ("wrong", 0.125)),
    ],
)
def test_a_case_stands_on_its_lowest_rung(comparison, frames, expected):
    name, score = expected
    assert Ladder(RUNGS, frames).climb(comparison) == expected
    assert Ladder(RUNGS, frames).climb(comparison, True) == (name, score + 0.25 * (name == "wrong"))


def test_output_that_changed_keeps_none_of_its_findings():
    assert as_unreadable(Comparison((PASS,), TWO_SERIES[:1], {"f": "text"}), "it changed") == Comparison(
        (Finding(Outcome.UNREADABLE, "", "", message="it changed"),),
        (SeriesResult("a", 1, None, (None,)),),
        {"f": "text"},
    )


def test_a_reward_is_the_weighted_mean_above_the_floor():
    cases = {"a-1": CaseResult("a-1", 1.0, found(PASS)), "b": CaseResult("b", 0.25, found(WRONG))}
    assert Grade(cases).rewards == {"reward": 0.625, "equivalence_pass": 0, "case_a-1": 1, "case_b": 0.25}
    grade = Grade(cases, 0.25, RewardTerms("check_", True, 2), {"speedup": 3}, {"a-1": 1, "b": 8})
    rewards = {"reward": 0.33, "equivalence_pass": 0, "floor": 0.25, "reward_repair": 0.11, "speedup": 3}
    assert grade.rewards == rewards | {"check_a_1": 1, "check_b": 0.25}
    assert replace(grade, floor=0.5).rewards["reward_repair"] == 0
    assert Grade({"a": cases["a-1"]}).rewards["equivalence_pass"] == 1
    assert RewardTerms(decimals=0).rounded(0.25) == 0
    assert (cases["b"].outcome, cases["b"].cause) == (Outcome.OUT_OF_BOUND, "out/u: ")
    assert grade.feedback == "1 of 2 cases passed.\nCase 'b': 'out/u' is outside its tolerance from frame 3."


def test_only_rewards_and_floors_in_range_are_normalized():
    assert [sv.normalize_reward(reward, 0.5) for reward in (0, 0.5, 0.75, 1)] == [0, 0, 0.5, 1]
    for reward in (1.5, -0.5, True, "1", math.nan):
        assert refusal(sv.normalize_reward, reward, 0) == f"reward={reward!r} is not a number from 0 to 1"
    for floor, problem in ((1, "leaves no room for reward"), (1.5, "is out of range"), (False, "is not a number")):
        assert refusal(Floor, floor) == f"floor={floor} {problem}; use 0 <= floor < 1"


@pytest.mark.parametrize(
    ("terms", "keys"),
    [
        ({}, []),
        ({"straw_status": "ok", "per_check": {"case_é": 0.5}}, ["straw_status", "per_check"]),
        ({"weights": {"é": 2}}, ["weights", "digit_credit"]),
        ({"digit_credit": True}, ["weights", "digit_credit"]),
    ],
)
def test_a_floor_file_holds_its_terms(tmp_path, terms, keys):
    floor, path = Floor(0.5, "standard", {"é": "1"}, {"é": 0.5}, **terms), tmp_path / "floor.json"
    floor.save(path)
    assert list(json.loads(path.read_text())) == ["version", "floor", "profile", "rubrics", "scores", *keys]
    assert path.read_text().startswith('{\n "version": 1,\n')
    assert path.read_text().endswith("}\n")
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert Floor.load(path) == floor


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (None, "No such file or directory"),
        (["floor"], 'it is not a JSON object with the key "floor"; write it with `sciverify floor`'),
        ({"floor": 0, "version": 2}, "it has version 2, which this release cannot read"),
        ({"floor": 0, "rubrics": []}, 'its "rubrics" are not an object'),
        ({"floor": 0, "profile": 1}, 'its "profile" is not a string'),
        ({"floor": 0, "straw_status": 1}, 'its "straw_status" is not a string'),
    ],
)
def test_a_bad_floor_file_is_explained(tmp_path, record, cause):
    path = tmp_path / "floor.json"
    if record:
        path.write_text(json.dumps(record))
    assert refusal(Floor.load, path) == f"the floor file {path} cannot be used: {cause}"


@pytest.mark.parametrize(
    ("measured", "now", "change"),
    [
        ({}, {"profile": "other"}, "under the profile standard, not other"),
        ({}, {"weights": {"a": 2}}, "with the weights all equal, not {'a': 2}"),
        ({"weights": {"a": 2}}, {}, "with the weights {'a': 2}, not all equal"),
        ({}, {"digit_credit": True}, "without digit credit"),
        ({"digit_credit": True}, {}, "with digit credit"),
        ({}, {"rubrics": dict.fromkeys("ad", "1")}, "on the cases a, b, c, not a, d"),
        ({}, {"rubrics": {"a": "2", "b": "1", "c": "2"}}, "under another rubric for a, c"),
    ],
)
def test_a_stale_floor_says_what_changed(measured, now, change):
    terms = {"profile": "standard", "rubrics": dict.fromkeys("abc", "1")}
    Floor(0.5).check_applies(**terms)
    cause = refusal(Floor(0.5, **terms, **measured).check_applies, **terms | now)
    assert cause == f"the floor was measured {change}; measure it again with `sciverify floor`"


def test_weights_are_filled_in_and_bounded():
    cases = ["a", "b"]
    assert checked_weights({"a": 1000}, cases) == {"a": 1000, "b": 1}
    assert checked_weights({"a": 0.5, "b": 400}, cases) == {"a": 0.5, "b": 400}
    assert checked_weights({"a": 1}, cases) is checked_weights(None, cases) is None
    for weights, message in [
        ([1], "weights=[1] must map the names of cases to numbers"),
        ({"c": 1}, "there is a weight for 'c', but the graded cases are a, b"),
        ({"a": 1001}, "the weights {'a': 1001.0, 'b': 1.0} may differ by a factor of 1000 at most"),
    ]:
        assert refusal(checked_weights, weights, cases) == message
    for weight in (0, True, "1", 1e300, math.nan):
        cause = refusal(checked_weights, {"a": weight}, cases)
        assert cause == f"the weight {weight!r} of a must be a positive number; to drop a case, list the others"


def test_digit_credit_is_for_near_misses_alone():
    near = replace(WRONG, error_over_bound=100.0, digits_needed=8.0)
    assert with_digit_credit(0.1, found(PASS, near)) == pytest.approx(0.7)
    assert with_digit_credit(0.1, found(replace(near, error_over_bound=1.0))) == 0.9
    assert with_digit_credit(0.95, found(near)) == 0.95
    assert with_digit_credit(0.1, found(PASS)) == 0.1
    for other in (
        MISSING,
        WRONG,
        replace(near, error_over_bound=None),
        replace(near, error_over_bound=0.5),
        replace(near, outcome=Outcome.NON_FINITE),
        replace(near, error_over_bound=math.inf),
    ):
        assert with_digit_credit(0.1, found(near, other)) == 0.1


@pytest.mark.parametrize(
    ("findings", "cause"),
    [
        ((), "no output was found"),
        ((replace(MISSING, outcome=Outcome.NO_OUTPUT),), "no output was found"),
        ((WRONG, WRONG), "'out/u' is outside its tolerance from frame 3, and 1 more failed"),
        (
            (MISSING, WRONG),
            "'out/u' is outside its tolerance from frame 3; 'out/v' is missing or incomplete from frame 5",
        ),
        ((Finding(Outcome.UNREADABLE, "", ""),), "the output cannot be read"),
        ((Finding(Outcome.UNREADABLE, "", "u" * 80),), f"'{'u' * 80}' cannot be read"),
        ((Finding(Outcome.UNREADABLE, "", "v" + "u" * 80),), f"'...{'u' * 80}' cannot be read"),
    ],
)
def test_feedback_names_the_first_and_the_gravest_failure(findings, cause):
    assert feedback({"a": found(*findings)}) == f"0 of 1 cases passed.\nCase 'a': {cause}."


def test_feedback_lists_five_cases():
    lines = [f"Case '{name}': no output was found." for name in "abcde"]
    assert feedback(dict.fromkeys("abcde", found())).splitlines()[1:] == lines
    assert feedback(dict.fromkeys("abcdef", found())).splitlines()[1:] == [*lines, "1 more failed."]


def test_a_custom_bound_holds_for_each_error():
    assert within("m", [0.25, -0.5], 0.5) == Finding(Outcome.PASSED, "", "m", 2, 0.5)
    message = "2 of 3 values are over the bound"
    expected = Finding(Outcome.OUT_OF_BOUND, "", "m", 3, 3, None, message, cells_over=2, error_over_bound=2)
    assert within("m", [0.5, -3, 1], [0.25, 2, 1]) == expected
    assert within("m", [], 1) == Finding(Outcome.MISSING, "", "m", message="there are no values")
    for error in (math.nan, math.inf):
        finding = within("m", [error], 1)
        assert (finding.passed, finding.max_error, finding.error_over_bound) == (False, 0, math.inf)
    assert not within("m", 1 + 2.0**-40, 1).passed
    assert not within("m", -(2**63), 1).passed


def test_each_custom_check_is_a_series_of_one_frame():
    def right(_):
        return PASS

    def wrong(_):
        return [found(PASS, WRONG)]

    def sloppy(_):
        return [True]

    result = apply_checks([right, lambda _: None, wrong, sloppy], None, found(PASS, series=TWO_SERIES))
    assert result.series[2:] == (("right", 1, None, ()), ("wrong", 1, None, (None,)), ("sloppy", 1, None, (None,)))
    assert [one.name for one in result.findings] == ["out/u", "right/out/u", "wrong/out/u", "wrong/out/u", "sloppy"]
    message = "it raised TypeError('a check must give findings or comparisons, not True')"
    assert result.findings[-1] == Finding(Outcome.UNREADABLE, "sloppy", "", message=message)


@pytest.mark.parametrize("tolerance", ["", "atol = 1e-8\nnorm = 'l1'", "stol = 1e-8\nnorm = 'l2'"])
def test_zeros_have_no_digits_in_a_narrow_pulse_that_decays(tmp_path, tolerance):
    pulse = np.exp(-(np.linspace(-40, 40, 801) ** 2)) * np.sin(np.arange(801))
    for side in ("reference", "candidate", "rubrics"):
        (tmp_path / side / "case").mkdir(parents=True)
    if tolerance:
        (tmp_path / "rubrics/case/rubric.toml").write_text(f"version = 1\n[tolerance]\n{tolerance}")
    for frame in range(3):
        np.save(tmp_path / f"reference/case/u_00{frame}.npy", pulse * 0.01**frame)
        np.save(tmp_path / f"candidate/case/u_00{frame}.npy", pulse * (frame == 0))
    rubrics = tmp_path / "rubrics" if tolerance else None
    grade = sv.grade(tmp_path / "candidate", tmp_path / "reference", rubrics=rubrics, digit_credit=True)
    assert grade.reward == pytest.approx(0, abs=1e-9)
