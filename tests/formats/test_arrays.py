import io
import struct
import threading
import zipfile

import numpy as np
import pytest
from scipy import sparse

import sciverify as sv

GRID = np.arange(24.0).reshape(2, 3, 4)


def raw(**options):
    return {"version": 1, "read": [{"match": "u.bin", "format": "raw", **options}]}


@pytest.mark.parametrize(
    "array",
    [GRID, np.asfortranarray(GRID), GRID.astype(">f4"), GRID.astype("u1"), GRID * 1j, GRID > 3, np.array(2.5)],
)
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_numpy_files_give_their_arrays(put, values, array, save):
    save(path := put("a.npy" if save is np.save else "a.npz"), array)
    assert list(values(path).values()) == [array.tolist()]
    assert sv.compare(array, path).passed
    assert not sv.compare(np.zeros_like(array), path).passed


@pytest.mark.parametrize("order", "CF")
def test_one_wrong_cell_in_a_large_compressed_array_is_found(put, order):
    array = np.arange(1.0, 1_200_001).reshape(100, 120, 100)
    np.savez_compressed(path := put("a.npz"), u=np.asarray(array, order=order))
    assert sv.compare({"u": array}, path).passed
    array[77, 5, 9] += 1
    assert "1 of 1,200,000" in sv.compare({"u": array}, path).cause.replace("1200000", "1,200,000")


@pytest.mark.parametrize("place", [0.1, 0.5, 0.99])
def test_a_damaged_compressed_member_is_refused(put, place):
    array = np.random.default_rng(0).random(300_000)
    np.savez_compressed(stream := io.BytesIO(), u=array)
    data = bytearray(stream.getvalue())
    data[int(place * len(data))] ^= 0x10
    with pytest.raises(sv.TaskError, match="damaged"):
        sv.compare({"u": array}, put("a.npz", bytes(data)))


def test_members_of_records_are_fields(put, values):
    np.save(path := put("a.npy"), np.array([(1, [2.0, 3.0], "H")], [("id", "i4"), ("v", "f8", 2), ("name", "U2")]))
    assert values(path) == {"id": [1], "v": [[2.0, 3.0]], "name": ["H"]}


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(put):
    np.save(single := put("a.npy"), np.array([Trap()]))
    np.savez(archive := put("a.npz"), u=GRID, settings=np.array([Trap()]))
    assert "pickled" in sv.compare(single, GRID).cause
    with pytest.raises(sv.TaskError, match="pickled"):
        sv.compare(archive, archive)
    assert sv.compare(archive, archive, exclude="settings").passed


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz"), (np.savez_compressed, "a.npz")])
def test_every_truncation_is_refused(put, save, name):
    save(stream := io.BytesIO(), GRID[0])
    for length in range(0, len(stream.getvalue()), 7):
        with pytest.raises(sv.ReadError, match=name):
            sv.read(put(name, stream.getvalue()[:length]))


def test_a_second_array_in_one_file_is_not_dropped(put):
    with (path := put("a.npy")).open("wb") as stream:
        np.save(stream, GRID)
        np.save(stream, GRID)
    with pytest.raises(sv.ReadError, match="disagrees with its header"):
        sv.read(path)


def test_numbered_files_are_frames(put, tmp_path):
    for number in range(5):
        np.save(put(f"reference/case/u_{number:03}.npy"), GRID + number)
        np.save(put(f"candidate/case/u_{number:03}.npy"), GRID + min(number, 2))
    assert list(sv.read(tmp_path / "reference/case")["u_###.npy"].entries) == [0, 1, 2, 3, 4]
    assert sv.grade(tmp_path / "candidate", tmp_path / "reference").reward == 0.25


def test_files_numbered_by_resolution_keep_their_own_scales(put, tmp_path):
    for cells in (128, 256):
        np.save(put(f"u{cells}.npy"), GRID)
    assert list(sv.read(tmp_path).series) == ["u128.npy", "u256.npy"]


def test_raw_binary_as_the_rubric_describes_it(put):
    data = b"HEAD" + GRID.astype(">f4").tobytes("F") + (-GRID).astype(">f4").tobytes("F")
    rubric = raw(dtype=">f4", shape=[2, 3, -1], offset=4, order="F", fields=["a", "b"])
    assert sv.compare({"a": GRID, "b": -GRID}, put("u.bin", data), rubric=rubric).passed
    assert not sv.compare({"a": GRID, "b": GRID}, put("u.bin", data), rubric=rubric).passed
    assert "needs a multiple of 48" in sv.compare(put("c/u.bin", data[:-1]), put("u.bin", data), rubric=rubric).cause


def test_read_takes_the_same_options(put):
    path = put("fort.7", GRID.tobytes())
    assert np.array_equal(sv.read(path, dtype="f8", shape=[2, 3, 4])["fort.7"].frame().fields[""].to_numpy(), GRID)


def test_fortran_records(put):
    data = b"".join(struct.pack("<i", 96) + layer.tobytes() + struct.pack("<i", 96) for layer in GRID)
    rubric = raw(dtype="<f8", shape=[-1, 3, 4], records=True)
    assert sv.compare(GRID, put("u.bin", data), rubric=rubric).passed
    with pytest.raises(sv.TaskError, match="record 2 is cut short"):
        sv.compare(GRID, put("u.bin", data[:-4]), rubric=rubric)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "gives its dtype"),
        ({"dtype": "O"}, "dtype='O'"),
        ({"dtype": "real*8"}, "dtype="),
        ({"dtype": "f8", "shape": [-1, -1]}, "shape="),
        ({"dtype": "f8", "offset": -1}, "offset="),
        ({"dtype": "f8", "axes": ["x", "y"]}, "one name for each"),
        ({"dtype": "f8", "shap": [24]}, "shap is no option"),
        ({"dtype": "f8", "match": "v.bin"}, "matches no file"),
        ({"format": "binary"}, "unknown"),
    ],
)
def test_a_bad_read_table_is_a_fault_of_the_task(put, options, message):
    path = put("u.bin", GRID.tobytes())
    with pytest.raises(sv.TaskError, match=message):
        sv.compare(path, path, rubric=raw(**options))


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    "names", [["\N{GREEK SMALL LETTER RHO}", "\xe9"], [f"member{n}" for n in range(1000)]], ids=len
)
def test_records_with_any_names(put, values, names):
    np.save(path := put("a.npy"), np.ones(1, [(name, "f8") for name in names]))
    assert values(path) == {name: [1.0] for name in names}


def test_nothing_in_an_archive_is_passed_over(put):
    def write(name, value):
        np.save(inner := put("inner.npy"), [value])
        with zipfile.ZipFile(path := put(name), "w") as archive:
            archive.write(inner, "u")
            archive.writestr("notes.txt", "1.5")
        return path

    result = sv.compare(write("c.npz", 2.0), write("r.npz", 1.0))
    assert [finding.field for finding in result.failures] == ["u"]
    assert "r.npz/notes.txt" in result.not_compared


def test_a_member_of_a_record_hides_no_array(put):
    np.savez(path := put("a.npz"), **{"p/m": [1.0], "p": np.ones(1, [("m", "f8")])})
    with pytest.raises(sv.ReadError, match="both named 'p/m'"):
        sv.read(path)


def test_a_sparse_matrix_is_not_its_transpose(put):
    matrix = sparse.csr_array([[1.0, 2.0], [0.0, 3.0]])
    sparse.save_npz(reference := put("r.npz"), matrix)
    sparse.save_npz(candidate := put("c.npz"), matrix.T)
    assert sv.compare(reference, reference).passed
    assert "'csc'" in sv.compare(candidate, reference).cause


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_long_compressed_member_is_read_to_its_end(put, monkeypatch, threads):
    monkeypatch.setenv("SCIVERIFY_THREADS", threads)
    array = np.arange(700_000.0) // 100
    np.savez_compressed(path := put("a.npz"), u=array)
    running = threading.active_count()
    assert sv.compare(path, {"u": array}).passed
    array[-1] += 1
    assert not sv.compare(path, {"u": array}).passed
    assert threading.active_count() == running


def test_a_bad_header_is_not_quoted_whole(put):
    header = b"[" + b"1," * 5000 + b"]"
    candidate = put("c.npy", b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header)
    cause = sv.compare(candidate, [1.0]).cause
    assert "not a dictionary" in cause
    assert len(cause) < 300
