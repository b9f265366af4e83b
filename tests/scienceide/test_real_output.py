"""The profiles' strict gates admit what the solvers really write."""

import re
import shutil

import pytest

from sciverify.scoring.scienceide import athena_files


def verdicts(task, runs, pattern, profile, rubric_of, variants):
    def copy(variant, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path in (runs / variant).glob(pattern):
            shutil.copyfile(path, folder / path.name)

    copy("reference", task.ours)
    task.set(profile, rubric_of(sorted(path.name for path in task.ours.iterdir())))
    for variant in variants:
        copy(variant, task.root / variant / "a-b")
    return [task.verifier().grade(task.root / variant).cases["a-b"].rung for variant in variants]


def test_shock_tube_tables(task, corpus):
    def rubric(names):
        return {"output_contract": {"frames": names}, "tolerances": {"atol": 1e-9}}

    variants = "rerun", "roundoff-fma", "defect-subtle", "stopped-early"
    found = verdicts(task, corpus / "athena/runs/sr-shock-tube", "*.tab", "athena-sr", rubric, variants)
    assert found == ["passed", "passed", "diverged", "nonconforming"]


def test_landau_damping(task, corpus):
    def rubric(names):
        formats = ["gkyl-field-v1" if re.search(r"_\d+\.gkyl", name) else "gkyl-dynvec" for name in names]
        files = [{"path": name, "format": format} for name, format in zip(names, formats, strict=True)]
        return {"comparison": {"atol": 1e-11, "rtol": 1e-11, "files": files}}

    variants = "rerun", "roundoff-fma", "defect-gross-force", "defect-nan", "stopped-early"
    found = verdicts(task, corpus / "gkeyll/runs/vlasov-landau", "*.gkyl", "gkeyll-vlasov", rubric, variants)
    assert found == ["passed", "passed", "diverged", "nonconforming", "nonconforming"]


def test_a_history(corpus):
    table = athena_files.parse_history((corpus / "athena/runs/orszag-tang/reference/ot.hst").read_bytes())
    assert athena_files.labels(table.heading)[:3] == ["time", "dt", "mass"]


@pytest.mark.parametrize("sample", ["vtk-2d-4blocks", "vtk-3d-8blocks"])
def test_vtk_blocks_read_as_the_lenient_parser_reads_them(corpus, sample):
    from sciverify.readers.athena import vtk

    path = min((corpus / "athena/formats" / sample).glob("*.vtk"))
    data, block = path.read_bytes(), vtk.parse(str(path))
    declarations = [line.decode() for line in re.findall(rb"((?:SCALARS|VECTORS) \w+) float", data)]
    fields = athena_files.parse_vtk(data, block.title.rpartition("=")[2], declarations)
    name, source = next(iter(block.variables.items()))
    with source.open() as read:
        assert fields[name].stored().tolist() == read(0, fields[name].size).tolist()
