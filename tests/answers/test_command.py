import json

import pytest

from sciverify.cli import main

PAIRS = [
    {"uid": "a", "gold_answer": "1 km", "llm_response": "1000 m", "domain": "physics", "gold_judgment": True},
    {"uid": "b", "gold_answer": "1 km", "llm_response": "1 km", "domain": "physics", "gold_judgment": False},
    {"uid": 3, "gold_answer": "water", "llm_response": "ice", "domain": "\x1b[2J", "gold_judgment": False},
    {"gold_answer": 2, "raw_llm_response": "Either 2 or 3.", "llm_response": "2", "domain": "maths"},
]
TEXT = "\n\n".join(map(json.dumps, PAIRS))


@pytest.fixture
def run(tmp_path, capsys):
    def run(text=TEXT, *options, encoding="utf-8", newline="\n"):
        pairs, out = tmp_path / "pairs.jsonl", tmp_path / "results.jsonl"
        pairs.write_text(text, encoding=encoding, newline=newline)
        status = main(["answers", str(pairs), "--out", str(out), *options])
        results = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else None
        return status, "".join(capsys.readouterr()), results

    return run


def test_results_and_summary(run):
    status, output, results = run()
    verdicts = [(result["uid"], result["verdict"]) for result in results]
    assert (status, verdicts) == (0, [("a", "equivalent"), ("b", "equivalent"), (3, "undecided"), (7, "different")])
    rows = [line.split() for line in output.splitlines()]
    assert rows[-2:] == [["physics", "2", "2", "0", "50.0%", "1/1"], ["all", "4", "2", "1", "66.7%", "1/2"]]
    assert "\x1b" not in output
    assert run(encoding="utf-8-sig", newline="\r\n") == (status, output, results)


def test_another_field_and_no_labels(run):
    _, output, results = run(json.dumps(PAIRS[3]), "--field", "llm_response")
    assert results[0]["verdict"] == "equivalent" and "accuracy" not in output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no pairs"),
        (TEXT + "\n{", "line 8: not valid JSON"),
        ("[]", "one JSON object"),
        ('{"llm_response": "1"}', "'gold_answer' is missing"),
        ('{"gold_answer": "1"}', "'llm_response'"),
        ('{"gold_answer": "1", "llm_response": "1", "gold_judgment": "no"}', "true or false"),
    ],
)
def test_a_bad_file_exits_2_and_leaves_no_results(run, text, cause):
    status, output, results = run(text)
    assert (status, results) == (2, None) and cause in output
