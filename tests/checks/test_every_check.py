"""What holds under every check: a right run passes, and no broken or idle one does."""

import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from checks.judging import frames, judge, lorenz_96

import sciverify as sv
from sciverify.data.findings import Outcome
from sciverify.reports.json_report import comparison_report, to_json
from sciverify.reports.junit import junit_xml
from sciverify.reports.text import comparison_text
from sciverify.tolerances.check_options import KINDS


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """For each check: its keys, a reference's `u`, a right candidate's that differs from it, and other fields."""
    random, t, x = np.random.default_rng(0), np.linspace(0, 4, 41), np.arange(32) * np.pi / 16
    wave, shifted = (2 + np.sin(x - speed * t[:, None]) for speed in (1, 1.01))
    times, chaos = lorenz_96(22, 8, 0)
    members = tmp_path_factory.mktemp("members")
    for number, run in enumerate(chaos[2:]):
        np.savez(members / f"{number}.npz", t=times, u=run)
    table, cells = random.normal(size=(50, 3)), np.array([16.0, 32, 64, 128])
    return {
        "drift": ({"rtol": 1e-12}, wave, shifted, {"t": t}),
        "reduce": ({"statistic": ["final", "mean", "min", "max"], "rtol": 1e-2}, wave, shifted, {"t": t}),
        "rate": ({"rtol": 1e-2}, np.exp(t), 1.1 * np.exp(t), {"t": t}),
        "horizon": ({"until": 2, "atol": 1e-3}, chaos[0], chaos[1], {"t": times}),
        "interpolate": ({"atol": 0.05}, wave, shifted, {"t": t}),
        "order": ({"resolution": "n", "atol": 0.1}, cells**-2, 1.2 * cells**-2, {"n": cells}),
        "sign": ({}, table, -table, {}),
        "phase": ({}, table, 1j * table, {}),
        "unordered": ({}, table, table[::-1], {}),
        "distribution": ({"effect": 0.01}, *random.normal(size=(2, 2000)), {}),
        "histogram": ({"effect": 0.01}, *random.multinomial(5000, [0.1, 0.2, 0.3, 0.4], 2), {}),
        "ensemble": ({"members": f"{members}/*.npz"}, chaos[0], chaos[1], {"t": times}),
        "shots": ({}, *(random.random((2, 1000, 12)) < 0.3), {}),
        "error_rate": ({}, np.array([500]), np.array([480]), {"shots": 10_000}),
    }


@pytest.fixture(params=KINDS)
def case(request, cases):
    keys, reference, right, others = cases[request.param]

    def compare(candidate, reference=reference, **changed):
        theirs = {**others, **changed} if candidate is None else {"u": candidate, **others, **changed}
        return judge(theirs, {"u": reference, **others}, match="u", check=request.param, **keys)

    compare.check, compare.reference, compare.right, compare.others = request.param, reference, right, others
    return compare


def test_a_right_run_passes_and_is_reported(case):
    comparison = case(case.right)
    assert comparison.passed, comparison.cause
    assert case.check in {finding.check for finding in comparison.findings}
    assert case(case.reference).passed
    assert json.loads(to_json(comparison_report(comparison)))["passed"] is True
    assert pickle.loads(pickle.dumps(comparison)) == comparison
    assert comparison_text(comparison, everything=True).startswith("EQUIVALENT")


def test_zeros_fail_and_are_reported(case):
    comparison = case(np.zeros_like(case.reference))
    assert not comparison.passed
    assert any(series.failed for series in comparison.series)
    assert comparison.failures[0].message in comparison_text(comparison)
    assert json.loads(to_json(comparison_report(comparison)))["passed"] is False
    assert ElementTree.fromstring(junit_xml(comparison)).find(".//failure") is not None


def test_a_frozen_state_fails(case):
    if len(case.reference) > 1:
        assert not case(np.repeat(case.reference[:1], len(case.reference), axis=0)).passed


def test_a_run_cut_short_fails(case):
    kept = len(case.right) - 1
    others = {name: values[:kept] for name, values in case.others.items() if np.ndim(values)}
    assert case(case.right[:kept], **others).outcome in (Outcome.MISSING, Outcome.WRONG_SHAPE)
    assert case(case.right[:0], **{name: values[:0] for name, values in others.items()}).outcome is not Outcome.PASSED


def test_a_missing_field_fails(case):
    assert case(None, other=1.0).outcome is Outcome.MISSING


@pytest.mark.parametrize("shaped", [lambda u: np.stack([u, u], -1), lambda u: u.flat[0]], ids=["doubled", "scalar"])
def test_another_shape_fails(case, shaped):
    if case.check != "error_rate" or np.ndim(shaped(case.right)):
        assert case(shaped(case.right)).outcome is Outcome.WRONG_SHAPE


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308, np.ma.masked])
def test_one_bad_value_fails(case, value):
    spoilt = np.ma.array(case.right * 1.0)
    spoilt[np.unravel_index(spoilt.size * 3 // 4, spoilt.shape)] = value
    comparison = case(spoilt)
    if value is not np.ma.masked and not np.isfinite(value):
        assert comparison.outcome is Outcome.NON_FINITE
    elif case.check != "distribution" or value is np.ma.masked:  # one outlier is no change of distribution
        assert not comparison.passed


def test_a_bad_reference_raises_whatever_the_candidate_holds(case):
    spoilt = case.reference * 1.0
    spoilt.flat[-1] = np.nan
    for candidate in (case.right, spoilt, None):
        with pytest.raises(sv.TaskError, match="NaN"):
            case(candidate, spoilt)


@pytest.mark.parametrize("check", ["drift", "reduce", "rate", "horizon", "interpolate", "distribution"])
def test_frames_that_are_idle_missing_or_mistimed_fail(check):
    keys = {
        "reduce": {"statistic": "max", "rtol": 0.1},
        "rate": {"atol": 0.1},
        "horizon": {"until": 1},
        "distribution": {"effect": 0.1},
    }.get(check, {"rtol": 1e-9})
    times = np.arange(5.0)
    arrays = [2 + np.sin(np.arange(400) * np.pi / 20 - time) for time in times]
    reference = frames(times, arrays)
    assert judge(frames(times, arrays), reference, check=check, **keys).passed
    for candidate in (
        frames(times, arrays[:4]),
        frames(times, arrays[:4] + arrays[3:4]),
        frames(times, [*arrays[:4], np.full(400, 2.0)]),
        frames(times * 0.8, arrays),
        frames([0, 1, 2, 3, np.nan], arrays),
    ):
        assert 4 in judge(candidate, reference, check=check, **keys).series[0].failed


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"check": "drfit"}, "unknown; use one of pointwise, drift"),
        ({"check": "drift"}, "needs rtol or atol or stol"),
        ({"check": "drift", "rtol": 1e-3, "effect": 0.1}, "unknown key 'effect'"),
        ({"check": "drift", "rtol": 1e-3, "skip": True}, "unknown key 'skip'"),
        ({"check": "drift", "rtol": -1}, "at least 0"),
        ({"check": "shots", "rtol": 0.1}, "unknown key 'rtol'"),
        ({"check": "shots", "shots": 0}, "whole number"),
        ({"check": "reduce", "rtol": 1, "statistic": "median"}, "final, mean"),
        ({"check": "rate", "rtol": 1, "window": [2, 1]}, "range of times"),
        ({"check": "order", "atol": 1, "spacing": "h", "resolution": "n"}, "only one of"),
        ({"check": "ensemble", "members": "nowhere/*"}, "names no file"),
        ({"check": "drift", "rtol": 1, "time": "clock"}, "must name one field"),
        ({"check": "unordered", "index": {"axis0": 0}}, "whole fields"),
        ({"effect": 0.1}, "unknown key 'effect'"),
    ],
)
def test_a_bad_rule_raises(rule, message):
    with pytest.raises(sv.TaskError, match=message):
        judge([1.0, 2.0], [1.0, 2.0], **rule)


@pytest.mark.parametrize("rate", [0, 0.0, 1.0, "1e-6", float("nan")])
def test_a_bad_false_reject_rate_raises(rate):
    with pytest.raises(sv.TaskError, match="false_reject_rate"):
        judge([1.0], [1.0], top={"false_reject_rate": rate})


def test_checks_add_up_and_a_later_skip_removes_them():
    reference, candidate = {"u": [1.0, 3.0, 2.0], "v": [1.0]}, {"u": [1.0, 4.0, 2.0], "v": [1.0]}
    final, largest = ({"match": "u", "check": "reduce", "statistic": name, "rtol": 0} for name in ("final", "max"))
    assert judge(candidate, reference, final).passed
    assert not judge(candidate, reference, largest, final).passed
    assert not judge(candidate, reference, final, {"match": "u", "rtol": 0.1}).passed
    assert not judge(candidate, reference, largest, {"match": "u", "rtol": 0.5}).passed
    assert judge(candidate, reference, largest, {"match": "u", "skip": True}).passed
    assert judge(candidate, reference, largest, {"match": "u", "frames": 1, "skip": True}).passed


def test_the_false_reject_rate_is_for_the_whole_case():
    random = np.random.default_rng(0)
    runs = [{"a": random.random((500, 5)) < 0.3, "b": random.random((500, 9)) < 0.3, "c": random.random(500)}] * 2
    rules = {"match": ["a", "b"], "check": "shots"}, {"match": "c", "check": "distribution", "effect": 0}
    for top, rate in (({}, 1e-6), ({"false_reject_rate": 0.01}, 0.01)):
        findings = judge(*runs, *rules, top=top).findings
        unused = 2 * rate / 3 * (1 / 8 + 1 / 16)  # these shots have no parities, and no earlier ones of their width
        assert sum(one.threshold for finding in findings for one in finding.statistics) == pytest.approx(rate - unused)


def test_checks_and_scipy_load_only_when_needed():
    script = """
import sys, numpy as np, sciverify as sv
loaded = lambda part: any(part in name for name in sys.modules)
rubric = lambda **rule: {"version": 1, "rule": [{"match": "u", **rule}]}
assert sv.compare({"u": [1.0]}, {"u": [1.0]}, rubric=rubric(rtol=0)) and not loaded("comparators.checks")
assert sv.compare({"u": [1, 1]}, {"u": [1, 1]}, rubric=rubric(check="drift", rtol=0)) and not loaded("scipy")
assert sv.compare({"u": np.eye(99)}, {"u": np.eye(99)}, rubric=rubric(check="shots")) and not loaded("scipy.stats")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("rule", [{"check": "drift", "rtol": 1}, {"check": "distribution", "effect": 0}])
def test_a_reference_with_a_bad_time_raises(rule):
    arrays = np.random.default_rng(0).random((3, 500))
    reference = frames([0, np.nan, 2], arrays)
    for candidate in (reference, frames([0, 1, 2], arrays), frames([], [])):
        with pytest.raises(sv.TaskError, match="the reference's times"):
            judge(candidate, reference, **rule)
