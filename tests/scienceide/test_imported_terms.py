"""What each importer takes from a rubric, and what the strict parsers and the gate say of bad input."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from core.building import field, refusal

from sciverify.comparators.matching import Mismatch
from sciverify.data import limits
from sciverify.data.access import Watch
from sciverify.data.errors import ReadError
from sciverify.data.field import Role
from sciverify.data.findings import Comparison, Finding, Outcome
from sciverify.scoring.profile import RewardTerms, load_profile
from sciverify.scoring.scienceide import athena_files, edkit, gates
from sciverify.scoring.scienceide.arrays import ArrayFile
from sciverify.scoring.scienceide.contract import Tally, is_number, rule_for
from sciverify.scoring.scienceide.extras import extra_rewards
from sciverify.scoring.scienceide.forms import import_rubric, profile_for
from sciverify.scoring.scienceide.gkeyll import pair_in_time
from sciverify.scoring.task import Case
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import Tolerance

BOUND = {"atol": 2, "rtol": 3}
TEXT = ["a", "text", 0, ["#"], [0]]
HISTORY = {"history_atol": 4, "history_rtol": 5}
BAD_FILES = "must name files in the case's folder: at least one, and each only once"


def comparing(**comparison):
    return {"comparison": comparison}


def listing(*files, **keys):
    return comparing(files=[{"path": "a"} | file for file in files], **BOUND, **keys)


def invariant(**keys):
    return comparing(invariants=[{"name": "n", "file": "a"} | keys])


def frames(names, **keys):
    return {"output_contract": {"frames": names}, "tolerances": BOUND, **keys}


@pytest.fixture
def imported(tmp_path):
    def load(form, document, **files):
        (tmp_path / "rubric.json").write_text(json.dumps(document))
        profile = load_profile("standard")._replace(forms=(form,), files=files)
        return import_rubric(str(tmp_path / "rubric.json"), profile)[1]

    return load


def fault(call, *arguments):
    with pytest.raises((ValueError, Mismatch)) as caught:
        call(*arguments)
    return f"{getattr(caught.value, 'outcome', '')}: {caught.value}".removeprefix(": ")


@pytest.mark.parametrize(
    ("form", "document", "terms"),
    [
        ("arrays", listing({}), [[["a", "f64", 0, ["#"], None], 2, 3, "values", 0]]),
        (
            "arrays",
            listing({"format": "f32", "skip_header_bytes": 8}),
            [[["a", "f32", 8, ["#"], None], 2, 3, "values", 0]],
        ),
        (
            "arrays",
            listing({"format": "npy", "skip_header_bytes": 8}),
            [[["a", "npy", 0, ["#"], None], 2, 3, "values", 0]],
        ),
        (
            "arrays",
            listing({"format": "text", "skip_rows": 1, "comments": ["%", "//"], "columns": [0, -1]}),
            [[["a", "text", 1, ["%", "//"], [0, -1]], 2, 3, "values", 0]],
        ),
        ("arrays", listing({"format": "text", "comments": None}), [[["a", "text", 0, [], None], 2, 3, "values", 0]]),
        ("tables", listing({"skip_rows": 1}, key_columns=2), [[["a", "table", 1, ["#"], None], 2, 3, "values", 2]]),
        ("tables", listing({"format": "text"}), [[["a", "table", 0, ["#"], None], 2, 3, "values", 0]]),
        ("statistics", invariant(rtol=3), [[TEXT, 0, 3, "final", 0]]),
        ("statistics", invariant(mode="drift", max_relative_drift=2), [[TEXT, 2, 0, "drift", 0]]),
        (
            "table-statistics",
            invariant(statistic="max", column=1, skip_rows=1, comments="//"),
            [[["a", "table", 0, ["//"], [1]], 0, 0, "max", 0]],
        ),
        (
            "indexed",
            comparing(invariants=[{"name": "n", "index": 4}]),
            [[["output.npy", "npy", 0, ["#"], None], 0, 0, 4, 0]],
        ),
        ("mds", comparing(atol=2), [2, 0, [], [], {}]),
        (
            "mds",
            comparing(**BOUND, files="*", not_graded=["a"], required_fields=["b"], not_graded_records={"c": ["d"]}),
            [2, 3, ["a"], ["b"], {"c": ["d"]}],
        ),
        ("gkeyll", listing({}), [2, 3, 1e-8, [["a", False, 0, {}]]]),
        (
            "gkeyll",
            listing(
                {"format": "gkyl-field-v1", "components_per_sample": 3},
                {"path": "b", "skip_components": [0], "component_tolerances": {"1": {"atol": 4, "rtol": 5}}},
                time_tolerance_fraction=0,
            ),
            [2, 3, 0, [["a", True, 3, {}], ["b", False, 0, {"0": None, "1": [4, 5]}]]],
        ),
        (
            "athena-frames",
            frames(["a"], canonicalization={"wall_timestamp_regexes": ["x+"]}),
            [["a"], ["x+"], "", 0, [], [[2, 3], [0, 0]]],
        ),
        (
            "athena-tables",
            {
                "output_contract": {"history": "h", "expected_final_tab_blocks": 1},
                "tolerances": {
                    "tab_atol": 6,
                    "tab_rtol": 7,
                    "tab_column_groups": [{"columns": [0], **BOUND}],
                    **HISTORY,
                },
            },
            [[], [], "h", 1, [[0]], [[6, 7], [4, 5], [2, 3]]],
        ),
        (
            "edkit-states",
            listing({"format": "toml-complex-state"}, case_overrides={"c": {"atol": 4}}, scientific={"l2_atol": 5}),
            [["variant"], 2, 3, {"c": {"atol": 4}}, {"l2_atol": 5}],
        ),
    ],
)
def test_the_terms_hold_all_that_decides_a_score(imported, tmp_path, form, document, terms):
    (tmp_path / "ic/variant").mkdir(parents=True)
    (tmp_path / "ic/variant/input.toml").write_text("variant")
    contract = imported(form, document)
    assert json.loads(json.dumps(contract.terms(str(tmp_path)))) == terms
    assert isinstance(contract.rubric.tolerance, Tolerance)


@pytest.mark.parametrize(
    ("form", "document", "message"),
    [
        ("arrays", comparing(files=[{"path": "a"}]), "the key 'atol' is missing"),
        ("statistics", invariant(atol=1), "the key 'rtol' is missing"),
        ("gkeyll", listing({"component_tolerances": {"0": {"atol": 1}}}), "the key 'rtol' is missing"),
        ("gkeyll", listing({"component_tolerances": {"0": {"rtol": 1}}}), "the key 'atol' is missing"),
        ("arrays", listing(), "it lists nothing to compare"),
        *(("arrays", listing({"path": path}), f"path={[path]} {BAD_FILES}") for path in ("", "/a", "a/../../b")),
        ("gkeyll", listing({}, {}), f"files=['a', 'a'] {BAD_FILES}"),
        ("athena-frames", frames([]), f"frames=[] {BAD_FILES}"),
        ("athena-frames", frames("a"), "frames='a' must be a list of strings"),
        ("mds", comparing(atol=1, not_graded=[1]), "not_graded=[1] must be a list of strings"),
        ("mds", comparing(atol=1, not_graded_records={"a": 1}), "not_graded_records=1 must be a list of strings"),
        ("arrays", listing({"format": "f16"}), "format='f16' is unknown; use one of npy, text, f64, f32"),
        ("statistics", invariant(mode="x"), "mode='x' is unknown; use one of agreement, drift"),
        ("statistics", invariant(statistic="x"), "statistic='x' is unknown; use one of final, mean, min, max"),
        *(
            (form, document, f"{key}=-1 must be a whole number of at least 0")
            for form, document, key in [
                ("arrays", listing({"skip_header_bytes": -1}), "skip_header_bytes"),
                ("tables", listing({"skip_rows": -1}), "skip_rows"),
                ("tables", listing({}, key_columns=-1), "key_columns"),
                ("indexed", invariant(index=-1), "index"),
                ("gkeyll", listing({"skip_components": [-1]}), "skip_components"),
                ("gkeyll", listing({"components_per_sample": -1}), "components"),
                ("gkeyll", listing({"component_tolerances": {"-1": BOUND}}), "component_tolerances"),
            ]
        ),
        (
            "gkeyll",
            listing({}, time_tolerance_fraction=-1),
            "time_tolerance_fraction=-1 must be a finite number of at least 0",
        ),
        (
            "athena-vtk",
            {
                "expected_final_vtk_blocks": 0,
                "output_contract": {"history": "h"},
                "tolerances": {"vtk_atol": 1, "vtk_rtol": 1, **HISTORY},
            },
            "expected_final_vtk_blocks=0 must be a whole number of at least 1",
        ),
        (
            "athena-frames",
            frames(["a"], canonicalization={"wall_timestamp_regexes": ["*"]}),
            "'*' is not a regular expression: nothing to repeat at position 0",
        ),
    ],
)
def test_a_wrong_rubric_is_named(imported, tmp_path, form, document, message):
    assert refusal(imported, form, document) == f"{tmp_path}/rubric.json: {message}"


def test_a_rubric_must_fit_its_profile(imported, tmp_path):
    path, other = tmp_path / "rubric.json", tmp_path / "other.json"
    assert refusal(profile_for, [path]) == f"{path}: No such file or directory"
    assert refusal(imported, "x", {}).startswith("the profile standard: forms='x' is unknown; ")
    assert refusal(imported, "mds", listing({}), a=1).startswith(
        f"the profile standard does not read {path}; these do: "
    )
    assert refusal(imported, "arrays", listing({}), a=1) == "the profile standard: the form arrays takes no [files]"
    assert refusal(imported, "mds", {}).startswith(f"{path} is in none of the forms of ScienceIDE's rubrics (KeyError")
    assert refusal(imported, "athena-frames", frames(["a"]), stamp="x").endswith(
        ": the profile's stamp needs a group, for the part that stays as written"
    )
    assert ": the profile's [files]: unknown key" in refusal(imported, "athena-frames", frames(["a"]), a=1)
    for document, name in [
        (comparing(required_fields=[], files=[]), "mitgcm"),
        (listing({"path": "a.gkyl", "format": "x"}), "gkeyll-vlasov"),
        (listing({"format": "gkyl-dynvec"}), "gkeyll-vlasov"),
        (listing({"format": "text"}, key_columns=1), "nest-noble-element-microphysics"),
        (frames(["a"]), "athena-relativity"),
    ]:
        other.write_text(json.dumps(document))
        assert profile_for([other]).name == name
    path.write_text("{")
    assert refusal(profile_for, [path]).startswith(f"{path} is not valid JSON")
    path.write_text("{}")
    assert refusal(profile_for, [path]).startswith(f"{path} is in none")
    path.write_text(json.dumps(listing({})))
    assert refusal(profile_for, [path]).startswith("the rubrics do not settle the profile; give --profile as one of ")
    assert (
        refusal(profile_for, [path, other])
        == "no one profile reads all the rubrics; grade those of one environment at a time"
    )


def test_numbers_and_names_are_taken_literally():
    values = 1, 1.5, -(2**1022), 2**1023, -(2**1023), True, "1", np.inf
    assert [is_number(value) for value in values] == [True] * 3 + [False] * 5
    assert rule_for("X*?[0]").match == ("X[*][?][[]0]",)
    assert not rule_for("a").skip


def test_text_arrays_keep_their_columns(tmp_path):
    def parse(text, *terms):
        (tmp_path / "a").write_text(text)
        return ArrayFile("a", *terms).parse(str(tmp_path / "a")).to_numpy().tolist()

    assert parse("title\n1 2 3 % a % b\n", "text", 1, ("%",), (2, 0)) == [[3, 1]]
    assert parse("# a\n\n1 2 3\n4 5\n", "table", 0, (), (-2, 1)) == [[2, 2], [4, 5]]
    assert fault(parse, "# a\n", "text") == fault(parse, "# a\n", "table", 0, (), (0,)) == "it has no rows"
    for column in (2, -3):
        assert fault(parse, "1 2\n", "table", 0, (), (column,)) == f"a row lacks the column {column}"
    assert fault(parse, "1 nan\n", "table", 0, (), (0,)) == "non_finite: it holds a NaN or an infinity"


@pytest.mark.parametrize(
    ("theirs", "ours", "partners"),
    [
        ([0, 2, 10], [2, 10], [1, 2]),
        ([3, 9], [2, 10], [0, 1]),
        ([1, 11], [2, 10], [0, 1]),
        ([0.5, 10], [2, 10], None),
        ([2, 11.25], [2, 10], None),
        ([2, 10], [2, 10, 10], None),
        ([2, 10, 9], [2, 10], None),
        ([-9, -9], [-8], [0]),
        ([-6.75], [-8], None),
    ],
)
def test_each_time_takes_its_own_sample_within_the_slack(theirs, ours, partners):
    found = pair_in_time(np.array(theirs, float), np.array(ours, float), 0.125)
    assert (None if found is None else found.tolist()) == partners


@pytest.mark.parametrize("piece", [1, 1000])
def test_a_table_is_read_strictly(piece, monkeypatch):
    monkeypatch.setattr(athena_files, "_PIECE_BYTES", piece)
    table = athena_files.parse_table(b"# a b\r\n \t# X y\n1 2\n\n#\n3 4\x0c5 6\n# z")
    assert table.comments == [b"# a b\n", b" \t# X y\n", b"#\n", b"# z"]
    assert (table.columns.tolist(), athena_files.column_names(table)) == ([[1, 3, 5], [2, 4, 6]], ["X", "y"])
    assert athena_files.column_names(athena_files.parse_table(b"1 2")) == ["column 0", "column 1"]
    for data, message in {
        b"1 \xb2": "it is not ASCII text",
        b"# a\n \n": "it has no rows",
        b"1 2\n3 4 # a\n": "a comment follows the numbers of a row",
        b"1 2\nX# a\n": "a comment follows the numbers of a row",
        b"1.0D+00": "it has a number such as 1.0D+00 or 1.0+100, which the solver does not write",
        b"1\ninf\n": "non_finite: it holds a NaN or an infinity",
    }.items():
        assert fault(athena_files.parse_table, data) == message
    assert fault(athena_files.parse_table, b"1 2\n3 4 5\n")


def test_a_table_has_only_so_many_comments_and_columns(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FIELDS", 2)
    assert athena_files.parse_table(b"\x1f#\n#\n1 2").columns.tolist() == [[1], [2]]
    assert "2 comments" in fault(athena_files.parse_table, b"#\n#\n#\n1 2")
    assert "2 columns" in fault(athena_files.parse_table, b"1 2 3")


def test_a_history_starts_at_0_and_goes_on():
    head = b"# Athena++ history data\n# [1]=time [2]=mass\n"
    assert athena_files.parse_history(head + b"-1e-14 1\n1 1").columns.tolist() == [[-1e-14, 1], [1, 1]]
    assert athena_files.parse_history((head + b"0 1\n1 2\n").replace(b"\n", b"\r\n")).columns.size == 4
    for rows in (b"0 1", b"-2e-14 1\n1 1", b"0 1\n1 1\n1 1"):
        assert (
            fault(athena_files.parse_history, head + rows)
            == "it needs at least two rows, whose times start at 0 and increase"
        )
    assert fault(athena_files.parse_history, head + b"0") == "its second line does not name its 1 columns"
    assert fault(athena_files.parse_history, b"0") == "its first line is not `# Athena++ history data`"


def test_a_vtk_block_has_exactly_the_declared_fields():
    def block(line, count):
        return line.encode() + np.arange(count, dtype=">f4").tobytes() + b"\n"

    head = (
        b"# vtk DataFile Version 2.0\n# Athena++ data at time=1.5e+00  cycle=7  variables=cons \n"
        b"BINARY\nDATASET RECTILINEAR_GRID\nDIMENSIONS 3 2 1\n"
    ) + b"".join(
        block(f"{letter}_COORDINATES {size} float\n", size) for letter, size in zip("XYZ", (3, 2, 1), strict=True)
    )
    body = b"CELL_DATA 2\n" + block("SCALARS a float\nLOOKUP_TABLE default\n", 2) + block("VECTORS b float\n", 6)

    def parse(data):
        found = athena_files.parse_vtk(data, "cons", ["SCALARS a", "VECTORS b"])
        return {name: (one.to_numpy().tolist(), one.axes, one.role) for name, one in found.items()}

    assert (
        parse(head + body)
        == parse(head + body[:-1])
        == {
            "time": (1.5, (), Role.TIME),
            "cycle": (7, (), Role.VALUE),
            "x1": ([0, 1, 2], ("i",), Role.GRID),
            "x2": ([0, 1], ("j",), Role.GRID),
            "x3": ([0], ("k",), Role.GRID),
            "a": ([[[0, 1]]], ("k", "j", "i"), Role.VALUE),
            "b": ([[[[0, 1, 2], [3, 4, 5]]]], ("k", "j", "i", "component"), Role.VALUE),
        }
    )
    assert fault(parse, b"") == "expected the header that Athena++ writes at byte 0"
    assert fault(parse, head) == f"expected CELL_DATA at byte {len(head)}"
    assert fault(parse, head + b"CELL_DATA 3\n") == "CELL_DATA does not fit DIMENSIONS"
    assert fault(parse, head + body[:-2]).startswith("expected 'VECTORS b float' and its values at byte ")
    assert fault(parse, head + body + b"\n") == f"expected the end of the file at byte {len(head + body)}"


def test_toml_states_are_lists_of_finite_numbers():
    assert edkit.numbers([[1, 2.5]], (1, 2), "a").tolist() == [[1, 2.5]]
    assert edkit.numbers([2**70], (1,), "a").dtype == np.float64
    for values, shape in (([1], (2,)), ([[1, 2]], (2, 2)), ([[1], 2], (2, 1)), (1, (1,)), ([], (0,))):
        assert (
            fault(edkit.numbers, values, shape, "a") == f"wrong_shape: result.toml: a does not have the shape {shape}"
        )
    assert (
        fault(edkit.numbers, [True], (1,), "a")
        == "non_finite: result.toml: a holds something other than finite numbers"
    )


OK = {"check": "a", "status": "ok"}
CRASH = OK | {"status": "failed", "build": "ok", "exit": 1}
SAYS = "the run's record says: "
NO_RECORDS = "m.json: not a list of records that each name a check"


@pytest.mark.parametrize(
    ("own", "manifest", "raw", "expected"),
    [
        (OK, None, False, None),
        (None, [CRASH, OK], False, None),
        ([CRASH, OK | {"exit": 0}], {"checks": [OK]}, False, None),
        (None, None, False, ("a/s.json is missing", "silent")),
        (OK | {"check": "b"}, None, False, ("a/s.json has no record of this run", "silent")),
        (OK, [OK | {"check": "b"}], False, ("m.json has no record of this run", "silent")),
        *((OK, wrong, False, (NO_RECORDS, "silent")) for wrong in ({}, [OK, 1], [{"check": ""}], [{"check": 1}])),
        (OK, [{"source": "/logs/artifacts"}], False, ("m.json: not one complete export of /logs/artifacts", "silent")),
        ({"check": "a", "exit": False}, [OK], False, (f"{SAYS}exit is False, no status", "other")),
        (OK, [OK | {"error": "x"}], False, (f"{SAYS}error is 'x'", "other")),
        (OK | {"status": "torn"}, None, False, (f"{SAYS}status is 'torn'", "", "unreadable")),
        (CRASH, None, False, (f"{SAYS}exit is 1, status is 'failed'", "failed")),
        (CRASH, None, True, (f"{SAYS}exit is 1, status is 'failed'", "")),
        (CRASH | {"exit": 124}, None, True, (f"{SAYS}exit is 124, status is 'failed'", "failed")),
        (CRASH | {"exit": 0}, None, True, (f"{SAYS}status is 'failed'", "failed")),
        (CRASH | {"build": "no"}, None, True, (f"{SAYS}exit is 1, status is 'failed'", "failed")),
        (CRASH | {"error": 1}, None, True, (f"{SAYS}exit is 1, status is 'failed', error is 1", "failed")),
    ],
)
def test_the_gate_admits_only_a_run_that_says_it_succeeded(tmp_path, own, manifest, raw, expected):
    gate = {
        "status_file": "s.json",
        "manifest": "m.json",
        "names_case": True,
        "unrecorded": "silent",
        "failed": "other",
    }
    gate |= {"require": {"status": "ok"}, "if_present": {"exit": 0}, "forbid": ["error"]}
    gate |= {"failure_words": ["failed"], "damage_words": ["torn"]}
    (tmp_path / "a").mkdir()
    for name, record in (("a/s.json", own), ("m.json", manifest)):
        if record is not None:
            (tmp_path / name).write_text(json.dumps(record))
    case = Case("a", str(tmp_path), None, {}, load_profile("standard")._replace(gate=gate, raw=raw))
    output, found = gates.admit(case, str(tmp_path), Watch(str(tmp_path)))
    assert found == (expected and gates.Refusal(*expected))
    assert (output is not None) == (expected is None or "unreadable" in expected)


def test_a_tally_fails_one_file_and_goes_on():
    tally = Tally(None)
    for name, error in (("a", ReadError("a: torn")), ("b", Mismatch(Outcome.MISSING, "b is missing"))):
        with tally.attempt(name):
            raise error
    (right,) = tally.compare("b", {"": field(1.5)}, {"": field(1.0)}, Rubric(Tolerance(atol=1)))
    assert right == Finding(Outcome.PASSED, "b", "", 1, 0.5, 0)
    failures = [
        Finding(*terms, "", message=cause, frames=(None,))
        for *terms, cause in (("unreadable", "a", "torn"), ("missing", "b", "missing"))
    ]
    assert tally.comparison() == Comparison((*failures, right), tuple((name, 1, None, (None,)) for name in "ab"), {})
    assert "has NaN" in refusal(tally.compare, "c", {"": field(np.nan)}, {"": field(np.nan)}, Rubric())


def test_marking_success_writes_what_the_gate_asks_for(tmp_path):
    gate = {"marker": "done", "status_file": "s.json", "require": {"exit": 0}}
    (tmp_path / "ref/a").mkdir(parents=True)
    (tmp_path / "ref/a/done").write_bytes("é".encode() + b"\xff")
    gates.mark_success(load_profile("standard")._replace(gate=gate), str(tmp_path), str(tmp_path / "ref"), ["a"])
    assert (tmp_path / "a/done").read_text("utf-8") == "é\ufffd"
    assert json.loads((tmp_path / "a/s.json").read_text()) == {"check": "a", "exit": 0}
    assert refusal(gates.parse_gate, {"marker": 1}) == "[gate]: marker=1 must be a string"
    assert (
        refusal(gates.parse_gate, {"failed": "x"}) == "[gate]: every key but marker needs a status_file to go with it"
    )


def test_times_that_link_to_the_references_earn_no_speedup(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "walltimes.json").write_text('{"a": 2}')
    profile = load_profile("standard")._replace(reward=RewardTerms(keys=("speedup",), timing="every-case"))
    arguments = profile, {"a": SimpleNamespace(passed=True, rung="")}, None, str(tmp_path / "run"), str(tmp_path)
    (tmp_path / "run/timing.json").symlink_to("../walltimes.json")
    assert extra_rewards(*arguments) == {"speedup": 0}
    (tmp_path / "run/timing.json").unlink()
    for seconds, speedup in ((3, 0.667), (1e-3, 2000), (9e-4, 0), ("inf", 0)):
        (tmp_path / "run/timing.json").write_text(json.dumps({"a": seconds}))
        assert extra_rewards(*arguments) == {"speedup": speedup}


def test_a_rubrics_files_decide_its_form(imported):
    for document in (comparing(files="*", atol=1), comparing(required_fields=[], files=[], atol=1)):
        assert imported("mds", document).rubric == Rubric(Tolerance(atol=1))
    assert len(imported("tables", listing({}, {"path": "b", "format": "text"})).views) == 2
    pointwise = listing({}, invariants=[{"name": "n", "file": "a", "rtol": 1}])
    assert [(view.name, view.of) for view in imported("arrays", pointwise).views] == [("", "values")]
    for form, document in (("table-statistics", invariant(format="npy")), ("tables", listing({"format": "npy"}))):
        assert "does not read" in refusal(imported, form, document)
