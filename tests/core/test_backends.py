"""The back end, the thread count and the block size change no verdict and no count."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import sciverify as sv
from sciverify.comparators import backend, check, kernels

TERMS = st.fixed_dictionaries(
    {"rtol": st.sampled_from([0, 1e-15, 1e-7, 0.5])},
    optional={
        "atol": st.sampled_from([5e-324, 1e-9, 1e300]),
        "stol": st.sampled_from([1e-12, 0.1]),
        "ulps": st.sampled_from([1, 4]),
    },
)


@st.composite
def near_pairs(draw):
    dtype = np.dtype(draw(st.sampled_from(["<f8", ">f8", "<f4", ">f4"])))
    elements = st.floats(width=8 * dtype.itemsize, allow_nan=draw(st.booleans()))
    reference = draw(arrays(dtype, st.integers(1, 70), elements=elements))
    with np.errstate(all="ignore"):
        steps = draw(arrays(np.int8, reference.shape, elements=st.integers(-5, 5)))
        return (reference + steps * np.spacing(reference) * draw(st.sampled_from([1, 1e8]))).astype(dtype), reference


@settings(deadline=None, max_examples=300, derandomize=True)
@given(near_pairs(), TERMS | st.just({}))
def test_numpy_and_numba_agree(pair, terms):
    results = []
    for name, block in (("numpy", check.BLOCK), ("numpy", 16), ("numba", 16), ("numba", check.BLOCK)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(backend, "_choice", name)
            patch.setattr(backend, "_kernels", None)
            patch.setattr(check, "BLOCK", block)
            (finding,) = sv.compare({"x": pair[0]}, {"x": pair[1]}, rubric={"version": 1, "tolerance": terms}).findings
        results.append(
            (finding.outcome, finding.cells, finding.cells_over, finding.cells_non_finite, finding.max_error)
        )
    assert len(set(results)) == 1


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i4"])
@pytest.mark.parametrize("places", [[0], [1023, 1024], [5000, 2500], [check.BLOCK + 2999]])
def test_the_first_of_the_worst_cells_is_named(each_backend, dtype, places):
    reference = np.full(check.BLOCK + 3000, 8, dtype)
    candidate = reference.copy()
    candidate[7::100], candidate[places] = 11, 14
    worst = sv.compare(candidate, reference, rtol=0.25).findings[0].worst
    assert (worst.index, worst.candidate, worst.error, worst.bound) == ({"axis0": min(places)}, 14, 6, 2)


def test_thread_count_changes_nothing(each_backend, monkeypatch):
    random = np.random.default_rng(0)
    reference = random.standard_normal(1_500_000)
    candidate = reference + random.standard_normal(reference.size) * 2e-9
    results = []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("SCIVERIFY_THREADS", threads)
        results.append(sv.compare(candidate, reference))
    assert results[0].findings[0].cells_over > 0
    assert results[0] == results[1] == results[2]


def test_a_warm_process_grades_real_output_through_the_kernel(example, use_backend, monkeypatch):
    use_backend("auto")
    sv.warm_up()
    scanned, scan = [], kernels._scan
    monkeypatch.setattr(kernels, "_scan", lambda *arguments: scanned.append(arguments[1].size) or scan(*arguments))
    grade = sv.grade(example / "repaired", example / "reference")
    assert grade.reward == 1
    assert sum(scanned) == sum(finding.cells for case in grade.cases.values() for finding in case.comparison.findings)


def test_a_process_moves_to_the_kernel_when_it_comes_back_after_much_work(use_backend, monkeypatch):
    use_backend("auto")
    monkeypatch.setattr(backend, "_values_scanned", 0)
    values = np.zeros(30_000_000, np.float32)
    assert sv.compare(values, values)
    assert backend._kernels is None
    assert sv.compare([1.0], [1.0])
    assert backend._kernels is kernels


def test_a_small_job_loads_nothing_heavy(example):
    script = (
        "import sys, sciverify; assert 'numpy' not in sys.modules; from sciverify.cli import main;"
        f"main(['compare', {str(example / 'repaired')!r}, {str(example / 'reference')!r}]);"
        "print(sorted({'numba', 'h5py', 'scipy', 'xarray', 'netCDF4', 'stim', 'numpy.ma'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "[]"
