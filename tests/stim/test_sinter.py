import csv
import io
from pathlib import Path

import pytest

import sciverify as sv
from sciverify.readers.files import File
from sciverify.readers.stim import sinter

SAMPLE = Path(__file__).parents[2] / "readers" / "samples" / "stim" / "stats.csv"
TEXT = SAMPLE.read_text()
HEADER = "shots,errors,discards,seconds,decoder,strong_id,json_metadata\n"


@pytest.fixture
def parse(tmp_path):
    def parse(text):
        (tmp_path / "stats.csv").write_bytes(text.encode())
        (series,) = sv.read(tmp_path / "stats.csv").series.values()
        return {name: int(field.to_numpy()) for name, field in series.frame().fields.items()}

    return parse


def separated_by(delimiter):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(csv.reader(io.StringIO(TEXT)))
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        "Results, first try\n" + TEXT + ",,,,,,,\n",
        TEXT.replace("\n", "\n" + TEXT.partition("\n")[0] + "\n", 3),
        TEXT.replace("strong_id", "Strong_ID").rstrip(),
        separated_by(";"),
        separated_by("\t"),
    ],
    ids=["line ends", "title", "joined", "case", "semicolons", "tabs"],
)
def test_files_as_people_save_them(parse, text):
    found = parse(text)
    assert found == parse(TEXT)
    assert found['pymatching {"code":"surface, rotated","d":3,"p":0.005}/errors'] == 145


def test_rows_are_summed_and_tasks_named_by_decoder_and_metadata(parse):
    split = parse(HEADER + '60,1,0,0.5,mwpm,aa,"{""d"":3,""p"":0.1}"\n40,2,1,9,mwpm,aa,"{""p"":1e-1,""d"":3.0}"\n')
    assert split == parse(HEADER + '100,3,1,7,mwpm,bb,"{""d"":3,""p"":0.1}"\n')
    assert list(split.values()) == [100, 3, 1]


def test_tasks_that_differ_only_in_their_ids_stay_apart(parse):
    found = parse(HEADER + "9,1,0,0,mwpm,aa,null\n9,2,0,0,mwpm,bb,null\n")
    assert (found["mwpm null aa/errors"], found["mwpm null bb/errors"]) == (1, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:-10], "cut short"),
        (HEADER + "9,1,0,0,mwpm", "line 2 has 5 values"),
        (HEADER + "9,10,0,0,mwpm,aa,null", "cannot come from 9 shots"),
        (HEADER + "9,-1,0,0,mwpm,aa,null", "cannot come from"),
        (HEADER + "9,1,0,0,mwpm,aa,{", "not JSON"),
        (HEADER, "0 tasks"),
    ],
    ids=range(6),
)
def test_bad_files_are_refused(parse, text, cause):
    with pytest.raises(sv.ReadError, match=cause):
        parse(text)


def test_a_missing_task_fails(tmp_path):
    (tmp_path / "stats.csv").write_text("".join(line for line in TEXT.splitlines(True) if '""d"":5' not in line))
    assert '"d":5' in sv.compare(tmp_path / "stats.csv", SAMPLE).cause
    assert sv.compare(SAMPLE, tmp_path / "stats.csv").passed


def test_other_tables_are_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("shots,errors\n1,2\n")
    assert not list(sinter.read([File("table.csv", str(tmp_path / "table.csv"))], None))
