"""Round-off in discrete samples, and integers that floats cannot hold."""

import numpy as np
import pytest
from checks.judging import judge

import sciverify as sv

SAMPLES = {"check": "distribution", "effect": 0.01}
FIRST, SECOND = np.random.default_rng(0).integers(-3, 10, (2, 5000))
FORMS = {
    "product": lambda k: k * 0.1,
    "quotient": lambda k: k / 10,
    "single": lambda k: (k * 0.1).astype("f4"),
    "sum": lambda k: (k - np.arange(len(k)) % 7) * 0.1 + np.arange(len(k)) % 7 / 10,
}


@pytest.mark.parametrize("theirs", FORMS)
@pytest.mark.parametrize("ours", FORMS)
def test_round_off_does_not_split_a_discrete_value(theirs, ours):
    assert judge(FORMS[theirs](SECOND), FORMS[ours](FIRST), **SAMPLES).passed
    assert not judge(FORMS[theirs](SECOND) + 1e-4, FORMS[ours](FIRST), **SAMPLES).passed


@pytest.mark.parametrize("offset", [10**9, 1e9])
def test_a_large_offset_does_not_merge_values(offset):
    assert judge(offset + SECOND, offset + FIRST, **SAMPLES).passed
    assert not judge(offset + np.where(SECOND == 9, 50, SECOND), offset + FIRST, **SAMPLES).passed


def test_small_values_of_one_sign_stay_apart():
    assert not judge(np.where(SECOND < 0, 1e-30, 1.0), np.where(FIRST < 0, 1e-20, 1.0), **SAMPLES).passed


@pytest.mark.parametrize(
    "rule",
    [
        {"check": "drift", "atol": 0},
        {"check": "reduce", "statistic": "max", "atol": 0},
        {"check": "interpolate", "atol": 0},
        SAMPLES,
    ],
    ids=lambda rule: rule["check"],
)
def test_integers_that_floats_would_round(rule):
    largest, beyond = ({"t": np.arange(200.0), "n": np.full(200, 2**53 + more)} for more in (0, 1))
    assert judge(largest, largest, match="n", **rule).passed
    assert "over 2**53" in judge(beyond, largest, match="n", **rule).cause
    with pytest.raises(sv.TaskError, match="in the reference, it holds integers over"):
        judge(beyond, beyond, match="n", **rule)
