"""Every sample of the shared corpus gives the values that its `expected.json` records."""

import json
from pathlib import Path

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Field, Role
from sciverify.readers.athena import athdf
from sciverify.readers.mitgcm import statistics
from sciverify.readers.mitgcm.printout import Printout
from sciverify.readers.netcdf_classic import parse_header
from sciverify.readers.text import line_chunks

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"


def samples(simulator):
    path = CORPUS / simulator / "formats" / "expected.json"
    if not path.exists():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason="the shared corpus is not here"))]
    expected = json.loads(path.read_text())
    return [
        pytest.param(path.parent / name, sample, id=name) for name, sample in expected.get("samples", expected).items()
    ]


def check(values, expected):
    values = np.ma.getdata(values)
    assert list(values.shape) == expected.get("shape", list(values.shape))
    assert (values.min(), values.max()) == (expected["min"], expected["max"])
    assert values.sum(dtype=float) == pytest.approx(expected["sum"], rel=0, abs=1e-14 * np.abs(values).sum(dtype=float))
    assert [values[tuple(point["index"])] for point in expected["values"]] == [
        point["value"] for point in expected["values"]
    ]


@pytest.mark.parametrize(("folder", "sample"), samples("athena"))
def test_athena_sample(folder, sample):
    (series,) = sv.read(folder).series.values()
    frame = series.frame()
    fields = frame.fields
    if sample["format"] in ("hst", "dat"):
        assert list(fields) == sample["variable_names"]
    else:
        assert [name for name, field in fields.items() if field.role is Role.VALUE] == sample["variable_names"]
        assert fields["cycle"].to_numpy() == sample["cycle"]
    if sample["time"] is not None:
        assert frame.clock.stored()[-1] == sample["time"]

    stored = athdf.parse(str(folder.parent / sample["files"][0])) if sample["format"] == "athdf" else None
    for name, expected in sample["variables"].items():
        values = fields[name].to_numpy()
        if stored:
            dtype, source = stored.variables[name]
            blocks = Field(stored.mesh.stored_shape, dtype, source).to_numpy()
            assert dtype.name == sample["dtype"]
            if "stored_sum" in sample:
                assert blocks.sum(dtype=float) == pytest.approx(sample["stored_sum"][name], rel=1e-13, abs=1e-13)
            if "coordinates" not in sample:
                assert sorted(values.ravel()) == sorted(blocks.ravel())
                values = blocks
            elif "total_over_summed_axis" in sample:
                check(values, sample["total_over_summed_axis"][name])
                layers = blocks.reshape(2, 2, 2, 6, 8)
                values = layers.transpose(0, 1, 3, 2, 4).reshape(2, 12, 16)
            else:
                # A slice can miss the finest level, to which the expected values are expanded.
                for axis in np.flatnonzero(fields[name].layout.refined):
                    values = values.repeat(2 ** (sample["max_level"] - fields[name].layout.max_level), axis)
        check(values, expected | {"shape": sample["shape"]})

    for name, ends in sample.get("centres", {}).items():
        assert fields[name].to_numpy()[[0, -1]].tolist() == [ends["first"], ends["last"]]
    for name, faces in sample.get("faces", {}).items():
        if name in fields and not sample.get("max_level"):
            found = np.append(fields[name].to_numpy(), fields[f"{name}_upper"].to_numpy()[-1])
            assert len(found) == faces["count"]
            assert found[[0, 1, -1]] == pytest.approx([faces["first"], faces["second"], faces["last"]], abs=1e-6)


@pytest.mark.parametrize(("folder", "sample"), samples("mitgcm"))
def test_mitgcm_sample(folder, sample):
    run = sv.read(folder)
    {"mds": check_mds, "mnc": check_mnc, "stdout": check_log, "diagstats": check_statistics}[sample["kind"]](
        folder, run, sample
    )


def check_mds(folder, run, sample):
    for dataset in sample["datasets"]:
        (entry,) = [
            entry
            for series in run.series.values()
            for entry in series.entries.values()
            if entry.files[0].startswith(dataset["base"] + ".")
        ]
        fields = entry.load().fields
        assert len(entry.files) == 2 * dataset["tiles"]
        assert (fields["iteration"].to_numpy() if "iteration" in fields else None) == dataset["iteration"]
        times = [fields[name].to_numpy() for name in ("time_start", "time") if name in fields]
        assert times == dataset.get("timeInterval", [])
        assert {name for name, field in fields.items() if field.role is Role.VALUE} == set(dataset["fields"])
        for name, expected in dataset["fields"].items():
            assert fields[name].dtype.name == dataset["dataprec"]
            check(fields[name].to_numpy(), expected)


def check_mnc(folder, run, sample):
    (series,) = run.series.values()
    for dataset in sample["datasets"]:
        for name, expected in dataset["fields"].items():
            if sample["read_with"] == "netCDF4":
                variable = parse_header(str(next(folder.iterdir()))).variables[name]
                values = Field(variable.shape, variable.dtype, variable.source()).to_numpy()
            elif None in series.entries or "T" not in expected["dims"]:
                values = series.frame().fields[name].to_numpy()
            else:
                frames = [series.frame(iteration) for iteration in dataset["iterations"]]
                assert [frame.clock.to_numpy() for frame in frames] == dataset["times"]
                assert ["T", *frames[0].fields[name].axes] == expected["dims"]
                values = np.ma.stack([frame.fields[name].to_numpy() for frame in frames])
                assert np.ma.count_masked(values) == expected.get("missing_count", 0)
            assert values.dtype.name == expected["dtype"]
            check(values, expected)


def check_log(folder, run, sample):
    fields = run[sample["file"]].frame().fields
    assert fields["time_tsnumber"].rows.tolist() == sample["iterations"]
    assert {name: fields[name].to_numpy().tolist() for name in sample["series"]} == sample["series"]
    log = Printout(line_chunks(str(folder / sample["file"])))
    labels = [log.labels[kind] for kind in log.kinds if not log.labels[kind].of_solver]
    assert (len(labels), len(set(labels))) == (sample["mon_lines"], sample["mon_names"])


def check_statistics(folder, run, sample):
    (series,) = run.series.values()
    fields = series.frame().fields
    for name, expected in sample["fields"].items():
        assert fields[f"{name}_mean"].rows.tolist() == sample["iterations"]
        check(np.stack([fields[f"{name}_{column}"].to_numpy() for column in statistics.COLUMNS], -1), expected)


def test_cubed_sphere_tile_is_placed_on_its_face(corpus):
    formats = corpus / "mitgcm" / "formats"
    tile = sv.read(formats / "mnc-cube-part")["state"].frame().fields["Eta"].to_numpy()
    whole = sv.read(formats / "cube-global")["Eta"].frame().fields["Eta"].to_numpy()
    assert np.array_equal(tile[1, 24:32], whole[24:32, 32:64])
    assert tile.count() == 8 * 32


def test_blank_tiles_need_not_be_written_but_cannot_stand_for_cells_that_were(corpus):
    whole, tiled = (corpus / "mitgcm" / "formats" / name for name in ("cube-global", "cube-tiled-blank"))
    assert sv.compare(tiled, tiled).passed
    assert sv.compare(whole, tiled).passed
    assert "gaps" in sv.compare(whole, tiled).notes[0]
    assert sv.compare(tiled, whole).outcome is sv.Outcome.WRONG_CELLS
