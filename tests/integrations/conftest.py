import shutil

import pytest


@pytest.fixture
def task(example):
    return {"reference": str(example / "reference"), "floor": 0.5}


@pytest.fixture
def broken_task(example, tmp_path):
    reference = shutil.copytree(example / "reference", tmp_path / "broken")
    (reference / "gyre" / "state.0000000000.t001.nc").write_bytes(b"CDF\x01cut")
    return {"reference": str(reference)}
