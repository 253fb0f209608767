"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.io.sources.base import refusing_damage
from logitserve.io.sources.header import HEAD_ROWS, Header, find_header
from logitserve.io.sources.memory import InMemory, cell_text, typed_column
from logitserve.model.names import listed, match_names


class Sheet(InMemory):
    is_sheet = True


def read_sheet(name: str, path: Path, wanted: Collection[str], reading: Reading) -> Sheet:
    """The sheet that was asked for, or else the only visible one that has the wanted columns."""
    with refusing_damage(name, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in _titles(name, book, reading.sheet)
        }
    headers = {title: _header(rows, wanted, reading) for title, rows in sheets.items()}
    most = max((header.matches for header in headers.values()), default=0)
    titles = [title for title, header in headers.items() if header.names and header.matches == most]
    if not titles:
        raise InputError(f"{name} is empty")
    if len(titles) > 1:
        raise InputError(f"{name} has the sheets {listed(titles)}; choose one with --sheet")
    header = headers[titles[0]]
    rows = sheets[titles[0]][header.rows :]
    columns = [
        typed_column([None if row[place] == "" else row[place] for row in rows])
        for place in range(len(header.names))
    ]
    return Sheet(name, pa.table(columns, names=header.names), first_row=header.rows + 1)


def _titles(name: str, book: CalamineWorkbook, sheet: str | None) -> list[str]:
    if sheet is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if found := match_names([sheet], book.sheet_names):
        return [found[sheet]]
    raise InputError(f"{name} has no sheet {sheet!r}; its sheets are {listed(book.sheet_names)}")


def _header(rows: list[list[Any]], wanted: Collection[str], reading: Reading) -> Header:
    head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]
    return find_header(head, wanted, reading.header)
