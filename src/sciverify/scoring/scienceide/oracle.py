"""EDKit's custom check: solve each problem again, by exact diagonalisation."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sciverify.data.findings import Finding
from sciverify.scoring.checks import CaseRun, within
from sciverify.scoring.scienceide.edkit import Table, input_name, problem_of, results_of, states_of

MAX_SPINS = 24
_MAGNETIZATION = "magnetization_site1"


class Solution(NamedTuple):
    """`states` has a row for each time. `first_spin` is that of each basis state, for a spin chain."""

    hamiltonian: np.ndarray
    states: np.ndarray
    first_spin: np.ndarray | None


def exact_evolution(run: CaseRun) -> list[Finding]:
    comparison = run.rubric["comparison"]
    bounds = comparison.get("scientific")
    if bounds is None or any(file.get("format") == "f64-complex-interleaved" for file in comparison["files"]):
        return []
    problem = problem_of(run.output, run.task)
    results = results_of(run.output, problem)
    cases = {case["id"]: case for case in problem["cases"] if case.get("mode") != "api"}
    states = {name: states_of(case, results[name]) for name, case in cases.items()}
    findings: list[Finding] = []
    with np.errstate(all="ignore"):
        for name, case in cases.items():
            exact = run.task.remember((input_name(run.output), name), partial(solve, case))
            terms = {**bounds, **bounds.get("case_overrides", {}).get(name, {})}
            for test, error, scale in _errors(case, results[name], states[name], exact):
                kind = "norm" if test == "trace" else test
                bound = terms.get(f"{kind}_atol", 0) + terms.get(f"{kind}_rtol", 0) * np.abs(scale)
                findings.append(within(f"{name}/{test}", error, bound))
        findings += [_cross_check(check, cases, states, bounds) for check in problem.get("cross_checks", ())]
    return findings


def solve(case: Table) -> Solution:
    start = np.array(case["state_real"], float) + 1j * np.array(case["state_imag"], float)
    hamiltonian, first_spin = hamiltonian_of(case["hamiltonian"], len(start))
    if min(case["times"]) < 0:
        raise ValueError("a time is negative")
    density = case.get("observable") == "density"
    if density and not isinstance(case["normalize_density"], bool):
        raise ValueError("normalize_density must be true or false")
    if density and case["normalize_density"]:
        start /= np.linalg.norm(start)
    energies, modes = np.linalg.eigh(hamiltonian)
    states = (np.exp(-1j * np.outer(case["times"], energies)) * (modes.conj().T @ start)) @ modes.T
    if density:
        return Solution(hamiltonian, _densities(states), None)
    if case.get("options", {}).get("normalize_output"):
        states /= _norms(states)[:, None]
    return Solution(hamiltonian, states, first_spin)


def hamiltonian_of(terms: Table, size: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The matrix, which must be of this size, and for a chain the first spin of each basis state."""
    first_spin = None
    if terms["kind"] == "diagonal":
        matrix = np.diag(np.array(terms["values"], float))
    elif terms["kind"] == "dense":
        matrix = np.array(terms["real"], float) + 1j * np.array(terms.get("imag", 0), float)
        if not np.abs(matrix - matrix.conj().T).max() <= 32 * np.finfo(float).eps * max(1, np.abs(matrix).max()):
            raise ValueError("the Hamiltonian is not Hermitian")
    elif terms["kind"] in ("xxz", "xxz_sector"):
        matrix, first_spin = _chain(terms, size)
    else:
        raise ValueError(f"the kind {terms['kind']!r} of Hamiltonian is unknown")
    if matrix.shape != (size, size):
        raise ValueError(f"the Hamiltonian has the shape {matrix.shape}, but the state has {size} elements")
    return matrix + terms.get("shift", 0) * np.eye(size), first_spin


def _chain(terms: Table, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The XXZ chain on equal-weight sums over orbits. In the full basis each state is an orbit by itself."""
    length, periodic = terms["L"], terms.get("periodic", True)
    if not 2 <= length <= MAX_SPINS:
        raise ValueError(f"a chain has from 2 to {MAX_SPINS} spins")
    states = smallest = np.arange(1 << length)
    if terms["kind"] == "xxz_sector":
        if not periodic or terms.get("k", 0) != 0:
            raise ValueError("only the sector k = 0 of a periodic chain is supported")
        states = smallest = states[np.bitwise_count(states) == length - terms.get("N", length // 2)]
        for shift in range(1, length):
            smallest = np.minimum(smallest, (states << shift | states >> length - shift) & (1 << length) - 1)
    _, orbit, members = np.unique(smallest, return_inverse=True, return_counts=True)
    if len(members) != size:
        raise ValueError(f"the chain has {len(members)} basis states, but the state has {size} elements")
    matrix = np.zeros((size, size))
    for site in range(length if periodic else length - 1):
        bond = 1 << length - 1 - site | 1 << length - 1 - (site + 1) % length
        differ = np.bitwise_count(states & bond) == 1
        np.add.at(matrix, (orbit, orbit), np.where(differ, -terms["delta"], terms["delta"]) / 4)
        np.add.at(matrix, (orbit[np.searchsorted(states, states[differ] ^ bond)], orbit[differ]), terms["flip"])
    first_spin = np.bincount(orbit, 0.5 - (states >> length - 1)) / members
    return matrix / np.sqrt(np.outer(members, members)), first_spin


def _errors(
    case: Table, result: Table, ours: np.ndarray, exact: Solution
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each test's name, its errors, and the values that its relative bound is a share of."""
    size = len(exact.hamiltonian)

    def traces(states: np.ndarray) -> np.ndarray:
        return states[:, :: size + 1].sum(axis=1)

    def energies(states: np.ndarray) -> np.ndarray:
        if density:
            return states @ exact.hamiltonian.reshape(-1) / traces(states)
        return (states.conj() * (states @ exact.hamiltonian.T)).sum(axis=1) / _norms(states) ** 2

    density = case.get("observable") == "density"
    yield "state", ours - exact.states, exact.states
    yield "l2", _norms(ours - exact.states), _norms(exact.states)
    measures = {"norm": _norms, "energy": energies} | ({"trace": traces} if density else {})
    for name, measure in measures.items():
        right = measure(exact.states)
        yield name, measure(ours) - right, right
    for name in case.get("measure", ()):
        if name != _MAGNETIZATION or exact.first_spin is None:
            raise ValueError(f"only {_MAGNETIZATION} of a spin chain's state can be measured")
        right = np.abs(exact.states) ** 2 @ exact.first_spin
        yield "observable", np.array(result["observables"][name], float) - right, right


def _cross_check(check: Table, cases: Table, states: Table, bounds: Table) -> Finding:
    """Two cases of one run, at each time that they share."""
    keys = {"same_state_by_time": ("case_a", "case_b"), "pure_density": ("density_case", "state_case")}[check["kind"]]
    first, second = (check[key] for key in keys)
    rows, partners = np.nonzero(np.equal.outer(cases[first]["times"], cases[second]["times"]))
    right = _densities(states[second][partners]) if check["kind"] == "pure_density" else states[second][partners]
    atol, rtol = (bounds.get(f"cross_l2_{key}", bounds.get(f"l2_{key}", 0)) for key in ("atol", "rtol"))
    return within(f"{first}/against {second}", _norms(states[first][rows] - right), atol + rtol * _norms(right))


def _densities(states: np.ndarray) -> np.ndarray:
    """Each state's outer product with itself, flattened by columns."""
    return (states.conj()[:, :, None] * states[:, None, :]).reshape(len(states), states.shape[1] ** 2)


def _norms(states: np.ndarray) -> np.ndarray:
    return np.linalg.norm(states, axis=1)
