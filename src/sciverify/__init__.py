"""Is this simulation run numerically right, and what reward has it earned?"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sciverify.api.comparing import assert_close as assert_close
    from sciverify.api.comparing import compare as compare
    from sciverify.api.reading import read as read
    from sciverify.api.tuning import audit as audit
    from sciverify.api.verifier import Verifier as Verifier
    from sciverify.api.verifier import grade as grade
    from sciverify.comparators.backend import warm_up as warm_up
    from sciverify.data.errors import ReadError as ReadError
    from sciverify.data.errors import SciverifyError as SciverifyError
    from sciverify.data.errors import TaskError as TaskError
    from sciverify.data.findings import Comparison as Comparison
    from sciverify.data.findings import Finding as Finding
    from sciverify.data.findings import Outcome as Outcome
    from sciverify.data.run import Run as Run
    from sciverify.scoring.floor import Floor as Floor
    from sciverify.scoring.floor import normalize_reward as normalize_reward
    from sciverify.scoring.grading import CaseResult as CaseResult
    from sciverify.scoring.grading import Grade as Grade
    from sciverify.tuning.auditing import Audit as Audit
    from sciverify.tuning.calibration import Calibration as Calibration
    from sciverify.tuning.calibration import calibrate as calibrate

__version__ = "0.2.0"

# Each name is imported on first use, so that a job loads only what it needs.
_MODULES = {
    "assert_close": "api.comparing",
    "compare": "api.comparing",
    "read": "api.reading",
    "Verifier": "api.verifier",
    "grade": "api.verifier",
    "warm_up": "comparators.backend",
    "ReadError": "data.errors",
    "SciverifyError": "data.errors",
    "TaskError": "data.errors",
    "Comparison": "data.findings",
    "Finding": "data.findings",
    "Outcome": "data.findings",
    "Run": "data.run",
    "Floor": "scoring.floor",
    "normalize_reward": "scoring.floor",
    "CaseResult": "scoring.grading",
    "Grade": "scoring.grading",
    "calibrate": "tuning.calibration",
    "Calibration": "tuning.calibration",
    "audit": "api.tuning",
    "Audit": "tuning.auditing",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'sciverify' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sciverify.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
