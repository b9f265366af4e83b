import json

import numpy as np
import pytest
import stim
from checks.judging import judge, measured, sample, sinter, surface_code, write_shots

import sciverify as sv
from sciverify.data.findings import Outcome
from sciverify.reports.text import comparison_text


@pytest.fixture
def reference(tmp_path):
    return write_shots(tmp_path / "reference" / "case", sample(surface_code(), 5000, 0), surface_code())


@pytest.mark.parametrize("case", ["surface-d3", "repetition-d3"])
@pytest.mark.parametrize("model", [False, True])
def test_the_corpus(corpus, case, model):
    runs = corpus / "stim" / "runs" / case
    rules = [{"match": "shots", "check": "shots", "model": str(runs / "reference" / "model.dem")}] * model
    for name, truth in json.loads((runs / "truth.json").read_text())["variants"].items():
        comparison = judge(runs / name / "shots.b8", runs / "reference" / "shots.b8", *rules)
        if truth["equivalent"] or truth["detectable"] or "too-few" in name:
            assert comparison.passed == truth["equivalent"], name


@pytest.mark.parametrize("format", ["b8", "01", "r8", "hits"])
def test_other_shots_pass_by_default_in_any_format(tmp_path, reference, format):
    candidate = write_shots(tmp_path / "candidate", sample(surface_code(), 5000, 1), format=format)
    comparison = sv.compare(candidate, reference)
    assert comparison.passed
    assert comparison == sv.compare(candidate, reference)
    assert "would show" in comparison_text(comparison)
    assert not judge(candidate, reference, check="pointwise").passed


def test_an_array_of_bits_can_stand_for_a_file(reference):
    assert sv.compare(sample(surface_code(), 5000, 1), reference).passed
    assert sv.compare(sample(surface_code(), 5000, 1)[:, 1:], reference).outcome is Outcome.WRONG_SHAPE


def stuck(bits):
    bits[:, 5] = 0


def decoupled(bits):
    bits[:, -1] = np.roll(bits[:, -1], 1)


def repeated(bits):
    bits[2500:] = bits[:2500]


@pytest.mark.parametrize(
    ("spoil", "test", "label"), [(stuck, "bits", "D5"), (decoupled, "pairs", "& L0"), (repeated, "repeats", "repeated")]
)
def test_each_defect_is_named(tmp_path, reference, spoil, test, label):
    spoil(bits := sample(surface_code(), 5000, 1))
    statistic = measured(sv.compare(write_shots(tmp_path / "candidate", bits), reference))[test]
    worst = statistic.rates[0]
    assert not statistic.passed
    assert label in worst.label
    assert worst.candidate.low <= worst.candidate.rate < worst.candidate.high < worst.reference.low


def test_slightly_more_noise_shows_in_the_number_of_ones():
    circuits = surface_code(5, 5, 0.0054), surface_code(5, 5)
    found = measured(judge(*(sample(one, 20_000, seed) for seed, one in enumerate(circuits)), check="shots"))
    assert found["bits"].passed
    assert not found["the number of ones in a shot"].passed


def test_the_shot_count(tmp_path, reference):
    few, many = (write_shots(tmp_path / f"{shots}", sample(surface_code(), shots, 1)) for shots in (4999, 60_000))
    assert sv.compare(few, reference).cause == "shots: it has 4,999 shots, and 5,000 are needed"
    assert judge(few, reference, check="shots", shots=1000).passed
    assert not judge(reference, reference, check="shots", shots=6000).passed
    assert "first 50,000 shots" in sv.compare(many, reference).notes[0]


def test_a_model_shows_smaller_changes_and_must_fit_the_reference(tmp_path, reference):
    rubric = reference.parent / "rubric.toml"
    rubric.write_text('version = 1\n[[rule]]\nmatch = "shots"\ncheck = "shots"\nmodel = "shots.dem"\n')
    candidate = write_shots(tmp_path / "candidate", sample(surface_code(), 5000, 1))
    with_model, without = (measured(sv.compare(candidate, reference, rubric=one))["bits"] for one in (rubric, None))
    assert with_model.passed
    assert with_model.detectable < 0.75 * without.detectable
    for circuit, message in ((surface_code(noise=0.01), "do not fit the model"), (surface_code(rounds=4), "25 bits")):
        circuit.detector_error_model().to_file(tmp_path / "other.dem")
        with pytest.raises(sv.TaskError, match=message):
            judge(tmp_path / "nothing", reference, check="shots", model=str(tmp_path / "other.dem"))


@pytest.mark.parametrize("model", [False, True])
def test_the_chosen_pairs_of_a_wide_shot_see_a_broken_correlation(tmp_path, model):
    circuit = surface_code(7, 25, 0.003)
    reference = write_shots(tmp_path / "reference", sample(circuit, 20_000, 0), circuit)
    rule = {"check": "shots", **({"model": str(reference.with_suffix(".dem"))} if model else {})}
    bits = sample(circuit, 20_000, 1)
    assert judge(write_shots(tmp_path / "right", bits), reference, **rule).passed
    for bit in (30, 511, 1100):
        spoilt = bits.copy()
        spoilt[:, bit] = np.roll(bits[:, bit], 1)
        assert f"D{bit}" in judge(write_shots(tmp_path / f"{bit}", spoilt), reference, **rule).cause


def test_few_shots_with_rare_ones_are_rejected_no_more_often_than_stated():
    bits = sample(surface_code(), 60_000, 0).reshape(300, 2, 100, -1)
    rejected = sum(not judge(*pair, top={"false_reject_rate": 0.05}, check="shots").passed for pair in bits)
    assert rejected <= 15


def test_too_few_shots_cannot_be_passed_by_empty_ones(tmp_path):
    bits = sample(surface_code(), 20, 0)
    reference = write_shots(tmp_path / "reference" / "case", bits, surface_code())
    assert not sv.compare(write_shots(tmp_path / "empty", bits & False), reference).passed
    assert "says little" in sv.compare(reference, reference).notes[0]
    with pytest.raises(sv.TaskError, match="too few"):
        sv.grade(tmp_path / "reference", tmp_path / "reference")


@pytest.mark.parametrize(
    ("counts", "keys", "passed"),
    [
        ((100_000, 1050, 500), {}, True),
        ((10**12, 10**10, 5 * 10**9), {}, True),
        ((100_000, 1400, 500), {}, False),
        ((100_000, 0, 500), {}, False),
        ((100_000, 500, 50_000), {}, False),
        ((100_000, 0, 100_000), {}, False),
        ((97_000, 1000, 500), {}, False),
        ((97_000, 1000, 500), {"errors": 1000}, True),
        ((97_000, 990, 500), {"errors": 1000}, False),
        ((50_000, 500, 250), {"shots": 50_000}, True),
    ],
)
def test_sinter_statistics_compare_by_rate(tmp_path, counts, keys, passed):
    reference = sinter(tmp_path / "reference", (100_000, 1000, 500))
    rules = [{"match": "*", "check": "error_rate", **keys}] * bool(keys)
    assert judge(sinter(tmp_path / "candidate", counts), reference, *rules).passed == passed


def test_grading_needs_one_task_with_enough_errors(tmp_path):
    weak, strong = (10_000, 3, 0), (10_000, 300, 0)
    assert sv.grade(*[sinter(tmp_path / "both" / "case", weak, strong).parent] * 2).reward == 1
    with pytest.raises(sv.TaskError, match="3 errors are too few"):
        sv.grade(*[sinter(tmp_path / "weak" / "case", weak).parent] * 2)


def test_real_sinter_statistics(corpus):
    folder = corpus / "stim" / "formats" / "sinter"
    assert sv.compare(folder / "stats-rerun.csv", folder / "stats.csv").passed
    assert not sv.compare(folder / "stats-noise-x1.5.csv", folder / "stats.csv").passed


def test_repeats_are_found_among_a_share_of_the_hashes(monkeypatch):
    monkeypatch.setattr("sciverify.comparators.checks.shots._MOST_HASHES", 500)
    reference, candidate = np.random.default_rng(0).random((2, 5000, 100)) < 0.2
    assert 0.08 < measured(judge(candidate, reference, check="shots"))["repeats"].candidate < 0.12
    repeated(candidate)
    assert not measured(judge(candidate, reference, check="shots"))["repeats"].passed


def with_stray_flip(circuit, qubits):
    """An X on the data qubits with these places, just before they are measured."""
    *steps, last = str(circuit.flattened()).rpartition("\nM ")
    targets = last.split("\n")[0].split()
    return stim.Circuit(f"{steps[0]}\nX {' '.join(targets[place] for place in qubits)}\nM {last}")


def measure(folder, circuit, shots, seed):
    return write_shots(folder, circuit.compile_sampler(seed=seed).sample(shots), format="01")


@pytest.mark.parametrize(("distance", "shots", "noise"), [(5, 200, 0), (7, 5000, 0), (15, 2000, 0), (5, 5000, 1e-4)])
def test_a_flipped_parity_of_random_bits_fails(tmp_path, distance, shots, noise):
    circuit = surface_code(distance, 3, noise)
    reference = measure(tmp_path / "reference", circuit, shots, 0)
    assert sv.compare(measure(tmp_path / "right", circuit, shots, 1), reference).passed
    wrong = measure(tmp_path / "wrong", with_stray_flip(circuit, [distance**2 // 2]), shots, 1)
    parities = measured(sv.compare(wrong, reference))["parities"]
    assert not parities.passed and abs(parities.candidate - parities.reference) > 0.95


@pytest.mark.parametrize("qubits", [[24], range(3, 49, 7)], ids=["detector", "observable"])
def test_the_circuit_beside_noisy_measurements_gives_their_parities(tmp_path, qubits):
    circuit = surface_code(7, 3, 0.02)
    reference = measure(tmp_path / "reference", circuit, 3000, 0)
    circuit.to_file(reference.with_name("memory.stim"))
    assert sv.compare(measure(tmp_path / "right", circuit, 3000, 1), reference).passed
    assert " ^ M" in sv.compare(measure(tmp_path / "wrong", with_stray_flip(circuit, qubits), 3000, 1), reference).cause


def test_grading_takes_parities_from_the_references_circuit(tmp_path):
    circuit = surface_code(7, 3, 0.02)
    for seed, (name, run) in enumerate(
        {"reference": circuit, "right": circuit, "wrong": with_stray_flip(circuit, [24])}.items()
    ):
        circuit.to_file(measure(tmp_path / name / "case", run, 3000, seed).with_name("memory.stim"))
    assert [sv.grade(tmp_path / name, tmp_path / "reference").reward for name in ("right", "wrong")] == [1, 0]


def test_parities_are_found_among_more_bits_than_there_are_shots():
    reference, right, wrong = sides = np.random.default_rng(0).random((3, 200, 2000)) < 0.5
    sides[..., 1500] = sides[..., 1480] ^ sides[..., 1490]
    wrong[:, 1500] ^= True
    assert judge(right, reference, check="shots").passed
    assert "bit 1480 ^ bit 1490 ^ bit 1500 is 1, against 0" in judge(wrong, reference, check="shots").cause


def test_parities_that_were_constant_by_luck_fail_no_more_runs_than_stated():
    pairs = np.random.default_rng(0).random((100, 2, 24, 60)) < 0.5
    found = [measured(judge(*pair, top={"false_reject_rate": 0.08}, check="shots")) for pair in pairs]
    assert sum(not one["parities"].passed for one in found) <= 3
