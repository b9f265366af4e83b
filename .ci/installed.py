"""What `.ci/install` tries with an installed sciverify, in a scratch folder that holds examples/ and readers/."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TASK = "examples/repair-task"
# For each extra, a job that needs it.
JOBS = {
    "answers": "sciverify claims examples/claim_audit_env/paper.md examples/claim_audit_env/claims.json",
    "dask": "sciverify batch episodes.jsonl --out dask.jsonl --scheduler not-a-protocol://",
    "testing": "python -c 'import sciverify.testing.laws'",
    "inspect": "python -c 'import sciverify.integrations.inspect_ai'",
    "openenv": "python -c 'import sciverify.integrations.openenv'",
    "verifiers": "python -c 'import sciverify.integrations.verifiers'",
}
LIGHT_EXTRAS = ("answers", "dask", "testing")


def shell(command, status=0):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert status in (None, done.returncode), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def core(profiles):
    import numpy as np

    import sciverify as sv
    from sciverify.scoring.profile import load_profile

    assert not os.access(Path(sv.__file__).parent, os.W_OK) and not os.access(Path.home(), os.W_OK)
    assert '"reward_repair": 1.0' in shell(f"sh {TASK}/grade.sh")
    shell(f"sciverify compare {TASK}/unfixed/shock {TASK}/reference/shock --html page.html --diff diff.nc", 1)
    assert "DIFFERENT" in Path("page.html").read_text().upper() and sv.read("diff.nc").to_xarray()
    shell(f"sciverify calibrate {TASK}/reference/shock --accept {TASK}/repaired/shock --out rubric.toml")
    shell(f"sciverify audit --reference {TASK}/reference --fixed {TASK}/repaired --unfixed {TASK}/unfixed")

    names = [path.stem for path in Path(profiles).glob("[!_]*.toml")]
    assert "standard" in names and all(map(load_profile, names))

    # HDF5 is graded in a worker process, which the command forks and a Verifier spawns. A batch has its own.
    shell("mkdir -p heat/case && cp readers/samples/hdf5/heat.h5 heat/case")
    assert '"reward": 1.0' in shell("sciverify grade --candidate heat --reference heat")
    episodes = [
        {"id": run, "candidate": f"{TASK}/{run}", "reference": f"{TASK}/reference"} for run in ("repaired", "unfixed")
    ]
    Path("episodes.jsonl").write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))
    shell("sciverify batch episodes.jsonl --out results.jsonl --workers 2")
    results = map(json.loads, Path("results.jsonl").read_text().splitlines())
    assert {result["id"]: result["rewards"]["reward"] for result in results} == {"repaired": 1, "unfixed": 0.5}

    # Each family of Numba kernels, with nowhere to cache it.
    sv.warm_up()
    assert sv.Verifier("heat").grade("heat").reward == 1
    assert not sv.compare(np.ones(10**6), np.full(10**6, 2.0)).passed
    np.savetxt("table.txt", np.full((20_000, 2), 0.5))
    assert sv.compare("table.txt", "table.txt").passed and "sciverify.readers.text_kernel" in sys.modules
    Path("shots.hits").write_text("0,3\n1\n" * 2000)
    assert sv.read("shots.hits", width=4).to_xarray()

    for extra in JOBS:
        assert install_command(extra), extra
    print(f"The main jobs run, {len(names)} profiles load, and {len(JOBS)} missing extras are named.")


def install_command(extra):
    found = re.search(rf"\[{extra}\]; run: (.*)", shell(JOBS[extra], None))
    return found and found[1]


def extras():
    """Runs the commands that the errors give. The harnesses are large, so pip only resolves them."""
    for extra, command in [(extra, install_command(extra)) for extra in JOBS]:
        if extra in LIGHT_EXTRAS:
            shell(command)
            assert not re.search("not installed|Traceback", shell(JOBS[extra], None)), extra
        else:
            shell(f"{command} --dry-run --no-deps")
    print("Their install commands work.")


if __name__ == "__main__":
    {"core": core, "extras": extras}[sys.argv[1]](*sys.argv[2:])
