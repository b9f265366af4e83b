"""The options of `check`, its three verdicts, and its limits."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sciverify.answers import check, read_quantity
from sciverify.data.errors import TaskError


@pytest.mark.parametrize(
    ("response", "gold", "option"),
    [
        ("9.9 m/s^2", "9.81 m/s^2", {"rtol": 0.01}),
        ("0.05", "0", {"atol": 0.1}),
        ("2.5", "2500 J", {"unit": "kJ"}),
        ("2500 J", "2.5", {"unit": "kJ"}),
        ("10 °C", "10 K", {"temperature_difference": True}),
        ("Table salt", "NaCl", {"synonyms": [["NaCl", "table salt"]]}),
        ("NC", "CN", {"answer_type": "smiles"}),
    ],
)
def test_an_option_accepts_what_the_default_does_not(response, gold, option):
    assert not check(response, gold)
    assert check(response, gold, **option)


def test_a_tolerance_has_a_bound():
    assert check("9.92 m/s^2", "9.81 m/s^2", rtol=0.01).verdict == "different"


@pytest.mark.parametrize(
    ("response", "gold", "verdict", "reason"),
    [
        ("5 kg", "5 m", "different", "measure different things"),
        ("5", "5 m", "undecided", "has no unit"),
        ("baking soda", "sodium bicarbonate", "undecided", "needs a judge"),
        ("0.333", r"\frac13", "undecided", "only 3 digits"),
        ("", "5", "different", "no answer"),
        (r"\boxed{5", "5", "different", "cut off"),
        ("It is maybe 5.", "5", "different", "hedges"),
        ("5" * 1_000_001, "5", "different", "longer than"),
        ("1+" * 2000 + "1", "5", "undecided", "longer than"),
        ("(" * 100 + "5" + ")" * 100, "5", "undecided", "nested"),
        ("1e999999999", "5", "undecided", "exponent"),
        ("9^9^9^9", "5", "undecided", "too large"),
        ("(10^9)!", "5", "undecided", "cannot be evaluated"),
    ],
    ids=lambda value: value[:20],
)
def test_a_verdict_has_its_reason(response, gold, verdict, reason):
    result = check(response, gold)
    assert result.verdict == verdict and reason in result.reason


@pytest.mark.parametrize(
    "arguments",
    [{"gold": " "}, {"gold": None}, {"gold": r"\boxed{"}, {"rtol": -1}, {"unit": "blob"}, {"synonyms": ["a", "b"]}],
)
def test_a_fault_of_the_task_raises(arguments):
    with pytest.raises(TaskError):
        check(**{"response": "1", "gold": "1", **arguments})


def test_the_time_limit_and_the_verdicts_hold_in_threads():
    def judge(index):
        return check(rf"\sin^2 x + \cos^2 x + {index}", str(index + index % 2), timeout=1e-9 if index == 0 else 60)

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(judge, range(40))
    assert first.verdict == "undecided" and "took more than" in first.reason
    assert [bool(result) for result in others] == [bool(index % 2) for index in range(1, 40)]


def test_a_response_is_never_run(tmp_path):
    assert not check(f"open('{tmp_path}/ran', 'w').write('1')", "1")
    assert not list(tmp_path.iterdir())


PIECES = r"\frac \sqrt \boxed \text \pm \cup \infty \log { } ( ) [ ] ^ _ , = < 0 1 . / | ! % ° m x - + : $ or".split()


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, " "])).map("".join), st.sampled_from(["73 kg", "y+7", "(3,7]", "NaCl", "B"]))
def test_noise_neither_raises_nor_passes(response, gold):
    assert not check(response, gold)


@pytest.mark.parametrize(
    ("text", "value", "place"),
    [
        ("−1,250.0", "-1250", "0.1"),
        (r"1\,482\,300", "1482300", "1"),
        ("2.50×10⁻³", "0.0025", "1e-5"),
        (".5e2", "50", "10"),
    ],
)
def test_a_number_keeps_its_last_place(text, value, place):
    number = read_quantity(text).number
    assert (number.value, number.place) == (Fraction(value), Fraction(place))


def test_a_missing_package_is_named_and_the_core_needs_none():
    script = """
import sys
sys.modules["pint"] = None
import sciverify
assert not {"sciverify.answers", "sciverify.claims", "sympy"} & set(sys.modules)
from sciverify.answers import check
from sciverify.cli import main
print(check("1 ft", "12 in").reason, main(["answers", "pairs.jsonl"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "[answers]; run: " in done.stdout and done.stdout.endswith(" 2\n")
    assert "pint is not installed" in done.stderr
