from functools import reduce

import numpy as np
import pytest
import tomlkit
from scipy.linalg import expm

import sciverify as sv
from sciverify.scoring.scienceide.oracle import hamiltonian_of, solve

EDKIT = "edkit-adaptive-krylov-time-evolution"
PASSED, DIVERGED, MALFORMED = ("passed", 1.0), ("diverged", 0.5), ("nonconforming", 0.0)
SZ, RAISE = np.diag([0.5, -0.5]), np.array([[0.0, 1], [0, 0]])
TIMES = [0.0, 0.7]


def on_sites(length, operators):
    return reduce(np.kron, [operators.get(site, np.eye(2)) for site in range(length)])


def xxz(length, periodic=True):
    """The chain from tensor products, which the oracle does not use."""
    terms = ((0.7, SZ, SZ), (0.5, RAISE, RAISE.T), (0.5, RAISE.T, RAISE))
    return sum(
        weight * on_sites(length, {site: left, (site + 1) % length: right})
        for site in range(length if periodic else length - 1)
        for weight, left, right in terms
    )


def chain(length, **more):
    return {"kind": "xxz", "L": length, "delta": 0.7, "flip": 0.5, **more}


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("length", [2, 3, 5])
def test_the_chain(length, periodic):
    matrix, first_spin = hamiltonian_of(chain(length, periodic=periodic, shift=2), 2**length)
    np.testing.assert_allclose(matrix, xxz(length, periodic) + 2 * np.eye(2**length), atol=1e-15)
    assert first_spin.tolist() == np.diag(on_sites(length, {0: SZ})).tolist()


@pytest.mark.parametrize(("length", "up"), [(4, 2), (6, 2), (6, 3), (7, 5)])
def test_a_sector_is_the_projected_chain(length, up):
    words = [word for state in range(2**length) if (word := f"{state:0{length}b}").count("0") == up]
    orbits = sorted({tuple(sorted({int(word[n:] + word[:n], 2) for n in range(length)})) for word in words})
    basis = np.array([np.isin(np.arange(2**length), orbit) / len(orbit) ** 0.5 for orbit in orbits])
    matrix, first_spin = hamiltonian_of(chain(length, kind="xxz_sector", N=up), len(orbits))
    np.testing.assert_allclose(matrix, basis @ xxz(length) @ basis.T, atol=1e-14)
    np.testing.assert_allclose(first_spin, np.diag(basis @ on_sites(length, {0: SZ}) @ basis.T), atol=1e-15)


def test_normalised_states_and_densities():
    case = {
        "state_real": [3, 0],
        "state_imag": [0, 4],
        "times": [2],
        "hamiltonian": {"kind": "diagonal", "values": [1, 5]},
    }
    state = np.array([0.6 * np.exp(-2j), 0.8j * np.exp(-10j)])
    np.testing.assert_allclose(solve(case).states, [5 * state])
    np.testing.assert_allclose(solve(case | {"options": {"normalize_output": True}}).states, [state])
    density = solve(case | {"observable": "density", "normalize_density": True}).states
    np.testing.assert_allclose(density, [np.outer(state, state.conj()).ravel("F")])


def write(path, **contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomlkit.dumps({"schema_version": 1, "check": "a-b", **contents}))


def results(error=0.0, **changes):
    start = np.array([0.6, 0.8j, 0, 0])
    states = np.array([expm(-1j * time * xxz(2)) @ start for time in TIMES])
    spin = (np.abs(states) ** 2 @ np.diag(on_sites(2, {0: SZ}))).tolist()
    first, second = (
        {"times": TIMES, "states_real": (states.real + shift).tolist(), "states_imag": states.imag.tolist()}
        for shift in (0.0, error)
    )
    first |= {"observables": {"magnetization_site1": spin}, "diagnostics": {"served": 2}} | changes
    return [
        {"id": "api", "statuses": {"call": "Error", "matvec_budget": "?"}},
        first | {"id": "a"},
        second | {"id": "b"},
    ]


@pytest.fixture
def edkit(task):
    case = {"state_real": [0.6, 0, 0, 0], "state_imag": [0, 0.8, 0, 0], "times": TIMES, "hamiltonian": chain(2)}
    needs = {"served": {"min": 2}, "matvecs": {"max": 0}}
    cases = [
        case | {"id": "a", "measure": ["magnetization_site1"], "diagnostic_requirements": needs},
        case | {"id": "b"},
        {"id": "api", "mode": "api", "expected_statuses": {"call": "Error"}},
    ]
    crossed = [{"kind": "same_state_by_time", "case_a": "a", "case_b": "b"}]
    write(task.check / "ic/nominal/input.toml", cases=cases, cross_checks=crossed)
    write(task.ours / "result.toml", cases=results())
    exact = {f"{name}_atol": 1e-6 for name in ("state", "l2", "norm", "energy", "observable")} | {"cross_l2_atol": 1e-8}
    files = [{"path": "result.toml", "format": "toml-complex-state"}]
    return task.set(EDKIT, {"comparison": {"atol": 1e-3, "files": files, "scientific": exact}})


@pytest.mark.parametrize(
    ("cases", "result", "cause"),
    [
        (results(1e-9), PASSED, ""),
        (results(1e-7), DIVERGED, "against b"),
        (results(1e-4), DIVERGED, "exact_evolution"),
        (results(1.7e308), DIVERGED, "b"),
        (results(observables={"magnetization_site1": [0, 0]}), DIVERGED, "observable"),
        (results(diagnostics={"served": 1}), DIVERGED, "served"),
        (results(diagnostics={"served": True}), MALFORMED, "served"),
        (results(times=[0.0, 0.8]), MALFORMED, "times"),
        (results(states_imag=[["0"] * 4] * 2), MALFORMED, "finite"),
        (results(states_imag=[[0] * 4]), MALFORMED, "shape"),
        (results(observables={}), MALFORMED, "magnetization"),
        ([{"id": "api"}, *results()[1:]], MALFORMED, "call"),
        ([*results(), results()[1]], MALFORMED, "cases"),
        ([1], MALFORMED, "result.toml"),
    ],
)
def test_states(edkit, cases, result, cause):
    write(edkit.theirs / "result.toml", cases=cases)
    assert edkit.result() == result
    assert cause in edkit.grade().cases["a-b"].cause


@pytest.mark.parametrize(
    ("marker", "result"), [("ic=x\nic = altbuild", PASSED), ("ic=variant", MALFORMED), ("", MALFORMED)]
)
def test_the_marker_names_the_input(edkit, marker, result):
    (edkit.theirs / "run.ok").write_text(marker)
    assert edkit.result() == result


@pytest.mark.parametrize("cases", [results(1e-4), [1]])
def test_a_wrong_reference_raises(edkit, cases):
    write(edkit.ours / "result.toml", cases=cases)
    with pytest.raises(sv.TaskError, match="the reference"):
        edkit.grade()


def test_a_floor_goes_stale_with_the_input(edkit):
    (edkit.theirs / "run.ok").unlink()
    floor = edkit.verifier().measure_floor(edkit.candidate)
    write(edkit.check / "ic/nominal/input.toml", cases=[])
    with pytest.raises(sv.TaskError, match="another rubric"):
        edkit.verifier(floor=floor)


@pytest.mark.parametrize(("error", "result"), [(7e-4 + 7e-4j, PASSED), (8e-4 + 8e-4j, DIVERGED), (np.nan, MALFORMED)])
def test_binary_states(task, error, result):
    write(task.check / "ic/nominal/input.toml", cases=[{"id": "q", "times": TIMES, "hamiltonian": chain(2)}])
    write(task.ours / "result.toml", case="q", dimension=4, times=TIMES, states_file="states.bin")
    np.ones(8, "<c16").tofile(task.ours / "states.bin")
    task.set(
        EDKIT, {"comparison": {"atol": 1e-3, "files": [{"path": "states.bin", "format": "f64-complex-interleaved"}]}}
    )
    np.full(8, 1 + error, "<c16").tofile(task.theirs / "states.bin")
    assert task.result() == result


@pytest.mark.parametrize("part", ["a.", '"a,\\"" . ', "'.'."])
def test_a_deep_key_is_refused_unparsed(edkit, part):
    (edkit.theirs / "result.toml").write_text(f"{part * 100}z = 1")
    assert "nested more than 32 deep" in edkit.grade().cases["a-b"].cause
