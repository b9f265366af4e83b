import pytest

import sciverify as sv

MODEL = "error(0.26) D0 D1\nerror(0.05) D1 D2 L0\n"
CIRCUIT = """R 0 1
REPEAT 2 {
  X_ERROR(0.125) 0
  CX 0 1
  M 1
  DETECTOR(1, 0) rec[-1]
}
OBSERVABLE_INCLUDE(1) rec[-1]
"""


@pytest.fixture
def compare(tmp_path):
    def compare(candidate, reference, **options):
        suffix = "dem" if reference.startswith(("error", "detector")) else "stim"
        paths = tmp_path / f"c.{suffix}", tmp_path / f"r.{suffix}"
        for path, text in zip(paths, (candidate, reference), strict=True):
            path.write_bytes(text.encode())
        return sv.compare(*paths, **options)

    return compare


@pytest.mark.parametrize(
    "candidate",
    [
        "error(0.05) L0 D2 ^ D1\nerror(0.1) D1 D0\nerror(0.2) D0 D1 D2 D2",
        "\ufeffERROR[a {tag}](0.26) D0 D1 # {\r\nshift_detectors 1\r\nerror(0.05) D0 D1 L0\r\n",
        MODEL + "error(0) D2\nerror(0.3) D0 D0\ndetector(1, 2) D1",
    ],
)
def test_models_compare_by_meaning(compare, candidate):
    assert compare(candidate, MODEL).passed


@pytest.mark.parametrize(
    ("candidate", "cause"),
    [
        (MODEL.replace("0.26", "0.2600001"), "1 of 2 values"),
        (MODEL.replace("D1 D2", "D0 D2"), "1 missing error: D1 D2 L0; 1 extra error: D0 D2 L0"),
        (MODEL + "error(1e-30) D2", "1 extra error: D2"),
        (MODEL + "detector D3", "the number of detectors is '4'"),
        (MODEL + "\0error(0.5) D0", "NUL"),
        (MODEL + "oops", "Stim cannot parse it"),
        (MODEL + "error[unclosed", "Stim cannot parse it"),
        pytest.param(MODEL + "[" * 1_000_000, "Stim cannot parse it", id="brackets"),
        ("", "the number of detectors is '0'"),
    ],
)
def test_differences_between_models_are_named(compare, candidate, cause):
    assert cause in compare(candidate, MODEL).cause


def test_a_model_without_errors_can_be_compared(compare):
    assert compare("detector D1", "detector D0\ndetector D1").passed
    assert not compare("error(0.1) D1", "detector D1").passed


def test_circuits_compare_by_meaning(compare):
    body = "X_ERROR(0.125) 0\ncnot 0 1 # {\nMZ 1\nDETECTOR(0, 0) rec[-1]\n"
    assert compare("RZ 0\nR 1\nSHIFT_COORDS(1)\n" + body * 2 + "OBSERVABLE_INCLUDE(1) rec[-1]", CIRCUIT).passed


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.125", "0.125000001", "probability: 2 of 2 values"),
        ("(1, 0)", "(2, 0)", "coordinate: 2 of 4 values"),
        ("CX 0 1", "CX 1 0", "CX 1 0 in place of CX 0 1, at unrolled instruction 3"),
        ("REPEAT 2", "REPEAT 3", "the number of measurements is '3'"),
        ("(1) rec[-1]\n", "(1) rec[-1]\nH 0", "H 0 in place of the end"),
    ],
)
def test_differences_between_circuits_are_named(compare, old, new, cause):
    assert cause in compare(CIRCUIT.replace(old, new), CIRCUIT).cause


def test_a_tolerance_loosens_probabilities_but_never_structure(compare):
    assert compare(MODEL.replace("0.26", "0.27"), MODEL, atol=10).passed
    assert not compare(MODEL.replace("D0 D1", "D0 D2"), MODEL, atol=10).passed
    observables = "M 0\nOBSERVABLE_INCLUDE({}) rec[-1]\nOBSERVABLE_INCLUDE(2)"
    assert not compare(observables.format(0), observables.format(1), atol=10).passed


@pytest.mark.parametrize(("reference", "line"), [(MODEL, "error{}(0.1) D0"), (CIRCUIT, "M{} 0")], ids=["dem", "stim"])
@pytest.mark.parametrize(
    ("loops", "tag", "cause"),
    [
        ([10**15], "", "unrolled"),
        (["0" * 200 + "1" + "0" * 15], "", "unrolled"),
        ([1000] * 5, "", "unrolled"),
        ([5000], f"[{'x' * 1_000_000}]", "unrolled"),
        ([1] * 100_000, "", "nested"),
    ],
    ids=["long", "zero-padded", "nested", "long tag", "deep"],
)
def test_huge_loops_are_refused_without_unrolling(compare, reference, line, loops, tag, cause):
    text = "".join(f"repeat {count} {{ # }}\n" for count in loops) + line.format(tag) + "\n}" * len(loops)
    assert cause in compare(text, reference).cause


def test_a_bad_reference_is_a_fault_of_the_task(compare):
    with pytest.raises(sv.TaskError, match="Stim cannot parse it"):
        compare(MODEL, "error(2) D0")


@pytest.mark.parametrize(("candidate", "reference"), [("H[a] 0", "H[b] 0"), ("M[f(1)](0.5) 0", "M[f(2)](0.5) 0")])
def test_tags_count_in_circuits(compare, candidate, reference):
    assert "in place of" in compare(candidate, reference).cause


def test_arguments_are_read_in_full_and_in_order(tmp_path):
    path = tmp_path / "c.stim"
    path.write_text(
        "DETECTOR\nREPEAT 11 {\nDETECTOR(0.123456789)\nSHIFT_COORDS(1)\n}\nQUBIT_COORDS(0, 7) 0\nM(0.123456789) 0"
    )
    fields = sv.read(path)["c.stim"].frame().fields
    assert fields["coordinate"].to_numpy().tolist() == [*(n + 0.123456789 for n in range(11)), 11, 7]
    assert fields["probability"].to_numpy().tolist() == [0.123456789]


def test_shifted_detectors_count_where_they_land(compare):
    assert not compare("error(0.1) D0\nshift_detectors 1\ndetector D1", "error(0.1) D0\ndetector D1").passed
    assert compare("repeat 2 {\nerror(0.1) D0\nshift_detectors 1\n}", "error(0.1) D0\nerror(0.1) D1").passed
