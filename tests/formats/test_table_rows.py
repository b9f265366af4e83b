import random
import tracemalloc

import numpy as np
import pytest

import sciverify as sv
from sciverify.data import limits
from sciverify.readers.everyday import table_rows
from sciverify.readers.everyday.table_shape import find_shape
from sciverify.readers.everyday.table_words import WordTable

BODY = "x u\n1 1.5\n2 2.5\n3 3.5\n4 1.5\n"


def words(rows):
    return WordTable(rows.words, 1).cells


@pytest.mark.parametrize("first", ["plm,0.1", "plm,0.1,"])
@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.dat", " ")])
def test_a_first_row_may_lack_its_last_cell(put, values, first, name, separator):
    table = f"scheme,err,order\n{first}\nppm,0.025,2.0\nweno,0.00625,2.0\n".replace(",", separator)
    expected = {"scheme": ["plm", "ppm", "weno"], "err": [0.1, 0.025, 0.00625], "order": [None, 2, 2]}
    assert values(put(name, table).parent) == expected


def test_a_first_label_may_begin_like_a_comment(put, values):
    path = put("t.csv", "name,v\n#cells,2\n# a remark\n%error,3\na,1.5\nb,2.5\n")
    assert values(path) == {"name": ["#cells", "%error", "a", "b"], "v": [2, 3, 1.5, 2.5]}


@pytest.mark.parametrize("cell", ["#DIV/0!", "#NAME?", "#WERT!", "####"])
@pytest.mark.parametrize("rows", ["{},7\n1.5,1\n2.5,2\n", "1.5,1\n{},7\n2.5,2\n"])
def test_a_spreadsheets_error_is_no_comment(put, cell, rows):
    assert cell in sv.compare(put("c.csv", "v,w\n" + rows.format(cell)), put("r.csv", "v,w\n1.5,1\n2.5,2\n")).cause


@pytest.mark.parametrize("header", ["a,b\n", ""])
@pytest.mark.parametrize("ours", range(4))
def test_an_empty_row_cannot_move(put, header, ours):
    def write(name, place):
        rows = ["1.5,2\n", "3.5,4\n", "5.5,6\n"]
        return put(name, header + "".join([*rows[:place], ",\n", *rows[place:]]))

    passed = [sv.compare(write("c.csv", theirs), write("r.csv", ours)).passed for theirs in range(4)]
    assert passed == [theirs == ours for theirs in range(4)]


@pytest.mark.parametrize(
    ("title", "numbers"),
    [
        ("time = 5e-3", [0.005]),
        ("time = 5.", [5]),
        ("step = 5", [5]),
        ("step:5, t1=-0.25s", [5, -0.25]),
        ("state at time 0.5.", [0.5]),
        ("run 7 of 2024-01-31 at 12:30:01.5 by v1.2 release: 1.2.3", []),
    ],
)
def test_the_numbers_of_a_title(put, values, title, numbers):
    found = values(put("t.dat", f"{title}\n{BODY}"))
    assert [value for name, value in found.items() if name.startswith("title")] == numbers


@pytest.mark.parametrize(("title", "passed"), [("step = 1000000, x = 0, dt = {}e-9", False), ("nprocs = {}", True)])
def test_each_number_of_a_title_stands_alone(put, title, passed):
    assert sv.compare(*(put(f"{n}.dat", f"{title.format(n)}\n{BODY}") for n in (4, 5))).passed == passed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("e.dat", BODY + "5 1.5\n" * 100 + end) for end in ("******** 1.5\n", "-", "1.5e", "Aborted\n")),
        ("e.txt", BODY + "******** 1.5\n"),
        ("e.csv", "a,b\n"),
        ("e.csv", "Results\na,b\n[m],[s]\n"),
        ("e.dat", "# t e\n"),
    ],
    ids=range(8),
)
def test_a_broken_table_is_a_fault_of_the_reference(put, name, content):
    np.save(put("run/u.npy"), [1.0])
    folder = put(f"run/{name}", content).parent
    with pytest.raises(sv.TaskError, match=name):
        sv.compare(folder, folder)


@pytest.mark.parametrize("wrong", range(1, 5))
def test_a_wrong_word_costs_what_a_wrong_number_does(put, tmp_path, wrong):
    def table(cells):
        return "time,e,state\n" + "".join(f"{n},{cells if n == wrong else '1.5,ok'}\n" for n in range(5))

    put("reference/case/h.csv", table("1.5,ok"))
    rewards = set()
    for cells in ("1.5,bad", "9.5,ok"):
        put("candidate/case/h.csv", table(cells))
        rewards.add(sv.grade(tmp_path / "candidate", tmp_path / "reference").reward)
    assert rewards == {0.375}


@pytest.mark.parametrize(
    ("clock", "energies", "passed"),
    [("time", "1234", True), ("time", "1934", False), ("time", "12", False), ("x", "1234", False)],
)
def test_a_numbered_history_may_run_on(put, tmp_path, clock, energies, passed):
    for side, column in (("c", energies), ("r", "123")):
        for name in ("p_001.csv", "p_002.csv"):
            put(f"{side}/{name}", f"{clock},e,state\n" + "".join(f"{n},{e}.5,ok\n" for n, e in enumerate(column)))
    assert sv.compare(tmp_path / "c", tmp_path / "r").passed == passed


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("title", "numbers"),
    [("steps,100", [100]), ("nx,64,ny,32,", [64, 32]), ("64,32", [64, 32]), ("nprocs,4", []), ("May 5, 2024", [])],
)
def test_a_whole_number_in_a_cell_of_its_own_is_stated(put, values, separator, title, numbers):
    found = values(put("t.csv", f"{title}\nx,u,v\n1,1.5,2\n2,2.5,2\n3,3.5,2\n".replace(",", separator)))
    assert [value for name, value in found.items() if name.partition("#")[0] == "title"] == numbers


def test_times_that_fall_and_an_empty_row(put):
    path = put("t.csv", "time,u\n2,1.5\n,\n1,2.5\n")
    assert sv.compare(path, path).passed
    assert not sv.compare(put("c.csv", "time,u\n2,1.5\n1,2.5\n,\n"), path).passed


def test_a_long_quoted_line_beside_the_output_breaks_nothing(put):
    np.save(put("run/u.npy"), [1.0])
    folder = put("run/notes", f'a,"{"x" * 200_000}"\n').parent
    assert list(sv.compare(folder, folder).not_compared) == ["notes"]


@pytest.mark.parametrize(("units", "passed"), [("[km],[m/s]\n", False), ("(m),( m/s )\n", True), ("", True)])
def test_a_line_of_units_counts(put, units, passed):
    candidate, reference = (put(f"{n}.csv", f"x,u\n{own}1.5,2.5\n") for n, own in enumerate((units, "[m],[m/s]\n")))
    assert sv.compare(candidate, reference).passed == passed


@pytest.mark.parametrize("separator", [",", " ", "\t", "; "])
@pytest.mark.parametrize("first", ["1", "H2"])
@pytest.mark.parametrize(
    "line",
    [
        "",
        "  ",
        "# note",
        '  # "note"',
        "/x,1,2",
        "%p,1,2",
        "#N/A,1,2",
        "#REF!,1,2",
        ",,",
        "n,a,b",
        "1,,NA",
        "1,2",
        "1,x,2",
        "1,1D0,nan",
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_all_rows_at_once_are_the_rows_one_by_one(put, monkeypatch, backend, separator, first, line):
    monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
    row = f"{first},1.5,2\n"
    shape = find_shape(str(put("t.csv", f"n,a,b\n{row * 3}".replace(",", separator))), {})
    text = f"{line}\n{row}{line}\n{line}\n{row}{line}".replace(",", separator)
    at_once, one_by_one = table_rows._regular_rows(text.encode(), shape), table_rows._careful_rows(text, shape, 1)
    if at_once is None:
        assert line.strip()
    else:
        assert at_once.values.tobytes() == one_by_one.values.tobytes()
        assert (words(at_once), at_once.gaps.keys(), None, []) == (
            words(one_by_one),
            one_by_one.gaps.keys(),
            one_by_one.damage,
            one_by_one.empty,
        )
        assert at_once.lines == one_by_one.lines + bool(line)


@pytest.mark.parametrize(
    ("theirs", "ours", "passed"),
    [
        ("[m] [km s-1]", "[m] [m s-1]", False),
        ("(m) (m  s-1)", "[m] [m s-1]", True),
        ("[km] s", "[m] [s]", False),
        ("km s", "[m] [s]", False),
        ("[m] s", "[m] [s]", True),
        ("(1) (2)", "[m] [s]", True),
    ],
)
def test_units_with_blanks_or_without_brackets(put, theirs, ours, passed):
    sides = (
        put(f"{n}.dat", f"Results ({n}th)\nx u\n{own}\n" + "1.5 2.5\n" * 4) for n, own in enumerate((theirs, ours))
    )
    assert sv.compare(*sides).passed == passed


def test_the_numbers_of_columns_are_no_units(put):
    assert sv.compare(put("c.csv", "u,x\n(1),(2)\n2.5,1.5\n"), put("r.csv", "x,u\n(1),(2)\n1.5,2.5\n")).passed


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.toml"])
def test_words_that_differ_only_in_bytes_that_are_not_utf_8(put, name):
    text = {"t.csv": "k,v\ncaf{},1.5\n", "t.json": '{{"k": "caf{}", "v": 1.5}}', "t.toml": "k = 'caf{}'\nv = 1.5"}[name]
    sides = [put(f"{letter}/{name}") for letter in "cr"]
    for path, letter in zip(sides, "éè", strict=True):
        path.write_bytes(text.format(letter).encode("latin-1"))
    if name == "t.json":
        with pytest.raises(sv.TaskError, match="unicode"):
            sv.compare(*sides)
    else:
        assert sv.compare(sides[1], sides[1]).passed
        assert "xe9" in sv.compare(*sides).cause


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("damage", ["{},1.5,x,ok", "{},1.5", "{},1.5,2.5,ok\n" + "7" * 9000])
def test_threads_change_nothing_in_a_damaged_history(put, monkeypatch, end, damage):
    rows = [f"{n},{n / 7!r},{'' if n % 5 else 2.5},ok" if n % 50 else "# a remark" for n in range(3000)]
    reference = put("r.csv", end.join(["time,a,b,state", *rows, ""]))
    rows[2001], rows[2400] = damage.format(2001), "8" * 40_000
    candidate = put("c.csv", end.join(["time,a,b,state", *rows, ""]))
    monkeypatch.setattr(limits, "MAX_HEADER_BYTES", 1 << 15)
    monkeypatch.setattr(table_rows, "BYTES_AT_ONCE", 1)
    monkeypatch.setattr(table_rows, "_BYTES_PER_COLUMN", 1500)
    results = []
    for backend, threads in [("numpy", "1"), ("numba", "1"), ("numba", "4")]:
        monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
        monkeypatch.setenv("SCIVERIFY_THREADS", threads)
        results.append(sv.compare(candidate, reference))
    assert results[0] == results[1] == results[2]
    assert f"line {2003 + damage.count(chr(10))}" in results[0].cause
    assert results[0].series[0].failed[0] == 1960


def test_one_longer_number_far_down_ends_the_allowance(put, monkeypatch):
    monkeypatch.setattr(table_rows, "BYTES_AT_ONCE", 1)
    rows = "u\n" + "1.500000e+00\n" * 3000
    for last, passed in [("2.500000e+00\n", True), ("2.5000001e+00\n", False)]:
        candidate = put("c.csv", rows.replace("1.500000", "1.500001", 1) + last)
        assert sv.compare(candidate, put("r.csv", rows + last)).passed == passed


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
@pytest.mark.parametrize("first", ["1", "H2"])
def test_untidy_rows_at_once_are_the_rows_one_by_one(put, monkeypatch, separator, first):
    shape = find_shape(str(put("t.csv", ("n,a,b\n" + f"{first},1.5,2\n" * 3).replace(",", separator))), {})
    cells = [*["2.5", "-1e3", '"7"'] * 6, '""', '"a,b"', '" c "', '"#x"', '"n"', '"a""b"', 'a"b', '"', ' "2"', '"1,5"']
    cells += ["", "NA", "\x01", '"a\tb"', "1.5-2.5", "1.0-100", "1-.5", "3 # ok", '"4" # ok', "# a", "#", '"\n"', "2-"]
    if (first, separator) == ("H2", " "):  # as a label, such a cell is taken whole if its row then fits
        cells = [cell for cell in cells if cell not in ("1.5-2.5", "1-.5")]
    draw, taken = random.Random(0), 0
    for _ in range(3000):
        monkeypatch.setenv("SCIVERIFY_BACKEND", draw.choice(["numpy", "numba"]))
        lines = [",".join(draw.choices(cells, k=draw.choice([2, 3, 3, 3, 3, 4]))) for _ in range(draw.randint(1, 2))]
        text = "".join(f"{line}\n" for line in lines).replace(",", separator)
        if at_once := table_rows._regular_rows(text.encode(), shape):
            one_by_one = table_rows._careful_rows(text, shape, 1)
            assert at_once.values.tobytes() == one_by_one.values.tobytes(), text
            assert (words(at_once), at_once.lines, None, []) == (words(one_by_one), *one_by_one[3:6]), text
            taken += '"' in text
    assert taken > 100


@pytest.mark.parametrize(("name", "separator"), [("t.dat", " "), ("t.txt", "\t"), ("t.csv", ",")])
def test_a_remark_may_follow_every_row(put, values, name, separator):
    table = "x,u\n1,1.5 # first try\n2,2.5  # ok\n3,3.5 # ok\n".replace(",", separator)
    assert values(put(f"run/{name}", table).parent) == {"x": [1, 2, 3], "u": [1.5, 2.5, 3.5]}


@pytest.mark.parametrize(
    ("theirs", "passed"),
    [
        ("a,b,u\nx,y,1.5\nz,w,2.50\n", True),
        ("a,b,u\nx ,y,1.5\nz,w,2.5\n", True),
        ("b,a,u\ny,x,1.5\nw,z,2.5\n", True),
        ("b,a,u\nx,y,1.5\nz,w,2.5\n", False),
        ("a,b,u\nx,y,1.5\nz,W,2.5\n", False),
    ],
)
def test_words_pair_by_the_name_of_their_column(put, theirs, passed):
    assert sv.compare(put("c.csv", theirs), put("r.csv", "a,b,u\nx,y,1.5\nz,w,2.5\n")).passed == passed


def test_a_repeated_header_of_numbers_is_no_row(put, values):
    assert values(put("t.csv", "name,NA,k\n" + "x,1.5,a\n" * 70 + "name,NA,k\ny,2.5,b\n"))["name"] == ["x"] * 70 + ["y"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("step\twhat\tvalue\n", "1\t# of cells\t{}\n"),
        ("", "1\t2.5\t#\t{}\n"),
        ("step,run,value\n", "1,1 # a,{}\n"),
        ("step kind value\n", "1 # {}\n"),
        ("# step kind value\n", "1 # {}\n"),
        ("step\tvalue\tnote\n", "1\t2.5\t# {}\n"),
    ],
    ids=range(6),
)
def test_a_cell_that_looks_like_a_remark_hides_no_column(put, header, row):
    def table(name, last):
        return put(name, header + row.format(0.5) * 3 + row.format(last))

    assert sv.compare(table("c.csv", 0.3), table("r.csv", 0.3)).passed
    assert not sv.compare(table("c.csv", 0.9), table("r.csv", 0.3)).passed


@pytest.mark.parametrize("header", ["", "x u\n", "# x u\n", "Results of my first run\nx u\n"])
def test_a_remark_may_hold_numbers(put, values, header):
    assert [*values(put("run/t.dat", header + "1 1.5 # took 0.3 s\n" * 3).parent).values()] == [[1] * 3, [1.5] * 3]


def test_a_short_first_row_may_have_a_remark(put, values):
    path = put("t.dat", "n err order\n16 0.1 # coarse\n32 0.025 2.0 # ok\n64 0.00625 2.0 # ok\n")
    assert values(path) == {"n": [16, 32, 64], "err": [0.1, 0.025, 0.00625], "order": [None, 2, 2]}


@pytest.mark.parametrize(("name", "text"), [("a.log", "E = 1.5 ±{}\n"), ("a.dat", "at t =\xa0{}\n" + BODY)], ids=[0, 1])
def test_a_byte_that_is_not_utf_8_hides_no_number(put, values, name, text):
    assert 10.25 in np.hstack([*values(put(name, text.format(10.25).encode("latin-1"))).values()])


def test_a_line_of_unusual_white_space_is_named(put):
    with pytest.raises(sv.ReadError, match="line 4 has 0 values"):
        sv.read(put("t.dat", BODY.replace("\n3 ", "\n\xa0\n3 ")))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_rows_without_names_have_the_same_fault_in_each_back_end(put, monkeypatch, backend):
    monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
    with pytest.raises(sv.ReadError, match="there are 0 columns"):
        sv.read(put("a.block0.out1.00000.tab", "# Athena++ data at time=0 cycle=0\n#\n2 0.5 1.5\n"))


def test_an_overlong_comment_below_a_fault_costs_no_more_rows(put):
    rows = [f"{n},1.5\n" for n in range(99)]
    candidate = put("c.csv", "".join(["time,u\n", *rows[:80], "bad\n", f'#,"{"x" * 200_000}"\n']))
    assert sv.compare(candidate, put("r.csv", "".join(["time,u\n", *rows]))).series[0].failed == (*range(80, 99),)


def test_blank_lines_take_little_memory(put):
    shape, text = find_shape(str(put("t.dat", BODY)), {}), b"\n" * 50_000 + b"1 1.5\n"
    table_rows._regular_rows(text[-9:], shape)  # which may load the compiled parser
    tracemalloc.start()
    try:
        assert table_rows._regular_rows(text, shape).lines == 50_001
        assert tracemalloc.get_traced_memory()[1] < 60 * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("error")
def test_integers_that_no_type_holds_are_refused_without_a_warning(put):
    assert "no 64-bit type" in sv.compare(put("c.csv", f"n\n-25\n{2**64 - 1}\n"), put("r.csv", "n\n1\n2\n")).cause
