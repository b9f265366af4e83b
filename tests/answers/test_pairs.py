"""Each line of pairs.txt, and the labelled corpus where it is present."""

from pathlib import Path

import pytest

from sciverify.answers import check
from sciverify.answers.pairs import Tally, read_pairs

LINES = Path(__file__).with_name("pairs.txt").read_text(encoding="utf-8").splitlines()
CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "answers"


@pytest.mark.parametrize("line", [line for line in LINES if line.startswith(("+", "-"))])
def test_pair(line):
    gold, response, *hints = (field.strip().replace("⏎", "\n") for field in line[1:].split("¦"))
    result = check(response, gold, *hints)
    assert bool(result) == (line[0] == "+"), result


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "prefix", "accuracy"), [("public", "hvm", 0.86), ("public", "scibench", 0.98), ("science", "", 0.88)]
)
def test_corpus(name, prefix, accuracy):
    tally = Tally()
    for pair in read_pairs(CORPUS / f"{name}.jsonl"):
        if pair.uid.startswith(prefix):
            tally.add(check(pair.response, pair.gold, pair.question, pair.answer_type), pair.label)
    assert tally.right / tally.labelled >= accuracy
    assert tally.false_accepts == 0
