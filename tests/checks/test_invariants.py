import h5py
import numpy as np
import pytest
from checks.judging import frames, judge, lorenz_96, measured, table

import sciverify as sv
from sciverify.data.findings import Outcome
from sciverify.testing.writers import write_athdf, write_hst

CUBE = np.random.default_rng(0).uniform(1, 2, (4, 8, 16))


def write_run(folder, arrays, block=None, leaves=(None, None), system=None):
    folder.mkdir()
    for number, values in enumerate(arrays):
        path = folder / f"run.out1.{number:05}.athdf"
        write_athdf(path, {"rho": values}, block, time=number, leaves=leaves[number])
        if system:
            with h5py.File(path, "r+") as file:
                file.attrs["Coordinates"] = np.bytes_(system)
    return folder


def history(path, times, **columns):
    write_hst(path, {"time": times, **{name: column(times) for name, column in columns.items()}})
    return path


def test_drift_fails_from_the_frame_in_which_the_total_leaks():
    arrays = [np.roll(CUBE, shift) for shift in range(5)]
    leaking = [values * (1 + 1e-6 * (number >= 3)) for number, values in enumerate(arrays)]
    comparison = judge(frames(range(5), leaking), frames(range(5), arrays), check="drift", rtol=1e-9)
    assert comparison.series[0].failed == (3, 4)
    assert measured(comparison)["the drift of the total"].candidate == pytest.approx(1e-6 * CUBE.sum())
    with pytest.raises(sv.TaskError, match="the reference itself drifts"):
        judge(frames(range(5), arrays), frames(range(5), leaking), check="drift", rtol=1e-9)


def test_a_conserved_number_may_be_constant_but_must_be_the_references():
    reference = 5 + 1e-7 * np.sin(np.arange(30))
    assert judge(np.full(30, 5.0), reference, check="drift", rtol=1e-6).passed
    assert "the first total is 6" in judge(np.full(30, 6.0), reference, check="drift", rtol=1e-6).cause


def test_stol_serves_a_total_of_zero_and_squared_a_norm():
    x, t = np.arange(32) * np.pi / 16, np.arange(9.0)[:, None]
    assert judge(np.sin(x - 1.1 * t), np.sin(x - t), check="drift", stol=1e-12).passed
    assert not judge(np.sin(x - t) + 1e-9 * t, np.sin(x - t), check="drift", stol=1e-12).passed
    psi = np.sin(x - t) * np.exp(1j * t)
    assert judge(1j * psi, psi, check="drift", squared=True, rtol=1e-12).passed
    assert not judge(psi * 0.999**t, psi, check="drift", squared=True, rtol=1e-12).passed


@pytest.mark.parametrize(
    ("system", "radial", "polar"),
    [
        ("cartesian", lambda r: r, lambda angle: angle),
        ("cylindrical", lambda r: r**2 / 2, lambda angle: angle),
        ("spherical_polar", lambda r: r**3 / 3, lambda angle: -np.cos(angle)),
    ],
)
def test_totals_are_weighted_by_volume(tmp_path, system, radial, polar):
    volumes = np.diff(polar(np.linspace(0, 1, 9)))[:, None] * np.diff(radial(np.linspace(0, 1, 17))) / 4
    arrays = [CUBE / volumes, CUBE[:, ::-1, ::-1] / volumes]
    reference = write_run(tmp_path / "reference", arrays, (4, 4, 4), system=system)
    candidate = write_run(tmp_path / "candidate", arrays, (2, 8, 8), system=system)
    comparison = judge(candidate, reference, check="drift", rtol=1e-12)
    assert comparison.passed
    assert measured(comparison)["the first total"].candidate == pytest.approx(CUBE.sum())


def test_another_adaptive_mesh_is_weighted_by_its_own_cells(tmp_path):
    left = [(1, (0, 0, 0)), (1, (0, 0, 1)), (0, (0, 0, 1))]
    right = [(0, (0, 0, 0)), (1, (0, 0, 2)), (1, (0, 0, 3))]
    start = np.repeat(np.arange(1.0, 17), 2).reshape(1, 1, 32)
    later = np.repeat([4.0, 13.0], 16).reshape(1, 1, 32)

    def run(name, last, leaves):
        return write_run(tmp_path / name, [start, last], (1, 1, 8), (left, leaves))

    reference = run("reference", later, left)
    comparison = judge(run("right", later, right), reference, check="drift", rtol=1e-12)
    assert comparison.passed
    assert measured(comparison)["the first total"].candidate == pytest.approx(8.5)
    assert not judge(run("leaking", later * 1.001, right), reference, check="drift", rtol=1e-12).passed
    stretched = run("stretched", later, left)
    with h5py.File(stretched / "run.out1.00001.athdf", "r+") as file:
        file["x1f"][...] = 2 * file["x1f"][...]
    assert judge(stretched, reference, check="drift", rtol=1e-12).outcome is Outcome.WRONG_GRID
    moved = run("moved", later, right)
    with h5py.File(moved / "run.out1.00001.athdf", "r+") as file:
        for name in ("x1f", "x1v"):
            file[name][...] += 5
    assert "along x1v" in judge(moved, reference, check="drift", rtol=1e-12).cause


@pytest.mark.parametrize("written", [frames, table])
@pytest.mark.parametrize(
    "rule", [{"check": "horizon", "until": 0.3}, {"check": "reduce", "statistic": "max", "window": [0, 0.3]}]
)
def test_round_off_moves_no_frame_past_an_end(written, rule):
    times = np.cumsum([0] + [0.1] * 9)
    values = (1 + times)[:, None]
    passed = [
        judge(
            written(times, values + (np.arange(10) == wrong)[:, None]), written(times, values), atol=1e-6, **rule
        ).passed
        for wrong in (3, 4)
    ]
    assert passed == [False, True]


def test_a_state_frozen_while_the_references_mesh_changes_fails(tmp_path):
    coarse = [(1, (0, 0, 0)), (1, (0, 0, 1)), (0, (0, 0, 1))]
    fine = [(1, (0, 0, block)) for block in range(4)]
    start, later = (np.repeat(values, 16).reshape(1, 1, 32) for values in ([1.0, 3.0], [1.5, 2.5]))
    reference = write_run(tmp_path / "reference", [start, later], (1, 1, 8), (coarse, fine))
    frozen = write_run(tmp_path / "frozen", [start, start], (1, 1, 8), (coarse, coarse))
    assert "stopped changing" in judge(frozen, reference, check="drift", rtol=1e-12).cause


def test_weights_come_from_the_reference():
    area = np.arange(1.0, 9)
    reference = {"h": np.array([np.roll(area, shift) / area for shift in range(3)]), "area": area}
    rules = {"match": "area", "skip": True}, {"match": "h", "check": "drift", "weights": "area", "rtol": 1e-12}
    assert judge({"h": reference["h"]}, reference, *rules).passed
    assert not judge({"h": reference["h"] * area, "area": area / area}, reference, *rules).passed
    with pytest.raises(sv.TaskError, match="must name a field"):
        judge(reference, reference, match="h", check="drift", weights="volume", rtol=1)


def test_a_region_holds_the_same_cells_however_the_runs_are_tiled(tmp_path):
    reference = write_run(tmp_path / "reference", [CUBE], (2, 4, 4))
    for column in range(16):
        changed = CUBE.copy()
        changed[1, 5, column] += 1
        candidate = write_run(tmp_path / f"{column}", [changed], (4, 8, 8))
        assert judge(candidate, reference, match="rho", index={"i": [4, 7]}, skip=True).passed == (4 <= column <= 7)


def test_reductions_are_those_of_numpy():
    statistic = ["final", "mean", "min", "max", "std"]
    found = measured(judge(CUBE, CUBE, check="reduce", statistic=statistic, rtol=0)).values()
    assert [one.candidate for one in found] == pytest.approx(
        [CUBE[-1].mean(), CUBE.mean(), CUBE.min(), CUBE.max(), CUBE.std()]
    )
    late = measured(judge(CUBE, CUBE, check="reduce", statistic="mean", window=[2, np.inf], rtol=0))
    assert late["the mean"].candidate == pytest.approx(CUBE[2:].mean())


def test_a_history_may_have_other_steps_but_no_gap_or_early_end(tmp_path):
    reference = history(tmp_path / "reference.hst", np.linspace(0, 10, 101), energy=np.sqrt)

    def compare(times):
        candidate = history(tmp_path / "candidate.hst", times, energy=np.sqrt)
        return judge(candidate, reference, check="reduce", statistic=["mean", "final"], rtol=5e-3)

    assert compare(10 * np.linspace(0, 1, 300) ** 2).passed
    assert measured(compare(np.linspace(0, 20, 2001)))["the final value"].candidate == pytest.approx(10**0.5)
    assert "it ends at 9.9" in compare(np.linspace(0, 9.9, 100)).cause
    assert "near the start" in compare(np.linspace(1, 10, 100)).cause
    assert "gap" in compare(np.array([0, 4.4, 10])).cause


def test_the_damping_rate_of_an_oscillation():
    def run(rate, samples):
        t = np.linspace(0, 30, samples)
        return {"t": t, "u": np.exp(rate * t) * np.cos(1.4 * t)}

    rule = {"check": "rate", "peaks": True, "expected": -0.15, "rtol": 0.005}
    assert judge(run(-0.15, 400), run(-0.15, 150), **rule).passed
    assert not judge(run(-0.153, 400), run(-0.15, 150), **rule).passed
    with pytest.raises(sv.TaskError, match="the reference's own rate"):
        judge(run(-0.15, 400), run(-0.16, 150), **rule)


@pytest.mark.parametrize(
    ("case", "keys", "rate"), [("landau", {"peaks": True}, -0.2045), ("twostream", {"window": [20, 40]}, 0.6401)]
)
def test_the_rates_of_the_vlasov_runs(corpus, case, keys, rate):
    runs, energy = corpus / "gkeyll" / "runs" / f"vlasov-{case}", "*field-energy/*"

    def compare(variant):
        rule = {"match": "*field-energy/component0", "check": "rate", "rtol": 0.01, **keys}
        return judge(runs / variant, runs / "reference", {"match": energy, "skip": True}, rule, top={"include": energy})

    assert all(compare(folder.name) for folder in runs.glob("roundoff-*"))
    assert measured(compare("rerun"))["the rate"].candidate == pytest.approx(rate, abs=1e-4)
    assert "the rate is" in compare("defect-gross-force").cause
    assert compare("stopped-early").outcome is Outcome.MISSING


def test_mass_is_conserved_on_a_real_adaptive_mesh(corpus):
    runs = corpus / "athena" / "runs" / "amr-blast"
    comparison = judge(runs / "reblocked", runs / "reference", top={"include": "rho"}, check="drift", rtol=1e-13)
    assert comparison.passed
    assert measured(comparison)["the first total"].candidate == pytest.approx(1)


def test_a_chaotic_run_is_pointwise_only_up_to_its_horizon():
    t, (reference, perturbed) = lorenz_96(2, 8, 0)
    forced = lorenz_96(1, 8.001, 0)[1][0]
    stretched = np.where(t > 5, 5 + (t - 5) * 1.001, t)

    def compare(u, times=t, until=5):
        return judge({"t": times, "u": u}, {"t": t, "u": reference}, check="horizon", until=until, atol=1e-3)

    assert compare(perturbed).passed
    assert compare(perturbed, stretched).passed
    assert not compare(perturbed, until=40).passed
    assert compare(perturbed, t * 1.001).outcome is Outcome.WRONG_TIME
    assert len(compare(forced).series[0].failed) > 195
    assert "blown up" in compare(np.where(t[:, None] > 30, 100, 1) * perturbed).cause
    assert compare(np.where(t[:, None] > 20.1, perturbed[100], perturbed)).failures[0].frames[0] in (100, 101)
    with pytest.raises(sv.TaskError, match="no frame after the first"):
        compare(perturbed, until=0.1)


def test_a_history_is_interpolated_onto_the_references_times(tmp_path):
    reference = history(tmp_path / "reference.hst", np.linspace(0, 6, 25), energy=np.sin)

    def compare(times, energy=np.sin):
        return judge(
            history(tmp_path / "candidate.hst", times, energy=energy), reference, check="interpolate", atol=1e-4
        )

    assert compare(np.linspace(0, 6.1, 400)).passed
    assert compare(np.linspace(0, 6, 30)).outcome is Outcome.OUT_OF_BOUND
    assert compare(np.linspace(0, 6, 400), lambda t: np.sin(t) + 1e-3 * (t > 5.6)).series[0].failed == (23, 24)
    assert compare(np.linspace(0, 5, 400)).series[0].failed == (21, 22, 23, 24)
    hidden = compare(np.linspace(0, 6, 400), lambda t: np.where(abs(t - 3.12) < 0.01, np.nan, np.sin(t)))
    assert hidden.outcome is Outcome.NON_FINITE


def test_frames_are_interpolated_whatever_their_numbers():
    def run(times):
        return frames(times, [CUBE * (1 + time) for time in times])

    assert judge(run([0, 0.3, 0.9, 1.4, 2.2]), run([0, 1, 2]), check="interpolate", rtol=1e-12).passed
    assert judge(run([0, 0.3, 0.9, 1.4]), run([0, 1, 2]), check="interpolate", rtol=1e-12).series[0].failed == (2,)


def test_the_order_of_a_table_of_errors():
    h = 1 / np.array([16, 32, 64, 128])

    def compare(errors, spacings=h, expected=2):
        rule = {"match": "error", "check": "order", "spacing": "h", "expected": expected, "atol": 0.1}
        return judge({"h": spacings, "error": errors}, {"h": h, "error": h**2}, {"match": "h", "skip": True}, rule)

    assert compare(0.5 * h**2.05).passed
    assert "the order is 1," in compare(h / 128).cause
    assert "largest error" in compare(100 * h**2).cause
    assert compare(h**2, h**2).outcome is Outcome.WRONG_GRID
    with pytest.raises(sv.TaskError, match="own order is 2"):
        compare(h**2, expected=4)


@pytest.mark.parametrize("nodes", [False, True])
def test_the_order_of_solutions_at_several_resolutions(nodes):
    def run(order=2, size=5.0, offset=0.0):
        grids = {n: np.linspace(0, 1, n + 1) if nodes else (np.arange(n) + 0.5) / n for n in (64, 16, 128, 32)}
        return {f"n{n}": np.sin(x) + offset + size * np.cos(x) / n**order for n, x in grids.items()}

    rule = {"check": "order", "expected": 2, "atol": 0.1}
    assert judge(run(size=6), run(), **rule).passed
    assert not judge(run(order=1, size=0.01), run(), **rule).passed
    assert "finest reference" in judge(run(offset=0.01), run(), **rule).cause


def test_a_label_that_the_candidate_lacks_fails(tmp_path):
    reference, candidate = (write_run(tmp_path / name, [CUBE]) for name in ("reference", "candidate"))
    with h5py.File(candidate / "run.out1.00000.athdf", "r+") as file:
        del file.attrs["Coordinates"]
    assert "the coordinate system is not stated" in sv.compare(candidate, reference).cause
