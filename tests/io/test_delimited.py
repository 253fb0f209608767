"""Quotes, separators and spaces, as other programs write them."""

import csv
import io

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from logitserve.errors import InputError
from logitserve.io.sources import delimited, text, wide_rows
from tests.tables import cells_of

ROWS = {"x": ["1.5", "2.5", "3.5"], "grade": ["a", "b", "a"]}


@pytest.fixture
def read(tmp_path):
    def read(content, **reading):
        (tmp_path / "data").write_text(content, newline="")
        return cells_of(tmp_path / "data", **reading)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "x,grade,\n1.5,a\n2.5,b\n3.5,a\n",
        "x,grade\n1.5,a,\n2.5,b, \n3.5,a,\n",
        "x;grade\r\n1.5;a;\r\n2.5;b;\r\n3.5;a",
        "x\tgrade\t\n1.5\ta\n2.5\tb\t\n3.5\ta\n",
        "x,grade\n1.5,a,,,\n2.5,b,,,\n3.5,a,,,\n",
        "x grade\n1.5 a\n2.5 b\n3.5 a\n",
        "  x   grade \r\n1.5 \t a\r\n\r\n 2.5    b  \r\n3.5 a ",
        "# x grade\n1.5 a\n2.5 b\n3.5 a\n",
    ],
)
def test_trailing_separators_and_spaces(content, read):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        '"x" "grade"\n"7" 1.5 "a"\n"2" 2.5 "b"\n"Mazda RX4" 3.5 "a"\n',
        '"x","grade"\n"1",1.5,"a"\n"2",2.5,"b"\n"3",3.5,"a"\n',
        "x\tgrade\ng1\t1.5\ta\ng2\t2.5\tb\ng3\t3.5\ta\n",
        "     x grade\n0  1.5     a\n1  2.5     b\n2  3.5     a\n",
    ],
)
def test_row_names_get_a_column_of_their_own(content, read):
    cells = read(content)
    assert len(cells.pop("Unnamed: 0")) == 3
    assert cells == ROWS


def test_spaces_within_cells_are_kept(read):
    rows = '"x" "grade"\n"say \\"hi\\" to  me" "a"\nNA "27\\""\n "C:\\" "b"\n'
    assert read(rows) == {"x": ['say "hi" to  me', "NA", "C:\\"], "grade": ["a", '27"', "b"]}
    assert read("x y grade\n1  a\n 2 b\n")["y"] == ["", "2"]
    assert read("x\ncancel order\nwrong size\n") == {"x": ["cancel order", "wrong size"]}
    assert read("1 2 a\n3 4 b\n", header=False)["3"] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("x,grade\n1,5,a\n2,5,b\n", 2),
        ("id\tgrade\n1\ta\t9\n2\tb\t9\n", 2),
        ("x,grade\n1,a,\n2,b,\n3,a,7\n", 4),
        ("x,y,grade\n1,1,a,\n2,2,b,\n3,a,\n", 4),
        ("x,grade,y\n1,a,\n2,b,3\nSmith, Jo,a,\n", 4),
        ("x grade\n1 a\n2 b\n3\n", 4),
    ],
)
def test_a_row_that_may_be_shifted_is_refused(content, line, read):
    with pytest.raises(InputError, match=f"line {line}: the header has"):
        read(content)


@pytest.mark.parametrize("chunk_bytes", [5, 2**20])
@pytest.mark.parametrize(
    "texts",
    [
        ["ok", '"great value', "fine", 'about 27"', "ok"],
        ["ok", "ok", '"great', 'about 27"'],
        ["ok", '"never closed', *["fine"] * 70],
        ['"Great" film', '"one', '"two', '5" nail', '"'],
    ],
)
def test_a_stray_quote_in_a_tsv_is_text(texts, chunk_bytes, read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk_bytes)
    lines = "".join(f"{each}\t{'ab'[row % 2]}\n" for row, each in enumerate(texts))
    assert read(f'x\tgrade\n{lines}"really\nquoted"\ta\n')["x"] == [*texts, "really\nquoted"]
    lines = "".join(f"{row}\t{each}\n" for row, each in enumerate(texts))
    assert read(f"grade\tx\n{lines}")["x"] == texts


def test_stray_quotes_in_a_csv_are_refused(read):
    with pytest.raises(InputError, match=r"line 3: a quote .* would swallow the rows"):
        read('x,grade\nok,a\n"great,b\nfine,a\nabout 27",b\n')
    assert read('x,grade\nok,a\n"Dear Jo, hello\nagain",b\n')["grade"] == ["a", "b"]


@settings(max_examples=200)
@given(
    cells=st.lists(st.text('z"\t \n', max_size=5), min_size=1, max_size=6),
    chunk_bytes=st.integers(1, 24),
)
def test_a_quoted_tsv_is_read_as_it_was_written(cells, chunk_bytes, tmp_path_factory):
    # A cell whose first line is a whole row cannot be told from one with a stray quote.
    assume(not any(cell.partition("\n")[0].count("\t") == 2 and "\n" in cell for cell in cells))
    rows = io.StringIO()
    csv.writer(rows, delimiter="\t").writerows([["x", "n", "grade"], *([c, 1, "a"] for c in cells)])
    (path := tmp_path_factory.getbasetemp() / "quoted.tsv").write_text(rows.getvalue(), newline="")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_BYTES", chunk_bytes)
        assert cells_of(path)["x"] == cells


@pytest.mark.parametrize("above", ["", "x,grade\n", "x,grade\n" + "1,a\n" * 99])
def test_an_overlong_line_is_refused(above, read, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_ROW", 2**17)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    with pytest.raises(InputError, match=f"line {above.count(chr(10)) + 1}: the row is over"):
        read(above + "1," * 2**18)


CELLS = ["", "1.5", " a", "é", "NA", '""', '"a,b"', '"a""b"', 'a"b', '"a"b', '"a\nb"', "a,b", "\r"]


@settings(max_examples=300)
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), min_size=1, max_size=3),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    last=st.booleans(),
)
@example(rows=[["", '"a,b"', ""], ['"a""b"', "1.5", ""]], ending="\r\n", last=False)
def test_a_wide_table_is_read_as_any_other(rows, ending, last, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "wide.csv"
    lines = ending.join(map(",".join, [["x", "y", "grade"], *rows])) + ending * last
    path.write_text(lines, newline="", encoding="utf-8")

    def outcome():
        try:
            return cells_of(path)
        except InputError as error:
            return str(error)

    expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wide_rows, "FEWEST_COLUMNS", 2)
        assert outcome() == expected
