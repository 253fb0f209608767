"""Merged cells, and cells far outside the table."""

import zipfile

import openpyxl
import pytest

from logitserve.errors import InputError
from tests.tables import cells_of


def test_each_merged_cell_has_the_value_but_a_note_is_no_row(tmp_path):
    book = openpyxl.Workbook()
    rows = [
        ["Title"],
        ["site", "x", "z", "grade"],
        ["n", 1, 2, "a"],
        [None, 3],
        ["s", 4, 5, "b"],
        ["Note"],
    ]
    for row in rows:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "D3:D4", "B4:C4", "A6:D6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    cells = cells_of(tmp_path / "a.xlsx")
    assert cells["site"] == ["n", "n", "s", "Note"]
    assert (cells["z"], cells["grade"]) == ([2, 3, 5, None], ["a", "a", "b", None])


def opendocument(path, *rows):
    """A row is XML, or cells. A cell is XML, or its attributes and its text."""
    text = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'
    xml = ""
    for row in rows:
        cells = "".join(cell if isinstance(cell, str) else text.format(*cell) for cell in row)
        xml += row if isinstance(row, str) else f"<table:table-row>{cells}</table:table-row>"
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="S">{xml}</table:table>'
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{table}</office:document-content>"
        )
    return path


def test_merged_cells_in_opendocument(tmp_path):
    path = opendocument(
        tmp_path / "a.ods",
        [("", "x"), ("", "y")],
        [("", "p"), ('table:number-rows-spanned="2"', "a")],
        [("", "q"), "<table:covered-table-cell/>"],
    )
    assert cells_of(path) == {"x": ["p", "q"], "y": ["a", "a"]}


def test_a_far_cell_in_opendocument(tmp_path):
    across = '<table:table-cell table:number-columns-repeated="299"/>'
    down = f'<table:table-row table:number-rows-repeated="99997">{across}</table:table-row>'
    rows = [("", "x"), across], [("", "p"), across], down
    assert cells_of(opendocument(tmp_path / "a.ods", *rows)) == {"x": ["p"]}
    with pytest.raises(InputError, match="reach to the cell KN100000"):
        cells_of(opendocument(tmp_path / "a.ods", *rows, [across, ("", "oops")]))


def test_a_far_cell_in_a_workbook_matters_only_if_it_has_a_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "grade"], [1, "a"]):
        book.active.append(row)
    book.active["KN100000"].number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    assert cells_of(tmp_path / "a.xlsx") == {"x": [1], "grade": ["a"]}
    book.active["KN100000"] = "oops"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="reach to the cell KN100000"):
        cells_of(tmp_path / "a.xlsx")
    # Not every writer says how far a sheet reaches.
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"A1:KN100000", b"A1"))
    with pytest.raises(InputError, match="reach to the cell KN100000"):
        cells_of(tmp_path / "b")


def rewritten(path, old, new, packing=zipfile.ZIP_STORED):
    """A copy in which the members have `new` for `old`, and claim to be packed in that way."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(path.with_stem("b"), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
            copy.getinfo(name).compress_type = packing
    return path.with_stem("b")


@pytest.mark.parametrize(
    "cell",
    [
        b'<c t="n" r="KN100000">',
        b"<c r='KN100000'>",
        b'<c r="kn100000">',
        b'<c\n r="KN100000">\n  ',
    ],
)
def test_a_far_cell_is_found_however_its_xml_is_laid_out(cell, tmp_path):
    book = openpyxl.Workbook()
    for row in (["x"], [1], [2]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="reach to the cell KN100000"):
        cells_of(rewritten(path, b'<c r="A3" t="n">', cell))


def test_a_damaged_workbook_is_refused(tmp_path):
    rows = [("", "x")], [('table:number-rows-spanned="1"', "a")]
    path = opendocument(tmp_path / "a.ods", *rows)
    assert cells_of(rewritten(path, b"xmlns:table:1.0", b"xmlns:table:2.0")) == {"x": ["a"]}
    for change in [(b'spanned="1"', b'spanned=""'), (b"", b"", 99)]:
        with pytest.raises(InputError, match="is damaged"):
            cells_of(rewritten(path, *change))
