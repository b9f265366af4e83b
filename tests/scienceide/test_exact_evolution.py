"""The exact solution that EDKit's runs are held to, against Pauli matrices and a matrix exponential."""

from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import expm

from sciverify.scoring.scienceide import oracle

SPIN = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]) / 2
CHAIN = {"kind": "xxz", "L": 4, "delta": 0.75, "flip": 0.5}
DENSE = {"kind": "dense", "real": [[1, 2], [2, 3]], "imag": [[0, -1], [1, 0]], "shift": 2}
MATRIX = np.array([[3, 2 - 1j], [2 + 1j, 5]])
CASE = {"id": "a", "hamiltonian": DENSE, "state_real": [3, 0], "state_imag": [0, 4], "times": [0, 0.5]}
STATES = np.array([expm(-1j * time * MATRIX) @ [3, 4j] for time in CASE["times"]])


def on_sites(matrix, *sites):
    return reduce(np.kron, [matrix if site in sites else np.eye(2) for site in range(4)])


def chain(bonds):
    return sum(
        weight * on_sites(spin, n, (n + 1) % 4)
        for n in range(bonds)
        for weight, spin in zip((1, 1, 0.75), SPIN, strict=True)
    )


def densities(states):
    return np.array([np.outer(state, state.conj()).ravel("F") for state in states])


@pytest.mark.parametrize(("terms", "bonds"), [({}, 4), ({"periodic": False}, 3)])
def test_a_chain_is_a_sum_of_spin_products(terms, bonds):
    matrix, first_spin = oracle.hamiltonian_of(CHAIN | terms, 16)
    assert matrix == pytest.approx(chain(bonds))
    assert first_spin == pytest.approx(on_sites(SPIN[2], 0).diagonal())


@pytest.mark.parametrize(("terms", "orbits"), [({}, [(3, 6, 9, 12), (5, 10)]), ({"N": 3, "k": 0}, [(1, 2, 4, 8)])])
def test_a_sector_is_the_chain_on_sums_over_orbits(terms, orbits):
    basis = np.array([np.isin(range(16), orbit) / len(orbit) ** 0.5 for orbit in orbits])
    matrix, first_spin = oracle.hamiltonian_of(CHAIN | {"kind": "xxz_sector"} | terms, len(orbits))
    assert matrix == pytest.approx(basis @ chain(4) @ basis.T)
    assert first_spin == pytest.approx((basis @ on_sites(SPIN[2], 0) @ basis.T).diagonal())


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, STATES),
        ({"options": {"normalize_output": True}}, STATES / 5),
        ({"observable": "density", "normalize_density": False}, densities(STATES)),
        ({"observable": "density", "normalize_density": True}, densities(STATES / 5)),
        ({"hamiltonian": {"kind": "diagonal", "values": [0, 2 * np.pi]}}, np.array([[3, 4j], [3, -4j]])),
    ],
)
def test_states_evolve_by_the_exponential(terms, expected):
    assert oracle.solve(CASE | terms).states == pytest.approx(expected)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"times": [-0.5]}, "a time is negative"),
        ({"observable": "density", "normalize_density": 1}, "normalize_density must be true or false"),
        ({"hamiltonian": {"kind": "dense", "real": [[0, 1e-14], [0, 0]]}}, "the Hamiltonian is not Hermitian"),
        ({"hamiltonian": {"kind": "x"}}, "the kind 'x' of Hamiltonian is unknown"),
        (
            {"hamiltonian": {"kind": "diagonal", "values": [1]}},
            "the Hamiltonian has the shape (1, 1), but the state has 2 elements",
        ),
        ({"hamiltonian": CHAIN | {"L": 1}}, "a chain has from 2 to 24 spins"),
        ({"hamiltonian": CHAIN | {"L": 2}}, "the chain has 4 basis states, but the state has 2 elements"),
        *(
            (
                {"hamiltonian": CHAIN | {"kind": "xxz_sector"} | wrong},
                "only the sector k = 0 of a periodic chain is supported",
            )
            for wrong in ({"k": 1}, {"periodic": False})
        ),
    ],
)
def test_an_input_that_cannot_be_solved_is_named(terms, message):
    with pytest.raises(ValueError) as caught:
        oracle.solve(CASE | terms)
    assert str(caught.value) == message


@pytest.mark.parametrize("largest", [0.5, 1024])
def test_a_matrix_is_hermitian_to_within_32_roundings_of_its_largest_entry(largest):
    def matrix(roundings):
        return {"kind": "dense", "real": [[largest, roundings * 2**-52 * max(largest, 1)], [0, 0]]}

    assert oracle.hamiltonian_of(matrix(32), 2)[0][0, 0] == largest
    with pytest.raises(ValueError, match="Hermitian"):
        oracle.hamiltonian_of(matrix(33), 2)


def test_an_odd_sector_has_the_smaller_half_of_its_spins_up():
    _, first_spin = oracle.hamiltonian_of(CHAIN | {"kind": "xxz_sector", "L": 3}, 1)
    assert first_spin == pytest.approx([(0.5 - 2 * 0.5) / 3])


def test_each_measure_has_its_own_error_and_bound(monkeypatch):
    pure = CASE | {"id": "b", "observable": "density", "normalize_density": False}
    spins = {
        "id": "c",
        "hamiltonian": CHAIN | {"L": 2},
        "state_real": [2, 0, 0, 0],
        "state_imag": [0] * 4,
        "times": [0],
    }
    cases = [
        CASE,
        pure,
        spins | {"measure": ["magnetization_site1"]},
        CASE | {"id": "d", "times": [0.5]},
        {"id": "e", "mode": "api"},
    ]
    crossed = [
        {"kind": "same_state_by_time", "case_a": "a", "case_b": "d"},
        {"kind": "pure_density", "density_case": "b", "state_case": "a"},
    ]
    written = {
        "a": np.array([[0, 10], STATES[1]]),
        "b": densities(np.array([[0, 10], STATES[1]])),
        "c": np.array([[2.0, 0, 0, 0]]),
        "d": 3 * STATES[1:],
    }
    results = {
        name: {"states_real": one.real.tolist(), "states_imag": one.imag.tolist()} for name, one in written.items()
    }
    results["c"]["observables"] = {"magnetization_site1": [5]}
    pure["dimension"] = 2
    monkeypatch.setattr(oracle, "problem_of", lambda *_: {"cases": cases, "cross_checks": crossed})
    monkeypatch.setattr(oracle, "results_of", lambda *_: results)
    monkeypatch.setattr(oracle, "input_name", lambda _: "nominal")
    monkeypatch.setattr(oracle, "within", lambda name, error, bound: (name, (np.abs(error).max(), np.max(bound))))
    bounds = {"state_atol": 1, "l2_atol": 2, "l2_rtol": 3, "norm_rtol": 4, "energy_rtol": 5, "observable_rtol": 6}
    bounds |= {"cross_l2_atol": 7, "case_overrides": {"b": {"state_atol": 8}}}
    task = SimpleNamespace(remember=lambda _, compute: compute())
    run = SimpleNamespace(output=None, task=task, rubric={"comparison": {"scientific": bounds, "files": [{}]}})
    found = dict(oracle.exact_evolution(run))
    energy = (9 * 3 + 16 * 5 + 2 * 12) / 25
    expected = {
        "a/state": (116**0.5, 1),
        "a/l2": (125**0.5, 17),
        "a/norm": (5, 20),
        "a/energy": (energy - 5, 5 * energy),
        "b/state": (84, 8),
        "b/norm": (75, 100),
        "b/trace": (75, 100),
        "b/energy": (energy - 5, 5 * energy),
        "c/observable": (3, 12),
        "a/against d": (10, 52),
        "b/against a": (0, 307),
    }
    assert {name: pytest.approx(found[name]) for name in expected} == expected
    assert len(found) == 20
