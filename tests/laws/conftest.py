import os

import pytest


@pytest.fixture
def effort():
    """Quick and seeded by default. `SCIVERIFY_EXAMPLES=5000 pytest tests/laws` is the long run."""
    return {
        "examples": int(os.environ.get("SCIVERIFY_EXAMPLES", 60)),
        "random_seed": int(os.environ.get("SCIVERIFY_SEED", 0)),
    }
