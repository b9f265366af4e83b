import math
import random
import struct
import tracemalloc

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Printed
from sciverify.readers import text, text_kernel
from sciverify.readers.everyday import columns, precision, table_rows
from sciverify.readers.numerals import fortran_real
from sciverify.readers.rows import parse_cells, parse_plain_rows

CLEAN = "x,u\n0.5,-1.25\n1.5,2.5e-100\n2.5,3.75\n"
EXPECTED = {"x": [0.5, 1.5, 2.5], "u": [-1.25, 2.5e-100, 3.75]}
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "blanks": CLEAN.replace(",", "   "),
    "comma and blank": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and blanks": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'x,u\n"0,5","-1,25"\n"1,5","2,5e-100"\n"2,5","3,75"\n',
    "title": f"Results of run 7\n\n{CLEAN}",
    "spreadsheet title": f"Results,\n,\n{CLEAN},\n",
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "CRLF and BOM": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "commented header": f"# made by a program\n# {CLEAN}# done\n",
    "units": CLEAN.replace("u\n", "u\n[m],[m/s]\n"),
    "header again": CLEAN.replace("2.5,3", "x,u\n2.5,3"),
    "columns swapped": "u,x\n-1.25,0.5\n2.5e-100,1.5\n3.75,2.5\n",
    "fortran": "  x  u\n 0.5000D+00-0.1250D+01\n 0.1500D+01 0.2500D-99\n 0.2500D+01 0.0375+002\n",
}


@pytest.mark.parametrize("suffix", ["csv", "txt"])
@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(put, values, form, suffix):
    saved, clean = put(f"a/t.{suffix}", SAVED[form]), put(f"b/t.{suffix}", CLEAN)
    assert values(saved.parent) == EXPECTED
    assert sv.compare(saved.parent, clean.parent).passed
    assert sv.compare(clean.parent, saved.parent).passed
    assert not sv.compare(put(f"c/t.{suffix}", CLEAN.replace("3.75", "3.76")).parent, saved.parent).passed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "3.5\n4.5,1\n", "line 5 has 1 values"),
        (CLEAN + "3.5,****\n", r"line 5, column 2: '\*\*\*\*'"),
        (CLEAN.replace("-1.25", "****"), "line 2, column 2"),
        (CLEAN + "3.5", "cut short"),
        ("a;b\n0,5;1.234,5\n1,5;2.345,5\n", "line 2, column 2"),
        (CLEAN.replace("0.5,", "about 0.5,"), "line 2, column 1"),
        ("***,1.5\n1,2.5\n2,3.5\n", "line 1, column 1"),
        ("a;b;c\n0,5;1 234,5;x\n1,5;2 345,5;y\n", "line 2, column 2"),
        ("1.000e+00,2.000e+00\n1.000e+00,3.000e+00\n1.000e+00,4.00", "cut short"),
        ("1.000e+00,2.000e+00\n1.000e+00,3.000e+00\n1.000e+00,4.000e+0", "cut short"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "decimals or thousands"),
        ("a;b\n1,5;2\n2,5;2\n1.234,5;3\n", "'1.234,5' is not a number"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_names_its_cause(put, content, cause):
    with pytest.raises(sv.ReadError, match=f"t.csv.*{cause}"):
        sv.read(put("t.csv", content).parent)


@pytest.mark.parametrize("ending", ["3 4 5\n1 2\n", "1", "1 ***\n"])
def test_a_damaged_reference_table_is_not_passed_over(put, ending):
    np.save(put("run/u.npy"), [1.0])
    folder = put("run/t.dat", "1 2\n" * 9 + ending).parent
    with pytest.raises(sv.TaskError, match=r"t\.dat"):
        sv.compare(folder, folder)


def test_options_settle_what_is_in_doubt(put):
    options = {"delimiter": "\t", "decimal": ",", "skip_lines": 1, "columns": ["a", "b"]}
    rubric = {"version": 1, "read": [{"match": "t.log", "format": "table", **options}]}
    path = put("t.log", "1 2 3\n1,234\t2\n5,678\t3\n")
    assert sv.compare({"a": [1.234, 5.678], "b": [2, 3]}, path, rubric=rubric).passed


def test_words_and_empty_cells_must_match(put):
    table = "species,mass\nH2,2.0\nO2,\nN2,28.0\n"
    reference = put("r.csv", table)
    assert sv.compare(put("c.csv", table.replace("O2,", '"O2",NA')), reference).passed
    assert "'CO'" in sv.compare(put("c.csv", table.replace("N2", "CO")), reference, rtol=10).cause
    assert not sv.compare(put("c.csv", table.replace("28.0", "")), reference, rtol=10).passed
    assert not sv.compare(put("c.csv", table.replace("O2,", "O2,0")), reference, rtol=10).passed


def test_a_label_that_begins_like_a_comment_is_compared(put):
    table = "name,value\nmass,2.0\n%error,1.0\n"
    assert not sv.compare(put("c.csv", table.replace("1.0", "9.0")), put("r.csv", table)).passed


def test_columns_pair_by_position_only_without_names(put):
    rows = "1.5 2.5\n3.5 4.5\n"
    assert sv.compare(put("c.dat", f"# run Tuesday\n{rows}"), put("r.dat", f"# run Monday\n{rows}")).passed
    assert sv.compare(put("c.dat", f"X U\n{rows}"), put("r.dat", f"x u\n{rows}")).passed
    assert not sv.compare(put("c.dat", f"# u x\n{rows}"), put("r.dat", f"# x u\n{rows}")).passed
    assert not sv.compare(put("c.dat", f"x v\n{rows}"), put("r.dat", f"x u\n{rows}")).passed
    assert not sv.compare(put("c.dat", rows.replace("\n", " 9\n")), put("r.dat", rows)).passed
    assert not sv.compare(put("c.dat", rows * 2), put("r.dat", rows)).passed


def test_numbers_stated_above_a_table_count(put):
    rows = "1.5 2.5\n3.5 4.5\n"
    assert not sv.compare(put("c.dat", f"time = 0.6\n{rows}"), put("r.dat", f"time = 0.5\n{rows}")).passed


@pytest.mark.parametrize(
    ("column", "changed", "passed"),
    [
        ("1.5 2.5 3.5", "1.6", False),
        ("1.234567 2.5 3.25", "1.234568", False),
        ("100000.5 100001.5 100002.5", "100000.6", False),
        ("1234.56 1234.57 1234.58", "1234.57", False),
        ("1234567 1234568 1234569", "1234568", False),
        ("1.234567e-07 0.1 0.30000000000000004", "1.234568e-07", False),
        ("0.123 0.456 0.780", "0.124", False),
        ("1.500000 2.500000 3.500000", "1.500001", True),
        ("1.234567e+00 2.345678e+00", "1.234568e+00", True),
        ("1.234567e+00 2.345678e+00", "1.234569e+00", False),
        ("1.23457 0.234568 3.45679 4.5", "1.23458", True),
        ("1.234567e+00 " * 100 + "1.2345678912345e+00", "1.234568e+00", False),
    ],
)
def test_only_a_format_earns_its_last_digit(put, column, changed, passed):
    tokens = column.split()
    candidate, reference = ("u\n" + "\n".join(own) + "\n" for own in ([changed, *tokens[1:]], tokens))
    assert sv.compare(put("c.csv", candidate), put("r.csv", reference)).passed is passed


def test_a_coarse_candidate_gets_no_allowance(put):
    assert not sv.compare(put("c.csv", "u\n1.234568e+00\n"), put("r.csv", "u\n1.2345678912345\n")).passed


@pytest.mark.parametrize(("rows", "score"), [("0 1\n1 2\n2 3\n", 0.25), ("0 1\n1 2\n2 3\n3 x\n", 0.25), ("0 1\n", 0)])
def test_a_time_column_makes_a_history(put, tmp_path, rows, score):
    put("reference/case/h.dat", "# time e\n0 1\n1 2\n2 3\n3 4\n4 5\n")
    put("candidate/case/h.dat", f"# time e\n{rows}")
    assert sv.grade(tmp_path / "candidate", tmp_path / "reference").reward == score


def test_a_huge_candidate_is_not_parsed(put):
    assert "far more than" in sv.compare(put("c.csv", CLEAN + "1,2\n" * 300_000), put("r.csv", CLEAN)).cause


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_long_table_is_read_exactly_in_little_memory(put, fields, monkeypatch, backend):
    monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
    monkeypatch.setattr(columns, "BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(table_rows, "BYTES_AT_ONCE", 1 << 16)
    array = np.random.default_rng(1).normal(size=(40_000, 3))
    lines = [f"{a!r},{b!r},{c!r},{2**60 + row}\n" for row, (a, b, c) in enumerate(array.tolist())]
    path = put("t.csv", "".join([*lines[:30_000], "# a comment\n", *lines[30_000:]]))
    fields(put("small.csv", "".join(lines[:2000])))
    tracemalloc.start()
    found = fields(path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < array.nbytes / 3
    assert np.array_equal(found["column2"].to_numpy(), array[:, 1])
    assert np.array_equal(found["column4"].to_numpy(), 2**60 + np.arange(40_000))


def compiled(token):
    values = np.zeros((1, 1))
    left = []
    characters = np.frombuffer(f"{token}\n".encode(), np.uint8)
    text_kernel.parse_rows(characters, ord(" "), [True], values, lambda cells: left.extend(cells) or np.array([np.nan]))
    assert left == ([token.encode()] if np.isnan(values) else [])
    return None if left else values[0].tolist()


def test_the_compiled_parser_rounds_as_python_does():
    draw = random.Random(0)
    doubles = [one for one in struct.unpack("8000d", draw.randbytes(64000)) if 1e-300 < abs(one) < 1e300]
    tokens = [f"{one:.{draw.randrange(19)}e}" for one in doubles] + [repr(draw.random() / 999) for _ in range(4000)]
    tokens += ["0", "-0.0", "1e22", "1e23", ".5", "5.", "9999999999999999999", "0.99999999999999999", "1.0D+00"]
    assert [compiled(token) for token in tokens] == [[float(token.replace("D", "e"))] for token in tokens]
    halfway = [
        str((2 * draw.randrange(2**52, 2**53) + 1 << draw.randrange(9)) + draw.randint(-1, 1)) for _ in range(4000)
    ]
    halfway += [f"{draw.randrange(2**52, 2**53)}.5" for _ in range(1000)]
    for token in [*halfway, "5e-324", "2.2250738585072011e-308", "1.7976931348623159e308", "1e999", "1" * 30]:
        assert compiled(token) in (None, [float(token)])
    assert math.copysign(1, compiled("-0.0")[0]) == -1


@pytest.mark.parametrize("line", ["", "1", "1 2 3", "1-2", "1 2x", "1 .", "1 2e", "1 -", "1,2", "1 1_0", "1 0x1"])
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_both_parsers_decline_what_is_not_a_row(monkeypatch, backend, line):
    monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
    assert parse_plain_rows(f"1 2\n{line}\n3 4\n", 2) is None


def test_rows_of_wrong_widths_do_not_cancel_out():
    assert parse_plain_rows("1\n2 3 4\n", 2) is None
    assert parse_plain_rows("1 1.0+100\n", 2, fortran=False) is None
    assert parse_plain_rows("1 2\n \n", 2) is None
    with pytest.raises(ValueError, match="number"):
        parse_cells(b"1,2\n,\n", [True, True], ",", fortran_real)


@pytest.mark.parametrize("delimiter", " ,\t")
def test_both_parsers_read_any_cells_alike(monkeypatch, delimiter):
    def parsed(backend, lines, numeric):
        monkeypatch.setenv("SCIVERIFY_BACKEND", backend)
        try:
            values, words = parse_cells(lines.encode(), numeric, delimiter, lambda token: -len(token))
        except ValueError:
            return None
        return str(values.tolist()), [word.strip() for word in words.split(b"\n")]

    draw, taken = random.Random(0), 0
    cells = ["1.5", "-2e3", " 7 ", "", "NA", "nan", "-inf", "1e", "1.5x", "1 2", "H₂", "\f3", "1" * 25, "5e-324", "1,"]
    cells += ["0.1234567:", "0.1/345678", "0.9876543210987654", "9007199254740993", "9007199254740991e22", "3e-23"]
    cells += ["1e+05", "1e-5", "1E-100", "2e+", "2e,1", "1e+00001", "0e", "1.e+-1", "7.", "1.5D+02", "2d-3", "d+"]
    for _ in range(1500):
        numeric = draw.sample([True, True, True, False, False], 3)
        lines = "".join(delimiter.join(draw.choices(cells, k=3)) + "\n" for _ in range(draw.randint(1, 3)))
        found = parsed("numba", lines, numeric)
        assert found == parsed("numpy", lines, numeric), lines
        taken += found is not None
    assert taken > 300


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", range(1, 9))
def test_pieces_of_text_are_whole_lines(put, end, size):
    lines = "\ufeffa\n\né, a longer line\n\ufeffb\nlast"
    pieces = list(map(text.decoded, text.line_chunks(str(put("t.txt", lines.replace("\n", end))), size)))
    assert "".join(pieces) == lines[1:] and all(piece.endswith("\n") for piece in pieces[:-1])


def test_a_preamble_may_be_longer_than_a_piece(put, values, monkeypatch):
    monkeypatch.setattr(table_rows, "BYTES_AT_ONCE", 1)
    table = "# a remark\n" * 4000 + CLEAN
    assert values(put("t.csv", table)) == EXPECTED
    assert "line 4005, column 2" in sv.compare(put("c.csv", table + "3.5,x\n"), put("t.csv", table)).cause


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", "a;b;c\n1,5;2.5;3,5\n2,5;3.75;1,25\n"),
        ("t.csv", "a;b;c\n1,5e-3;2.5;3.5\n2,5e-3;3.75;1.25\n"),
        ("t.csv", "a;b\n1,5;2,5\n2,5;3.75\n3,5;1,5\n"),
        ("t.csv", 'a,b\n"-1,5e3",2.5\n"2,5e3",3.75\n'),
        ("t.dat", "1,5 2.5\n2,5 3.75\n3,5 1.1\n"),
        ("t.txt", "a\tb\tc\n1\t1,5\t2.5\n2\t2,5\t3.75\n"),
    ],
)
def test_mixed_decimal_marks_are_named(put, name, table):
    np.save(put("run/u.npy"), [1.0])
    path = put(f"run/{name}", table)
    for reference in (path, path.parent):
        with pytest.raises(sv.TaskError, match=r"line \d, column \d: .* where the decimal mark is"):
            sv.compare(reference, reference)


def test_digits_are_counted_in_every_decade():
    def keeps_to_seven(*mantissas):
        values = [float(f"{mantissa}e{power}") for mantissa in mantissas]
        return precision.keeps_to(np.array([*values, 0, np.nan, -np.inf]), Printed(7))

    for power in range(-289, 308):
        assert keeps_to_seven("1", "-1.000001", "5.000001", "9.999999"), power
        assert not any(map(keeps_to_seven, ("1.0000001", "-5.0000001", "9.9999999"))), power


@pytest.mark.parametrize("label", ["nan", '"1"'])
def test_a_label_like_a_number_does_not_change_the_decimal_mark(put, values, label):
    table = f"a\tb\n8,5e-03\tok\n1,25e+01\tH2\n5,5e+00\t{label}\n8,25e+00\tH2\n"
    assert values(put("t.csv", table))["a"] == [0.0085, 12.5, 5.5, 8.25]


@pytest.mark.parametrize("end", ["", "# a remark\n", '# "quoted"\n'])
def test_a_label_after_an_empty_cell_may_begin_like_a_comment(put, values, end):
    assert values(put("t.tsv", f"a\tb\tc\n1.5\tok\t2\n\t#c\t3\n2.5\tH2\t4\n{end}"))["c"] == [2, 3, 4]
