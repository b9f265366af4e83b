"""Whole ScienceIDE tasks at their real sizes, against graders that work as ScienceIDE's do: a process for each case."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import ENVIRONMENT, SCIVERIFY, Row, command, overhead, race, speedup

import sciverify as sv
from sciverify.testing.writers import write_hst, write_mds, write_tab, write_vtk

GRADER = """
import json, os, subprocess, sys
validator, candidate, reference, checks = sys.argv[1:]
passed = []
for case in sorted(os.listdir(checks)):
    folders = [os.path.join(root, case) for root in (candidate, reference, checks)]
    passed.append(json.loads(subprocess.check_output([sys.executable, validator, *folders]))["passed"])
print(json.dumps({"equivalence_pass": int(all(passed))}))
"""
MITGCM_VALIDATOR = """
import json, os, re, sys
import numpy as np
candidate, reference, check = sys.argv[1:]
rule = json.load(open(check + "/rubric.json"))["comparison"]
def load(path):
    single = "float32" in re.search(r"dataprec.*", open(path[:-4] + "meta").read())[0]
    return np.fromfile(path, ">f4" if single else ">f8").astype(np.float64)
details = {}
for name in sorted(name for name in os.listdir(reference) if name.endswith(".data")):
    c, r = load(f"{candidate}/{name}"), load(f"{reference}/{name}")
    assert c.size == r.size and np.isfinite(c).all()
    error = np.abs(c - r)
    details[name] = int((error > rule["atol"] + rule["rtol"] * np.abs(r)).sum()), error.max(), np.abs(r).max()
print(json.dumps({"passed": not any(over for over, _, _ in details.values())}))
"""
ATHENA_VALIDATOR = """
import json, math, os, re, struct, sys
candidate, reference, check = sys.argv[1:]
bounds = json.load(open(check + "/rubric.json"))["tolerances"]
def load(path):
    data, rows = open(path, "rb").read(), []
    if path.endswith(".vtk"):
        cells = int(re.search(rb"CELL_DATA (\\d+)", data)[1])
        for found in re.finditer(rb"(LOOKUP_TABLE default|VECTORS \\w+ float)\\n", data):
            rows.append(struct.unpack_from(f">{cells * (3 if b'VECTORS' in found[1] else 1)}f", data, found.end()))
    else:
        for line in data.decode("ascii").splitlines():
            if line.strip() and not line.lstrip().startswith("#"):
                rows.append([float(token) for token in line.split()])
    assert all(math.isfinite(value) for row in rows for value in row)
    return data, rows
passed, exact, worst = True, True, 0.0
for name in sorted(os.listdir(reference)):
    kind = {"hst": "history_", "vtk": "vtk_", "tab": "tab_"}[name[-3:]] * ("atol" not in bounds)
    atol, rtol = bounds[kind + "atol"], bounds[kind + "rtol"]
    (their_bytes, theirs), (our_bytes, ours) = load(f"{candidate}/{name}"), load(f"{reference}/{name}")
    exact &= their_bytes == our_bytes
    for their_row, our_row in zip(theirs, ours, strict=True):
        for c, r in zip(their_row, our_row, strict=True):
            error = abs(c - r)
            worst = max(worst, error)
            if error > atol + rtol * abs(r):
                passed = False
print(json.dumps({"passed": passed, "exact": exact, "worst": worst}))
"""
# Each value of a run is the reference's times this. Neither candidate shares any bytes with the reference.
RUNS = {"reference": 1.0, "repaired": 1 + 1e-11, "unfixed": 1.01}
SG_COLUMNS = ["dt", "mass", "1-mom", "2-mom", "3-mom", "1-KE", "2-KE", "3-KE", "tot-E", "grav-E"]


def noise(names: list[str], shape: tuple[int, ...], factor: float) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=shape) * factor for name in names}


def mitgcm_case(folder: Path, number: int, factor: float) -> dict:
    """Ten cases, from 500 to 2,500,000 values in ten fields."""
    cells = round(50 * 5000 ** (number / 9))
    for name, values in noise([f"F{n}" for n in range(10)], (5, 2, cells // 10), factor).items():
        write_mds(folder / f"{name}.0000000100", values)
    (folder / "_run_status.json").write_text('{"status": "ok"}')
    return {"comparison": {"atol": 1e-10, "rtol": 1e-8, "files": "the final dump", "required_fields": ["F0"]}}


def chemistry_case(folder: Path, number: int, factor: float) -> dict:
    """Four six-ray cases of 6 MB in two or eight blocks, and four small ones."""
    shape, blocks, columns = ((32, 16, 16), (2, 8)[number % 2], 26) if number < 4 else ((1024,), 1, 13)
    fields = noise([f"q{n}" for n in range(columns)], shape, factor)
    write_tab(folder, fields, (shape[0] // blocks, *shape[1:]))
    write_hst(folder / "run.hst", {"time": np.arange(20.0)} | noise(list(fields), (20,), factor))
    bounds = {"history_atol": 1e-25, "history_rtol": 1e-5, "tab_atol": 1e-25, "tab_rtol": 1e-5}
    return {"output_contract": {"history": "run.hst", "expected_final_tab_blocks": blocks}, "tolerances": bounds}


def gravity_case(folder: Path, number: int, factor: float) -> dict:
    """64 x 32 x 32 cells in two or sixteen blocks."""
    shape, block = (32, 32, 64), ((32, 32, 32), (16, 16, 16))[number % 2]
    # Single precision needs a larger change to show.
    scalars = noise(["dens", "Etot", "phi"], shape, factor + (factor != 1) * 3e-7)
    fields = {"dens": scalars["dens"], "Etot": scalars["Etot"]} | noise(["mom"], (*shape, 3), factor) | scalars
    write_vtk(folder, fields, block, name="run.block{}.out2.00001.vtk")
    for path in (paths := list(folder.glob("*.vtk"))):
        path.write_bytes(path.read_bytes().replace(b"variables=prim", b"variables=cons", 1))
    write_hst(folder / "run.hst", {"time": np.arange(50.0)} | noise(SG_COLUMNS, (50,), factor))
    bounds = {"history_atol": 1e-12, "history_rtol": 1e-10, "vtk_atol": 1e-7, "vtk_rtol": 1e-6}
    return {"expected_final_vtk_blocks": len(paths), "output_contract": {"history": "run.hst"}, "tolerances": bounds}


def shock_case(folder: Path, number: int, factor: float) -> dict:
    write_tab(folder, noise(["rho", "press", "vel1", "vel2", "vel3"], (400,), factor))
    return {"output_contract": {"frames": ["run.block0.out1.00000.tab"]}, "tolerances": {"atol": 1e-8, "rtol": 0}}


TASKS = {
    "mitgcm-ocean": (mitgcm_case, 10, MITGCM_VALIDATOR),
    "athena-chemistry": (chemistry_case, 8, ATHENA_VALIDATOR),
    "athena-sgfft": (gravity_case, 4, ATHENA_VALIDATOR),
    "athena-sr": (shock_case, 2, ATHENA_VALIDATOR),
}


def write_task(task: Path, profile: str) -> None:
    write_case, cases, validator = TASKS[profile]
    for number in range(cases):
        for name in (*RUNS, "checks"):
            (task / name / f"case-{number}").mkdir(parents=True)
        for name, factor in RUNS.items():
            rubric = write_case(task / name / f"case-{number}", number, factor)
        (task / "checks" / f"case-{number}" / "rubric.json").write_text(json.dumps(rubric))
    (task / "grade.py").write_text(GRADER)
    (task / "validate.py").write_text(validator)


def grader(*arguments: object):
    def run() -> None:
        printed = subprocess.check_output(list(map(str, arguments)), env=ENVIRONMENT)
        assert json.loads(printed)["equivalence_pass"] == 1

    return run


def time_task(task: Path, profile: str) -> Iterator[Row]:
    candidate, reference, checks = (task / name for name in ("repaired", "reference", "checks"))
    options = {"candidate": candidate, "reference": reference, "checks-dir": checks, "profile": profile, "floor": 0.2}
    options |= {"out": task / "reward.json", "report": task / "report.json"}
    baseline, numpy = "a process per case", "import numpy"
    times = race(
        {
            "sciverify": grader(SCIVERIFY, "grade", *(f"--{key}={value}" for key, value in options.items())),
            baseline: grader(sys.executable, task / "grade.py", task / "validate.py", candidate, reference, checks),
            numpy: command(sys.executable, "-c", numpy),
        },
        rounds=3,
    )
    job, slow = f"{profile}, {TASKS[profile][1]} cases", times[baseline] >= 0.5
    if slow:
        yield speedup(f"{job}: command", {name: times[name] for name in ("sciverify", baseline)}, target=3)
    else:
        yield overhead(f"{job}: command", times, numpy, target=1.6)
    verifier = sv.Verifier(reference, checks, profile=profile, floor=0.2)
    for name in ("repaired", "unfixed"):

        def grade(name: str = name) -> None:
            assert {case.rung for case in verifier.grade(task / name).cases.values()} == {
                "passed" if name == "repaired" else "diverged"
            }

        warm = race({"sciverify": grade}, rounds=7) | {baseline: times[baseline]}
        yield speedup(f"{job}: warm Verifier, {name} run", warm, target=20 if slow else None)


def run(work: Path) -> Iterator[Row]:
    for profile in TASKS:
        write_task(work / profile, profile)
    # A reference is kept only once its files are older than a tick of the file system's clock.
    time.sleep(2)
    sv.warm_up()
    for profile in TASKS:
        yield from time_task(work / profile, profile)
