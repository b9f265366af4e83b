import numpy as np
import pytest
from checks.judging import judge

from sciverify.data.findings import Outcome

MATRIX = np.random.default_rng(0).normal(size=(6, 4))


@pytest.mark.parametrize("size", [1.0, 1e-200, 1e200])
def test_one_sign_or_phase_is_free_but_no_scale(size):
    psi = (MATRIX + 1j * MATRIX[::-1]) * size
    assert judge(-psi, psi, check="sign").passed
    assert not judge(1j * psi, psi, check="sign").passed
    assert judge(np.exp(2j) * psi, psi, check="phase").passed
    assert not judge(1.001 * psi, psi, check="phase").passed
    assert not judge(psi.conj(), psi, check="phase").passed


def test_each_says_what_has_a_sign_of_its_own():
    columns, rows = MATRIX * [1, -1, -1, 1], MATRIX * np.array([1, -1, -1, 1, 1, -1])[:, None]
    for each, passing in {"frame": (), "column": (columns,), "row": (rows,)}.items():
        for candidate in (columns, rows):
            assert judge(candidate, MATRIX, check="sign", each=each).passed == any(candidate is one for one in passing)
    reference, flipped = {"u": MATRIX, "v": MATRIX + 1}, {"u": -MATRIX, "v": MATRIX + 1}
    assert not judge(flipped, reference, check="sign").passed
    assert judge(flipped, reference, check="sign", each="field").passed


def test_integers_stay_exact():
    reference = np.array([2**53, -5])
    assert judge(-reference, reference, check="sign").passed
    assert not judge(-reference - [1, 0], reference, check="sign").passed
    assert not judge(reference[::-1] + np.array([0, 1]), reference, check="unordered").passed


def test_the_columns_of_a_table_move_together():
    reference, order = {"x": MATRIX[:, 0], "v": MATRIX[:, 1:]}, [3, 0, 5, 1, 4, 2]
    assert judge({name: values[order] for name, values in reference.items()}, reference, check="unordered").passed
    assert not judge(reference | {"x": reference["x"][order]}, reference, check="unordered").passed
    assert not judge(MATRIX[[0, 0, 1, 2, 3, 4]], MATRIX, check="unordered").passed
    assert judge(MATRIX[[0, 1, 2, 3, 4, 5, 5]], MATRIX, check="unordered").outcome is Outcome.WRONG_SHAPE


@pytest.mark.parametrize("kind", ["lattice", "repeats", "crowded"])
def test_errors_within_the_bound_do_not_upset_the_pairing(kind):
    random = np.random.default_rng(1)
    reference = {
        "lattice": np.indices((20, 20, 5)).reshape(3, -1).T * 1.0,
        "repeats": random.integers(0, 3, (2000, 3)) * 1.0,
        "crowded": random.random((2000, 3)),
    }[kind]
    candidate = random.permutation(reference + random.uniform(-0.009, 0.009, reference.shape))
    assert judge(candidate, reference, check="unordered", atol=0.01).passed
    candidate[7, 1] += 0.5
    assert not judge(candidate, reference, check="unordered", atol=0.01).passed


def test_a_table_with_names(tmp_path):
    def table(name, *rows):
        (tmp_path / name).write_text("\n".join(["species,mass,charge", *rows, ""]))
        return tmp_path / name

    reference = table("reference.csv", "e,0.5,-1", "p,938.3,1", "n,939.6,0")
    rule = {"match": ["species", "mass", "charge"], "check": "unordered"}
    assert judge(table("right.csv", "n,939.6,0", "e,0.5,-1", "p,938.3,1"), reference, **rule).passed
    assert not judge(table("wrong.csv", "p,939.6,0", "e,0.5,-1", "n,938.3,1"), reference, **rule).passed
