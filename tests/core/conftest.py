import pytest


@pytest.fixture
def sides(tmp_path):
    """Empty folders for a candidate and a reference."""
    folders = tmp_path / "candidate", tmp_path / "reference"
    for folder in folders:
        folder.mkdir()
    return folders
