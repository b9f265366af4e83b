import numpy as np
import pytest

import sciverify as sv

ROWS = "1.5 2.5 3.5\n4.5 5.5 6.5\n7.5 8.5 9.5\n"


@pytest.fixture
def compare(put):
    """Two folders with this file. Another file that passes would hide it if it were left out."""

    def run(name, theirs, ours):
        for side, text in (("c", theirs), ("r", ours)):
            np.save(put(f"{side}/other.npy"), [1.0])
            folder = put(f"{side}/{name}", text).parent
        return sv.compare(folder.with_name("c"), folder)

    return run


@pytest.mark.parametrize(
    ("theirs", "ours", "passed"),
    [
        ("x (m)  Ti (eV) Te (eV)", "x (m)  Te (eV) Ti (eV)", False),
        ("x (cm) Te (eV) Ti (eV)", "x (m) Te (eV) Ti (eV)", False),
        ("X (m)   Te ( eV ) Ti (eV)", "x (m) Te (eV) Ti (eV)", True),
        ('"u" "x"', '"x" "u"', False),
        ("Re = 100 Pr = 7", "Pr = 100 Re = 7", False),
        ("# x (m) Ti (eV) Te (eV)", "# x (m) Te (eV) Ti (eV)", False),
        ("# x[cm] p[Pa] T[K]", "# x[m] p[Pa] T[K]", False),
        ("# x p T\n# [m] [bar] [K]", "# x p T\n# [m] [Pa] [K]", False),
        ("# built with (gcc)", "# built with (clang)", True),
        ("# written by solver (Mon Jan 4)", "# written by solver (Tue Jan 5)", True),
        ("Output of solver [serial]\nx u v", "Output of solver [mpi]\nx u v", True),
        ("# a b c d", "# d c b a", True),
        ("Results of Monday's second run", "Results of Tuesday's first run", True),
        ("", "x (m) Te (eV) Ti (eV)", True),
    ],
)
def test_a_heading_that_gives_no_names_still_counts(compare, theirs, ours, passed):
    result = compare("a.dat", f"{theirs}\n{ROWS}", f"{ours}\n{ROWS}")
    assert result.passed == passed
    assert passed or "its heading is" in result.cause


def test_a_header_of_two_lines(compare):
    ours = "u,u,v\nmean,std,mean\n1.5,2.5,3.5\n"
    assert not compare("a.csv", ours.replace("u,u,v", "v,u,u"), ours).passed
    assert compare("a.csv", "v,u\nstd,mean\n2.5,1.5\n", "u,v\nmean,std\n1.5,2.5\n").passed


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("e.dat", "E P\n[J] [Pa]\n{} 2.0\n"),
        ("e.dat", "Total energy\n{}\n"),
        ("e.dat", "energy {}\nmass 2.5\n"),
        ("e.dat", "energy = {}\nmass = 2.5\n"),
        ("e.dat", "species phase u\nH gas {}\nO gas 2.5\n"),
        ("e.txt", '"x" "u"\n"a" 0.5 {}\n"b" 1.5 2.5\n'),
        ("psi.dat", " 0.5 (2.5,{})\n 1.5 (3.5,-1.0D-03)\n"),
        ("psi.txt", " (2.5,{})\n ( 3.5, 4.5)\n"),
        ("U.dat", "# Probe 0 (0 0 0)\n# Time\n0.1 ({} 2 0)\n# again\n0.2 (3 4 0)\n"),
    ],
)
def test_results_in_a_folder_are_graded(compare, name, table):
    assert compare(name, table.format("1.5000000000000002"), table.format("1.5")).passed
    assert compare(name, table.format("1.6"), table.format("1.5")).outcome is sv.Outcome.OUT_OF_BOUND


@pytest.mark.parametrize("name", ["input.dat", "timing.dat"])
def test_settings_and_timings_are_not(compare, name):
    assert name in compare(name, "nx 64\nranks 2\n", "nx 64\nranks 4\n").not_compared


@pytest.mark.parametrize("cell", ["********", "-nan(ind)"])
def test_a_first_row_without_values_is_no_header(compare, cell):
    assert not compare("a.dat", f"{cell} {cell} {cell}\n{ROWS}", ROWS).passed


@pytest.mark.parametrize("first", [0, 5, 150])
def test_a_column_may_be_empty_up_to_its_first_word(compare, first):
    def table(word, later="stop", cell=""):
        return "x,event,other,u\n" + "".join(
            f"{row}.5,{word * (row == first)},{later * (row == 170)},{cell * (row == 180)}\n" for row in range(200)
        )

    assert compare("a.csv", table("bounce") + "\n", table("bounce")).passed
    assert "'hit'" in compare("a.csv", table("hit"), table("bounce")).cause
    assert "'go'" in compare("a.csv", table("bounce", "go"), table("bounce")).cause
    assert compare("a.csv", table("a", cell="1.5000000000000002"), table("a", cell="1.5")).passed
    assert not compare("a.csv", table("a", cell="word"), table("a", cell="1.5")).passed


def test_the_reference_decides_which_columns_are_words(put, tmp_path):
    def reward(theirs, ours):
        for side, cells in (("c", theirs), ("r", ours)):
            put(f"{side}/case/h.csv", "t,u,note\n" + "".join(f"{n},1.5,{cell}\n" for n, cell in enumerate(cells)))
        return sv.grade(tmp_path / "c", tmp_path / "r").reward

    empty = [""] * 100
    assert reward([*empty, "done"], empty) == 1
    assert reward([*empty, ""], [*empty, "done"]) == reward(empty, [*empty, "done"]) == 0.495
    assert reward([*empty, "err"], [*empty, "2.5"]) == 0.495


def test_a_word_after_numbers_is_damage(compare):
    with pytest.raises(sv.TaskError, match="'bounce' is not a number"):
        compare("a.csv", "", "x,u\n" + "1.5,\n" * 80 + "1.5,2.5\n1.5,bounce\n")


@pytest.mark.parametrize(("form", "step", "passed"), [("g", 1e-6, True), ("g", 2e-6, False), (".9f", 1e-6, False)])
def test_a_flat_start_does_not_hide_the_format(compare, form, step, passed):
    ours = np.append(np.ones(100), np.round(np.random.default_rng(0).uniform(0.2, 0.9, 100), 6))
    theirs = ours + step * (np.arange(200) == 150)
    tables = ("".join(f"{value:{form}}\n" for value in side) for side in (theirs, ours))
    assert compare("a.dat", *tables).passed == passed


@pytest.mark.parametrize(("time", "passed"), [("1.2345679E-01", True), ("1.2345680E-01", False)])
def test_a_title_earns_its_last_digit(compare, time, passed):
    assert compare("a.dat", f"time = {time}\n{ROWS}", f"time = 1.2345678E-01\n{ROWS}").passed == passed


@pytest.mark.parametrize("separator", ", \t;")
@pytest.mark.parametrize("label", ["a", '"a b"', '"a,b"'])
def test_long_integers_beside_words(put, values, separator, label):
    stamps = [2**60 + row for row in range(4)]
    rows = [separator.join([label, str(stamp), "1.5"]) for stamp in stamps]
    assert values(put("t.csv", "\n".join([separator.join("nsu"), *rows, "# done"])))["s"] == stamps
