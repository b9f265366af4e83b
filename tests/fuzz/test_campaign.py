"""A short campaign of damaged files. `campaign.py` runs a long one."""

import h5py
import pytest
from fuzz import campaign

from sciverify.readers.registry import FORMATS
from sciverify.scoring.grading import CaseResult


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return campaign.all_cases(tmp_path_factory.mktemp("cases"))


def test_every_format_is_damaged(cases):
    assert {case.format for case in cases} == FORMATS.keys()


def test_damaged_files_give_no_error_and_no_wrong_pass(cases, monkeypatch):
    monkeypatch.setenv("SCIVERIFY_WORKER_SECONDS", "2")
    results = [(number, outcome, cause) for number, *_, outcome, cause in campaign.run(cases, 1000)]
    assert [result for result in results if result[1] in set(campaign.FAULTS) - {"slow"}] == []
    assert {"failed", "passed, right"} <= {outcome for _, outcome, _ in results}


def test_each_judge_would_notice_a_wrong_pass(cases, monkeypatch):
    monkeypatch.setattr(CaseResult, "passed", True)
    # The judges run in this process, which a damaged HDF5 file could hang.
    plain = [case for case in cases if b"HDF" not in min(case.seed.files.values())[:4]]
    for case in {case.format: case for case in reversed(plain) if "empty" not in min(case.seed.files)}.values():
        assert any(outcome == "passed, wrong" for *_, outcome, _ in campaign.run([case], 200)), case.format


def test_the_hdf5_judge_would_too(cases):
    case = next(case for case in cases if case.format == "athdf")
    ((name, data),) = case.seed.files.items()
    assert case.judge(name) == "right"
    with h5py.File(case.theirs / name, "r+") as file:
        file[file.attrs["DatasetNames"][0]][0, 0, 0, 0, 0] += 1
    assert case.judge(name) == "wrong"
    (case.theirs / name).write_bytes(data)
