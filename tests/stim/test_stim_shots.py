import shutil
from pathlib import Path

import numpy as np
import pytest
import stim

import sciverify as sv
from sciverify.readers.opening import open_run
from sciverify.readers.stim import encodings, sparse

SAMPLES = Path(__file__).parents[2] / "readers" / "samples" / "stim"
FORMATS = ("01", "b8", "r8", "ptb64", "hits", "dets")


@pytest.fixture
def sides(tmp_path):
    for side in "cr":
        (tmp_path / side).mkdir()
    return tmp_path / "c", tmp_path / "r"


@pytest.fixture(params=["python", "numba"])
def each_decoder(request, monkeypatch):
    for name in ("_BYTES_TO_LOAD_NUMBA", "_BYTES_IF_LOADED"):
        monkeypatch.setattr(sparse, name, 0 if request.param == "numba" else 1 << 60)


def random_bits(shots, width, rate=0.3):
    return np.random.default_rng(width).random((shots, width)) < rate


def write(path, bits, **counts):
    counts = {f"num_{name}": count for name, count in (counts or {"measurements": bits.shape[1]}).items()}
    stim.write_shot_data_file(data=bits, path=str(path), format=path.suffix[1:], **counts)
    return path


def packed(path, **options):
    (series,) = open_run(str(path), reads=[("*", options)]).series.values()
    return series.frame().fields["shots"].to_numpy()


def rubric(**options):
    return {"version": 1, "read": [{"match": "shots.*", **options}]}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("width", "rate"), [(1, 0.5), (8, 1), (13, 0.3), (255, 0), (700, 0.002), (700, 0.5)])
def test_what_stim_writes_is_read_in_pieces(tmp_path, monkeypatch, each_decoder, format, width, rate):
    monkeypatch.setattr(encodings, "_PIECE_BYTES", 200)
    monkeypatch.setattr(encodings, "_MAX_PACKED_PIECE_BYTES", 1000)
    bits = random_bits(320, width, rate)
    path = write(tmp_path / f"shots.{format}", bits)
    assert np.array_equal(packed(path, width=width), np.packbits(bits, axis=1, bitorder="little"))


@pytest.mark.parametrize("format", ["r8", "hits", "dets", "01"])
def test_damaged_files_are_never_read_otherwise_than_by_stim(tmp_path, each_decoder, format):
    path = write(tmp_path / f"shots.{format}", random_bits(4, 12), detectors=11, observables=1)
    sound, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        place = random.integers(len(sound))
        byte = bytes([random.choice(list(b"\0\1\xff\n\r ,019DLMs-"))])
        path.write_bytes(sound[:place] + byte * random.integers(3) + sound[place + random.integers(2) :])
        try:
            ours = packed(path, detectors=11, observables=1)
        except sv.ReadError:
            refused += 1
            continue
        options = {"num_detectors": 11, "num_observables": 1, "bit_packed": True}
        assert np.array_equal(ours, stim.read_shot_data_file(path=str(path), format=format, **options))
    assert 50 < refused < 290


def test_real_samples_agree_in_every_format():
    run = sv.read(SAMPLES)
    arrays = [one.frame().fields["shots"].to_numpy() for one in run.series.values() if "width" in one.terms]
    assert len(arrays) == 6
    assert all(np.array_equal(array, arrays[0]) for array in arrays)
    assert arrays[0][0].tolist() == [0b10001000]
    assert sv.compare(SAMPLES, SAMPLES).passed


@pytest.mark.parametrize("format", FORMATS)
def test_formats_pair_by_stem_and_take_the_width_of_the_reference(sides, format):
    bits = random_bits(640, 8)
    write(sides[1] / "shots.b8", bits)
    shutil.copy(SAMPLES / "three-observables.stim", sides[1])
    (sides[0] / "shots.dem").write_text("detector D99")
    path = write(sides[0] / f"shots.{format}", bits, detectors=5, observables=3)
    assert sv.compare(*sides, include="shots").passed
    assert sv.compare(path, sides[1] / "shots.b8").passed
    bits[:, 7] = True
    write(path, bits, detectors=5, observables=3)
    assert not sv.compare(*sides, include="shots").passed


def test_the_file_with_the_name_of_the_reference_is_the_one_that_counts(sides):
    bits = random_bits(640, 8)
    write(sides[1] / "shots.b8", bits)
    write(sides[0] / "shots.01", bits)
    write(sides[0] / "shots.b8", ~bits)
    assert not sv.compare(*sides, rubric=rubric(width=8)).passed


@pytest.mark.parametrize("format", ["01", "b8", "r8", "dets"])
@pytest.mark.parametrize(
    ("stem", "counts"),
    [
        ("shots", {"detectors": 24, "observables": 1}),
        ("shots", {"measurements": 33}),
        ("obs", {"observables": 1}),
    ],
)
def test_the_kind_of_record_is_found_from_the_circuit(tmp_path, format, stem, counts):
    stim.Circuit.generated("surface_code:rotated_memory_z", distance=3, rounds=3).to_file(tmp_path / "circuit.stim")
    write(tmp_path / f"{stem}.{format}", random_bits(120, sum(counts.values())), **counts)
    terms = sv.read(tmp_path)[stem].terms
    assert {name: count for name, count in terms.items() if count} == {"width": sum(counts.values()), **counts}


def test_of_several_models_the_namesake_gives_the_width(tmp_path):
    (tmp_path / "a.dem").write_text("detector D4")
    (tmp_path / "b.dem").write_text("detector D6")
    assert sv.read(write(tmp_path / "b.b8", random_bits(5, 7)))["b"].terms["width"] == 7
    with pytest.raises(sv.ReadError, match="differ in width"):
        sv.read(write(tmp_path / "c.b8", random_bits(5, 7)))


def test_the_width_never_comes_from_the_candidate(sides):
    for side in sides:
        write(side / "shots.b8", random_bits(5, 7))
    (sides[0] / "shots.dem").write_text("detector D6")
    with pytest.raises(sv.TaskError, match="number of bits in a shot is not known"):
        sv.compare(*sides)


def test_packed_shots_are_not_read_as_text(tmp_path):
    """https://github.com/quantumlib/Stim/issues/377"""
    path = tmp_path / "shots.b8"
    path.write_bytes(bytes.fromhex("0D0A1A01"))
    assert packed(path, width=16).tolist() == [[0x0D, 0x0A], [0x1A, 0x01]]
    path.write_bytes(bytes.fromhex("0D0A1A"))
    with pytest.raises(sv.ReadError, match=r"shots.b8: the file is cut short"):
        packed(path, width=16)


@pytest.mark.parametrize("format", FORMATS)
def test_a_cut_file_is_refused(tmp_path, format):
    path = write(tmp_path / f"shots.{format}", random_bits(64, 20, 0.9))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(sv.ReadError, match="cut short"):
        packed(path, width=20)


@pytest.mark.parametrize("format", ["01", "hits", "dets"])
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, each_decoder, format):
    path = write(tmp_path / f"shots.{format}", random_bits(64, 5))
    clean = packed(path, width=5)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert np.array_equal(packed(path, width=5), clean)


def test_blank_lines_in_dets_are_no_shots(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "_PIECE_BYTES", 4)
    path = tmp_path / "shots.dets"
    path.write_text("\n" * 200 + "shot D1\n" + "\n" * 200 + "shot\n" + "\n" * 200)
    assert packed(path, width=2).tolist() == [[2], [0]]


def test_damage_deep_in_a_candidate_is_named(sides, monkeypatch):
    monkeypatch.setattr(encodings, "_PIECE_BYTES", 100)
    data = write(sides[1] / "shots.01", random_bits(100, 9)).read_bytes()
    (sides[0] / "shots.01").write_bytes(data[:502] + b"2" + data[503:])
    assert "shots.01: line 51 is not 9 zeros and ones" in sv.compare(*sides).cause


def test_a_numbered_log_is_no_shot_file(sides):
    write(sides[1] / "shots.01", random_bits(5, 3))
    (sides[1] / "log.01").write_text("step 1\n")
    assert list(sv.read(sides[1]).series) == ["shots"]


@pytest.mark.parametrize(
    "options", [{"width": 0}, {"width": "8"}, {"width": True}, {"bits": 8}, {"width": 8, "detectors": 7}]
)
def test_a_bad_option_is_a_fault_of_the_task(sides, options):
    write(sides[1] / "shots.b8", random_bits(5, 8))
    with pytest.raises(sv.TaskError, match=r"shots\.b8"):
        sv.compare(*sides, rubric=rubric(**options))
