import hashlib
import json
import math

import numpy as np
import pytest

import sciverify as sv
from sciverify.readers.opening import open_run
from sciverify.readers.stim import models, sinter

PARTS = ("measurements", "detectors", "observables")


@pytest.fixture(scope="module")
def folder(corpus):
    return corpus / "stim" / "formats"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def bits_of(path, facts):
    options = {part: facts.get(f"num_{part}", 0) for part in PARTS}
    (series,) = open_run(str(path), reads=[("*", options)]).series.values()
    bits = np.unpackbits(series.frame().fields["shots"].to_numpy(), axis=1, bitorder="little")
    assert not bits[:, series.terms["width"] :].any()
    return bits[:, : series.terms["width"]]


def test_shots(folder, expected):
    assert len(expected["shots"]) > 10
    for facts in expected["shots"].values():
        for name in facts["files"].values():
            bits = bits_of(folder / name, facts)
            assert bits.shape == (facts["shots"], facts["bits_per_shot"]), name
            text = np.column_stack([bits + ord("0"), np.full(len(bits), ord("\n"), np.uint8)]).tobytes()
            assert hashlib.sha256(text).hexdigest() == facts["sha256_of_01"], name


def test_odd_files_are_read_or_refused_as_by_stim(folder, expected):
    for name, facts in expected["invalid"].items():
        if facts["stim_accepts"]:
            bits = bits_of(folder / name, facts)
            assert (len(bits), np.flatnonzero(bits[0]).tolist()) == (facts["shots"], facts["set_bits_of_first_shot"])
        else:
            with pytest.raises(sv.ReadError, match=f"{name.removeprefix('invalid/')}: .*(cut short|runs past)"):
                bits_of(folder / name, facts)


def test_models(folder, expected):
    for name, facts in expected["models"].items():
        detectors, observables, errors = models.parse(str(folder / name))
        assert (detectors, observables) == (facts["num_detectors"], facts["num_observables"])
        assert len(errors) == facts["distinct_symptoms"]
        assert math.fsum(errors.values()) == pytest.approx(facts["sum_of_merged_probabilities"], rel=1e-14)
        for targets, chance in (facts["merged"] or facts["merged_examples"]).items():
            bits = tuple(int(target[1:]) + detectors * (target[0] == "L") for target in targets.split())
            assert errors[bits] == pytest.approx(chance, rel=1e-14)


def test_pairs_of_models(folder, expected):
    for pair in expected["model_pairs"]:
        a, b = folder / pair["a"], folder / pair["b"]
        for sides in ((a, b), (b, a), (sv.read(a), sv.read(b))):
            assert sv.compare(*sides).passed == pair["equivalent"], pair


def test_circuits(folder, expected):
    for name, facts in expected["circuits"].items():
        (series,) = sv.read(folder / name).series.values()
        assert all(series.frame().fields[part].to_numpy() == facts[f"num_{part}"] for part in ("qubits", *PARTS))
    assert sv.compare(folder / "models/repetition-flat.stim", folder / "models/repetition.stim").passed
    assert not sv.compare(folder / "models/surface-long.stim", folder / "models/surface.stim").passed


def test_sinter(folder, expected):
    for name, facts in expected["sinter"].items():
        tasks = sinter.parse(str(folder / name))
        assert len(tasks) == len(facts["tasks"])
        for task in facts["tasks"]:
            metadata = json.dumps(task["json_metadata"], sort_keys=True, separators=(",", ":"))
            counts = {key: task[key] for key in sinter.COUNTS}
            counts |= {f"custom.{key}": count for key, count in task["custom_counts"].items()}
            assert dict(tasks[f"{task['decoder']} {metadata}"]) == counts


@pytest.mark.parametrize(("case", "detectors"), [("repetition-d3", 20), ("surface-d3", 24)])
def test_runs(corpus, case, detectors):
    folder = corpus / "stim" / "runs" / case
    for path in (folder / "reference", folder / "reference" / "shots.b8"):
        shots = sv.read(path)["shots"]
        assert (shots.terms["detectors"], shots.terms["width"]) == (detectors, detectors + 1)
        assert shots.frame().fields["shots"].shape[0] == 20_000
    for variant in json.loads((folder / "truth.json").read_text())["variants"]:
        changed = "nois" in variant or variant == "defect-correlation-split"
        assert sv.compare(folder / variant, folder / "reference", exclude="shots").passed != changed, variant
