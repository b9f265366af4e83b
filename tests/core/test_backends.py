"""The back end, the thread count and the block size change no verdict and no count."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import sciverify as sv
from sciverify.comparators import backend, check, kernels
from sciverify.comparators.cell_rule import Terms
from sciverify.data.threads import ahead, in_threads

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


@pytest.mark.parametrize(
    ("threads", "blocks", "sizes"), [(3, 3, [3]), (3, 4, [2, 2]), (3, 7, [2, 2, 3]), (2, 8, [4, 4]), (1, 8, [8])]
)
def test_each_block_goes_to_one_thread_in_order(threads, blocks, sizes, monkeypatch):
    monkeypatch.setenv("SCIVERIFY_THREADS", str(threads))
    given = []
    shares = in_threads(lambda share: given.extend(share) or list(share), range(blocks))
    assert [len(share) for share in shares] == sizes
    assert [block for share in shares for block in share] == sorted(given) == list(range(blocks))


def test_the_first_error_of_any_thread_is_raised(monkeypatch):
    def work(share):
        if share[0]:
            raise KeyError(share[0])

    monkeypatch.setenv("SCIVERIFY_THREADS", "3")
    with pytest.raises(KeyError, match="2"):
        in_threads(work, range(6))


@pytest.mark.parametrize(("allowed", "threads"), [({0}, 1), ({0, 5, 6}, 3), (set(range(64)), 4)])
def test_threads_follow_the_cores_that_the_process_may_use(allowed, threads, monkeypatch):
    monkeypatch.delenv("SCIVERIFY_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed, raising=False)
    assert len(in_threads(len, range(99))) == threads


@pytest.mark.parametrize(("choice", "warm"), [("numpy", False), ("auto", True)])
def test_warming_up_loads_the_kernels_unless_numpy_is_chosen(choice, warm, monkeypatch):
    monkeypatch.setattr(backend, "_choice", choice)
    monkeypatch.setattr(backend, "_kernels", None)
    sv.warm_up()
    assert backend.is_warm() is warm


def test_one_job_moves_to_the_kernels_once_its_scans_add_up(monkeypatch):
    for name, value in {"_choice": "auto", "_kernels": None, "_values_scanned": 0, "_VALUES_WITHIN_JOB": 6000}.items():
        monkeypatch.setattr(backend, name, value)
    assert [backend.kernels_for(1000) for _ in range(2)] == [None, kernels]


def test_an_unknown_back_end_is_refused(monkeypatch):
    monkeypatch.setattr(backend, "_choice", "gpu")
    with pytest.raises(sv.TaskError, match="SCIVERIFY_BACKEND='gpu'"):
        sv.compare([1.0], [1.0])


def test_the_kernels_allow_units_in_the_last_place():
    reference = np.full(3000, 8.0)
    candidate, terms = reference + np.spacing(8.0), Terms(0.0, 0.0, 2.0**-52, 0.0)
    assert kernels.scan_block(candidate, reference, terms, 0.0)[0] == 0
    candidate[2500] += np.spacing(8.0)
    assert kernels.count_block(candidate, reference, terms, 0.0) == (1, 2.0, 2500, 2.0**-48, 2.0**-49)


@pytest.mark.parametrize("threads", "13")
def test_work_done_ahead_comes_in_order_and_so_do_its_errors(monkeypatch, threads):
    def items():
        for item in range(40):
            taken.append(item)
            yield item
        raise KeyError("the items")

    monkeypatch.setenv("SCIVERIFY_THREADS", threads)
    taken, results = [], []
    with pytest.raises(KeyError, match="the items"):
        results.extend(ahead(lambda item: -item, items()))
    assert results == list(range(0, -40, -1))
    taken, results = [], []
    with pytest.raises(ZeroDivisionError):
        results.extend(ahead(lambda item: 6 // (3 - item), items()))
    assert results == [2, 3, 6] and len(taken) <= 10
