"""Parities that noise hides from elimination, in measurements that have no circuit beside them."""

import numpy as np
import pytest
from checks.judging import judge, measured, surface_code
from checks.test_shots import measure, with_stray_flip

import sciverify as sv
from sciverify.comparators.checks import noisy_parities as search
from sciverify.comparators.checks.noisy_parities import noisy_parities


def planted(shots, width, parities, noise, odd=False, seed=0):
    random = np.random.default_rng(seed)
    bits = random.integers(0, 2, (shots, width), np.uint8)
    for *others, last in parities:
        bits[:, last] = (bits[:, others].sum(axis=1) + odd + (random.random(shots) < noise)) % 2
    return bits


@pytest.mark.parametrize(
    ("distance", "rounds", "noise", "shots", "qubits"),
    [
        (3, 3, 0.02, 2000, [4]),
        (5, 5, 0.005, 500, [12]),
        (5, 5, 0.005, 3000, range(2, 25, 5)),
        (7, 3, 0.02, 3000, [24]),
        (7, 21, 0.005, 3000, [24]),
    ],
)
def test_a_stray_flip_fails(tmp_path, distance, rounds, noise, shots, qubits):
    circuit = surface_code(distance, rounds, noise)
    reference = measure(tmp_path / "reference", circuit, shots, 0)
    assert sv.compare(measure(tmp_path / "right", circuit, shots, 1), reference).passed
    wrong = measure(tmp_path / "wrong", with_stray_flip(circuit, qubits), shots, 1)
    assert not measured(sv.compare(wrong, reference))["parities"].passed


@pytest.mark.parametrize("odd", [False, True])
@pytest.mark.parametrize(
    ("width", "parity"),
    [
        (3000, [0, 2999]),
        (250, [0, 120, 249]),
        (250, [0, 80, 160, 249]),
        (58, [0, 15, 30, 45, 57]),
        (58, [0, 12, 24, 36, 48, 57]),
        (1000, [0, 20, 970, 999]),
    ],
)
def test_a_short_parity_is_found_wherever_its_bits_lie(width, parity, odd):
    assert list(noisy_parities(planted(2000, width, [parity], 0.08, odd))) == [parity]


def test_sums_of_the_parities_are_left_out():
    parities = [[0, 1, 2], [3, 4, 5], [1, 3, 6]]
    assert sorted(noisy_parities(planted(2000, 10, parities, 0.1))) == sorted(parities)


def test_the_last_repeat_of_a_measurement_stands_for_all():
    repeats = [[place, place + 1] for place in range(20)]
    found = noisy_parities(planted(2000, 30, [*repeats, [20, 25, 29]], 0.05))
    assert sorted(found) == [*repeats, [20, 25, 29]]


@pytest.mark.parametrize(("shots", "width"), [(2000, 0), (2000, 1), (2000, 3), (10, 5), (100, 40), (2048, 300)])
def test_independent_bits_have_none(shots, width):
    assert not list(noisy_parities(planted(shots, width, [], 0)))


def test_only_the_last_of_very_many_bits_are_searched(monkeypatch):
    monkeypatch.setattr(search, "_MOST_HALVES", 20)
    assert list(noisy_parities(planted(2000, 40, [[0, 1], [20, 39]], 0.1))) == [[20, 39]]


def test_parities_that_were_found_fail_no_more_runs_than_stated():
    pairs = planted(40 * 2 * 300, 6, [[0, 1, 2], [2, 3, 4, 5]], 0.1).reshape(40, 2, 300, 6)
    found = [measured(judge(*pair, top={"false_reject_rate": 0.4}, check="shots"))["parities"] for pair in pairs]
    assert sum(not one.passed for one in found) <= 2
