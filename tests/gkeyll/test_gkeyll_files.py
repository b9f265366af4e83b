import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.findings import Outcome
from sciverify.readers.gkeyll.writer import append_chunk, write_field

SAMPLES = Path(__file__).parents[2] / "readers" / "samples" / "gkeyll"
FLUID = {"time": 0.5, "frame": 1}
DG = {**FLUID, "polyOrder": 1, "basisType": "serendipity"}
QUARTERS = np.s_[3:7, 2:5], np.s_[0:3, 0:2], np.s_[0:3, 2:5], np.s_[3:7, 0:2]


@pytest.fixture
def pair(tmp_path):
    for side in "cr":
        (tmp_path / side / "case").mkdir(parents=True)
    return tmp_path / "c" / "case" / "sim-elc_1.gkyl", tmp_path / "r" / "case" / "sim-elc_1.gkyl"


def fields(path):
    (series,) = sv.read(path).series.values()
    return series.frame().fields


def pattern(*shape):
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


def outcomes(result):
    return {finding.outcome for finding in result.findings if not finding.passed}


@pytest.mark.parametrize("name", ["field-meta", "v0-field", "v0-field-float32", "v0-early-no-real-type"])
def test_every_version_holds_the_known_pattern(name):
    found = fields(SAMPLES / f"{name}.gkyl")
    values = np.dstack([field.to_numpy() for field in found.values() if "i0" in field.axes])
    i, j, c = np.indices((4, 3, 2))
    assert np.array_equal(values, (100 * i + 10 * j + c + 0.1).astype(values.dtype))
    assert found["x1_bounds"].to_numpy().tolist() == [0.1, 0.7]


def test_ghost_cells_lie_outside_the_bounds():
    field = fields(SAMPLES / "field-with-ghost-cells.gkyl")["field-with-ghost-cells"]
    assert field.shape == (6, 5, 2)
    assert field.coordinates()["x0"].to_numpy().tolist() == [-1.375, -0.625, 0.125, 0.875, 1.625, 2.375]


@pytest.mark.parametrize(("cells", "ranges"), [((5, 3), ()), ((3, 1), ()), ((5, 5), ()), ((5, 3), QUARTERS)])
def test_ghost_layers_are_inferred(pair, cells, ranges):
    write_field(pair[0], pattern(7, 5, 4), cells=cells, ranges=ranges)
    assert np.array_equal(fields(pair[0])["sim-elc"].to_numpy(), pattern(7, 5, 4))


def test_ghost_cells_never_stand_in_for_active_ones(pair):
    write_field(pair[0], pattern(6, 2), cells=[4])
    write_field(pair[1], pattern(6, 2))
    assert not sv.compare(*pair).passed


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<i4", "<i8", "u1"])
@pytest.mark.parametrize(("meta", "components"), [(DG, 4), (FLUID, 5), (FLUID, 10), (FLUID, 3)])
def test_one_process_or_several_give_the_same_run(pair, dtype, meta, components):
    values = (pattern(7, 5, components) % 251).astype(dtype)
    write_field(pair[1], values, meta=meta)
    for ranges in (QUARTERS, (np.s_[0:3, 0:5], np.s_[3:7, 0:5]), (np.s_[3:7, 0:5], np.s_[0:3, 0:5])):
        write_field(pair[0], values, meta=meta, ranges=ranges)
        assert sv.compare(*pair, rtol=0).passed
        assert sv.compare(*reversed(pair), rtol=0).passed
    values[4, 1, -1] += 1
    write_field(pair[0], values, meta=meta, ranges=QUARTERS)
    (failure,) = [finding for finding in sv.compare(*pair).findings if not finding.passed]
    assert (failure.worst.index["i0"], failure.worst.index["i1"]) == (4, 1)


def test_real_output_of_four_ranks_matches_one():
    assert sv.compare(SAMPLES / "multirange-2x2.gkyl", SAMPLES / "multirange-serial-twin.gkyl").passed


def test_quantities_are_picked_right_across_blocks(pair):
    values = pattern(150_001, 5)
    write_field(pair[0], values, meta=FLUID)
    found = fields(pair[0])
    assert np.array_equal(found["momentum"].to_numpy(), values[:, 1:4])
    assert np.array_equal(found["energy"].to_numpy(), values[:, 4])
    with found["momentum"].source.open() as read:
        assert np.array_equal(read(131_072, 262_144), values[:, 1:4].ravel()[131_072:262_144])


@pytest.mark.parametrize(("meta", "components", "passes"), [(FLUID, 5, False), (FLUID, 7, False), (DG, 5, True)])
def test_only_coefficients_of_one_quantity_share_a_scale(pair, meta, components, passes):
    values = np.full((4, components), -1e6)
    values[:, 0] = 1e-8
    write_field(pair[1], values, meta=meta)
    values[0, 0] *= 2
    write_field(pair[0], values, meta=meta)
    assert sv.compare(*pair).passed == passes


def test_the_reference_decides_how_components_are_grouped(pair):
    write_field(pair[0], pattern(4, 5), meta=DG)
    write_field(pair[1], pattern(4, 5), meta=FLUID)
    assert sv.compare(pair[0].parent, pair[1].parent).passed


def test_a_rule_can_address_a_component(pair):
    values = pattern(3, 2, 4)
    write_field(pair[1], values, meta=DG)
    values[1, 0, 2] += 0.01
    write_field(pair[0], values, meta=DG)
    for component in range(4):
        rule = {"match": "*-elc", "index": {"component": [component, component]}, "atol": 0.1}
        assert sv.compare(*pair, rubric={"version": 1, "rule": [rule]}).passed == (component == 2)


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"meta": {**DG, "time": 0.6}}, Outcome.WRONG_TIME),
        ({"meta": {**DG, "basisType": "tensor"}}, Outcome.WRONG_LABEL),
        ({"meta": {**DG, "time": "soon"}}, Outcome.UNREADABLE),
        ({"meta": None}, Outcome.WRONG_LABEL),
        ({"bounds": [(0, 1.001e-3), (-1e7, 1e7)]}, Outcome.WRONG_GRID),
    ],
)
def test_header_facts_are_compared(pair, change, outcome):
    header = {"meta": DG, "bounds": [(0, 1e-3), (-1e7, 1e7)]}
    write_field(pair[1], pattern(3, 2, 4), **header)
    write_field(pair[0], pattern(3, 2, 4), **header | change)
    assert outcomes(sv.compare(*pair)) == {outcome}


def test_a_count_that_disagrees_with_the_grid(pair):
    """https://github.com/gkeyllorg/postgkyl/issues/170"""
    write_field(pair[1], pattern(2, 3, 1))
    data = pair[1].read_bytes()
    pair[0].write_bytes(data[:-56] + struct.pack("<Q", 2) + data[-48:])
    with pytest.raises(sv.ReadError, match=r"sim-elc_1.gkyl: .* 2 cells.* 2 x 3 has 6"):
        sv.read(pair[0])
    assert sv.grade(pair[0].parents[1], pair[1].parents[1]).reward == 0


@pytest.mark.parametrize("name", ["field-meta", "v0-field", "v0-early-no-real-type", "multirange-2x2"])
def test_a_file_cut_anywhere_is_refused(pair, name):
    data = (SAMPLES / f"{name}.gkyl").read_bytes()
    for length in [*range(260), len(data) - 8, len(data) - 1]:
        pair[0].write_bytes(data[:length])
        with pytest.raises(sv.ReadError, match="cut short"):
            sv.read(pair[0])


@pytest.mark.parametrize("name", ["multirange-2x2", "dynvec-empty-chunk", "multiblock/multib_euler_2d_btopo"])
def test_a_damaged_header_gives_a_verdict(pair, name):
    data = (SAMPLES / f"{name}.gkyl").read_bytes()
    passed = 0
    for place in range(min(len(data), 180)):
        pair[0].write_bytes(data[:place] + bytes([data[place] ^ 0x7F]) + data[place + 1 :])
        result = sv.compare(pair[0], SAMPLES / f"{name}.gkyl")
        assert place >= 29 or not result.passed
        passed += result.passed
    assert passed < 60  # the lowest bytes of real numbers, and metadata that is not compared


def test_stale_bytes_are_normal_only_after_ranges(pair):
    write_field(pair[1], pattern(7, 5, 2))
    write_field(pair[0], pattern(7, 5, 2), ranges=QUARTERS)
    pair[0].write_bytes(pair[0].read_bytes() + b"stale")
    assert sv.compare(*pair).passed
    pair[0].write_bytes(pair[1].read_bytes() + b"stale")
    assert "the header accounts for" in sv.compare(*pair).cause


@pytest.mark.parametrize(("ranges", "cause"), [(QUARTERS[1:], "23 of the grid's 35"), (QUARTERS * 2, "same cells")])
def test_ranges_must_tile_the_grid(pair, ranges, cause):
    write_field(pair[0], pattern(7, 5, 2), ranges=ranges)
    with pytest.raises(sv.ReadError, match=cause):
        sv.read(pair[0])


def write_chunks(path, *chunks):
    for times in chunks:
        append_chunk(path, times, np.outer(times, [1.0, 2.0]))


@pytest.mark.parametrize(
    ("chunks", "passes"),
    [
        ([[0], [], [1, 2], [3, 4]], True),
        ([[0], [1, 2, 3], [1], [2, 3, 4]], True),
        ([[0], [1, 2], [2], [3, 4]], True),
        ([[0, 1], [2, 3.5], [0, 1, 2, 3, 4]], True),
        ([[0, 1, 2, 3, 4], [1], [2]], False),
        ([[0, 1, 2, 3]], False),
        ([[0, 1, 3, 4]], False),
        ([[]], False),
    ],
)
def test_chunks_and_restarts_give_one_series(pair, chunks, passes):
    write_chunks(pair[0], *chunks)
    write_chunks(pair[1], [0, 1, 2, 3, 4])
    assert sv.compare(*pair).passed == passes


def test_a_real_restart_supersedes_the_first_leg():
    found = fields(SAMPLES / "dynvec-restarted.gkyl")
    assert (found["time"].shape, found["superseded_samples"].to_numpy()) == ((18,), 17)
    assert (np.diff(found["time"].to_numpy()) > 0).all()


def test_repeated_times_with_other_values_are_kept(pair):
    for value in range(3):
        append_chunk(pair[0], [0], np.full((1, 2), float(value)))
    assert fields(pair[0])["component0"].to_numpy().tolist() == [0, 1, 2]


def test_a_cut_series_keeps_its_whole_chunks_only_as_a_candidate(pair):
    candidate, reference = (path.with_name("sim-imom.gkyl") for path in pair)
    write_chunks(reference, [0], [1, 2], [3, 4])
    candidate.write_bytes(reference.read_bytes()[:-3])
    assert "in chunk 3, the file is cut short" in sv.compare(candidate, reference).cause
    assert sv.grade(candidate.parents[1], reference.parents[1]).reward == 0.25
    with pytest.raises(sv.TaskError, match="cut short"):
        sv.compare(reference, candidate)


def test_chunks_must_agree(pair):
    write_chunks(pair[0], [0])
    append_chunk(pair[0], [1], np.ones((1, 3)))
    with pytest.raises(sv.ReadError, match="chunk 2, its type or number of components differs"):
        sv.read(pair[0])


def test_a_huge_series_is_not_loaded_for_a_small_reference(pair):
    write_chunks(pair[1], [0])
    with pair[0].open("wb") as stream:
        stream.write(pair[1].read_bytes()[:45] + struct.pack("<Q", 1 << 30))
        stream.truncate(53 + (24 << 30))
    assert "far more than the reference's" in sv.compare(*pair).cause


def test_names():
    assert list(sv.read(SAMPLES / "multiblock").series) == [
        f"multib_euler_2d{part}" for part in ("-euler", "_b0-euler", "_b1-euler", "_b2-euler", "_btopo")
    ]


def test_frames_are_in_numeric_order(tmp_path):
    for frame in (10, 2, 0):
        write_field(tmp_path / f"a_1x1v_p2-elc_M0_{frame}.gkyl", pattern(2, 3))
    assert list(sv.read(tmp_path)["a_1x1v_p2-elc_M0"].entries) == [0, 2, 10]


def test_every_file_of_a_multi_block_run_counts(tmp_path):
    reference = SAMPLES / "multiblock"
    assert sv.compare(reference, reference).passed
    for path in reference.iterdir():
        shutil.copytree(reference, tmp_path / path.stem, ignore=shutil.ignore_patterns(path.name))
        assert outcomes(sv.compare(tmp_path / path.stem, reference)) == {Outcome.MISSING}
    description = reference / "multib_euler_2d-euler_0.gkyl"
    with pytest.raises(sv.TaskError, match="no values"):
        sv.compare(description, description)


def test_an_unknown_option_is_a_fault_of_the_task():
    with pytest.raises(sv.TaskError, match="no option 'width'"):
        sv.compare(SAMPLES, SAMPLES, rubric={"version": 1, "read": [{"match": "*.gkyl", "width": 3}]})
