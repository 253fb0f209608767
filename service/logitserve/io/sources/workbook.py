"""One sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import IO, Any, TypeAlias
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)

from logitserve.errors import InputError
from logitserve.io.archives import ZIP_DAMAGE
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.header import HEAD_ROWS, Header, find_header
from logitserve.io.sources.memory import MemorySource, cell_text, typed_column
from logitserve.model.names import listed, match_names
from logitserve.options import spell

ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The reader holds every cell up to the last with a value, at 32 bytes each.
MOST_EMPTY_CELLS = 10**7
# The column and row of a cell that has a value.
FILLED = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^>]*?\s)??r\s*=\s*["']([A-Za-z]{1,99})(\d{1,99})[^>]*+(?<!/)>\s*+<[^/]"""
)
# The row and column of its first cell and of its last, from 0.
Merge: TypeAlias = tuple[tuple[int, int], tuple[int, int]]


class Sheet(MemorySource):
    """The sheet that was asked for, or else the only visible one that has the wanted columns."""

    is_sheet = True

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        damage = CalamineError, ElementTree.ParseError, *ZIP_DAMAGE
        with file.seekable().open(*damage) as stream:
            if stream.read(2) == b"PK":
                _refuse_stray_cells(file.name, zipfile.ZipFile(stream))
            stream.seek(0)
            try:
                book = CalamineWorkbook.from_filelike(stream)
            except PasswordError:
                raise InputError(
                    f"{file.name} is a workbook with a password; save it without"
                ) from None
            sheet, header = _chosen_sheet(file.name, book, reading, wanted)
            try:
                merges = sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                with file.refusing_damage(ValueError):
                    merges = list(_ods_merges(stream, sheet.name))
        rows = sheet.to_python(skip_empty_area=False)
        _unmerge(rows, [merge for merge in merges if merge[0][0] >= header.rows])
        del rows[: header.rows]
        columns = [
            typed_column([None if row[place] == "" else row[place] for row in rows])
            for place in range(len(header.names))
        ]
        super().__init__(file.name, pa.table(columns, names=header.names), header.rows + 1)
        self.files = [file]


def _chosen_sheet(
    name: str, book: CalamineWorkbook, reading: Reading, wanted: Collection[str]
) -> tuple[Any, Header]:
    sheets = {}
    for title in _titles(name, book, reading.sheet):
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        head = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
        rows = [list(map(cell_text, row)) for row in head]
        if (header := find_header(rows, wanted, reading.header)).names:
            sheets[title] = sheet, header
    if not sheets:
        raise InputError(f"{name} is empty")
    most = max(header.matches for _, header in sheets.values())
    titles = [title for title, (_, header) in sheets.items() if header.matches == most]
    if len(titles) > 1:
        raise InputError(
            f"{name} has the sheets {listed(titles)}; choose one with {spell('sheet')}"
        )
    return sheets[titles[0]]


def _refuse_stray_cells(name: str, archive: zipfile.ZipFile) -> None:
    """Where a sheet's values span far more cells than it has bytes."""
    for member in archive.infolist():
        limit = MOST_EMPTY_CELLS + member.file_size
        if member.filename == "content.xml":
            corners = list(map(_ods_corner, archive.read(member).split(b"</table:table>")))
        elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            with archive.open(member) as sheet:
                corners = [_xlsx_corner(sheet, limit)]
        else:
            continue
        for rows, columns in corners:
            if rows * columns > limit:
                raise InputError(
                    f"{name} has a sheet whose few values reach to the cell "
                    f"{_letters(columns)}{rows}; delete what lies far outside the table"
                )


def _xlsx_corner(sheet: IO[bytes], limit: int) -> tuple[int, int]:
    """The last row and column with a value. A long sheet that claims few is believed."""
    start = sheet.read(2**20)
    claimed = _corner(re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', start[:4096]))
    if len(start) == 2**20 and 0 < claimed[0] * claimed[1] <= limit:
        return claimed
    blocks = chain([start], iter(partial(sheet.read, 2**20), b""))
    found = (
        _corner(FILLED.findall(before[-200:] + block))
        for before, block in pairwise(chain([b""], blocks))
    )
    rows, columns = zip(*found, strict=True)
    return max(rows), max(columns)


def _corner(cells: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    if not cells:
        return 0, 0
    columns, rows = map(set, zip(*cells, strict=True))
    letters = max(map(bytes.upper, columns), key=lambda each: (len(each), each))
    column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return max(map(int, rows)), column


def _ods_corner(table: bytes) -> tuple[int, int]:
    """Rows and cells are written once, with how often they repeat."""

    def count(xml: bytes, tag: bytes, way: bytes) -> int:
        """Up to the last cell that has a value."""
        last = xml.rfind(b":value-type=")
        xml = xml[: xml.find(b">", last)] if last >= 0 else b""
        repeats = re.findall(rb'number-%b-repeated="(\d{1,18})"' % way, xml)
        return xml.count(tag) + sum(map(int, repeats)) - len(repeats)

    rows = table.split(b"</table:table-row>")
    widths = (count(row, b"<table:table-cell", b"columns") for row in rows)
    return count(table, b"<table:table-row", b"rows"), max(widths)


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


def _titles(name: str, book: CalamineWorkbook, sheet: str | None) -> list[str]:
    if sheet is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if found := match_names([sheet], book.sheet_names):
        return [found[sheet]]
    raise InputError(f"{name} has no sheet {sheet!r}; its sheets are {listed(book.sheet_names)}")


def _unmerge(rows: list[list[Any]], merges: list[Merge]) -> None:
    """Each cell of a merge gets its value, but for a note that runs across an empty row."""
    for (top, left), (bottom, right) in sorted(merges, key=lambda merge: merge[0][1] < merge[1][1]):
        if top >= len(rows) or left >= len(first := rows[top]):
            continue
        if left == right or len(first) - first.count("") > 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [first[left]] * len(row[left : right + 1])


def _ods_merges(stream: IO[bytes], title: str) -> Iterator[Merge]:
    content = zipfile.ZipFile(stream).read("content.xml")
    if b"-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{ODS}table")
    top = 0
    for row in (
        r for t in tables if t.get(f"{ODS}name") == title for r in t.iter(f"{ODS}table-row")
    ):
        left = 0
        for cell in row:
            down, across = (
                int(cell.get(f"{ODS}number-{way}-spanned", 1)) for way in ("rows", "columns")
            )
            if down * across > 1:
                yield (top, left), (top + down - 1, left + across - 1)
            left += int(cell.get(f"{ODS}number-columns-repeated", 1))
        top += int(row.get(f"{ODS}number-rows-repeated", 1))
