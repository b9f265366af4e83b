import json

import numpy as np
import pytest

import sciverify as sv

LOG = """Started 2026-03-01 12:00:05 on node07
step 1: energy = 1.5D+00, residuals 1e-3 -2.5-100
step 2: energy = 1.25D+00, residuals 1e-6 NaN
wall time 3.2 s
"""
CLUTTER = {
    "athinput.blast": "<mesh>\nnx1 = 64\n",
    "data": " &PARM01\n tRef=20.,10.,\n &\n",
    "pluto.ini": "[Grid]\nX1-grid 1 0.0 400 u 1.0\n",
    "params.txt": "nx 64\nny 64\n",
    "job.log": "1 0.5\n2 0.7\n",
    "slurm-12.out": "1 0.5\n2 0.7\n",
    "run.out": "cycle=1 time=0.1\ncycle=2 time=0.2\n",
    "output.txt": "step t\n" + "1 0.5\n" * 100 + "Finished in 3 s\n",
    "grid.out": "2\n1 0.0 0.5\n2 0.5 1.0\n1\n1 0.0 1.0\n1\n1 0.0 1.0\n",
    "timing.json": '{"wall": 3.2',
    "settings.toml": "threads = 4",
    "empty.dat": "",
    "notes.csv": "name,role\nAda,author\n",
    "restart.bin": b"\0\1\2",
    "solver": b"\x7fELF\2\1\1\0",
}


def test_a_logs_numbers_are_named_by_their_labels(put, values):
    found = values(put("run.log", LOG.replace("NaN", "inf")))
    assert found == {
        "step": [1, 2],
        "energy": [1.5, 1.25],
        "residuals": [1e-3, 1e-6],
        "residuals#2": [-2.5e-100, np.inf],
        "wall time": [3.2],
    }


def test_a_logs_numbers_keep_their_order_and_their_labels_digits(put, values):
    lines = "".join(f"12:00:{n:02} x{n % 2} = {(-3) ** n}\n" for n in range(8))
    assert values(put("run.log", lines)) == {"x0": [1, 9, 81, 729], "x1": [-3, -27, -243, -2187]}


def test_logs_differ_only_in_their_numbers(put):
    reference = put("r.log", LOG)
    later = put("c.log", LOG.replace("03-01 12", "04-02 13").replace("3.2", "9.9").replace("1.5D+00", "1.50"))
    assert "wall time" in sv.compare(later, reference).cause
    assert sv.compare(later, reference, exclude="wall*").passed
    for wrong in (LOG.replace("1.25", "-1.25"), LOG.replace("1.25D+00", "****"), LOG + "step 3\n", ""):
        assert not sv.compare(put("c.log", wrong), reference).passed


def test_a_pattern_picks_numbers(put):
    rubric = {"version": 1, "read": [{"match": "run.log", "pattern": r"energy = (?P<e>[^,]+)"}]}
    assert sv.compare({"e": [1.5, 1.25]}, put("run.log", LOG), rubric=rubric).passed
    rubric["read"][0]["pattern"] = "energy = (.*)"
    with pytest.raises(sv.TaskError, match="named groups"):
        sv.compare({}, put("run.log", LOG), rubric=rubric)


def test_decks_logs_and_programs_are_listed_and_break_nothing(put, tmp_path):
    for side in ("reference", "candidate"):
        put(f"{side}/fort.10", "1.5 2.5\n3.5 4.5\n")
    for name, content in CLUTTER.items():
        put(f"reference/{name}", content)
    comparison = sv.compare(tmp_path / "candidate", tmp_path / "reference")
    assert comparison.passed
    assert comparison.not_compared.keys() == CLUTTER.keys()


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("stdout", "energy 1.5", "stdout/energy"),
        ("run.log", "energy 1.5", "*.log"),
        ("r.json", '{"a": {"energy": 1.5}}', "r.json/a/energy"),
        ("r.toml", "energy = 1.5", "r.toml"),
    ],
)
def test_a_rule_makes_a_log_or_document_count(put, tmp_path, name, content, pattern):
    for side, text in (("reference", content), ("candidate", content.replace("1.5", "1.6"))):
        np.save(put(f"{side}/u.npy"), [1.0])
        put(f"{side}/{name}", text)
    folders = tmp_path / "candidate", tmp_path / "reference"
    assert sv.compare(*folders).passed
    assert not sv.compare(*folders, rubric={"version": 1, "rule": [{"match": pattern, "rtol": 0.01}]}).passed
    assert sv.compare(*folders, rubric={"version": 1, "rule": [{"match": pattern, "rtol": 0.1}]}).passed


def test_a_rule_about_a_series_brings_in_no_log(put, tmp_path):
    np.savez(put("blast.npz"), rho=[1.0])
    put("blast.log", "wall time 3.2")
    rubric = {"version": 1, "rule": [{"match": "blast.*/rho", "rtol": 0.1}]}
    assert "blast.log" in sv.compare(tmp_path, tmp_path, rubric=rubric).not_compared


def test_documents_are_flattened(put, values):
    document = {"m": [[1, 2.5], [3, None]], "runs": [{"n": 1}, {"n": 2}], "ragged": [[1], [2, 3]], "a": {"ok": True}}
    assert values(put("r.json", json.dumps(document))) == {
        "m": [[1, 2.5], [3, None]],
        "runs/n": [1, 2],
        "ragged/length": "2",
        "ragged/0": [1],
        "ragged/1": [2, 3],
        "a/ok": True,
    }
    assert values(put("r.toml", "[[runs]]\nn = 1\n[[runs]]\nn = 2\n")) == {"runs/n": [1, 2]}
    assert values(put("r.jsonl", '{"n": 1}\n\n{"n": 2}\n')) == {"n": [1, 2]}


@pytest.mark.parametrize(
    ("candidate", "reference"),
    [
        ('"diverged"', '"converged"'),
        ("false", '"converged"'),
        ('"1"', "1"),
        ("null", "1"),
        ("true", "false"),
        (2**53, 2**53 + 1),
        (2**70, 2**70 + 1),
        ("[[1], [2, 3], 4]", "[[1], [2, 3]]"),
        ('2, "x": 1', "1"),
        ("[" * 100_000, "1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_documents_that_differ(put, candidate, reference):
    candidate, reference = (put(f"{n}.json", f'{{"x": {one}}}') for n, one in enumerate((candidate, reference)))
    assert not sv.compare(candidate, reference).passed
    assert sv.compare(reference, reference).passed


def test_no_group_of_a_pattern_is_passed_over(put):
    def compare(pattern, mass):
        rubric = {"version": 1, "read": [{"match": "r.log", "pattern": pattern}]}
        return sv.compare(put("c.log", f"e = 1 m = {mass}\nm = 3"), put("r.log", "e = 1 m = 2\nm = 3"), rubric=rubric)

    assert compare(r"e = (?P<e>\S+)|m = (?P<m>\S+)", 2).passed
    assert not compare(r"e = (?P<e>\S+)|m = (?P<m>\S+)", 9).passed
    with pytest.raises(sv.TaskError, match="'m' of the pattern matches nothing"):
        compare(r"e = (?P<e>\S+)|mass = (?P<m>\S+)", 9)


@pytest.mark.parametrize("name", ["a.log", "a.csv"])
def test_checksums_of_64_bits_are_exact(put, name):
    candidate, reference = (put(f"{n}/{name}", f"sum\n5\n{2**64 - n}\n") for n in (1, 2))
    assert not sv.compare(candidate, reference).passed
    assert sv.compare(put(f"3/{name}", f"sum\n5\n+{2**64 - 2}\n"), reference).passed


def test_documents_keep_special_and_exact_numbers(put, values):
    found = values(put("r.json", f'{{"a": [Infinity, -Infinity, 1e20, 1], "b": [0.5, {2**53 + 1}], "c": NaN}}'))
    assert np.isnan(found.pop("c"))
    assert found == {"a": [np.inf, -np.inf, 1e20, 1], "b/length": "2", "b/0": 0.5, "b/1": 2**53 + 1}
    assert values(put("r.toml", "a = [-inf, 5e-324]\nday = 2026-03-01")) == {
        "a": [-np.inf, 5e-324],
        "day": "2026-03-01",
    }


def test_a_bad_line_of_json_is_numbered(put):
    with pytest.raises(sv.ReadError, match="at line 3 "):
        sv.read(put("r.jsonl", '{"n": 1}\n\n{"n": }\n'))


@pytest.mark.parametrize("equals", ["=", "\n=\n", " = # c\n", " # c\n=\n"])
@pytest.mark.parametrize("parts", [12, 13, 79])
def test_dotted_keys_in_nested_tables_crash_nothing(put, equals, parts):
    deep = "u = " + ("{" + ".".join("a" * parts) + equals) * 79 + "1" + "}" * 79
    assert "deep" in sv.compare(put("c.toml", deep), put("r.toml", "u = 1")).cause


def test_a_candidate_cannot_make_half_a_million_tables(put):
    keys = "".join(f"k{n}{'.a' * 30}=1\n" for n in range(15_000))
    assert "450000 dots" in sv.compare(put("c.toml", keys), put("r.toml", "u = 1")).cause


def test_dots_in_a_comment_are_no_key(put, values):
    assert values(put("t.toml", f"# see {'a.' * 40}b\n[run]\nu = 1.5")) == {"run/u": 1.5}
    with pytest.raises(sv.ReadError, match="nested more than"):
        values(put("t.toml", f'u = {{v = """\n#""", {"a." * 40}b = 1}}'))


def test_a_lone_surrogate_is_named(put, values):
    with pytest.raises(sv.ReadError, match="surrogate"):
        values(put("t.json", '{"path": "\\udc80", "u": 1.5}'))


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("w = 1.5 - 0.25im", [1.5, -0.25]),
        ("w = 1.5 - 2.5e-01i", [1.5, -0.25]),
        ("w = 1.5 + 0.25*j", [1.5, 0.25]),
        ("w = - 1.5 - i*0.25", [-1.5, -0.25]),
        ("w =  -  1.5", [-1.5]),
        ("w=- 1.5 - 2.5d-01 i", [-1.5, -0.25]),
    ],
)
def test_a_sign_may_stand_apart_from_its_number(put, values, line, numbers):
    assert [number for (number,) in values(put("a.log", f"{line}\n")).values()] == numbers


def test_a_key_that_only_some_rows_have(put, values, monkeypatch):
    plain, noted = '{"t": 0, "e": 1.5}\n{"t": 1, "e": 2.5}\n', '{"t": 0, "e": 1.5}\n{"t": 1, "e": 2.5, "n": 7}\n'
    result = sv.compare(put("c.jsonl", noted), put("r.jsonl", plain))
    assert result.passed and list(result.not_compared) == ["r.jsonl/1/n"]
    assert sv.compare(*(put(f"{n}.jsonl", rows.replace('"e"', '"length"')) for n, rows in enumerate((noted, plain))))
    assert not sv.compare(put("c.jsonl", noted.replace("2.5", "2.6")), put("r.jsonl", plain)).passed
    assert not sv.compare(put("c.jsonl", plain), put("r.jsonl", noted)).passed
    assert sv.compare(put("c.jsonl", noted), put("r.jsonl", noted)).findings[1].field == "0/t"
    monkeypatch.setattr("sciverify.data.limits.MAX_FIELDS", 5)
    assert values(put("r.jsonl", noted)) == {"t": [0, 1], "e": [1.5, 2.5], "1/n": 7}
    assert sv.compare(put("c.jsonl", noted), put("r.jsonl", noted)).passed
