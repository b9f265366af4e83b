"""Which parities are watched, and which samples count as one value."""

import numpy as np
import pytest
from checks.judging import packed

from sciverify.comparators.checks import bit_parities
from sciverify.comparators.checks.bit_parities import choose_parities, circuit_parities
from sciverify.comparators.checks.model_rates import model_rates
from sciverify.comparators.checks.round_off import without_round_off
from sciverify.readers.stim.models import Model


def coins(shots, width):
    """The last bit is the parity of the first two."""
    bits = np.random.default_rng(0).random((shots, width)) < 0.5
    bits[:, -1] = bits[:, 0] ^ bits[:, 1]
    return bits


def test_parities_are_chosen_on_half_of_the_shots():
    bits = coins(400, 8)
    bits[:, 2], bits[:, 3] = bits[:, 4], False
    found = choose_parities(packed(bits), 8, [(5,), (5, 6)])
    assert (found.bits, found.spent) == ([(0, 1, 7), (2, 4), (5, 6)], 200)
    assert found.seen.tolist() == [0, 0, (bits[:200, 5] ^ bits[:200, 6]).sum()]


@pytest.mark.parametrize(("ones", "found"), [(8, [(0, 1)]), (7, []), (24, [(0, 1)]), (25, [])])
def test_only_bits_that_look_like_coin_flips_are_searched(ones, found):
    assert choose_parities(packed(np.tile(np.c_[np.arange(64) < ones], 2)), 2).bits == found


@pytest.mark.parametrize(("shots", "size", "spent"), [(70, 10**6, 70), (10**6, 201, 100), (10**6, 1, 64)])
def test_the_shots_spent_on_choosing_parities_are_limited(monkeypatch, shots, size, spent):
    monkeypatch.setattr(bit_parities, "_SCOUTED_SHOTS", shots)
    monkeypatch.setattr(bit_parities, "_SCOUTED_BYTES", size)
    assert choose_parities(packed(coins(400, 9)), 9).spent == spent


@pytest.mark.parametrize("clean", [0, 3, 7, None])
def test_one_stretch_of_shots_without_noise_reveals_a_long_parity(clean):
    bits = coins(640, 8)  # eight stretches of 8 + 32 shots
    bits[:, -1] = bits[:, :-1].sum(axis=1) % 2
    for stretch in set(range(8)) - {clean}:
        bits[40 * stretch + (0 if clean is not None and stretch > clean else 39), -1] ^= True
    assert choose_parities(packed(bits), 8).bits == ([] if clean is None else [tuple(range(8))])


@pytest.mark.parametrize("first", [0, 30, 47, 100, 150])
def test_a_parity_that_spans_half_of_what_the_shots_can_tell_is_found(first):
    bits = np.random.default_rng(first).random((256, 200)) < 0.5
    bits[:, first + 48] = bits[:, first] ^ bits[:, first + 9]
    assert choose_parities(packed(bits), 200).bits == [(first, first + 9, first + 48)]


def test_a_circuit_gives_each_detector_and_observable(tmp_path):
    lines = ["M 0 1 2", "DETECTOR rec[-3] rec[-1]", "DETECTOR rec[-2] rec[-4]", "OBSERVABLE_INCLUDE(0) rec[-3] X1"]
    lines += ["M 0", "OBSERVABLE_INCLUDE(1) rec[-1] rec[-2]", "OBSERVABLE_INCLUDE(0) rec[-1] rec[-3] rec[-4]"]
    (tmp_path / "a.stim").write_text("\n".join(lines))
    assert circuit_parities(str(tmp_path / "a.stim"), 4) == [(0, 2), (1,), (1, 3), (2, 3)]
    assert circuit_parities(str(tmp_path / "a.stim"), 5) == []


def test_a_wide_model_watches_eight_partners_of_a_bit():
    errors = {(0, far): far / 1000 for far in range(10, 110, 10)}
    errors |= {(far, far + step): 0.2 for far in range(10, 110, 10) for step in range(2, 10)}
    first, second = model_rates(Model(129, 0, errors), 129).pairs
    assert second[first == 0].tolist() == [1, *range(30, 110, 10)]
    assert model_rates(Model(1, 0, {(0,): 0.1}), 1).pairs.shape == (2, 0)


SINGLE, EPS = 2.0**-21, 2.0**-52
CHAIN = 1 + 400 * EPS * np.arange(6)


@pytest.mark.parametrize(
    ("ours", "sample", "value"),
    [
        ([1.0, 1, 2], 1 + SINGLE, 1),
        ([1.0, 1, 2], 1 - SINGLE, 1),
        ([1.0, 1, 2], 1 + 1.01 * SINGLE, None),
        ([1.0, 1, 2], 1 - 1.01 * SINGLE, None),
        ([1.0, 1, 2], 2 + SINGLE, None),
        ([1e6, 1e6, 2e6], 1e6 + 0.4, 1e6),
        ([1.0, 1, 1 + 1e-5], 1 + 0.9e-7, 1),
        ([1.0, 1, 1 + 1e-5], 1 + 1.1e-7, None),
        ([0.5, 0.75, 1 - 1e-5, 1, 1], 1 + 1.1e-7, None),
        ([0.0, 0, 5, 1000], 0.9e-10, 0),
        ([-1000.0, -5, 0, 0], -0.9e-10, 0),
        ([-1000.0, -5, -1e-11, 1e-11], 0, -1e-11),
        ([-1e-11, 1e-11, 5, 1000], 0, -1e-11),
        ([0.0, 0, 5, 1000], 1.1e-10, None),
        ([1e-20, 1e-20, 1000], 1e-11, None),
        (np.float32([1, 1 + 2**-21, 2]), 1 + 2**-22, 1),
        ([1, 1 + 2**-21, 2], 1 + 2**-22, None),
        (CHAIN[:5], CHAIN[1], 1),
        (CHAIN, CHAIN[1], None),
        (CHAIN * 1e-3, CHAIN[1] * 1e-3, None),
        ([10**6, 10**6, 10**7], 10**6 + 0.009, 10**6),
        ([10**6, 10**6, 10**7], 10**6 + 0.011, None),
        ([5, 5, 6], 5 + 1e-9, 5),
    ],
)
def test_a_sample_equals_a_repeated_value_only_within_round_off(ours, sample, value):
    ours = np.asarray(ours)
    (found,), _ = without_round_off(np.array([sample], float), ours.astype(float), ours.dtype)
    assert found == (sample if value is None else value)


@pytest.mark.parametrize("shots", [100, 200, 258, 1000])
@pytest.mark.parametrize("odd", [False, True])
def test_a_parity_is_found_in_any_number_of_shots(shots, odd):
    bits = coins(shots, shots // 5)
    bits[:, -1] ^= odd
    assert choose_parities(packed(bits), shots // 5).bits == [(0, 1, shots // 5 - 1)]
