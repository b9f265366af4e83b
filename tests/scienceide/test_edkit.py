import os
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest
import tomlkit
from scipy.linalg import expm

import sciverify as sv
from sciverify.data import limits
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


BINARY = {"case": "q", "dimension": 4, "times": TIMES, "states_file": "states.bin"}


@pytest.fixture
def binary(task):
    write(task.check / "ic/nominal/input.toml", cases=[{"id": "q", "times": TIMES, "hamiltonian": chain(2)}])
    write(task.ours / "result.toml", **BINARY)
    np.ones(8, "<c16").tofile(task.ours / "states.bin")
    files = [{"path": "result.toml"}, {"path": "states.bin", "format": "f64-complex-interleaved"}]
    return task.set(EDKIT, {"comparison": {"atol": 1e-3, "files": files, "scientific": {}}})


@pytest.mark.parametrize(("error", "result"), [(7e-4 + 7e-4j, PASSED), (8e-4 + 8e-4j, DIVERGED), (np.nan, MALFORMED)])
def test_binary_states(binary, error, result):
    np.full(8, 1 + error, "<c16").tofile(binary.theirs / "states.bin")
    assert binary.result() == result


@pytest.mark.parametrize(
    "change",
    [
        {"check": "other"},
        {"case": "p"},
        {"dimension": 8},
        {"dimension": 4.0},
        {"states_file": "x"},
        {"times": [0.0]},
        {"schema_version": 2},
        {"schema_version": True},
    ],
)
def test_binary_states_are_described_as_the_input_asks(binary, change):
    write(binary.theirs / "result.toml", **BINARY | change)
    assert binary.result() == MALFORMED
    assert next(iter(change)) in binary.case().cause


def test_binary_states_are_no_link(binary):
    (binary.theirs / "states.bin").rename(binary.theirs / "moved")
    (binary.theirs / "states.bin").symlink_to("moved")
    assert binary.result() == MALFORMED


def test_binary_states_are_watched_while_they_are_read(binary):
    def rewrite(_):
        os.utime(binary.theirs / "states.bin", (1, 1))

    progress = SimpleNamespace(frame=lambda *_: None, values=rewrite)
    assert "changed while" in binary.verifier().grade(binary.theirs.parent, progress=progress).cases["a-b"].cause


def test_the_references_binary_states_fit_the_input(binary):
    np.ones(4, "<c16").tofile(binary.ours / "states.bin")
    with pytest.raises(sv.TaskError, match=r"states\.bin"):
        binary.grade()


@pytest.mark.parametrize("part", ["a.", '"a,\\"" . ', "'.'."])
def test_a_deep_key_is_refused_unparsed(edkit, part):
    (edkit.theirs / "result.toml").write_text(f"{part * 100}z = 1")
    assert "nested more than 32 deep" in edkit.grade().cases["a-b"].cause


API = {"id": "api", "mode": "api"}
AT_REST = {"state_real": [1, 0, 0], "state_imag": [0, 0, 0], "times": [0]}
AT_REST["hamiltonian"] = {"kind": "dense", "real": np.eye(3).tolist()}
SPIN = {"measure": ["magnetization_site1"]}


def state(name, first=1.0, size=3):
    return {"id": name, "times": [0], "states_real": [[first] + [0] * (size - 1)], "states_imag": [[0] * size]}


def posed(task, cases, results, crossed=(), **comparison):
    """A task with this input, whose reference gives these results."""
    write(task.check / "ic/nominal/input.toml", cases=cases, **{"cross_checks": crossed} if crossed else {})
    write(task.ours / "result.toml", cases=results)
    return task.set(
        EDKIT, {"comparison": {"files": [{"path": "result.toml", "format": "toml-complex-state"}], **comparison}}
    )


@pytest.fixture
def pair(task):
    """Two states behind a case that has none. No oracle judges them."""
    cases = [API, AT_REST | {"id": "a"}, AT_REST | {"id": "b"}]
    return posed(task, cases, [API, state("a"), state("b")], rtol=0.5, case_overrides={"b": {"rtol": 0.125}})


@pytest.mark.parametrize(("a", "b", "failing", "fraction"), [(1.5, 1.0625, "", 1), (2, 1, "a", 2), (1.5, 1.5, "b", 4)])
def test_each_case_has_its_own_bound(pair, a, b, failing, fraction):
    write(pair.theirs / "result.toml", cases=[state("b", b), state("a", a), API])
    assert pair.failures() == [("out_of_bound", "result.toml", name) for name in failing]
    case = pair.case()
    assert case.details == {"value": fraction, "bound_fraction": fraction, "distance": a - 1}
    assert [one.worst.index for one in case.comparison.failures] == [{"time": 0, "element": 0}] * len(failing)
    assert [series.name for series in case.comparison.series] == ["result.toml"]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"check": "other"}, "check"),
        ({"cases": [API | {"id": "x"}, state("a"), state("b")]}, "cases"),
        ({"cases": [API, state("a"), state("b", size=2)]}, "b: states_real"),
    ],
)
def test_results_are_those_of_the_input(pair, contents, cause):
    write(pair.theirs / "result.toml", **{"cases": [API, state("a"), state("b")], **contents})
    assert pair.result() == MALFORMED
    assert cause in pair.case().cause


@pytest.mark.parametrize(("b", "outcome"), [(None, "missing"), (AT_REST | {"state_real": [1, 0]}, "wrong_shape")])
def test_a_variant_is_still_held_against_the_reference(pair, b, outcome):
    write(pair.check / "ic/variant/input.toml", cases=[AT_REST | {"id": "a"}, *([b | {"id": "b"}] if b else [])])
    write(pair.theirs / "result.toml", cases=[state("a"), *([state("b", size=2)] if b else [])])
    (pair.theirs / "run.ok").write_text("ic=variant\nic=x=nominal\nic=variant")
    assert pair.failures() == [(outcome, "result.toml", "")]


def test_the_marker_is_split_at_its_first_equals_sign(pair):
    (pair.theirs / "run.ok").write_text("ic=nominal\nic=x=y")
    assert pair.failures() == [("unreadable", "", "")]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda task: (task.ours / "run.ok").write_text("ic=variant"), "nominal"),
        (lambda task: write(task.check / "ic/variant/input.toml", schema_version=2), "variant"),
        (lambda task: task.amend("comparison", case_overrides={"c": {}}), "names c"),
        (lambda task: task.amend("comparison", rtol=0), "both 0"),
        (
            lambda task: write(task.ours / "result.toml", cases=[API | {"statuses": {"x": 1}}, state("a"), state("b")]),
            "api/x",
        ),
        (lambda task: posed(task, [API], [API]), "no state"),
    ],
)
def test_an_unsound_task_raises(pair, spoil, cause):
    spoil(pair)
    with pytest.raises(sv.TaskError, match=cause):
        pair.grade()


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"low": 1, "high": 3, "n": 2.0}, None),
        ({"low": 0.5}, "low"),
        ({"high": 3.5}, "high"),
        ({"n": 1}, "n"),
        ({"statuses": {"n": "bad"}}, "n"),
        ({"statuses": {"n": "ok", "more": "ok"}}, "more"),
    ],
)
def test_statuses_and_diagnostics_meet_the_input(task, change, failure):
    needs = {"matvecs": {"max": 0}, "low": {"min": 1}, "high": {"max": 3}, "n": {"eq": 2}}
    right = {"statuses": {"n": "ok"}, "low": 2, "high": 2, "n": 2}

    def result(said):
        return [API | {"statuses": said["statuses"], "diagnostics": said}]

    posed(task, [API | {"expected_statuses": {"n": "ok"}, "diagnostic_requirements": needs}], result(right))
    write(task.theirs / "result.toml", cases=result(right | change))
    assert task.failures() == [("wrong_label", "result.toml", f"api/{failure}")] * bool(failure)
    assert task.case().details == {"value": 0, "bound_fraction": 0, "distance": 0}
    write(task.theirs / "result.toml", cases=[API | {"statuses": {"n": "ok"}}])
    assert (task.failures(), task.case().cause) == ([("missing", "", "")], "result.toml: api does not report high")


def test_a_measure_must_be_delivered_even_without_an_oracle(task):
    posed(task, [AT_REST | SPIN | {"id": "a"}], [state("a") | {"observables": {"magnetization_site1": [1]}}], atol=1)
    task.edit("result.toml", b"site1 = [1]", b"site1 = [1, 1]")
    assert task.result() == MALFORMED
    assert "a: magnetization_site1" in task.case().cause


@pytest.mark.parametrize(("terms", "name"), [(AT_REST, "magnetization_site1"), ({"hamiltonian": chain(2)}, "other")])
def test_the_oracle_measures_only_the_first_spin_of_a_chain(task, terms, name):
    case = {"id": "a", "state_real": [1, 0, 0, 0], "state_imag": [0] * 4, "times": [0], "measure": [name]} | terms
    result = state("a", size=len(case["state_real"])) | {"observables": {name: [0.5]}}
    with pytest.raises(sv.TaskError, match="only magnetization_site1"):
        posed(task, [case], [result], atol=1, scientific={"observable_atol": 1}).grade()


@pytest.mark.parametrize(("error", "failing"), [(0, []), (0.25, ["energy", "l2", "norm", "trace"])])
def test_a_density_has_the_square_of_the_dimension_and_a_trace(task, error, failing):
    case = AT_REST | {"id": "a", "observable": "density", "dimension": 3, "normalize_density": False}
    case["hamiltonian"] = {"kind": "diagonal", "values": [0, 1, 2]}
    posed(task, [case], [state("a", size=9)], atol=1, scientific={"state_atol": 1})
    write(task.theirs / "result.toml", cases=[state("a", size=9) | {"states_real": [[1, 0, 0, 0, error, 0, 0, 0, 0]]}])
    assert sorted(name for *_, name in task.failures()) == [f"a/{name}" for name in failing]


def test_a_cross_check_with_no_bound_is_exact(task):
    crossed = [{"kind": "same_state_by_time", "case_a": "a", "case_b": "b"}]
    cases = [AT_REST | {"id": name} for name in "ab"]
    posed(task, cases, [state("a"), state("b")], crossed, atol=1, scientific={"state_atol": 1, "norm_atol": 1})
    write(task.theirs / "result.toml", cases=[state("a", 1.5), state("b")])
    assert sorted(name for *_, name in task.failures()) == ["a/against b", "a/l2"]


@pytest.mark.parametrize(
    ("filling", "spare"), [(b" " * 30_000, 50_000), (b"#" + b"." * 5_000, 0)], ids=["long", "dots"]
)
def test_toml_costs_more_of_the_spare_bytes_than_a_table(pair, monkeypatch, filling, spare):
    monkeypatch.setattr(limits, "SPARE_BYTES", spare)
    pair.edit("result.toml", b"\n", filling + b"\n")
    assert "far more than" in pair.case().cause
