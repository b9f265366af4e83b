from dataclasses import replace

import numpy as np
import pytest
from checks.judging import frames, judge

import sciverify as sv
from sciverify.data.findings import Outcome
from sciverify.testing import writers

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


def saved(folder, files):
    folder.mkdir()
    for name, values in files.items():
        if name.endswith(".npy"):
            np.save(folder / name, values)
        else:
            writers.write_mds(folder / name, values)
    return folder


def test_columns_in_different_files_move_together(tmp_path):
    x, mass, order = MATRIX[:, 1:], MATRIX[:, 0], [3, 0, 5, 1, 4, 2]
    reference, right, wrong = (
        saved(tmp_path / str(number), {"x.npy": x[rows], "mass.npy": mass[others]})
        for number, (rows, others) in enumerate([(..., ...), (order, order), (order, ...)])
    )
    assert judge(right, reference, check="unordered").passed
    assert not judge(wrong, reference, check="unordered").passed
    assert judge(wrong, reference, {"match": "x.npy", "check": "unordered"}, match="mass.npy", check="unordered").passed


@pytest.mark.parametrize("check", ["sign", "phase"])
def test_one_frame_in_different_files_shares_its_sign(tmp_path, check):
    def run(name, *signs):
        files = ("U.0000000010", "V.0000000010", "U.0000000020", "V.0000000020")
        return saved(tmp_path / name, {file: sign * MATRIX for file, sign in zip(files, signs, strict=True)})

    reference, wrong = run("reference", 1, 1, 1, 1), run("wrong", 1, 1, 1, -1)
    assert judge(run("right", 1, 1, -1, -1), reference, check=check).passed
    assert not judge(wrong, reference, check=check).passed
    assert judge(wrong, reference, check=check, each="field").passed


@pytest.mark.parametrize("check", ["sign", "unordered"])
def test_files_whose_frames_do_not_correspond_are_refused(tmp_path, check):
    mixed = saved(tmp_path / "mixed", {"U.0000000010": MATRIX, "mass.npy": MATRIX})
    with pytest.raises(sv.TaskError, match="written once"):
        judge(mixed, mixed, check=check)
    run = frames([0, 1], [MATRIX] * 2)
    run.series["slow"] = replace(frames([0, 5], [MATRIX] * 2)["out"], name="slow")
    with pytest.raises(sv.TaskError, match="frame 1 is at another time"):
        judge(run, run, check=check)


def test_times_move_with_their_rows(tmp_path):
    def table(name, times, values):
        np.savez(tmp_path / name, time=times, m=values)
        return tmp_path / name

    times, values, order = np.arange(6.0), MATRIX[:, 0], [3, 0, 5, 1, 4, 2]
    reference, wrong = table("reference.npz", times, values), table("wrong.npz", times, values[order])
    assert judge(table("right.npz", times[order], values[order]), reference, check="unordered").passed
    assert not judge(wrong, reference, check="unordered").passed
    assert not judge(table("late.npz", times + 0.1, values), reference, check="unordered", atol=0.2).passed
    assert judge(wrong, reference, {"match": "time", "skip": True}, check="unordered").passed


def test_coordinates_move_with_their_rows():
    xarray = pytest.importorskip("xarray")
    reference = xarray.Dataset({"m": ("site", MATRIX[:, 0])}, {"lon": ("site", MATRIX[:, 1]), "site": np.arange(6)})
    moved = reference.isel(site=[3, 0, 5, 1, 4, 2]).assign_coords(site=np.arange(6))
    assert judge(moved, reference, check="unordered").passed
    assert not judge(moved.assign_coords(lon=reference.lon), reference, check="unordered").passed


@pytest.mark.parametrize(("dtype", "first"), [(np.int64, 2**60), (np.int64, -(2**63)), (np.uint64, 2**64 - 200)])
def test_rows_are_paired_by_large_ids(dtype, first):
    ids = np.arange(101, dtype=dtype) + dtype(first)
    shuffled = np.random.default_rng(0).permutation(ids)
    assert judge(shuffled, ids, check="unordered", atol=1e-9).passed
    shuffled[0] += dtype(1)
    assert not judge(shuffled, ids, check="unordered", atol=1e-9).passed


def test_a_phase_passes_in_single_precision():
    psi = 0.97 * np.exp(1j * np.random.default_rng(0).uniform(0, 7, 50_000))
    turned = psi * np.exp(0.7j)
    assert judge(turned.astype("c8"), psi.astype("c8"), check="phase").passed
    assert not judge((turned * (1 + 3e-7)).astype("c8"), psi.astype("c8"), check="phase").passed


def test_a_sign_that_alternates_in_a_growing_history_fails_those_rows():
    times = np.arange(101.0)
    reference = {"t": times, "y": 1.01 ** times[:, None] * [1.0, 2.0]}
    rules = [{"match": "y", "check": "sign"}, {"match": "y", "check": "reduce", "statistic": "std", "rtol": 10}]
    candidate = reference | {"y": reference["y"] * (-1.0) ** times[:, None]}
    (series,) = sv.compare(candidate, reference, rubric={"version": 1, "rule": rules}).series
    assert len(series.failed) >= 50


@pytest.mark.parametrize("rule", [{"check": "sign", "each": "row"}, {"check": "unordered"}])
def test_another_rule_cannot_change_what_a_row_is(rule):
    run = {"t": np.arange(9.0), "y": np.arange(27.0).reshape(3, 9)}
    rules = [{"match": "y", **rule}, {"match": "y", "check": "reduce", "statistic": "std", "rtol": 0.1}]
    with pytest.raises(sv.TaskError, match="time first"):
        sv.compare(run, run, rubric={"version": 1, "rule": rules})
